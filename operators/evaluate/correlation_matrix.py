"""Correlation Matrix."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.points import Points
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import NumericColumns, chosen, gaps_emptied
from oddflow.operators.maths.statistics.correlation import correlations


class CorrelationMatrix(Operator, key="correlation_matrix", family="evaluate"):
    """Measure how closely each pair of columns moves together, from −1 to 1.

    Each pair is measured on the rows that have both. A constant column gets 0.
    """

    method: Literal["pearson", "spearman"] = "pearson"
    """Spearman's compares each column's ranks, so one wild row cannot decide it."""
    squared: bool = False
    """Give the squares: the share of one column's variance that the other explains."""
    columns: NumericColumns = ()
    """The columns to compare. By default, every regular numeric one."""

    class Out(NamedTuple):
        matrix: Annotated[Table, "A row and a column for each of them."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if exa.complete and not chosen(exa, self.columns):
            raise OddflowError("there is no regular column of numbers. Set `columns`.")
        return {"matrix": UNKNOWN}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        require_rows(exa)
        names = chosen(exa.schema, self.columns)
        points = exa.points(names)
        if self.method == "spearman":
            points = Points([gaps_emptied(pl.Series(c)).rank().to_numpy() for c in points.columns])
        matrix = np.clip(correlations(points), -1, 1) ** (2 if self.squared else 1)
        label = exa.schema.select(names).unused_name("column")
        return self.Out(
            Table({label: names, **dict(zip(names, matrix, strict=True))}, {label: "id"})
        )
