"""The base of the models that take text and dates as they come, by numbering them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.basis import Basis, with_own_values
from oddflow.engine.context import Context
from oddflow.engine.errors import counted
from oddflow.engine.explanation import Explanation
from oddflow.engine.features import check_numeric
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Kind, Schema
from oddflow.engine.table import Table

UNSEEN = -1
_DAY_MILLISECONDS = 86_400_000


class Categories(Record, kind="categories"):
    """The values of a text column, commonest first."""

    name: str
    values: Annotated[tuple[str, ...], Shape("values")]
    counts: Annotated[Ints, Shape("values", least=1)]
    rows: int
    """Those that had a value, which may be among the rare ones left out."""

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        ordered = (np.diff(self.counts) <= 0).all() and self.counts.sum(dtype=float) <= self.rows
        if not ordered or len(set(self.values)) < len(self.values):
            raise ValueError(f'the values of "{self.name}" do not fit their counts')
        return self

    @classmethod
    def of(cls, column: pl.Series, most: int) -> Self:
        tally = column.cast(pl.String).drop_nulls().alias("value").value_counts()
        tally = tally.top_k(most, by=["count", "value"], reverse=[False, True])
        tally = tally.sort("count", "value", descending=[True, False])
        return cls(
            name=column.name,
            values=tuple(tally["value"]),
            counts=tally["count"].to_numpy(),
            rows=column.count(),
        )

    def places(self, column: pl.Series) -> pl.Series:
        """Each row's place in `values`, or `UNSEEN`. Gaps stay."""
        places = column.cast(pl.String).cast(pl.Enum(self.values), strict=False).to_physical()
        return places.cast(pl.Float64).fill_null(UNSEEN).set(column.is_null(), None)


class MixedModel(AnomalyModel):
    basis: Basis
    categories: tuple[Categories, ...]
    usual: Annotated[Floats, Shape("d")]
    """Each column's median in training, once numbered."""

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        text = [column.name for column in self.basis.columns if column.kind == "text"]
        if not self.basis.columns or text != [categories.name for categories in self.categories]:
            raise ValueError("the categories do not fit the columns")
        return self

    def numbers(self, table: Table, ctx: Context) -> Table:
        """The model's columns of a raw or prepared table, numbered. Counts the unseen values."""
        numbers = numbered(self.basis.prepare(table, ctx), self.basis, self.categories)
        for known in self.categories:
            unseen = int((numbers[known.name] == UNSEEN).sum())
            if unseen and known.counts.sum() == known.rows:
                ctx.notice(
                    f'{counted(unseen, "row")} with a value of "{known.name}" that training never '
                    "saw: scored as rarer than any that it did."
                )
        return numbers

    def restated(self, explanation: Explanation, table: Table, ctx: Context) -> Explanation:
        """Reasons about the numbered columns, as reasons about the user's own."""
        table = self.basis.prepare(table, ctx)
        commonest = {known.name: known.values[:1] or (None,) for known in self.categories}
        restated = {}
        for column, median in zip(self.basis.columns, self.usual, strict=True):
            reason, value = explanation[column.name], table[column.name]
            usual = reason.usual
            if column.kind == "text":
                usual = pl.Series(column.name, commonest[column.name], pl.String)
            elif column.kind == "boolean":
                usual = usual > 0.5
            elif column.kind == "date":
                moment = np.clip(median * _DAY_MILLISECONDS, -(2.0**52), 2.0**52)
                usual = pl.Series(column.name, [int(moment)]).cast(pl.Datetime("ms"))
                usual = usual.cast(value.dtype)
            if len(usual) != len(value):
                usual = usual.new_from_index(0, len(value))
            restated[column.name] = reason._replace(value=value, usual=usual)
        return with_own_values(self.basis.trace_back(restated), table)


def check_mixed(ctx: Context, exa: Schema, *taken: Kind) -> None:
    """For `plan`: the checks on numeric columns, with the `taken` kinds passing for numbers."""
    check_numeric(ctx, exa.with_columns(replace(c, kind="number") for c in exa if c.kind in taken))


def categories_of(table: Table, basis: Basis, most: int) -> tuple[Categories, ...]:
    return tuple(Categories.of(table[c.name], most) for c in basis.columns if c.kind == "text")


def numbered(table: Table, basis: Basis, categories: Iterable[Categories]) -> Table:
    """Only the columns of `basis`: text as places among its categories, and dates as days."""
    places = [known.places(table[known.name]) for known in categories]
    days = [_days(table[column.name]) for column in basis.columns if column.kind == "date"]
    table = table.with_columns([*places, *days]) if places or days else table
    return Table(table.select(basis.names).frame)


def _days(dates: pl.Series) -> pl.Series:
    if dates.dtype == pl.Time:
        return dates.cast(pl.Int64) / (_DAY_MILLISECONDS * 1e6)
    return dates.dt.epoch("ms") / _DAY_MILLISECONDS
