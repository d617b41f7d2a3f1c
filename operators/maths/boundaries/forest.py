"""Isolation Forest (Liu, Ting and Zhou 2008): odd rows are cut off by few random splits.

Every tree is padded to full depth and stored as a heap: the root is node 1, and node i has the
children 2i and 2i+1. Walking one is then arithmetic, with no branch to mispredict and no stored
pointer to trust.
"""

from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.simd.compiled import addresses

SAMPLE_ROWS = 256
DEPTH = 8  # log2(SAMPLE_ROWS)
LEAVES = 2**DEPTH

_TREES_PER_TASK = 50
_ROWS_PER_TASK = 4096
_TREES_PER_WALK = 500
_EXPLAINED_ROWS = 256
_FARTHEST = 1e100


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
    from oddflow.operators.maths.boundaries.forest_kernels import draw_samples, grow

    size = min(SAMPLE_ROWS, points.n)
    depth_limit = (size - 1).bit_length()
    picks, draws = rng.random((trees, size)), rng.random((trees, LEAVES, 2))
    columns = np.zeros((trees, LEAVES), np.int64)
    thresholds = np.full((trees, LEAVES), np.inf)
    depths, sizes = np.zeros((2, trees, 2 * LEAVES))

    def grow_some(some: slice) -> None:
        samples = draw_samples(picks[some], points.n)
        nodes = columns[some], thresholds[some], depths[some], sizes[some]
        grow(addresses(points), samples, draws[some], depth_limit, *nodes)

    parallel.each(grow_some, parallel.spans(trees, _TREES_PER_TASK))
    leaf_sizes = sizes[:, LEAVES:]
    if size == 1:  # Nothing can be isolated, so every row is as deep as expected.
        return Forest(columns, thresholds, np.ones((trees, LEAVES)), leaf_sizes)
    corrections = average_path(np.arange(size + 1.0))
    paths = depths[:, LEAVES:] + corrections[leaf_sizes.astype(np.int64)]
    return Forest(columns, thresholds, paths / corrections[size], leaf_sizes)


def isolation_scores(points: Points, forest: Forest) -> Floats:
    """s = 2^(−E[h]/c): near 1 for a row that is soon isolated, 0.5 or less for a usual one."""
    from oddflow.operators.maths.boundaries.forest_kernels import STRIDE, add_paths, sort_keys

    offsets = (forest.columns * STRIDE).astype(np.uint32)
    cuts = np.empty(offsets.shape, np.uint64)
    sort_keys(forest.thresholds.flatten(), 0, cuts.size, cuts.ravel())
    paths = forest.paths.copy()

    def score(rows: slice) -> Floats:
        total = np.zeros(rows.stop - rows.start)
        for some in parallel.spans(len(paths), _TREES_PER_WALK):
            parallel.checkpoint()
            add_paths(addresses(points), rows.start, offsets[some], cuts[some], paths[some], total)
        return np.exp2(-total / len(paths))

    spans = parallel.spans(points.n, _ROWS_PER_TASK)
    return np.concatenate(parallel.each(score, spans))


def isolating_columns(points: Points, forest: Forest, usual: Floats) -> Floats:
    """(d, n): how sharply each column's splits single each row out, times how far out it lies.

    The first is the mean of log(rows before / rows after) over those splits. It cannot tell far
    from very far; the second can, in units of the splits' mean distance from the usual value.
    """
    from oddflow.operators.maths.boundaries.forest_kernels import narrowing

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
        weighted: Floats = narrowing(block, *trees) * np.minimum(far, _FARTHEST)
        return weighted

    return np.hstack(parallel.each(terms, parallel.spans(points.n, _EXPLAINED_ROWS)))
