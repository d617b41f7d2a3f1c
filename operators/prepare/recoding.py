"""What Map, Replace and Discretize have in common: a new value for each old one."""

from abc import abstractmethod
from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.model import PreparationModel
from oddflow.engine.table import Table
from oddflow.operators.columns import holding, redefined
from oddflow.operators.prepare.column_wise import ColumnWise


class Recoded(NamedTuple):
    exa: Annotated[Table, "The table with the new values in place of the old."]
    mod: Annotated[PreparationModel, "Does the same to new rows."]


class Recoding(ColumnWise):
    @abstractmethod
    def recoded(self, place: int, values: pl.Series) -> pl.Series: ...

    @property
    def learns_units(self) -> bool:
        return False

    def transform(self, table: Table, ctx: Context) -> Table:
        shown = table.shown()
        for place, name in enumerate(self.columns):
            values = self.recoded(place, shown[name]).alias(name)
            # A scored table shows what preparation started from. A label or a result is final.
            is_final = table.schema.is_scored or name in table.roles
            table = redefined(table, values) if is_final else table.with_columns([values])
        return table

    def outputs(self, exa: Table, ctx: Context) -> Recoded:
        result = self.apply(holding(exa, self.columns), ctx)
        return Recoded(result, PreparationModel.of(result))
