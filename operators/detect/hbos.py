"""Detect Outlier (HBOS)."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from oddflow.engine import parallel
from oddflow.engine.basis import Basis, Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit, training_rows
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation, Reasons
from oddflow.engine.features import give_role, usual_values
from oddflow.engine.model import finite
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Shape
from oddflow.engine.schema import Kind
from oddflow.engine.table import Table
from oddflow.operators.detect.categories import MixedModel, categories_of, numbered
from oddflow.operators.maths.statistics.combining import total
from oddflow.operators.maths.statistics.histograms import Histograms, equal_count_bins
from oddflow.operators.maths.statistics.spread import checked_ranges

_MOST_BINS = 100_000


class HbosModel(MixedModel, kind="detect_outlier_hbos"):
    """The histograms of all columns, laid end to end as `Histograms` describes."""

    sizes: Annotated[Ints, Shape("d", least=1)]
    starts: Annotated[Floats, Shape("bins")]
    ends: Annotated[Floats, Shape("d")]
    counts: Annotated[Ints, Shape("bins", least=0)]
    equal: bool
    ranked: bool
    log_scale: bool

    @model_validator(mode="after")
    def _check_bins(self) -> Self:
        bins = self.histograms
        if (
            self.sizes.sum(dtype=float) != len(self.starts)
            or (bins.stops < bins.starts).any()
            or not np.maximum.reduceat(self.counts, bins.firsts).all()
        ):
            raise ValueError("the bins do not make one histogram for each column")
        return self

    @cached_property
    def histograms(self) -> Histograms:
        return Histograms(self.sizes, self.starts, self.ends, self.counts, self.equal)

    def score(self, table: Table, ctx: Context) -> Floats:
        rows = self._rows(table, ctx)
        totals = rows.points.map_rows(lambda b: total(self.histograms.terms(b, self.ranked)))
        return rows.spread(self.scores_from(totals))

    def scores_from(self, totals: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return finite(totals if self.log_scale or self.ranked else 10**totals)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        rows = self._rows(table, ctx)
        terms = np.empty((rows.points.d, 0))
        if rows.points.n:
            best = 1 if self.ranked else 0
            terms = self.histograms.terms(rows.points.matrix(), self.ranked) - best
        usual = np.broadcast_to(self.usual[:, None], terms.shape)
        return self.restated(rows.explanation(Reasons(terms, usual)), table, ctx)

    def _rows(self, table: Table, ctx: Context) -> Rows:
        numbers = self.numbers(table, ctx)
        return Basis.of(numbers).rows(numbers, ctx)


class DetectOutlierHbos(Detector, key="detect_outlier_hbos", title="Detect Outlier (HBOS)"):
    """Score each row by how rare its values are, one column at a time.

    Each column gets a histogram, and a text column one bin for each value. The scale of the
    columns does not matter. It is very fast, but blind to relations between columns.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("text",)

    number_of_bins: Annotated[int, Field(ge=-1, le=_MOST_BINS)] = -1
    """Bins for each numeric column; -1 means the square root of the number of rows."""
    bin_mode: Literal["fixed", "dynamic"] = "fixed"
    """Bins of equal width, or bins of about equally many rows, which suit long tails."""
    ranked: bool = False
    """Add up the bins' ranks (the tallest is 1) instead of using their heights."""
    log_scale: bool = True
    """Add the logarithms of the columns' scores instead of multiplying them. Not for ranks."""

    @field_validator("number_of_bins")
    @classmethod
    def _some_bins(cls, bins: int) -> int:
        if not bins:
            raise ValueError("`number_of_bins` cannot be 0. Give at least 1, or -1 for automatic.")
        return bins

    def fit(self, ctx: Context, rows: Rows) -> HbosModel | Fit:
        exa, basis = rows.table, rows.basis
        categories = categories_of(exa, basis, _MOST_BINS)
        for name in (known.name for known in categories if known.counts.sum() < known.rows):
            raise OddflowError(
                f'column "{name}" has over {_MOST_BINS:,} different values, like an id. '
                "Give it a role or drop it.",
                give_role(name, "id"),
            )
        rows = training_rows(ctx, numbered(exa, basis, categories))
        values = {basis.names.index(known.name): len(known.values) for known in categories}
        bins = self._histograms(rows.points, basis.names, values)
        model = HbosModel(
            basis=basis,
            categories=categories,
            usual=usual_values(rows.points),
            sizes=bins.sizes,
            starts=bins.starts,
            ends=bins.ends,
            counts=bins.counts,
            equal=bins.equal,
            ranked=self.ranked,
            log_scale=self.log_scale,
        )
        if not bins.counted:
            return model
        return Fit(model, rows.spread(model.scores_from(bins.counted_totals(self.ranked))))

    def _histograms(self, points: Points, names: list[str], values: dict[int, int]) -> Histograms:
        """`values` gives each text column's number of categories, by its place."""
        bins = round(points.n**0.5) if self.number_of_bins == -1 else self.number_of_bins
        lows, ends = checked_ranges(points, names)
        if self.bin_mode == "fixed":
            sizes = np.where(lows < ends, bins, 1)
            for column, size in values.items():
                sizes[column], lows[column], ends[column] = size, 0, size
            return Histograms.of_equal_width(points, sizes, lows, ends)

        def binned(column: int) -> tuple[Floats, Ints]:
            if column not in values:
                return equal_count_bins(points.columns[column], bins)
            counts = np.bincount(points.columns[column].astype(np.int64))
            return np.arange(len(counts) + 1.0), counts

        return Histograms.of_columns(parallel.each(binned, range(points.d)))
