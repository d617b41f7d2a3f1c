"""A table as series in time, ready for the report and the editor to draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.expressions.windows import Timeline, series_columns
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags, read_scores, without_gaps
from oddflow.operators.scoring.series.bands import Band, bands
from oddflow.operators.scoring.series.incidents import Incidents, find_incidents, series_names
from oddflow.operators.scoring.series.time_axis import TimeAxis
from oddflow.operators.scoring.wording import verbatim

Span = tuple[float, float]
"""From one time to another."""

_BREAK = 10  # usual steps without a row, past which the line is not drawn across
_BAND_ROOM = 0.5  # how far past the values the axis follows their band, as a share of their range


class Strip(NamedTuple):
    """One column over a span. Rows too close to tell apart are given by their least and greatest
    value, so no spike is lost. NaN breaks a line."""

    name: str
    axis: Axis
    times: Floats
    least: Floats
    most: Floats
    band: Band | None

    @property
    def line(self) -> tuple[Floats, Floats]:
        return np.repeat(self.times, 2), np.column_stack([self.least, self.most]).ravel()

    @property
    def band_outlines(self) -> list[tuple[Floats, Floats]]:
        """The times and values round each unbroken stretch of the band."""
        if self.band is None:
            return []
        times, (_, low, high) = self.times, self.band
        return [
            (np.append(times[part], times[part][::-1]), np.append(high[part], low[part][::-1]))
            for part in unbroken(low, high)
        ]


def is_over_time(table: Table) -> bool:
    """Whether its rows are readings: scored by looking back, or plain numbers with a time."""
    if table.origin and table.origin.model and not table.origin.model.is_steady:
        return True
    kinds = {column.kind for column in table.schema.with_role("regular")}
    return bool(table.schema.with_role("time")) and "text" not in kinds


def unbroken(*values: Floats) -> list[slice]:
    """The stretches in which none of `values` is NaN."""
    edges = np.flatnonzero(np.diff(~np.isnan(values).any(axis=0), prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2).tolist()]


@dataclass(frozen=True)
class Chronicle:
    scored: Table
    table: Table
    """The same rows in the user's units."""
    clock: TimeAxis
    times: Floats
    order: Ints
    """The rows that have a time, series after series and each oldest first."""
    bounds: Ints
    """Where each series starts in `order`, and where the last ends."""
    bands: dict[str, Band]
    incidents: Incidents | None

    @classmethod
    def of(cls, scored: Table) -> Self:
        """Without a column of dates or numbers as the time, rows are counted from 1."""
        table = scored.shown()
        groups, by = series_columns(table.schema)
        line = Timeline.of(table, groups, by)
        order, series = line.rows.cast(pl.Int64).to_numpy(), line.series.cast(pl.Int64).to_numpy()
        if len(by) == 1 and table.schema[by[0]].kind in ("number", "date"):
            clock, times = TimeAxis.of(table[by[0]])
        else:
            clock, times = TimeAxis(), np.full(len(table), np.nan)
            times[order] = 1 + (np.arange(len(order)) if by else order)
        known = np.isfinite(times[order])
        order, series = order[known], series[known]
        bounds = np.flatnonzero(np.diff(series, prepend=-1, append=-2))
        incidents = None if read_flags(scored) is None else find_incidents(scored)
        return cls(scored, table, clock, times, order, bounds, bands(scored), incidents)

    @cached_property
    def signals(self) -> list[str]:
        numbers = [c.name for c in self.table.schema.with_role("regular") if c.kind == "number"]
        return [name for name in numbers if name in self.bands] or numbers

    @cached_property
    def scores(self) -> Floats:
        """With -inf where there is none."""
        if not self.table.schema.with_role("score"):
            return np.full(len(self.table), -np.inf)
        return np.nan_to_num(read_scores(self.table), nan=-np.inf)

    @cached_property
    def series_of_row(self) -> Ints:
        """-1 for a row without a time."""
        found = np.full(len(self.table), -1)
        found[self.order] = np.repeat(np.arange(len(self.bounds[1:])), np.diff(self.bounds))
        return found

    def worst_series(self) -> Ints:
        """Those with incidents first, and then by their highest score."""
        if not len(self.order):
            return self.order
        peaks = np.maximum.reduceat(self.scores[self.order], self.bounds[:-1])
        troubled = self.series_of_row[self.incidents.peak] if self.incidents else np.arange(0)
        return np.lexsort((-peaks, ~np.isin(np.arange(len(peaks)), troubled)))

    def name(self, series: int) -> str:
        """Empty if there are no groups."""
        groups, first = series_columns(self.table.schema)[0], self.order[self.bounds[[series]]]
        return verbatim(series_names(self.table.frame, groups, first)[0])

    def rows(self, series: int, span: Span | None = None, margin: int = 0) -> Ints:
        """Oldest first. `margin` adds rows from beyond each end of `span`."""
        rows = self.order[self.bounds[series] : self.bounds[series + 1]]
        if span is None:
            return rows
        times = self.times[rows]
        start, end = np.searchsorted(times, span[0]), np.searchsorted(times, span[1], "right")
        return rows[max(start - margin, 0) : end + margin]

    def span(self, series: int) -> Span:
        start, end = self.times[self.rows(series)[[0, -1]]].tolist()
        room = (end - start) / 200 or max(1, abs(start) * 1e-9)
        return start - room, end + room

    def incident_peaks(self, series: int) -> Ints:
        """The worst row of each of its incidents, in time order."""
        peaks = self.incidents.peak if self.incidents else np.arange(0)
        return np.extract(self.series_of_row[peaks] == series, peaks)

    def shaded(self, series: int, span: Span, cells: int) -> list[Span]:
        """Its incidents within `span`. Those less than a cell apart are given as one."""
        if self.incidents is None:
            return []
        starts, ends = self.times[self.incidents.first], self.times[self.incidents.last]
        own = self.series_of_row[self.incidents.peak] == series
        own &= (ends >= span[0]) & (starts <= span[1])
        starts, ends = starts[own], ends[own]
        apart = np.flatnonzero(starts[1:] - ends[:-1] > (span[1] - span[0]) / cells)
        starts, ends = np.append(starts[:1], starts[apart + 1]), np.append(ends[apart], ends[-1:])
        return list(zip(starts.clip(*span).tolist(), ends.clip(*span).tolist(), strict=True))

    def strips(
        self, names: list[str], series: int, span: Span, cells: int, among: Bools | None = None
    ) -> list[Strip]:
        """Each of `names` in at most about `cells` points. Rows not `among` count as blank."""
        rows = self.rows(series, span, margin=1)
        times = self.times[rows]
        cell = np.floor((times - span[0]) / (span[1] - span[0]) * cells)
        starts = np.flatnonzero(np.diff(cell, prepend=-np.inf))
        steps = np.diff(times)
        usual = np.median(moves) if len(moves := steps[steps > 0][:10_000]) else np.inf
        is_far = steps[starts[1:] - 1] > max(_BREAK * usual, 3 * (span[1] - span[0]) / cells)
        breaks = np.flatnonzero(is_far) + 1

        def reduced(how: np.ufunc, values: Floats) -> Floats:
            return np.insert(how.reduceat(values, starts), breaks, np.nan)

        strips = []
        for name in names:
            values = self.table[name].gather(rows).cast(pl.Float64).to_numpy()
            values = np.where(np.isfinite(values) & (among is None or among[rows]), values, np.nan)
            least, most = reduced(np.fmin, values), reduced(np.fmax, values)
            if band := self.bands.get(name):
                low, high = reduced(np.fmin, band.low[rows]), reduced(np.fmax, band.high[rows])
                band = Band(np.insert(band.expected[rows[starts]], breaks, np.nan), low, high)
            at = np.insert(times[starts], breaks, times[starts[breaks]])
            strips.append(Strip(name, _axis(least, most, band), at, least, most, band))
        return strips


def _axis(least: Floats, most: Floats, band: Band | None) -> Axis:
    """Even, so that shapes stay true."""
    values = without_gaps(np.append(least, most))
    if not len(values):
        return Axis(0, 1)
    low, high = Axis.of(values)[:2]
    if band:
        room = _BAND_ROOM * (high - low)
        low = max(np.fmin.reduce(band.low, initial=low), low - room)
        high = min(np.fmax.reduce(band.high, initial=high), high + room)
    return Axis(float(low), float(high))
