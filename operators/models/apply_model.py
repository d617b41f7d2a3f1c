"""Apply Model."""

from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.matching import absent_columns
from oddflow.engine.model import Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.table import Table


class ApplyModel(Operator, key="apply_model", family="models"):
    """Score, cluster or prepare new rows with a trained model.

    Wire in the raw table: the model replays whichever of its preparing steps the table has not
    been through. Columns match by name, in any order, and extra ones pass through.
    """

    row_wise: ClassVar[bool] = True

    prepare: bool = True
    """Switch off if the table was prepared elsewhere, such as a file of values already scaled."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows as they came, plus the model's results."]
        mod: Annotated[Model, "The model, unchanged."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec) -> Specs:
        is_raw = exa.complete and self.prepare and not any(column.derived for column in exa)
        if is_raw and (absent := [n for n in mod.needs if not exa.find(n)]):
            ctx.error(str(absent_columns(absent, exa.drop(mod.needs).names)))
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
        return self.Out(mod.apply(exa, ctx), mod)
