"""Learning the norms of a series from rows that may hold anomalies themselves."""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.filters import LONGEST_WINDOW, ROUNDING, standstills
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
from oddflow.operators.maths.series.views import (
    FORECAST_ROWS,
    POINT_VIEWS,
    STATISTIC_ROWS,
    WINDOWS,
    Views,
)

LEAST_ROWS = 8
"""A series is not judged on fewer."""
RECENT_ROWS = 2048

_WILD = 30
_STRETCHES = 6
_FEW_ROWS = 16
_RIDGE = 0.01
_HALF_NORMAL = 0.6
"""The standard deviation of the size of a normal value."""
_DECILES = 2.563
"""The distance between a normal distribution's first and last decile."""


def learn(series: Series) -> Views:
    """The rows in hindsight, by the norms that they keep themselves."""
    views = Views(series, Norms(len(series.values)), hindsight=True)
    norms, rows = views.norms, sampled(0, series.length)
    norms.rows[...] = series.length
    _learn_steps(series.times, norms)
    _learn_units(np.where(views.blanks, np.nan, series.values)[:, rows], series.times[rows], norms)
    if views.blanks.any():
        shares, runs = (
            views.blanks.mean(axis=1),
            np.diff(views.blanks, prepend=False) & views.blanks,
        )
        norms.blank_share[:, 0] = np.where(shares > 0.5, shares, runs.mean(axis=1))
    norms.period[...] = find_season(series, views.z, float(norms.step))
    norms.standstill[:, 0] = _usual_standstills(standstills(views.standardised))
    norms.wanders[:, 0] = 0 if norms.period else _wandering(views, rows)
    norms.relations[...] = _relations(views.z[:, rows])
    norms.statistic_scale[:, 0] = _held_deviation(views.statistics[:, rows]) + 0.02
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
    _learn_loudness(views.usual[:, rows] + views.trend[:, rows], abs(misses - norms.bias), norms)
    loudness = views.loudness[:, rows]
    norms.spread[:] = _spread((misses - norms.bias) / loudness, norms.grain)
    norms.miss_whitening[...] = _whitening(views.misses[:, rows])
    norms.forecast_weights[...] = _forecast_weights(views, rows)
    norms.forecast_spread[:] = _spread(views.raw_forecast_misses[:, rows] / loudness, norms.grain)
    norms.forecast_whitening[...] = _whitening(views.forecast_misses[:, rows])
    distances = views.distances[:, rows - views.first]
    low, middle, high = quantiles(distances, 0.1, 0.5, 0.9)
    spread = (high - low) / _DECILES + 0.3 * _held_deviation(_without_oddest(distances))
    spread = np.maximum(spread, np.maximum(_least_spreads(views), middle / 20))
    norms.view_centre[:, 0] = middle
    norms.view_spread[:, 0] = spread * (1 + _FEW_ROWS / ((~np.isnan(distances)).sum(axis=1) + 1e-9))


def _least_spreads(views: Views) -> list[float]:
    """What chance alone gives each view. Where nearly all rows are alike, as in sparse counts,
    their own spread is far less, and would make one step of the values an outlier."""
    norms = views.norms
    unit = np.where(norms.wanders > 0, norms.wanders, 1)
    grain = float((norms.grain / unit).mean()) + 1e-3
    scales = norms.statistic_scale.reshape(-1, *norms.grain.shape).min(axis=0)
    noise = float((norms.forecast_spread / unit / scales).mean())
    return [
        *[_HALF_NORMAL] * POINT_VIEWS,
        _HALF_NORMAL / views.fitting(FORECAST_ROWS) ** 0.5,
        2 / 3 * grain + noise / 4 / views.fitting(STATISTIC_ROWS) ** 0.5,
        *(grain / 3 / views.part_rows(window) for window in WINDOWS),
    ]


