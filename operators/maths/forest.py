"""Isolation Forest (Liu, Ting and Zhou 2008): odd rows are cut off by few random splits.

Every tree is padded to full depth and stored as a heap: the root is node 1, and node i has the
children 2i and 2i+1. Walking one is then arithmetic, with no branch to mispredict and no stored
pointer to trust.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.compiled import kernel

SAMPLE_ROWS = 256
DEPTH = 8  # log2(SAMPLE_ROWS)
LEAVES = 2**DEPTH

_TREES_PER_TASK = 50
_ROWS_PER_TASK = 4096
_TREES_PER_WALK = 500
_TILE_ROWS = 256
_ABREAST = 8
_FARTHEST = 1e100
_SIGN_BIT = -(2**63)

_Keys = NDArray[np.uint64]


def average_path(rows: Floats) -> Floats:
    """c(n) = 2·H(n−1) − 2(n−1)/n, the mean depth of a row in a random tree of n rows."""
    several = np.maximum(rows, 2)
    estimate = 2 * (np.log(several - 1) + np.euler_gamma) - 2 * (several - 1) / several
    return np.where(rows > 2, estimate, np.maximum(rows - 1, 0))


class Forest(NamedTuple):
    """Each array is (trees, LEAVES): two for the inner nodes, then two for the leaves."""

    columns: Ints
    thresholds: Floats
    paths: Floats
    """The leaf's depth plus c(its rows), over c(the tree's rows)."""
    sizes: Floats


def grow_forest(points: Points, trees: int, rng: np.random.Generator) -> Forest:
    """Grow each tree on its own SAMPLE_ROWS rows, to a depth of at most log2 of their number."""
    size = min(SAMPLE_ROWS, points.n)
    depth_limit = (size - 1).bit_length()
    picks, draws = rng.random((trees, size)), rng.random((trees, LEAVES, 2))
    columns = np.zeros((trees, LEAVES), np.int64)
    thresholds = np.full((trees, LEAVES), np.inf)
    depths, sizes = np.zeros((2, trees, 2 * LEAVES))

    def grow(some: slice) -> None:
        samples = _samples(picks[some], points.n)
        if points.n <= samples.size:  # Copying a small table is cheaper than picking from it.
            values = points.matrix()
        else:
            values = points.matrix(samples.ravel())
            samples = np.arange(samples.size).reshape(samples.shape)
        nodes = columns[some], thresholds[some], depths[some], sizes[some]
        _grow(values, samples, draws[some], depth_limit, *nodes)

    parallel.each(grow, parallel.spans(trees, _TREES_PER_TASK))
    leaf_sizes = sizes[:, LEAVES:]
    if size == 1:  # Nothing can be isolated, so every row is as deep as expected.
        return Forest(columns, thresholds, np.ones((trees, LEAVES)), leaf_sizes)
    corrections = average_path(np.arange(size + 1.0))
    paths = depths[:, LEAVES:] + corrections[leaf_sizes.astype(np.int64)]
    return Forest(columns, thresholds, paths / corrections[size], leaf_sizes)


def isolation_scores(points: Points, forest: Forest) -> Floats:
    """s = 2^(−E[h]/c): near 1 for a row that is soon isolated, 0.5 or less for a usual one."""
    offsets = (forest.columns * _TILE_ROWS).astype(np.uint32)
    cuts = np.empty(offsets.shape, np.uint64)
    _sort_keys(forest.thresholds.flatten(), cuts.ravel())
    paths = forest.paths.copy()

    def score(rows: slice) -> Floats:
        block = points.matrix(rows)
        total = np.zeros(block.shape[1])
        for some in parallel.spans(len(paths), _TREES_PER_WALK):
            parallel.checkpoint()
            _add_paths(block, offsets[some], cuts[some], paths[some], total)
        return np.exp2(-total / len(paths))

    spans = parallel.spans(points.n, min(points.block_rows, _ROWS_PER_TASK))
    return np.concatenate(parallel.each(score, spans))


def isolating_columns(points: Points, forest: Forest, usual: Floats) -> Floats:
    """(d, n): how sharply each column's splits single each row out, times how far out it lies.

    The first is the mean of log(rows before / rows after) over those splits. It cannot tell far
    from very far; the second can, in units of the splits' mean distance from the usual value.
    """
    levels = [forest.sizes]
    for _ in range(DEPTH):
        levels.append(levels[-1][:, ::2] + levels[-1][:, 1::2])
    log_sizes = np.log(np.maximum(np.hstack([levels[-1], *levels[::-1]]), 1))
    trees = forest.columns.copy(), forest.thresholds.copy(), log_sizes
    splits = np.isfinite(forest.thresholds)
    split_columns = forest.columns[splits]
    gaps = np.abs(forest.thresholds[splits] / 2 - usual[split_columns] / 2)
    shares = gaps / np.bincount(split_columns)[split_columns]
    reach = np.bincount(split_columns, shares, points.d) + np.finfo(np.float64).tiny

    def terms(rows: slice) -> Floats:
        block = points.matrix(rows)
        with np.errstate(over="ignore"):
            far = np.abs(block / 2 - usual[:, None] / 2) / reach[:, None]
        weighted: Floats = _narrowing(block, *trees) * np.minimum(far, _FARTHEST)
        return weighted

    return np.hstack(parallel.each(terms, parallel.spans(points.n, _TILE_ROWS)))


@kernel
def _narrowing(block: Floats, columns: Ints, thresholds: Floats, log_sizes: Floats) -> Floats:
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
def _samples(picks: Floats, n: int) -> Ints:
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
def _grow(
    values: Floats,
    samples: Ints,
    draws: Floats,
    depth_limit: int,
    columns: Ints,
    thresholds: Floats,
    depths: Floats,
    sizes: Floats,
) -> None:
    """Split each node on a random column that varies in it, at a random point of its range."""
    d, (trees, size) = len(values), samples.shape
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
                low, high = np.inf, -np.inf
                for at in range(start, stop):
                    low = min(low, values[column, rows[at]])
                    high = max(high, values[column, rows[at]])
                if low == high:
                    continue
                threshold = (1 - share) * low + share * high
                threshold = threshold if low <= threshold < high else low
                middle = start
                for at in range(start, stop):
                    row = rows[at]
                    rows[at], rows[middle] = rows[middle], row
                    middle += values[column, row] <= threshold
                columns[tree, node], thresholds[tree, node] = column, threshold
                depth += 1
                break
            # An unsplit node keeps its infinite threshold, and so passes every row to the left.
            left, right = 2 * node, 2 * node + 1
            starts[left], starts[right] = start, middle
            sizes[tree, left], sizes[tree, right] = middle - start, stop - middle
            depths[tree, left] = depths[tree, right] = depth


@kernel
def _sort_keys(values: Floats, keys: _Keys) -> None:
    """Unsigned integers in the same order as the values. Integers compare faster."""
    for at in range(len(values)):
        bits: Any = np.float64(values[at] + 0.0).view(np.int64)  # Adding zero turns −0 into 0.
        keys[at] = bits ^ (bits >> 63 | _SIGN_BIT)


@kernel
def _add_paths(
    block: Floats, offsets: NDArray[np.uint32], cuts: _Keys, paths: Floats, total: Floats
) -> None:
    """Add every tree's path length to each row's total. Unsigned indices need no sign test."""
    d, n = block.shape
    tile = np.zeros(d * _TILE_ROWS, np.uint64)
    nodes = np.empty(_ABREAST, np.uint64)
    for start in range(0, n, _TILE_ROWS):
        rows = min(_TILE_ROWS, n - start)
        for column in range(d):
            _sort_keys(block[column, start : start + rows], tile[column * _TILE_ROWS :])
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
