"""Write Database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Literal, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, named
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.storage.commit import Commit, joining
from oddflow.engine.table import Table
from oddflow.engine.touch import Touch, Verb
from oddflow.operators.data.database import SQLITE_SUFFIXES, DatabaseOperator
from oddflow.operators.data.databases.connection import Connection

_CELLS_AT_ONCE = 500_000
_VERBS: dict[str, Verb] = {"fail": "creates", "append": "appends to", "replace": "replaces"}


class WriteDatabase(DatabaseOperator, key="write_database"):
    """Write a table to SQLite or PostgreSQL. All rows arrive when the run has succeeded, or none.

    A value that its column would round or cut is an error.
    """

    path: Annotated[str | None, File("write", SQLITE_SUFFIXES)] = None
    """A SQLite file, which is made if it is not there."""
    table: str
    """The name of the table; on PostgreSQL also `schema.table`."""
    if_exists: Literal["fail", "append", "replace"] = "fail"
    """What to do when the database already has such a table. `replace` replaces its rows, and
    keeps its indexes and grants."""
    original_values: bool = True
    """Write a scored table in its original units, not as it was prepared for the detector."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, unchanged."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        self.check_place(ctx)
        if self.path is not None and "." in self.table:
            message = f'SQLite has no schemas, so "{self.table}" is one name, dot and all.'
            ctx.notice(message, parameter="table")
        return {"exa": exa}

    def touches(self, ctx: Context) -> list[Touch]:
        return [Touch(_VERBS[self.if_exists], self.place(ctx), self.table)]

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to write."]) -> Out:
        with self.sink(ctx) as write:
            write(exa)
        return self.Out(exa)

    @contextmanager
    def sink(self, ctx: Context) -> Iterator[Callable[[Table], None]]:
        types: dict[str, str] = {}

        def write(table: Table) -> None:
            frame = table.to_polars(self.original_values)
            if not types:
                types.update(database.patiently(partial(self._made_ready, database, frame, commit)))
            for rows in frame.iter_slices(max(_CELLS_AT_ONCE // frame.width, 1)):
                parallel.checkpoint()
                database.patiently(partial(self._insert, database, rows, types))

        with joining() as commit, self.connected(ctx, commit, to_write=True) as database:
            database.unfinished_writes += 1
            yield write
            database.unfinished_writes -= 1
            database.touches += [t for t in self.touches(ctx) if t not in database.touches]

    def _made_ready(
        self, database: Connection, frame: pl.DataFrame, commit: Commit
    ) -> dict[str, str]:
        """Create or empty the table. Gives the types of its columns."""
        table = database.named(self.table)
        wanted = {column.name: database.declaration(column) for column in frame}
        database.begin()
        existing = database.columns(table)
        if existing and self.if_exists == "fail":
            raise OddflowError(
                f'the database already has a table "{self.table}". Set `if_exists` to append '
                "or replace, or choose another name.",
                SetParameters("Append to it", {"if_exists": "append"}),
                parameter="table",
            )
        absent = [name for name in wanted if name not in (existing or ())]
        if existing and self.if_exists == "append":
            if absent:
                message = f"the database's table lacks {named('column', absent)}. Add or drop each."
                raise OddflowError(message)
            return existing
        if existing and database.identity(table) in commit.tables_read:
            raise OddflowError(
                f'an earlier step reads the table "{self.table}", and its rows would be lost. '
                "Choose another table.",
                parameter="table",
                code="clash",
            )
        if existing and not database.is_bare(table):
            database.empty(table)
            for name in absent:
                database.driver.execute(f"alter table {table} add column {wanted[name]}")
        else:
            if existing:
                database.driver.execute(f"drop table {table}")
            database.driver.execute(f"create table {table} ({', '.join(wanted.values())})")
        return database.columns(table) or {}

    def _insert(self, database: Connection, rows: pl.DataFrame, types: dict[str, str]) -> None:
        for column in rows:
            for value in database.misfits(column, types[column.name]):
                raise OddflowError(
                    f'the database\'s column "{column.name}" is {types[column.name].lower()}, and '
                    f'would round or change "{value}". Give it a type that holds such values, or '
                    "convert them first with Generate Attributes."
                )
        database.insert(database.named(self.table), rows, types)
