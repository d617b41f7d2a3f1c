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


class Machine(NamedTuple):
    """Σ αᵢ·K(vᵢ, z) for z = (x − centre)·scale. Less the offset, that is the decision value."""

    centre: Floats
    scale: float
    vectors: Floats
    weights: Floats
    kind: Kernel
    degree: int
    coef0: float

    def sums(self, points: Points) -> Floats:
        given, spans = self._for_kernels(), parallel.spans(points.n, _ROWS_PER_TASK)

        def some(rows: slice) -> Floats:
            return _kernel_sums(self._scaled(points.matrix(rows)), *given)

        return np.concatenate(parallel.each(some, spans))

    def swapped_sums(self, rows: Floats, others: Floats) -> Floats:
        """(d, rows): the sum for each row when one column takes its value from `others`. All d
        of them cost little more than one sum does."""
        given = self._for_kernels()
        pairs = zip(self._scaled(rows).T.copy(), self._scaled(others).T.copy(), strict=True)
        sums = parallel.each(lambda pair: _swapped_sums(pair[0], pair[1], *given), pairs)
        return np.array(sums).T

    def _scaled(self, matrix: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (matrix - self.centre[:, None]) * self.scale

    def _for_kernels(self) -> tuple[Floats, Floats, int, int, float]:
        kind = get_args(Kernel).index(self.kind)
        return read_only(self.vectors.T), read_only(self.weights), kind, self.degree, self.coef0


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
            sums[row] += weights[vector] * _similarity(inner[row], kind, degree, coef0)
    return sums


@kernel
def _swapped_sums(
    row: Floats,
    other: Floats,
    vectors: Floats,
    weights: Floats,
    kind: int,
    degree: int,
    coef0: float,
) -> Floats:
    """The terms before and after each column are summed apart: taking a huge term off the total
    would leave only rounding."""
    d = len(row)
    sums, after = np.zeros(d), np.zeros(d + 1)
    for vector in range(len(vectors)):
        for column in range(d - 1, -1, -1):
            after[column] = after[column + 1] + _term(row[column], vectors[vector, column], kind)
        before = 0.0
        for column in range(d):
            inner = before + _term(other[column], vectors[vector, column], kind) + after[column + 1]
            sums[column] += weights[vector] * _similarity(inner, kind, degree, coef0)
            before += _term(row[column], vectors[vector, column], kind)
    return sums


@kernel
def _term(value: float, coordinate: float, kind: int) -> float:
    return (value - coordinate) ** 2 if kind == _RBF else value * coordinate


@kernel
def _similarity(inner: float, kind: int, degree: int, coef0: float) -> float:
    """From a squared distance for rbf, and from an inner product for the others."""
    if kind == _RBF:
        return math.exp(-inner)
    if kind == _POLY:
        return (inner + coef0) ** degree
    return math.tanh(inner + coef0) if kind == _SIGMOID else inner
