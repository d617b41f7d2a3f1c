"""Write Report."""

from pathlib import PurePath
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import InsertBefore, OddflowError, SetParameters
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, Count, File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.storage.safe_write import replacing
from oddflow.engine.table import Table
from oddflow.operators.evaluate.evaluate import Evaluate
from oddflow.operators.scoring.bare_threshold import refuse_bare_threshold
from oddflow.operators.scoring.performance import Performance
from oddflow.operators.scoring.report.excerpt import Excerpt
from oddflow.operators.scoring.report.page import render_report
from oddflow.operators.scoring.scores import find_score, planned_scores, scored_by
from oddflow.operators.scoring.verdicts.unseen import learned_rows

_SUFFIXES = (".html", ".htm")


class WriteReport(Operator, key="write_report", family="evaluate"):
    """Write one HTML page to send to a colleague.

    It has a summary, the distribution of the scores, the top rows with their reasons, metrics
    where there are labels, any drift of new rows, and the process that made it. It holds no
    script, loads nothing from the network, and prints well.
    """

    applies_model: ClassVar[bool] = True
    keeps_rows: ClassVar[bool] = True

    path: Annotated[str, File("write", _SUFFIXES)]
    """The `.html` file to write."""
    top: Annotated[Count, Field(le=1000)] = 20
    """How many rows to list."""
    heading: Annotated[str, Field(alias="title")] = "Outlier report"
    """The heading of the page."""
    amount: Annotated[str, Columns(("number",), as_shown=True)] | None = None
    """A column of amounts, such as each payment's. Findings and outliers are then ranked by how
    much they put at risk, and not by score."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The scored rows."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec | None, per: Schema | None) -> Specs:
        if PurePath(self.path).suffix.lower() not in _SUFFIXES:
            fix = SetParameters("Add .html", {"path": f"{self.path}.html"})
            ctx.error("a report's name ends in .html.", fix, parameter="path")
        if mod:
            refuse_bare_threshold(mod)
            exa = planned_scores(mod, exa)
        find_score(exa)
        if self.amount and exa.complete and not exa.with_role("outlier"):
            message = "`amount` ranks outliers, and the rows have no flags."
            flag = InsertBefore("Add Generate Outlier Flag", "generate_outlier_flag")
            ctx.error(f"{message} Add Generate Outlier Flag.", flag, parameter="amount")
        return {"exa": exa}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The scored rows. With a detector at `mod` they may be unscored."],
        mod: Annotated[AnomalyModel | None, "The detector, to score rows that have no score."],
        per: Annotated[Performance | None, "Metrics to show. By default those of the labels."],
    ) -> Out:
        return self.whole(
            ctx, Excerpt.of(exa if mod is None else scored_by(mod, exa, ctx)), mod, per
        )

    # In a stream, the report is made from an excerpt of the rows.

    def part(
        self, ctx: Context, exa: Table, mod: AnomalyModel | None, per: Performance | None
    ) -> Excerpt:
        scored = exa if mod is None else scored_by(mod, exa, ctx)
        return Excerpt.of(scored).shortened(bool(self.amount))

    def merged(self, earlier: Excerpt, later: Excerpt) -> Excerpt:
        return earlier.then(later).shortened(bool(self.amount))

    def whole(
        self, ctx: Context, summary: Excerpt, mod: AnomalyModel | None, per: Performance | None
    ) -> Out:
        scored = summary.table()
        if per is None and _has_unseen_labels(scored):
            try:
                per = Evaluate().execute(ctx, {"exa": scored}).per
            except OddflowError as error:
                ctx.notice(f"the report has no metrics, as Evaluate says: {error}")
        page = render_report(
            self.heading, scored, summary, per, self.top, ctx.process_text, self.amount
        )
        with replacing(ctx.path(self.path)) as partial:
            partial.write_text(page, encoding="utf-8", errors="replace")
        return self.Out(scored)


def _has_unseen_labels(scored: Table) -> bool:
    """Metrics on nothing but the rows that a ranking learned from would tell a reader nothing."""
    label = scored.result("label")
    if label is None:
        return False
    return bool(label.filter(~learned_rows({"exa": scored})["exa"]).count())
