"""Find Duplicates."""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Tally
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import (
    ShownColumns,
    as_text,
    holding,
    key_frame,
    meant,
    time_as_numbers,
)
from oddflow.operators.maths.neighbours.repeats import latest_alike
from oddflow.operators.prepare.marking import Marking, with_marks

_DAY = 86_400e6  # in microseconds


class FindDuplicates(Operator, key="find_duplicates"):
    """Mark the rows that repeat an earlier one, exactly or nearly. No row is removed.

    `duplicate` is true for a repeat, but not for the first of its kind. `duplicate_kind` is exact
    or near, and `duplicate_of` has the earlier row's id, or else its number from 1.
    """

    columns: ShownColumns = ()
    """The columns that must be equal, such as the vendor. By default, all regular ones but
    `amount` and `time`. A gap equals another gap."""
    amount: Annotated[str, Columns(("number",), as_shown=True)] | None = None
    """A column of numbers that may differ by `tolerance`."""
    tolerance: Annotated[float, Field(ge=0)] = 0.0
    """How far apart the amounts of near duplicates may be."""
    time: Annotated[str, Columns(("date", "number"), as_shown=True)] | None = None
    """A column of times that may differ by `window`. It also decides which row is the earlier."""
    window: Annotated[float, Field(ge=0)] = 7.0
    """How far apart the times of near duplicates may be: in days, if they are dates."""
    name: Annotated[str, Field(min_length=1)] = "duplicate"
    """What the new columns' names start with."""

    class Out(NamedTuple):
        exa: Annotated[Table, "Every row, with three more columns that detectors ignore."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        for setting, column in (("tolerance", "amount"), ("window", "time")):
            if setting in self.model_fields_set and not getattr(self, column):
                ctx.error(f"`{setting}` needs a column in `{column}`.", parameter=setting)
        return {"exa": with_marks(exa, self._marks)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        schema, names = exa.shown().schema, tuple(mark.name for mark in self._marks)
        amount, time = (name and schema.require(name).name for name in (self.amount, self.time))
        equal = meant(schema, self.columns) or schema.with_role("regular")
        if not (equal or amount or time):
            raise OddflowError("there is no regular column to compare. Set `columns`.")
        search = DuplicateSearch(
            names=names,
            equal=tuple(c.name for c in equal if c.name not in (amount, time)),
            amount=amount,
            tolerance=self.tolerance,
            time=time,
            window=self.window,
        )
        return self.Out(search.apply(holding(exa, search.reads), ctx))

    @property
    def _marks(self) -> list[Column]:
        texts = (Column(f"{self.name}_{part}", "text") for part in ("kind", "of"))
        return [Column(self.name, "boolean"), *texts]


class DuplicateSearch(Marking, kind="find_duplicates"):
    title: ClassVar[str] = FindDuplicates.title

    equal: tuple[str, ...]
    amount: str | None
    tolerance: float
    time: str | None
    window: float

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (*self.equal, self.amount, self.time))))

    @property
    def evidence(self) -> tuple[str, ...]:
        return self.names[1:]

    def marks(self, table: Table, ctx: Context) -> list[pl.Series]:
        both, known_as = self._after_recent(table, ctx)
        first, own = _first_alike(both, list(self.reads)), slice(len(both) - len(table), None)
        exact = first != pl.int_range(len(both), eager=True)
        earlier = first.zip_with(exact, self._near(both))
        kinds = pl.when(exact).then(pl.lit("exact")).when(earlier >= 0).then(pl.lit("near"))
        found = earlier[own].is_not_null()
        ctx.count("duplicates", Tally(int(found.sum()), "{count} marked as a duplicate."))
        return [found, pl.select(kinds).to_series()[own], known_as.gather(earlier[own])]

    def _after_recent(self, table: Table, ctx: Context) -> tuple[Table, pl.Series]:
        """The rows, after those of earlier batches that they could repeat, and their ids."""
        ids = table.result("id")
        known_as = as_text(pl.int_range(1, len(table) + 1, eager=True) if ids is None else ids)
        if not (ctx.memory and self.time and len(table)):
            return table, known_as
        label = table.schema.unused_name("known_as")
        rows = table.select(self.reads).frame.with_columns(known_as.alias(label))
        if (kept := ctx.memory.recall("recent")) is not None:
            rows = pl.concat([kept, rows], how="vertical_relaxed")
        times = pl.Series(time_as_numbers(rows[self.time]), nan_to_null=True)
        # The median, so that one mistyped year does not push out all the others.
        if isinstance(now := times.tail(len(table)).median(), float):
            recent = rows.filter(times >= now - self._span(table))
            blank = pl.lit(None, pl.String).alias(label)  # a row's number holds for its own batch
            ctx.memory.keep("recent", recent.with_columns(blank) if ids is None else recent)
        return Table(rows), rows[label]

    def _span(self, table: Table) -> float:
        """`window`, in the units that `time_as_numbers` gives."""
        return self.window * (_DAY if self.time and table[self.time].dtype.is_temporal() else 1)

    def _near(self, table: Table) -> pl.Series:
        """Each row's latest earlier near duplicate, if it has one."""
        earlier = pl.Series(dtype=pl.Int64).clear(len(table))
        if not (self.amount or self.time):
            return earlier
        amounts, times = (
            time_as_numbers(table[name]) if name else np.zeros(len(table))
            for name in (self.amount, self.time)
        )
        rows = np.flatnonzero(~np.isnan(amounts + times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        groups = _first_alike(table, list(self.equal)).to_numpy()
        latest = latest_alike(groups[rows], amounts[rows], self.tolerance)
        near = (latest >= 0) & (times[rows] - times[rows[latest]] <= self._span(table))
        return earlier.scatter(rows[near], rows[latest[near]])


def _first_alike(table: Table, names: list[str]) -> pl.Series:
    """For each row, the first that has the same values."""
    keys = key_frame(table, names)
    frame = pl.DataFrame([*keys, pl.int_range(len(table), eager=True).alias("row")])
    first = pl.col("row").min().over(keys.columns) if names else pl.col("row") * 0
    return frame.select(first).to_series()
