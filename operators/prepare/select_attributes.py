"""Select Attributes."""

from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.prepare.columns import ShownColumns, holding, named


class SelectAttributes(Operator, key="select_attributes"):
    """Keep some columns, or drop some. Those that stay keep their order."""

    row_wise: ClassVar[bool] = True

    keep: ShownColumns = ()
    """The regular columns to keep; by default, all. Ids, labels and other columns with a role
    stay too."""
    drop: ShownColumns = ()
    """The columns to remove, whatever their role."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The columns that stay."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if not all(exa.find(name) for name in (*self.keep, *self.drop)):
            exa = exa.shown()
        staying = self._staying(exa)
        if exa.complete and not staying:
            ctx.error("no column is left. Drop fewer.", parameter="drop")
        return {"exa": exa.select(staying)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        exa = holding(exa, (*self.keep, *self.drop))
        return self.Out(exa.select(self._staying(exa.schema)))

    def _staying(self, schema: Schema) -> list[str]:
        kept, dropped = set(named(schema, self.keep)), set(named(schema, self.drop))
        return [
            column.name
            for column in schema
            if (column in kept or column.role != "regular" or not self.keep)
            and column not in dropped
        ]
