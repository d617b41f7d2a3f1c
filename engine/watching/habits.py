"""How a column behaves from row to row: how long it stands still, and how far it wanders."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints

RUN = 16
"""The rows in each of the short runs that training is sampled in."""
STRETCHES = 8
"""The long parts that training is divided into."""
_MOST_RUNS = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Standstill(NamedTuple):
    """Runs of rows that equal the row before. Those of consecutive batches add up."""

    rows: int
    longest: int
    leading: int
    trailing: int
    first: Any
    last: Any

    @classmethod
    def of(cls, repeats: Bools, first: object, last: object) -> Self:
        """`repeats` tells for each row after the first whether it equals the one before."""
        rows = len(repeats) + 1
        if not np.count_nonzero(repeats):
            return cls(rows, 1, 1, 1, first, last)
        # Where runs start and stop are few places, whether repeats are rare or the rule.
        padded = np.concatenate([[False], repeats, [False]])
        starts, stops = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).T
        lengths = stops - starts + 1
        leading, trailing = lengths[0] if repeats[0] else 1, lengths[-1] if repeats[-1] else 1
        return cls(rows, int(lengths.max()), int(leading), int(trailing), first, last)

    @classmethod
    def among(cls, values: Floats) -> Self:
        return cls.of(values[1:] == values[:-1], values.item(0), values.item(-1))

    def then(self, later: "Standstill") -> "Standstill":
        joined = self.trailing + later.leading if self.last == later.first else 0
        return Standstill(
            self.rows + later.rows,
            max(self.longest, later.longest, joined),
            joined if joined and self.leading == self.rows else self.leading,
            joined if joined and later.trailing == later.rows else later.trailing,
            self.first,
            later.last,
        )


def different_rows(columns: Floats) -> int:
    """How many of the rows of (columns, rows) differ, by a hash of their bits."""
    bits = np.ascontiguousarray(columns).view(np.uint64)
    weights = np.arange(1, 2 * len(columns), 2, dtype=np.uint64) * _MIXER
    return len(np.unique(weights @ (bits ^ bits >> 32)))


@lru_cache(maxsize=256)
def sampled_runs(rows: int) -> Ints:
    """(runs, length): the places of short runs of neighbouring rows, spread evenly over all."""
    length = min(max(rows // 4, 1), RUN)
    starts = np.linspace(0, rows - length, min(rows // length, _MOST_RUNS)).astype(np.int64)
    return starts[:, None] + np.arange(length)


def ranks(values: Floats, quantiles: Floats) -> Floats:
    """For each column, each value's place among that column's quantiles, from 0 to 1. A blank
    stands in the middle."""
    columns = zip(values, quantiles, strict=True)
    places = np.array([own.searchsorted(v) + own.searchsorted(v, "right") for v, own in columns])
    return np.where(np.isnan(values), 0.5, places / (2 * quantiles.shape[1]))


def wander(runs: Floats) -> Floats:
    """From (columns, runs, length), for each column the share of its variance that the rows of a
    run have in common, and the share that those of a stretch have: (columns, 2).

    These are intraclass correlations: 0 for independent rows, and near 1 for a slow signal. The
    mean of n such rows varies by `variance * (1 / n + share)`, however large n is.
    """
    columns, count, length = runs.shape
    rows = runs.reshape(columns, -1)
    centred = rows - rows.sum(axis=1, keepdims=True) / (count * length)
    variance = np.maximum(np.vecdot(centred, centred) / (count * length), 1e-12)
    shares = np.zeros((columns, 2))
    for scale, together in enumerate((1, max(count // STRETCHES, 1))):
        blocks, size = count // together, together * length
        if blocks > 1 and size > 1:
            sums = centred[:, : blocks * size].reshape(columns, blocks, size).sum(axis=2)
            between = np.vecdot(sums, sums) / (size * (blocks - 1))
            shares[:, scale] = (between / variance - 1) / (size - 1)
    return shares.clip(0, 1)


def grows(runs: Floats, wanders: Floats) -> Bools:
    """From ranks as (columns, runs, length) and their `wander`, which columns only ever move one
    way, as counters do, or fall back now and then, as those that are reset."""
    levels = runs.sum(axis=2)
    steps = levels[:, 1:] - levels[:, :-1]
    rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    one_way: Bools = np.maximum(rises, falls) > 9 * np.minimum(rises, falls)
    return one_way & (wanders[:, 0] > 0.8)
