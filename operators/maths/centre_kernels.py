"""The inner loops of `centres`. Importing this module imports Numba.

Each copies a tile of rows out of the table's columns, so that the work on it stays in the
first-level cache. They check no index. They subtract before they square, since the expanded form
|x|² − 2·x·c + |c|² loses small gaps between large values.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.centres import EMPTY
from oddflow.operators.maths.compiled import kernel
from oddflow.operators.maths.lanes import (
    LANES,
    Lanes,
    column_at,
    fold,
    gather,
    inlined,
    least,
    load,
    minus,
    plus,
    primitive,
    repeat,
    store,
    times,
    zeros,
)

TILE_ROWS = 2 * LANES
_PREFETCH_ROWS = 64


@primitive
def prefetch(_: Any, address: Any) -> Any:
    """Start loading from an address, valid or not. The processor follows only a few columns."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        values = builder.inttoptr(arguments[0], cgutils.voidptr_t), to_read, to_keep, as_data
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature), values)

    return types.none(address), emit


@primitive
def where_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return then(left, right, then, otherwise), emit


@inlined
def fill_tile(columns: Ints, start: int, stop: int, tile: Floats) -> int:
    """Copy the next rows into a (d, TILE_ROWS) tile, and return how many there are."""
    count = TILE_ROWS if stop - start > TILE_ROWS else stop - start
    for column in range(len(columns)):
        address = columns[column] + 8 * start
        if count == TILE_ROWS:
            store(tile, column * TILE_ROWS, load(column_at(address), 0))
            store(tile, column * TILE_ROWS + LANES, load(column_at(address), LANES))
            for row in range(_PREFETCH_ROWS, _PREFETCH_ROWS + TILE_ROWS, 8):
                prefetch(address + 8 * row)
        else:
            for row in range(count):
                tile[column, row] = column_at(address)[row]
    return count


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


@kernel
def assign(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    centres: Floats,
    numbers: Floats,
    found: Floats,
    weights: Floats,
    labels: Ints,
    pull: Floats,
) -> float:
    """Label each row with its nearest centre, and return the weighted sum of squares.

    `numbers` is 0 to k − 1 and `found` is room for a tile's labels and distances. Without
    `weights` each row weighs 1. If there is a `pull`, rows that change label are moved in it.
    """
    sum_of_squares = 0.0
    for first in range(start, stop, TILE_ROWS):
        count = fill_tile(columns, first, stop, tile)
        for row in range(0, count, LANES):
            label = shortest = zeros(tile)
            for j in range(len(centres)):
                distance = squared_distance(tile, row, centres, j)
                label = where_less(distance, shortest, repeat(numbers, j), label)
                shortest = least(distance, shortest) if j else distance
            store(found, row, label)
            store(found, TILE_ROWS + row, shortest)
        for row in range(count):
            at = np.uint64(first + row)
            weight = weights[at] if len(weights) else 1.0
            sum_of_squares += weight * found[TILE_ROWS + row]
            old, new = labels[at], int(found[row])
            if len(pull) and new != old:
                add_row(tile, row, weight, centres, new, pull)
                if old >= 0:
                    add_row(tile, row, -weight, centres, old, pull)
            labels[at] = new
    return sum_of_squares


@kernel
def settle(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    centres: Floats,
    numbers: Floats,
    found: Floats,
    weights: Floats,
    labels: Ints,
    pull: Floats,
    sum_of_squares: float,
    steps: int,
    least_gain: float,
) -> tuple[int, float, bool]:
    k, d = centres.shape
    for step in range(steps):
        if step:
            given = centres, numbers, found, weights, labels, pull
            sum_of_squares = assign(columns, start, stop, tile, *given)
            for j in range(k):
                if pull[j, d] <= EMPTY:
                    return step, sum_of_squares, False
        gain = 0.0
        for j in range(k):
            for column in range(d):
                move = pull[j, column] / pull[j, d] if pull[j, d] > EMPTY else 0.0
                gain += move * pull[j, column]
                centres[j, column] += move
                pull[j, column] = 0.0
        if gain <= least_gain * sum_of_squares:
            return step, sum_of_squares - gain, True
        sum_of_squares -= gain
    return steps, sum_of_squares, False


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


@inlined
def add_row(tile: Floats, row: int, weight: float, centres: Floats, j: int, pull: Floats) -> None:
    """`pull[j]` sums weighted offsets from centre j, and in one more column, the weights."""
    d, at, j_ = len(tile), np.uint64(row), np.uint64(j)  # Unsigned indices need no wrapping.
    for column in range(d):
        pull[j_, column] += weight * (tile[column, at] - centres[j_, column])
    pull[j_, d] += weight


@kernel
def add_up(
    columns: Ints, start: int, stop: int, tile: Floats, centres: Floats, labels: Ints, pull: Floats
) -> None:
    for first in range(start, stop, TILE_ROWS):
        for row in range(fill_tile(columns, first, stop, tile)):
            add_row(tile, row, 1.0, centres, labels[first + row], pull)


@kernel
def take_places(labels: Ints, free: Ints, places: Ints) -> None:
    """Give each row its group's next free place."""
    for row in range(len(labels)):
        group = np.uint64(labels[row])
        places[row] = free[group]
        free[group] += 1


@kernel
def scatter(columns: Ints, start: int, stop: int, _: Floats, places: Ints, out: Floats) -> None:
    """Copy each row to its place in the (d, rows) matrix `out`."""
    for column in range(len(columns)):
        values, target = column_at(columns[column]), out[column]
        for row in range(np.uint64(start), np.uint64(stop)):
            target[np.uint64(places[row])] = values[row]


@inlined
def to_centres(
    tile: Floats, row: int, alone: bool, centres: Floats, picks: Ints, first: int, measure: int
) -> Lanes:
    """From LANES rows, or one `alone`, to the centres in `picks[first:]`. `centres` is (d, k)."""
    total = zeros(tile)
    for column in range(len(tile)):
        at = column * TILE_ROWS + row
        values = repeat(tile, at) if alone else load(tile, at)
        total = fold(
            total, values, gather(centres, column * centres.shape[1], picks, first), measure
        )
    return total


@kernel
def find_hosts(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    centres: Floats,
    labels: Ints,
    large: Bools,
    candidates: Ints,
    measure: int,
    found: Floats,
    hosts: Ints,
    distances: Floats,
) -> None:
    """`candidates`, `hosts` and `distances` are padded to a multiple of LANES, and `found` is room
    for one row's distances to the candidates."""
    for first in range(start, stop, TILE_ROWS):
        count = fill_tile(columns, first, stop, tile)
        for row in range(count):
            at = np.uint64(first + row)
            hosts[at] = labels[at]
            if not large[np.uint64(labels[at])]:
                for some in range(0, len(candidates), LANES):
                    store(
                        found, some, to_centres(tile, row, True, centres, candidates, some, measure)
                    )
                best, shortest = 0, found[0]
                for choice in range(len(candidates)):
                    best = choice if found[choice] < shortest else best
                    shortest = found[choice] if found[choice] < shortest else shortest
                hosts[at] = candidates[best]
        for row in range(0, count, LANES):
            lanes = to_centres(tile, row, False, centres, hosts, first + row, measure)
            store(distances, first + row, lanes)
