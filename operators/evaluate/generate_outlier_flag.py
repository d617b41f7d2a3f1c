"""Generate Outlier Flag."""

from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Rewire, SetParameters, Tally, counted
from oddflow.engine.labels import OutlierLabel, label_column, read_labels
from oddflow.engine.model import AnomalyModel, Assessment, ModelSpec, with_flags
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, Count, Probability, Share, When
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.schema import NUMERIC, Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.calibration import (
    cut_for_false_alarms,
    cut_for_z_score,
    rows_needed,
)
from oddflow.operators.maths.ranking.thresholds import (
    cut_for_count,
    cut_for_share,
    exact_cuts,
    f1_curve,
)
from oddflow.operators.scoring.bare_threshold import BareThreshold
from oddflow.operators.scoring.scores import (
    find_score,
    read_scores,
    require_both_classes,
    scored_by,
    without_gaps,
)

Method = Literal[
    "automatic", "contamination", "top_n", "manual", "z_score", "best_f1", "false_alarm_rate"
]


class GenerateOutlierFlag(Operator, key="generate_outlier_flag", family="evaluate"):
    """Choose a threshold, and flag the rows whose score is above it.

    Wire in the detector's model too, and the model that comes out holds preparation, clusters,
    detector and threshold: one file that flags tomorrow's rows. The threshold is fixed from then
    on, except that the automatic one of a time series follows that series' recent scores.
    Changing it here refits nothing.
    """

    method: Method = "contamination"
    """automatic: flag what stands out, which in a clean table is nothing. contamination: a share
    of the rows. top_n: a number of them. manual: those above a score. z_score: those far above the
    mean score. best_f1: what fits the labels best. false_alarm_rate: what normal rows
    seldom reach."""
    contamination_threshold: Annotated[Share, When(method="contamination")] = 0.05
    """The share of the rows to flag. Rows tied at the cut are all flagged or all spared."""
    top_n: Annotated[Count, When(method="top_n")] = 10
    """The number of rows to flag. Rows tied at the cut are all flagged or all spared."""
    manual_threshold: Annotated[float, When(method="manual")] = 1.0
    """The score above which a row is an outlier."""
    zscore_threshold: Annotated[float, Field(title="z-score threshold"), When(method="z_score")] = 3
    """How many standard deviations above the mean score the threshold lies."""
    false_alarm_rate: Annotated[Probability, When(method="false_alarm_rate")] = 0.01
    """The highest chance that a new normal row is flagged."""
    outlier_label: Annotated[OutlierLabel, When(method=("best_f1", "false_alarm_rate"))] = None
    """The label that means anomaly. By default 1 or true, else the rarer of two."""
    score_column: Annotated[str, Columns(NUMERIC)] | None = None
    """The column to cut, which takes the score role. By default the detector's score."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with a flag for each row."]
        mod: Annotated[AnomalyModel, "Flags new rows in Apply Model."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec | None, val: Schema | None) -> Specs:
        detector = mod if mod and not issubclass(mod.type, BareThreshold) else None
        if self.method == "automatic" and not detector:
            raise OddflowError(
                "the automatic method asks the detector what stands out. Wire the detector's "
                "`mod` into this step, or choose another method.",
                parameter="method",
            )
        if self.score_column:
            exa = exa.with_roles({self.score_column: "score"})
        elif detector and exa.complete and not exa.with_role("score"):
            exa = exa.with_result("score")
        find_score(exa)
        if val is not None and not detector:
            find_score(val, self.score_column, "val")
        if self.method == "best_f1":
            label_column(exa if val is None else val, port="exa" if val is None else "val")
        if val is not None and self.method == "manual":
            ctx.warn(
                "the rows at `val` have no effect, as the threshold is given.",
                Rewire("Unplug val", {"val": None}),
            )
        if val is None and self.method == "false_alarm_rate":
            ctx.warn(
                "nothing is wired to `val`, so the rate is set on the rows at `exa`. It holds for "
                "new rows only if these are normal and the detector did not learn from them."
            )
        spec = ModelSpec(BareThreshold, ("outlier",))
        if detector:
            spec = replace(detector, adds=("score", "outlier"))
        return {"exa": exa.with_result("outlier"), "mod": spec}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The scored rows. With a detector at `mod` they may be unscored."],
        mod: Annotated[AnomalyModel | None, "The detector that scores them."],
        val: Annotated[Table | None, "Held-out rows to set the threshold on, in place of `exa`."],
    ) -> Out:
        mod = None if isinstance(mod, BareThreshold) else mod
        exa = self._scored(ctx, exa, mod, "exa")
        scores = read_scores(exa)
        wording = "{count} with no score: kept with an empty flag."
        ctx.count("unscored", Tally(int(np.isnan(scores).sum()), wording))
        if self.method == "automatic" and mod and exa.origin and (following := mod.following()):
            flagged = with_flags(
                exa, Assessment(scores, following.thresholds_for(exa, scores)), ctx
            )
            return self.Out(flagged.with_origin(replace(exa.origin, model=following)), following)
        if self.method == "manual":
            threshold = self.manual_threshold
        elif val is None:
            threshold = self._threshold(ctx, exa, mod, "exa")
        else:
            threshold = self._threshold(ctx, self._scored(ctx, val, mod, "val"), mod, "val")
        flagged = BareThreshold(threshold=threshold).apply(exa, ctx)
        if mod is not None:
            return self.Out(flagged, mod.with_threshold(threshold))
        (score,) = exa.schema.with_role("score")
        own = None if score.added_as == "score" else Basis.of(exa, [score.name])
        return self.Out(flagged, BareThreshold(column=own, threshold=threshold))

    def _scored(self, ctx: Context, table: Table, mod: AnomalyModel | None, port: str) -> Table:
        if self.score_column and table.schema.find(self.score_column):
            table = table.with_roles({self.score_column: "score"})
        if mod is None:
            return table
        if table.schema.with_role("score"):
            return scored_by(mod, table, ctx, port)
        # Without the flags of any threshold that the detector has now.
        return mod.with_results(table, Assessment(mod.score(table, ctx)), ctx)

    def _threshold(self, ctx: Context, table: Table, mod: AnomalyModel | None, port: str) -> float:
        scores = read_scores(table)
        if self.method == "best_f1":
            return self._for_best_f1(ctx, table, scores, port)
        if self.method == "false_alarm_rate":
            return self._for_false_alarms(ctx, table, scores, port)
        scores = without_gaps(scores)
        if not len(scores):
            raise OddflowError(
                f"no row at `{port}` has a score to set the threshold by. Check the steps before "
                "this, or use the manual method."
            )
        if self.method == "automatic":
            assert mod is not None
            return mod.automatic_threshold(scores)
        if self.method == "z_score":
            return cut_for_z_score(scores, self.zscore_threshold)
        if self.method == "top_n":
            asked: float = min(self.top_n, len(scores))
            cut = cut_for_count(scores, self.top_n)
        else:
            asked = self.contamination_threshold * len(scores)
            cut = cut_for_share(scores, self.contamination_threshold)
        _report_tie(ctx, scores, cut, asked)
        return cut

    def _for_best_f1(self, ctx: Context, table: Table, scores: Floats, port: str) -> float:
        labels = read_labels(ctx, table, self.outlier_label)
        usable = labels.known & ~np.isnan(scores)
        scores, anomalous = scores[usable], labels.anomalous[usable]
        require_both_classes(anomalous, port)
        curve = f1_curve(scores, anomalous, exact_cuts(scores))
        ctx.notice(f"the best F1 on the rows at `{port}` is {curve.best_f1:.3f}.")
        return curve.best_cut

    def _for_false_alarms(self, ctx: Context, table: Table, scores: Floats, port: str) -> float:
        if table.schema.with_role("label"):
            labels = read_labels(ctx, table, self.outlier_label)
            scores = scores[labels.known & ~labels.anomalous]
        normal, needed = without_gaps(scores), rows_needed(self.false_alarm_rate)
        if len(normal) < needed:
            rate = np.ceil(1e6 / (len(normal) + 1)).item() / 1e6
            fix = SetParameters(f"Use a rate of {rate:g}", {"false_alarm_rate": rate})
            raise OddflowError(
                f"a false-alarm rate of {self.false_alarm_rate:g} needs {counted(needed, 'row')} "
                f"known to be normal, and `{port}` has {len(normal):,}. Hold out more rows, or "
                "raise the rate.",
                *([fix] if len(normal) else []),
                parameter="false_alarm_rate",
            )
        return cut_for_false_alarms(normal, self.false_alarm_rate)


def _report_tie(ctx: Context, scores: Floats, cut: float, asked: float) -> None:
    above = scores > cut
    flagged = int(np.count_nonzero(above))
    if abs(flagged - asked) < 1:
        return
    tie = scores[above].min() if flagged > asked else scores[~above].max()
    if (tied := np.count_nonzero(scores == tie)) > 1:
        ctx.notice(
            f"{counted(flagged, 'row')} flagged where {round(asked):,} were asked for: {tied:,} "
            f"rows tie at the score {tie:.6g}, and are all "
            f"{'flagged' if flagged > asked else 'spared'}."
        )
