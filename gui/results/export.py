"""Saving a result to a file, through the operators that a process would use."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from oddflow.engine import model_file, parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.file_clashes import clash, files_in_use
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.document import Document
from oddflow.gui.worker import Worker

TABLE_FORMATS = {
    "CSV (*.csv)": "csv",
    "Excel (*.xlsx)": "xlsx",
    "Parquet (*.parquet)": "parquet",
    "Tab-separated (*.tsv)": "tsv",
    "JSON Lines (*.jsonl)": "jsonl",
}
MODEL_FORMATS = {f"oddflow model (*{model_file.SUFFIX})": model_file.SUFFIX[1:]}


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

    def ask(self, name: str, formats: dict[str, str], fetch: Callable[[], Value]) -> None:
        """Ask for a file, then write what `fetch` gives. It is called off the GUI thread."""
        self._formats, self._fetch = formats, fetch
        dialog = self.dialog = QFileDialog(self._owner, "Export", str(self._document.folder))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(formats))
        dialog.selectFile(name)
        self._use_format(next(iter(formats)))
        dialog.filterSelected.connect(self._use_format)
        dialog.fileSelected.connect(self._write)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _use_format(self, name: str) -> None:
        self.dialog.setDefaultSuffix(self._formats[name])

    def _write(self, chosen: str) -> None:
        file, fetch = Path(chosen), self._fetch
        if refusal := clash(file, files_in_use(self._document.plan, with_writes=False)):
            self._fail(OddflowError(refusal))
        else:
            self._worker.start(lambda: _export(fetch(), file))
            self.said.emit(f"Writing {file.name}…", "muted")

    def _succeed(self, message: str) -> None:
        self.said.emit(message, "muted")

    def _fail(self, error: OddflowError) -> None:
        self.said.emit(f"Not exported: {error}", "error")


def _export(value: Value, file: Path) -> str:
    from oddflow.operators.data.write import Write
    from oddflow.operators.models.store_model import StoreModel

    with parallel.working():
        if not isinstance(value, Table):
            StoreModel(path=str(file)).execute(Context(), {"mod": value})
            return f"Wrote the model to {file.name}."
        write = Write(path=str(file), original_values=False)
        write.execute(Context(), {"exa": value})
    return f"Wrote {counted(len(value), 'row')} to {file.name}."
