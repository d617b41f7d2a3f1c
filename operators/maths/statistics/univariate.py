"""How far a value lies from the rest of its own column. Quantiles are at rank p·(n + 1)."""

from typing import Literal, NamedTuple

import numpy as np

from oddflow.engine.points import LARGEST, Floats, Ints
from oddflow.operators.maths.statistics.histograms import leeway
from oddflow.operators.maths.statistics.spread import deviation, floored

Sides = Literal["both", "only_top", "only_bottom"]

_MOST_BINS = 2.0**1000


class Band(NamedTuple):
    """A value scores its distance outside [lower, upper], in units."""

    lower: float
    upper: float
    unit: float


def z_score_band(column: Floats) -> Band:
    """|x − mean| / sd."""
    mean = float(column[0] + np.sum((column - column[0]) / len(column)))
    return Band(mean, mean, floored(deviation(column), column))


def quartile_band(column: Floats) -> Band:
    """|x − median| / IQR."""
    first, median, third = _quantiles(column, 0.25, 0.5, 0.75)
    return Band(median, median, floored(third - first, column))


def percentile_band(column: Floats, share: float, sides: Sides) -> Band:
    """How far x lies below the `share` quantile or above the (1 − `share`) quantile."""
    lower, upper = _quantiles(column, share, 1 - share)
    return Band(
        -LARGEST if sides == "only_top" else lower, LARGEST if sides == "only_bottom" else upper, 1
    )


def beyond_bands(block: Floats, lower: Floats, upper: Floats, unit: Floats) -> Floats:
    """The score of each value of a (d, rows) block, which is overwritten."""
    with np.errstate(over="ignore"):
        block -= block.clip(lower[:, None], upper[:, None])
        block /= unit[:, None]
    return np.abs(block, out=block)


class SparseHistogram(NamedTuple):
    """Equal bins closed on the right, the first on both sides.

    One wild value can call for billions of bins, so only the occupied ones are kept.
    """

    low: float
    high: float
    width: float
    occupied: Floats
    counts: Ints

    @classmethod
    def of(cls, column: Floats) -> "SparseHistogram":
        """With round(range / (2·IQR / ∛n)) bins (Freedman and Diaconis 1981)."""
        low, high = float(column.min()), float(column.max())
        ideal = 2 * quartile_band(column).unit / len(column) ** (1 / 3)
        bins = max(float(np.floor(min((high - low) / ideal, _MOST_BINS) + 0.5)), 1)
        width = (high - low) / bins or 1
        return cls(low, high, width, *np.unique(_bins(column, low, width), return_counts=True))

    def scores(self, values: Floats) -> Floats:
        """n / (count + 1), where the count outside the range is 0."""
        inside = values.clip(self.low, self.high)
        bins = _bins(inside, self.low, self.width)
        at = np.searchsorted(self.occupied[:-1], bins)
        with np.errstate(over="ignore"):
            in_range = np.abs(values - inside) <= leeway(inside, np.array(self.width))
        counts = self.counts[at] * ((self.occupied[at] == bins) & in_range)
        scores: Floats = self.counts.sum() / (counts + 1)
        return scores


def _bins(values: Floats, low: float, width: float) -> Floats:
    tolerance = np.minimum(leeway(values, np.array(width)), width / 1000)
    return np.maximum(np.ceil((values - low - tolerance) / width), 1)


def _quantiles(column: Floats, *shares: float) -> list[float]:
    # Sorting is vectorised, and faster than selecting several ranks.
    ordered = np.sort(column)
    ranks = np.clip(np.array(shares) * (len(column) + 1) - 1, 0, len(column) - 1)
    below, above = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    return [float(value) for value in below + (above - below) * (ranks % 1)]