def _wandering(views: Views, rows: Ints) -> Floats:
    """A random walk's changes keep growing with the root of the time between two rows."""
    far = views.fitting(LONGEST_WINDOW)
    step, near, wide = (
        _held_deviation(views.z[:, rows] - views.z[:, np.maximum(rows - lag, 0)])
        for lag in (1, max(far // 16, 1), far)
    )
    return np.where((wide > 2 * near) & (near > step * (far / 16) ** 0.5 / 2), step, 0)


def _learn_loudness(levels: Floats, sizes: Floats, norms: Norms) -> None:
    """A line through the mean misses at the lowest and the highest third of the levels."""
    low, high = quantiles(levels, 1 / 3, 2 / 3)[:, :, None]
    sizes = np.minimum(sizes, quantiles(sizes, 0.95).T) + norms.grain / 4 + 1e-3
    thirds = levels <= low + ROUNDING, levels >= high - ROUNDING
    level = np.array([mean(np.where(third, levels, np.nan)) for third in thirds])
    size = np.array([mean(np.where(third, sizes, np.nan)) for third in thirds])
    by_chance = 2 * np.sqrt(6 / levels.shape[1])
    growth = np.maximum((size[1] - size[0]) / (size.mean(axis=0) + 1e-9) - by_chance, 0)
    norms.noise_level[:, 0] = level.mean(axis=0)
    norms.noise_slope[:, 0] = growth / np.maximum(level[1] - level[0], 1)


def _relations(sample: Floats) -> Floats:
    """The matrix of `Views.relation_misses`."""
    whitening = _whitening(sample)
    precision = whitening.T @ whitening
    own = np.diag(precision)
    explained = 1 - 1 / (own * np.diag(np.linalg.inv(precision)))
    relations: Floats = precision * (explained / np.sqrt(own))[:, None]
    return relations


def _held(sample: Floats) -> Floats:
    """With wild values pulled in, to a multiple of the width of all but the outermost ones."""
    share = min(max(0.005, 2 / sample.shape[1]), 0.25)
    low, high = quantiles(sample, share, 1 - share)[:, :, None]
    margin = np.where(high - low > ROUNDING * 1e-3 * abs(high), _WILD * (high - low), np.inf)
    return sample.clip(low - margin, high + margin)


def _without_oddest(sizes: Floats) -> Floats:
    """The largest gives way to the next. In a short series it alone would hide itself."""
    return np.minimum(sizes, quantiles(sizes, 1 - 1 / sizes.shape[1]).T)


def _held_deviation(sample: Floats) -> Floats:
    return deviation(_held(sample))


def _learn_steps(times: Floats, norms: Norms) -> None:
    steps = np.diff(times)[sampled(0, len(times) - 1)]
    step, long, longer = quantiles(np.where(steps > 0, steps, np.nan)[None], 0.5, 0.98, 0.998)[:, 0]
    norms.step[...] = step or 1.0
    # Small gaps and repeated times break windows only where they are rare, or none is left.
    norms.usual_steps[:] = quantiles(steps[None], 0.002).item() / 2, min(2.5 * long, 1.5 * longer)


def _learn_units(sample: Floats, times: Floats, norms: Norms) -> None:
    centre = quantiles(sample, 0.5).T
    # In units of the largest offset, whose square cannot overflow.
    offsets = _held(sample / 8 - centre / 8)
    largest = known(np.abs(offsets)).max(axis=1, keepdims=True)
    is_constant = largest <= ROUNDING * 1e-3 * np.abs(centre)
    offsets /= np.where(is_constant, 1, largest)
    norms.start[...] = times[len(times) // 2]
    steps = (times - norms.start) / norms.step
    trend = np.where(is_constant, 0, _steady_trend(offsets, steps))
    spread = np.maximum(deviation(offsets - trend * steps)[:, None], 1e-4)
    scale, norms.trend[:] = spread * largest * 8, trend / spread
    norms.centre[:] = centre
    norms.scale[:] = np.where(is_constant, np.abs(centre) / 100 + (centre == 0), scale)
    for grain in (0.01, 0.1, 1):
        counts = known(sample).clip(-1e15, 1e15) / grain
        is_grain = (abs(counts - counts.round()) < 1e-6).all(axis=1) & (counts.round() != 0).any(
            axis=1
        )
        is_grain |= ~known(sample).any(axis=1)
        norms.grain[is_grain] = grain / norms.scale[is_grain]


def _steady_trend(sample: Floats, steps: Floats) -> Floats:
    """The median slope from each of a few stretches to the next, if all go the same way."""
    length = len(steps) // _STRETCHES
    if length < 2:
        return np.zeros((len(sample), 1))
    stretches = np.vstack([steps, sample])[:, : length * _STRETCHES].reshape(-1, length)
    times, *levels = np.diff(mean(stretches).reshape(-1, _STRETCHES))
    slopes = np.array(levels) / np.maximum(times, 1)
    is_steady = abs(np.sign(slopes).sum(axis=1, keepdims=True)) >= _STRETCHES - 1
    return np.where(is_steady, quantiles(slopes, 0.5).T, 0)


def _usual_standstills(runs: Floats) -> Floats:
    """Twice the third longest, so that a sensor that stuck once or twice is no excuse. A column
    that often stands still, or hardly ever moves, is never stuck."""
    ended = np.where(np.append(runs[:, 1:], runs[:, :1], axis=1) == 1, runs, 0)
    count, long = (ended > 0).sum(axis=1), (ended > 2).sum(axis=1)
    is_lively = (count >= LEAST_ROWS) & (4 * long < count)
    return np.where(is_lively, 2 * np.partition(ended, -3)[:, -3] + 1, LONGEST_WINDOW)


def _spread(misses: Floats, grain: Floats) -> Floats:
    """The root mean square, with the largest hundredth held in."""
    sizes = _without_oddest(np.abs(_held(misses)))
    held = np.minimum(sizes, quantiles(sizes, 0.99).T)
    return (
        np.sqrt(mean(held**2)[:, None] + (0.6 * grain) ** 2 + 0.01 * mean(sizes**2)[:, None]) + 1e-3
    )


def _whitening(sample: Floats) -> Floats:
    """The matrix that takes the columns' correlation out, learned with the oddest rows held in."""
    if len(sample) == 1:
        return np.ones((1, 1))
    # With few rows for their columns, most of a correlation is chance.
    ridge = (_RIDGE + len(sample) / sample.shape[1]) * np.eye(len(sample))
    held = sample * _weights(np.linalg.norm(sample, axis=0)[None], 0.95)
    for _ in range(2):
        whitening = np.linalg.inv(np.linalg.cholesky(held @ held.T / held.shape[1] + ridge))
        held = sample * _weights(np.linalg.norm(whitening @ sample, axis=0)[None], 0.95)
    return whitening


def _weights(sizes: Floats, share: float) -> Floats:
    """1 up to a quantile of each line, and falling with the square beyond it."""
    weights: Floats = 1 / np.maximum(1, sizes / (quantiles(sizes, share).T + 1e-9)) ** 2
    return weights


def _forecast_weights(views: Views, rows: Ints) -> Floats:
    """Of a robust autoregression of each column, as `forecast_misses` takes them."""
    weights, (z, seasonal) = np.zeros_like(views.norms.forecast_weights), views.forecast_inputs
    earlier = np.maximum(rows - np.arange(1, views.lags + 1)[:, None], 0)
    terms, values = np.ones((len(z), 3 + views.lags, len(rows))), z.take(rows, axis=1)
    terms[:, 1], terms[:, 2] = seasonal[:, rows], seasonal[:, earlier[0]]
    terms[:, 3:] = z.take(earlier, axis=1)
    ridge = 1e-6 * len(rows) * np.eye(terms.shape[1])
    # A trend may bend at any time, so there the weights add up to 1 and fall back on no level.
    pull = 1e4 * len(rows) * (views.norms.trend != 0)[..., None] * (np.arange(len(ridge)) > 0)
    ridge = ridge + pull * (np.arange(len(ridge)) > 0)[:, None]
    # A wild value among the terms would flatten the fit, and leave no miss to tell it by.
    trust = tame = 1 / np.maximum(np.maximum(abs(terms).max(axis=1), abs(values)) / 10, 1) ** 4
    for _ in range(2):
        trusted = terms * trust[:, None]
        solved = np.linalg.solve(trusted @ terms.mT + ridge, trusted @ values[..., None] + pull.mT)
        misses = np.abs(values - (solved.mT @ terms)[:, 0])
        trust = tame * _weights(misses, 0.9)
        # The noisier the column, the less of a large weight is to be believed.
        ridge = ridge + 10 * mean(trust * misses**2)[:, None, None] * np.eye(terms.shape[1])
    weights[:, : terms.shape[1]] = solved[..., 0]
    return weights
