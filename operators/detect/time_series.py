"""Detect Outlier (Time Series)."""

from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field

from oddflow.engine import parallel
from oddflow.engine.basis import Rows, require_rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit, trained
from oddflow.engine.errors import OddflowError, Rewire, SetParameters, counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import AnomalyModel, finite
from oddflow.engine.parameters import Count, When
from oddflow.engine.points import Floats, Points
from oddflow.engine.ports import Ports, Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.detect.series.layout import Layout, check_time
from oddflow.operators.detect.series.model import SeriesModel
from oddflow.operators.expressions.windows import series_columns
from oddflow.operators.maths.statistics import windows
from oddflow.operators.maths.statistics.combining import Aggregation, aggregate

MOST_COLUMNS = 500
_WINDOWED = When(method=("linear_regression", "z_score", "standard_deviation"))


class _Scored(NamedTuple):
    exa: Table


class DetectOutlierTimeSeries(
    Detector,
    key="detect_outlier_time_series",
    title="Detect Outlier (Time Series)",
):
    """Score each row against what its series leads one to expect.

    The role `time` says when a row happened, and `group` which series it belongs to. Without a
    time, the rows are taken to be in order and evenly spaced. The automatic method finds spikes,
    level shifts, odd shapes, stuck values and broken relations between columns, under trends and
    seasons. Its model scores later rows, looking only backwards. The other methods are
    RapidMiner's: they compare each row with a window just before it, and have no model.
    """

    method: Literal["automatic", "linear_regression", "z_score", "standard_deviation"] = "automatic"
    """Learn the series' season, shapes and noise. Or the miss of a trend line; the distance from
    the training mean in deviations; or how many times as widely the test window varies."""
    training_size: Annotated[int, Field(ge=2), _WINDOWED] = 12
    """The rows before each test window that it is compared with. Not used with `ref`."""
    test_size: Annotated[Count, _WINDOWED] = 1
    """The rows in each test window."""
    aggregation_method: Annotated[Aggregation, _WINDOWED] = "average"
    """How the columns' scores become one. The product is divided by the number of columns."""
    use_absolutes_in_aggregation: Annotated[bool, _WINDOWED] = True
    """Drop the signs first, so that higher is odder and opposite deviations do not cancel."""
    normalize_regression_scores: Annotated[bool, When(method="linear_regression")] = True
    """Divide the miss by the forecast. Turn this off for a series that comes near zero."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, in its own order, with a score for each row."]
        mod: Annotated[AnomalyModel, "Scores later rows in Apply Model. Automatic method only."]

    @property
    def ports(self) -> Ports:
        ports = self.declared_ports()
        has_model = self.method == "automatic"
        return ports if has_model else Ports(ports.inputs, {"exa": ports.outputs["exa"]})

    def plan(self, ctx: Context, exa: Schema, ref: Schema | None) -> Specs:
        specs = super().plan(ctx, exa)
        check_time(ctx, exa)
        if self.method == "automatic" and len(exa.with_role("regular")) > MOST_COLUMNS:
            ctx.error(
                f"the automatic method takes at most {MOST_COLUMNS} columns. Select fewer, or put "
                "unrelated series below each other with a `group` column."
            )
        if self.method == "standard_deviation" and self.test_size == 1:
            ctx.error(
                "a test window of one row has no deviation. Raise `test_size`.",
                SetParameters("Test as many rows as train", {"test_size": self.training_size}),
                parameter="test_size",
            )
        if self.method in ("automatic", "linear_regression") and ref is not None:
            cause = "a trend cannot be extended from another table"
            if self.method == "automatic":
                cause = "the automatic method learns from `exa`, and Apply Model scores other rows"
            ctx.error(
                f"{cause}. Unplug `ref` or change `method`.",
                SetParameters("Use z-scores", {"method": "z_score"}),
                Rewire("Unplug ref", {"ref": None}),
                parameter="method",
            )
        return {port: specs[port] for port in self.ports.outputs}

    def run(  # type: ignore[override]
        self, ctx: Context, exa: Annotated[Table, "One series, or many."], **inputs: Any
    ) -> Out:
        if self.method != "automatic":
            return cast("DetectOutlierTimeSeries.Out", _Scored(self.detect(ctx, exa, **inputs)[0]))
        require_rows(exa)
        return self.Out(*trained(ctx, exa, *SeriesModel.fit(exa, ctx)))

    def fit(
        self,
        ctx: Context,
        rows: Rows,
        ref: Annotated[Table | None, "Ordinary rows to compare every window with instead."],
    ) -> Fit:
        """By one of RapidMiner's methods."""
        check_magnitudes(rows)
        reference = None if ref is None else _reference(rows.basis.rows(ref, ctx))
        needed = self.test_size + (self.training_size if reference is None else 0)
        groups, times = series_columns(rows.table.schema)
        layout = Layout.of(rows.table, list(groups), next(iter(times), None), ctx)
        points, scores = rows.table.points(rows.basis.names), np.full(len(rows.table), np.nan)
        complete = most = 0
        for own in layout.rows:
            parallel.checkpoint()
            places = np.arange(len(own))
            places = places if rows.complete is None else places[rows.complete[own]]
            complete, most = complete + len(places), max(most, len(places))
            if len(places) >= needed:
                found = self._series_scores(
                    points.take(own[places]), places.astype(float), reference
                )
                scores[own[places[-len(found) :]]] = found
        if most < needed:
            raise OddflowError(
                f"one window takes {needed:,} complete rows, and "
                f"{'the longest series' if groups else 'the table'} has {most:,}. "
                "Lower `training_size` or `test_size`.",
                parameter="training_size",
            )
        if leading := complete - int(np.isfinite(scores).sum()):
            ctx.notice(f"{counted(leading, 'row')} before the first full window: no score.")
        return Fit(None, scores)

    def _series_scores(self, points: Points, times: Floats, reference: Points | None) -> Floats:
        def score_column(index: int) -> Floats:
            held_against = None if reference is None else reference.columns[index]
            with np.errstate(over="ignore"):
                scores = self._scores(points.columns[index], times, held_against)
            return finite(np.abs(scores) if self.use_absolutes_in_aggregation else scores)

        by_column = Points(parallel.each(score_column, range(points.d)))
        return finite(by_column.map_rows(lambda terms: aggregate(terms, self.aggregation_method)))

    def _scores(self, series: Floats, times: Floats, reference: Floats | None) -> Floats:
        training, test = self.training_size, self.test_size
        if self.method == "linear_regression":
            relative = self.normalize_regression_scores
            return windows.trend_errors(series, times, training, test, relative)
        if reference is None:
            baseline = windows.preceding_baseline(series, training, test)
        else:
            baseline, training = windows.fixed_baseline(reference), 0
        compare = windows.z_scores if self.method == "z_score" else windows.deviation_ratios
        return compare(windows.as_windows(series, training, test), baseline)


def _reference(rows: Rows) -> Points:
    if rows.points.n < 2:
        raise OddflowError("the table at `ref` needs at least 2 complete rows. Add rows to it.")
    check_magnitudes(rows)
    return rows.points
