"""The ways in which a row of a series can be odd, and the one score that they make."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.series import filters, seasons
from oddflow.operators.maths.series.filters import LONGEST_WINDOW, window_means
from oddflow.operators.maths.series.norms import VIEWS, Norms, forecast_lags
from oddflow.operators.maths.series.rows import Series, known, quantiles, sampled
from oddflow.operators.maths.series.shapes import nearest_windows

Value = TypeVar("Value")

REACH = 12_288
"""The rows to either side among which a window looks for its like: over a week of minutes."""
MOST_REMEMBERED = 2**17
FORECAST_ROWS = 32
STATISTIC_ROWS = 16

ODD_MISS = 3
"""In usual misses."""

POINT_VIEWS = 3
_WEIGHTS = np.array([[1, 1, 1, 1, 1, 1.5, 1.5]]).T
_KNEE = 6
_QUIETEST = 0.5
_LARGEST_Z = 1e9
_MARGIN = 4 * LONGEST_WINDOW
_BLIND_RANGE = 3
_LONG_AGO = 4
_SLOW_ROWS = 2048
_INFINITY_SCORE = 20.0
_LEAST_BLANK_SHARE, _COMMON_BLANK_SHARE = 1e-4, 0.05


class Window(NamedTuple):
    width: int
    taps: int
    """The means of this many parts describe it."""
    strides: tuple[int, int]
    reach: int = REACH


WINDOWS = (Window(64, 16, (16, 2)), Window(256, 32, (64, 4)))


def remembered_rows(norms: Norms) -> int:
    """No score depends on a row further back than this."""
    seasons_back = (seasons.PEERS + 0.1) * float(norms.period / norms.step)
    return int(min(max(seasons_back, REACH) + _MARGIN, MOST_REMEMBERED))


class _once(Generic[Value]):
    """`cached_property` without the one lock for all instances that it has in Python 3.11."""

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self._work = work

    def __get__(self, instance: object, owner: object = None) -> Value:
        value = vars(instance)[self._work.__name__] = self._work(instance)
        return value


class Views:
    """Of the rows from `first` on. In `hindsight` a row is compared with later rows too.

    Nothing is worked out before it is asked for, so `learning` can fill in the norms step by step.
    """

    def __init__(self, series: Series, norms: Norms, first: int = 0, hindsight: bool = False):
        self.series, self.norms, self.first, self.hindsight = series, norms, first, hindsight

    @_once
    def blanks(self) -> Bools:
        return ~np.isfinite(self.series.values)

    @_once
    def standardised(self) -> Floats:
        """The values in standard units, with NaN for a blank."""
        with np.errstate(over="ignore"):
            z = (self.series.values - self.norms.centre) / self.norms.scale
        return np.ascontiguousarray(np.where(self.blanks, np.nan, z.clip(-_LARGEST_Z, _LARGEST_Z)))

    @_once
    def trend(self) -> Floats:
        return self.norms.trend * ((self.series.times - self.norms.start) / self.norms.step)

    @_once
    def measured(self) -> Floats:
        return self.standardised - self.trend

    @_once
    def z(self) -> Floats:
        return filters.filled(self.measured)

    @_once
    def clock(self) -> Floats:
        return self.series.clock.copy()  # Kernels are compiled for one kind of array.

    @_once
    def unbroken(self) -> Ints:
        return filters.unbroken_rows(self.clock, self.measured, *self.norms.usual_steps)

    def fitting(self, width: int) -> int:
        """A window of at most `width` rows, of which training had a good many."""
        return int(2 ** np.floor(np.log2(min(width, max(float(self.norms.rows) / 6, 2)))))

    # The value that was expected

    @_once
    def level_rows(self) -> int:
        return int(min(max(float(self.norms.rows) / 10, 8), LONGEST_WINDOW))

    @_once
    def usual(self) -> Floats:
        """By the season and the recent level; NaN where no row compares."""
        return self._usual(1)

    def _usual(self, stretch: int) -> Floats:
        norms = self.norms
        return seasons.expected_values(
            self.clock,
            self.z,
            max(self.first - LONGEST_WINDOW, 0),
            self.series.offset,
            stretch * float(norms.period),
            float(norms.step),
            stretch * self.level_rows,
            remembered_rows(norms) - _MARGIN,
            self.hindsight,
        )

    @_once
    def expected(self) -> Floats:
        """After a shift, the way back to the earlier level is as ordinary as the new one. Where no
        row compares, so is anything that is not far from the row before."""
        norms, before = self.norms, _shifted(self.z, 1)
        back = known(self._usual(_LONG_AGO) - self.usual)
        back *= (abs(back) / (norms.spread * self.loudness) - ODD_MISS).clip(0, 1)
        usual = self.usual + norms.bias
        expected = self.z.clip(usual + np.minimum(back, 0), usual + np.maximum(back, 0))
        blind = self.z.clip(before - _BLIND_RANGE, before + _BLIND_RANGE)
        return np.where(np.isnan(usual), blind, expected)

    @_once
    def misses(self) -> Floats:
        return known(self.measured - self.expected) / (self.norms.spread * self.loudness)

    @_once
    def loudness(self) -> Floats:
        """How the noise grows with the level, as in counts and in sales. About 1 on average."""
        norms = self.norms
        return np.maximum(
            1 + norms.noise_slope * (self.seasonal + self.trend - norms.noise_level), _QUIETEST
        )

    @_once
    def seasonal(self) -> Floats:
        return np.where(np.isnan(self.usual), _shifted(self.z, 1), self.usual)

    @_once
    def lags(self) -> int:
        return int(min(forecast_lags(len(self.z)), max(float(self.norms.rows) / 20, 1)))

    @_once
    def forecast_inputs(self) -> tuple[Floats, Floats]:
        """The values and the seasonal ones, less a slow level. A forecast falls back on that, so it
        gets used to a shift in the end."""
        level = window_means(np.pad(self.z, ((0, 0), (1, 0))), _SLOW_ROWS)[:, :-1]
        return self.z - level, self.seasonal - level

    @_once
    def raw_forecast_misses(self) -> Floats:
        """NaN where the row or those just before it are not there."""
        misses = filters.forecast_misses(*self.forecast_inputs, self.norms.forecast_weights)
        is_blind = self.blanks | _shifted(self.blanks, 1) | (self.unbroken <= self.lags)
        return np.where(is_blind | np.isnan(self.usual), np.nan, misses)

    @_once
    def forecast_misses(self) -> Floats:
        return known(self.raw_forecast_misses) / (self.norms.forecast_spread * self.loudness)

    @_once
    def surprises(self) -> Floats:
        """The forecast's misses without their echoes: it is less sure after an odd value."""
        excess = np.maximum(self.forecast_misses**2 - ODD_MISS**2, 0)
        weights = -(self.norms.forecast_weights**2)
        weights[:, :3] = 0
        doubt = filters.forecast_misses(excess, excess, weights) - excess
        surprises: Floats = self.forecast_misses / np.sqrt(1 + np.maximum(doubt, 0))
        return surprises

    # The other columns

    @_once
    def relation_misses(self) -> Floats:
        """Each value less what the other columns predict, in their usual misses, weighted by how
        much of it they explain."""
        return np.where(
            self.blanks.any(axis=0), 0, filters.multiplied(self.norms.relations, self.z)
        )

    # Windows

    @_once
    def shapes(self) -> Floats:
        """What windows are cut from. A level is only odd where the series has a usual one: so a
        trend, which may bend, loses its recent level, and a random walk gives its changes."""
        shapes, trend, change = self.z, self.norms.trend, self.norms.wanders
        if trend.any():
            shapes = shapes - (trend != 0) * window_means(shapes, self.fitting(LONGEST_WINDOW))
        if change.any():
            changes = (self.z - _shifted(self.z, 1)) / np.where(change > 0, change, 1)
            shapes = np.where(change > 0, changes, shapes)
        return shapes

    @_once
    def statistics(self) -> Floats:
        """The mean, the deviation and the mean step of each column's last few rows."""
        z, width = self.shapes, self.fitting(STATISTIC_ROWS)
        level, squares, steps = np.split(
            window_means(np.vstack([z, z * z, np.abs(z - _shifted(z, 1))]), width), 3
        )
        return np.vstack([level, np.sqrt(np.maximum(squares - level * level, 0) + 1e-4), steps])

    def shape_distances(self, window: Window, z: Floats) -> Floats:
        part = self.part_rows(window)
        taps = self.fitting(window.width) // part
        return self._distances(window_means(z, part), window._replace(taps=taps), 2)

    def part_rows(self, window: Window) -> int:
        return max(self.fitting(window.width) // (window.taps if len(self.z) == 1 else 2), 1)

    def statistic_distances(self, statistics: Floats) -> Floats:
        return self._distances(statistics, Window(STATISTIC_ROWS, 1, (4, 8), REACH // 3), 4)

    def _distances(self, signals: Floats, window: Window, neighbours: int) -> Floats:
        width = self.fitting(window.width)
        every, step = (max(stride * width // window.width, 1) for stride in window.strides)
        every = every if self.hindsight else max(every // 2, 1)  # so that no alarm comes late
        strides = every, max(min(step, int(self.norms.rows) // 1024), 1)
        offset, reach, taps = self.series.offset, window.reach, window.taps
        found = nearest_windows(
            np.ascontiguousarray(signals),
            self.first,
            offset,
            width,
            taps,
            strides,
            reach,
            neighbours,
            self.hindsight,
        )
        found[self.unbroken < width + every - 1] = np.nan
        return self.centred(found, width)

    def centred(self, found: Floats, width: int) -> Floats:
        """In hindsight, a row gets the mean of all the windows that hold it."""
        if not self.hindsight:
            return found
        is_known = ~np.isnan(found)
        if not is_known.any():
            return found
        # One that cannot be measured counts as usual, or the rows at an edge would rest on a few.
        usual = quantiles(found[None, sampled(0, len(found))], 0.5).item()
        padded = np.append(np.where(is_known, found, usual), np.full(width - 1, usual))
        means: Floats = window_means(padded[None], width)[0, width - 1 :]
        return means

    # The score

    @_once
    def distances(self) -> Floats:
        """(VIEWS, rows from `first` on), each in its own units. NaN where a view sees nothing."""
        norms, width = self.norms, self.fitting(FORECAST_ROWS)
        forecast = window_means(_squares(norms.forecast_whitening, self.forecast_misses), width)
        found = [
            np.sqrt(_squares(norms.miss_whitening, self.misses)),
            np.sqrt(_squares(norms.forecast_whitening, self.surprises)),
            np.sqrt(_total(self.relation_misses**2)),
            self.centred(np.sqrt(forecast[0]), width),
            self.statistic_distances(self.statistics / norms.statistic_scale),
            *(self.shape_distances(window, self.shapes) for window in WINDOWS),
        ]
        return np.vstack(found)[:, self.first :]

    @_once
    def excess(self) -> Floats:
        """Each view's squared z-score, where that is positive, as its part of the squared score."""
        z = known(self.distances - self.norms.view_centre) / self.norms.view_spread
        # A window stays odd for as long as it holds a spike, and must not outrank the next spike.
        z[POINT_VIEWS:] = _KNEE * np.arcsinh(z[POINT_VIEWS:] / _KNEE)
        excess: Floats = (_WEIGHTS * np.maximum(z, 0)) ** 2 / VIEWS
        return excess

    @_once
    def standstills(self) -> Floats:
        """The rows in a row that have each row's value: so far, or in hindsight all of them."""
        runs = filters.standstills(self.standardised)
        if self.hindsight:
            to_come = filters.standstills(self.standardised[:, ::-1].copy())[:, ::-1] - 1
            runs = np.minimum(runs + to_come * (runs > 1), LONGEST_WINDOW)
        return runs[:, self.first :]

    @_once
    def stuck(self) -> Floats:
        """(columns, rows): parts of the squared score."""
        doublings: Floats = np.log2(np.maximum(self.standstills / self.norms.standstill, 1))
        return (2 * doublings) ** 2

    @_once
    def missing(self) -> Floats:
        """Likewise. A blank is as odd as blanks are rare, and an infinity is always odd."""
        share = np.maximum(self.norms.blank_share, _LEAST_BLANK_SHARE)
        rarity = np.maximum(2 * np.log(_COMMON_BLANK_SHARE / share), 1)
        is_infinite = np.isinf(self.series.values[:, self.first :])
        return np.where(is_infinite, _INFINITY_SCORE, self.blanks[:, self.first :] * rarity) ** 2

    @_once
    def own_scores(self) -> Floats:
        """Without the windows."""
        blanks = self.missing if self.blanks.any() else ()
        return np.sqrt(_total((*self.excess[:POINT_VIEWS], *self.stuck, *blanks)))

    @_once
    def scores(self) -> Floats:
        return np.sqrt(_total((self.own_scores**2, *self.excess[POINT_VIEWS:])))


def _total(lines: Iterable[Floats]) -> Floats:
    """In their order. NumPy's sum takes another for a single row, and so rounds differently."""
    return reduce(np.add, lines)


def _shifted(values: NDArray[Any], rows: int) -> NDArray[Any]:
    """Each row gets the values of an earlier one, and the first rows keep their own."""
    return np.hstack([values[:, :rows], values[:, :-rows]])


def _squares(whitening: Floats, values: Floats) -> Floats:
    """(1, rows): squared Mahalanobis distances."""
    return _total(filters.multiplied(whitening, values) ** 2)[None]
