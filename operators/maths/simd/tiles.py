"""Parts of kernels that work on a tile: a few rows, copied out of the table's columns so that they
stay in the first-level cache. They check no index. Importing this module imports Numba.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.lanes import LANES, column_at, inlined, load, primitive, store

TILE_ROWS = 2 * LANES
_PREFETCH_ROWS = 64


@primitive
def prefetch(_: Any, address: Any) -> Any:
    """Start loading from an address, valid or not. The processor follows only a few columns."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        values = builder.inttoptr(arguments[0], cgutils.voidptr_t), to_read, to_keep, as_data
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature), values)

    return types.none(address), emit


@inlined
def fill_tile(columns: Ints, start: int, stop: int, tile: Floats) -> int:
    """Copy the next rows into a (d, TILE_ROWS) tile, and return how many there are."""
    count = TILE_ROWS if stop - start > TILE_ROWS else stop - start
    for column in range(len(columns)):
        address = columns[column] + 8 * start
        if count == TILE_ROWS:
            store(tile, column * TILE_ROWS, load(column_at(address), 0))
            store(tile, column * TILE_ROWS + LANES, load(column_at(address), LANES))
            for row in range(_PREFETCH_ROWS, _PREFETCH_ROWS + TILE_ROWS, 8):
                prefetch(address + 8 * row)
        else:
            for row in range(count):
                tile[column, row] = column_at(address)[row]
    return count


@inlined
def add_row(tile: Floats, row: int, weight: float, centres: Floats, j: int, pull: Floats) -> float:
    """`pull[j]` sums weighted offsets from centre j, and in one more column, the weights.

    Returns the row's squared distance from that centre.
    """
    d, at, j_ = len(tile), np.uint64(row), np.uint64(j)  # Unsigned indices need no wrapping.
    distance = 0.0
    for column in range(d):
        offset = tile[column, at] - centres[j_, column]
        pull[j_, column] += weight * offset
        distance += offset * offset
    pull[j_, d] += weight
    return distance
