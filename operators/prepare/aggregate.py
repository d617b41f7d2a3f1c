"""Aggregate."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, NamedTuple

import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.preparation import Fitted, Transform, behind
from oddflow.engine.schema import CONTENTS, NUMERIC, Column, Role, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, gaps_emptied, key_frame, meant

Numbers = Annotated[tuple[str, ...], Columns(NUMERIC, as_shown=True)]

_OF_NUMBERS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "sum": pl.Expr.sum,
    "mean": pl.Expr.mean,
    "median": pl.Expr.median,
    "std": pl.Expr.std,
}
_CHOICES: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "mode": lambda values: values.drop_nulls().mode().min(),
}
_COUNTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "count": pl.Expr.count,
    "distinct": lambda values: values.drop_nulls().n_unique(),
}
_STATISTICS = _OF_NUMBERS | _CHOICES | _COUNTS
_WEIGHTED: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "sum": lambda values: (values * pl.col("weight")).sum(),
    "count": lambda values: pl.col("weight").filter(values.is_not_null()).sum(),
    "mean": lambda values: (_WEIGHTED["sum"](values) / _WEIGHTED["count"](values)).fill_nan(None),
}


class Aggregate(Operator, key="aggregate"):
    """Sum up each group of rows in one row, with columns such as `mean(speed)`.

    Gaps are left out. Groups come in the order of their first rows, and the columns that define
    them become ids, so that the result can go straight into a detector.
    """

    by: ShownColumns = ()
    """The columns whose values define a group. With none, the whole table is one."""
    count_rows: bool = True
    """Add a column with the number of rows in each group."""
    sum: Numbers = ()
    """The columns to add up."""
    mean: Numbers = ()
    """The columns to average. The mean of `outlier` is the share of rows flagged."""
    median: Numbers = ()
    """The columns to take the middle value of."""
    std: Annotated[Numbers, Field(title="Standard deviation")] = ()
    """The columns to take the standard deviation of, with divisor n − 1."""
    min: ShownColumns = ()
    """The columns to take the lowest value of."""
    max: ShownColumns = ()
    """The columns to take the highest value of."""
    mode: ShownColumns = ()
    """The columns to take the most frequent value of; of equals, the lowest."""
    count: ShownColumns = ()
    """The columns whose values are to be counted."""
    distinct: ShownColumns = ()
    """The columns whose different values are to be counted."""
    weight: Annotated[str, Columns(NUMERIC, as_shown=True)] | None = None
    """A column that says how many times each row counts in `sum`, `mean` and `count`."""
    original_values: bool = True
    """On a scored table, sum up the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "One row for each group."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if not (self.by or self.count_rows or any(getattr(self, name) for name in _STATISTICS)):
            ctx.error("there is nothing to work out. Give `mean`, say, some columns.")
        return {"exa": self._schema(exa.shown(self.original_values))}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        exa = exa.shown(self.original_values)
        wanted = self._wanted(exa.schema)
        _check_kinds(ctx, wanted)
        frame = key_frame(exa, (column.name for column in meant(exa.schema, self.by)))
        keys, results = frame.columns, [pl.len().cast(pl.Int64)] * self.count_rows
        values = frame.get_columns()
        statistics = _STATISTICS | _WEIGHTED if self.weight else _STATISTICS
        if self.weight:
            values.append(gaps_emptied(exa[self.weight].cast(pl.Float64)).alias("weight"))
        for statistic, column in wanted:
            source = exa[column.name].alias(f"value {len(values)}")
            # Whole numbers are added in floating point, where they cannot wrap around.
            values.append(
                gaps_emptied(source.cast(pl.Float64) if statistic in _OF_NUMBERS else source)
            )
            results.append(statistics[statistic](pl.col(source.name)))
        frame = pl.DataFrame(values or None, height=len(exa))
        results = [result.alias(f"result {place}") for place, result in enumerate(results)]
        frame = (
            frame.group_by(keys, maintain_order=True).agg(results)
            if keys
            else frame.select(results)
        )
        schema = self._schema(exa.schema)
        frame.columns = schema.names
        result = Table(frame, {column.name: column.role for column in schema})
        for (statistic, column), name in zip(wanted[::-1], schema.names[::-1], strict=False):
            if statistic not in _COUNTS:
                result = _in_units_of(behind(exa.history, [column.name]), result, name)
        return self.Out(result)

    def _wanted(self, schema: Schema) -> list[tuple[str, Column]]:
        return [(s, column) for s in _STATISTICS for column in meant(schema, getattr(self, s))]

    def _schema(self, source: Schema) -> Schema:
        def role(key: Column) -> Role:
            return key.role if key.role in ("label", "time", "group") else "id"

        keys = tuple(Column(key.name, key.kind, role(key)) for key in meant(source, self.by))
        results = [Column("rows", "number")] * self.count_rows + [
            Column(
                f"{statistic}({column.name})", column.kind if statistic in _CHOICES else "number"
            )
            for statistic, column in self._wanted(source)
        ]
        schema = Schema(keys, source.complete)
        for result in results:
            schema = schema.with_columns([Column(schema.unused_name(result.name), result.kind)])
        return schema


class PreparedStatistic(Transform, kind="aggregate"):
    """Marks a statistic of scaled or encoded values, which no model can make from a raw one."""

    title: ClassVar[str] = "the steps before Aggregate"

    column: str

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.column,)

    def transform(self, table: Table, ctx: Context) -> Table:
        raise OddflowError(
            f'in training, column "{self.column}" summed up values that had been scaled or '
            "encoded. Put the new rows through that step's model before Aggregate, or train again "
            "with Aggregate first."
        )


def _check_kinds(ctx: Context, wanted: Sequence[tuple[str, Column]]) -> None:
    """The plan cannot tell the kinds that a scored table's columns had before preparation."""
    for statistic, column in wanted:
        if statistic in _OF_NUMBERS and column.kind not in NUMERIC:
            ctx.error(
                f'column "{column.name}" holds {CONTENTS[column.kind]}, and has no '
                f"{statistic}. Choose another.",
                parameter=statistic,
            )


def _in_units_of(steps: Sequence[Fitted], table: Table, name: str) -> Table:
    """`table`, remembering which fits of `steps` gave the column `name` its units."""
    fits = [f.fit for f in steps if f.transform.learns_units]
    if not fits:
        return table
    mark = Fitted(
        transform=PreparedStatistic(column=name),
        fit=" ".join([name, *fits]),
        needs=(table.schema[name].bare,),
    )
    return table.with_history((*table.history, mark))
