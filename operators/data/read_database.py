"""Read Database."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.parameters import File, Multiline, Verbatim
from oddflow.engine.ports import Specs
from oddflow.engine.process.variables import substituted
from oddflow.engine.schema import UserRole, loose
from oddflow.engine.table import Table
from oddflow.operators.data.database import SQLITE_SUFFIXES, DatabaseOperator, connected

if TYPE_CHECKING:
    from sqlalchemy import Connection

_FETCH_ROWS = 2000  # with more rows alive at once, collecting garbage takes a quarter of the time
_TOKEN = re.compile(
    r"""(?P<quoted>'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)|--[^\n]*|/\*.*?\*/"""
    r"|(?<!\w)\$\{?(?P<variable>[^\W\d]\w*)\}?",
    re.DOTALL,
)
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class ReadDatabase(DatabaseOperator, key="read_database"):
    """Read a table or a query from SQLite or PostgreSQL, on a connection that cannot write."""

    always_runs: ClassVar[bool] = True

    path: Annotated[str | None, File("read", SQLITE_SUFFIXES)] = None
    """A SQLite file."""
    table: str | None = None
    """The table to read whole. Give this or `query`."""
    query: Annotated[str | None, Multiline(), Verbatim()] = None
    """One SELECT. A `$variable` in it is sent as a value, never as SQL, so it needs no quotes."""
    roles: dict[str, UserRole] = {}
    """The columns that are not for calculating with."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows."]

    def plan(self, ctx: Context) -> Specs:
        self.check_address(ctx)
        if (self.table is None) == (self.query is None):
            ctx.error("give either `table` or `query`.", parameter="query")
        if self.path is not None and not ctx.path(self.path).is_file():
            ctx.error(
                f'there is no file "{ctx.path(self.path)}". Check the path.', parameter="path"
            )
        _bound(self.query or "", ctx.variables)
        return {}

    def run(self, ctx: Context) -> Out:
        import sqlalchemy as sql

        url = self.address(ctx)
        if self.path is not None:
            file = ctx.path(self.path).resolve().as_uri()
            url = url.set(database=file, query={"mode": "ro", "uri": "true"})
        text, values = _bound(self.query or "", ctx.variables)
        whole = sql.select(sql.text("*")).select_from(sql.table(self.table or ""))
        ids = {loose(name) for name, role in self.roles.items() if role == "id"}
        with connected(url) as connection:
            _forbid_writing(connection)
            with _stoppable(connection) as patiently:
                result = patiently(connection.execute, sql.text(text) if text else whole, values)
                names = list(result.keys())
                if repeated := {name for name in names if names.count(name) > 1}:
                    raise OddflowError(
                        f"the query gives {listed(repeated)} twice. Rename one with AS."
                    )
                parts = []
                while rows := patiently(result.fetchmany, _FETCH_ROWS):
                    columns = (
                        _column(name, [row[place] for row in rows], loose(name) in ids)
                        for place, name in enumerate(names)
                    )
                    parts.append(pl.DataFrame(list(columns)))
        if not parts:
            ctx.notice("the query gave no rows.")
        return self.Out(Table(_joined(parts) if parts else pl.DataFrame(schema=names), self.roles))


def _bound(query: str, variables: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """The query with a named parameter for each variable, and their values."""
    values: dict[str, object] = {}

    def bind(token: re.Match[str]) -> str:
        if name := token["variable"]:
            value = substituted(f"${name}", variables)
            values[name] = str(value) if isinstance(value, str) else value
            return f"(:{name})"
        for name in re.findall(r"\$\{?(\w+)", token["quoted"] or ""):
            if name in variables:
                message = f"${name} is inside quotes, where it would stay as written. Remove them."
                raise OddflowError(message, parameter="query")
        return token[0]

    return _TOKEN.sub(bind, query.replace(":", "\\:")), values


def _forbid_writing(connection: "Connection") -> None:
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "sqlite":
        # A read-only file is not enough: ATTACH and VACUUM INTO write to others.
        driver.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
    else:
        # A server-side cursor takes a single query, so no COMMIT can end the read-only transaction.
        connection.execution_options(postgresql_readonly=True, stream_results=True)


@contextmanager
def _stoppable(connection: "Connection") -> Iterator[Any]:
    """Gives a way to make calls that wait on the database, which Stop and Ctrl-C interrupt."""
    driver: Any = connection.connection.driver_connection

    def patiently(call: Any, *arguments: Any) -> Any:
        answer = thread.submit(call, *arguments)
        try:
            while not wait([answer], timeout=0.1).done:
                parallel.checkpoint()
        finally:
            if not answer.done():
                (driver.interrupt if connection.dialect.name == "sqlite" else driver.cancel_safe)()
        parallel.checkpoint()
        return answer.result()

    with ThreadPoolExecutor(1) as thread:
        yield patiently


def _column(name: str, values: Sequence[Any], is_id: bool) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds and not is_id and kinds <= {int, float, Decimal} and kinds != {int}:
        return pl.Series(name, [None if value is None else float(value) for value in values])
    if not is_id and str in kinds and len(kinds) > 1:
        raise _mixed(name, next(value for value in values if isinstance(value, str)))
    column = None if is_id or len(kinds) > 1 or kinds & {dict, list} else pl.Series(name, values)
    if column is None or column.dtype == pl.Object:
        return pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
    return column


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    for name in parts[0].columns:
        texts = [part[name] for part in parts if part[name].dtype == pl.String]
        if texts and any(part[name].dtype.is_numeric() for part in parts):
            raise _mixed(name, texts[0].drop_nulls()[0])
    return pl.concat(parts, how="vertical_relaxed", rechunk=True)


def _mixed(name: str, text: str) -> OddflowError:
    return OddflowError(
        f'column "{name}" holds numbers and text, such as "{text}". Settle it in the query, with '
        "NULLIF or CAST.",
        parameter="query",
    )
