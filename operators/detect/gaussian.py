"""The Gaussian Detector, as taught in Andrew Ng's Machine Learning course."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit
from oddflow.engine.errors import InsertBefore, SetParameters, counted, listed
from oddflow.engine.features import check_magnitudes, usual_values
from oddflow.engine.labels import OutlierLabel, label_column, read_labels
from oddflow.engine.parameters import Share, When
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.schema import ResultRole, Schema
from oddflow.engine.table import Table
from oddflow.operators.detect.gaussian_models import GaussianModel, MultivariateGaussianModel
from oddflow.operators.maths.floats import FLOOR
from oddflow.operators.maths.ranking.thresholds import (
    cut_for_share,
    exact_cuts,
    f1_curve,
    grid_cuts,
)
from oddflow.operators.maths.statistics.gaussian import histograms, quantile_skewness
from oddflow.operators.maths.statistics.mahalanobis import covariance, variances
from oddflow.operators.scoring.scores import require_both_classes, without_gaps

_HISTOGRAM_BINS = 30
_CURVE_POINTS = 500
_BAD_SKEWNESS = 0.3  # A normal column has 0, and an exponential one 0.56.


class GaussianDetector(Detector, key="gaussian_detector"):
    """Flag rows that are improbable under a normal curve.

    The score is minus the logarithm of a row's density, and a row is an outlier when its density
    is below epsilon. Give epsilon, or wire labelled rows to `val` to choose it by F1. With
    neither, it is set so that a share of the training rows falls below it.
    """

    adds: ClassVar[tuple[ResultRole, ...]] = ("score", "outlier")

    multivariate: bool = False
    """Model the correlations between columns too."""
    epsilon: Annotated[float, Field(gt=0)] | None = None
    """The density below which a row is an outlier. Leave it empty to have it chosen."""
    contamination: Annotated[Share, When(epsilon=None)] = 0.01
    """Without `val`: the share of the training rows to flag."""
    epsilon_search: Annotated[Literal["exact", "grid"], When(epsilon=None)] = "exact"
    """With `val`: try every threshold, or the course's 1,000 even steps of density, which can
    step over the best one."""
    outlier_label: OutlierLabel = None
    """The label in `val` that means anomaly. By default 1 or true, else the rarer of two."""

    def plan(self, ctx: Context, exa: Schema, val: Schema | None) -> Specs:
        specs = super().plan(ctx, exa)
        if val is not None:
            label_column(val, port="val")
            if "contamination" in self.model_fields_set & set(self.settings):
                ctx.warn(
                    "`contamination` has no effect: the rows at `val` choose epsilon.",
                    SetParameters("Remove contamination", {"contamination": None}),
                    parameter="contamination",
                )
        return specs

    def fit(
        self,
        ctx: Context,
        rows: Rows,
        val: Annotated[Table | None, "Labelled rows of both classes, to choose epsilon on."],
    ) -> Fit:
        model = self._fit(ctx, rows)
        scores = model.score(rows.table, ctx)
        if val is not None:
            return Fit(self._validated(ctx, model, val), scores)
        if self.epsilon is not None:
            return Fit(model.with_threshold(-math.log(self.epsilon)), scores)
        cut = cut_for_share(without_gaps(scores), self.contamination)
        return Fit(model.with_threshold(cut), scores)

    def _fit(self, ctx: Context, rows: Rows) -> GaussianModel:
        check_magnitudes(rows)
        sample = rows.points.glimpse
        _hint_at_skew(ctx, rows, sample)
        edges, densities = histograms(sample, _HISTOGRAM_BINS)
        _, means, spread = (covariance if self.multivariate else variances)(rows.points, ddof=0)
        own = np.diag(spread) if self.multivariate else spread
        shared: dict[str, Any] = {
            "basis": rows.basis,
            "usual": usual_values(rows.points),
            "means": means,
            "variances": np.where(own > 0, own, FLOOR),
            "histogram_edges": edges,
            "histogram_densities": densities,
        }
        if not self.multivariate:
            return GaussianModel(**shared)
        if rows.points.n <= rows.points.d:
            ctx.hint(
                f"{counted(rows.points.n, 'row')} cannot show the correlations of "
                f"{counted(rows.points.d, 'column')}, so nearly every new row will be an outlier.",
                SetParameters("Fit each column alone", {"multivariate": None}),
                parameter="multivariate",
            )
        return MultivariateGaussianModel(**shared, covariance=spread)

    def _validated(self, ctx: Context, model: GaussianModel, val: Table) -> GaussianModel:
        """`model` with epsilon, its F1 on `val`, and the F1 of the other candidates."""
        labels, scores = read_labels(ctx, val, self.outlier_label), model.score(val, ctx)
        usable = labels.known & ~np.isnan(scores)
        scores, anomalous = scores[usable], labels.anomalous[usable]
        require_both_classes(anomalous, "val")
        search = grid_cuts if self.settings.get("epsilon_search") == "grid" else exact_cuts
        curve = f1_curve(scores, anomalous, search(scores)).thinned(_CURVE_POINTS)
        chosen = curve
        if self.epsilon is not None:
            ctx.notice("`epsilon` is given, so the rows at `val` only measure its F1.")
            chosen = f1_curve(scores, anomalous, np.array([-math.log(self.epsilon)]))
        found: dict[str, Any] = {
            "threshold": chosen.best_cut,
            "f1": chosen.best_f1,
            "curve_log_epsilons": -curve.cuts[::-1],
            "curve_f1": curve.f1[::-1],
        }
        return type(model)(**dict(model) | found)


def _hint_at_skew(ctx: Context, rows: Rows, sample: Floats) -> None:
    by_chance = 1.5 / math.sqrt(sample.shape[1])
    treated = {
        name
        for fitted in rows.basis.preparation
        if fitted.transform.kind == "transform_to_normal"
        for name in fitted.transform.writes
    }
    bad = np.flatnonzero(np.abs(quantile_skewness(sample)) > _BAD_SKEWNESS + by_chance)
    if skewed := [name for index in bad if (name := rows.basis.names[index]) not in treated]:
        ctx.hint(
            f"a normal curve is a poor fit for the badly skewed values of {listed(skewed)}. "
            "Add Transform to Normal.",
            InsertBefore("Add Transform to Normal", "transform_to_normal", {"columns": skewed}),
        )
