"""Rename."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated, ClassVar, NamedTuple, Self

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.preparation import Transform
from oddflow.engine.schema import Schema, loose
from oddflow.engine.table import Table
from oddflow.operators.columns import holding


class Rename(Operator, key="rename"):
    """Give columns new names. A model trained afterwards renames them in new rows too."""

    row_wise: ClassVar[bool] = True

    names: Annotated[dict[str, str], Columns(as_shown=True)] = {}
    """The new name of each column named."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The same values under the new names."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if not all(exa.find(name) for name in self.names):
            exa = exa.shown()
        return {"exa": exa.rename(self._exact(exa))}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        exa = holding(exa, self.names)
        names = self._exact(exa.schema)
        return self.Out(Renaming(pairs=tuple(names.items())).apply(exa, ctx))

    def _exact(self, schema: Schema) -> dict[str, str]:
        names = {c.name: new for old, new in self.names.items() if (c := schema.expect(old))}
        uses = Counter(names.get(name, name) for name in schema.names)
        for old, new in names.items():
            if not loose(new) or uses[new] > 1:
                cause = f'two columns would be called "{new}"' if loose(new) else "it is blank"
                raise OddflowError(
                    f'the new name for "{old}" will not do: {cause}. Choose another.',
                    parameter="names",
                )
        return {old: new for old, new in names.items() if old != new}


class Renaming(Transform, kind="rename"):
    title: ClassVar[str] = Rename.title
    changes_units: ClassVar[bool] = False

    pairs: tuple[tuple[str, str], ...]
    """Old and new names."""

    @property
    def new_names(self) -> Mapping[str, str]:
        return dict(self.pairs)

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.new_names)

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(self.new_names.values())

    def only(self, columns: Collection[str]) -> Self:
        return type(self)(pairs=tuple((old, new) for old, new in self.pairs if new in columns))

    def transform(self, table: Table, ctx: Context) -> Table:
        # New rows may bring an extra column that has one of the new names.
        in_the_way = (name for name in self.writes if name in table.schema)
        aside = {name: table.schema.unused_name(name) for name in in_the_way}
        return table.rename({**aside, **self.new_names})

    def trace_back(self, explanation: Explanation) -> Explanation:
        old_names = {new: old for old, new in self.pairs}
        return {old_names.get(name, name): reason for name, reason in explanation.items()}
