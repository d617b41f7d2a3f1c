"""A threshold that follows a series' recent scores, so that one event is one run of flags."""

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.maths.series.filters import LONGEST_WINDOW
from oddflow.operators.maths.simd.compiled import kernel

LEAST_THRESHOLD = 3.6
"""Normal noise stays below this for some hundred thousand rows."""

_BLOCK, _BLOCKS = 32, 64
_ABOVE_USUAL, _ABOVE_LASTING = 3.3, 1.3
_NEAR_ROWS = 16
_NEAR_PEAK, _ABOVE_ODD = 0.8, 1.2
_FEW_ROWS = 24


@kernel
def following_thresholds(
    scores: Floats, own: Floats, first: int, offset: int, hindsight: bool
) -> Floats:
    """For the rows from `first` on, of a series whose first row lies `offset` rows back. `own` is
    what each row would score without the windows that hold it.

    The base is a multiple of the median peak of the last blocks of rows, which is higher where
    noise has long tails. The threshold also lies above the last two peaks, so that unrest which
    lasts is soon the new normal. That takes longer while every single row is far off. And the echo
    of an event in the windows after it does not hide a row that is odd in a new way.
    """
    lead = offset % _BLOCK
    start = max(first - _BLOCK * (_BLOCKS + 1), 0)
    peaks, own_peaks = _block_peaks(scores, start, lead), _block_peaks(own, start, lead)
    thresholds, base, lasting, own_lasting = np.empty(len(scores) - first), 0.0, 0.0, 0.0
    for row in range(first, len(scores)):
        block = (lead + row) // _BLOCK
        if row == first or (lead + row) % _BLOCK == 0:
            end = min(max(block, _BLOCKS), len(peaks) - 1) if hindsight else block
            usual = _lower_median(peaks[max(end - _BLOCKS, 0) : end])
            base = max(LEAST_THRESHOLD, _ABOVE_USUAL * usual)
            # In hindsight an event raises the scores of a whole window before it.
            since = block - 2 - hindsight * LONGEST_WINDOW // _BLOCK
            if since >= 0:
                lasting = _ABOVE_LASTING * min(peaks[block - 1], peaks[since])
                own_lasting = _ABOVE_LASTING * min(own_peaks[block - 1], own_peaks[since])
        least = base if hindsight else base * (1 + (_FEW_ROWS / (offset + row + 1)) ** 2)
        threshold = max(least, lasting)
        if scores[row] > least:
            run = 0
            while run <= min(row, LONGEST_WINDOW) and own[row - run] > 2 * least:
                run += 1
            if _NEAR_ROWS < run <= LONGEST_WINDOW or own[row] > max(least, own_lasting):
                threshold = least
            elif not _is_odd_itself(scores[row], own[row], least):
                threshold = max(threshold, _shadow(scores, own, row, least, hindsight))
        thresholds[row - first] = threshold
    return thresholds


@kernel
def _block_peaks(scores: Floats, start: int, lead: int) -> Floats:
    peaks = np.zeros((lead + len(scores)) // _BLOCK + 1)
    for row in range(start, len(scores)):
        if scores[row] > peaks[(lead + row) // _BLOCK]:
            peaks[(lead + row) // _BLOCK] = scores[row]
    return peaks


@kernel
def _lower_median(values: Floats) -> float:
    """0 of none. Counting is quicker than sorting so few, and far quicker to compile."""
    median = 0.0
    for value in values:
        below = 0
        for k in range(len(values)):
            below += values[k] < value
        if below <= (len(values) - 1) // 2:
            median = max(median, value)
    return median


@kernel
def _is_odd_itself(score: float, own: float, least: float) -> bool:
    return score > least and own > min(least, 0.6 * score)


@kernel
def _shadow(scores: Floats, own: Floats, row: int, least: float, hindsight: bool) -> float:
    """The threshold of a row that is odd only by its windows, which any event nearby raises too.

    It must score nearly as high as the highest of those rows, and higher than any that is odd
    itself. Just after one of these, a little oddness of its own will do.
    """
    shadow = 0.0
    stop = min(row + LONGEST_WINDOW, len(scores)) if hindsight else row
    for other in range(max(row - LONGEST_WINDOW, 0), stop):
        is_odd = _is_odd_itself(scores[other], own[other], least)
        if is_odd and 0 < row - other <= _NEAR_ROWS and own[row] > least / 2:
            return 0.0
        if scores[other] > least:
            shadow = max(shadow, scores[other] * (_ABOVE_ODD if is_odd else _NEAR_PEAK))
    return shadow
