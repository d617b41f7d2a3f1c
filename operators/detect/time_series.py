"""Detect Outlier (Time Series)."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine import parallel
from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit
from oddflow.engine.errors import OddflowError, Rewire, SetParameters, counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import finite
from oddflow.engine.parameters import Count, When
from oddflow.engine.points import Floats, Points
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.statistics import windows
from oddflow.operators.maths.statistics.combining import Aggregation, aggregate


class DetectOutlierTimeSeries(
    Detector,
    key="detect_outlier_time_series",
    title="Detect Outlier (Time Series)",
):
    """Score each row against the rows just before it.

    The rows must be in time order. Test windows are laid out backwards from the last row, and the
    first rows, which have too few before them, get an empty score. There is no model: to score
    new rows, append them to the series or wire the earlier ones to `ref`.
    """

    method: Literal["linear_regression", "z_score", "standard_deviation"] = "linear_regression"
    """The miss of a trend line; the distance from the training mean in deviations; or how many
    times as widely the test window varies."""
    training_size: Annotated[int, Field(ge=2)] = 12
    """The rows before each test window that it is compared with. Not used with `ref`."""
    test_size: Count = 1
    """The rows in each test window."""
    aggregation_method: Aggregation = "average"
    """How the columns' scores become one. The product is divided by the number of columns."""
    use_absolutes_in_aggregation: bool = True
    """Drop the signs first, so that higher is odder and opposite deviations do not cancel."""
    normalize_regression_scores: Annotated[bool, When(method="linear_regression")] = True
    """Divide the miss by the forecast. Turn this off for a series that comes near zero."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with a score for each row that has a full window."]

    def plan(self, ctx: Context, exa: Schema, ref: Schema | None) -> Specs:
        specs = super().plan(ctx, exa)
        if self.method == "standard_deviation" and self.test_size == 1:
            ctx.error(
                "a test window of one row has no deviation. Raise `test_size`.",
                SetParameters("Test as many rows as train", {"test_size": self.training_size}),
                parameter="test_size",
            )
        if self.method == "linear_regression" and ref is not None:
            ctx.error(
                "a trend cannot be extended from another table. Unplug `ref` or change `method`.",
                SetParameters("Use z-scores", {"method": "z_score"}),
                Rewire("Unplug ref", {"ref": None}),
                parameter="method",
            )
        return specs

    def run(  # type: ignore[override]
        self, ctx: Context, exa: Annotated[Table, "The series, oldest row first."], **inputs: Any
    ) -> Out:
        return self.Out(self.detect(ctx, exa, **inputs)[0])

    def fit(
        self,
        ctx: Context,
        rows: Rows,
        ref: Annotated[Table | None, "Ordinary rows to compare every window with instead."],
    ) -> Fit:
        check_magnitudes(rows)
        reference = None if ref is None else _reference(rows.basis.rows(ref, ctx))
        needed = self.test_size + (self.training_size if reference is None else 0)
        if rows.points.n < needed:
            raise OddflowError(
                f"one window takes {needed:,} complete rows, and the table has {rows.points.n:,}. "
                "Lower `training_size` or `test_size`.",
                parameter="training_size",
            )
        times = rows.keep(np.arange(float(len(rows.table))))

        def score_column(index: int) -> Floats:
            held_against = None if reference is None else reference.columns[index]
            with np.errstate(over="ignore"):
                scores = self._scores(rows.points.columns[index], times, held_against)
            return finite(np.abs(scores) if self.use_absolutes_in_aggregation else scores)

        by_column = Points(parallel.each(score_column, range(rows.points.d)))
        scores = finite(by_column.map_rows(lambda terms: aggregate(terms, self.aggregation_method)))
        if leading := rows.points.n - len(scores):
            ctx.notice(f"{counted(leading, 'row')} before the first full window: no score.")
        scores = np.concatenate([np.full(leading, np.nan), scores])
        return Fit(None, rows.spread(scores))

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
