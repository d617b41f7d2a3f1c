"""Comparing each stretch of a series with the rows just before it.

Test windows are laid out backwards from the last row. Every function scores the rows of those
windows only, so its result lines up with the end of the series.
"""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.maths.floats import FLAT, FLOOR
from oddflow.operators.maths.statistics.spread import deviation


class Baseline(NamedTuple):
    """The mean and deviation that each test window is held against."""

    mean: Floats
    deviation: Floats


def as_windows(series: Floats, training: int, test: int) -> Floats:
    """The (windows, test) values that have `training` rows before them."""
    return series[training + (len(series) - training) % test :].reshape(-1, test)


def preceding_baseline(series: Floats, training: int, test: int) -> Baseline:
    before = _Preceding(series, training, test)
    deviations = np.sqrt(np.maximum(before.products(before), 0) / (training - 1))
    flat = FLAT * (deviation(series) or 1)
    return Baseline(before.mean[:, None], np.where(deviations > 0, deviations, flat)[:, None])


def fixed_baseline(reference: Floats) -> Baseline:
    mean = reference[0] + np.mean(reference - reference[0])
    return Baseline(np.array(mean), np.array(deviation(reference) or FLAT))


def z_scores(windows: Floats, baseline: Baseline) -> Floats:
    """(y − training mean) / training sd."""
    return ((windows - baseline.mean) / baseline.deviation).ravel()


def deviation_ratios(windows: Floats, baseline: Baseline) -> Floats:
    """Test sd / training sd, shared by the rows of a window."""
    ratios = (windows - windows[:, :1]).std(axis=1, ddof=1, keepdims=True) / baseline.deviation
    return np.repeat(ratios, windows.shape[1])


def trend_errors(series: Floats, times: Floats, training: int, test: int, relative: bool) -> Floats:
    """f − y, or (f − y) / f, where f extends the least-squares line through the training rows."""
    x, y = _Preceding(times, training, test), _Preceding(series, training, test)
    slope = x.products(y) / x.products(x)
    ahead = as_windows(times, training, test) - x.mean[:, None]
    forecast = y.mean[:, None] + slope[:, None] * ahead
    errors = forecast - as_windows(series, training, test)
    if relative:
        least = FLOOR * (deviation(series) or 1)
        errors /= np.where(np.abs(forecast) > least, forecast, least)
    return errors.ravel()


class _Preceding:
    """Sums over the training rows of every test window, at a cost that ignores their number.

    The series is cut into blocks as long as a training window, which is then the tail of one
    block and the head of the next. Both are measured from the value where they meet. Unlike with
    a running sum, nothing outside a window can cost it digits, and a flat one gives exactly 0.
    """

    def __init__(self, series: Floats, training: int, test: int) -> None:
        self._training = training
        self._starts = slice((len(series) - training) % test, len(series) - training, test)
        blocks = np.pad(series, (0, -len(series) % training), "edge").reshape(-1, training)
        origins = blocks[:-1, -1:]
        self._tails, self._heads = blocks[:-1] - origins, blocks[1:, :-1] - origins
        self._sums = self._summed(self._tails, self._heads)
        self.mean = np.repeat(origins, training)[self._starts] + self._sums / training

    def products(self, other: "_Preceding") -> Floats:
        """Σ (x − x̄)(y − ȳ) in each window."""
        raw = self._summed(self._tails * other._tails, self._heads * other._heads)
        return raw - self._sums * other._sums / self._training

    def _summed(self, tails: Floats, heads: Floats) -> Floats:
        sums = np.empty_like(tails)
        np.cumsum(tails[:, ::-1], axis=1, out=sums[:, ::-1])
        sums[:, 1:] += np.cumsum(heads, axis=1)
        return sums.ravel()[self._starts]
