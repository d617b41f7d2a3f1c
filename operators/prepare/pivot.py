"""Pivot."""

from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema, loose
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumn, ShownColumns, as_text, meant, strata
from oddflow.operators.prepare.aggregate import Aggregate

MOST_COLUMNS = 10_000
MOST_CELLS = 200_000_000


class Pivot(Operator, key="pivot"):
    """Make a long table wide: a row for each group, and a column for each value of `across`.

    With `by: time`, `across: sensor` and `values: reading`, the columns are `reading_heat`,
    `reading_flow` and so on, in sorted order. The columns of `by` become ids.
    """

    by: ShownColumns = ()
    """The columns whose values define a row of the result. With none, there is one row."""
    across: ShownColumn
    """The column whose values name the new columns."""
    values: ShownColumns = ()
    """The columns that fill the cells. With none, a cell holds its number of rows."""
    statistic: Literal["mean", "sum", "median", "std", "min", "max", "mode", "count"] = "mean"
    """How several values for one cell become one."""
    fill: float | None = None
    """The number for a cell that has no value, such as 0. By default it stays empty."""
    original_values: bool = True
    """On a scored table, use the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "A row for each group, in the order of their first rows."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if loose(self.across) in map(loose, self.by):
            ctx.error(f'"{self.across}" is in `by` too. Take it out there.', parameter="across")
        long = self._aggregate.plan(ctx, exa)["exa"]
        assert isinstance(long, Schema)
        keys = (column.name for column in meant(long, self.by))
        return {"exa": replace(long.select(keys), complete=False)}

    def run(self, ctx: Context, exa: Annotated[Table, "The long table."]) -> Out:
        long = self._aggregate.run(ctx, exa).exa
        keys = [column.name for column in meant(long.schema, self.by)]
        named = meant(exa.shown(self.original_values).schema, self.values)
        cells = pl.DataFrame({"column": strata(long, self.across)}).with_row_index("cell")
        rows = pl.col("cell").min().over([long[key] for key in keys] or pl.lit(0))
        cells = cells.with_columns(row=rows.rank("dense") - 1)
        firsts = cells.unique("row", keep="first").sort("row")["cell"]
        wide = [long[key].gather(firsts) for key in keys]
        width = cells["column"].n_unique() * max(len(named), 1)
        if width > MOST_COLUMNS or width * len(firsts) > MOST_CELLS:
            raise OddflowError(
                f"it would give {width:,} columns and {len(firsts):,} rows, past the limit of "
                f"{MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells. Choose another `across`.",
                parameter="across",
            )
        labels, columns = as_text(long[self.across]).fill_null("missing"), {}
        parts = cells.sort("column").partition_by("column")
        stems = [column.name for column in named] or ["rows"]
        for stem, source in zip(stems, long.columns[len(keys) + 1 :], strict=True):
            for part in parts:
                places = part["cell"].clear(len(firsts)).scatter(part["row"], part["cell"])
                values, name = long[source].gather(places), f"{stem}_{labels[part['cell'][0]]}"
                if name in columns or name in keys:
                    raise OddflowError(f'two columns would be called "{name}". Rename one first.')
                fills = self.fill is not None and values.dtype.is_numeric()
                columns[name] = (values.fill_null(self.fill) if fills else values).alias(name)
        roles = long.select(keys).roles
        return self.Out(Table(pl.DataFrame([*wide, *columns.values()]), roles))

    @property
    def _aggregate(self) -> Aggregate:
        return Aggregate.model_validate(
            {
                "by": (*self.by, self.across),
                "count_rows": not self.values,
                self.statistic: self.values,
                "original_values": self.original_values,
            }
        )
