"""Discretize."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, When
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import chosen
from oddflow.operators.maths.statistics.scaling import finite
from oddflow.operators.prepare.column_wise import numbers
from oddflow.operators.prepare.recoding import Recoded, Recoding


class Discretize(Operator, key="discretize"):
    """Turn numbers into a few ranges, such as "(10, 20]", for grouping and counting.

    A range includes its upper end. The first and the last are open, so new rows always fit.
    """

    method: Literal["equal_width", "equal_frequency", "limits"] = "equal_width"
    """Ranges of one width, ranges with about as many rows each, or your own `limits`."""
    bins: Annotated[int, Field(ge=2, le=1000), When(method=("equal_width", "equal_frequency"))] = 5
    """The number of ranges. Equal values are never parted, so there may be fewer."""
    limits: Annotated[tuple[float, ...], When(method="limits")] = ()
    """Where one range ends and the next begins."""
    names: tuple[str, ...] = ()
    """What to call the ranges, from the lowest. By default, they go by their ends."""
    columns: Annotated[tuple[str, ...], Columns(("number",), as_shown=True)] = ()
    """The columns to change. By default, every regular one of numbers."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        ranges = len(set(self.limits)) + 1 if self.method == "limits" else self.bins
        if ranges == 1:
            ctx.error("`limits` is empty. Give at least one number.", parameter="limits")
        elif self.names and len(self.names) != ranges:
            ctx.error(f"`names` needs {ranges:,} names, one for each range.", parameter="names")
        shown = exa.shown()
        texts = (replace(shown[n], kind="text") for n in chosen(shown, self.columns, ["number"]))
        return {"exa": shown.with_columns(texts), "mod": ModelSpec(PreparationModel)}

    def run(
        self, ctx: Context, exa: Annotated[Table, "The rows to learn the ranges from."]
    ) -> Recoded:
        shown = exa.shown()
        names = tuple(chosen(shown.schema, self.columns, ["number"]))
        limits = tuple(self._limits(shown[name]) for name in names)
        labels = tuple(self.names or _intervals(own) for own in limits)
        return Binning(columns=names, limits=limits, labels=labels).outputs(exa, ctx)

    def _limits(self, column: pl.Series) -> tuple[float, ...]:
        values, shares = finite(numbers(column)), np.arange(1, self.bins) / self.bins
        if self.method == "limits" or not len(values):
            found = np.array(self.limits)
        elif self.method == "equal_width":
            # To 15 digits, so that 0.3 is in the range that ends at three tenths.
            ends = values.min() * (1 - shares) + values.max() * shares
            found = np.array([float(f"{end:.15g}") for end in ends])
        else:
            found = np.quantile(values, shares, method="averaged_inverted_cdf")
        return tuple(np.unique(found).tolist())


class Binning(Recoding, kind="discretize"):
    title: ClassVar[str] = Discretize.title

    limits: Annotated[tuple[tuple[float, ...], ...], Shape("d")]
    labels: Annotated[tuple[tuple[str, ...], ...], Shape("d")]

    @property
    def learns_units(self) -> bool:
        return True

    def recoded(self, place: int, values: pl.Series) -> pl.Series:
        found = numbers(values)
        ranges = pl.Series(np.searchsorted(self.limits[place], found))
        gaps = np.flatnonzero(~np.isfinite(found))
        return pl.Series(self.labels[place]).gather(ranges.scatter(gaps, None))


def _intervals(limits: tuple[float, ...]) -> tuple[str, ...]:
    """With enough digits to tell the ends apart."""
    digits = next(n for n in range(6, 18) if len({f"{x:.{n}g}" for x in limits}) == len(limits))
    ends = ["-inf", *(f"{limit:.{digits}g}" for limit in limits), "inf"]
    return tuple(f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(ends))
