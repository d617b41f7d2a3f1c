"""The base that detectors share: a new one is its parameters, a `fit` and a model that scores."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.features import check_numeric, hint_at_values
from oddflow.engine.model import AnomalyModel, Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import ResultRole, Schema
from oddflow.engine.table import Table


class Scored(NamedTuple):
    exa: Annotated[Table, "The input with a score for each row; higher is odder."]
    mod: Annotated[AnomalyModel, "Scores new rows in Apply Model."]


class Detector(Operator, family="detect"):
    """A detector that learns from the numbers in one table."""

    measures_distance: ClassVar[bool] = False
    """Columns of wildly different scale get a hint."""

    @abstractmethod
    def fit(self, ctx: Context, rows: Rows) -> AnomalyModel:
        """Learn from `rows.points`, which has at least one row and no gaps."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        check_numeric(ctx, exa)
        return planned(exa, AnomalyModel, "score")

    def run(
        self, ctx: Context, exa: Annotated[Table, "The rows to learn from and score."]
    ) -> Scored:
        model = self.fit(ctx, training_rows(ctx, exa, self.measures_distance))
        return Scored(model.apply(exa, ctx), model)


def training_rows(ctx: Context, exa: Table, measures_distance: bool = False) -> Rows:
    """The complete rows of `exa`, with the notices and hints that every learner gives."""
    rows = Rows.for_training(exa, ctx)
    hint_at_values(ctx, rows, measures_distance)
    return rows


def planned(exa: Schema, model: type[Model], *adds: ResultRole) -> Specs:
    """The outputs of a learner: `exa` with its results, and the model at its usual port."""
    spec = ModelSpec(model, adds, tuple(exa.raw_names))
    for role in adds:
        exa = exa.with_result(role)
    return {"exa": exa, model.port_name: spec}
