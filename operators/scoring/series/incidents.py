"""Flagged rows merged into incidents, for Group Incidents, the command line, report and editor."""

from collections.abc import Collection, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.labels import Labels
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text, key_frame
from oddflow.operators.expressions.groups import AS_SHOWN, group_names
from oddflow.operators.expressions.windows import Timeline, series_columns
from oddflow.operators.scoring.reasons import causes, has_reasons, in_words
from oddflow.operators.scoring.scores import read_flags, read_scores

_PATIENCE = 2
"""An incident of n flagged rows outlasts this many times √n quiet steps."""
_REASONS = 3


class Incidents(NamedTuple):
    """Places in a table, with an entry for each incident in the order that they began."""

    first: Ints
    last: Ints
    peak: Ints
    """The flagged row with the highest score."""
    size: Ints
    """How many of its rows are flagged."""
    of_row: Ints
    """For each row of the table, its incident; -1 if it is not flagged."""


class Clock(NamedTuple):
    """A table's rows, series after series and each in time order. A row with no time comes last,
    as a series of its own."""

    rows: Ints
    series: Ints
    steps: Floats
    """The time of each, in its series' usual steps. Without times to subtract, a row is a step."""

    @classmethod
    def of(cls, table: Table) -> "Clock":
        groups, times = series_columns(table.schema)
        line = Timeline.of(table, groups, times)
        steps = pl.int_range(pl.len())
        frame = pl.DataFrame({"series": line.series.cast(pl.Int64)})
        if len(times) == 1 and table.schema[times[0]].kind in ("number", "date"):
            frame = frame.with_columns(time=table[times[0]].gather(line.rows))
            time = pl.col("time").to_physical().cast(pl.Float64)
            passed = pl.when(pl.col("series").diff() == 0).then(time.diff())
            frame = frame.with_columns(passed=pl.when(passed > 0, passed.is_finite()).then(passed))
            usual = pl.col("passed").quantile(0.5, "lower").over("series")
            steps = (pl.col("passed") / usual).fill_null(0).cum_sum()
        timeless = np.ones(len(table), bool)
        timeless[line.rows] = False
        rest = np.flatnonzero(timeless)
        return cls(
            np.append(line.rows, rest).astype(np.int64),
            np.append(frame["series"], len(table) + rest),
            np.append(frame.select(steps).to_series(), np.zeros(len(rest))),
        )


def find_incidents(flagged: Table, max_gap: int | None = None) -> Incidents:
    """Merge the flagged rows of each series that are at most `max_gap` quiet steps apart.

    By default the gap grows with the incident: a fault that flickers for an hour is one incident,
    while two spikes a few steps apart are two. It rests on earlier rows alone, so later ones can
    extend an incident but never join two.
    """
    return _along(Clock.of(flagged.shown()), flagged, max_gap)


def _along(clock: Clock, flagged: Table, max_gap: int | None = None) -> Incidents:
    flags, table = read_flags(flagged), flagged.shown()
    assert flags is not None
    marked = flags[clock.rows]
    rows, series, steps = clock.rows[marked], clock.series[marked], clock.steps[marked]
    quiet = np.diff(steps, prepend=-np.inf).round() - 1
    quiet[np.flatnonzero(np.diff(series)) + 1] = np.inf
    starts = _starts(quiet) if max_gap is None else np.flatnonzero(quiet > max_gap)
    sizes = np.diff(starts, append=len(rows))
    number = np.repeat(np.arange(len(starts)), sizes)
    peaks = rows[np.lexsort((-_scores(table)[rows], number))[starts]]
    order = _by_time(table, rows[starts])
    of_row = np.full(len(table), -1)
    of_row[rows] = np.argsort(order)[number]
    first, last = rows[starts], rows[starts + sizes - 1]
    return Incidents(first[order], last[order], peaks[order], sizes[order], of_row)


