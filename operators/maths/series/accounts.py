"""Each column's part in the score of a row of a series, and what it was held against."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.filters import window_means
from oddflow.operators.maths.series.rows import known, quantiles, sampled
from oddflow.operators.maths.series.views import FORECAST_ROWS, STATISTIC_ROWS, WINDOWS, Views

BAND = 3
"""The band reaches this many usual misses to either side of the expected value."""


class Against(IntEnum):
    SEASON = 0
    """Or the recent level, without a season."""
    OTHER_COLUMNS = 1
    LAST_VALUES = 2
    STANDSTILLS = 3
    WINDOWS = 4


class Account(NamedTuple):
    """Each is (columns, rows)."""

    terms: Floats
    usual: Floats
    against: Floats
    rows: Floats
    """The length of the standstill or window."""
    period: Floats
    """Of the season that the row was compared by, or 0."""
    step: Floats


def band(views: Views, rows: Ints) -> Floats:
    """(3, columns, rows): the expected value, and the lowest and highest ordinary one."""
    norms, at = views.norms, rows + views.first
    expected = views.usual[:, at] + norms.bias
    reach = BAND * norms.spread
    return norms.centre + norms.scale * np.array([expected, expected - reach, expected + reach])


def account(views: Views, rows: Ints) -> Account:
    norms, at = views.norms, rows + views.first
    z, misses, forecast = views.z[:, at], views.misses[:, at], views.forecast_misses[:, at]
    own_miss, miss_size = _given_the_others(norms.miss_whitening, misses)
    own_level, level_size = _given_the_others(norms.whitening, z)
    widths = [
        views.fitting(w) for w in (FORECAST_ROWS, STATISTIC_ROWS, *(w.width for w in WINDOWS))
    ]
    forecasts, *windows = _window_weights(views, at)
    weights = np.array([miss_size**2, forecasts, level_size**2, *windows]) + 1e-12
    parts = views.excess[:, None, rows] * weights / weights.sum(axis=1, keepdims=True)
    stuck, in_windows = views.stuck[:, rows], np.delete(parts, [0, 2], axis=0)
    terms = parts.sum(axis=0) + stuck + views.missing[:, rows]

    # The plainest account that is true comes first.
    expected, is_related = views.expected[:, at], len(z) > 1
    accounts = [
        (stuck > terms / 2, Against.STANDSTILLS, expected),
        (views.blanks[:, at] | (abs(misses) > BAND), Against.SEASON, expected),
        (is_related & (miss_size > BAND), Against.OTHER_COLUMNS, z - own_miss * norms.spread),
        (is_related & (level_size > BAND), Against.OTHER_COLUMNS, z - own_level),
        (abs(forecast) > BAND, Against.LAST_VALUES, z - forecast * norms.forecast_spread),
        (in_windows.sum(axis=0) > np.maximum(terms / 2, 1), Against.WINDOWS, expected),
    ]
    holds, kinds, usuals = zip(*accounts, strict=True)
    against = np.select(holds, kinds, Against.SEASON)
    width = np.array(widths)[in_windows.argmax(axis=0)]
    return Account(
        terms,
        norms.centre + norms.scale * np.select(holds, usuals, expected),
        against.astype(float),
        np.where(against == Against.STANDSTILLS, views.standstills[:, rows], width),
        np.where(np.isnan(views.usual[:, at]), 0, norms.period),
        np.full(z.shape, norms.step),
    )


def _given_the_others(whitening: Floats, values: Floats) -> tuple[Floats, Floats]:
    """How far each value lies from what the other columns predict, and that as a z-score."""
    precision = whitening.T @ whitening
    pulls, own = precision @ values, np.diag(precision)[:, None]
    return pulls / own, np.abs(pulls) / np.sqrt(own)


def _window_weights(views: Views, at: Ints) -> Floats:
    """(views, columns, rows): how odd each column's windows are on their own."""
    columns, width = len(views.z), views.fitting(FORECAST_ROWS)
    if columns == 1:
        return np.ones((2 + len(WINDOWS), 1, len(at)))
    statistics = views.statistics / views.norms.statistic_scale
    misses = np.sqrt(window_means(views.forecast_misses**2, width))
    sample, weights = sampled(views.first, views.series.length), []
    for column in range(columns):
        found = np.array(
            [
                views.centred(misses[column], width),
                views.statistic_distances(statistics[column::columns]),
                *(views.shape_distances(w, views.z[column : column + 1]) for w in WINDOWS),
            ]
        )
        usual = quantiles(found[:, sample], 0.5).T if views.hindsight else 0
        weights.append(np.maximum(known(found[:, at]) - usual, 0) ** 2)
    return np.stack(weights, axis=1)
