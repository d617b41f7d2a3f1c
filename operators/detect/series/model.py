"""A model that knows each series' norms and last rows, and carries on from them."""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine import parallel
from oddflow.engine.basis import Basis, with_own_values
from oddflow.engine.context import Context, silent
from oddflow.engine.errors import MOST_NAMES, OddflowError, Tally, listed
from oddflow.engine.explanation import Bands, Explanation, Reason
from oddflow.engine.model import AnomalyModel, Assessment
from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Shape
from oddflow.engine.table import Table
from oddflow.engine.watching.attendance import Attendance, patience
from oddflow.engine.watching.raw_rows import RawRows
from oddflow.operators.detect.series import wording
from oddflow.operators.detect.series.layout import Layout, series_name
from oddflow.operators.detect.series.state import Tracks
from oddflow.operators.maths.series import accounts
from oddflow.operators.maths.series.alarms import LEAST_THRESHOLD
from oddflow.operators.maths.series.learning import LEAST_ROWS
from oddflow.operators.maths.series.norms import Norms
from oddflow.operators.maths.series.rows import Series
from oddflow.operators.maths.series.tracks import HEAD, Track, Visit, carried_on, revisit, trained
from oddflow.operators.maths.series.views import Views

_TOO_SHORT = (
    f"{{count}} of a series with fewer than {LEAST_ROWS} rows to learn from{{subject}}: kept with "
    "an empty score."
)


def _in_hindsight(table: Table, basis: Basis, layout: Layout) -> tuple[list[Track], Floats, Floats]:
    columns = table.points(basis.names).columns
    each = [layout.series(number, columns) for number in range(len(layout.keys))]
    return _placed(parallel.anywhere(trained, each), layout, len(table))


def _placed(
    each: Iterable[tuple[Track, Floats, Floats]], layout: Layout, length: int
) -> tuple[list[Track], Floats, Floats]:
    """The series' tracks, and their scores and thresholds in the order of the table."""
    tracks, (scores, thresholds) = [], np.full((2, length), np.nan)
    for rows, found in zip(layout.rows, each, strict=True):
        track, scores[rows], thresholds[rows] = found
        tracks.append(track)
    return tracks, scores, thresholds


def _carried_on(job: tuple[Track, Series]) -> tuple[Track, Floats, Floats]:
    return carried_on(*job)


