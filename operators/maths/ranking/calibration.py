"""Cuts that describe what normal scores are like, and so may flag nothing."""

import math

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.maths.statistics.scaling import summarise

_ROUNDING = 1e-9


def cut_for_z_score(scores: Floats, z: float) -> float:
    """mean + z·sd, with divisor n − 1."""
    summary = summarise([scores])
    return float(np.nan_to_num(summary.mean + z * summary.deviation))


def rows_needed(rate: float) -> int:
    """The fewest normal scores that can vouch for a false-alarm `rate`."""
    return max(math.ceil(1 / rate - _ROUNDING) - 1, 1)


def cut_for_false_alarms(normal: Floats, rate: float) -> float:
    """The ⌊rate·(n + 1)⌋-th highest of n held-out normal scores.

    A further normal row exceeds it with a chance of at most `rate`, whatever the distribution
    (split conformal prediction; Bates, Candès, Lei, Romano and Sesia 2023).
    """
    rank = min(max(math.floor(rate * (len(normal) + 1) + _ROUNDING), 1), len(normal))
    return float(np.partition(normal, -rank)[-rank])
