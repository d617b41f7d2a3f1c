"""The groups of rows that chains of near neighbours join. Importing this module imports Numba.

A union-find structure runs over the pairs of nearby leaves of a k-d tree. Where rows lie densely, a
leaf soon belongs to one group as a whole, and most pairs of leaves are passed over unopened.
"""

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.floats import read_only
from oddflow.operators.maths.neighbours.kd_tree import KdTree, leaf_edges, leaf_order
from oddflow.operators.maths.neighbours.kernels import distance
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import EUCLIDEAN, inlined

_LEAF_ROWS = 16
_WORK_PER_CALL = 2**24  # then the kernel returns, so that it can be stopped
_MOST_DEPTH = 64
_ROUNDING = 1 + 1e-12


def linked_groups(rows: Floats, radius: float) -> Ints:
    """Each row's group, numbered from 0. Rows within `radius` of each other share one."""
    edges = leaf_edges(len(rows), _LEAF_ROWS, 1)
    order = leaf_order(read_only(rows), edges)
    rows = read_only(rows[order])
    tree, parents = KdTree(rows, edges), np.arange(len(rows))
    is_united, leaf = np.zeros(tree.leaves, np.bool_), 0
    while leaf < tree.leaves:
        parallel.checkpoint()
        leaf = _link(rows, edges, tree.lows, tree.highs, float(radius), parents, is_united, leaf)
    while not np.array_equal(above := parents[parents], parents):
        parents = above
    groups = np.empty(len(rows), np.int64)
    groups[order] = np.unique(parents, return_inverse=True)[1]
    return groups


@kernel
def _link(
    rows: Floats,
    edges: Ints,
    lows: Floats,
    highs: Floats,
    radius: float,
    parents: Ints,
    is_united: Bools,
    leaf: int,
) -> int:
    """Link each leaf, from this one on, to itself and to earlier ones. Returns the next to do."""
    leaves, limit = len(edges) - 1, radius**2 * _ROUNDING
    stack, work = np.empty(_MOST_DEPTH, np.int64), 0
    while leaf < leaves and work < _WORK_PER_CALL:
        stack[0], top = 1, 1
        while top:
            top -= 1
            node = first = stack[top]
            while first < leaves:
                first *= 2
            work += rows.shape[1]
            if first - leaves > leaf or _gap(lows, highs, leaves + leaf, lows, highs, node) > limit:
                continue
            if node < leaves:  # later leaves first, which starts with the leaf itself
                stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                top += 2
                continue
            other = node - leaves
            start, stop = edges[other], edges[other + 1]
            is_one = _is_united(parents, edges, is_united, other)
            for row in range(edges[leaf], edges[leaf + 1]):
                own = _root(parents, row)
                if is_one and own == _root(parents, start):
                    if _is_united(parents, edges, is_united, leaf):
                        break
                elif _gap(rows, rows, row, lows, highs, node) <= limit:
                    work += (stop - start) * rows.shape[1]
                    for near in range(start, min(stop, row)):
                        if distance(rows, row, rows, near, EUCLIDEAN) <= radius:
                            theirs = _root(parents, near)
                            parents[max(own, theirs)] = own = min(own, theirs)
        leaf += 1
    return leaf


@inlined
def _gap(lows: Floats, highs: Floats, box: int, starts: Floats, ends: Floats, other: int) -> float:
    """The squared distance between two boxes."""
    total = 0.0
    for column in range(lows.shape[1]):
        before = starts[other, column] - highs[box, column]
        total += max(before, lows[box, column] - ends[other, column], 0.0) ** 2
    return total


@inlined
def _root(parents: Ints, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@inlined
def _is_united(parents: Ints, edges: Ints, is_united: Bools, leaf: int) -> bool:
    """Whether all of a leaf's rows are in one group. Once they are, that is remembered."""
    if not is_united[leaf]:
        root = _root(parents, edges[leaf])
        for row in range(edges[leaf] + 1, edges[leaf + 1]):
            if _root(parents, row) != root:
                return False
        is_united[leaf] = True
    return True
