"""Each column's part in the score of a row of a series, and what it was held against."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.filters import window_means
from oddflow.operators.maths.series.rows import known, quantiles, sampled
from oddflow.operators.maths.series.views import (
    FORECAST_ROWS,
    ODD_MISS,
    POINT_VIEWS,
    STATISTIC_ROWS,
    WINDOWS,
    Views,
)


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
    expected = np.where(np.isnan(views.usual[:, at]), np.nan, views.expected[:, at])
    reach = ODD_MISS * norms.spread * views.loudness[:, at]
    return _in_own_units(views, np.array([expected, expected - reach, expected + reach]), at)


def account(views: Views, rows: Ints) -> Account:
    norms, at = views.norms, rows + views.first
    z, misses, surprises = views.z[:, at], views.misses[:, at], views.surprises[:, at]
    own_miss, miss_size = _given_the_others(norms.miss_whitening, misses)
    surprise_size = _given_the_others(norms.forecast_whitening, surprises)[1]
    relation = views.relation_misses[:, at]
    points = (miss_size**2, surprise_size**2, relation**2)
    weights = np.array([*points, *_window_weights(views, at)]) + 1e-12
    parts = views.excess[:, None, rows] * weights / weights.sum(axis=1, keepdims=True)
    stuck, in_windows = views.stuck[:, rows], parts[POINT_VIEWS:]
    terms = parts.sum(axis=0) + stuck + views.missing[:, rows]

    expected, loudness = views.expected[:, at], views.loudness[:, at]
    given_misses = z - own_miss * norms.spread * loudness
    given_levels = z - relation / np.maximum(np.diag(norms.relations), 1e-12)[:, None]
    forecast = z - known(views.raw_forecast_misses[:, at])
    earlier = views.forecast_misses[:, np.maximum(at - 1, 0)]
    is_sudden = (abs(surprises) > ODD_MISS) & (abs(surprises - earlier) > ODD_MISS)
    accounts = [  # The plainest one that is true comes first.
        (stuck > terms / 2, Against.STANDSTILLS, expected),
        (views.blanks[:, at] | (abs(misses) > ODD_MISS), Against.SEASON, expected),
        (abs(relation) > ODD_MISS, Against.OTHER_COLUMNS, given_levels),
        (miss_size > ODD_MISS, Against.OTHER_COLUMNS, given_misses),
        (is_sudden, Against.LAST_VALUES, forecast),
        (in_windows.sum(axis=0) > np.maximum(terms / 2, 1), Against.WINDOWS, expected),
    ]
    holds, kinds, usuals = zip(*accounts, strict=True)
    against = np.select(holds, kinds, Against.SEASON)
    widths = (FORECAST_ROWS, STATISTIC_ROWS, *(window.width for window in WINDOWS))
    width = np.array([views.fitting(width) for width in widths])[in_windows.argmax(axis=0)]
    is_blind = np.isnan(views.usual[:, at]) & (against == Against.SEASON)
    return Account(
        terms,
        _in_own_units(views, np.where(is_blind, np.nan, np.select(holds, usuals, expected)), at),
        against.astype(float),
        np.where(against == Against.STANDSTILLS, views.standstills[:, rows], width),
        np.full(z.shape, norms.period),
        np.full(z.shape, norms.step),
    )


def _in_own_units(views: Views, z: Floats, at: Ints) -> Floats:
    norms = views.norms
    with np.errstate(over="ignore"):
        return norms.centre + norms.scale * (z + views.trend[:, at])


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
                *(views.shape_distances(w, views.shapes[column : column + 1]) for w in WINDOWS),
            ]
        )
        usual = quantiles(found[:, sample], 0.5).T if views.hindsight else 0
        weights.append(np.maximum(known(found[:, at]) - usual, 0) ** 2)
    return np.stack(weights, axis=1)
