"""Where the tail of any detector's scores ends, and what stands out begins."""

import numpy as np

from oddflow.engine.points import LARGEST, Floats

FALSE_ALARM_CHANCE = 0.05
"""That a table with nothing wrong in it gets any automatic flag."""

_MOST_FLAGGED = 0.1
_SPACINGS = 50


def end_of_tail(scores: Floats) -> float:
    """A threshold in the lowest gap among the top scores that is too wide for chance.

    Let y₁ > y₂ > … be the logarithms of the upper half of the distinct scores, measured from as
    far below their median as their last decile is above it. Even in a tail as heavy as a power
    law, the spacings i·(yᵢ − yᵢ₊₁) are alike and exponential (Rényi 1953), so each is tested
    against the mean of those below it. If none is too wide, the threshold is what a new highest
    score would have to pass.
    """
    halves = scores / 2  # Their differences cannot overflow.
    distinct = np.unique(halves)
    median, high = np.quantile(distinct, [0.5, 0.9], method="lower")
    origin = median - (high - median)
    y = np.log(distinct[distinct >= median] - origin)[::-1] if high > median else np.empty(0)
    if len(y) < 2:
        return float(scores.max())
    ranks = np.arange(1, len(y))
    sums = np.append(0, np.cumsum(ranks * -np.diff(y)))
    above = np.arange(min(int(_MOST_FLAGGED * len(scores)), len(y) - 2) + 1)
    below = np.minimum(len(y) - 1 - above, _SPACINGS)
    rank = np.maximum(above, 1)
    chance = FALSE_ALARM_CHANCE / (rank * (rank + 1))
    fences = y[above] + (sums[above + below] - sums[above]) * (chance ** (-1 / below) - 1) / rank
    passed = np.flatnonzero(y[above[:-1]] > fences[1:]) + 1
    with np.errstate(over="ignore"):
        return float(min(2 * (origin + np.exp(fences[passed.max(initial=0)])), LARGEST))
