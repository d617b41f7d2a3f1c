"""Fitted steps: how a table remembers them, and how a model replays them on new rows."""

import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar, Self

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.matching import matched, refuse_other_readings
from oddflow.engine.points import Floats
from oddflow.engine.record import Record
from oddflow.engine.schema import Column, loose
from oddflow.engine.table import Table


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
        """False if a row's result depends on other rows, as in a rolling window."""
        return True

    @property
    def streams(self) -> bool:
        """Whether batches, taken in order and with `Context.memory`, give what the whole does."""
        return self.row_wise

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

    def transform_numbers(self, matrix: Floats, ctx: Context) -> Floats | None:
        """`transform` on bare finite numbers, from (reads, rows) to (writes, rows). None if the
        step needs a table."""
        return None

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

    def beyond(self, history: Iterable["Fitted"]) -> "Fitted | None":
        """The part of this step that `history` lacks, if any."""
        done = {name for f in history if f.fit == self.fit for name in f.transform.writes}
        if remaining := set(self.transform.writes) - done:
            return self.only(remaining) if done else self
        return None

    def replay(self, table: Table, ctx: Context) -> Table:
        result = self.transform.transform(matched(table, self.needs), ctx.remembering(self.fit))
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
    raw = raw_columns(preparation, columns)
    if not table.history:
        table = matched(table, raw)  # names all that are absent
    refuse_other_readings(table, raw)
    for fitted in preparation:
        if rest := fitted.beyond(table.history):
            table = rest.replay(table, ctx)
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
                    "its own preparation.",
                    code="other_preparation",
                )
        read_later.update(other.reads)
        # What was done to a column under its earlier name counts too.
        used |= {loose(old) for old, new in other.new_names.items() if loose(new) in used}
