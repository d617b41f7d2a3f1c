"""Normalize."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import named
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import When
from oddflow.engine.points import Bools, Floats, Ints, each_column
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import NumericColumns, as_numbers, chosen, gaps_emptied
from oddflow.operators.maths.statistics.scaling import (
    divisor,
    finite,
    quantiles,
    rescale,
    summarise,
)
from oddflow.operators.prepare.column_wise import Invertible, blocks, numbers

_GLIMPSE_ROWS = 256
_SCORE_BAND = (-4.0, 4.0)
_NORMAL_IQR = 1.349


class Normalize(Operator, key="normalize"):
    """Put numeric columns on one scale, so that none decides a distance by its unit alone.

    Gaps are left out of the fit and stay gaps. A constant column is shifted but not stretched.
    """

    method: Literal["z_score", "range", "robust", "robust_z_score"] = "z_score"
    """z_score: subtract the mean and divide by the standard deviation. range: from `min` to `max`.
    robust: subtract the median and divide by the interquartile range, which outliers cannot
    stretch. robust_z_score: the same in standard deviations, as RapidMiner has it."""
    min: Annotated[float, When(method="range")] = 0.0
    """What each column's lowest value becomes."""
    max: Annotated[float, When(method="range")] = 1.0
    """What each column's highest value becomes."""
    columns: NumericColumns = ()
    """The columns to scale. By default, every regular numeric one."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The scaled table."]
        mod: Annotated[PreparationModel, "Scales new rows in the same way."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if self.method == "range" and self.min >= self.max:
            ctx.error("`min` must be below `max`.", parameter="min")
        scaled = as_numbers(exa, chosen(exa, self.columns))
        return {"exa": scaled, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to learn the scales from."]) -> Out:
        names = chosen(exa.schema, self.columns)
        require_rows(exa)
        fits = np.reshape(each_column(lambda name: self._fit(exa[name]), names, len(exa)), (-1, 2))
        offset, band = (
            (self.min, (self.min, self.max)) if self.method == "range" else (0, _SCORE_BAND)
        )
        inside, seen = _counts_within(_glimpse(exa, names), *band)
        scaled = Scaling(
            columns=tuple(names),
            centre=fits[:, 0],
            scale=fits[:, 1],
            offset=offset,
            band_low=band[0],
            band_high=band[1],
            outside_band=2 * inside < seen,
        ).apply(exa, ctx)
        return self.Out(scaled, PreparationModel.of(scaled))

    def _fit(self, values: pl.Series) -> tuple[float, float]:
        """A column's centre and scale."""
        if self.method == "range":
            ends = summarise([_ends(values)])
            return ends.low, divisor(ends, (ends.high - ends.low) / (self.max - self.min))
        summary = summarise(blocks(values))
        if self.method == "z_score":
            return summary.mean, divisor(summary, summary.deviation)
        lower, median, upper = quantiles(numbers(values), (0.25, 0.5, 0.75))
        if self.method == "robust":
            return median, divisor(summary, upper - lower)
        return median, divisor(summary, _range_of_middle_half(numbers(values)) / _NORMAL_IQR)


class Scaling(Invertible, kind="normalize"):
    """(x − centre) / scale + offset."""

    title: ClassVar[str] = Normalize.title

    centre: Annotated[Floats, Shape("d")]
    scale: Annotated[Floats, Shape("d", least=5e-324)]
    offset: float
    band_low: float
    band_high: float
    """Nearly all scaled values lie in this band."""
    outside_band: Annotated[Bools, Shape("d")]
    """The columns whose raw values mostly did not, and so tell scaled data from raw."""

    def forward(self, place: int, values: Floats, out: Floats) -> None:
        rescale(values, self.centre[place], self.scale[place], self.offset, out)

    def backward(self, place: int, values: Floats) -> Floats:
        return (values - self.offset) * float(self.scale[place]) + float(self.centre[place])

    def transform(self, table: Table, ctx: Context) -> Table:
        if self._can_tell_scaled:
            self._warn_if_scaled(_glimpse(table, self.columns), ctx)
        return super().transform(table, ctx)

    def transform_numbers(self, matrix: Floats, ctx: Context) -> Floats:
        if self._can_tell_scaled:
            self._warn_if_scaled(matrix[:, :: matrix.shape[1] // _GLIMPSE_ROWS + 1], ctx)
        results = np.empty_like(matrix)
        rescale(matrix, self.centre[:, None], self.scale[:, None], self.offset, results)
        return results

    @cached_property
    def _can_tell_scaled(self) -> bool:
        return bool(self.outside_band.any())

    def _warn_if_scaled(self, glimpse: Floats, ctx: Context) -> None:
        inside, seen = _counts_within(glimpse, self.band_low, self.band_high)
        evidence = seen @ self.outside_band
        if (
            evidence >= 5
            and inside @ self.outside_band >= 0.9 * evidence
            and inside.sum() >= 0.8 * seen.sum()
        ):
            telling = np.array(self.columns)[self.outside_band]
            ctx.warn(
                f"{named('column', telling, 'looks', 'look', 3)} already scaled, unlike in "
                "training, and will be scaled again. Give the model raw values, or use "
                "`prepare: false`."
            )


def _range_of_middle_half(values: Floats) -> float:
    """Between the values whose ranks, from 1, are ⌊(n + 1)/4⌋ and ⌊3(n + 1)/4⌋."""
    known = finite(values)
    if not len(known):
        return 0.0
    ranks = [max(quarters * (len(known) + 1) // 4 - 1, 0) for quarters in (1, 3)]
    lower, upper = np.partition(known, ranks)[ranks].tolist()
    return float(upper - lower)


def _ends(values: pl.Series) -> Floats:
    """The lowest and the highest finite value; NaN if there is none."""
    ends = np.array([values.min(), values.max()], float)
    return _ends(gaps_emptied(values)) if np.isinf(ends).any() else ends


def _glimpse(table: Table, names: Sequence[str]) -> Floats:
    """(columns, rows), of a few evenly spaced rows."""
    columns = [table[name] for name in names]
    if len(table) >= _GLIMPSE_ROWS:
        rows = pl.Series(np.arange(0, len(table), len(table) // _GLIMPSE_ROWS + 1))
        columns = [column.gather(rows) for column in columns]
    return np.array([numbers(column) for column in columns], ndmin=2)[: len(names)]


def _counts_within(glimpse: Floats, low: float, high: float) -> tuple[Ints, Ints]:
    """For each column: how many values lie in the band, and how many there are."""
    return ((low <= glimpse) & (glimpse <= high)).sum(axis=1), np.isfinite(glimpse).sum(axis=1)
