"""Minus the logarithm of a normal density. The density itself would underflow."""

import math

import numpy as np

from oddflow.engine.points import Floats, Points
from oddflow.operators.maths.statistics.mahalanobis import Ellipsoid, squared_lengths, tiled

_LOG_TWO_PI = math.log(2 * math.pi)
_NARROWEST = 1e-290  # The densities of a narrower histogram would overflow.


def independent_surprise(points: Points, means: Floats, variances: Floats) -> Floats:
    """−log p(x) = ½·Σ_i [log(2π·σ_i²) + (x_i − μ_i)²/σ_i²]"""
    constant = points.d * _LOG_TWO_PI + np.log(variances).sum()
    inverse_deviations = variances[:, None] ** -0.5

    def surprise(block: Floats) -> Floats:
        block *= inverse_deviations
        doubled: Floats = squared_lengths(tiled(block))[: block.shape[1]] + constant
        return doubled / 2

    with np.errstate(over="ignore"):
        return points.map_rows(surprise, means)


def joint_surprise(points: Points, shape: Ellipsoid) -> Floats:
    """−log p(x) = ½·[d·log 2π + log det Σ + D²(x)]"""
    constant = points.d * _LOG_TWO_PI + shape.log_determinant
    return points.map_rows(lambda block: (shape.squared_lengths(block) + constant) / 2, shape.mean)


def histograms(sample: Floats, bins: int) -> tuple[Floats, Floats]:
    """For each sorted column of a sample, the edges of equal bins and the density in each."""
    low, high = sample[:, 0], sample[:, -1]
    margin = np.where(high - low < _NARROWEST, np.maximum(np.abs(low), 1) / 2, 0)
    low, widths = (low - margin)[:, None], (high - low + 2 * margin)[:, None] / bins
    places = np.minimum(((sample - low) / widths).astype(np.int64), bins - 1)
    places += bins * np.arange(len(sample))[:, None]
    counts = np.bincount(places.ravel(), minlength=len(sample) * bins).reshape(-1, bins)
    return low + widths * np.arange(bins + 1), counts / widths / sample.shape[1]


def quantile_skewness(ranked: Floats) -> Floats:
    """(q95 + q5 − 2·median) / (q95 − q5) for each sorted column of a sample (Hinkley 1975).

    It lies between −1 and 1, and unlike the third moment, a few outliers do not move it.
    A column of fewer than ten values counts as 0, since no transform would make it normal.
    """
    low, median, high = ranked[:, (np.array([0.05, 0.5, 0.95]) * ranked.shape[1]).astype(int)].T
    varied = (np.count_nonzero(ranked[:, 1:] != ranked[:, :-1], axis=1) >= 9) & (high > low)
    skewness: Floats = np.zeros(len(ranked))
    np.divide(high + low - 2 * median, high - low, out=skewness, where=varied)
    return skewness
