"""Check Drift."""

from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.scorer import check_columns
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey
from oddflow.operators.scoring.drift import Drift, drift_of
from oddflow.operators.scoring.scores import scored_by

_TYPES = {"kind": str, "column": str, "rows": int, "retrain": bool, "message": str}


class CheckDrift(Operator, key="check_drift", family="evaluate"):
    """Compare new rows with the rows that a model was trained on, and list what has changed.

    It finds an empty table, rows without a score, more blanks, stuck values, shifted or rescaled
    columns, new categories and a flood of alerts. Each finding has its `kind`, `column`, the
    number of `rows`, whether to `retrain` and a `message`. An ordinary day gives no rows.
    """

    applies_model: ClassVar[bool] = True

    class Out(NamedTuple):
        exa: Annotated[Table, "One row for each finding."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec) -> Specs:
        check_columns(mod, exa)
        return {"exa": _as_table([]).schema}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The new rows, scored or not."],
        mod: Annotated[AnomalyModel, "The trained detector."],
    ) -> Out:
        return self.whole(ctx, self.part(ctx, exa, mod), mod)

    def part(self, ctx: Context, exa: Table, mod: AnomalyModel) -> Survey:
        return Survey.of(mod, scored_by(mod, exa, ctx), mod.profile)

    def merged(self, earlier: Survey, later: Survey) -> Survey:
        return earlier.then(later)

    def whole(self, ctx: Context, summary: Survey, mod: AnomalyModel) -> Out:
        if mod.profile is None:
            ctx.notice(
                "the model holds no profile of its training rows, so only a dead or frozen feed "
                "is found. Train it again to get every check."
            )
        return self.Out(_as_table(drift_of(summary)))


def _as_table(findings: list[Drift]) -> Table:
    return Table(pl.DataFrame(findings, _TYPES, orient="row"))
