"""How far each window of a series is from the most similar windows elsewhere in it."""

import numpy as np

from oddflow.engine.points import Floats


def nearest_windows(
    signals: Floats,
    first: int,
    offset: int,
    width: int,
    taps: int,
    strides: tuple[int, int],
    reach: int,
    neighbours: int,
    hindsight: bool,
) -> Floats:
    """For the window that ends at each row from `first` on, the mean distance to its nearest few:
    the discords of Keogh, Lin and Fu (2005), with the level kept. NaN where nothing compares.

    One window in `strides[0]` is measured, and stands until the next. It is compared with one in
    `strides[1]` of those that end within `reach` rows. Both are counted from the series' first
    row, which lies `offset` rows back.
    """
    from oddflow.operators.maths.series.shape_kernels import LEAST_APART, nearest, windows

    def aligned(row: int, stride: int) -> int:
        row = max(row, width - 1)
        return row + -(row + offset) % stride

    every, step = strides
    start, base = aligned(first - every + 1, every), aligned(first - every - reach, step)
    own = windows(signals, width, taps, start, every)
    others = windows(signals, width, taps, base, step)
    apart = max(width, LEAST_APART)
    near = nearest(own, others, start - base, every, step, apart, reach, neighbours, hindsight)
    found = np.full(signals.shape[1], np.nan)
    found[start:] = np.repeat(near, every)[: len(found[start:])]
    return found
