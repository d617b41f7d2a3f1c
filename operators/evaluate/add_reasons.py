"""Add Reasons."""

from dataclasses import replace
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import with_remarks
from oddflow.operators.scoring.reasons import reason_columns
from oddflow.operators.scoring.scores import find_score

_REASONS = 3


class AddReasons(Operator, key="add_reasons", family="evaluate"):
    """Keep every row in its place, and say of each flagged one why it stands out.

    `why` says it in words. `reason_1` to `reason_3` name the columns, each with the row's value,
    the usual value and its share of the score. They stay empty for rows that are not outliers. In
    a table without flags, every row gets them.
    """

    row_wise: ClassVar[bool] = True

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with the reasons after its last column."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        find_score(exa)
        # Whether the values are numbers or text is known only with the model.
        return {"exa": replace(exa, complete=False)}

    def run(self, ctx: Context, exa: Annotated[Table, "Rows that a detector has scored."]) -> Out:
        flags = exa.result("outlier")
        # A row with an empty flag is not known to be normal, and its gap is its reason.
        wanted = np.ones(len(exa), bool) if flags is None else flags.cast(bool).fill_null(True)
        rows = np.flatnonzero(wanted)
        reasons = reason_columns(exa, rows, _REASONS)
        values = pl.col(r"^(value|usual)_\d$").cast(_value_type(exa), strict=False)
        reasons = reasons.with_columns(values).select("why", pl.exclude("why"))
        places = pl.Series(dtype=pl.UInt32).clear(len(exa)).scatter(rows, np.arange(len(rows)))
        return self.Out(with_remarks(exa, (column.gather(places) for column in reasons), ctx))


def _value_type(scored: Table) -> type[pl.DataType]:
    """It depends on the model alone, so that the batches of a stream agree."""
    assert scored.origin and scored.origin.model
    model = scored.origin.model
    columns = (*model.raw_columns, *(column for basis in model.bases for column in basis.columns))
    return pl.Float64 if all(column.kind == "number" for column in columns) else pl.String
