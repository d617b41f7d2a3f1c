"""Where to cut a column of finite scores. A row is flagged when its score is above the cut."""

import math
from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Bools, Floats

_GRID_STEPS = 1000
_ROUNDING = 1e-9


class F1Curve(NamedTuple):
    """The F1 that each candidate cut achieves, lowest cut first."""

    cuts: Floats
    f1: Floats

    @property
    def best(self) -> int:
        """Where F1 peaks. Of equally good cuts the highest wins, as it flags the fewest rows."""
        return int(np.flatnonzero(self.f1 == self.f1.max())[-1])

    @property
    def best_cut(self) -> float:
        return float(self.cuts[self.best])

    @property
    def best_f1(self) -> float:
        return float(self.f1[self.best])

    def thinned(self, most: int) -> "F1Curve":
        """At most `most` points to draw, and the best. Most are high cuts, where F1 peaks."""
        from_the_top = np.geomspace(1, len(self.cuts), most).round().astype(np.int64)
        kept = np.union1d(len(self.cuts) - from_the_top, [self.best])
        return F1Curve(self.cuts[kept], self.f1[kept])


def f1_curve(scores: Floats, anomalous: Bools, cuts: Floats) -> F1Curve:
    """F1 = 2·TP / (2·TP + FP + FN) at each of the ascending `cuts`. Needs at least one anomaly."""

    def above(values: Floats) -> Floats:
        return len(values) - np.searchsorted(np.sort(values), cuts, side="right").astype(np.float64)

    return F1Curve(cuts, 2 * above(scores[anomalous]) / (above(scores) + anomalous.sum()))


def exact_cuts(scores: Floats) -> Floats:
    """Every cut that flags different rows: one below all scores, then the midpoints."""
    distinct = np.unique(scores)
    return np.concatenate([[_below(distinct[0])], _between(distinct[:-1], distinct[1:], 0.5)])


def grid_cuts(scores: Floats) -> Floats:
    """For scores that are −log p: 1,000 even steps from the least density p to the greatest.

    ε = p_min + t·(p_max − p_min), worked out as a logarithm since p can underflow.
    """
    t = np.arange(_GRID_STEPS, 0, -1) / _GRID_STEPS
    cuts: Floats = scores.min() - np.log(t + (1 - t) * np.exp(scores.min() - scores.max()))
    return cuts


def cut_for_share(scores: Floats, share: float) -> float:
    """The quantile that leaves `share` of the rows above it, at rank (1 − share)·(n + 1)."""
    rank = (1 - share) * (len(scores) + 1)
    unflagged = math.floor(rank + _ROUNDING)
    return _cut(scores, len(scores) - unflagged, max(rank - unflagged, 0), share * len(scores))


def cut_for_count(scores: Floats, count: int) -> float:
    """The cut that flags the `count` highest scores."""
    return _cut(scores, count, 0.5, count)


def _cut(scores: Floats, count: int, fraction: float, asked: float) -> float:
    """A cut `fraction` of the way from the next score up to the lowest of the top `count`.

    Rows tied there are all flagged or all spared, whichever comes closer to `asked` rows.
    If both are as close, they are flagged.
    """
    if count <= 0:
        return float(scores.max())
    if count >= len(scores):
        return _below(scores.min())
    parted = np.partition(scores, -count - 1)
    spared, flagged = parted[-count - 1], parted[-count:].min()
    if spared < flagged:
        return float(_between(spared, flagged, fraction))
    without_ties, with_ties = np.sum(scores > spared), np.sum(scores >= spared)
    if asked - without_ties + _ROUNDING < with_ties - asked:
        return float(spared)
    lower = scores[scores < spared]
    return float(_between(lower.max(), spared, 0.5)) if len(lower) else _below(spared)


def _between(low: Floats, high: Floats, fraction: float) -> Floats:
    """Part of the way from `low` to `high`, and never rounded up onto `high`."""
    return np.clip((1 - fraction) * low + fraction * high, low, np.nextafter(high, -np.inf))


def _below(score: float) -> float:
    return min(float(score) - 1, math.nextafter(score, -math.inf))
