"""What Generate Attributes leaves in a table's history."""

from collections.abc import Collection
from typing import ClassVar, Self

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.memory import Memory
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Record
from oddflow.engine.table import Table
from oddflow.operators.columns import key_frame, redefined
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

    def continued(self, table: Table, memory: Memory | None) -> pl.Series:
        """`values`, with windows that reach back into the batches before."""
        rows = Expression(self.text).look_back
        if not (memory and rows and self.reads):
            return self.values(table)
        now, earlier = table.select(list(dict.fromkeys(self.reads))).frame, memory.recall(self.name)
        both = Table(now if earlier is None else pl.concat([earlier, now], how="vertical_relaxed"))
        keys = key_frame(both, [*self.per, *self.order_by])
        groups, order = keys.columns[: len(self.per)], keys.columns[len(self.per) :]
        is_recent = pl.int_range(pl.len()) >= pl.len().cast(pl.Int64) - rows
        if groups or order:
            is_recent = is_recent.over(groups or None, order_by=order or None, nulls_last=True)
        recent = (keys if keys.width else both.frame).select(is_recent).to_series()
        memory.keep(self.name, both.frame.filter(recent))
        return self.values(both).tail(len(table))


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
    def streams(self) -> bool:
        """With `order_by`, a later batch could hold earlier rows."""
        return not any(f.order_by or Expression(f.text).look_back is None for f in self.formulas)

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
            shown = table.in_original_units() if self.original_values else table
            values = formula.continued(shown, ctx.memory)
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
