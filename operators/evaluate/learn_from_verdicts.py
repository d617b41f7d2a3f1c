"""Learn from Verdicts."""

from dataclasses import replace
from typing import Annotated, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.detector import trained
from oddflow.engine.errors import counted
from oddflow.engine.labels import Labels, OutlierLabel, label_column, read_labels
from oddflow.engine.model import AnomalyModel, Assessment, ModelSpec, with_flags
from oddflow.engine.operator import Operator
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.scoring.bare_threshold import refuse_bare_threshold
from oddflow.operators.scoring.scores import read_scores
from oddflow.operators.scoring.verdicts.learner import Learner


class LearnFromVerdicts(
    Operator, key="learn_from_verdicts", title="Learn from Verdicts", family="evaluate"
):
    """Rank the rows again, with those like your real ones higher and your false alarms lower.

    It starts from any detector's ranking, and takes any number of labels, such as those that
    Review joins. The score becomes the log-odds that a row is real. A wild row that is like no
    false alarm stays at the top. With no labels yet, the detector's scores and model pass through.
    """

    outlier_label: OutlierLabel = None
    """The label that means anomaly. By default anomaly, 1 or true, else the rarer of two."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with its new scores."]
        mod: Annotated[AnomalyModel, "The detector with what it learned, for Apply Model."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec, past: Schema | None) -> Specs:
        refuse_bare_threshold(mod)
        label_column(exa)
        if past is not None:
            label_column(past, port="past")
        exa = exa.with_result("score")
        if mod.adds and "outlier" in mod.adds:
            exa = exa.with_result("outlier")
        complete = exa.complete and mod.adds is not None
        return {"exa": replace(exa, complete=complete), "mod": replace(mod, type=AnomalyModel)}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "Rows with a label, which is empty where they are unreviewed."],
        mod: Annotated[AnomalyModel, "The detector whose ranking to start from."],
        past: Annotated[Table | None, "More labelled rows to learn from, as Review lists them."],
    ) -> Out:
        has_labels = self._labels(ctx, exa).known.any() or past
        learner = Learner(ctx, exa, mod) if len(exa) and has_labels else None
        model, scores = self.learned(ctx, learner, exa, past) or (mod, None)
        if scores is not None:
            model = trained(ctx, exa, model, scores).mod
        return self.Out(rescored(ctx, exa, model, scores), model)

    def learned(
        self, ctx: Context, learner: Learner | None, exa: Table, past: Table | None
    ) -> tuple[AnomalyModel, Floats] | None:
        """The model and its scores, if there is anything to learn from. `exa` is the learner's
        table, with the labels as they are now."""
        if learner is None:
            return None
        examples = learner.examples(self._labels(ctx, exa))
        if past and (earlier := learner.past_examples(ctx, past, self._labels(ctx, past))):
            examples = examples.beside(earlier)
        if not (count := len(examples.real)):
            return None
        real = int(examples.real.sum())
        ctx.notice(
            f"learned from {counted(count, 'verdict')}: {real:,} real, "
            f"{counted(count - real, 'false alarm')}."
        )
        model, scores = learner.learn(examples)
        return learner.with_threshold(model, scores), scores

    def _labels(self, ctx: Context, table: Table) -> Labels:
        return read_labels(ctx, table, self.outlier_label, expect_gaps=True)


def rescored(ctx: Context, exa: Table, model: AnomalyModel, scores: Floats | None) -> Table:
    """`exa` with `scores`, or else the detector's own. Rows that were new to it stay so."""
    origin = exa.origin
    if scores is None and origin and origin.model is model and len(model.thresholds_by_group) < 2:
        scores = read_scores(exa)
    assessment = model.assess(exa, ctx) if scores is None else Assessment(scores, model.threshold)
    scored = model.with_results(exa, assessment._replace(thresholds=None), ctx)
    if origin and origin.is_new and scored.origin:
        old, (own,) = origin.surprising_rows, scored.origin.batches
        new = own._replace(is_new=True, surprising=old)
        scored = scored.with_origin(replace(scored.origin, batches=(new,)))
    return with_flags(scored, assessment, ctx)
