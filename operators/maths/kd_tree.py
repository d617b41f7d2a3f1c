"""A k-d tree (Friedman, Bentley and Finkel 1977), stored as a heap of equally deep leaves."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.compiled import kernel

_SAMPLED_ROWS = 32  # enough to tell which column of a node is widest
_VALUES_PER_TASK = 2**14


class KdTree:
    """Node 1 is the root, node i has the children 2i and 2i+1, and the leaves come last.

    `order` lists the rows leaf by leaf. Leaf j holds `order[edges[j]:edges[j + 1]]`: at least
    `leaf_rows` rows, starting at a multiple of `alignment`.
    """

    def __init__(self, rows: Floats, leaf_rows: int, alignment: int) -> None:
        units = len(rows) // alignment
        depth = max(units // -(-leaf_rows // alignment), 1).bit_length() - 1
        self.leaves = leaves = 2**depth
        self.edges = np.arange(leaves + 1) * units // leaves * alignment
        self.edges[-1] = len(rows)
        self.order = np.arange(len(rows))
        self.columns = np.zeros(leaves, np.int64)
        self.cuts = np.zeros(leaves)
        for level in range(depth):
            nodes = 2**level
            per_task = _VALUES_PER_TASK * nodes // len(rows) + 1
            parallel.each(partial(self._split, rows, nodes), parallel.spans(nodes, per_task))

    def _split(self, rows: Floats, nodes: int, some: slice) -> None:
        halves = self.edges[:: self.leaves // nodes // 2][2 * some.start : 2 * some.stop + 1]
        heap = slice(nodes + some.start, nodes + some.stop)
        _split_at_medians(rows, self.order, halves.copy(), self.columns[heap], self.cuts[heap])

    def leaf_of(self, rows: Floats) -> Ints:
        """The leaf that each row falls in."""
        nodes, every = np.ones(len(rows), np.int64), np.arange(len(rows))
        for _ in range(self.leaves.bit_length() - 1):
            nodes = 2 * nodes + (rows[every, self.columns[nodes]] >= self.cuts[nodes])
        return nodes - self.leaves

    def over_nodes(self, of_leaves: NDArray[Any], combine: np.ufunc) -> NDArray[Any]:
        """Extend a minimum or maximum from the leaves to every node."""
        levels = [of_leaves]
        while len(levels[-1]) > 1:
            levels.append(combine(levels[-1][::2], levels[-1][1::2]))
        return np.concatenate([levels[-1], *levels[::-1]])


@kernel
def _split_at_medians(rows: Floats, order: Ints, halves: Ints, columns: Ints, cuts: Floats) -> None:
    """Halve each of a run of nodes along its widest column."""
    d = rows.shape[1]
    sums, squares = np.empty(d), np.empty(d)
    for node in range(len(columns)):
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
        columns[node], cuts[node] = widest, keys[middle - start]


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
