"""Making one score a row from several: those of its columns, or of several detectors."""

from typing import Literal, NamedTuple

import numpy as np

from oddflow.engine.points import LARGEST, Floats
from oddflow.operators.maths.statistics.spread import deviation, floored

Aggregation = Literal["average", "maximum", "product"]

_DECILES_APART = 2.563  # from the first decile of a Gaussian to the last, in deviations


def total(terms: Floats) -> Floats:
    """The sum of each row's (d, rows) terms, with the same rounding in any batch."""
    # NumPy adds a lone row pairwise, and several rows term by term.
    if terms.shape[1] == 1:
        return np.cumsum(terms)[-1:]
    sums: Floats = np.ascontiguousarray(terms).sum(axis=0)
    return sums


def aggregate(terms: Floats, method: Aggregation) -> Floats:
    """Of (d, rows) terms: the mean, the maximum, or the product divided by d."""
    if method == "maximum":
        highest: Floats = terms.max(axis=0)
        return highest
    with np.errstate(over="ignore", invalid="ignore"):
        if method == "average":
            return total(terms) / len(terms)
        # A product that overflows on its way to a zero term is still zero.
        return np.where(terms.all(axis=0), terms.prod(axis=0) / len(terms), 0)


def shares(terms: Floats) -> Floats:
    """(d, rows) terms as parts of 1, or all 0 for a row that has none."""
    terms = np.minimum(terms, LARGEST / (2 * len(terms)))
    return np.divide(terms, total(terms), out=np.zeros_like(terms), where=terms > 0)


class CommonScale(NamedTuple):
    """Puts the scores of m detectors on one scale: asinh((score − centre) / spread).

    Near the centre this is a z-score. Further out it grows like a logarithm, so a detector with
    a long tail cannot drown the others, and yet, unlike a rank, it never levels off.
    """

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, scores: Floats) -> "CommonScale":
        """From (m, rows) training scores: the median, and a deviation read from the deciles."""
        low, centre, high = np.quantile(scores, [0.1, 0.5, 0.9], axis=1)
        spread = high / _DECILES_APART - low / _DECILES_APART
        for tied in np.flatnonzero(spread == 0):
            spread[tied] = floored(deviation(scores[tied]), scores[tied])
        return cls(centre, spread)

    def levels(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            z = (scores - self.centre[:, None]) / self.spread[:, None]
        levels: Floats = np.arcsinh(np.clip(z, -LARGEST, LARGEST))
        return levels


def say(levels: Floats) -> Floats:
    """How much each of m detectors counts in explaining a row: more, the odder it finds it."""
    return shares(np.exp(levels - levels.max(axis=0)))
