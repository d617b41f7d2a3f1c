"""De-Pivot."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import NUMERIC, UNKNOWN, Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, chosen, fully_matching

Name = Annotated[str, Field(min_length=1)]


class DePivot(Operator, key="de_pivot", title="De-Pivot"):
    """Make a wide table long: each cell of some columns gets a row, with its column's name.

    The other columns are repeated on each of those rows.
    """

    columns: ShownColumns = ()
    """The columns to turn into rows. By default, every regular numeric one."""
    pattern: str | None = None
    """Or a regular expression that their whole names fit, such as `sales_.*`."""
    name_column: Name = "name"
    """The new column that says where each value came from."""
    value_column: Name = "value"
    """The new column for the values."""
    numbered: bool = False
    """Fill `name_column` with 1, 2, 3 for the columns chosen, and not with their names."""
    keep_gaps: bool = True
    """Give an empty cell a row too."""
    original_values: bool = True
    """On a scored table, use the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The cells of the first row, then those of the second, and so on."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        exa = exa.shown(self.original_values)
        if not exa.complete:
            return {"exa": UNKNOWN}
        names = self._names(exa)
        kinds = {exa[name].kind for name in names}
        if len(kinds) > 1 and not kinds <= set(NUMERIC):
            raise OddflowError(f"columns {listed(names)} differ in kind. Choose some that agree.")
        schema = exa.drop(names)
        for parameter, name, kind in (
            ("name_column", self.name_column, "number" if self.numbered else "text"),
            ("value_column", self.value_column, kinds.pop() if len(kinds) == 1 else "number"),
        ):
            if schema.find(name):
                message = f'there is already a column "{name}". Change `{parameter}`.'
                raise OddflowError(message, parameter=parameter)
            schema = schema.with_columns([Column(name, kind)])  # type: ignore[arg-type]
        return {"exa": schema}

    def run(self, ctx: Context, exa: Annotated[Table, "The wide table."]) -> Out:
        shown = exa.shown(self.original_values)
        exa = Table(shown.frame, shown.roles)  # no model can replay what came before this
        self.plan(ctx, exa.schema)
        names = self._names(exa.schema)
        rows, places = np.divmod(np.arange(len(exa) * len(names)), len(names))
        stacked = pl.concat(
            [exa[n].to_frame(self.value_column) for n in names], how="vertical_relaxed"
        )
        values = stacked.to_series().gather(places * len(exa) + rows)
        labels = pl.Series(places + 1) if self.numbered else pl.Series(names).gather(places)
        long = exa.drop(names).take(rows).frame.get_columns()
        frame = pl.DataFrame([*long, labels.alias(self.name_column), values])
        frame = frame if self.keep_gaps else frame.filter(values.is_not_null())
        return self.Out(Table(frame, exa.drop(names).roles))

    def _names(self, schema: Schema) -> list[str]:
        names = chosen(schema, self.columns) if self.columns or not self.pattern else []
        if self.pattern:
            others = pl.Series(schema.drop(names).names, dtype=pl.String)
            names += others.filter(fully_matching(others, self.pattern, "pattern")).to_list()
        if not names:
            raise OddflowError("no column is chosen. Set `columns` or `pattern`.")
        return names
