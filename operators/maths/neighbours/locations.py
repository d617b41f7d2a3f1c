"""The distinct rows of a table, found by hashing. Matrices here are (rows, d)."""

from typing import Any, NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.floats import read_only
from oddflow.operators.maths.simd.compiled import kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_VALUES_PER_TASK = 2**17


def row_major(points: Points) -> Floats:
    rows = np.empty((points.n, points.d))
    points.map_blocks(lambda block, span: np.copyto(rows[span], block.T))
    return rows


class Locations(NamedTuple):
    """Distinct rows."""

    rows: Floats
    counts: Ints
    first_rows: Ints
    """Where each first appears in the table."""

    def take(self, order: Ints) -> "Locations":
        return Locations(
            np.take(self.rows, order, axis=0), self.counts[order], self.first_rows[order]
        )


def distinct_rows(points: Points) -> tuple[Locations, Ints]:
    """The locations in order of first appearance, and each row's location."""
    rows = row_major(points)
    first_equal = Directory(rows).first_equal
    is_first = first_equal == np.arange(points.n)
    location = (np.cumsum(is_first) - 1)[first_equal]
    distinct = rows if is_first.all() else rows[is_first]
    return Locations(distinct, np.bincount(location), np.flatnonzero(is_first)), location


class Directory:
    """A hash table of rows."""

    def __init__(self, rows: Floats) -> None:
        self._rows = read_only(rows)
        self._slots = np.full(2 ** (2 * len(rows)).bit_length(), -1, np.int32)
        spans = parallel.spans(len(rows), _VALUES_PER_TASK // rows.shape[1] + 1)
        hashes = parallel.each(lambda span: _hashes(self._rows[span]), spans)
        self.first_equal = np.empty(len(rows), np.int64)
        for span, some in zip(spans, hashes, strict=True):
            parallel.checkpoint()
            piece = self._rows[span], some
            self.first_equal[span] = _probe(self._rows, self._slots, *piece, span.start)

    def find(self, points: Points) -> Ints:
        """For each point, the first row that equals it, or −1."""

        def find_block(block: Floats, _: slice) -> Ints:
            wanted = read_only(block.T)
            return _probe(self._rows, self._slots, wanted, _hashes(wanted), -1)

        return np.concatenate(points.map_blocks(find_block))


@kernel
def _hashes(rows: Floats) -> Ints:
    hashes = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        mixed = _MIX
        for column in range(rows.shape[1]):
            bits: Any = np.float64(rows[row, column] + 0.0).view(np.uint64)  # −0 becomes 0
            mixed = (mixed ^ bits ^ bits >> np.uint64(32)) * _MIX
            mixed ^= mixed >> np.uint64(29)
        hashes[row] = mixed * _MIX >> np.uint64(32)
    return hashes


@kernel
def _probe(rows: Floats, slots: Any, wanted: Floats, hashes: Ints, first_number: int) -> Ints:
    """Look rows up. Unless `first_number` is −1, enter absent ones, numbering on from it."""
    found = np.empty(len(wanted), np.int64)
    last_slot, d = len(slots) - 1, rows.shape[1]
    for row in range(len(wanted)):
        slot = hashes[row] & last_slot
        while slots[slot] >= 0:
            other, column = slots[slot], 0
            while column < d and rows[other, column] == wanted[row, column]:
                column += 1
            if column == d:
                break
            slot = (slot + 1) & last_slot
        if slots[slot] < 0 and first_number >= 0:
            slots[slot] = first_number + row
        found[row] = slots[slot]
    return found
