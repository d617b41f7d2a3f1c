"""Select Attributes."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Spec, Specs
from oddflow.engine.schema import Column, Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, fully_matching


class SelectAttributes(Operator, key="select_attributes"):
    """Keep some columns, or drop some. Those that stay keep their order."""

    keeps_values: ClassVar[bool] = True
    row_wise: ClassVar[bool] = True

    keep: ShownColumns = ()
    """The columns to keep; by default, all."""
    drop: ShownColumns = ()
    """The columns to remove, whatever their role."""
    keep_pattern: str | None = None
    """Keep the columns whose whole name fits this regular expression, such as sensor_.*."""
    drop_pattern: str | None = None
    """Remove the columns whose whole name fits this regular expression."""
    kinds: tuple[Kind, ...] = ()
    """Keep only columns of these kinds."""
    keep_roles: bool = True
    """Ids, labels and other columns with a role stay, unless `drop` names them."""
    ignore_absent: bool = False
    """Pass over names in `keep` and `drop` that the table does not have."""
    original_values: bool = True
    """On a scored table, choose among the columns that it shows, not the prepared ones. They keep
    their original values even if the score is dropped."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The columns that stay."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        exa = exa.shown(self._goes_by_what_is_shown(exa))
        staying = self._staying(exa)
        if exa.complete and not staying:
            ctx.error("no column is left. Keep more, or drop fewer.")
        return {"exa": exa.select(staying)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown(self._goes_by_what_is_shown(exa.schema))
        if shown.schema != exa.schema:
            exa = shown
        if not self.ignore_absent:
            for name in (*self.keep, *self.drop):
                exa.schema.require(name)
        return self.Out(exa.select(self._staying(exa.schema)))

    def _column_mistakes(self, inputs: Mapping[str, Spec]) -> Iterator[OddflowError]:
        if not self.ignore_absent:
            yield from super()._column_mistakes(inputs)

    def _goes_by_what_is_shown(self, schema: Schema) -> bool:
        """Whether the choice may be about columns that a scored table's preparation replaced, or
        leaves no score, without which the table would show its prepared values."""
        absent = any(not schema.find(name) for name in (*self.keep, *self.drop))
        by_rule = bool(self.keep_pattern or self.drop_pattern or self.kinds)
        if self.original_values and not (absent or by_rule):
            return not schema.select(self._staying(schema)).is_scored
        return self.original_values

    def _staying(self, schema: Schema) -> list[str]:
        kept = set(map(schema.find, self.keep)) | self._fitting(schema, "keep_pattern")
        dropped, unwanted = set(map(schema.find, self.drop)), self._fitting(schema, "drop_pattern")

        def wanted(column: Column) -> bool:
            return (self.keep_roles and column.role != "regular") or (
                (column in kept or not (self.keep or self.keep_pattern))
                and (column.kind in self.kinds or not self.kinds)
                and column not in unwanted
            )

        return [column.name for column in schema if wanted(column) and column not in dropped]

    def _fitting(self, schema: Schema, parameter: str) -> set[Column]:
        if not (pattern := getattr(self, parameter)):
            return set()
        fits = fully_matching(pl.Series(schema.names, dtype=pl.String), pattern, parameter)
        return {column for column, fitting in zip(schema, fits, strict=True) if fitting}
