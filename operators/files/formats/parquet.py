"""Parquet files, whose columns come with their types.

PyArrow reads them. Polars panics on a zone such as +05:30, and clips Spark's dates at 2262.
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.frames import POLARS_FAILURES, common_dtype, kind_of
from oddflow.engine.schema import check_name
from oddflow.operators.files.cells import dates, numbers
from oddflow.operators.files.cells.columns import Codes, Misfit, first_rule
from oddflow.operators.files.cells.layout import no_rows
from oddflow.operators.files.cells.source import MOST_COLUMNS, first_line
from oddflow.operators.files.options import Options, quoted
from oddflow.operators.files.parts import ZIP_FAILURES, suffix_of, unpacked
from oddflow.operators.files.stream import Stream, about_gaps, disagreement, lined_up
from oddflow.operators.files.unreadable import cells_at

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_FIRST_ROWS = 1000
_FRAME_CELLS = 2_000_000
_EXACT_DIGITS = 15
_PANDAS_INDEX = re.compile(r"__(?:index_level_\d+|null_dask_index)__")
_DURATION_FORMATS = {"ms": "h:mm:ss.000", "us": "h:mm:ss.000000", "ns": "h:mm:ss.000000000"}


class ParquetStream(Stream):
    def __init__(self, path: Path, parts: Sequence[Path], options: Options) -> None:
        super().__init__(path, parts, options)
        self._schema: dict[str, pl.DataType] = {}
        self._renamed: dict[Path, dict[str, str]] = {}
        self._durations: dict[str, str] = {}
        folders = _typed_partitions([self.partitions[part] for part in parts])
        self._folders = dict(zip(parts, folders, strict=True))
        for part in parts:
            with _opened(part) as file:
                stored = _frame(file.schema_arrow.empty_table()).schema
            self._include(part, {**stored, **self._folders[part].schema} | dict(stored))
        if counters := [name for name in self._schema if self._only_counts_rows(name)]:
            self._schema = {n: dtype for n, dtype in self._schema.items() if n not in counters}
            self.notices.append(f"left out {listed(counters)}, the row numbers that pandas added.")
        columns = {part: set(renamed.values()) for part, renamed in self._renamed.items()}
        self.notices += about_gaps(columns, self._schema)
        options.check_types(self._schema)
        self._declared = options.declared_kinds(self._schema)
        self._date_formats = options.date_formats(self._schema)
        if long := [name for name in self._schema if self._is_too_long_for_floats(name)]:
            self._declared |= dict.fromkeys(long, "text")
            self.notices.append(Codes().notice.format(listed(long)))
        for name, dtype in self._schema.items():
            if isinstance(dtype, pl.Duration):
                self._durations[name] = _DURATION_FORMATS[dtype.time_unit]

    @property
    def formats(self) -> dict[str, str]:
        return {n: form for n, form in self._durations.items() if self._declared.get(n) != "text"}

    @property
    def declared_columns(self) -> pl.Schema:
        return self._typed(self.parts[0], pl.DataFrame(), pl.Series(dtype=pl.Int64)).schema

    def _frames(self) -> Iterator[tuple[pl.DataFrame, float]]:
        started = False
        for part, before, share in self._shares():
            with _opened(part) as file:
                done = 0
                for frame in self._pieces(file, small_first=not started):
                    parallel.checkpoint()
                    lines = pl.int_range(done + 1, done + frame.height + 1, eager=True)
                    started, done = True, done + frame.height
                    progress = before + share * done / file.metadata.num_rows
                    yield self._typed(part, frame, lines), progress
        if not started:
            raise no_rows(self.parts[0])

    def _pieces(self, file: "ParquetFile", small_first: bool) -> Iterator[pl.DataFrame]:
        skipped = 0
        if small_first and (first := next(file.iter_batches(_FIRST_ROWS), None)):
            skipped = first.num_rows
            self._tell_of_numbers_in_text(frame := _frame(first))
            yield frame
        for batch in file.iter_batches(max(_FRAME_CELLS // len(self._schema), 1)):
            if batch.num_rows > skipped:
                yield _frame(batch.slice(skipped))
            skipped = max(skipped - batch.num_rows, 0)

    def _tell_of_numbers_in_text(self, first: pl.DataFrame) -> None:
        texts = (c.drop_nulls() for c in first if c.dtype == pl.String)
        names = [
            text.name
            for text in texts
            if text.name not in self._declared
            and numbers.has_fractions(text)
            and numbers.mostly_numbers(text)
        ]
        notice = f"kept {listed(names)} as text, as stored. For numbers, set `types`."
        if names and notice not in self.notices:
            self.notices.append(notice)

    def _include(self, part: Path, schema: Mapping[str, pl.DataType]) -> None:
        if not 0 < len(schema) <= MOST_COLUMNS:
            raise OddflowError(
                f'"{part.name}": it has {len(schema):,} columns, not 1 to {MOST_COLUMNS:,}.'
            )
        self._schema = self._schema or dict(schema)
        renamed = lined_up(part, list(schema), self.parts[0], list(self._schema))
        self._renamed[part] = renamed
        for name, dtype in schema.items():
            check_name(name)
            known = self._schema.setdefault(renamed[name], dtype)
            if kind_of(dtype) != kind_of(known) and pl.Null not in (dtype, known):
                raise disagreement(part, self.parts[0], f'has "{name}" as {dtype}, not {known}')
            if dtype != known:
                try:
                    self._schema[renamed[name]] = common_dtype([known, dtype])
                except POLARS_FAILURES as error:
                    fault = f'has "{name}" as {dtype}, not {known}'
                    raise disagreement(part, self.parts[0], fault) from error

    def _only_counts_rows(self, name: str) -> bool:
        """An index without a name is data only if it holds dates or text, or is asked for."""
        options = self.options
        is_wanted = name in options.roles or name in options.types or name in options.expected
        is_index = bool(_PANDAS_INDEX.fullmatch(name)) and self._schema[name].is_integer()
        return is_index and not is_wanted and len(self._schema) > 1

    def _is_too_long_for_floats(self, name: str) -> bool:
        """Whether a column of decimals holds account numbers or the like."""
        dtype = self._schema[name]
        if not isinstance(dtype, pl.Decimal) or name in self._declared:
            return False
        if (dtype.precision or 38) - dtype.scale <= _EXACT_DIGITS:
            return False
        for part, renamed in self._renamed.items():
            with _opened(part) as file:
                own = [stored for stored, known in renamed.items() if known == name]
                batches = file.iter_batches(_FRAME_CELLS, columns=own) if own else ()
                sizes = (_frame(batch).to_series().cast(pl.Float64).abs() for batch in batches)
                if any((size >= 10**_EXACT_DIGITS).any() for size in sizes):
                    return True
        return False

    def _typed(self, part: Path, frame: pl.DataFrame, lines: pl.Series) -> pl.DataFrame:
        repeated = (c.new_from_index(0, frame.height) for c in self._folders[part])
        stored = {self._renamed[part][column.name]: column for column in (*repeated, *frame)}
        absent = pl.Series([None]).new_from_index(0, frame.height)
        return pl.DataFrame(
            {
                name: self._as_declared(part, name, stored.get(name, absent).cast(dtype), lines)
                for name, dtype in self._schema.items()
            }
        )

    def _as_declared(self, part: Path, name: str, column: pl.Series, lines: pl.Series) -> pl.Series:
        """The column as stored, or as the kind that was declared for it."""
        if name in self._durations:
            column = column.dt.total_seconds(fractional=True)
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


@contextmanager
def _opened(part: Path) -> Iterator["ParquetFile"]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        with part.open("rb") as file, unpacked(part, file) as stream:
            # A zip cannot seek without unpacking from its start again.
            source = io.BytesIO(stream.read()) if suffix_of(part) == ".zip" else stream
            yield ParquetFile(source, coerce_int96_timestamp_unit="us", pre_buffer=False)
    except (*POLARS_FAILURES, *ZIP_FAILURES, pa.ArrowException, UnicodeError) as error:
        raise OddflowError(
            f'"{part.name}": cannot read it as Parquet: {first_line(error)}. Check or replace it.'
        ) from error


def _frame(rows: Any) -> pl.DataFrame:
    for place, field in enumerate(rows.schema):
        if (dtype := _for_polars(field.type)) != field.type:
            column = rows.column(place)
            if dtype == "double":  # going by the digits rounds correctly
                column = column.cast("string")
            rows = rows.set_column(place, field.name, column.cast(dtype))
    return pl.DataFrame(rows)


def _for_polars(dtype: Any) -> Any:
    """An Arrow type that Polars can take. Times at a fixed offset go to UTC, as in text files."""
    import pyarrow as pa

    if pa.types.is_timestamp(dtype) and re.search("[+-][0-9]+:", dtype.tz or ""):
        return pa.timestamp(dtype.unit, "UTC")
    if pa.types.is_decimal256(dtype):
        return pa.float64() if dtype.scale else pa.string()
    if pa.types.is_struct(dtype):
        return pa.struct([field.with_type(_for_polars(field.type)) for field in dtype])
    if pa.types.is_list(dtype):
        return pa.list_(dtype.value_field.with_type(_for_polars(dtype.value_type)))
    return dtype


def _typed_partitions(values: Sequence[Mapping[str, str | None]]) -> list[pl.DataFrame]:
    """For each part, one row of the values in its folders' names, typed as cells of text are."""
    columns = []
    for key in dict.fromkeys(key for folders in values for key in folders):
        cells = pl.Series(key, [folders.get(key) for folders in values], pl.String)
        try:
            columns.append(first_rule(None, None, ".", "").read(cells)[1].alias(key))
        except Misfit:
            columns.append(cells)
    return [pl.DataFrame([c.slice(place, 1) for c in columns]) for place in range(len(values))]
