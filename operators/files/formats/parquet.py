"""Parquet files, whose columns come with their types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.frames import common_dtype, kind_of
from oddflow.engine.schema import check_name
from oddflow.operators.files.cells import dates, numbers
from oddflow.operators.files.cells.layout import no_rows
from oddflow.operators.files.cells.source import MOST_COLUMNS, POLARS_FAILURES, first_line
from oddflow.operators.files.options import Options, quoted
from oddflow.operators.files.stream import Stream, disagreement, lined_up
from oddflow.operators.files.unreadable import cells_at

_FIRST_ROWS = 1000
_FRAME_CELLS = 2_000_000


class ParquetStream(Stream):
    def __init__(self, parts: Sequence[Path], options: Options) -> None:
        super().__init__(parts, options)
        self._schema: dict[str, pl.DataType] = {}
        self._renamed: dict[Path, dict[str, str]] = {}
        for part in parts:
            with _failures_named(part):
                self._include(part, _scan(part).collect_schema())
        options.check_types(self._schema)
        self._declared = options.declared_kinds(self._schema)
        self._date_formats = options.date_formats(self._schema)

    def _frames(self) -> Iterator[tuple[pl.DataFrame, float]]:
        started = False
        for part, before, share in self._shares():
            with _failures_named(part):
                scan = _scan(part)
                rows, done = scan.select(pl.len()).collect().item(), 0
                for frame in self._pieces(scan, rows, small_first=not started):
                    parallel.checkpoint()
                    started, done = True, done + frame.height
                    lines = pl.int_range(done - frame.height + 1, done + 1, eager=True)
                    yield self._typed(part, frame, lines), before + share * done / rows
        if not started:
            raise no_rows(self.parts[0])

    def _pieces(self, scan: pl.LazyFrame, rows: int, small_first: bool) -> Iterator[pl.DataFrame]:
        start = min(rows, _FIRST_ROWS) if small_first else 0
        if start:
            yield scan.head(start).collect()
        if start < rows:
            size = _FRAME_CELLS // len(self._schema)
            yield from scan.slice(start).collect_batches(chunk_size=size)

    def _include(self, part: Path, schema: pl.Schema) -> None:
        if not 0 < len(schema) <= MOST_COLUMNS:
            raise OddflowError(
                f'"{part.name}": it has {len(schema):,} columns, not 1 to {MOST_COLUMNS:,}.'
            )
        self._schema = self._schema or dict(schema)
        renamed = lined_up(part, schema.names(), self.parts[0], list(self._schema))
        self._renamed[part] = renamed
        for name, dtype in schema.items():
            check_name(name)
            known = self._schema[renamed[name]]
            if kind_of(dtype) != kind_of(known) and pl.Null not in (dtype, known):
                raise disagreement(part, self.parts[0], f'has "{name}" as {dtype}, not {known}')
            if dtype != known:
                self._schema[renamed[name]] = common_dtype([known, dtype])

    def _typed(self, part: Path, frame: pl.DataFrame, lines: pl.Series) -> pl.DataFrame:
        stored = {self._renamed[part][column.name]: column for column in frame}
        return pl.DataFrame(
            {
                name: self._as_declared(part, name, stored[name].cast(dtype), lines)
                for name, dtype in self._schema.items()
            }
        )

    def _as_declared(self, part: Path, name: str, column: pl.Series, lines: pl.Series) -> pl.Series:
        """The column as stored, or as the kind that was declared for it."""
        kind, stored = self._declared.get(name), kind_of(column.dtype)
        if kind == "text" or stored == "text":
            column = column.cast(pl.String)
        if column.dtype in (pl.Null, pl.Decimal):
            column = column.cast(pl.Float64)
        if kind == "date" and stored != "date":
            text, form = column.cast(pl.String).alias(name), self._date_formats[name]
            if self.options.unreadable == "empty":
                rows = dates.parse(text.str.strip_chars().replace("", None), None, form).bad_rows
                self._blanked.append(cells_at(part.name, name, text, rows, lines))
                text = text.clone().scatter(rows, None)
            return dates.to_dates(text, form).cast(pl.Datetime("us"))
        if kind == "number" and stored == "text":
            text = column.str.strip_chars().replace(["", *self.options.missing_values], None)
            plain = numbers.plain(text, self.options.decimal or ".")
            column = plain.cast(pl.Float64, strict=False)
            rows = (column.is_null() & plain.is_not_null()).arg_true()
            if self.options.unreadable == "empty":
                self._blanked.append(cells_at(part.name, name, text, rows, lines))
            elif len(misfits := text.gather(rows)):
                raise OddflowError(
                    f'"{part.name}", column "{name}": {quoted(misfits[0])} is not a number. '
                    "Correct it, or add it to `missing_values`.",
                    self.options.fix_as_missing(misfits[0]),
                    parameter="missing_values",
                )
        if column.dtype.is_numeric():
            return numbers.with_gaps(column, self.options.missing_values)[0]
        if column.dtype == pl.String and self.options.missing_values:
            return column.replace(list(self.options.missing_values), None)
        return column


def _scan(part: Path) -> pl.LazyFrame:
    return pl.scan_parquet(part.absolute(), glob=False, hive_partitioning=False)


@contextmanager
def _failures_named(part: Path) -> Iterator[None]:
    try:
        yield
    except (*POLARS_FAILURES, OSError) as error:
        raise OddflowError(
            f'"{part.name}": cannot read it as Parquet: {first_line(error)}. Check or replace it.'
        ) from error
