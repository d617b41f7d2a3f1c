"""The inner loops of `centres`. They check no index. Importing this module imports Numba."""

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import (
    LANES,
    Lanes,
    column_at,
    fold,
    gather,
    inlined,
    load,
    repeat,
    store,
    zeros,
)
from oddflow.operators.maths.simd.tiles import TILE_ROWS, add_row, fill_tile


@kernel
def add_up(
    columns: Ints, start: int, stop: int, tile: Floats, centres: Floats, labels: Ints, pull: Floats
) -> None:
    """Add each row to the `pull` on its own centre."""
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
