"""The inner loops of `forest`. Importing this module imports Numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.boundaries.forest import DEPTH, LEAVES
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import column_at

_TILE_ROWS = 256
STRIDE = _TILE_ROWS + 8  # At a power of two, all columns would compete for a few cache lines.
_ABREAST = 8
_SIGN_BIT = -(2**63)

_Keys = NDArray[np.uint64]


@kernel
def narrowing(block: Floats, columns: Ints, thresholds: Floats, log_sizes: Floats) -> Floats:
    # Starting the count at 1 keeps one lucky split from outweighing many steady ones.
    sums, splits = np.zeros(block.shape), np.ones(block.shape)
    for tree in range(len(columns)):
        for row in range(block.shape[1]):
            node = 1
            while node < LEAVES and thresholds[tree, node] < np.inf:
                column = columns[tree, node]
                child = 2 * node + (block[column, row] > thresholds[tree, node])
                sums[column, row] += log_sizes[tree, node] - log_sizes[tree, child]
                splits[column, row] += 1
                node = child
    return sums / splits


@kernel
def draw_samples(picks: Floats, n: int) -> Ints:
    """Floyd's algorithm: each row of uniform numbers becomes as many distinct rows below n."""
    trees, size = picks.shape
    samples = np.empty((trees, size), np.int64)
    for tree in range(trees):
        sample = samples[tree]
        for drawn in range(size):
            last = n - size + drawn
            row, taken = int(picks[tree, drawn] * (last + 1)), 0
            for earlier in range(drawn):
                taken += sample[earlier] == row
            sample[drawn] = last if taken else row
    return samples


@kernel
def grow(
    addresses: Ints,
    samples: Ints,
    draws: Floats,
    depth_limit: int,
    columns: Ints,
    thresholds: Floats,
    depths: Floats,
    sizes: Floats,
) -> None:
    """Split each node on a random column that varies in it, at a random point of its range."""
    d, (trees, size) = len(addresses), samples.shape
    starts = np.zeros(2 * LEAVES, np.int64)
    untried = np.arange(d)
    for tree in range(trees):
        rows, sizes[tree, 1] = samples[tree], size
        for node in range(1, LEAVES):
            start = starts[node]
            stop = middle = start + int(sizes[tree, node])
            depth = depths[tree, node]
            draw, share = draws[tree, node, 0], draws[tree, node, 1]
            for left_over in range(d if stop - start > 1 and depth < depth_limit else 0, 0, -1):
                # Draw columns without replacement; the fraction left is the next random number.
                pick = int(draw * left_over)
                draw = draw * left_over - pick
                column = untried[pick]
                untried[pick], untried[left_over - 1] = untried[left_over - 1], column
                values, low, high = column_at(addresses[column]), np.inf, -np.inf
                for at in range(start, stop):
                    low = min(low, values[rows[at]])
                    high = max(high, values[rows[at]])
                if low == high:
                    continue
                threshold = (1 - share) * low + share * high
                threshold = threshold if low <= threshold < high else low
                middle = start
                for at in range(start, stop):
                    row = rows[at]
                    rows[at], rows[middle] = rows[middle], row
                    middle += values[row] <= threshold
                columns[tree, node], thresholds[tree, node] = column, threshold
                depth += 1
                break
            # An unsplit node keeps its infinite threshold, and so passes every row to the left.
            left, right = 2 * node, 2 * node + 1
            starts[left], starts[right] = start, middle
            sizes[tree, left], sizes[tree, right] = middle - start, stop - middle
            depths[tree, left] = depths[tree, right] = depth


@kernel
def sort_keys(values: Floats, first: int, count: int, keys: _Keys) -> None:
    """Unsigned integers in the same order as the values. Integers compare faster."""
    for at in range(count):
        bits: Any = np.float64(values[np.uint64(first + at)] + 0.0).view(np.int64)  # −0 becomes 0.
        keys[at] = bits ^ (bits >> 63 | _SIGN_BIT)


@kernel
def add_paths(
    addresses: Ints,
    first_row: int,
    offsets: NDArray[np.uint32],
    cuts: _Keys,
    paths: Floats,
    total: Floats,
) -> None:
    """Add every tree's path length to each row's total. Unsigned indices need no sign test."""
    d, n = len(addresses), len(total)
    tile = np.zeros(d * STRIDE, np.uint64)
    nodes = np.empty(_ABREAST, np.uint64)
    for start in range(0, n, _TILE_ROWS):
        rows = min(_TILE_ROWS, n - start)
        for column in range(d):
            sort_keys(
                column_at(addresses[column]), first_row + start, rows, tile[column * STRIDE :]
            )
        sums = np.zeros(_TILE_ROWS)
        for tree in range(len(paths)):
            offset, cut, path = offsets[tree], cuts[tree], paths[tree]
            # Each step waits for the one before it, so several rows walk side by side.
            for first in range(0, rows, _ABREAST):
                for lane in range(_ABREAST):
                    nodes[lane] = 1
                for _ in range(DEPTH):
                    for lane in range(_ABREAST):
                        node = nodes[lane]
                        key = tile[offset[node] + np.uint64(first + lane)]
                        nodes[lane] = node + node + np.uint64(key > cut[node])
                for lane in range(_ABREAST):
                    sums[np.uint64(first + lane)] += path[nodes[lane] - np.uint64(LEAVES)]
        for row in range(rows):
            total[start + row] += sums[row]