class SeriesModel(AnomalyModel, kind="detect_outlier_time_series"):
    keeps_rows: ClassVar[bool] = True

    basis: Basis
    groups: Basis
    time: Basis
    """One column, or none if the rows come in order and evenly spaced."""
    series: Annotated[tuple[str, ...], Shape("series")]
    norms: Annotated[Floats, Shape("series", "norms")]
    lengths: Annotated[Ints, Shape("series", least=0)]
    """How many of `last_rows` are of each series."""
    offsets: Annotated[Ints, Shape("series", least=0)]
    last_rows: Annotated[Floats, Shape("lines", "rows", finite=False)]
    training_rows: int
    follows_scores: bool = False
    """`threshold` is then only the least that a series' own threshold can be."""

    @classmethod
    def fit(cls, table: Table, ctx: Context) -> tuple[Self, Floats]:
        """The model, and the scores of its training rows in hindsight."""
        basis = Basis.of(table)
        groups, time = (
            Basis.of(table, [column.name for column in table.schema.with_role(role)])
            for role in ("group", "time")
        )
        layout = _layout(table, groups, time, ctx)
        columns = table.points(basis.names).columns
        if not any(np.isfinite(column).any() for column in columns):
            raise OddflowError(
                f"there are no values in {listed(basis.names)}. Check the steps before this."
            )
        tracks, scores, thresholds = _in_hindsight(table, basis, layout)
        if not any(track.norms.any() for track in tracks):
            advice = f"Check that {listed(groups.names)} should have the role `group`."
            raise OddflowError(
                f"a series needs at least {LEAST_ROWS} rows to learn from, and the longest has "
                f"{max((track.length for track in tracks), default=0)}. "
                + (advice if groups.names else "Add rows, or use Detect Outlier (Automatic).")
            )
        _count_unscored(ctx, layout, scores)
        model = cls(
            basis=basis,
            groups=groups,
            time=time,
            series=tuple(layout.keys),
            norms=np.array([track.norms for track in tracks]),
            lengths=np.array([track.rows.shape[1] for track in tracks]),
            offsets=np.array([track.offset for track in tracks]),
            last_rows=np.hstack([track.rows for track in tracks]),
            training_rows=len(table),
        )
        model._hindsight[model._checksum(table, layout)] = scores, thresholds
        return model, scores

    def dimensions(self) -> dict[str, int]:
        columns = len(self.basis.columns)
        return {"lines": HEAD + columns, "norms": Norms.size(columns)}

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if sum(self.lengths.tolist()) != self.last_rows.shape[1] or len(self.time.columns) > 1:
            raise ValueError("the rows do not fit the series")
        return self

    def raw_rows(self, table: Table) -> RawRows:
        """Only the values: a new time or a new series is no surprise."""
        fits = {fitted.fit for fitted in self.preparation}
        return RawRows.of(table, self.basis.raw_columns, fits)

    def attendance(self, table: Table) -> Attendance | None:
        if not (self.groups.columns and self.time.columns):
            return None
        layout = self._prepared(table, silent())[1]
        assert layout.times is not None
        series = zip(map(series_name, layout.keys), layout.rows, strict=True)
        start = min((layout.times[rows[0]] for rows in layout.rows), default=np.inf)
        return Attendance(self._patience, start, {key: layout.times[r[-1]] for key, r in series})

    @cached_property
    def _patience(self) -> dict[str, float]:
        return patience({series_name(key): self._trained_track(key).rows[0] for key in self.series})

    # Thresholds

    def with_threshold(self, threshold: float | None) -> Self:
        return self.model_copy(update={"threshold": threshold, "follows_scores": False})

    def following(self) -> Self:
        return self.model_copy(update={"threshold": LEAST_THRESHOLD, "follows_scores": True})

    def thresholds_for(self, table: Table, scores: Floats) -> float | Floats | None:
        if not self.follows_scores:
            return self.threshold

        def thresholds(rows: Table, ctx: Context) -> dict[str, Floats]:
            return {"": np.asarray(self.assess(rows, ctx).thresholds)}

        origin = table.origin
        if origin and origin.model and self.scores_like(origin.model):
            return origin.by_row(thresholds)[""]
        return thresholds(table, silent())[""]

    # Scores and reasons

    def score(self, table: Table, ctx: Context) -> Floats:
        return self.assess(table, ctx).scores

    def assess(self, table: Table, ctx: Context) -> Assessment:
        table, layout = self._prepared(table, ctx)
        known = None if ctx.memory else self._hindsight.get(self._checksum(table, layout))
        scores, thresholds = known or self._assessed(table, layout, ctx)
        _count_unscored(ctx, layout, scores)
        return Assessment(scores, thresholds if self.follows_scores else self.threshold)

    def _assessed(self, table: Table, layout: Layout, ctx: Context) -> tuple[Floats, Floats]:
        if self._is_training(table, layout, ctx):
            return _in_hindsight(table, self.basis, layout)[1:]
        tracks = self._tracks(ctx)
        new = [key for key in tracks.unseen(layout.keys) if key not in self._places]
        names = tuple(map(series_name, new[:MOST_NAMES]))
        wording = "{count} not seen before ({names}): learned as the rows come."
        ctx.count("new_series", Tally(len(new), wording, names=names, noun="group"))
        columns = table.points(self.basis.names).columns
        jobs = [
            (track, layout.series(number, columns, track.length))
            for number, track in enumerate(tracks.of(layout.keys))
        ]
        done = parallel.anywhere(_carried_on, jobs)
        after, scores, thresholds = _placed(done, layout, len(table))
        tracks.keep(dict(zip(layout.keys, after, strict=True)))
        return scores, thresholds

    @cached_property
    def _hindsight(self) -> dict[int, tuple[Floats, Floats]]:
        """The training rows' scores and thresholds by their checksum, so that the flag step need
        not work them out again. It is not stored."""
        return {}

    def _checksum(self, table: Table, layout: Layout) -> int:
        columns = table.points(self.basis.names).columns
        times = [] if layout.times is None else [layout.times]
        checksum = len(layout.rows)
        for values in (*columns, *times, *layout.rows):
            checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
        return checksum

    def explain(self, table: Table, ctx: Context) -> Explanation:
        return self.explain_rows(table, np.arange(len(table)), ctx)

    def explain_rows(self, table: Table, rows: Ints, ctx: Context) -> Explanation:
        table, layout = self._prepared(table, ctx)
        parts = len(accounts.Account._fields)
        found = self._for_rows(table, layout, rows, ctx, accounts.account, parts)
        clock = layout.clock[rows] if layout.is_dated and layout.clock is not None else None
        shown = table.take(rows)
        reasons = {
            name: wording.reason(shown[name], accounts.Account(*found[:, at]), clock)
            for at, name in enumerate(self.basis.names)
        }
        told = with_own_values(self.basis.trace_back(reasons), shown).items()
        return {name: own._replace(value=wording.blanks_emptied(own.value)) for name, own in told}

    def bands(self, table: Table, ctx: Context) -> Bands:
        table, layout = self._prepared(table, ctx)
        found = self._for_rows(table, layout, np.arange(len(table)), ctx, accounts.band, 3)

        def in_own_units(lines: Floats) -> dict[str, Floats]:
            reasons = {
                name: Reason(np.ones(len(table)), table[name], pl.Series(line, nan_to_null=True))
                for name, line in zip(self.basis.names, lines, strict=True)
            }
            traced = self.basis.trace_back(reasons).items()
            return {
                n: r.usual.cast(float).to_numpy() for n, r in traced if r.usual.dtype.is_float()
            }

        lines = [in_own_units(part) for part in found]
        return {name: np.array([line[name] for line in lines]) for name in lines[0]}

    def _for_rows(
        self,
        table: Table,
        layout: Layout,
        rows: Ints,
        ctx: Context,
        describe: Callable[[Views, Ints], Any],
        parts: int,
    ) -> Floats:
        """(parts, columns, rows): what `describe` says of `rows`; NaN where they have no score."""
        wanted, places = np.unique(rows, return_inverse=True)
        slots = np.full(len(table), -1)
        slots[wanted] = np.arange(len(wanted))
        found = np.full((parts, len(self.basis.columns), len(wanted)), np.nan)

        is_training = self._is_training(table, layout, ctx)
        columns = table.points(self.basis.names).columns
        numbers = [number for number, own in enumerate(layout.rows) if slots[own].max() >= 0]
        tracks = self._tracks(ctx).of([layout.keys[number] for number in numbers])

        def work(job: tuple[int, Track]) -> None:
            number, track = job
            own = slots[layout.rows[number]]

            def show(views: Views, given: Ints, at: Ints) -> None:
                found[:, :, own[given]] = describe(views, at)

            visit = Visit(np.flatnonzero(own >= 0), show)
            if is_training:
                revisit(layout.series(number, columns), visit)
            else:
                carried_on(track, layout.series(number, columns, track.length), visit)

        parallel.each(work, zip(numbers, tracks, strict=True))
        return found[:, :, places]

    def _tracks(self, ctx: Context) -> Tracks:
        return Tracks(self._trained_track, len(self.basis.columns), ctx.memory, self._name)

    def _prepared(self, table: Table, ctx: Context) -> tuple[Table, Layout]:
        for basis in (self.groups, self.time, self.basis):
            table = basis.prepare(table, ctx) if basis.columns else table
        return table, _layout(table, self.groups, self.time, ctx)

    def _is_training(self, table: Table, layout: Layout, ctx: Context) -> bool:
        """Whether these are the training rows again, as when their reasons are asked for. They are
        then seen in hindsight, as at first. Rows that a scorer brings are always new."""
        if ctx.memory or len(table) != self.training_rows or tuple(layout.keys) != self.series:
            return False
        columns = table.points(self.basis.names).columns
        for rows, key in zip(layout.rows, self.series, strict=True):
            track = self._trained_track(key)
            last = np.array([column[rows[-1]] for column in columns])[:, None]
            is_alike = np.isclose(last, track.rows[HEAD:], 1e-9, 0, equal_nan=True).all(axis=0)
            time = track.length - 1 if layout.times is None else layout.times[rows[-1]]
            if not (is_alike & np.isclose(track.rows[0], time, 1e-15, 0)).any():
                return False
        return True

    def _trained_track(self, key: str) -> Track:
        if (at := self._places.get(key)) is None:
            return Track.empty(len(self.basis.columns))
        rows = self.last_rows[:, self._stops[at] - self.lengths[at] : self._stops[at]]
        return Track(rows, int(self.offsets[at]), self.norms[at])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.series)}

    @cached_property
    def _stops(self) -> Ints:
        return np.cumsum(self.lengths)

    @cached_property
    def _name(self) -> str:
        """In a scorer's memory, which another such model may share."""
        return f"series {hashlib.sha256(self.norms.tobytes()).hexdigest()[:16]}"


def _layout(table: Table, groups: Basis, time: Basis, ctx: Context) -> Layout:
    return Layout.of(table, groups.names, next(iter(time.names), None), ctx)


def _count_unscored(ctx: Context, layout: Layout, scores: Floats) -> None:
    if np.isnan(scores).any():
        counts = [int(np.isnan(scores[rows]).sum()) for rows in layout.rows]
        names = [series_name(key) for key, count in zip(layout.keys, counts, strict=True) if count]
        wording = _TOO_SHORT.replace("{subject}", " ({names})" if any(layout.keys) else "")
        ctx.count("short_series", Tally(sum(counts), wording, names=tuple(names[:MOST_NAMES])))
