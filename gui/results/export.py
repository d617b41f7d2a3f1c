"""Saving a result to a file, through the operators that a process would use."""

import re
from collections.abc import Callable
from pathlib import Path

import polars as pl
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from oddflow.engine import parallel
from oddflow.engine.checking.clashes import clash, files_in_use
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.points import Ints
from oddflow.engine.ports import Value
from oddflow.engine.schema import Column
from oddflow.engine.storage import model_file
from oddflow.engine.table import Table
from oddflow.gui.kit import dialogs
from oddflow.gui.kit.pictures import save_picture
from oddflow.gui.kit.widgets import plain
from oddflow.gui.kit.worker import Worker
from oddflow.gui.state import examples
from oddflow.gui.state.document import Document
from oddflow.operators.scoring.reasons import causes, has_reasons, in_words
from oddflow.operators.scoring.scores import read_scores, worst_rows

TABLE_FORMATS = {
    "CSV": [".csv"],
    "Excel": [".xlsx"],
    "Parquet": [".parquet"],
    "Tab-separated": [".tsv"],
    "JSON Lines": [".jsonl"],
}
PICTURE_FORMATS = {"PNG": [".png"]}
MODEL_FORMATS = {"oddflow model": [model_file.SUFFIX]}


_MOST_EXPLAINED = 5000


class Exporter(QObject):
    said = Signal(str, str)
    """A message and its kind."""

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self._document, self._owner = document, parent
        self._worker = Worker(self)
        self._worker.done.connect(self._succeed)
        self._worker.failed.connect(self._fail)

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def ask(self, name: str, formats: dialogs.Kinds, fetch: Callable[[], Value | QImage]) -> None:
        """Ask for a file, then write what `fetch` gives. It is called off the GUI thread."""
        self._fetch = fetch
        start = examples.usual_folder(self._document.folder) / name
        dialog = self.dialog = dialogs.file_dialog(
            self._owner, "Export", start, formats, saving=True
        )
        dialog.fileSelected.connect(self._write)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _write(self, chosen: str) -> None:
        file, fetch = Path(chosen), self._fetch
        if refusal := clash(file, files_in_use(self._document.plan, with_writes=False)):
            self._fail(OddflowError(refusal))
        else:
            self._worker.start(lambda: _export(fetch(), file))
            self.said.emit(f'Writing "{file.name}"…', "muted")

    def _succeed(self, message: str) -> None:
        self.said.emit(message, "muted")

    def _fail(self, error: OddflowError) -> None:
        self.said.emit(plain(f"Not exported: {error}"), "error")


def with_numbers_and_reasons(result: Table, shown: Table, rows: Ints) -> Table:
    """These rows of `shown`, after the numbers that the grid gives them. Of very many, only the
    highest scores get their reasons."""
    table, schema = shown.take(rows), shown.schema
    numbers = pl.Series(schema.unused_name("row"), rows + 1)
    table = table.with_columns([numbers]).select([numbers.name, *shown.columns])
    if not (has_reasons(result) and schema.with_role("score")):
        return table
    worst = worst_rows(read_scores(result)[rows], _MOST_EXPLAINED)
    why = pl.Series(schema.unused_name("why"), dtype=pl.String).clear(len(rows))
    with parallel.working():
        words = [in_words(own) for own in causes(result, rows[worst], 3)] if len(worst) else []
    return table.with_columns([why.scatter(worst, words) if words else why])


def _export(value: Value | QImage, file: Path) -> str:
    from oddflow.operators.data.write import Write
    from oddflow.operators.models.store_model import StoreModel

    if isinstance(value, QImage):
        save_picture(value, file)
        return f'Wrote the picture to "{file.name}".'
    with parallel.working():
        if not isinstance(value, Table):
            StoreModel(path=str(file)).execute(Context(), {"mod": value})
            return f'Wrote the model to "{file.name}".'
        write = Write(path=str(file), original_values=False)
        is_text = file.suffix.lower() in (".csv", ".tsv")
        write.execute(Context(), {"exa": _with_dates_as_they_came(value) if is_text else value})
    return f'Wrote {counted(len(value), "row")} to "{file.name}".'


def _with_dates_as_they_came(table: Table) -> Table:
    """For a person to find again in the file that they came from. Write has one form for all."""

    def spelled(column: Column) -> pl.Series:
        dates = table[column.name]
        form = column.format if column.format and "%" in column.format else "%Y-%m-%d"
        if isinstance(dates.dtype, pl.Datetime) and not re.search("%-?[HIT]", form):
            form += " %H:%M:%S%.f" + "%:z" * bool(dates.dtype.time_zone)
        return dates.dt.to_string(form)

    dated = (c for c in table.schema if table[c.name].dtype in (pl.Date, pl.Datetime))
    return Table(table.frame.with_columns(map(spelled, dated)))
