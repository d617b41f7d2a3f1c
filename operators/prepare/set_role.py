"""Set Role."""

from typing import Annotated, ClassVar, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Role, Schema
from oddflow.engine.table import Table


class SetRole(Operator, key="set_role"):
    """Mark columns as id, label, time, group or ignored. Only regular ones enter a calculation."""

    keeps_values: ClassVar[bool] = True
    row_wise: ClassVar[bool] = True

    roles: Annotated[dict[str, Role], Columns()] = {}
    """The new role of each column named."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The same values with the new roles."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": exa.with_roles(self.roles)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        return self.Out(exa.with_roles(self.roles))
