"""The one-class support vector machine (Schölkopf et al. 2001), as LIBSVM fits it.

Rows arrive multiplied by √γ, so γ is 1 in every kernel here. Matrices are (d, rows).
"""

import math
import warnings
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Points
from oddflow.operators.maths.floats import read_only
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.statistics.scaling import summarise

Kernel = Literal["rbf", "linear", "poly", "sigmoid"]
_RBF, _LINEAR, _POLY, _SIGMOID = range(4)

_MOST_ROWS = 5000
_MOST_STEPS = 10**9  # rows² × columns
_MOST_ITERATIONS = 20_000
_ROWS_PER_TASK = 256


class Boundary(NamedTuple):
    vectors: Floats
    weights: Floats
    offset: float
    converged: bool


def most_rows(columns: int) -> int:
    """As many as LIBSVM fits in about a second. Stop can only leave it to finish."""
    return min(_MOST_ROWS, math.isqrt(_MOST_STEPS // columns))


def spreads(matrix: Floats) -> tuple[float, float]:
    """The standard deviation of all values: about their mean, and about their columns' means."""
    own = (summarise([column]).root_mean_square for column in matrix)
    return summarise(matrix).root_mean_square, math.hypot(*own) / math.sqrt(len(matrix))


def fit_boundary(
    matrix: Floats, kind: Kernel, nu: float, degree: int, coef0: float, tolerance: float
) -> Boundary:
    def fit() -> Any:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import OneClassSVM

        machine = OneClassSVM(
            kernel=kind,
            nu=nu,
            gamma=1,
            degree=degree,
            coef0=coef0,
            tol=tolerance,
            max_iter=_MOST_ITERATIONS,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return machine.fit(matrix.T)

    machine = parallel.abandonable(fit)
    vectors, weights = machine.support_vectors_.T, machine.dual_coef_[0]
    return Boundary(vectors, weights, float(machine.offset_[0]), machine.fit_status_ == 0)


def kernel_sums(
    points: Points,
    centre: Floats,
    scale: float,
    vectors: Floats,
    weights: Floats,
    kind: Kernel,
    degree: int,
    coef0: float,
) -> Floats:
    """Σ αᵢ·K(vᵢ, z) for z = (x − centre)·scale. Less the offset, that is the decision value."""
    machine = read_only(vectors.T), read_only(weights), get_args(Kernel).index(kind), degree, coef0

    def some(rows: slice) -> Floats:
        with np.errstate(over="ignore"):
            return _kernel_sums((points.matrix(rows) - centre[:, None]) * scale, *machine)

    return np.concatenate(parallel.each(some, parallel.spans(points.n, _ROWS_PER_TASK)))


@kernel
def _kernel_sums(
    block: Floats, vectors: Floats, weights: Floats, kind: int, degree: int, coef0: float
) -> Floats:
    """Rows are innermost: that vectorises, and sums each row in one order whatever its batch."""
    d, n = block.shape
    sums, inner = np.zeros(n), np.empty(n)
    for vector in range(len(vectors)):
        inner.fill(0)
        for column in range(d):
            values, coordinate = block[column], vectors[vector, column]
            if kind == _RBF:
                for row in range(n):
                    inner[row] += (values[row] - coordinate) ** 2
            else:
                for row in range(n):
                    inner[row] += values[row] * coordinate
        for row in range(n):
            similarity = inner[row]
            if kind == _RBF:
                similarity = math.exp(-similarity)
            elif kind == _POLY:
                similarity = (similarity + coef0) ** degree
            elif kind == _SIGMOID:
                similarity = math.tanh(similarity + coef0)
            sums[row] += weights[vector] * similarity
    return sums
