"""How far each window of a series is from the most similar windows elsewhere in it."""

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Floats
from oddflow.operators.maths.simd.compiled import kernel

Singles = NDArray[np.float32]

_PARTS = 32
_LEAST_APART = 16


def windows(signals: Floats, width: int, taps: int, start: int, stride: int) -> Singles:
    """(values, windows): `taps` evenly spaced values of each signal, for the windows that end at
    the rows `start`, `start + stride` and so on. Zeros fill up to a multiple of four values."""
    rows = signals.shape[1]
    values = np.zeros((-(-len(signals) * taps // 4) * 4, len(range(start, rows, stride))), "f4")
    for tap, back in enumerate(range(0, width, width // taps)[:taps] if start < rows else ()):
        place = tap * len(signals)
        values[place : place + len(signals)] = signals[:, start - back : rows - back : stride]
    return values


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

    def aligned(row: int, stride: int) -> int:
        row = max(row, width - 1)
        return row + -(row + offset) % stride

    every, step = strides
    start, base = aligned(first - every + 1, every), aligned(first - every - reach, step)
    own = np.ascontiguousarray(windows(signals, width, taps, start, every).T)
    others = windows(signals, width, taps, base, step)
    apart = max(width, _LEAST_APART)
    near = _nearest(own, others, start - base, every, step, apart, reach, neighbours, hindsight)
    found = np.full(signals.shape[1], np.nan)
    found[start:] = np.repeat(near, every)[: len(found[start:])]
    return found


@kernel
def _nearest(
    own: Singles,
    others: Singles,
    start: int,
    every: int,
    step: int,
    apart: int,
    reach: int,
    neighbours: int,
    hindsight: bool,
) -> Floats:
    """Each part of the range gives one neighbour at most, so that a fault that happens twice does
    not excuse itself."""
    found, count = np.empty(len(own)), others.shape[1]
    squares, least = np.empty(reach // step + 1, np.float32), np.empty(neighbours)
    # Floats that are not negative sort as their bits do, and only a minimum of integers vectorises.
    path, strides = np.empty(len(squares), np.float32), np.zeros(count, np.float32)
    for line in others:
        for k in range(count - 1):
            strides[k] += (line[k + 1] - line[k]) ** 2
    inverses = np.float32(0.5) / (strides + np.float32(1e-12))
    bits, one = path.view(np.int32), np.empty(1, np.int32)
    one_float = one.view(np.float32)
    for window in range(len(own)):
        row = start + window * every
        for k in range(neighbours):
            least[k] = np.inf
        before = max(-((reach - row) // step), 0)
        after = min((row + reach) // step, count) if hindsight else 0
        part = max((max(after, row // step) - before) // _PARTS, _LEAST_APART // step, 1)
        for side in range(2):
            low = -(-(row + apart) // step) if side else before
            high = after if side else min((row - apart) // step + 1, count)
            if high <= low:
                continue
            _squared_distances(own[window], others, low, squares[: high - low])
            _between(squares[: high - low], strides[low:], inverses[low:], path)
            for at in range(0, high - low, part):
                piece = bits[at : min(at + part, high - low)]
                smallest = piece[0]
                for k in range(len(piece)):
                    smallest = min(smallest, piece[k])
                one[0] = smallest
                carried = float(one_float[0])
                for k in range(neighbours):
                    least[k], carried = min(least[k], carried), max(least[k], carried)
        total = near = 0.0
        for k in range(neighbours):
            if least[k] < np.inf:
                total, near = total + np.sqrt(least[k]), near + 1
        found[window] = total / near
    return found


@kernel
def _between(squares: Singles, strides: Singles, inverses: Singles, path: Singles) -> None:
    later = squares[1:]
    for k in range(len(later)):
        along = squares[k] - later[k] + strides[k]
        share = min(max(along * inverses[k], np.float32(0)), np.float32(1))
        path[k] = abs(squares[k] - share * (along - share * strides[k]))
    path[len(later)] = squares[-1]


@kernel
def _squared_distances(own: Singles, others: Singles, low: int, squares: Singles) -> None:
    """Four values go into each pass over `squares`, whose loads and stores would set the pace."""
    for k in range(len(squares)):
        squares[k] = 0
    for at in range(0, len(own), 4):
        a, b, c, d = (
            others[at, low:],
            others[at + 1, low:],
            others[at + 2, low:],
            others[at + 3, low:],
        )
        own_a, own_b, own_c, own_d = own[at], own[at + 1], own[at + 2], own[at + 3]
        for k in range(len(squares)):
            p, q, r, s = a[k] - own_a, b[k] - own_b, c[k] - own_c, d[k] - own_d
            squares[k] = squares[k] + p * p + q * q + r * r + s * s
