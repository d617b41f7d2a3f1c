"""The numbers of a table, as the algorithms see them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Result = TypeVar("Result")

# Threads hand the GIL over at every column, so columns must be long for a second core to help.
_BLOCK_VALUES = 2**19  # 4 MB, which stays in the last-level cache
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 256, 2**15


class Points:
    """n rows of d read-only float64 columns. Every matrix made from them is (d, rows).

    The columns are views of the table's own memory: gathering them into one matrix can cost
    more than scoring them, so algorithms work through `map_blocks` where they can.
    """

    def __init__(self, columns: Sequence[Floats] | Floats) -> None:
        self.columns = list(columns)
        self.d = len(self.columns)
        self.n = len(self.columns[0])
        fitting = max(_BLOCK_VALUES // self.d // _LEAST_BLOCK_ROWS, 1) * _LEAST_BLOCK_ROWS
        self.block_rows = min(fitting, _MOST_BLOCK_ROWS)

    def matrix(self, rows: slice | Ints | Bools = slice(None)) -> Floats:
        """A fresh (d, rows) copy, free to overwrite."""
        return np.concatenate([column[rows] for column in self.columns]).reshape(self.d, -1)

    def take(self, rows: slice | Ints | Bools) -> "Points":
        return Points(parallel.each(lambda column: column[rows], self.columns))

    def map_blocks(self, work: Callable[[Floats, slice], Result]) -> list[Result]:
        """Call `work(matrix, rows)` on each cache-sized block, side by side, in row order."""
        blocks = parallel.spans(self.n, self.block_rows)
        return parallel.each(lambda rows: work(self.matrix(rows), rows), blocks)

    def map_rows(self, work: Callable[[Floats], Floats]) -> Floats:
        """One number a row, from `work(matrix)` on each block."""
        result = np.empty(self.n)
        self.map_blocks(lambda block, rows: np.copyto(result[rows], work(block)))
        return result

    @cached_property
    def squares(self) -> Floats:
        """Each column's sum of squares: NaN or infinite if it has a gap, or on overflow."""
        with np.errstate(all="ignore"):
            return np.array(parallel.each(lambda column: np.dot(column, column), self.columns))

    @cached_property
    def gaps(self) -> dict[int, Bools]:
        """For each column that has missing or infinite values, where they are."""
        # A finite sum of squares clears a column at memory speed.
        suspects = np.flatnonzero(~np.isfinite(self.squares)).tolist()
        found = parallel.each(lambda index: ~np.isfinite(self.columns[index]), suspects)
        return {index: gaps for index, gaps in zip(suspects, found, strict=True) if gaps.any()}
