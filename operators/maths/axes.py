"""An axis on which both the bulk of the scores and the far outliers can be seen."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints

_SAMPLE = 4096
_CROWDED = 25  # An even axis this many times as wide as the bulk would show it as one bar.
_FARTHEST = 1e300


class Axis(NamedTuple):
    """Places values from `low` to `high` between 0 and 1."""

    low: float
    high: float
    knee: float | None = None
    """If set, the axis is even within this distance of 0 and logarithmic beyond (asinh)."""

    @classmethod
    def of(cls, values: Floats) -> "Axis":
        """`values` has at least one, and no NaN."""
        low, high = np.clip([values.min(), values.max()], -_FARTHEST, _FARTHEST).tolist()
        if low == high:
            return cls(low - max(abs(low), 1), high + max(abs(high), 1))
        sample = np.clip(values[:: len(values) // _SAMPLE + 1], low, high)
        first, middle, last = np.quantile(sample, [0.05, 0.5, 0.95], method="nearest").tolist()
        bulk = max(last - first, abs(middle))
        if bulk > 0 and high - low > _CROWDED * bulk:
            return cls(low, high, max(bulk / 4, max(-low, high) / _FARTHEST))
        return cls(low, high)

    def place(self, values: Any) -> Any:
        low, high = self._bent(self.low), self._bent(self.high)
        return (self._bent(values) - low) / (high - low)

    def value(self, place: float) -> float:
        """The reverse of `place`."""
        bent = (1 - place) * self._bent(self.low) + place * self._bent(self.high)
        with np.errstate(over="ignore"):
            value = bent if self.knee is None else self.knee * np.sinh(bent)
        return float(np.clip(value, -_FARTHEST, _FARTHEST))

    def counts(self, values: Floats, bins: int) -> Ints:
        """A histogram with bins of one width on the axis."""
        places = np.clip(self.place(values) * bins, 0, bins - 1)
        return np.bincount(places.astype(np.int64), minlength=bins)

    def ticks(self, most: int) -> list[float]:
        """Round values to label, at most about `most` of them."""
        if self.knee is None:
            rough = max((self.high - self.low) / most, 1 / _FARTHEST)
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(power * n for n in (1, 2, 5, 10, 20) if power * n >= rough)
            first, last = math.ceil(self.low / step), math.floor(self.high / step)
            return [step * n for n in range(first, last + 1)]
        first, last = (math.ceil(math.log10(x)) for x in (self.knee, max(-self.low, self.high)))
        sides = 2 if self.low < -self.knee and self.high > self.knee else 1
        stride = max(math.ceil(sides * (last - first) / most), 1)
        powers = [10.0**n for n in range(first, last + 1, stride)]
        ticks = [*(-power for power in reversed(powers)), 0.0, *powers]
        return [tick for tick in ticks if self.low <= tick <= self.high]

    def _bent(self, values: Any) -> Any:
        values = np.clip(values, -_FARTHEST, _FARTHEST)
        if self.knee is None:
            return values
        with np.errstate(over="ignore"):
            return np.arcsinh(values / self.knee)
