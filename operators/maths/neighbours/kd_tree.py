"""A k-d tree (Friedman, Bentley and Finkel 1977), stored as a heap of equally deep leaves."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel

_SAMPLED_ROWS = 32  # enough to tell which column of a node is widest
_ROWS_PER_TASK = 2**14


def leaf_edges(rows: int, leaf_rows: int, alignment: int) -> Ints:
    """Cut rows into 2ⁿ leaves of `leaf_rows` or more, at multiples of `alignment`."""
    units = rows // alignment
    leaves = 2 ** (max(units // -(-leaf_rows // alignment), 1).bit_length() - 1)
    edges: Ints = np.arange(leaves + 1) * units // leaves * alignment
    edges[-1] = rows
    return edges


def leaf_order(rows: Floats, edges: Ints) -> Ints:
    """The order that puts nearby rows in one leaf: halve every node, level by level."""
    order, leaves = np.arange(len(rows)), len(edges) - 1

    def split(halves: Ints, nodes: slice) -> None:
        _split_at_medians(rows, order, halves[2 * nodes.start : 2 * nodes.stop + 1])

    for level in range(leaves.bit_length() - 1):
        nodes = 2**level
        halves = edges[:: leaves // nodes // 2].copy()
        per_task = _ROWS_PER_TASK * nodes // len(rows) + 1
        parallel.each(partial(split, halves), parallel.spans(nodes, per_task))
    return order


class KdTree:
    """Node 1 is the root, node i has the children 2i and 2i+1, and the leaves come last.

    Leaf j holds rows[edges[j]:edges[j + 1]]. The boxes are right for rows in any order, and
    tight for rows in `leaf_order`, so a model needs to store nothing but its rows.
    """

    def __init__(self, rows: Floats, edges: Ints) -> None:
        self.edges, self.leaves = edges, len(edges) - 1
        lows, highs = np.empty((2, self.leaves, rows.shape[1]))

        def bound(some: slice) -> None:
            _bound(rows, edges[some.start : some.stop + 1], lows[some], highs[some])

        per_task = 16 * _ROWS_PER_TASK * self.leaves // rows.size + 1
        parallel.each(bound, parallel.spans(self.leaves, per_task))
        self.lows, self.highs = over_nodes(lows, np.minimum), over_nodes(highs, np.maximum)
        apart = self.lows[1::2] >= self.highs[::2]
        widths = self.highs[1::2] / 2 - self.lows[::2] / 2
        self.columns = np.where(apart, widths, -1).argmax(axis=1)
        """For each inner node, the widest column on which its children do not overlap."""

    def leaf_of(self, rows: Floats) -> Ints:
        """The leaf that each row falls in."""
        nodes, every = np.ones(len(rows), np.int64), np.arange(len(rows))
        for _ in range(self.leaves.bit_length() - 1):
            columns = self.columns[nodes]
            nodes = 2 * nodes + (rows[every, columns] > self.highs[2 * nodes, columns])
        return nodes - self.leaves


def over_nodes(of_leaves: NDArray[Any], combine: np.ufunc) -> NDArray[Any]:
    """Extend a minimum or maximum from the leaves to every node. Node 0 repeats the root."""
    levels = [of_leaves]
    while len(levels[-1]) > 1:
        levels.append(combine(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[::-1]])


@kernel
def _bound(rows: Floats, edges: Ints, lows: Floats, highs: Floats) -> None:
    for leaf in range(len(lows)):
        low, high = lows[leaf], highs[leaf]
        for column in range(len(low)):
            low[column], high[column] = np.inf, -np.inf
        for row in range(edges[leaf], edges[leaf + 1]):
            for column in range(len(low)):
                value = rows[row, column]
                low[column], high[column] = min(low[column], value), max(high[column], value)


@kernel
def _split_at_medians(rows: Floats, order: Ints, halves: Ints) -> None:
    """Halve each of a run of nodes along its widest column."""
    d = rows.shape[1]
    sums, squares = np.empty(d), np.empty(d)
    for node in range(len(halves) // 2):
        start, middle, stop = halves[2 * node], halves[2 * node + 1], halves[2 * node + 2]
        members = order[start:stop]
        for column in range(d):
            sums[column] = squares[column] = 0
        sampled = min(len(members), _SAMPLED_ROWS)
        origin = rows[members[0]]
        for draw in range(sampled):
            row = rows[members[draw * len(members) // sampled]]
            for column in range(d):
                gap = row[column] - origin[column]
                sums[column] += gap
                squares[column] += gap * gap
        widest, widest_spread = 0, 0.0
        for column in range(d):
            spread = squares[column] - sums[column] ** 2 / sampled
            if spread > widest_spread:
                widest, widest_spread = column, spread
        keys = np.empty(len(members))
        for at in range(len(members)):
            keys[at] = rows[members[at], widest]
        _select(keys, members, middle - start)


@kernel
def _select(keys: Floats, members: Ints, rank: int) -> None:
    """Quickselect: reorder both arrays so that no key before `rank` exceeds any from it on."""
    low, high, chance = 0, len(keys), 1
    while high - low > 1:
        chance = chance * 48271 % 2147483647  # Lehmer's generator, so sorted rows are no trap
        a, b, c = keys[low], keys[low + chance % (high - low)], keys[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = _move_forward(keys, members, low, high, pivot)
        if rank < below:
            high = below
        elif below > low:
            low = below
        else:  # The pivot is the least key: set all its equals aside.
            low = _move_forward(keys, members, low, high, np.nextafter(pivot, np.inf))
            if rank < low:
                return


@kernel
def _move_forward(keys: Floats, members: Ints, low: int, high: int, pivot: float) -> int:
    """Move the keys below the pivot to the front. Always swapping spares a hard branch."""
    front = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        key, member = keys[at], members[at]
        keys[at], members[at] = keys[front], members[front]
        keys[front], members[front] = key, member
        front += np.uint64(key < pivot)
    return int(np.int64(front))
