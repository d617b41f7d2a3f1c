"""Generate Attributes."""

from dataclasses import replace
from typing import Annotated, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.frames import kind_of
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, holding
from oddflow.operators.expressions.evaluation import inputs_of, without_rows
from oddflow.operators.expressions.syntax import Expression, ExpressionError
from oddflow.operators.expressions.windows import series_columns
from oddflow.operators.prepare.formulas import Formula, Formulas, fitted, mistake_in


class GenerateAttributes(Operator, key="generate_attributes"):
    """Work out new columns from expressions, such as `power / speed` or `hour(time)`.

    Expressions are written as in Python. A model trained on the result works them out again for
    new rows, and remembers statistics such as `group_median(amount, vendor)`.
    """

    attributes: dict[str, str] = {}
    """Each column's name and its expression. One may use those before it, and a name that the
    table already has replaces that column."""
    per: ShownColumns = ()
    """Columns such as a machine's id: lag, diff and rolling windows keep within their groups.
    By default, the columns with the group role."""
    order_by: Annotated[tuple[str, ...], Columns(("date", "number"), as_shown=True)] = ()
    """Columns such as a time that lag, diff and rolling windows follow, in new rows too. By
    default, the column with the time role, or else the table's order."""
    date_format: str | None = None
    """How dates held as text are written, such as %d/%m/%Y. Needed only where that is unclear."""
    original_values: bool = True
    """On a scored table, calculate with the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table with the new columns at the end."]
        mod: Annotated[PreparationModel, "Adds the same columns to new rows."]

    @property
    def row_wise(self) -> bool:  # type: ignore[override]
        return all(Expression(text).row_wise for text in self.attributes.values())

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        _, schema = self._formulas(ctx, exa.shown(self.original_values))
        return {"exa": schema, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown(self.original_values)
        planned, _ = self._formulas(ctx, shown.schema)
        formulas = fitted(planned, shown)
        scored = exa.schema.is_scored
        transform = Formulas(formulas=formulas, original_values=scored and self.original_values)
        replaced = (name for name in transform.writes if name in shown.schema)
        result = transform.apply(holding(exa, (*transform.reads, *replaced)), ctx)
        return self.Out(result, PreparationModel.of(result))

    def _formulas(self, ctx: Context, schema: Schema) -> tuple[tuple[Formula, ...], Schema]:
        """The formulas that can be checked against `schema`, and the schema that they leave."""
        formulas = []
        for name, text in self.attributes.items():
            try:
                planned = self._formula(name, text, schema)
            except OddflowError as error:
                ctx.error(str(error), parameter="attributes")
                planned = None
            if planned is None:
                schema = replace(schema.drop([name]), complete=False)
                continue
            formula, kind = planned
            role = schema[name].role if name in schema else "regular"
            derived = name not in schema.raw_names
            schema = schema.with_columns([Column(name, kind, role, None, derived)])
            formulas.append(formula)
        return tuple(formulas), schema

    def _formula(self, name: str, text: str, schema: Schema) -> tuple[Formula, Kind] | None:
        """With the kind of its result. None if only the run can tell."""
        if not name.strip():
            raise OddflowError(f'the expression "{text[:40]}" has no name. Give its column one.')
        try:
            expression = Expression(text)
            inputs = inputs_of(expression, schema)
        except ExpressionError as error:
            raise mistake_in(name, error) from error
        if inputs is None:
            return None
        per, order_by = (
            series_columns(schema, self.per, self.order_by) if expression.has_windows else ((), ())
        )
        formula = Formula(
            name=name,
            text=text,
            inputs=inputs,
            per=per,
            order_by=order_by,
            date_format=self.date_format,
        )
        return formula, kind_of(formula.values(without_rows(schema.select(formula.reads))).dtype)