def incident_table(flagged: Table, incidents: Incidents) -> pl.DataFrame:
    """`series`, `start`, `end`, `peak`, `peak_at`, `count` and `reason`, a row for each incident.

    Without a time column, times are row numbers from 1.
    """
    table = flagged.shown()
    groups, times = series_columns(table.schema)

    def when(rows: Ints) -> pl.Series:
        if len(times) == 1:
            return table[times[0]].gather(rows)
        return _joined(table.frame, times, rows) if times else pl.Series(rows + 1)

    nothing = pl.Series(dtype=pl.String).clear(len(incidents.peak))
    reasons = nothing
    if len(incidents.peak) and has_reasons(flagged):
        words = [in_words(own) or None for own in causes(flagged, incidents.peak, _REASONS)]
        reasons = pl.Series(words, dtype=pl.String)
    return pl.DataFrame(
        {
            "series": series_names(table.frame, groups, incidents.first) if groups else nothing,
            "start": when(incidents.first),
            "end": when(incidents.last),
            "peak": pl.Series(_scores(table)[incidents.peak], nan_to_null=True),
            "peak_at": when(incidents.peak),
            "count": incidents.size,
            "reason": reasons,
        }
    )


def lists_incidents(columns: Collection[str]) -> bool:
    """Whether these are the columns of an `incident_table`, and not of data with its own spans."""
    return {"start", "end", "peak_at"} <= set(columns)


def series_names(frame: pl.DataFrame, groups: Sequence[str], rows: Ints) -> pl.Series:
    """Such as "web, disk 2", for each of `rows`. Empty if there are no groups."""
    keys = [frame[name].gather(rows) for name in groups]
    return group_names(keys, len(rows)).str.replace_many(AS_SHOWN)


class Catches(NamedTuple):
    """How the flags did on whole incidents. One flag catches an incident, but earns its other rows
    nothing: that "point adjustment" makes random scores look good (Kim and others, 2022)."""

    incidents: int
    """The runs of anomalous rows."""
    incidents_caught: int
    false_incidents: int
    """Those found that flag normal rows and no anomalous one."""
    delay: float | None
    """The mean number of rows from the start of a caught incident to its first flag."""

    @classmethod
    def of(cls, flagged: Table, labels: Labels) -> "Catches":
        clock = Clock.of(flagged.shown())
        found = _along(clock, flagged).of_row
        judged = (labels.known | labels.anomalous)[clock.rows]
        rows, series = clock.rows[judged], clock.series[judged]
        anomalous, found = labels.anomalous[rows], found[rows]
        continues = np.append(False, anomalous[:-1] & (np.diff(series) == 0))
        starts = np.flatnonzero(anomalous & ~continues)
        hits = np.flatnonzero(anomalous & (found >= 0))
        caught, first = np.unique(np.searchsorted(starts, hits, "right") - 1, return_index=True)
        false = np.setdiff1d(found[found >= 0], found[hits])
        delay = float(np.mean(hits[first] - starts[caught])) if len(caught) else None
        return cls(len(starts), len(caught), len(false), delay)


def worst_incidents(listed: pl.DataFrame, count: int) -> pl.DataFrame:
    """Of an `incident_table`. One without a score, such as a blank, comes first."""
    return listed.sort("peak", descending=True, maintain_order=True).head(count)


def _starts(quiet: Floats) -> Ints:
    """Which flagged rows begin an incident, given the quiet steps before each."""
    starts: list[int] = []
    candidates = np.flatnonzero(quiet > _PATIENCE)
    for place, gap in zip(candidates.tolist(), quiet[candidates].tolist(), strict=True):
        if not starts or gap > _PATIENCE * sqrt(place - starts[-1]):
            starts.append(place)
    return np.array(starts, np.int64)


def _scores(table: Table) -> Floats:
    return read_scores(table) if table.schema.with_role("score") else np.full(len(table), np.nan)


def _by_time(table: Table, rows: Ints) -> Ints:
    """The order of `rows` in time, whatever their series. Those with no time come last."""
    times = key_frame(table, series_columns(table.schema)[1])
    keys = pl.DataFrame([*(time.gather(rows) for time in times), pl.Series("row", rows)])
    order = keys.select(pl.arg_sort_by(keys.columns, nulls_last=True))
    return order.to_series().cast(pl.Int64).to_numpy()


def _joined(frame: pl.DataFrame, names: Sequence[str], rows: Ints) -> pl.Series:
    parts = [as_text(frame[name].gather(rows)) for name in names]
    return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
