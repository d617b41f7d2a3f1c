"""The inner loops of `assignment`. They check no index. Importing this module imports Numba.

They subtract before they square, since the expanded form |x|² − 2·x·c + |c|² loses small gaps
between large values.
"""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.clusters.assignment import EMPTY, Ledger
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import (
    LANES,
    Lanes,
    column_at,
    constant,
    greatest,
    inlined,
    least,
    load,
    minus,
    plus,
    repeat,
    root,
    store,
    times,
    where_less,
    zeros,
)
from oddflow.operators.maths.simd.tiles import TILE_ROWS, add_row, fill_tile

_LABEL, _SHORTEST, _MARGIN = range(3)  # What `found` holds for each row of a tile.
_SURE = 1 - 1e-9  # leaves room for rounding


@inlined
def squared_distance(tile: Floats, row: int, centres: Floats, j: int) -> Lanes:
    """From centre j to each of LANES rows."""
    d, total = len(tile), zeros(tile)
    for column in range(d):
        gap = minus(load(tile, column * TILE_ROWS + row), repeat(centres, j * d + column))
        total = plus(total, times(gap, gap))
    return total


@kernel
def squared_distances(
    columns: Ints, start: int, stop: int, tile: Floats, centres: Floats, out: Floats
) -> None:
    """`out` is (k, all rows), padded to a multiple of LANES."""
    k, width = out.shape
    for first in range(start, stop, TILE_ROWS):
        for row in range(0, fill_tile(columns, first, stop, tile), LANES):
            for j in range(k):
                store(out, j * width + first + row, squared_distance(tile, row, centres, j))


@inlined
def fill_unsettled(
    columns: Ints, start: int, stop: int, tile: Floats, limits: Floats, drift: float, rows: Ints
) -> tuple[int, int]:
    """As `fill_tile`, of the `rows` whose limit the drift has reached. Also says where to go on."""
    count = 0
    while start < stop and count < TILE_ROWS:
        rows[np.uint64(count)] = start
        count += not limits[np.uint64(start)] > drift
        start += 1
    for column in range(len(columns)):
        values = column_at(columns[column])
        for row in range(np.uint64(count)):
            tile[column, row] = values[np.uint64(rows[row])]
    return count, start


@inlined
def nearest_two(tile: Floats, row: int, centres: Floats, found: Floats) -> tuple[Lanes, Lanes]:
    """The two least squared distances of LANES rows. `found` gets the label and the least."""
    label, shortest, second = constant(0.0), constant(np.inf), constant(np.inf)
    for j in range(len(centres)):
        distance = squared_distance(tile, row, centres, j)
        label = where_less(distance, shortest, constant(float(j)), label)
        second = least(greatest(distance, shortest), second)
        shortest = least(distance, shortest)
    store(found, _LABEL * TILE_ROWS + row, label)
    store(found, _SHORTEST * TILE_ROWS + row, shortest)
    return shortest, second


@kernel
def find_nearest(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    found: Floats,
    centres: Floats,
    weights: Floats,
    labels: Ints,
) -> float:
    """Set the `labels` and return the sum of squares. Without `weights` each row weighs 1."""
    sum_of_squares = 0.0
    for first in range(start, stop, TILE_ROWS):
        count = fill_tile(columns, first, stop, tile)
        for row in range(0, count, LANES):
            nearest_two(tile, row, centres, found)
        for row in range(count):
            at = np.uint64(first + row)
            labels[at] = int(found[_LABEL, row])
            sum_of_squares += found[_SHORTEST, row] * (weights[at] if len(weights) else 1.0)
    return sum_of_squares


