"""Writing a table as an xlsx sheet in which text stays text and numbers keep every digit."""

import math
import shutil
from collections.abc import Callable
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError

from oddflow.engine import parallel
from oddflow.engine.frames import kind_of
from oddflow.operators.files.writers.writing import Writer

MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767

Put = Callable[[int, int, Any], object]


class _Exact(float):
    """XlsxWriter prints sixteen digits, and a float can need seventeen."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


class SheetWriter(Writer):
    cells_at_once = 10_000

    def check(self, frame: pl.DataFrame) -> None:
        super().check(frame)
        if self.rows + frame.height > MOST_ROWS or frame.width > MOST_COLUMNS:
            raise self.refusal(
                f"a sheet holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. "
                "Write CSV or Parquet, or filter the table first."
            )
        for column in frame:
            is_text = kind_of(column.dtype) == "text"
            if is_text and (column.cast(pl.String).str.len_chars() > LONGEST_TEXT).any():
                raise self.refusal(
                    f'column "{column.name}" has text longer than the {LONGEST_TEXT:,} characters '
                    "that a cell holds. Write CSV or Parquet."
                )

    def append(self, frame: pl.DataFrame) -> None:
        if not self.started:
            self._begin(frame.columns)
        # A cell has no time zone.
        zoned = pl.col(pl.Datetime(time_zone="*"))
        frame = frame.with_columns(zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
        puts = [self._put_for(dtype) for dtype in frame.dtypes]
        for row, values in enumerate(frame.iter_rows(), self.rows + 1):
            for column, (put, value) in enumerate(zip(puts, values, strict=True)):
                if value is not None:
                    put(row, column, value)

    def finish(self) -> None:
        try:
            parallel.abandonable(self._book.close)  # zipping a full sheet takes seconds
        except XlsxFileError as error:
            raise OSError(str(error)) from error
        with self._packed.open("rb") as packed:
            shutil.copyfileobj(packed, self.file)

    def _begin(self, names: list[str]) -> None:
        scratch = self.cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        # Not the real file, which Stop would close under the abandoned call.
        self._packed = Path(scratch, "book.xlsx")
        self._book = xlsxwriter.Workbook(self._packed, options)
        self._sheet = self._book.add_worksheet()
        self.cleanup.callback(self._sheet.row_data_fh.close)
        self._sheet.freeze_panes(1, 0)
        self._formats = {
            dtype: self._book.add_format({"num_format": shown})
            for dtype, shown in [
                (pl.Date, "yyyy-mm-dd"),
                (pl.Datetime, "yyyy-mm-dd hh:mm:ss"),
                (pl.Time, "hh:mm:ss"),
            ]
        }
        for column, name in enumerate(names):
            self._sheet.set_column(column, column, min(max(len(name) + 2, 19), 50))
            self._put_text(0, column, name)

    def _put_for(self, dtype: pl.DataType) -> Put:
        def put_date(row: int, column: int, value: Any) -> None:
            if isinstance(value, date) and (value.year, value.month) < (1900, 3):
                self._put_text(row, column, str(value))  # before a spreadsheet's calendar is right
            else:
                self._sheet.write_datetime(row, column, value, self._formats[type(dtype)])

        puts: dict[str, Put] = {
            "number": self._put_number,
            "boolean": self._sheet.write_boolean,
            "text": self._put_text,
            "date": put_date,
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
