"""The ways in which a row of a series can be odd, and the one score that they make."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.series import filters, seasons
from oddflow.operators.maths.series.filters import LONGEST_WINDOW, window_means
from oddflow.operators.maths.series.norms import VIEWS, Norms
from oddflow.operators.maths.series.rows import Series, known
from oddflow.operators.maths.series.shapes import nearest_windows

REACH = 4096
"""The rows on either side among which a window looks for its like."""
MOST_REMEMBERED = 2**17
FORECAST_ROWS = 8
STATISTIC_ROWS = 16

_LARGEST_Z = 1e9
_MARGIN = 3 * LONGEST_WINDOW
_BLIND_RANGE = 3
_INFINITY_SCORE = 20.0
_LEAST_BLANK_SHARE = 1e-4


class Window(NamedTuple):
    width: int
    taps: int
    """The means of this many parts describe it."""
    strides: tuple[int, int]
    reach: int = REACH


WINDOWS = (Window(16, 8, (4, 4)), Window(64, 16, (16, 2)), Window(256, 32, (64, 4)))


def remembered_rows(norms: Norms) -> int:
    """No score depends on a row further back than this."""
    seasons_back = (seasons.PEERS + 0.1) * norms.period / norms.step
    return int(min(max(seasons_back, REACH) + _MARGIN, MOST_REMEMBERED))


class Views:
    """Of the rows from `first` on. In `hindsight` a row is compared with later rows too.

    Nothing is worked out before it is asked for, so `learning` can fill in the norms step by step.
    """

    def __init__(self, series: Series, norms: Norms, first: int = 0, hindsight: bool = False):
        self.series, self.norms, self.first, self.hindsight = series, norms, first, hindsight

    @cached_property
    def blanks(self) -> Bools:
        return ~np.isfinite(self.series.values)

    @cached_property
    def measured(self) -> Floats:
        """The values in standard units, with NaN for a blank."""
        with np.errstate(over="ignore"):
            z = (self.series.values - self.norms.centre) / self.norms.scale
        return np.ascontiguousarray(np.where(self.blanks, np.nan, z.clip(-_LARGEST_Z, _LARGEST_Z)))

    @cached_property
    def z(self) -> Floats:
        return filters.filled(self.measured)

    @cached_property
    def clock(self) -> Floats:
        return self.series.clock.copy()  # Kernels are compiled for one kind of array.

    @cached_property
    def unbroken(self) -> Ints:
        return filters.unbroken_rows(self.series.times.copy(), self.measured, float(self.norms.gap))

    def fitting(self, width: int) -> int:
        """A window of at most `width` rows, of which training had a good many."""
        return int(2 ** np.floor(np.log2(min(width, max(float(self.norms.rows) / 6, 2)))))

    # The value that was expected

    @cached_property
    def level_rows(self) -> int:
        return int(min(max(float(self.norms.rows) / 10, 8), LONGEST_WINDOW))

    @cached_property
    def usual(self) -> Floats:
        """By the season and the recent level; NaN where no row compares."""
        norms = self.norms
        return seasons.expected_values(
            self.clock,
            self.z,
            max(self.first - LONGEST_WINDOW, 0),
            self.series.offset,
            float(norms.period),
            float(norms.step),
            self.level_rows,
            remembered_rows(norms) - _MARGIN,
            self.hindsight,
        )

    @cached_property
    def expected(self) -> Floats:
        """Where no row compares, anything is expected that is not far from the row before."""
        before = _shifted(self.z, 1)
        blind = self.z.clip(before - _BLIND_RANGE, before + _BLIND_RANGE)
        return np.where(np.isnan(self.usual), blind, self.usual + self.norms.bias)

    @cached_property
    def misses(self) -> Floats:
        return known(self.measured - self.expected) / self.norms.spread

    @cached_property
    def seasonal(self) -> Floats:
        return np.where(np.isnan(self.usual), _shifted(self.z, 1), self.usual)

    @cached_property
    def raw_forecast_misses(self) -> Floats:
        """NaN where the row or those just before it are not there."""
        misses = filters.forecast_misses(self.z, self.seasonal, self.norms.forecast_weights)
        is_blind = self.blanks | _shifted(self.blanks, 1) | (self.unbroken <= FORECAST_ROWS)
        return np.where(is_blind | np.isnan(self.usual), np.nan, misses)

    @cached_property
    def forecast_misses(self) -> Floats:
        return known(self.raw_forecast_misses) / self.norms.forecast_spread

    # Windows

    @cached_property
    def statistics(self) -> Floats:
        """The mean, the deviation and the mean step of each column's last few rows."""
        z, width = self.z, self.fitting(STATISTIC_ROWS)
        level, squares, steps = np.split(
            window_means(np.vstack([z, z * z, np.abs(z - _shifted(z, 1))]), width), 3
        )
        return np.vstack([level, np.sqrt(np.maximum(squares - level * level, 0) + 1e-4), steps])

    def shape_distances(self, window: Window, z: Floats) -> Floats:
        width = self.fitting(window.width)
        taps = min(window.taps if len(self.z) == 1 else 2, width)
        return self._distances(window_means(z, width // taps), window._replace(taps=taps), 2)

    def statistic_distances(self, statistics: Floats) -> Floats:
        return self._distances(statistics, Window(STATISTIC_ROWS, 1, (4, 4)), 4)

    def _distances(self, signals: Floats, window: Window, neighbours: int) -> Floats:
        width = self.fitting(window.width)
        every, step = (max(stride * width // window.width, 1) for stride in window.strides)
        strides = every, max(min(step, int(self.norms.rows) // 1024), 1)
        offset, reach, taps = self.series.offset, window.reach, window.taps
        found = nearest_windows(
            signals, self.first, offset, width, taps, strides, reach, neighbours, self.hindsight
        )
        found[self.unbroken < min(width + every - 1, LONGEST_WINDOW)] = np.nan
        return self.centred(found, width)

    def centred(self, found: Floats, width: int) -> Floats:
        """In hindsight, what was found of a window belongs to the rows around its middle."""
        if not self.hindsight:
            return found
        half = width // 2
        padded = np.append(found, np.full(width, np.nan))
        totals, counts = window_means(np.vstack([known(padded), ~np.isnan(padded)]), half)
        ahead = slice(half + half // 2, half + half // 2 + len(found))
        return totals[ahead] / np.where(counts[ahead] > 0, counts[ahead], np.nan)

    # The score

    @cached_property
    def distances(self) -> Floats:
        """(VIEWS, rows from `first` on), each in its own units. NaN where a view sees nothing."""
        norms, width = self.norms, self.fitting(FORECAST_ROWS)
        forecast = window_means(_squares(norms.forecast_whitening, self.forecast_misses), width)
        found = [
            np.sqrt(_squares(norms.miss_whitening, self.misses)),
            self.centred(np.sqrt(forecast[0]), width),
            np.sqrt(_squares(norms.whitening, self.z) * (len(self.z) > 1)),
            self.statistic_distances(self.statistics / norms.statistic_scale),
            *(self.shape_distances(window, self.z) for window in WINDOWS),
        ]
        return np.vstack(found)[:, self.first :]

    @cached_property
    def excess(self) -> Floats:
        """Each view's squared z-score, where that is positive, as its part of the squared score."""
        z = known(self.distances - self.norms.view_centre) / self.norms.view_spread
        return np.maximum(z, 0) ** 2 / VIEWS

    @cached_property
    def standstills(self) -> Floats:
        return filters.standstills(self.measured)[:, self.first :]

    @cached_property
    def stuck(self) -> Floats:
        """(columns, rows): parts of the squared score."""
        return (2 * np.log2(np.maximum(self.standstills / self.norms.standstill, 1))) ** 2

    @cached_property
    def missing(self) -> Floats:
        """Likewise. A blank is as odd as blanks are rare, and an infinity is always odd."""
        rarity = -np.log(np.maximum(self.norms.blank_share, _LEAST_BLANK_SHARE))
        is_infinite = np.isinf(self.series.values[:, self.first :])
        return np.where(is_infinite, _INFINITY_SCORE, self.blanks[:, self.first :] * rarity) ** 2

    @cached_property
    def scores(self) -> Floats:
        parts = [self.excess, self.stuck, *([self.missing] if self.blanks.any() else [])]
        return np.sqrt(sum(line for part in parts for line in part))


def _shifted(values: Floats, rows: int) -> Floats:
    """Each row gets the values of an earlier one, and the first rows keep their own."""
    return np.hstack([values[:, :rows], values[:, :-rows]])


def _squares(whitening: Floats, values: Floats) -> Floats:
    """(1, rows): squared Mahalanobis distances."""
    return sum(line * line for line in filters.multiplied(whitening, values))[None]
