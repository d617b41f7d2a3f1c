"""Fitted steps: how a table remembers them, and how a model replays them on new rows."""

import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar, Self

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, absent_columns, closest
from oddflow.engine.explanation import Explanation
from oddflow.engine.frames import STAND_INS
from oddflow.engine.record import Record
from oddflow.engine.schema import NUMERIC, Column, Kind, loose
from oddflow.engine.table import Table

_KIND_NAMES: dict[Kind, str] = {
    "number": "numbers",
    "boolean": "true or false",
    "text": "text",
    "date": "dates",
    "other": "nested or binary values",
}


class Transform(Record):
    """What a preparing operator learned or derives. It keeps the rows and their order."""

    title: ClassVar[str]
    """The operator's name, for messages."""
    changes_units: ClassVar[bool] = True
    """False if a model that never saw this step may still take its result, as after a Rename."""

    @property
    @abstractmethod
    def reads(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def writes(self) -> tuple[str, ...]: ...

    @property
    def row_wise(self) -> bool:
        """False if a row's result depends on other rows, which rules out batches."""
        return True

    @property
    def learns_units(self) -> bool:
        """Whether the same step, fitted on other rows, gives values that do not compare."""
        return self.changes_units

    @property
    def new_names(self) -> Mapping[str, str]:
        """Columns that are only renamed."""
        return {}

    @abstractmethod
    def transform(self, table: Table, ctx: Context) -> Table:
        """`table` has the columns in `reads`, with the kinds that they had in training."""

    def only(self, columns: Collection[str]) -> Self:
        """The part that writes `columns`, so that a model asks for no more than it needs."""
        return self

    def trace_back(self, explanation: Explanation) -> Explanation:
        """Restate reasons about the columns written as reasons about those read, in their units."""
        return explanation

    def apply(self, table: Table, ctx: Context) -> Table:
        """Transform `table` and record that in its history."""
        upstream = "".join(fitted.fit for fitted in behind(table.history, self.reads))
        fit = hashlib.sha256((upstream + self.digest()).encode()).hexdigest()
        needs = tuple(table.schema[name].bare for name in self.reads)
        return Fitted(transform=self, fit=fit, needs=needs).replay(table, ctx)


class Fitted(Record, kind="fitted"):
    """One entry of a table's history."""

    transform: Transform
    fit: str
    """Identifies what was learned and from what, even once the transform is narrowed."""
    needs: tuple[Column, ...]

    def only(self, columns: Collection[str]) -> "Fitted":
        transform = self.transform.only(columns)
        if transform is self.transform:
            return self
        reads = set(transform.reads)
        needs = tuple(column for column in self.needs if column.name in reads)
        return Fitted(transform=transform, fit=self.fit, needs=needs)

    def replay(self, table: Table, ctx: Context) -> Table:
        result = self.transform.transform(matched(table, self.needs), ctx)
        return result.with_history((*table.history, self))


def behind(history: Sequence[Fitted], columns: Iterable[str]) -> tuple[Fitted, ...]:
    """The parts of `history` that `columns` depend on."""
    wanted = set(columns)
    steps: list[Fitted] = []
    for fitted in reversed(history):
        if written := wanted.intersection(fitted.transform.writes):
            steps.append(fitted.only(written))
            wanted = (wanted - written) | set(steps[-1].transform.reads)
    return tuple(reversed(steps))


def raw_columns(preparation: Sequence[Fitted], columns: Sequence[Column]) -> list[Column]:
    """What a bare file must hold for `preparation` to make `columns` from it."""
    raw: dict[str, Column] = {}
    made: set[str] = set()
    for fitted in preparation:
        raw |= {c.name: c for c in fitted.needs if c.name not in made and c.name not in raw}
        made.update(fitted.transform.writes)
    return list((raw | {c.name: c for c in columns if c.name not in made}).values())


def prepared(
    table: Table, preparation: Sequence[Fitted], columns: Sequence[Column], ctx: Context
) -> Table:
    """Put `table` through the steps of `preparation` that it has not been through."""
    _refuse_other_fits(table, preparation, columns)
    if not table.history:
        table = matched(table, raw_columns(preparation, columns))  # names all that are absent
    for fitted in preparation:
        done = {name for f in table.history if f.fit == fitted.fit for name in f.transform.writes}
        if remaining := set(fitted.transform.writes) - done:
            table = (fitted.only(remaining) if done else fitted).replay(table, ctx)
    return matched(table, columns)


def _refuse_other_fits(
    table: Table, preparation: Sequence[Fitted], columns: Sequence[Column]
) -> None:
    own = {fitted.fit for fitted in preparation}
    if all(fitted.fit in own for fitted in table.history):
        return
    found = [column.name for c in columns if (column := table.schema.find(c.name))]
    if len(found) == len(columns) and {f.fit for f in behind(table.history, found)} == own:
        return  # They are already made just as in training; no other step bears on them.
    used = {loose(c.name) for c in (*columns, *(c for f in preparation for c in f.needs))}
    redone = {(f.transform.kind, loose(name)) for f in preparation for name in f.transform.writes}
    read_later: set[str] = set()
    for fitted in reversed(table.history):
        other = fitted.transform
        consumed = (n for n in other.reads if n not in table.schema and n not in read_later)
        for name in () if fitted.fit in own else (*other.writes, *consumed):
            if loose(name) in used and (other.changes_units or (other.kind, loose(name)) in redone):
                raise OddflowError(
                    f'column "{name}" went through a different fit of {other.title} than the '
                    "model's training data did. Wire in the unprepared table: the model brings "
                    "its own preparation."
                )
        read_later.update(other.reads)
        # What was done to a column under its earlier name counts too.
        used |= {loose(old) for old, new in other.new_names.items() if loose(new) in used}


def matched(table: Table, columns: Sequence[Column]) -> Table:
    """`table` with `columns` under exactly those names. Raises if one is absent or retyped."""
    if all(c.name in table.schema and table.schema[c.name].kind == c.kind for c in columns):
        return table
    exact = {column.name for column in columns}
    found = {column.name: table.schema.find(column.name) for column in columns}
    names = {
        c.name: name for name, c in found.items() if c and (c.name == name or c.name not in exact)
    }
    present = set(names.values())
    if absent := [name for name in found if name not in present]:
        near = closest(absent[0], (name for name in table.columns if name not in names))
        way_out = (
            f'If "{near}" is the same thing, rename it.'
            if near
            else "Check the file, or add Rename."
        )
        raise OddflowError(f"{absent_columns(absent)} {way_out}")
    if renames := {old: new for old, new in names.items() if old != new}:
        table = table.rename(renames)
    for wanted in columns:
        kind = table.schema[wanted.name].kind
        if kind != wanted.kind and not (kind in NUMERIC and wanted.kind in NUMERIC):
            table = table.with_columns([_emptied(table[wanted.name], kind, wanted.kind)])
    return table


def _emptied(values: pl.Series, kind: Kind, wanted: Kind) -> pl.Series:
    """A column without values has no kind of its own; any other was retyped."""
    if values.null_count() == len(values) and wanted != "other":
        return pl.Series(values.name, dtype=STAND_INS[wanted]).extend_constant(None, len(values))
    odd = values.is_not_null()
    if kind == "text" and wanted == "number":
        unreadable = odd & values.cast(pl.String).cast(pl.Float64, strict=False).is_null()
        odd = unreadable if unreadable.any() else odd
    row = odd.arg_max() or 0
    raise OddflowError(
        f'column "{values.name}" held {_KIND_NAMES[wanted]} in training but holds '
        f'{_KIND_NAMES[kind]} here, such as "{values[row]}" in row {row + 1:,}. Correct the '
        "data, or set `types` where it is read."
    )
