"""The search for a window's nearest neighbours. Importing this module imports Numba."""

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Floats
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import (
    LANES,
    SQUARED_EUCLIDEAN,
    fold,
    inlined,
    load,
    repeat,
    store,
    zeros,
)

Singles = NDArray[np.float32]

LEAST_APART = 16
_PARTS = 32
_TOGETHER = 4


@kernel
def windows(signals: Floats, width: int, taps: int, start: int, stride: int) -> Singles:
    """(values, windows): `taps` evenly spaced values of each signal, for the windows that end at
    the rows `start`, `start + stride` and so on. `LANES` of zeros follow, to be loaded."""
    count = max(signals.shape[1] - start + stride - 1, 0) // stride
    values = np.zeros((len(signals) * taps, count + LANES), np.float32)
    for at in range(len(values)):
        line, own = signals[at // taps, start - at % taps * (width // taps) :], values[at]
        for window in range(count):
            own[window] = line[window * stride]
    return values


@kernel
def nearest(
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
    """For each of the `own` windows, the mean distance to its nearest few `others`. They end at the
    rows `start + every * i` and `step * j`, and must be from `apart` to `reach` rows apart.

    Each part of that range gives one neighbour at most, so that a fault that happens twice does
    not excuse itself.
    """
    found, count = np.empty(own.shape[1] - LANES), others.shape[1] - LANES
    squares = np.empty((_TOGETHER, others.shape[1]), np.float32)
    path, least = np.empty(count, np.float32), np.empty(neighbours)
    strides = np.zeros(count, np.float32)
    for at in range(len(others)):
        line, later = others[at], others[at, 1:]
        for k in range(count):
            strides[k] += (later[k] - line[k]) * (later[k] - line[k])
    for window in range(len(found)):
        row = start + window * every
        before = max(-((reach - row) // step), 0)
        after = min((row + reach) // step, count) if hindsight else 0
        if window % _TOGETHER == 0:
            end = min((row + _TOGETHER * every + hindsight * reach) // step + 1, count)
            _squared_distances(own, window, others, before, end, squares)
        for k in range(neighbours):
            least[k] = np.inf
        part = max((max(after, row // step) - before) // _PARTS, LEAST_APART // step, 1)
        for side in range(2):
            low = -(-(row + apart) // step) if side else before
            high = after if side else min((row - apart) // step + 1, count)
            if low < high:
                _to_the_path(squares[window % _TOGETHER, low:high], strides[low:], path)
                _keep_least(path[: high - low], part, least)
        total = near = 0.0
        for k in range(neighbours):
            if least[k] < np.inf:
                total, near = total + np.sqrt(least[k]), near + 1
        found[window] = total / near
    return found


@inlined
def _squared_distances(
    own: Singles, window: int, others: Singles, low: int, high: int, squares: Singles
) -> None:
    """Four windows share each load of the others, which would otherwise set the pace."""
    length = others.shape[1]
    for other in range(low, high, LANES):
        a = b = c = d = zeros(others)
        for at in range(len(others)):
            values, mine = load(others, at * length + other), at * own.shape[1] + window
            a = fold(a, values, repeat(own, mine), SQUARED_EUCLIDEAN)
            b = fold(b, values, repeat(own, mine + 1), SQUARED_EUCLIDEAN)
            c = fold(c, values, repeat(own, mine + 2), SQUARED_EUCLIDEAN)
            d = fold(d, values, repeat(own, mine + 3), SQUARED_EUCLIDEAN)
        store(squares, other, a)
        store(squares, length + other, b)
        store(squares, 2 * length + other, c)
        store(squares, 3 * length + other, d)


@inlined
def _to_the_path(squares: Singles, strides: Singles, path: Singles) -> None:
    """From the squared distances to some windows, those to the line from each to the next. So it
    hardly matters at which point of a cycle the rows were read, or which windows were skipped."""
    later, tiny, half = squares[1:], np.float32(1e-12), np.float32(0.5)
    for k in range(len(later)):
        along = squares[k] - later[k] + strides[k]
        share = min(max(half * along / (strides[k] + tiny), np.float32(0)), np.float32(1))
        path[k] = abs(squares[k] - share * (along - share * strides[k]))
    path[len(later)] = squares[len(later)]


@kernel
def _keep_least(squares: Singles, part: int, least: Floats) -> None:
    """Sort the least of each part into `least`."""
    # Floats that are not negative sort as their bits do, and only a minimum of integers vectorises.
    bits = squares.view(np.int32)
    for at in range(0, len(bits), part):
        piece = bits[at : at + part]
        smallest = piece[0]
        for k in range(len(piece)):
            smallest = min(smallest, piece[k])
        piece[0] = smallest
        carried = np.float64(squares[at])
        for k in range(len(least)):
            least[k], carried = min(least[k], carried), max(least[k], carried)