@kernel
def assign(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    found: Floats,
    rows: Ints,
    ledger: Ledger,
    drift: float,
) -> float:
    """Move rows to their nearest centre, and return the change in the sum of squares.

    A drift of NaN says that no row has a centre yet. `rows` is room for a tile's row numbers.
    """
    centres, weights, labels, limits, pull = ledger
    change, fresh = 0.0, np.isnan(drift)
    while start < stop:
        if fresh:
            count = fill_tile(columns, start, stop, tile)
            for row in range(TILE_ROWS):
                rows[row] = start + row
            start += count
        else:
            count, start = fill_unsettled(columns, start, stop, tile, limits, drift, rows)
        for row in range(0, count, LANES):
            shortest, second = nearest_two(tile, row, centres, found)
            margin = minus(times(root(second), constant(_SURE)), root(shortest))
            store(found, _MARGIN * TILE_ROWS + row, margin)
        for row in range(count):
            at, label = np.uint64(rows[row]), int(found[_LABEL, row])
            if fresh or label != labels[at]:
                weight = weights[at] if len(weights) else 1.0
                change += weight * found[_SHORTEST, row]
                add_row(tile, row, weight, centres, label, pull)
                if not fresh:
                    change -= weight * add_row(tile, row, -weight, centres, labels[at], pull)
                labels[at] = label
            limits[at] = found[_MARGIN, row] + (0.0 if fresh else _SURE * drift)
    return change


@kernel
def settle(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    found: Floats,
    rows: Ints,
    ledger: Ledger,
    drift: float,
    sum_of_squares: float,
    steps: int,
    least_gain: float,
) -> tuple[int, bool, float, float]:
    """Lloyd's steps. Returns as `Assignment.settle`, and the new drift and sum of squares."""
    centres, pull = ledger.centres, ledger.pull
    k, d = centres.shape
    for step in range(steps):
        if step:
            sum_of_squares += assign(columns, start, stop, tile, found, rows, ledger, drift)
            for j in range(k):
                if pull[j, d] <= EMPTY:
                    return step, False, drift, sum_of_squares
        gain = farthest = second = 0.0
        for j in range(k):
            moved, weight = 0.0, pull[j, d]
            for column in range(d if weight > EMPTY else 0):
                before, pulled = centres[j, column], pull[j, column]
                centres[j, column] += pulled / weight
                # Far from zero the mean is rounded, and some of the pull remains.
                move = centres[j, column] - before
                pull[j, column] -= weight * move
                gain += move * (pulled + pull[j, column])
                moved += move * move
            second = farthest if moved > farthest else moved if moved > second else second
            farthest = moved if moved > farthest else farthest
        # At worst, a row's own centre has left it by the one and another neared it by the other.
        drift += np.sqrt(farthest) + np.sqrt(second)
        settled = gain <= least_gain * sum_of_squares
        sum_of_squares = sum_of_squares - gain if sum_of_squares > gain else 0.0
        if settled:
            return step, True, drift, sum_of_squares
    return steps, False, drift, sum_of_squares


@kernel
def add_centres(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    weights: Floats,
    distances: Floats,
    spread: bool,
    draws: Floats,
    tried: Floats,
    outcomes: Floats,
    centres: Floats,
) -> None:
    """`weights` and `distances` are padded with zeros to a multiple of LANES. `tried` is room for
    the rows that one row of `draws` picks, and `outcomes` for all distances from them."""
    (tries, width), running = outcomes.shape, outcomes[0]
    for j in range(len(centres)):
        total = 0.0
        for row in range(stop):
            distance = distances[row]
            total += weights[row] * (distance if spread and distance < np.inf else distance > 0)
            running[row] = total
        if total == 0:
            return
        for attempt in range(tries):
            # Bisect by hand, as np.searchsorted is slow to compile.
            low, high, mark = 0, stop - 1, (1 - draws[j, attempt]) * total
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if running[middle] < mark else (low, middle)
            for column in range(len(columns)):
                tried[attempt, column] = column_at(columns[column])[low]
        squared_distances(columns, start, stop, tile, tried, outcomes)
        best, least_left = 0, np.inf
        for attempt in range(tries):
            sums, left = zeros(tile), 0.0
            for row in range(0, width, LANES):
                nearer = least(load(outcomes, attempt * width + row), load(distances, row))
                sums = plus(sums, times(nearer, load(weights, row)))
            store(tile, 0, sums)
            for lane in range(LANES):
                left += tile[0, lane]
            if left < least_left:
                best, least_left = attempt, left
        for row in range(0, width, LANES):
            store(distances, row, least(load(outcomes, best * width + row), load(distances, row)))
        for column in range(len(columns)):
            centres[j, column] = tried[best, column]
