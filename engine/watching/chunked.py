"""A column of numbers in the pieces that its file was read in."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.watching.habits import Standstill

BLOCK_ROWS = 2**16  # stays in cache from one look at it to the next


class Chunked:
    """For describing a column: joining its chunks would cost more than all that is asked of it."""

    def __init__(self, chunks: list[Floats]) -> None:
        self._chunks = chunks

    @cached_property
    def whole(self) -> Floats:
        return self._chunks[0] if len(self._chunks) == 1 else np.concatenate(self._chunks)

    def at(self, rows: Ints) -> Floats:
        """The values of some rows."""
        if len(self._chunks) == 1:
            return self._chunks[0][rows]
        values = np.empty(rows.shape)
        starts = accumulate(map(len, self._chunks), initial=0)
        for start, chunk in zip(starts, self._chunks, strict=False):
            inside = (start <= rows) & (rows < start + len(chunk))
            values[inside] = chunk[rows[inside] - start]
        return values

    def extremes(self) -> Floats:
        """The least and the greatest value, or NaN if one is blank. There are rows."""
        return _widest([(block.min(), block.max()) for block in self._blocks()])

    def outline(self) -> tuple[Floats, Standstill]:
        """Its `extremes` and its runs of one value, in one pass through memory."""
        seen = [((b.min(), b.max()), Standstill.among(b)) for b in self._blocks()]
        ends, runs = zip(*seen, strict=True)
        return _widest(ends), reduce(Standstill.then, runs)

    def repeats(self) -> Bools:
        """For each row after the first, whether it equals the one before."""
        repeats: Bools = self.whole[1:] == self.whole[:-1]
        return repeats

    def _blocks(self) -> Iterator[Floats]:
        for chunk in self._chunks:
            yield from (chunk[at : at + BLOCK_ROWS] for at in range(0, len(chunk), BLOCK_ROWS))


def _widest(ends: Sequence[tuple[float, float]]) -> Floats:
    lows, highs = np.array(ends).T
    return np.array([lows.min(), highs.max()])
