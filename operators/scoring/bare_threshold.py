"""A threshold without a detector, for scores that came from elsewhere."""

from dataclasses import replace

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.model import AnomalyModel, ModelSpec, with_flags
from oddflow.engine.origin import Batch, Origin
from oddflow.engine.points import Floats
from oddflow.engine.schema import ResultRole
from oddflow.engine.table import Table
from oddflow.operators.scoring.scores import read_scores

_NO_DETECTOR = (
    "the model holds a threshold but no detector, so it knows no reasons. Wire the detector's "
    "`mod` into Generate Outlier Flag, or into this step."
)


class BareThreshold(AnomalyModel, kind="generate_outlier_flag.bare"):
    """A threshold for the scores that a table already has."""

    column: Basis | None = None
    """The user's own column that holds the scores. Without it they are found by their role."""

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ("outlier",)

    def score(self, table: Table, ctx: Context) -> Floats:
        if self.column:
            return read_scores(self.column.prepare(table, ctx), self.column.names[0])
        if not table.schema.with_role("score"):
            raise OddflowError(
                "the model holds a threshold but no detector, and the table has no score. Wire "
                "the detector's `mod` into Generate Outlier Flag, so that its model holds both."
            )
        return read_scores(table)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        raise OddflowError(_NO_DETECTOR)

    def apply(self, table: Table, ctx: Context) -> Table:
        if self.column:
            table = self.column.prepare(table, ctx).with_roles({self.column.names[0]: "score"})
        flagged = with_flags(table, self.assess(table, ctx), ctx)
        origin = table.origin or Origin(self, (Batch(len(table), table=table),))
        return flagged.with_origin(
            replace(origin, model=origin.model and origin.model.with_threshold(self.threshold))
        )


def refuse_bare_threshold(mod: ModelSpec) -> None:
    """For the `plan` of a step that needs a detector."""
    if issubclass(mod.type, BareThreshold):
        raise OddflowError(_NO_DETECTOR)
