"""Learning the norms of a series from rows that may hold anomalies themselves."""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.filters import LONGEST_WINDOW, ROUNDING
from oddflow.operators.maths.series.norms import Norms
from oddflow.operators.maths.series.rows import (
    Series,
    deviation,
    known,
    mean,
    quantiles,
    sampled,
)
from oddflow.operators.maths.series.seasons import find_season
from oddflow.operators.maths.series.views import Views

LEAST_ROWS = 8
"""A series is not judged on fewer."""
RECENT_ROWS = 2048

_RIDGE = 0.01
_DECILES = 2.563
"""The distance between a normal distribution's first and last decile."""


def learn(series: Series) -> Views:
    """The rows in hindsight, by the norms that they keep themselves."""
    views = Views(series, Norms(len(series.values)), hindsight=True)
    norms, rows = views.norms, sampled(0, series.length)
    norms.rows[...] = series.length
    _learn_steps(series.times, norms)
    _learn_units(np.where(views.blanks, np.nan, series.values), rows, norms)
    norms.blank_share[:, 0] = views.blanks.mean(axis=1)
    norms.period[...] = find_season(series, views.z, float(norms.step))
    norms.standstill[:, 0] = _usual_standstills(views.standstills)
    norms.whitening[...] = _whitening(views.z[:, rows])
    norms.statistic_scale[:, 0] = deviation(views.statistics[:, rows]) + 0.02
    _calibrate(views)
    return views


def looking_back(learned: Views) -> Views:
    """The last of the same rows as they would have been scored on arrival. Earlier rows alone
    tell less about a row, so the misses and distances that are usual are measured anew."""
    series = learned.series
    norms = Norms(len(series.values), learned.norms.vector)
    views = Views(series, norms, max(series.length - RECENT_ROWS, 0))
    _calibrate(views)
    return views


def _calibrate(views: Views) -> None:
    norms, rows = views.norms, sampled(views.first, views.series.length)
    misses = views.measured[:, rows] - views.usual[:, rows]
    norms.bias[:, 0] = quantiles(misses, 0.5)[0]
    norms.spread[:] = _spread(misses - norms.bias, norms.grain)
    norms.miss_whitening[...] = _whitening(views.misses[:, rows])
    norms.forecast_weights[...] = _forecast_weights(views, rows)
    norms.forecast_spread[:] = _spread(views.raw_forecast_misses[:, rows], norms.grain)
    norms.forecast_whitening[...] = _whitening(views.forecast_misses[:, rows])
    distances = views.distances[:, rows - views.first]
    low, middle, high = quantiles(distances, 0.1, 0.5, 0.9)
    norms.view_centre[:, 0] = middle
    norms.view_spread[:, 0] = (high - low) / _DECILES + 0.05 * deviation(distances) + 1e-3


def _learn_steps(times: Floats, norms: Norms) -> None:
    steps = np.diff(times)[sampled(0, len(times) - 1)]
    step, long = quantiles(np.where(steps > 0, steps, np.nan)[None], 0.5, 0.98)[:, 0]
    norms.step[...] = step or 1.0
    norms.gap[...] = 2.5 * (long or 1.0)


def _learn_units(values: Floats, rows: Ints, norms: Norms) -> None:
    sample = values[:, rows]
    centre = quantiles(sample, 0.5).T
    # In units of the largest offset, whose square cannot overflow.
    offsets = values / 2 - centre / 2
    largest = known(np.abs(offsets)).max(axis=1, keepdims=True)
    is_constant = largest <= ROUNDING * 1e-3 * np.abs(centre)
    scale = deviation(offsets / np.where(is_constant, 1, largest))[:, None] * largest * 2
    norms.centre[:] = centre
    norms.scale[:] = np.where(is_constant, np.abs(centre) / 100 + (centre == 0), scale)
    is_whole = (np.abs(known(sample - np.round(sample))) < ROUNDING).all(axis=1, keepdims=True)
    norms.grain[:] = np.where(is_whole & (norms.scale > 1e-3), 1 / norms.scale.clip(1e-3), 0)


def _usual_standstills(runs: Floats) -> Floats:
    """Twice the third longest, so that a sensor that stuck once or twice is no excuse. A column
    that stands still most of the time is never stuck."""
    ended = np.where(np.diff(runs, append=1) <= 0, runs, 1)
    third = np.partition(ended, -3)[:, -3]
    return np.where((runs > 1).mean(axis=1) > 0.5, LONGEST_WINDOW, 2 * third + 1)


def _spread(misses: Floats, grain: Floats) -> Floats:
    """The root mean square, with the largest hundredth held in."""
    sizes = np.abs(misses)
    held = np.minimum(sizes, quantiles(sizes, 0.99).T)
    return (
        np.sqrt(mean(held**2)[:, None] + (grain / 4) ** 2 + 0.01 * mean(sizes**2)[:, None]) + 1e-3
    )


def _whitening(sample: Floats) -> Floats:
    """The matrix that takes the columns' correlation out, learned with the oddest rows held in."""
    if len(sample) == 1:
        return np.ones((1, 1))
    # With few rows for their columns, most of a correlation is chance.
    ridge = (_RIDGE + len(sample) / sample.shape[1]) * np.eye(len(sample))
    held = sample
    for _ in range(2):
        whitening = np.linalg.inv(np.linalg.cholesky(held @ held.T / held.shape[1] + ridge))
        held = sample * _weights(np.linalg.norm(whitening @ sample, axis=0)[None], 0.95)
    return whitening


def _weights(sizes: Floats, share: float) -> Floats:
    """1 up to a quantile of each line, and falling with the square beyond it."""
    return 1 / np.maximum(1, sizes / (quantiles(sizes, share).T + 1e-9)) ** 2


def _forecast_weights(views: Views, rows: Ints) -> Floats:
    """Of a robust autoregression of each column, as `forecast_misses` takes them."""
    weights, z, seasonal = np.zeros_like(views.norms.forecast_weights), views.z, views.seasonal
    lags = np.arange(1, min(weights.shape[1] - 3, max(len(rows) // 20, 1)) + 1)
    earlier = np.maximum(rows - lags[:, None], 0)
    given = [np.ones((len(z), len(rows))), seasonal[:, rows], seasonal[:, earlier[0]]]
    terms, values = np.hstack([np.stack(given, axis=1), z[:, earlier]]), z[:, rows]
    ridge, trust = 1e-6 * len(rows) * np.eye(terms.shape[1]), np.ones_like(values)
    for _ in range(2):
        trusted = terms * trust[:, None]
        solved = np.linalg.solve(trusted @ terms.mT + ridge, trusted @ values[..., None])
        trust = _weights(np.abs(values - (solved.mT @ terms)[:, 0]), 0.9)
    weights[:, : terms.shape[1]] = solved[..., 0]
    return weights
