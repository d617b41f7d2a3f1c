"""Read Database."""

from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, listed, named
from oddflow.engine.parameters import File, Multiline, Verbatim
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UserRole, loose
from oddflow.engine.storage.commit import joining
from oddflow.engine.table import Table
from oddflow.engine.touch import Touch
from oddflow.operators.data.database import SQLITE_SUFFIXES, DatabaseOperator
from oddflow.operators.data.databases.query import Query


class ReadDatabase(DatabaseOperator, key="read_database"):
    """Read a table or a query from SQLite or PostgreSQL, on a connection that cannot write."""

    path: Annotated[str | None, File("read", SQLITE_SUFFIXES)] = None
    """A SQLite file."""
    table: str | None = None
    """The table to read whole; on PostgreSQL also `schema.table`. Give this or `query`."""
    query: Annotated[str | None, Multiline(), Verbatim()] = None
    """One SELECT. A `$variable` in it stands for a value, never for SQL, so it needs no quotes."""
    roles: dict[str, UserRole] = {}
    """The columns that are not for calculating with."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows."]

    def plan(self, ctx: Context) -> Specs:
        self.check_place(ctx)
        if (self.table is None) == (self.query is None):
            ctx.error("give either `table` or `query`.", parameter="query")
        if self.path is not None and not ctx.path(self.path).is_file():
            ctx.error(
                f'there is no file "{ctx.path(self.path)}". Check the path.', parameter="path"
            )
        return {}

    def touches(self, ctx: Context) -> list[Touch]:
        place = self.place(ctx)
        tables = [self.table] if self.table else Query.of(self.query or "", ctx.variables).tables
        return [Touch("reads", place, table) for table in tables] or [Touch("reads", place)]

    def run(self, ctx: Context) -> Out:
        ids = {loose(name) for name, role in self.roles.items() if role == "id"}
        with joining() as commit, self.connected(ctx, commit, to_write=False) as database:
            if self.table is None:
                query = Query.of(self.query or "", ctx.variables)
            else:
                query = Query((f"select * from {database.named(self.table)}",))
            answer = database.patiently(lambda: database.answer(query, lambda n: loose(n) in ids))
            commit.tables_read |= answer.tables
        names = [column.name for column in answer.columns]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise OddflowError(f"the query gives {listed(repeated)} twice. Rename one with AS.")
        if answer.rounded:
            ctx.warn(
                f"{named('column', answer.rounded, 'is', 'are')} rounded to about 16 digits. To "
                "keep them all, CAST to text in the query."
            )
        frame = pl.DataFrame(answer.columns)
        if frame.is_empty():
            ctx.notice("the query gave no rows.")
        return self.Out(Table(frame, self.roles))
