"""Add Expected Values."""

from dataclasses import replace
from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import with_remarks
from oddflow.operators.scoring.scores import find_score
from oddflow.operators.scoring.series.bands import bands


class AddExpectedValues(Operator, key="add_expected_values", family="evaluate"):
    """Put beside each value of a time series what the detector expected, and the ordinary band.

    A column `cpu` gets `cpu_expected`, `cpu_low` and `cpu_high`, in its own units. They stay empty
    where there was nothing to compare with.
    """

    row_wise: ClassVar[bool] = True

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with three more columns for each of the model's."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        find_score(exa)
        return {"exa": replace(exa, complete=False)}

    def run(
        self, ctx: Context, exa: Annotated[Table, "Rows scored by Detect Outlier (Time Series)."]
    ) -> Out:
        if not (found := bands(exa)):
            raise OddflowError(
                "these scores come with no expected values. Take them from the automatic method of "
                "Detect Outlier (Time Series), or from its model, and change no value in between."
            )
        added = (
            pl.Series(f"{name}_{part}", line, nan_to_null=True)
            for name, band in found.items()
            for part, line in band._asdict().items()
        )
        return self.Out(with_remarks(exa, added, ctx))
