"""What Generate Attributes leaves in a table's history."""

from collections.abc import Collection, Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Tally
from oddflow.engine.explanation import Explanation
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Record
from oddflow.engine.table import Table
from oddflow.operators.columns import redefined
from oddflow.operators.expressions.evaluation import Evaluation, Inputs
from oddflow.operators.expressions.groups import GroupStatistic
from oddflow.operators.expressions.syntax import Expression, ExpressionError
from oddflow.operators.expressions.windows import Timeline
from oddflow.operators.files.cells.dates import proved_format


class Formula(Record, kind="generate_attributes.formula"):
    name: str
    text: str
    inputs: Inputs
    per: tuple[str, ...]
    order_by: tuple[str, ...]
    date_format: str | None
    statistics: tuple[GroupStatistic, ...] = ()

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.inputs.named, *self.inputs.regular, *self.per, *self.order_by)

    def fitted_to(self, table: Table) -> Self:
        """Dates held as text keep the order of day and month that they prove in training."""
        texts = (table[n] for n in self.reads if n in table.schema and table[n].dtype == pl.String)
        proved = set() if self.date_format else set(filter(None, map(proved_format, texts)))
        return self.model_copy(update={"date_format": proved.pop()}) if len(proved) == 1 else self

    def with_statistics_of(self, table: Table) -> tuple[Self, pl.Series]:
        """The formula with its statistics by group, and its values."""
        values, evaluation = self._evaluated(table)
        learned = tuple(evaluation.statistics[c] for c in evaluation.expression.group_calls)
        return self.model_copy(update={"statistics": learned}), values

    def values(self, table: Table) -> pl.Series:
        return self._evaluated(table)[0]

    def continued(self, table: Table, ctx: Context) -> pl.Series:
        """`values`, with windows that reach back into the batches before."""
        rows, both = Expression(self.text).look_back, table
        if ctx.memory and rows and self.reads:
            now = table.select(list(dict.fromkeys(self.reads))).frame
            kept = ctx.memory.recall(self.name)
            both = Table(now if kept is None else pl.concat([kept, now], how="vertical_relaxed"))
            latest = Timeline.of(both, self.per, self.order_by).latest(rows)
            ctx.memory.keep(self.name, both.take(latest).frame)
        values, evaluation = self._evaluated(both)
        earlier = len(both) - len(table)
        if evaluation.unseen:
            wording = (
                '{count} of a group that training never saw, in "{subject}": its count and sum '
                "are 0, and its other statistics are those of all training rows."
            )
            unseen = int(np.any(evaluation.unseen, axis=0)[earlier:].sum())
            ctx.count("unseen", Tally(unseen, wording, self.name))
        return values[earlier:]

    def evaluation(self, table: Table) -> Evaluation:
        expression = Expression(self.text)
        known = dict(zip(expression.group_calls, self.statistics, strict=False))
        return Evaluation(
            expression, table, self.inputs, self.per, self.order_by, self.date_format, known
        )

    def _evaluated(self, table: Table) -> tuple[pl.Series, Evaluation]:
        try:
            evaluation = self.evaluation(table)
            return evaluation.result().alias(self.name), evaluation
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
        return not any(Expression(formula.text).has_windows for formula in self.formulas)

    @property
    def streams(self) -> bool:
        """With `order_by`, a later batch could hold earlier rows."""
        return not any(f.order_by or Expression(f.text).look_back is None for f in self.formulas)

    @property
    def learns_units(self) -> bool:
        return any(formula.statistics for formula in self.formulas)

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
            values = formula.continued(shown, ctx)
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


def fitted(formulas: Sequence[Formula], table: Table) -> tuple[Formula, ...]:
    """With what they learn from `table`, each from the columns that those before it leave."""
    dated = [formula.fitted_to(table) for formula in formulas]
    learners = [place for place, f in enumerate(dated, 1) if Expression(f.text).group_calls]
    for place in range(max(learners, default=0)):
        dated[place], values = dated[place].with_statistics_of(table)
        table = redefined(table, values)
    return tuple(dated)


def mistake_in(name: str, error: ExpressionError) -> OddflowError:
    return OddflowError(f'in the expression for "{name}", {error}', parameter="attributes")
