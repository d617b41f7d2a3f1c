"""Cross Validation."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.checking.composite import Composite, Job
from oddflow.engine.context import Context, silent
from oddflow.engine.detector import planned
from oddflow.engine.errors import OddflowError, StepFailed, counted
from oddflow.engine.labels import Labels, OutlierLabel, label_column, read_labels
from oddflow.engine.model import AnomalyModel
from oddflow.engine.parameters import Seed, When
from oddflow.engine.points import Ints
from oddflow.engine.ports import Ports, Specs
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.table import Table
from oddflow.operators.evaluate.evaluate import Evaluate
from oddflow.operators.scoring.performance import Performance
from oddflow.operators.scoring.scores import read_flags

_TOTALS = "^((true|false)_(posi|nega)tives|rows|anomalies|flagged)$"


class CrossValidation(Composite, key="cross_validation"):
    """Measure a detector and its threshold on rows that they did not learn from.

    The body takes training rows as its input `exa`, and gives an anomaly model as its output
    `mod`. It runs once for each fold, which is held out and scored. Put Normalize and Generate
    Outlier Flag inside, so that they do not see the held-out rows either. Without labels, it
    tells what share of new rows the threshold would flag.
    """

    folds: Annotated[int, Field(ge=2, le=100)] = 5
    """How many parts the rows are divided into."""
    train_on: Literal["all", "normal"] = "all"
    """With `normal`, the body gets only the rows that are labelled normal."""
    shuffle: bool = True
    """Draw the folds at random, each with its share of the anomalies. Otherwise they are one
    stretch of rows after another. Rows with a `time` role always go in stretches of time."""
    outlier_label: OutlierLabel = None
    """The label that means anomaly. By default 1 or true, else the rarer of two."""
    seed: Annotated[Seed | None, When(shuffle=True)] = None
    """Decides the draw. By default, the seed of the process."""

    class Out(NamedTuple):
        exa: Annotated[Table, "Each row, scored by the model that did not learn from it."]
        per: Annotated[Performance, "The means of the folds' rates, and the sums of their counts."]
        by_fold: Annotated[Performance, "The metrics of each fold."]
        mod: Annotated[AnomalyModel, "The body's model, trained once more with no fold held out."]

    @property
    def ports(self) -> Ports:
        return self.declared_ports()

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        self.refuse_writers(ctx)
        if dict(self.body.process.inputs) != {"exa": "exa"}:
            ctx.error("the body takes the training rows: give it `inputs: {exa: exa}`.")
        if self.train_on == "normal":
            label_column(exa)
        model = self.body_detector()
        scored = planned(exa, model.type, *model.adds)["exa"] if model.adds else UNKNOWN
        return {"exa": scored, "mod": model}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows, best with a label."]) -> Out:
        if len(exa) < self.folds:
            raise OddflowError(f"the table has only {counted(len(exa), 'row')}. Lower `folds`.")
        labels = (
            read_labels(ctx, exa, self.outlier_label) if exa.schema.with_role("label") else None
        )
        fold = self._draw(ctx, exa, labels)
        usable = labels.known & ~labels.anomalous if labels and self.train_on == "normal" else True
        names = [*(f"fold {number + 1}" for number in range(self.folds)), "all folds"]
        jobs = [
            Job({"exa": exa.take(usable & (fold != number))}, label=name)
            for number, name in enumerate(names)
        ]
        parts = []
        for number, outcome in enumerate(self.run_jobs(ctx, jobs)):
            if isinstance(outcome, OddflowError):
                raise StepFailed([problem.about(names[number]) for problem in outcome.problems])
            if not isinstance(given := outcome["mod"], AnomalyModel):
                raise OddflowError(f"the body's `mod` is {given.noun}. Give a detector's.")
            model = given
            if number < self.folds:
                scorer = BoundScorer(model, exa.schema)
                parts.append(scorer(exa.take(fold == number), ctx.about(names[number])))
        by_fold = pl.concat(self._measured(ctx, parts, labels, fold), how="diagonal_relaxed")
        totals = pl.col(_TOTALS)
        per = by_fold.drop("fold").select(pl.exclude(_TOTALS).mean(), totals.sum())
        scored = parts[0].append(*parts[1:]).take(np.argsort(np.argsort(fold, kind="stable")))
        return self.Out(scored, Performance(per), Performance(by_fold, {"fold": "id"}), model)

    def _draw(self, ctx: Context, exa: Table, labels: Labels | None) -> Ints:
        """Each row's fold."""
        rows = len(exa)
        if (time := exa.result("time")) is not None:  # neighbours in time would give a row away
            return np.argsort(time.arg_sort().to_numpy()) * self.folds // rows
        if not self.shuffle:
            return np.arange(rows) * self.folds // rows
        order = np.random.default_rng(ctx.seed).permutation(rows)
        if labels:
            order = order[np.argsort(labels.anomalous[order], kind="stable")]
        return np.argsort(order) % self.folds

    def _measured(
        self, ctx: Context, parts: list[Table], labels: Labels | None, fold: Ints
    ) -> list[pl.DataFrame]:
        """A row of metrics for each fold. The scores of different models do not compare."""
        rows = []
        for number, part in enumerate(parts):
            row = pl.DataFrame({"fold": [number + 1], "rows": [len(part)]})
            if (flags := read_flags(part)) is not None:
                row = row.with_columns(flagged=int(flags.sum()), share_flagged=flags.mean())
            if labels:
                anomalous = pl.Series(labels.anomalous).set(pl.Series(~labels.known), None)
                label = part.schema.with_role("label")[0].name
                truth = part.with_columns([anomalous.filter(fold == number).alias(label)])
                try:
                    per = Evaluate(incidents=False).execute(silent(), {"exa": truth}).per.frame
                    row = row.with_columns(c for c in per.drop("detector") if not c.has_nulls())
                except OddflowError:
                    ctx.warn(
                        f"fold {number + 1} lacks anomalies or normal rows, so the metrics leave "
                        "it out. Lower `folds`."
                    )
            rows.append(row)
        return rows
