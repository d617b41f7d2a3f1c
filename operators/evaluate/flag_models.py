"""The models of Generate Outlier Flag."""

from typing import ClassVar

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.model import AnomalyModel, ModelSpec, with_flags
from oddflow.engine.points import Bools, Floats
from oddflow.engine.schema import ResultRole
from oddflow.engine.table import Table
from oddflow.operators.scoring.scores import read_scores

_NO_DETECTOR = (
    "the model holds a threshold but no detector, so it knows no reasons. Wire the detector's "
    "`mod` into Generate Outlier Flag, or into this step."
)


class FlagModel(AnomalyModel):
    noun: ClassVar[str] = "an anomaly model with a threshold"

    threshold: float
    """A row is an outlier when its score is above this."""

    def flags(self, scores: Floats) -> Bools:
        return scores > self.threshold


class FlaggingDetector(FlagModel, kind="generate_outlier_flag"):
    """A detector, with its preparation and clusters, and a threshold for its scores."""

    detector: AnomalyModel

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ("score", "outlier")

    @property
    def row_wise(self) -> bool:
        return self.detector.row_wise

    def score(self, table: Table, ctx: Context) -> Floats:
        return self.detector.score(table, ctx)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        return self.detector.explain(table, ctx)


class BareThreshold(FlagModel, kind="generate_outlier_flag.bare"):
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
        return with_flags(table, self.flags(self.score(table, ctx)), ctx)


def refuse_bare_threshold(mod: ModelSpec) -> None:
    """For the `plan` of a step that needs a detector."""
    if issubclass(mod.type, BareThreshold):
        raise OddflowError(_NO_DETECTOR)
