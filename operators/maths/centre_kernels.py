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
    constant,
    fold,
    gather,
    greatest,
    inlined,
    least,
    load,
    minus,
    plus,
    primitive,
    repeat,
    root,
    store,
    times,
    zeros,
)

TILE_ROWS = 2 * LANES
_PREFETCH_ROWS = 64
_SURE = 1 - 1e-9  # leaves room for rounding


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
    store(found, row, label)
    store(found, TILE_ROWS + row, shortest)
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
    """Without `weights` each row weighs 1. `found` is room for three numbers a row of the tile."""
    sum_of_squares = 0.0
    for first in range(start, stop, TILE_ROWS):
        count = fill_tile(columns, first, stop, tile)
        for row in range(0, count, LANES):
            nearest_two(tile, row, centres, found)
        for row in range(count):
            at = np.uint64(first + row)
            labels[at] = int(found[0, row])
            sum_of_squares += found[1, row] * (weights[at] if len(weights) else 1.0)
    return sum_of_squares


@kernel
def assign(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    found: Floats,
    rows: Ints,
    centres: Floats,
    weights: Floats,
    labels: Ints,
    limits: Floats,
    pull: Floats,
    drift: float,
) -> float:
    """Move rows to their nearest centre, and return the change in the sum of squares.

    A row's limit is the drift up to which it is sure to stay. With a drift of NaN, none is placed.
    """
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
            store(found, 2 * TILE_ROWS + row, margin)
        for row in range(count):
            at, label = np.uint64(rows[row]), int(found[0, row])
            if fresh or label != labels[at]:
                weight = weights[at] if len(weights) else 1.0
                change += weight * found[1, row]
                add_row(tile, row, weight, centres, label, pull)
                if not fresh:
                    change -= weight * add_row(tile, row, -weight, centres, labels[at], pull)
                labels[at] = label
            limits[at] = found[2, row] + (0.0 if fresh else _SURE * drift)
    return change


@kernel
def settle(
    columns: Ints,
    start: int,
    stop: int,
    tile: Floats,
    found: Floats,
    rows: Ints,
    centres: Floats,
    weights: Floats,
    labels: Ints,
    limits: Floats,
    pull: Floats,
    drift: float,
    sum_of_squares: float,
    steps: int,
    least_gain: float,
) -> tuple[int, bool, float, float]:
    k, d = centres.shape
    for step in range(steps):
        if step:
            given = found, rows, centres, weights, labels, limits, pull, drift
            sum_of_squares += assign(columns, start, stop, tile, *given)
            for j in range(k):
                if pull[j, d] <= EMPTY:
                    return step, False, drift, sum_of_squares
        gain = farthest = second = 0.0
        for j in range(k):
            moved = 0.0
            for column in range(d):
                before = centres[j, column]
                move = pull[j, column] / pull[j, d] if pull[j, d] > EMPTY else 0.0
                centres[j, column] += move
                gain += move * pull[j, column]
                moved += (centres[j, column] - before) ** 2
                pull[j, column] = 0.0
            second = farthest if moved > farthest else moved if moved > second else second
            farthest = moved if moved > farthest else farthest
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
def add_row(tile: Floats, row: int, weight: float, centres: Floats, j: int, pull: Floats) -> float:
    """`pull[j]` sums weighted offsets from centre j, and in one more column, the weights.

    Returns the row's squared distance from that centre.
    """
    d, at, j_ = len(tile), np.uint64(row), np.uint64(j)  # Unsigned indices need no wrapping.
    distance = 0.0
    for column in range(d):
        offset = tile[column, at] - centres[j_, column]
        pull[j_, column] += weight * offset
        distance += offset * offset
    pull[j_, d] += weight
    return distance


@kernel
def add_up(
    columns: Ints, start: int, stop: int, tile: Floats, centres: Floats, labels: Ints, pull: Floats
) -> None:
    for first in range(start, stop, TILE_ROWS):
        for row in range(fill_tile(columns, first, stop, tile)):
            add_row(tile, row, 1.0, centres, labels[first + row], pull)


@kernel
def find_first_rows(labels: Ints, first: Ints) -> None:
    """Lower each group's entry in `first`, which starts past the last row."""
    unseen = len(first)
    for row in range(len(labels)):
        if row < first[np.uint64(labels[row])]:
            first[labels[row]] = row
            unseen -= 1
            if not unseen:
                return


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
