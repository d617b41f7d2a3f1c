"""What Generate Attributes leaves in a table's history."""

from collections.abc import Collection
from typing import ClassVar, Self

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Record
from oddflow.engine.table import Table
from oddflow.operators.columns import redefined
from oddflow.operators.expressions.evaluation import Evaluation, Inputs
from oddflow.operators.expressions.syntax import Expression, ExpressionError
from oddflow.operators.files.cells.dates import proved_format


class Formula(Record, kind="generate_attributes.formula"):
    name: str
    text: str
    inputs: Inputs
    per: tuple[str, ...]
    order_by: tuple[str, ...]
    date_format: str | None

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.inputs.named, *self.inputs.regular, *self.per, *self.order_by)

    def fitted_to(self, table: Table) -> Self:
        """Dates held as text keep the order of day and month that they prove in training."""
        texts = (table[n] for n in self.reads if n in table.schema and table[n].dtype == pl.String)
        proved = set() if self.date_format else set(filter(None, map(proved_format, texts)))
        return self.model_copy(update={"date_format": proved.pop()}) if len(proved) == 1 else self

    def values(self, table: Table) -> pl.Series:
        try:
            expression = Expression(self.text)
            evaluation = Evaluation(
                expression, table, self.inputs, self.per, self.order_by, self.date_format
            )
            return evaluation.result().alias(self.name)
        except ExpressionError as error:
            raise mistake_in(self.name, error) from error


class Formulas(Transform, kind="generate_attributes"):
    """Worked out in order, so that each can use those before it."""

    title: ClassVar[str] = "Generate Attributes"

    formulas: tuple[Formula, ...]
    original_values: bool
    """They were written for a scored table, and so about the values that it shows."""

    @property
    def reads(self) -> tuple[str, ...]:
        wanted: dict[str, None] = {}
        for formula in reversed(self.formulas):
            wanted.pop(formula.name, None)
            wanted = dict.fromkeys(formula.reads) | wanted
        return tuple(wanted)

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(formula.name for formula in self.formulas)

    @property
    def row_wise(self) -> bool:
        return all(Expression(formula.text).row_wise for formula in self.formulas)

    @property
    def learns_units(self) -> bool:
        return False

    def only(self, columns: Collection[str]) -> Self:
        wanted, needed = set(columns), []
        for formula in reversed(self.formulas):
            if formula.name in wanted:
                needed.append(formula)
                wanted = (wanted - {formula.name}) | set(formula.reads)
        return self.model_copy(update={"formulas": tuple(reversed(needed))})

    def transform(self, table: Table, ctx: Context) -> Table:
        for formula in self.formulas:
            values = formula.values(table.in_original_units() if self.original_values else table)
            # After x = log(x), a scored table still shows x. A new label or score is final.
            prepares = formula.name in formula.reads and formula.name not in table.roles
            if prepares and not self.original_values:
                table = table.with_columns([values])
            else:
                table = redefined(table, values)
        return table

    def trace_back(self, explanation: Explanation) -> Explanation:
        """A new column is its own reason. A changed one has no usual value in its first units."""
        return explanation | {
            formula.name: reason._replace(usual=reason.usual.clear(len(reason.usual)))
            for formula in self.formulas
            if formula.name in formula.reads and (reason := explanation.get(formula.name))
        }


def mistake_in(name: str, error: ExpressionError) -> OddflowError:
    return OddflowError(f'in the expression for "{name}", {error}', parameter="attributes")
