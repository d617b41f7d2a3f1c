"""The base of the models that take text and dates as they come, by numbering them."""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.basis import Basis, with_own_values
from oddflow.engine.categories import UNSEEN, Categories
from oddflow.engine.context import Context
from oddflow.engine.errors import Tally
from oddflow.engine.explanation import Explanation
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Floats
from oddflow.engine.record import Shape
from oddflow.engine.table import Table

_DAY_MILLISECONDS = 86_400_000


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
                wording = (
                    '{count} with a value of "{subject}" that training never saw: scored as rarer '
                    "than any that it did."
                )
                ctx.count("unseen", Tally(unseen, wording, known.name))
        return numbers

    def restated(self, explanation: Explanation, table: Table, ctx: Context) -> Explanation:
        """Reasons about the numbered columns, as reasons about the user's own."""
        table = self.basis.prepare(table, ctx)
        categories = {known.name: known for known in self.categories}
        restated = {}
        for column, median in zip(self.basis.columns, self.usual, strict=True):
            reason, value = explanation[column.name], table[column.name]
            numbers = reason.usual.to_numpy()
            if column.kind in ("text", "date"):
                numbers = np.full(len(value), median if column.kind == "date" else 0)
            usual = unnumbered(numbers, value, categories.get(column.name))
            restated[column.name] = reason._replace(value=value, usual=usual)
        return with_own_values(self.basis.trace_back(restated), table)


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


def unnumbered(numbers: Floats, like: pl.Series, categories: Categories | None) -> pl.Series:
    """The reverse of `numbered` for one column, as values of the same kind as `like`."""
    if categories:
        values = pl.Series(like.name, categories.values or (None,), pl.String)
        return values.gather(numbers.astype(np.int64))
    if like.dtype == pl.Boolean:
        return pl.Series(like.name, numbers > 0.5)
    if like.dtype.is_temporal():
        moments = np.clip(numbers * _DAY_MILLISECONDS, -(2.0**52), 2.0**52).round().astype(np.int64)
        return pl.Series(like.name, moments).cast(pl.Datetime("ms")).cast(like.dtype)
    return pl.Series(like.name, numbers)
