"""Append."""

from dataclasses import replace
from functools import reduce
from typing import Annotated, Literal, NamedTuple, get_args

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, named
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import CONTENTS, Column, Schema, UserRole
from oddflow.engine.table import Table
from oddflow.operators.columns import redefined


class Append(Operator, key="append"):
    """Put the rows of several tables one below the other.

    Columns match by name, in any order, and take the first role that any table gives them.
    Scored tables that were prepared differently come together in their original units.
    """

    missing_columns: Literal["refuse", "empty"] = "refuse"
    """What to do about a column that some table lacks: stop, or leave it empty in those rows."""

    class Out(NamedTuple):
        exa: Annotated[Table, "All the rows, in the order of the inputs."]

    def plan(self, ctx: Context, **inputs: Schema | None) -> Specs:
        schemas = {port: schema.shown() for port, schema in inputs.items() if schema is not None}
        return {"exa": self._union(schemas)}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The first rows."],
        exa_2: Annotated[Table, "The rows to put below them."],
        **more: Annotated[Table | None, "More rows. Add `exa_4` and so on for yet more."],
    ) -> Out:
        given = {"exa": exa, "exa_2": exa_2, **more}.items()
        tables = {port: table for port, table in given if table is not None}
        if len({tuple(fitted.fit for fitted in table.history) for table in tables.values()}) > 1:
            tables = dict(zip(tables, _reconciled(ctx, list(tables.values())), strict=True))
        whole = self._union({port: table.schema for port, table in tables.items()})
        types = {
            name: table[name].dtype
            for table in reversed(tables.values())
            for name in whole.names
            if table.schema.find(name) and table[name].dtype != pl.Null
        }
        first, *others = (_conformed(table, whole, types) for table in tables.values())
        try:
            return self.Out(first.append(*others))
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise OddflowError(f"the columns' types do not agree: {cause}. Convert one.") from error

    def _union(self, schemas: dict[str, Schema]) -> Schema:
        whole = Schema(complete=all(schema.complete for schema in schemas.values()))
        for port, schema in schemas.items():
            new: list[Column] = []
            for column in schema:
                known = whole.find(column.name)
                if known is None:
                    new.append(column)
                elif known.kind != column.kind:
                    raise OddflowError(
                        f'column "{column.name}" holds {CONTENTS[column.kind]} at `{port}` but '
                        f"{CONTENTS[known.kind]} before it. Convert one, or set `types` where it "
                        "is read."
                    )
                elif known.role == "regular" and column.role in get_args(UserRole):
                    new.append(replace(known, role=column.role))  # a label must not be learned
            whole = whole.with_columns(new)
        for port, schema in schemas.items():
            absent = [name for name in whole.names if schema.complete and not schema.find(name)]
            if absent and self.missing_columns == "refuse":
                raise OddflowError(
                    f'the table at `{port}` has no column "{absent[0]}". Rename or drop it in the '
                    "others, or set `missing_columns: empty`.",
                    SetParameters("Leave it empty", {"missing_columns": "empty"}),
                )
        return whole


def _reconciled(ctx: Context, tables: list[Table]) -> list[Table]:
    """Tables with different histories, with the one history that they share.

    Renaming, filling or converting a table to match the others is how its values come to compare,
    so they count as raw from here on. Scaling one is not, and stays for `Table.append` to refuse.
    """
    tables = [table.shown() for table in tables]
    steps = [[fitted.transform for fitted in table.history] for table in tables]
    shared = [f for f in tables[0].history if all(f.transform in own for own in steps)]
    common = [fitted.transform for fitted in shared]
    apart = [step for own in steps for step in own if step not in common]
    if any(step.learns_units for step in apart):
        return tables
    settled = {name for step in apart for name in step.writes}
    settled -= {name for step in common for name in step.writes}
    if settled:
        ctx.notice(
            f"{named('column', sorted(settled), 'was', 'were')} not made alike in every table, "
            "so a model trained on the result takes those values from new rows as they come."
        )

    def settle(table: Table) -> Table:
        columns = (table[name] for name in settled if name in table.schema)
        return reduce(redefined, columns, table).with_history(shared)

    return list(map(settle, tables))


def _conformed(table: Table, whole: Schema, types: dict[str, pl.DataType]) -> Table:
    """`table` with exactly the columns of `whole`."""
    found = {name: table.schema.find(name) for name in whole.names}
    table = table.rename({c.name: name for name, c in found.items() if c and c.name != name})
    absent = [name for name, column in found.items() if column is None]
    empty = (pl.Series(name, dtype=types.get(name)).clear(len(table)) for name in absent)
    roles = {column.name: column.role for column in whole}
    return table.with_columns(empty).with_roles(roles).select(whole.names)
