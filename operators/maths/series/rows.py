"""The rows of one series, and statistics that a sample of them is enough for."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel

_MOST_SAMPLED = 2048
_GOLDEN = (5**0.5 - 1) / 2


class Series(NamedTuple):
    """Consecutive rows, oldest first. Dates are counted in microseconds."""

    times: Floats
    clock: Floats
    """The times as the local clock showed them, which is what seasons follow."""
    values: Floats
    """(columns, rows), with NaN for a blank."""
    is_dated: bool
    offset: int = 0
    """The rows that came before these."""

    @property
    def length(self) -> int:
        return len(self.times)

    def cut(self, start: int, stop: int) -> "Series":
        rows = slice(start, stop)
        times, clock, values = self.times[rows], self.clock[rows], self.values[:, rows]
        return Series(times, clock, values, self.is_dated, self.offset + start)


def sampled(start: int, stop: int, most: int = _MOST_SAMPLED) -> Ints:
    """Rows that are spread evenly, but in step with no season."""
    if stop - start <= most:
        return np.arange(start, stop)
    places = np.arange(most)
    return start + ((places + places * _GOLDEN % 1) * ((stop - start) / most)).astype(np.int64)


def quantiles(sample: Floats, *shares: float) -> Floats:
    """(shares, lines): of each line of `sample`, leaving out NaN; 0 where there is nothing else."""
    ordered = sample.copy("C")
    ordered.sort()
    return _picked(ordered, np.array(shares))


@kernel
def _picked(ordered: Floats, shares: Floats) -> Floats:
    picked = np.zeros((len(shares), len(ordered)))
    for line in range(len(ordered)):
        last = ordered.shape[1] - 1
        while last >= 0 and ordered[line, last] != ordered[line, last]:
            last -= 1
        for k in range(len(shares) if last >= 0 else 0):
            picked[k, line] = ordered[line, int(shares[k] * last + 0.5)]
    return picked


def known(values: Floats) -> Floats:
    """With 0 for NaN."""
    return np.where(np.isnan(values), 0.0, values)


def mean(sample: Floats) -> Floats:
    """Of each line, leaving out NaN; 0 where there is nothing else."""
    return _means(np.ascontiguousarray(sample))


@kernel
def _means(sample: Floats) -> Floats:
    """A kernel, as with thousands of short series NumPy's own overhead would set the pace."""
    means = np.zeros(len(sample))
    for line in range(len(sample)):
        total, count = 0.0, 0
        for value in sample[line]:
            if value == value:
                total, count = total + value, count + 1
        means[line] = total / max(count, 1)
    return means


def deviation(sample: Floats) -> Floats:
    return np.sqrt(mean((sample - mean(sample)[:, None]) ** 2))
