"""Sort."""

from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema, loose
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, key_frame, meant


class Sort(Operator, key="sort"):
    """Order the rows by some columns. Gaps come last, and rows that tie keep their order.

    Text that holds only whole numbers, as ids often do, goes by their value: 9 before 10.
    """

    keeps_values: ClassVar[bool] = True

    by: ShownColumns
    """The columns to order by. Each breaks the ties of those before it."""
    descending: bool = False
    """Put the highest first."""
    reverse: ShownColumns = ()
    """Those of the columns in `by` that go the other way."""
    as_text: ShownColumns = ()
    """Columns of text that go by the alphabet even if they hold only digits: 10 before 9."""
    original_values: bool = True
    """On a scored table, order by the values that it shows, not the prepared ones."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows in their new order."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if not self.by:
            ctx.error("`by` is empty. Give it the columns to order by.", parameter="by")
        for name in self.reverse:
            if loose(name) not in map(loose, self.by):
                ctx.error(f'"{name}" is not in `by`. Add it there too.', parameter="reverse")
        return {"exa": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown(self.original_values)
        by, reverse = meant(shown.schema, self.by), meant(shown.schema, self.reverse)
        as_text = meant(shown.schema, self.as_text)
        pairs = zip(by, key_frame(shown, (column.name for column in by)), strict=True)
        keys = pl.DataFrame([key if c in as_text else _by_value(key) for c, key in pairs])
        order = pl.arg_sort_by(
            keys.columns,
            descending=[self.descending != (column in reverse) for column in by],
            nulls_last=True,
            maintain_order=True,
        )
        return self.Out(exa.take(keys.select(order).to_series()))


def _by_value(key: pl.Series) -> pl.Series:
    if key.dtype != pl.String:
        return key
    whole = key.cast(pl.Int128, strict=False)
    return whole if whole.null_count() == key.null_count() else key
