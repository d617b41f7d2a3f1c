"""Evaluate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import counted
from oddflow.engine.labels import Labels, OutlierLabel, label_column, read_labels
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import ColumnName, Columns, Count, SourceNames
from oddflow.engine.ports import Specs
from oddflow.engine.schema import NUMERIC, Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.metrics import Confusion, Ranking
from oddflow.operators.scoring.performance import RATES, Performance
from oddflow.operators.scoring.scores import (
    find_score,
    read_flags,
    read_scores,
    require_both_classes,
)
from oddflow.operators.scoring.series.incidents import Catches
from oddflow.operators.scoring.verdicts.unseen import fair_rows, learned_rows

_CURVE_STEPS = 200
_COUNTS = (*Confusion._fields, "rows", "anomalies")
_POINTS = ("score", "false_positive_rate", "true_positive_rate", "precision", "recall")
_NAME = pl.Schema({"detector": pl.String})
_PER = pl.Schema(_NAME | dict.fromkeys(RATES, pl.Float64()) | dict.fromkeys(_COUNTS, pl.Int64()))
_CATCHES = pl.Schema(dict.fromkeys(Catches._fields, pl.Int64()) | {"delay": pl.Float64()})
_ROC = pl.Schema(_NAME | dict.fromkeys(_POINTS, pl.Float64()))

Rival = Annotated[
    Table | None, "The same rows scored by another detector. Add `exa_3` and so on for more."
]


class Evaluate(Operator, key="evaluate", family="evaluate"):
    """Measure scores and flags against labels, for one detector or several side by side.

    Scores give ROC AUC, average precision and precision at n. Flags add precision, recall, F1 and
    the confusion matrix, which are empty without them. Rows that lack a score or a label are left
    out and counted. So are the rows that Learn from Verdicts learned from; if it has to measure on
    those, it warns.

    For a time series, flags also give the incidents caught, the false ones, and the delay.
    """

    outlier_label: OutlierLabel = None
    """The label that means anomaly. By default anomaly, 1 or true, else the rarer of two."""
    n: Annotated[Count | None, Field(title="n")] = None
    """How many top rows precision at n looks at. By default as many as there are anomalies."""
    names: Annotated[tuple[str, ...], SourceNames()] = ()
    """What to call the detectors, in the order of the inputs. By default, the steps wired in."""
    score_column: Annotated[str, Columns(NUMERIC)] | None = None
    """By default the detector's score. Higher must mean odder."""
    label_column: ColumnName | None = None
    """By default the column with the label role."""
    incidents: bool | None = None
    """Whether to count incidents too. By default, if a column has the time role."""

    class Out(NamedTuple):
        per: Annotated[Performance, "The metrics, a row for each detector."]
        roc: Annotated[Table, "The ROC and precision-recall curves, a row for each distinct score."]

    def plan(self, ctx: Context, **inputs: Schema | None) -> Specs:
        wired = {port: schema for port, schema in inputs.items() if schema is not None}
        for port, schema in wired.items():
            find_score(schema, self.score_column, port)
            label_column(schema, self.label_column, port)
        if self.names and not len(self.names) == len(set(self.names)) == len(wired):
            ctx.error(
                f"`names` needs {counted(len(wired), 'different name')}, one for each wired input.",
                parameter="names",
            )
        per, roc = (
            Table(pl.DataFrame(schema=columns), {"detector": "id"}).schema
            for columns in (self._columns(wired.values()), _ROC)
        )
        is_certain = self.incidents is not None or all(each.complete for each in wired.values())
        return {"per": replace(per, complete=is_certain), "roc": roc}

    def _columns(self, inputs: Iterable[Schema]) -> pl.Schema:
        has_time = any(schema.with_role("time") for schema in inputs)
        wanted = has_time if self.incidents is None else self.incidents
        return pl.Schema(_PER | _CATCHES) if wanted else _PER

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "Scored rows with labels."],
        **rivals: Rival,
    ) -> Out:
        wired = {"exa": exa} | {port: table for port, table in rivals.items() if table is not None}
        names = self.names or [f"detector {number}" for number in range(1, len(wired) + 1)]
        metrics, curves, drawn = [], [], {}
        columns = self._columns(table.schema for table in wired.values())
        learned, caveats = learned_rows(wired), []
        for name, (port, table) in zip(names, wired.items(), strict=True):
            labels = self._labels(ctx, table, port)
            fair = fair_rows(table, labels, learned[port])
            if fair.caveat and fair.caveat not in caveats:
                caveats.append(fair.caveat)
                (ctx.warn if fair.flatters else ctx.notice)(fair.caveat)
            ranking, confusion = self._measure(table, port, Labels(labels.anomalous, fair.rows))
            metrics.append({"detector": name, **self._metrics(ranking, confusion)})
            if confusion and "incidents" in columns:
                metrics[-1] |= Catches.of(table, labels)._asdict()
            curves.append(_curve(name, ranking))
            drawn[name] = ranking.thinned(_CURVE_STEPS)
        if len({(row["rows"], row["anomalies"]) for row in metrics}) > 1:
            ctx.warn(
                "the detectors were measured on different rows, so their figures may not compare. "
                "Give each the same rows, with any gaps filled."
            )
        per = Performance(pl.DataFrame(metrics, columns), {"detector": "id"})
        per.curves, per.caveats = drawn, tuple(caveats)
        return self.Out(per, Table(pl.concat(curves), {"detector": "id"}))

    def _labels(self, ctx: Context, table: Table, port: str) -> Labels:
        """A row without a score counts as unlabelled."""
        scores = read_scores(table, self.score_column)
        anomalous, usable = read_labels(ctx, table, self.outlier_label, self.label_column)
        if (gaps := np.isnan(scores)).any():
            missed = int(np.count_nonzero(gaps & anomalous))
            ctx.notice(
                f"{counted(int(gaps.sum()), 'row')} at `{port}` with no score, {missed:,} of them "
                "anomalous: left out of the metrics."
            )
            usable = usable & ~gaps
        return Labels(anomalous, usable)

    def _measure(self, table: Table, port: str, labels: Labels) -> tuple[Ranking, Confusion | None]:
        scores, (anomalous, usable) = read_scores(table, self.score_column), labels
        kept = slice(None) if usable.all() else usable
        anomalous = anomalous[kept]
        require_both_classes(anomalous, port)
        ranking, flags = Ranking.of(scores[kept], anomalous), read_flags(table)
        score = find_score(table.schema, self.score_column)
        # Flags belong to the score that they were cut from.
        if flags is None or any(other != score for other in table.schema.with_role("score")):
            return ranking, None
        return ranking, Confusion.of(flags[kept], anomalous)

    def _metrics(self, ranking: Ranking, confusion: Confusion | None) -> dict[str, object]:
        anomalies = int(ranking.anomalies[-1])
        metrics: dict[str, object] = {
            "auc": ranking.auc,
            "average_precision": ranking.average_precision,
            "precision_at_n": ranking.precision_at(self.n or anomalies),
            "rows": anomalies + int(ranking.normals[-1]),
            "anomalies": anomalies,
        }
        if confusion:
            of_flags = ("precision", "recall", "f1", *confusion._fields)
            metrics |= {name: getattr(confusion, name) for name in of_flags}
        return metrics


def _curve(name: str, ranking: Ranking) -> pl.DataFrame:
    recall = ranking.recall
    points = (ranking.scores, ranking.false_positive_rate, recall, ranking.precision, recall)
    frame = pl.DataFrame(dict(zip(_POINTS, points, strict=True)))
    return frame.select(pl.lit(name).alias("detector"), pl.all())
