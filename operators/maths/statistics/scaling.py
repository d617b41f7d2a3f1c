"""The centre and the spread of a column, at any magnitude, leaving out gaps."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oddflow.engine.points import LARGEST, Floats


class Summary(NamedTuple):
    """Of a column's finite values. All are 0 if it has none."""

    n: int = 0
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    root_mean_square: float = 0.0
    """Of the differences from the mean."""

    @property
    def deviation(self) -> float:
        """The standard deviation, with divisor n − 1."""
        return self.root_mean_square * math.sqrt(self.n / max(self.n - 1, 1))

    @property
    def rounding(self) -> float:
        """How far apart rounding alone can put values that are meant to be equal."""
        return 4 * math.ulp(self.mean)

    @property
    def constant(self) -> bool:
        return self.high - self.low <= self.rounding


def summarise(blocks: Iterable[Floats]) -> Summary:
    """One pass, pooling the blocks as Chan, Golub and LeVeque (1979) do, without squaring."""
    total = Summary()
    for part in map(_summary, blocks):
        if not total.n:
            total = part
        elif part.n:
            n = total.n + part.n
            old, new, half_step = total.n / n, part.n / n, part.mean / 2 - total.mean / 2
            spread = math.hypot(
                total.root_mean_square * math.sqrt(old),
                part.root_mean_square * math.sqrt(new),
                half_step * (2 * math.sqrt(old * new)),
            )
            mean = total.mean + half_step * new + half_step * new
            total = Summary(n, min(total.low, part.low), max(total.high, part.high), mean, spread)
    return total


def _summary(values: Floats) -> Summary:
    if not len(values):
        return Summary()
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        return _summary(finite(values))
    if low == high:
        return Summary(len(values), low, high, low)
    unit = max(-low, high)
    if 1e-100 < unit < 1e100:
        unit = 1.0
    else:
        unit = math.ldexp(0.5, math.frexp(unit)[1])  # a power of two, so dividing loses nothing
        values = values / unit  # their squares would leave float64
    mean = float(values.sum()) / len(values)
    centred = values - mean
    spread = math.sqrt(centred @ centred / len(values))
    return Summary(len(values), low, high, mean * unit, spread * unit)


def finite(values: Floats) -> Floats:
    whole = np.isfinite(values)
    return values if whole.all() else values[whole]


def quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """Of the finite values, at rising `shares`, interpolated linearly; 0 if there are none."""
    work, start, found = values[np.isfinite(values)], 0, []
    if not len(work):
        return [0.0] * len(shares)
    for share in shares:
        # NumPy selects one rank with vector instructions, but not several.
        rank = share * (len(work) - 1)
        work[start:].partition(int(rank) - start)
        start = int(rank)
        below, above = float(work[start]), float(work[math.ceil(rank) :].min())
        found.append(below + (above / 2 - below / 2) * (rank % 1) * 2)
    return found


def divisor(summary: Summary, spread: float) -> float:
    """`spread`; where that is 0, the standard deviation; for a constant column, 1."""
    if summary.constant:
        return max(1.0, summary.rounding)
    return min(spread or summary.deviation or 1.0, LARGEST)


def rescale(values: Floats, centre: Floats, scale: Floats, offset: float, out: Floats) -> None:
    """(x − centre) / scale + offset, capped so that no finite value turns into a gap."""
    overflows: list[object] = []
    with np.errstate(over="call", under="ignore", call=lambda *what: overflows.append(what)):
        np.divide(np.subtract(values, centre, out=out), scale, out=out)
        if offset:
            out += offset
        if overflows:
            lost = np.isinf(out) & np.isfinite(values)
            out[lost] = np.clip((values / 2 - centre / 2) / scale * 2, -LARGEST, LARGEST)[lost]
