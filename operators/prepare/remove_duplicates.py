"""Remove Duplicates."""

from typing import Annotated, ClassVar, Literal, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, key_frame


class RemoveDuplicates(Operator, key="remove_duplicates"):
    """Keep one of each set of rows that are the same. A gap equals another gap."""

    keeps_values: ClassVar[bool] = True

    columns: ShownColumns = ()
    """The columns to compare. By default the regular ones, so ids and labels do not count."""
    keep: Literal["first", "last"] = "first"
    """Which of the equal rows stays."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows that stay, in their order."]
        duplicates: Annotated[Table, "The rows removed."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": exa, "duplicates": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown()
        names = self.columns or [column.name for column in shown.schema.with_role("regular")]
        if not names:
            raise OddflowError("there is no regular column to compare. Set `columns`.")
        keys = key_frame(shown, names)
        # Only rows that share a hash can be equal, and comparing whole rows is the slow part.
        suspects = keys.hash_rows().is_duplicated().arg_true()
        row = pl.struct(pl.all())
        stays = row.is_first_distinct() if self.keep == "first" else row.is_last_distinct()
        removed = suspects.filter(~keys[suspects].select(stays).to_series())
        if len(removed):
            ctx.notice(f"removed {counted(len(removed), 'duplicate row')}.")
        kept = pl.repeat(True, len(exa), eager=True).scatter(removed, False)
        return self.Out(exa.take(kept), exa.take(removed))
