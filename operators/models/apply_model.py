"""Apply Model."""

from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import AnomalyModel, Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.scorer import BoundScorer, Counts, check_columns
from oddflow.engine.table import Table
from oddflow.operators.models.history import History


class ApplyModel(Operator, key="apply_model", family="models"):
    """Score, cluster or prepare new rows with a trained model.

    Wire in the raw table: the model replays whichever of its preparing steps the table has not
    been through. Columns match by name, in any order, and extra ones pass through.
    """

    applies_model: ClassVar[bool] = True

    prepare: bool = True
    """Switch off if the table was prepared elsewhere, such as a file of values already scaled."""
    state: Annotated[str, File("write", (".oddstate",))] | None = None
    """For a model that looks back: a file that carries the history from one run to the next. The
    first run makes it. Rows that come again in the next run count once."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows as they came, plus the model's results."]
        mod: Annotated[Model, "The model, unchanged."]

    @property
    def row_wise(self) -> bool:  # type: ignore[override]
        """Only the whole table shows which rows of the last run have come again."""
        return not self.state

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec) -> Specs:
        if self.state and not self.prepare:
            ctx.error(
                "`state` needs raw rows, so it cannot go with `prepare: false`.", parameter="state"
            )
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
        if self.state:
            if not isinstance(mod, AnomalyModel):
                message = f"`state` needs a detector's model, and this is {mod.noun}. Remove it."
                raise OddflowError(message, parameter="state")
            history = History(mod, ctx.path(self.state))
            scored = history.score(exa, ctx)
            history.save()
            return self.Out(scored, mod)
        if isinstance(mod, AnomalyModel):
            scored = BoundScorer.of_step(ctx, mod, exa.schema)(exa, ctx)
            has_windows = not all(fitted.transform.row_wise for fitted in mod.preparation)
            if has_windows and Counts.of(scored).unscored:
                ctx.notice(
                    "the model's windows leave the first rows of each series without a score. "
                    "`state` carries the rows that they need from run to run."
                )
            return self.Out(scored, mod)
        return self.Out(mod.apply(exa, ctx), mod)
