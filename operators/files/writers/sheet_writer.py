"""Writing a table as an xlsx sheet in which text stays text and numbers keep every digit."""

import io
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import DuplicateWorksheetName, XlsxFileError

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.frames import kind_of
from oddflow.engine.storage.commit import Change, committing
from oddflow.engine.storage.safe_write import filling, replacing
from oddflow.operators.files.writers.writing import Writer

MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
_CELLS_AT_ONCE = 10_000
_SHOWN = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}

Put = Callable[[int, int, Any], object]


class _Exact(float):
    """XlsxWriter prints sixteen digits, and a float can need seventeen."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise OddflowError(
            f'cannot write "{path}": a sheet holds at most {MOST_ROWS:,} rows and '
            f"{MOST_COLUMNS:,} columns. Write CSV or Parquet, or filter the table first.",
            parameter="path",
        )


class _Book(Change):
    """A workbook that stays open for more sheets until the run commits."""

    def __init__(self, path: Path) -> None:
        self.path, self.touches = path, []
        with replacing(path) as self._partial:
            pass  # `prepare` fills it, before any file is moved into place
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        # Not the real file, which Stop would remove under the abandoned call.
        self._packed = self.folder / "book.xlsx"
        options = {"constant_memory": True, "tmpdir": self.folder, "use_zip64": True}
        self.book = xlsxwriter.Workbook(self._packed, options)
        self.formats = {
            t: self.book.add_format({"num_format": shown}) for t, shown in _SHOWN.items()
        }

    def prepare(self) -> None:
        if self.book.fileclosed:
            return
        with filling(self._partial, self.path):
            try:
                parallel.abandonable(self.book.close)  # zipping a full sheet takes seconds
            except XlsxFileError as error:
                raise OSError(str(error)) from error
            shutil.copyfile(self._packed, self._partial)

    def apply(self) -> None:
        """The move is that of `replacing`."""

    def undo(self) -> bool:
        return True

    def close(self) -> None:
        for sheet in self.book.worksheets():
            sheet.row_data_fh.close()
        self._scratch.cleanup()


@contextmanager
def writing_sheet(path: Path, name: str | None) -> Iterator[Writer]:
    """A sheet that has a name joins the others that this run writes to the same workbook."""
    with committing() as commit, ExitStack() as cleanup:
        books = (change for change in commit.changes if name and isinstance(change, _Book))
        book = next(
            (b for b in books if b.path.resolve() == path.resolve() and not b.book.fileclosed), None
        )
        if book is None:
            commit.changes.append(book := _Book(path))
        with (
            filling(book.folder / f"rows-{len(book.book.worksheets())}", path) as rows,
            rows.open("rb+") as spool,
        ):
            writer = SheetWriter(path, spool, cleanup, spreadsheet_safe=True)
            writer.begin(book, name)
            yield writer
            writer.finish()
        if name is None:
            book.prepare()


class SheetWriter(Writer):
    """Cells are slow to write, so the rows wait in `file` until it is known that they all fit."""

    def begin(self, book: _Book, name: str | None) -> None:
        try:
            self._sheet = book.book.add_worksheet(name)
        except DuplicateWorksheetName:
            cause = f'this run has already written the sheet "{name}". Choose another `sheet`.'
            raise self.refusal(cause) from None
        self._formats = book.formats
        self._sizes: list[int] = []

    def check(self, frame: pl.DataFrame) -> None:
        super().check(frame)
        check_size(self.path, self.rows + frame.height, frame.width)
        for column in frame:
            is_text = kind_of(column.dtype) == "text"
            if is_text and (column.cast(pl.String).str.len_chars() > LONGEST_TEXT).any():
                raise self.refusal(
                    f'column "{column.name}" has text longer than the {LONGEST_TEXT:,} characters '
                    "that a cell holds. Write CSV or Parquet."
                )

    def can_hold(self, dtype: pl.DataType) -> bool:
        return super().can_hold(dtype) or dtype == pl.Duration

    def append(self, frame: pl.DataFrame) -> None:
        if not self.started:
            self._sheet.freeze_panes(1, 0)
            for column, name in enumerate(frame.columns):
                self._sheet.set_column(column, column, min(max(len(name) + 2, 19), 50))
                self._put_text(0, column, name)
        # A cell has no time zone.
        zoned = pl.col(pl.Datetime(time_zone="*"))
        frame = frame.with_columns(zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
        self._sizes.append(self.file.write(frame.serialize()))

    def finish(self) -> None:
        super().finish()
        self.file.seek(0)
        row = 0
        for size in self._sizes:
            frame = pl.DataFrame.deserialize(io.BytesIO(self.file.read(size)))
            puts = [self._put_for(dtype) for dtype in frame.dtypes]
            for piece in frame.iter_slices(max(_CELLS_AT_ONCE // max(frame.width, 1), 1)):
                parallel.checkpoint()
                for values in piece.iter_rows():
                    row += 1
                    for column, (put, value) in enumerate(zip(puts, values, strict=True)):
                        if value is not None:
                            put(row, column, value)

    def _put_for(self, dtype: pl.DataType) -> Put:
        def put_date(row: int, column: int, value: Any) -> None:
            if isinstance(value, date) and (value.year, value.month) < (1900, 3):
                self._put_text(row, column, str(value))  # before a spreadsheet's calendar is right
            elif isinstance(value, timedelta):
                days = _Exact(value / timedelta(days=1))
                self._sheet.write_number(row, column, days, self._formats[pl.Duration])
            else:
                self._sheet.write_datetime(row, column, value, self._formats[type(dtype)])

        puts: dict[str, Put] = {
            "number": self._put_number,
            "boolean": self._sheet.write_boolean,
            "text": self._put_text,
            "date": put_date,
            "other": put_date,
        }
        return puts[kind_of(dtype)]

    def _put_number(self, row: int, column: int, value: float) -> None:
        if math.isinf(value) or (isinstance(value, int) and abs(value) >= 10**15):
            self._put_text(row, column, str(value))
        elif not math.isnan(value):
            self._sheet.write_number(
                row, column, value if isinstance(value, int) else _Exact(value)
            )

    def _put_text(self, row: int, column: int, value: str) -> None:
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup.
            self._sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:])
        else:
            self._sheet.write_string(row, column, value)
