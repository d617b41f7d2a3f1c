"""Writing a table batch by batch. A whole table is one batch."""

import gzip
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.frames import POLARS_FAILURES, kind_of
from oddflow.engine.storage.safe_write import filling, replacing
from oddflow.operators.files.cells import formulas, numbers
from oddflow.operators.files.cells.source import first_line
from oddflow.operators.files.parts import suffix_of

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".jsonl", ".jsonl.gz", ".parquet", ".xlsx")
_CELLS_ZIPPED_AT_ONCE = 250_000
_PAGE_ROWS = 1 << 17  # PyArrow's smaller pages take half as long again to write


def check_suffix(path: Path) -> str:
    suffix = suffix_of(path)
    if suffix not in SUFFIXES:
        endings = listed(SUFFIXES, quote="`")
        raise OddflowError(
            f'cannot write "{path.name}": its name must end in one of {endings}.',
            parameter="path",
        )
    return suffix


class Writer(ABC):
    """Takes frames that all have the same columns."""

    cells_at_once = 4_000_000
    """Stop is heard between pieces of this size."""

    def __init__(
        self, path: Path, file: IO[bytes], cleanup: ExitStack, spreadsheet_safe: bool
    ) -> None:
        self.path = path
        self.file = file
        self.cleanup = cleanup
        self.spreadsheet_safe = spreadsheet_safe
        self.rows = 0
        self.escaped = 0
        """How many cells were given an apostrophe."""
        self.started = False

    def write(self, frame: pl.DataFrame) -> None:
        self.check(frame)
        cells = (
            _CELLS_ZIPPED_AT_ONCE if isinstance(self.file, gzip.GzipFile) else self.cells_at_once
        )
        size = max(cells // max(frame.width, 1), 1)
        for start in range(0, max(frame.height, not self.started), size):
            parallel.checkpoint()
            piece = frame.slice(start, size)
            try:
                self.append(piece)
            except POLARS_FAILURES as error:
                raise self.refusal(
                    f"{first_line(error)}. Any earlier file is unchanged."
                ) from error
            self.started, self.rows = True, self.rows + piece.height

    def check(self, frame: pl.DataFrame) -> None:
        """Refuse, before any work, what the format cannot hold."""
        if unfit := [name for name, dtype in frame.schema.items() if not self.can_hold(dtype)]:
            raise self.refusal(f"it cannot hold {listed(unfit)}. Drop those, or write Parquet.")

    def can_hold(self, dtype: pl.DataType) -> bool:
        return kind_of(dtype) != "other"

    @abstractmethod
    def append(self, frame: pl.DataFrame) -> None: ...

    def finish(self) -> None:
        """Complete the file, after the last frame."""
        if not self.started:
            raise self.refusal("no table arrived.")

    def refusal(self, cause: str) -> OddflowError:
        return OddflowError(f'cannot write "{self.path}": {cause}', parameter="path")


class _Delimited(Writer):
    def append(self, frame: pl.DataFrame) -> None:
        separator = "\t" if suffix_of(self.path).startswith(".tsv") else ","
        columns = frame.get_columns()
        names = pl.Series(frame.columns, dtype=pl.String)
        if self.spreadsheet_safe:
            columns = [self._safe(c) if kind_of(c.dtype) == "text" else c for c in columns]
            names = names if self.started else self._safe(names)
        if separator == "\t" and not self.started:
            columns = [_plainly_decimal(column) for column in columns]
        named = pl.DataFrame(dict(zip(names, columns, strict=True)))
        named.write_csv(self.file, include_header=not self.started, separator=separator)

    def _safe(self, text: pl.Series) -> pl.Series:
        text, count = formulas.escaped(text.cast(pl.String))
        self.escaped += count
        return text


def _plainly_decimal(column: pl.Series) -> pl.Series:
    """Between tabs, a column of only such values as 1.125 could be thousands. 1.1250 cannot."""
    if not column.dtype.is_float():
        return column
    head = column.drop_nulls().head(100).cast(pl.String)
    if not head.str.contains(numbers.EITHER_WAY).any() or numbers.decimal_mark(head)[0]:
        return column
    return column.cast(pl.String).str.replace(numbers.EITHER_WAY, "${0}0")


class _JsonLines(Writer):
    def check(self, frame: pl.DataFrame) -> None:
        if infinite := [c.name for c in frame if c.dtype.is_float() and c.is_infinite().any()]:
            raise self.refusal(f"JSON has no infinity, as in {listed(infinite)}. Write CSV.")

    def append(self, frame: pl.DataFrame) -> None:
        frame.write_ndjson(self.file)


class _Parquet(Writer):
    """Polars cannot add to a Parquet file, so PyArrow writes it."""

    _writer: Any

    def check(self, frame: pl.DataFrame) -> None:
        if unfit := [column.name for column in frame if column.dtype in (pl.Object, pl.Int128)]:
            raise self.refusal(f"it cannot hold {listed(unfit)}. Drop those, or make them text.")

    def append(self, frame: pl.DataFrame) -> None:
        from pyarrow.parquet import ParquetWriter

        table = frame.to_arrow()
        if not self.started:
            # Measurements seldom repeat, and trying a dictionary on them doubles the time.
            repeating = [name for name, dtype in frame.schema.items() if not dtype.is_float()]
            writer = ParquetWriter(
                self.file, table.schema, use_dictionary=repeating, max_rows_per_page=_PAGE_ROWS
            )
            self._writer = self.cleanup.enter_context(writer)
        self._writer.write_table(table)


@contextmanager
def writing(
    path: Path, spreadsheet_safe: bool = True, part_of: Path | None = None, sheet: str | None = None
) -> Iterator[Writer]:
    """A writer for the format that `path` names. The file appears only if all goes well.

    With `part_of`, it is in the temporary folder that stands for that one.
    """
    suffix = check_suffix(path)
    if suffix == ".xlsx":
        from oddflow.operators.files.writers.sheet_writer import writing_sheet

        with writing_sheet(path, sheet) as sheet_writer:
            yield sheet_writer
        return
    opened = filling(path, part_of) if part_of else replacing(path)
    with opened as partial, ExitStack() as cleanup:
        file: IO[bytes] = cleanup.enter_context(partial.open("wb"))
        if suffix.endswith(".gz"):
            zipped = gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
            file = cast(IO[bytes], cleanup.enter_context(zipped))
        writer = _writer_for(suffix)(part_of or path, file, cleanup, spreadsheet_safe)
        yield writer
        writer.finish()


def _writer_for(suffix: str) -> type[Writer]:
    if suffix == ".parquet":
        return _Parquet
    return _JsonLines if suffix.startswith(".jsonl") else _Delimited
