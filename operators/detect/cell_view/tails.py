"""How rare a miss is, as odds: 100 means that about one row in 100 misses by as much."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from oddflow.engine.points import Floats
from oddflow.engine.record import Record, Shape
from oddflow.operators.maths.floats import FLAT

NEVER = 0.5
"""The count of what training never saw."""

_KNOTS = 96  # on each side
_POWER = 4
_UNCERTAIN_ROWS = 40  # A scale read from so few is doubled.
_LEAST_SCALE_SHARE = 0.15
_PLAINLY_ODD = np.log(200)  # more growth than any ordinary tail gives
_STEEPNESS = 3
_TAIL_SHARE = 0.02
_PLAIN_TAIL = 16  # rows
_SHOULDER = 5  # times as many rows as are in the tail
_FURTHEST = 1e60  # its fourth power can still be summed


def rare_odds(count: ArrayLike, rows: int, weight: float = 1) -> Floats:
    """For what `count` of the `rows` have in common: n/k, times (n/k²)^weight if that is more.

    Fewer than √n rows are exceptions to a rule. More are a population of their own.
    """
    k = np.maximum(count, NEVER)
    odds: Floats = np.maximum(rows / k, 1) * np.maximum(rows / k**2, 1) ** weight
    return odds


class Tail(Record, kind="detect_outlier_cells.tail"):
    """The odds against a signed miss, from the misses of n training rows.

    They are n/k, where k rows missed as far on that side. The furthest √n, or 2% if that is more,
    are the tail. There the odds grow further by (1 + excess/4β)⁴, a generalised Pareto tail whose
    scale β is read from the misses just short of it. So a column whose misses have a long tail is
    given more room, and a miss that many rows share is not rare however large it is.
    """

    rows: int
    starts: Annotated[Floats, Shape(2, least=0)]
    """Where the tail starts, below zero and above."""
    scales: Annotated[Floats, Shape(2, least=FLAT**2)]
    shares: Annotated[Floats, Shape(2, _KNOTS + 1, least=FLAT**2)]
    """k/n at each knot, from zero outwards."""

    @classmethod
    def of(cls, misses: Floats, least_scale: float) -> Self:
        n = len(misses)
        ordered = np.sort(np.append(misses, 0).clip(-_FURTHEST, _FURTHEST))
        tail = min(int(max(np.sqrt(n), _TAIL_SHARE * n)), n // 4)
        shoulder = min(_SHOULDER * tail, n // 2)
        sides = np.maximum([-ordered, ordered[::-1]], 0)
        starts = sides[:, tail]
        scales = (starts - sides[:, shoulder]) / np.log((shoulder + 2) / (tail + 1))
        scales = np.maximum(
            scales, np.maximum(_LEAST_SCALE_SHARE * starts, max(least_scale, FLAT**2))
        )
        # The more rows a tail has, the further out chance alone puts the last of them.
        starts = starts + scales * np.log(max(tail / _PLAIN_TAIL, 1))
        scales *= 1 + _UNCERTAIN_ROWS / (n + 1)
        places = _KNOTS - _KNOTS / (1 + sides / (starts + scales)[:, None])
        counts = np.array([_reaching(side[side > 0]) for side in places])
        counts[:, :2] = n  # A miss that rounding could make is none.
        shares = np.maximum(counts, NEVER) / max(n, 1)
        return cls(rows=n, starts=starts, scales=scales, shares=shares.clip(max=1))

    def odds(self, misses: Floats) -> Floats:
        """1 for NaN, which is no miss."""
        below, above = self.starts + self.scales
        x = np.fmax(misses, 0) / above + np.fmin(misses, 0) / below
        x.clip(-_FURTHEST, _FURTHEST, out=x)
        size = np.abs(x) + 1
        place = x / size * _KNOTS + _KNOTS
        knot = place.astype(np.intp)
        heights, slopes = self._curve
        size *= size
        odds: Floats = (heights.take(knot) + (place - knot) * slopes.take(knot)) * size * size
        return odds

    @cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        """The odds over (1 + |x|)⁴, which is bounded, at even steps of x/(1 + |x|)."""
        size = _KNOTS / np.maximum(np.arange(_KNOTS, -1, -1), 1)
        starts, scales = self.starts[:, None], self.scales[:, None]
        excess = np.maximum((size - 1) * (starts + scales) - starts, 0)
        growth = _POWER * np.log1p(excess / (_POWER * scales))
        beyond = np.maximum(growth - _PLAINLY_ODD, 0)
        # Steep at first, so that like errors do not hide each other, and then levelling off.
        growth += _STEEPNESS**2 * np.log1p(beyond / _STEEPNESS) - beyond
        below, above = np.exp(growth) / size**_POWER / self.shares
        heights = np.append(below[:0:-1], above)
        return heights, np.append(np.diff(heights), 0)


def _reaching(places: Floats) -> Floats:
    """How many places reach each knot or the one before it. One just short counts in part, so
    that no count jumps."""
    knots = places.astype(np.intp)
    parts = np.bincount(knots + 1, 1 - (places - knots), _KNOTS + 3)
    parts += np.bincount(knots + 2, places - knots, _KNOTS + 3)
    return np.cumsum(parts[::-1], dtype=np.float64)[::-1][: _KNOTS + 1]
