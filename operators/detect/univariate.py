"""Detect Outlier (Univariate)."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from oddflow.engine import parallel
from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.explanation import Reasons
from oddflow.engine.features import usual_values
from oddflow.engine.model import PointModel, finite
from oddflow.engine.parameters import When
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.operators.maths.floats import SMALLEST
from oddflow.operators.maths.statistics.combining import Aggregation, aggregate
from oddflow.operators.maths.statistics.spread import checked_ranges
from oddflow.operators.maths.statistics.univariate import (
    Band,
    Sides,
    SparseHistogram,
    beyond_bands,
    percentile_band,
    quartile_band,
    z_score_band,
)


class UnivariateModel(PointModel):
    aggregation: Aggregation

    @abstractmethod
    def terms(self, block: Floats) -> Floats:
        """The score of each value of a (d, rows) block."""

    def score_points(self, points: Points) -> Floats:
        return points.map_rows(lambda block: aggregate(self.terms(block), self.aggregation))

    def reasons(self, points: Points) -> Reasons:
        terms = finite(self.terms(points.matrix()))
        return Reasons(terms, np.broadcast_to(self.usual[:, None], terms.shape))


class BandModel(UnivariateModel, kind="detect_outlier_univariate.band"):
    """A value scores its distance outside [lower, upper], in units."""

    lower: Annotated[Floats, Shape("d")]
    upper: Annotated[Floats, Shape("d")]
    unit: Annotated[Floats, Shape("d", least=SMALLEST)]

    def terms(self, block: Floats) -> Floats:
        return beyond_bands(block, self.lower, self.upper, self.unit)


class Bins(Record, kind="detect_outlier_univariate.bins"):
    """One column's `SparseHistogram`."""

    low: float
    high: float
    width: Annotated[float, Field(gt=0)]
    occupied: Annotated[Floats, Shape("bins", least=1)]
    counts: Annotated[Ints, Shape("bins", least=1)]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not len(self.occupied) or (np.diff(self.occupied) <= 0).any():
            raise ValueError("the bins are absent or out of order")
        return self


class HistogramModel(UnivariateModel, kind="detect_outlier_univariate.histogram"):
    histograms: Annotated[tuple[Bins, ...], Shape("d")]

    def terms(self, block: Floats) -> Floats:
        for values, bins in zip(block, self.histograms, strict=True):
            values[:] = SparseHistogram(**dict(bins)).scores(values)
        return block


class DetectOutlierUnivariate(
    Detector, key="detect_outlier_univariate", title="Detect Outlier (Univariate)"
):
    """Score each value against the rest of its column, then combine the scores of a row.

    Simple to read and to defend, but blind to relations between columns.
    """

    method: Literal["quartiles", "z_score", "histogram", "percentile_distance"] = "quartiles"
    """Distance from the median in interquartile ranges; distance from the mean in deviations;
    rows / (rows in the value's bin + 1); or distance beyond a percentile in the column's units."""
    aggregation_method: Aggregation = "average"
    """How the columns' scores become one. The product is divided by the number of columns."""
    percentile_threshold: Annotated[
        float, Field(ge=0, le=0.5), When(method="percentile_distance")
    ] = 0.05
    """The share of values at each end of a column that score above 0."""
    scoring_type: Annotated[Sides, When(method="percentile_distance")] = "both"
    """Which ends of a column count."""

    def fit(self, ctx: Context, rows: Rows) -> UnivariateModel:
        basis, points, aggregation = rows.basis, rows.points, self.aggregation_method
        checked_ranges(points, basis.names)
        usual = usual_values(points)
        if self.method == "histogram":
            found = parallel.each(SparseHistogram.of, points.columns)
            bins = tuple(Bins(**histogram._asdict()) for histogram in found)
            return HistogramModel(
                basis=basis, usual=usual, aggregation=aggregation, histograms=bins
            )
        lower, upper, unit = np.array(parallel.each(self._band, points.columns)).T
        return BandModel(
            basis=basis, usual=usual, aggregation=aggregation, lower=lower, upper=upper, unit=unit
        )

    def _band(self, column: Floats) -> Band:
        if self.method == "percentile_distance":
            return percentile_band(column, self.percentile_threshold, self.scoring_type)
        return z_score_band(column) if self.method == "z_score" else quartile_band(column)
