"""An axis on which both the bulk of the values and the far outliers can be seen."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints

_SAMPLE = 4096
_CROWDED = 10  # An even axis this many times as wide as the bulk would squeeze it into a corner.
_FARTHEST = 1e300


class Axis(NamedTuple):
    """Places values from `low` to `high` between 0 and 1."""

    low: float
    high: float
    middle: float = 0
    knee: float | None = None
    """If set, the axis is even within this distance of `middle` and logarithmic beyond (asinh)."""

    @classmethod
    def of(cls, values: Floats) -> "Axis":
        """`values` has at least one, and no NaN."""
        low, high = np.clip([values.min(), values.max()], -_FARTHEST, _FARTHEST).tolist()
        if low == high:
            return cls(low - max(abs(low), 1), high + max(abs(high), 1))
        sample = np.clip(values[:: len(values) // _SAMPLE + 1], low, high)
        first, middle, last = np.quantile(sample, [0.05, 0.5, 0.95], method="nearest").tolist()
        if 0 < _CROWDED * (last - first) < high - low:
            return cls(low, high, middle, max((last - first) / 2, (high - low) / _FARTHEST))
        return cls(low, high)

    def place(self, values: Any) -> Any:
        low, high = self._bent(self.low), self._bent(self.high)
        return (self._bent(values) - low) / (high - low)

    def value(self, place: float) -> float:
        """The reverse of `place`."""
        bent = (1 - place) * self._bent(self.low) + place * self._bent(self.high)
        with np.errstate(over="ignore"):
            value = bent if self.knee is None else self.middle + self.knee * np.sinh(bent)
        return float(np.clip(value, -_FARTHEST, _FARTHEST))

    def counts(self, values: Floats, bins: int, weights: Ints | None = None) -> Ints:
        """A histogram with bins of one width on the axis."""
        places = np.clip(self.place(values) * bins, 0, bins - 1)
        return np.bincount(places.astype(np.int64), weights, bins).astype(np.int64)

    def ticks(self, most: int, start: float = 0, end: float = 1) -> list[float]:
        """About `most` round values to label between two places."""
        if self.knee is not None:
            width = (end - start) / most
            slots = start + width * np.arange(0.5, most)
            spans = ((self.value(at - width / 4), self.value(at + width / 4)) for at in slots)
            return [roundest(*span) for span in spans]
        low, high = self.value(start), self.value(end)
        rough = max((high - low) / most, math.ulp(high), 1 / _FARTHEST)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * n for n in (1, 2, 5, 10, 20) if power * n >= rough)
        return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]

    def _bent(self, values: Any) -> Any:
        values = np.clip(values, -_FARTHEST, _FARTHEST)
        if self.knee is None:
            return values
        with np.errstate(over="ignore"):
            return np.arcsinh((values - self.middle) / self.knee)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and below `high`; else `low`."""
    if low <= 0 < high:
        return 0.0
    middle = low / 2 + high / 2
    candidates = (float(f"{middle:.{digits}e}") for digits in range(16))
    return next((value for value in candidates if low <= value < high), low)
