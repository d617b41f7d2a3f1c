"""Read a table from a file, or from many."""

import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import polars as pl
from pydantic import field_validator

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, closest, listed, suggest
from oddflow.engine.model import ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Role, Schema, UserRole
from oddflow.engine.table import Table
from oddflow.operators.files.cells import amounts, durations
from oddflow.operators.files.options import NUMBER_FORMATS, Kind, Mark, Options
from oddflow.operators.files.parts import FORMATS, find_parts
from oddflow.operators.files.reading import Reading, schema_of, tell_passed_over
from oddflow.operators.files.snapshot import changed

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SETTLED_BY_TRAINING = ("encoding", "decimal", "date_format", "types", "missing_values")
_READ_AS: dict[str, Kind] = {
    "number": "number",
    "boolean": "number",
    "text": "text",
    "date": "date",
}


class _Part(NamedTuple):
    file: Path
    written: object
    """Tells it from another machine's own file of that name."""


def _written(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Read(Operator, key="read", family="data"):
    """Read a table from CSV or other text, a workbook, Parquet, JSON or ARFF.

    Titles above the header, units, empty rows and totals are left out with a notice. Where a file
    could be read in two ways, Read stops and names the parameter that settles it.
    """

    path: Annotated[str, File("read", tuple(FORMATS))]
    """A file, or a folder or pattern (`parts/*.parquet`) of files that make one table."""
    roles: dict[str, UserRole] = {}
    """The columns that are not for calculating with. An id or a group is kept as written."""
    types: dict[str, Kind] = {}
    """The columns whose type should not be guessed."""
    missing_values: tuple[str, ...] = ()
    """Values that mean "missing" in any column, such as -999. Among numbers, n/a needs none."""
    unreadable: Literal["stop", "empty"] = "stop"
    """What to do about a cell such as 12x5 among numbers: stop, or leave it blank and count it."""
    sheet: str | int | None = None
    """The name of the sheet, or its place from 1. By default, the one that holds a table."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as cp1252 or utf-16."""
    separator: str | None = None
    """The character between fields, or `tab` or `space`. By default it is detected."""
    decimal: Mark | None = None
    """The decimal mark. By default, the one that the values prove."""
    date_format: str | None = None
    """How dates are written, such as %d/%m/%Y. The usual spellings need none."""
    formats: dict[str, str] = {}
    """How single columns are written, for files whose values may not show it: a date format, or
    a number's, such as `#,#` or `#.###,#`. Rows for Apply Model take these from the model."""
    header: bool | None = None
    """Whether a row names the columns. If false, they are column_1, column_2 and so on."""
    header_row: Count | None = None
    """The line of the column names, from 1; without a header, of the first data."""
    skip_rows: tuple[Count, ...] = ()
    """The lines to leave out, from 1."""
    keep_totals: bool = False
    """Read rows that look like totals as data."""
    sample: Count | None = None
    """Draw this many rows at random, in the file's order, without holding the rest in memory."""

    _known: tuple[Column, ...] | None = None
    """If the rows are for a model: its columns, which are none until it has been trained."""

    _part: _Part | None = None
    """If it stands for just one of the files."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table."]

    def plan(self, ctx: Context) -> Specs:
        try:
            found = schema_of(ctx.path(self.path), self._options())
        except OddflowError as error:
            if self._known == () and error.parameter in _SETTLED_BY_TRAINING:
                return {}
            raise
        self._check_roles(found)
        return {"exa": found.with_roles(self._roles(found))}

    def run(self, ctx: Context) -> Out:
        reading = self._reading(ctx)
        frame = reading.sample(ctx, self.sample) if self.sample else reading.whole(ctx)
        return self.Out(self._table(frame, reading))

    def preview(self, ctx: Context, rows: int = 100) -> Table:
        """The first rows with the types that they suggest, and those of the roles that fit."""
        table = Table(self._reading(ctx).head(rows))
        return table.with_roles({n: role for n, role in self.roles.items() if table.schema.find(n)})

    def batches(self, ctx: Context) -> Iterator[Table]:
        """The rows that `run` gives, as tables of one schema, in flat memory."""
        if self.sample:
            yield self.run(ctx).exa
        else:
            reading = self._reading(ctx)
            tables = (self._table(frame, reading) for frame in reading.batches(ctx))
            first = next(tables, None)
            yield self.run(ctx).exa if first is None else first
            yield from tables

    def parts(self, ctx: Context) -> list[Self]:
        """A Read for each file. A sample is drawn from all of them, so it has none."""
        files, others = find_parts(ctx.path(self.path))
        tell_passed_over(ctx, others)
        parts = [] if self.sample else [self.model_copy() for _ in files]
        for part, file in zip(parts, files, strict=False):
            part._part = _Part(file.absolute(), _written(file))
        return parts

    def layout(self, ctx: Context) -> object:
        reading = self._reading(ctx)
        return list(reading.columns(ctx).items()), reading.formats

    def reading_for(self, model: ModelSpec, alone: bool) -> Self:
        """What the step sets itself comes first. Ids and labels get their roles only if no other
        step could be surprised by that."""
        copy = self.model_copy()
        copy._known = tuple(c for c in model.columns if alone or c.role == "regular")
        return copy

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        """A folder or a pattern also stands for each of its parts."""
        paths = super().files(ctx, mode)
        try:
            parts = [part for path in paths for part in find_parts(path)[0]]
        except OddflowError:
            return paths  # `plan` reports it
        return [*filter(Path.is_dir, paths), *parts]

    @field_validator("separator")
    @classmethod
    def _one_character(cls, written: str | None) -> str | None:
        separator = written and _SEPARATOR_NAMES.get(written.lower(), written)
        if separator and (len(separator.encode()) > 1 or separator in '"\r\n\0'):
            raise ValueError(
                "`separator` takes one plain character such as `;` or `|`, or `tab` or `space`."
            )
        return separator

    @field_validator("formats")
    @classmethod
    def _known_formats(cls, formats: dict[str, str]) -> dict[str, str]:
        digits = "|".join(map(re.escape, ("#", *NUMBER_FORMATS)))
        known = re.compile(f".*%.*|(?:{digits})(?: {amounts.UNIT})?")
        if not all(known.fullmatch(form) or durations.is_format(form) for form in formats.values()):
            raise ValueError(
                f"`formats` takes date formats, and {listed(NUMBER_FORMATS, quote='`')}, "
                "perhaps with a unit, as in `#.# kg`."
            )
        return formats

    def _reading(self, ctx: Context) -> Reading:
        if self._part and _written(self._part.file) != self._part.written:
            raise changed(self._part.file)
        return Reading(ctx.path(self.path), self._options(), self._part and self._part.file)

    def _table(self, frame: pl.DataFrame, reading: Reading) -> Table:
        table, options = Table(frame), self._options()
        encoding = None if options.encoding == "utf-8" else options.encoding
        table = table.with_roles(self._roles(table.schema))
        return table.as_written(reading.formats, tuple(options.missing_values), encoding)

    def _roles(self, found: Schema) -> dict[str, Role]:
        carried = (c for c in self._known or () if c.role != "regular" and found.find(c.name))
        return {column.name: column.role for column in carried} | self.roles

    def _options(self) -> Options:
        given = {f.name: getattr(self, f.name) for f in fields(Options) if hasattr(self, f.name)}
        return Options(**given | self._as_in_training())

    def _as_in_training(self) -> dict[str, Any]:
        """A category or an id stays text though it holds only digits, and so on."""
        if not self._known:
            return {}
        used = [column for column in self._known if column.role == "regular"]
        typed = (c for c in self._known if c.role == "regular" or c.kind == "text")
        spelled = (c for c in used if c.format and not (self.date_format and c.kind == "date"))
        markers = {marker for column in used for marker in column.missing_values}
        encodings = (c.encoding for c in used if "encoding" not in self.model_fields_set)
        inherited = next(filter(None, encodings), None)
        return {
            "expected": {c.name: _READ_AS[c.kind] for c in typed if c.kind in _READ_AS},
            "formats": {column.name: column.format for column in spelled} | self.formats,
            "missing_values": sorted(markers.union(self.missing_values)),
            "encoding": inherited or self.encoding,
            "encoding_is_inherited": inherited is not None,
        }

    def _check_roles(self, found: Schema) -> None:
        for name, role in self.roles.items():
            if found.complete and not found.find(name):
                others = {other: kept for other, kept in self.roles.items() if other != name}
                fixes = [SetParameters(f'Forget the role of "{name}"', {"roles": others or None})]
                if near := closest(name, found.names):
                    fixes.insert(0, SetParameters(f"Use {near}", {"roles": others | {near: role}}))
                message = f'there is no column "{name}". {suggest(name, found.names)}'
                raise OddflowError(message, *fixes, parameter="roles")
