"""Remove Useless Attributes."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import polars as pl
from pydantic import Field

from oddflow.engine import parallel
from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import named
from oddflow.engine.frames import kind_of
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import ColumnNames, Share
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import chosen
from oddflow.operators.maths.statistics.scaling import summarise
from oddflow.operators.prepare.column_wise import blocks

_KINDS: tuple[Kind, ...] = ("number", "boolean", "text", "date")


class RemoveUselessAttributes(Operator, key="remove_useless_attributes"):
    """Drop the columns that are empty or constant, as they cannot tell rows apart.

    A model trained afterwards will not notice if such a column changes in new rows.
    """

    min_deviation: Annotated[float, Field(ge=0)] = 0.0
    """Drop a column of numbers whose standard deviation is no more than this."""
    max_share: Share = 1.0
    """Drop any other column in which one value has at least this share of the values. In text, a
    blank counts as a value."""
    max_gaps: Share = 1.0
    """Drop a column of numbers in which at least this share of the rows is empty."""
    id_like: Annotated[bool, Field(title="Drop id-like text")] = False
    """Also drop text in which no value occurs twice."""
    columns: ColumnNames = ()
    """The columns to consider. By default, the regular ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The columns that stay."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": replace(exa.drop(chosen(exa, self.columns, _KINDS)), complete=False)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        require_rows(exa)
        names = chosen(exa.schema, self.columns, _KINDS)
        verdicts = parallel.each(lambda name: self._useless(exa[name]), names)
        useless = [name for name, verdict in zip(names, verdicts, strict=True) if verdict]
        if useless:
            ctx.notice(f"removed {named('column', useless)}.")
        return self.Out(exa.drop(useless))

    def _useless(self, values: pl.Series) -> bool:
        kind = kind_of(values.dtype)
        if kind == "number":
            summary = summarise(blocks(values))
            gaps = len(values) - summary.n
            empty = gaps > 0 and gaps / len(values) >= self.max_gaps
            return empty or summary.constant or summary.deviation <= self.min_deviation
        commonest = values.drop_nulls().unique_counts().to_numpy().max(initial=0)
        if kind != "text":
            return bool(commonest >= self.max_share * values.count())
        # A blank is a category too: a column that is empty but for "ALARM" tells rows apart.
        if max(commonest, values.null_count()) >= self.max_share * len(values):
            return True
        return bool(self.id_like and commonest == 1)
