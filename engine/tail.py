"""Where the tail of any detector's scores ends, and what stands out begins."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddflow.engine.points import LARGEST, Floats

FALSE_ALARM_CHANCE = 0.05
"""That a table with nothing wrong in it gets any automatic flag."""

_MOST_FLAGGED = 0.1
_SPACINGS = 50
_STEPS = 2
_LEAST_GAP = 0.1
_ROUNDING = 1e-9


def end_of_tail(scores: Floats) -> float:
    """A threshold in the lowest gap among the top scores that is too wide for chance.

    Let y₁ > y₂ > … be the logarithms of the upper half of the distinct scores, measured from as
    far below their median as their last decile is above it. Even in a tail as heavy as a power
    law, the spacings i·(yᵢ − yᵢ₊₁) are alike and exponential (Rényi 1953), so each is tested
    against the mean of those below it. Rounded values give scores in steps, so a gap must also be
    well wider than any step below it. If none is too wide, the threshold is what a new highest
    score would have to pass.
    """
    halves = np.sort(scores / 2)  # Their differences cannot overflow.
    distinct = halves[np.append(np.diff(halves) > _ROUNDING * np.abs(halves[1:]), True)]
    median, high = np.quantile(distinct, [0.5, 0.9], method="lower")
    origin = median - (high - median)
    top = distinct[distinct >= median][::-1] if high > median else np.empty(0)
    if len(top) < 2:
        return float(scores.max())
    y = np.log(top - origin)
    ranks, gaps = np.arange(1, len(y)), -np.diff(y)
    sums = np.append(0, np.cumsum(ranks * gaps))
    flaggable = np.sum(top > halves[-1 - int(_MOST_FLAGGED * len(scores))])
    above = np.arange(min(flaggable, len(y) - 2) + 1)
    below = np.minimum(len(y) - 1 - above, _SPACINGS)
    rank = np.maximum(above, 1)
    chance = FALSE_ALARM_CHANCE / (rank * (rank + 1))
    by_chance = (sums[above + below] - sums[above]) * (chance ** (-1 / below) - 1) / rank
    steps = sliding_window_view(np.append(gaps, np.zeros(_SPACINGS)), _SPACINGS)[: len(above)]
    fences = y[above] + np.maximum(by_chance, np.maximum(_STEPS * steps.max(axis=1), _LEAST_GAP))
    passed = np.flatnonzero(y[above[:-1]] > fences[1:]) + 1
    with np.errstate(over="ignore"):
        return float(min(2 * (origin + np.exp(fences[passed.max(initial=0)])), LARGEST))
