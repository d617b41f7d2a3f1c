"""Rough coordinates, on which the neighbour search rules out most pairs cheaply.

If r is a query's k-th least distance on the screen, each of its true neighbours lies within
r·growth + slack there. That bound is what makes the search exact.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import Floats
from oddflow.operators.maths.clusters.centres import Measure

Screened = NDArray[Any]

TIED = 1 + 1e-10
"""Distances within this factor of each other are equal: rounding alone must not part them."""

_MARGIN = 2.0**-10
_FINEST_SINGLE = 1e-4  # a leaf's size over its distance from the centre
_MOST_EXPANSION_ERROR = 0.05  # as a share of a leaf's squared size


class Screen:
    """Centred and scaled to suit the usual leaf, and as coarse as the finest leaf allows.

    Too coarse a screen would cost time, never accuracy. Euclidean distances stay squared on it.
    """

    def __init__(self, lows: Floats, highs: Floats, measure: Measure) -> None:
        middle, d = len(lows) // 2, lows.shape[1]
        self.measure = measure
        self.power = 2 if measure.endswith("euclidean") else 1
        centre = np.partition(lows / 2 + highs / 2, middle, axis=0)[middle]
        with np.errstate(all="ignore"):
            sizes = (highs - lows).max(axis=1)
            usual_size = np.clip(np.partition(sizes, middle)[middle], 1e-300, 1e300)
            self._scale = 2.0 ** -math.frexp(usual_size)[1]
            sizes *= self._scale
            corners = np.maximum(highs - centre, centre - lows) * self._scale
            far = corners.sum(axis=1)
            single = ((sizes > _FINEST_SINGLE * far) & (sizes > 1e-12) & (far < 1e12)).all()
            self._precision = np.finfo(np.float32 if single else np.float64)
            self._sum_error = (d + 4) * float(self._precision.eps)
            errors = 9 * self._sum_error * squared_lengths(corners)
            fine = single and (errors < _MOST_EXPANSION_ERROR * sizes**2).all()
        # Uncentred and scaled by a power of two, double precision has no rounding to allow for.
        self._centre = centre if single else 0.0
        self._rounding = 4 * float(self._precision.eps) if single else 0.0
        self.expanded = bool(fine) and self.power == 2
        self.growth = np.array([(1 + _MARGIN) * (1 + 4 * self._sum_error)], self._precision.dtype)

    def place(self, rows: Floats, spare: int = 0) -> Screened:
        """`rows` on the screen, followed by `spare` rows of zeros."""
        placed = np.zeros((len(rows) + spare, rows.shape[1]), self._precision.dtype)

        def convert(span: slice) -> None:
            with np.errstate(over="ignore"):
                placed[span] = (rows[span] - self._centre) * self._scale

        parallel.each(convert, parallel.spans(len(rows), 2**16 // rows.shape[1] + 1))
        return placed

    def lengths(self, distances: Floats) -> Screened:
        straight = np.sqrt(distances) if self.measure == "squared_euclidean" else distances
        with np.errstate(over="ignore"):
            lengths: Screened = (straight * self._scale) ** self.power
            return lengths.astype(self._precision.dtype)

    def slack(self, queries: Screened) -> Screened:
        """Infinite for a query that is off the screen, which is then compared with every row.

        Rounding the coordinates moves a distance s by less than b = 4ε·‖q‖ beyond its share of
        the growth, and (s + b)² ≤ s²·(1 + η) + b²·(1 + 1/η). The expanded square is off by at
        most 4dε·‖q‖² more, both in r and in a neighbour's distance.
        """
        with np.errstate(all="ignore"):
            if self._rounding and self.power == 2:
                share = 2 * self._rounding**2 / _MARGIN + 9 * self._sum_error * self.expanded
                slack = squared_lengths(queries) * share
            else:
                lengths = 4 * np.einsum("ij->i", np.abs(queries))
                slack = np.where(lengths < np.inf, lengths * self._rounding, np.inf)
        underflow = 4 * queries.shape[1] * self._precision.tiny
        return np.asarray(slack + underflow, self._precision.dtype)


def squared_lengths(rows: Screened) -> Screened:
    squares: Screened = np.einsum("ij,ij->i", rows, rows)
    return squares
