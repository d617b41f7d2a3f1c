"""Apply Model."""

from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.model import AnomalyModel, Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.scorer import BoundScorer, check_columns
from oddflow.engine.table import Table


class ApplyModel(Operator, key="apply_model", family="models"):
    """Score, cluster or prepare new rows with a trained model.

    Wire in the raw table: the model replays whichever of its preparing steps the table has not
    been through. Columns match by name, in any order, and extra ones pass through.
    """

    row_wise: ClassVar[bool] = True
    applies_model: ClassVar[bool] = True

    prepare: bool = True
    """Switch off if the table was prepared elsewhere, such as a file of values already scaled."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows as they came, plus the model's results."]
        mod: Annotated[Model, "The model, unchanged."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec) -> Specs:
        if self.prepare:
            check_columns(mod, exa)
        for role in mod.adds or ():
            exa = exa.with_result(role)
        return {"exa": UNKNOWN if mod.adds is None else exa, "mod": mod}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The new rows."],
        mod: Annotated[Model, "Any model."],
    ) -> Out:
        if not self.prepare:
            exa = exa.with_history(mod.preparation)
        if isinstance(mod, AnomalyModel):
            return self.Out(BoundScorer.of_step(ctx, mod, exa.schema)(exa, ctx), mod)
        return self.Out(mod.apply(exa, ctx), mod)
