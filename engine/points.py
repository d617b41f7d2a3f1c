"""The numbers of a table, as the algorithms see them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import isfinite
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST = float(np.finfo(np.float64).max)

# Threads hand the GIL over at every column, so columns must be long for a second core to help.
_BLOCK_VALUES = 2**19  # 4 MB, which stays in the last-level cache
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 256, 2**15
_LEAST_SHARED_ROWS = 2**16
_GLIMPSE_ROWS = 1024

# Until it has seen a large array freed, glibc hands each block's memory back to the system, and
# faulting it in again takes several times as long as the arithmetic.
np.empty(4 * _BLOCK_VALUES)


def each_column(work: Callable[[Item], Result], columns: Iterable[Item], rows: int) -> list[Result]:
    """One quick pass over each column, side by side if they are long enough to gain by it."""
    return parallel.each(work, columns, worth_threads=rows >= _LEAST_SHARED_ROWS)


def glimpsed_rows(rows: int) -> Ints:
    """All of a few rows, or else a sample that is the same every time."""
    if rows <= _GLIMPSE_ROWS:
        return np.arange(rows)
    return np.random.default_rng(0).integers(rows, size=_GLIMPSE_ROWS)


class Points:
    """n rows of d read-only float64 columns. Every matrix made from them is (d, rows).

    The columns are views of the table's own memory: gathering them into one matrix can cost
    more than scoring them, so algorithms work through `map_blocks` where they can.
    """

    def __init__(self, columns: Sequence[Floats] | Floats) -> None:
        self.columns = list(columns)
        self._whole = columns if isinstance(columns, np.ndarray) else None
        self.d = len(self.columns)
        self.n = len(self.columns[0])
        fitting = max(_BLOCK_VALUES // self.d // _LEAST_BLOCK_ROWS, 1) * _LEAST_BLOCK_ROWS
        self.block_rows = min(fitting, _MOST_BLOCK_ROWS)

    def matrix(self, rows: slice | Ints | Bools = slice(None)) -> Floats:
        """A fresh (d, rows) copy, free to overwrite."""
        return np.concatenate([column[rows] for column in self.columns]).reshape(self.d, -1)

    def offsets(self, rows: slice, origin: Floats) -> Floats:
        """`matrix(rows)` less a row, in one pass."""
        block = np.empty((self.d, len(range(self.n)[rows])))
        with np.errstate(all="ignore"):
            if self._whole is not None:
                return np.subtract(self._whole[:, rows], origin[:, None], block)
            for column, zero, line in zip(self.columns, origin.tolist(), block, strict=True):
                np.subtract(column[rows], zero, line)
        return block

    def take(self, rows: slice | Ints | Bools) -> "Points":
        return Points(self.map_columns(lambda column: column[rows]))

    def map_columns(self, work: Callable[[Floats], Result]) -> list[Result]:
        return each_column(work, self.columns, self.n)

    def map_blocks(
        self, work: Callable[[Floats, slice], Result], origin: Floats | None = None
    ) -> list[Result]:
        """Call `work(matrix, rows)` on each cache-sized block, side by side, in row order.

        With an `origin`, the matrix holds the rows' offsets from it.
        """

        def work_on(rows: slice) -> Result:
            return work(self.matrix(rows) if origin is None else self.offsets(rows, origin), rows)

        return parallel.each(
            work_on, parallel.even_spans(self.n, self.block_rows, _LEAST_BLOCK_ROWS)
        )

    def map_rows(self, work: Callable[[Floats], Floats], origin: Floats | None = None) -> Floats:
        """One number a row, from `work(matrix)` on each block."""
        result = np.empty(self.n)
        self.map_blocks(lambda block, rows: np.copyto(result[rows], work(block)), origin)
        return result

    @cached_property
    def glimpse(self) -> Floats:
        """A read-only sample that is the same every time: (d, rows), each column sorted."""
        sample = self.matrix(glimpsed_rows(self.n))
        sample.sort()
        sample.flags.writeable = False
        return sample

    @cached_property
    def squares(self) -> Floats:
        """Each column's sum of squares: NaN or infinite if it has a gap, or on overflow."""
        with np.errstate(all="ignore"):
            return np.array(self.map_columns(lambda column: np.dot(column, column)))

    @cached_property
    def gaps(self) -> dict[int, Bools]:
        """For each column that has missing or infinite values, where they are."""
        # A finite sum of squares clears a column at memory speed.
        suspects = [
            index for index, total in enumerate(self.squares.tolist()) if not isfinite(total)
        ]
        found = parallel.each(lambda index: ~np.isfinite(self.columns[index]), suspects)
        return {index: gaps for index, gaps in zip(suspects, found, strict=True) if gaps.any()}
