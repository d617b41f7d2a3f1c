"""Nominal to Numerical."""

from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters
from oddflow.engine.features import drop_column, give_role
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, Count, When
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import as_numbers, chosen
from oddflow.operators.prepare.encodings import Categories, Frequencies, Integers, OneHot, OneNumber

_IN_PLACE: dict[str, type[OneNumber]] = {"frequency": Frequencies, "integer": Integers}
_ID_LIKE_VALUES = 100
_ID_LIKE_SHARE = 0.9


class NominalToNumerical(Operator, key="nominal_to_numerical", title="Nominal to Numerical"):
    """Turn columns of categories into numbers that an algorithm can use.

    A blank is a category of its own. In new rows, a category that training never saw is counted
    in a notice and made to look rarer than any known one.
    """

    method: Literal["one_hot", "frequency", "integer"] = "one_hot"
    """one_hot: a column of 0 and 1 for each category, such as `site=north`. frequency: the share
    of the training rows that had the category. integer: 0, 1, 2 and so on in order of first
    appearance, which makes some categories nearer than others."""
    columns: Annotated[tuple[str, ...], Columns(("text", "boolean", "number"))] = ()
    """The columns to encode, which may hold numeric codes. By default, all regular text."""
    unseen: Annotated[Literal["odd", "zeros"], When(method="one_hot")] = "odd"
    """What a category that training never saw becomes. odd: 2 in the rarest category's column and
    -1 in the others. zeros: 0 in all, which can look more normal than a known category."""
    max_categories: Annotated[Count, When(method="one_hot")] = 500
    """A column with more categories than this is refused."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table with numbers in place of categories."]
        mod: Annotated[PreparationModel, "Encodes new rows in the same way."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        names = chosen(exa, self.columns, ["text"])
        if self.method != "one_hot":
            exa = as_numbers(exa, names)
        elif names:
            exa = replace(exa.drop(names), complete=False)
        return {"exa": exa, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to learn categories from."]) -> Out:
        names = chosen(exa.schema, self.columns, ["text"])
        require_rows(exa)
        categories = tuple(parallel.each(lambda name: self._learn(exa[name]), names))
        encoding = (
            OneHot(columns=tuple(names), categories=categories, unseen=self.unseen)
            if self.method == "one_hot"
            else _IN_PLACE[self.method](columns=tuple(names), categories=categories)
        )
        encoded = encoding.apply(exa, ctx)
        return self.Out(encoded, PreparationModel.of(encoded))

    def _learn(self, values: pl.Series) -> Categories:
        name, distinct = values.name, values.n_unique()
        fixes = give_role(name, "id"), drop_column(name)
        if distinct > max(_ID_LIKE_VALUES, _ID_LIKE_SHARE * len(values)):
            raise OddflowError(
                f'column "{name}" has {distinct:,} different values in {len(values):,} rows, like '
                "an id, so its categories say nothing. Give it the id role or drop it.",
                *fixes,
            )
        if self.method == "one_hot" and distinct > self.max_categories:
            raise OddflowError(
                f'column "{name}" has {distinct:,} categories, and each would become a column. '
                "Encode by frequency, give it a role, drop it, or raise `max_categories`.",
                SetParameters("Encode by frequency", {"method": "frequency"}),
                *fixes,
            )
        return Categories.of(values, alphabetical=self.method != "integer")
