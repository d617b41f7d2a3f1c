"""A threshold that follows a series' recent scores."""

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.maths.simd.compiled import kernel

LEAST_THRESHOLD = 4.5
_BLOCK, _BLOCKS = 64, 32
_MARGIN = 1.5


@kernel
def following_thresholds(scores: Floats, first: int, offset: int, least: float) -> Floats:
    """For the rows from `first` on: a margin above the third highest peak of the last blocks."""
    thresholds, peaks, level = np.empty(len(scores) - first), np.empty(3), least
    for row in range(first, len(scores)):
        if row == first or (row + offset) % _BLOCK == 0:
            end = row - (row + offset) % _BLOCK
            peaks[:] = 0
            for stop in range(end, max(end - _BLOCK * _BLOCKS, 0), -_BLOCK):
                peak = 0.0
                for score in scores[max(stop - _BLOCK, 0) : stop]:
                    peak = score if score > peak else peak
                for k in range(3):
                    peaks[k], peak = max(peaks[k], peak), min(peaks[k], peak)
            level = max(least, _MARGIN * peaks[2])
        thresholds[row - first] = level
    return thresholds
