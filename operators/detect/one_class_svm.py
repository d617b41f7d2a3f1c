"""Detect Outlier (One-Class SVM)."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Reasons, reasons_by_substitution
from oddflow.engine.features import ADD_NORMALIZE, usual_values
from oddflow.engine.model import PointModel
from oddflow.engine.parameters import Probability, Seed, When
from oddflow.engine.points import Floats, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.boundaries.svm import (
    Kernel,
    Machine,
    fit_boundary,
    most_rows,
    spreads,
)

Degree = Annotated[int, Field(ge=1, le=10)]
Positive = Annotated[float, Field(gt=0)]

_MOST_SPREAD_BETWEEN_COLUMNS = 10
_LARGEST_SIMILARITY = 1e30  # LIBSVM keeps them in single precision


class OneClassSvmModel(PointModel, kind="detect_outlier_one_class_svm"):
    kernel: Kernel
    degree: Degree
    coef0: float
    centre: Annotated[Floats, Shape("d")]
    scale: Positive
    """√gamma. The support vectors are rows less the centre, times this."""
    support_vectors: Annotated[Floats, Shape("d", "vectors")]
    weights: Annotated[Floats, Shape("vectors")]
    offset: float
    peak: Positive
    """The size of the greatest decision value in training."""

    def decision_values(self, points: Points) -> Floats:
        """Positive inside the boundary, negative outside."""
        return self._machine.sums(points) - self.offset

    def score_points(self, points: Points) -> Floats:
        return self._scores(self._machine.sums(points))

    def reasons(self, points: Points) -> Reasons:
        def swapped(rows: Floats, others: Floats) -> Floats:
            return self._scores(self._machine.swapped_sums(rows, others))

        return reasons_by_substitution(self.score_points, points, self.usual, swapped)

    @property
    def _machine(self) -> Machine:
        shape = self.kernel, self.degree, self.coef0
        return Machine(self.centre, self.scale, self.support_vectors, self.weights, *shape)

    def _scores(self, sums: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 - (sums - self.offset) / self.peak


class DetectOutlierOneClassSvm(
    Detector, key="detect_outlier_one_class_svm", title="Detect Outlier (One-Class SVM)"
):
    """Draw a boundary around the usual rows, and score each row by how far out it lies.

    The most central row scores 0, the boundary is at 1, and rows outside score more. Past 5,000
    rows the boundary is fitted on a random sample.
    """

    measures_distance: ClassVar[bool] = True

    kernel: Kernel = "rbf"
    """The similarity between rows. Only rbf can enclose the rows on every side."""
    nu: Probability = 0.5
    """About this share of the training rows ends up outside the boundary."""
    gamma: Annotated[Positive | None, When(kernel=("rbf", "poly", "sigmoid"))] = None
    """Higher values follow the rows more tightly. Not set, it is 1 / (columns × variance)."""
    degree: Annotated[Degree, When(kernel="poly")] = 3
    """The power of the polynomial."""
    coef0: Annotated[float, When(kernel=("poly", "sigmoid"))] = 0.0
    """The constant inside the kernel."""
    epsilon: Positive = 0.001
    """The solver stops when it is this close to the best boundary."""
    seed: Seed | None = None
    """Replaces the process's seed for drawing the sample."""

    def fit(self, ctx: Context, rows: Rows) -> OneClassSvmModel:
        sample, usual = _sample(ctx, rows.points), usual_values(rows.points)
        matrix = sample.matrix()
        # Distances ignore the origin, and LIBSVM loses them far from it.
        centre = usual if self.kernel == "rbf" else np.zeros(sample.d)
        scale = self._scale(ctx, matrix)
        with np.errstate(all="ignore"):
            scaled = (matrix - centre[:, None]) * scale
            largest = (scaled**2).sum(axis=0).max() + abs(self.settings.get("coef0", 0))
            if not largest ** self.settings.get("degree", 1) < _LARGEST_SIMILARITY:
                raise OddflowError(
                    "the values are too large or too small for this kernel. Add Normalize.",
                    ADD_NORMALIZE,
                )
        boundary = fit_boundary(scaled, self.kernel, self.nu, self.degree, self.coef0, self.epsilon)
        if not boundary.converged:
            ctx.warn(
                "the solver stopped short of the best boundary. Add Normalize, or raise `epsilon`.",
                ADD_NORMALIZE,
            )
        model = OneClassSvmModel(
            basis=rows.basis,
            usual=usual,
            kernel=self.kernel,
            degree=self.degree,
            coef0=self.coef0,
            centre=centre,
            scale=scale,
            support_vectors=boundary.vectors,
            weights=boundary.weights,
            offset=boundary.offset,
            peak=1,
        )
        # If every row lies on the boundary, the peak is only the solver's noise.
        peak = max(abs(model.decision_values(sample).max()), self.epsilon)
        return model.model_copy(update={"peak": float(peak)})

    def _scale(self, ctx: Context, matrix: Floats) -> float:
        if gamma := self.settings.get("gamma"):
            return math.sqrt(gamma)
        overall, within = spreads(matrix)
        if self.kernel == "rbf" and 0 < within * _MOST_SPREAD_BETWEEN_COLUMNS < overall:
            ctx.notice(
                "the columns' means lie far apart, which would make all rows look alike, so "
                "`gamma` is set from the variance within the columns."
            )
            overall = within
        return 1 / overall / math.sqrt(len(matrix)) if within else 1.0


def _sample(ctx: Context, points: Points) -> Points:
    size = most_rows(points.d)
    if points.n <= size:
        return points
    ctx.notice(
        f"the boundary is fitted on a random {size:,} of the {points.n:,} rows, as the time "
        "grows with their square. Every row is scored."
    )
    return points.take(
        np.sort(np.random.default_rng(ctx.seed).choice(points.n, size, replace=False))
    )
