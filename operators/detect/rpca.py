"""Detect Outlier (rPCA)."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.errors import OddflowError, SetParameters, counted
from oddflow.engine.explanation import Reasons
from oddflow.engine.features import check_magnitudes, usual_values
from oddflow.engine.model import PointModel
from oddflow.engine.parameters import Count, Probability, When
from oddflow.engine.points import Bools, Floats, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.floats import SMALLEST
from oddflow.operators.maths.statistics import rpca
from oddflow.operators.maths.statistics.mahalanobis import (
    Ellipsoid,
    chi_square_quantile,
    covariance,
)
from oddflow.operators.maths.statistics.pca import axes_holding

_MOST_COLUMNS = 2000


class RpcaModel(PointModel, kind="detect_outlier_rpca"):
    """The chosen components of the columns divided by `scale`, least variance first."""

    mean: Annotated[Floats, Shape("d")]
    scale: Annotated[Floats, Shape("d", least=SMALLEST)]
    eigenvalues: Annotated[Floats, Shape("q")]
    eigenvectors: Annotated[Floats, Shape("d", "q")]
    limit: Annotated[float, Field(gt=0)]
    """The squared distance that scores 1."""

    @cached_property
    def ellipsoid(self) -> Ellipsoid:
        return Ellipsoid(self.mean, self.scale, self.eigenvalues, self.eigenvectors)

    def score_points(self, points: Points) -> Floats:
        with np.errstate(over="ignore"):
            return self.ellipsoid.squared_distances(points) / self.limit

    def reasons(self, points: Points) -> Reasons:
        if len(self.eigenvalues) == points.d:
            return Reasons(*self.ellipsoid.terms(points.matrix()))
        terms = rpca.contributions(self.ellipsoid, points.matrix())
        return Reasons(terms, np.broadcast_to(self.usual[:, None], terms.shape))


class DetectOutlierRpca(Detector, key="detect_outlier_rpca", title="Detect Outlier (rPCA)"):
    """Score each row by its distance along the principal components of the ordinary rows.

    Above 1 is anomalous. Major components find extreme values, and minor ones find broken
    relations between columns. Choosing among them depends on the columns' scales, so add
    Normalize first unless all components are used.
    """

    probability_for_normal_class: Probability = 0.975
    """The share of rows that the components are learned from, and the level that scores 1."""
    component_usage: Literal["all", "major", "minor", "major_and_minor"] = "all"
    """Which components make up the score."""
    major_components: Annotated[
        Literal["variance_threshold", "fixed"], When(component_usage=("major", "major_and_minor"))
    ] = "variance_threshold"
    """Choose the major components by the variance that they hold, or by number."""
    cumulative_variance: Annotated[
        float, Field(gt=0, le=1), When(major_components="variance_threshold")
    ] = 0.5
    """The share of the variance that the major components must reach."""
    number_of_major_pcs: Annotated[Count, When(major_components="fixed")] = 1
    """How many components of greatest variance are used."""
    minor_components: Annotated[
        Literal["max_eigenvalue", "fixed"], When(component_usage=("minor", "major_and_minor"))
    ] = "max_eigenvalue"
    """Choose the minor components by their variance, or by number."""
    eigenvalue_threshold_max: Annotated[
        float, Field(ge=0), When(minor_components="max_eigenvalue")
    ] = 0.2
    """The greatest variance that a minor component may have."""
    number_of_minor_pcs: Annotated[Count, When(minor_components="fixed")] = 1
    """How many components of least variance are used."""

    def fit(self, ctx: Context, rows: Rows) -> RpcaModel:
        points, share = rows.points, self.probability_for_normal_class
        if points.d > _MOST_COLUMNS:
            raise OddflowError(
                f"{points.d:,} columns are past the limit of {_MOST_COLUMNS:,}. Select fewer, or "
                "use Detect Outlier (HBOS)."
            )
        check_magnitudes(rows)
        whole = covariance(points)
        deviations = np.sqrt(np.diag(whole.spread).clip(0))
        count, varying = max(int(points.n * share + 1e-9), 1), int(np.sum(deviations > 0))
        if count <= varying:
            raise OddflowError(
                f"{counted(count, 'ordinary row')} cannot show how {counted(varying, 'column')} "
                "vary. Select fewer columns than rows, or use Detect Outlier (Automatic)."
            )
        kept = rpca.trimmed_moments(points, whole, count)
        ellipsoid = Ellipsoid.of(kept.mean, kept.spread, deviations)
        chosen = np.ones(points.d, np.bool_)
        if self.component_usage != "all":
            axes, variances = rpca.principal_axes(ellipsoid, kept.spread)
            chosen = self._chosen(variances)
            ellipsoid = ellipsoid if chosen.all() else axes
        ellipsoid = rpca.restricted(ellipsoid, chosen, whole.mean)
        return RpcaModel(
            basis=rows.basis,
            usual=usual_values(points),
            mean=ellipsoid.mean,
            scale=ellipsoid.scale,
            eigenvalues=ellipsoid.eigenvalues,
            eigenvectors=ellipsoid.eigenvectors,
            limit=chi_square_quantile(share, ellipsoid.rank),
        )

    def _chosen(self, variances: Floats) -> Bools:
        """Of components in ascending order."""
        chosen = np.zeros(len(variances), np.bool_)
        if self.component_usage != "minor":
            reaching = axes_holding(variances[::-1], self.cumulative_variance)
            major = self.number_of_major_pcs if self.major_components == "fixed" else reaching
            chosen[-major:] = True
        if self.component_usage != "major":
            small = np.sum(variances <= self.eigenvalue_threshold_max)
            chosen[: self.number_of_minor_pcs if self.minor_components == "fixed" else small] = True
        if not chosen.any():
            raise OddflowError(
                f"no component has a variance of at most {self.eigenvalue_threshold_max:g}: the "
                f"least is {variances[0]:.3g}. Raise `eigenvalue_threshold_max`, or add Normalize.",
                SetParameters("Use the least component", {"minor_components": "fixed"}),
                parameter="eigenvalue_threshold_max",
            )
        return chosen
