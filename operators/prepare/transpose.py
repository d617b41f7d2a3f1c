"""Transpose."""

from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import NUMERIC, Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text

MOST_ROWS = 10_000


class Transpose(Operator, key="transpose"):
    """Turn the regular columns into rows, to find the odd sensor rather than the odd moment.

    The new columns are named by the rows' ids, or else row_1, row_2 and so on, and `id` has the
    old columns' names. If any of those held no numbers, all values become text.
    """

    class Out(NamedTuple):
        exa: Annotated[Table, "A row for each regular column, with the values as they stand."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": Schema((Column("id", "text", "id"),), complete=False)}

    def run(self, ctx: Context, exa: Annotated[Table, "Up to 10,000 rows."]) -> Out:
        if len(exa) > MOST_ROWS:
            raise OddflowError(
                f"{len(exa):,} rows are past the limit of {MOST_ROWS:,}. Add Sample or Aggregate."
            )
        regular, ids = exa.schema.with_role("regular"), exa.result("id")
        if not regular:
            raise OddflowError("there is no regular column to turn into a row. Check the roles.")
        names = [f"row_{number + 1}" for number in range(len(exa))]
        if ids is not None:
            names = as_text(ids).fill_null(pl.Series(names, dtype=pl.String)).to_list()
        if len({"id", *names}) <= len(names):
            raise OddflowError('the ids repeat, or one is "id", so they cannot name the columns.')
        numeric = all(column.kind in NUMERIC for column in regular)
        frame = pl.DataFrame(
            [exa[c.name].cast(pl.Float64) if numeric else as_text(exa[c.name]) for c in regular]
        )
        turned = frame.transpose(column_names=names).get_columns() if names else []
        return self.Out(
            Table(pl.DataFrame([pl.Series("id", frame.columns), *turned]), {"id": "id"})
        )
