"""Remove Correlated Attributes."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import named
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Share
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import NumericColumns, chosen
from oddflow.operators.maths.statistics.correlation import correlations

_ROUNDING = 1e-12


class RemoveCorrelatedAttributes(Operator, key="remove_correlated_attributes"):
    """Drop each numeric column that nearly repeats an earlier one that stays.

    This keeps one quantity from counting twice in a distance, but also hides the rows in which
    the two columns disagree.
    """

    correlation: Share = 0.95
    """Drop a column whose Pearson correlation with an earlier one is at least this."""
    absolute: bool = True
    """Count a strong negative correlation too."""
    columns: NumericColumns = ()
    """The columns to consider. By default, every regular numeric one."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The columns that stay."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": replace(exa.drop(chosen(exa, self.columns)[1:]), complete=False)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        require_rows(exa)
        names = chosen(exa.schema, self.columns)
        if len(names) < 2:
            return self.Out(exa)
        matrix = correlations(exa.points(names))
        repeats = (np.abs(matrix) if self.absolute else matrix) >= self.correlation - _ROUNDING
        stays = np.zeros(len(names), bool)
        for place in range(len(names)):
            stays[place] = not repeats[place, stays].any()
        if removed := [name for name, staying in zip(names, stays, strict=True) if not staying]:
            ctx.notice(f"removed {named('column', removed)}.")
        return self.Out(exa.drop(removed))
