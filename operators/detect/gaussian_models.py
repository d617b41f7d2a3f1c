"""The models of the Gaussian Detector. A row's score is minus the logarithm of its density."""

import math
from typing import Annotated, Self

import numpy as np

from oddflow.engine.explanation import Reasons
from oddflow.engine.model import PointModel
from oddflow.engine.points import Floats, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.statistics.gaussian import independent_surprise, joint_surprise
from oddflow.operators.maths.statistics.mahalanobis import Ellipsoid, z_scores


class GaussianModel(PointModel, kind="gaussian_detector"):
    """One normal curve for each column."""

    means: Annotated[Floats, Shape("d")]
    variances: Annotated[Floats, Shape("d", least=math.ulp(0))]
    """With divisor n. A constant column has 1e-9."""
    histogram_edges: Annotated[Floats, Shape("d", "edges")]
    histogram_densities: Annotated[Floats, Shape("d", "bins")]
    """Of a sample of the training rows, on the scale of the fitted curves."""
    f1: float | None = None
    """On the validation rows, if there were any."""
    curve_log_epsilons: Annotated[Floats, Shape("curve")] = np.empty(0)
    curve_f1: Annotated[Floats, Shape("curve")] = np.empty(0)
    """F1 against ascending log epsilon on the validation rows; empty without them."""

    @property
    def epsilon(self) -> float:
        """It can underflow to 0, which is why `log_epsilon` is what counts."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_epsilon))

    @property
    def log_epsilon(self) -> float:
        """The threshold in the course's terms: a row whose log density is below it is odd."""
        return -(self.threshold or 0.0)

    def with_threshold(self, threshold: float | None) -> Self:
        return self.model_copy(update={"threshold": threshold, "f1": None})

    def score_points(self, points: Points) -> Floats:
        return independent_surprise(points, self.means, self.variances)

    def reasons(self, points: Points) -> Reasons:
        """Each column's squared z-score: the part of its log density that the row decides."""
        z = z_scores(points.matrix(), self.means, np.sqrt(self.variances))
        return Reasons(z**2, np.broadcast_to(self.means[:, None], z.shape))


class MultivariateGaussianModel(GaussianModel, kind="gaussian_detector.multivariate"):
    """One normal distribution over all the columns, with their correlations."""

    covariance: Annotated[Floats, Shape("d", "d")]
    """With divisor n."""

    def score_points(self, points: Points) -> Floats:
        return joint_surprise(points, Ellipsoid.of(self.means, self.covariance))

    def reasons(self, points: Points) -> Reasons:
        return Reasons(*Ellipsoid.of(self.means, self.covariance).terms(points.matrix()))
