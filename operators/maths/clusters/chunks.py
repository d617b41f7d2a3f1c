"""How a table is shared out among kernels that measure its rows against some centres."""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.simd.compiled import addresses

Result = TypeVar("Result")

_CHUNK_VALUES = 2**20
_CHUNK_WORK = 2**27  # About 20 ms, so that Stop is quick however many centres there are.


class Chunk(NamedTuple):
    """What every kernel takes first: some rows of the columns, and room to work on them."""

    addresses: Ints
    start: int
    stop: int
    tile: Floats


def map_chunks(
    points: Points, centres: int, work: Callable[[Chunk], Result], least_rows: int = 0
) -> list[Result]:
    """Call `work` on each chunk of rows, side by side."""
    spans = chunk_spans(points, centres, least_rows)
    if len(spans) == 1:
        return [work(_chunk(points, spans[0]))]
    return parallel.each(lambda rows: work(_chunk(points, rows)), spans)


def chunk_spans(points: Points, centres: int, least_rows: int = 0) -> list[slice]:
    """One chunk, or an even number of equal ones, each of whole tiles."""
    most = max(min(_CHUNK_VALUES, _CHUNK_WORK // centres) // points.d, least_rows, 1)
    return parallel.even_spans(points.n, most, _tiles().TILE_ROWS) or [slice(0, 0)]


def whole(points: Points) -> Chunk:
    """All rows as one chunk."""
    return _chunk(points, slice(0, points.n))


def passes_per_chunk(points: Points, centres: int) -> int:
    """How many passes over all rows make one chunk's work."""
    return max(_CHUNK_WORK // (points.n * points.d * centres), 1)


def padded(length: int) -> int:
    """Kernels read and write whole lanes."""
    return int(length + -length % _tiles().LANES)


def centre_matrix(centres: Floats, points: Points) -> Floats:
    """The one array type that the kernels are compiled for, and the width that they trust."""
    return np.array(centres, np.float64, order="C").reshape(len(centres), points.d)


def _chunk(points: Points, rows: slice) -> Chunk:
    shape = points.d, _tiles().TILE_ROWS
    spare = np.zeros(math.prod(shape) + 8)
    # Vectors that straddle cache lines cost a tenth more.
    tile = spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)
    return Chunk(addresses(points), rows.start, rows.stop, tile)


@cache
def _tiles() -> ModuleType:
    from oddflow.operators.maths.simd import tiles

    return tiles
