"""Filter Examples."""

from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Tally
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.expressions.evaluation import Evaluation, inputs_of, without_rows
from oddflow.operators.expressions.syntax import Expression, ExpressionError
from oddflow.operators.expressions.windows import series_columns


class FilterExamples(Operator, key="filter_examples"):
    """Keep the rows for which a condition holds, such as `0 < speed < 90 and site != "test"`."""

    keeps_values: ClassVar[bool] = True

    condition: str
    """An expression that is true or false for each row. Where a gap leaves it undecided, the row
    is unmatched."""
    date_format: str | None = None
    """How dates held as text are written, such as %d/%m/%Y. Needed only where that is unclear."""
    original_values: bool = True
    """On a scored table, test the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows that match."]
        unmatched: Annotated[Table, "All the other rows."]

    @property
    def row_wise(self) -> bool:  # type: ignore[override]
        return Expression(self.condition).row_wise

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        shown = exa.shown(self.original_values)
        try:
            self._holds(without_rows(shown), shown)
        except OddflowError as error:
            ctx.error(str(error), parameter="condition")
        return {"exa": exa, "unmatched": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown(self.original_values)
        holds = self._holds(shown, shown.schema)
        wording = (
            "{count} with a gap that leaves the condition undecided: counted as unmatched. "
            "`missing(...)` can test for gaps."
        )
        ctx.count("undecided", Tally(holds.null_count(), wording))
        holds = holds.fill_null(False)
        return self.Out(exa.take(holds), exa.take(~holds))

    def _holds(self, table: Table, schema: Schema) -> pl.Series:
        try:
            expression = Expression(self.condition)
            if inputs := inputs_of(expression, schema):
                series = series_columns(schema)
                return Evaluation(expression, table, inputs, *series, self.date_format).condition()
        except ExpressionError as error:
            raise OddflowError(f"in the condition, {error}", parameter="condition") from error
        return pl.Series(dtype=pl.Boolean)  # a plan whose columns are not all known
