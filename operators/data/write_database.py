"""Write Database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, named
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.storage.safe_write import ensure_writable
from oddflow.engine.table import Table
from oddflow.operators.data.database import SQLITE_SUFFIXES, DatabaseOperator, connected

if TYPE_CHECKING:
    import sqlalchemy as sql

_INSERT_ROWS = 5_000


class WriteDatabase(DatabaseOperator, key="write_database"):
    """Write a table to SQLite or PostgreSQL in one transaction: all rows arrive, or none."""

    always_runs: ClassVar[bool] = True

    path: Annotated[str | None, File("write", SQLITE_SUFFIXES)] = None
    """A SQLite file, which is made if it is not there."""
    table: str
    """The name of the table."""
    if_exists: Literal["fail", "append", "replace"] = "fail"
    """What to do when the database already has such a table."""
    original_values: bool = True
    """Write a scored table in its original units, not as it was prepared for the detector."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, unchanged."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        self.check_address(ctx)
        return {"exa": exa}

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        """No file is overwritten, so scores may go into the database that the rows came from."""
        return []

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to write."]) -> Out:
        with self.sink(ctx) as write:
            write(exa)
        return self.Out(exa)

    @contextmanager
    def sink(self, ctx: Context) -> Iterator[Callable[[Table], None]]:
        if self.path is not None:
            ensure_writable(ctx.path(self.path))
            ctx.path(self.path).parent.mkdir(parents=True, exist_ok=True)
        target: sql.Table | None = None

        def write(table: Table) -> None:
            nonlocal target
            frame = table.to_polars(self.original_values)
            target = self._target(connection, frame) if target is None else target
            for rows in frame.iter_slices(_INSERT_ROWS):
                parallel.checkpoint()
                _insert(connection, target, rows)

        with connected(self.address(ctx)) as connection:
            if connection.dialect.name == "sqlite":
                # Its driver would begin only at the first row, after the old table was dropped.
                connection.exec_driver_sql("BEGIN")
            yield write
            connection.commit()

    def _target(self, connection: "sql.Connection", frame: pl.DataFrame) -> "sql.Table":
        import sqlalchemy as sql

        columns = (
            sql.Column(name, _sql_type(name, dtype), key=f"c{place}", quote=True)
            for place, (name, dtype) in enumerate(frame.schema.items())
        )
        target = sql.Table(self.table, sql.MetaData(), *columns, quote=True)
        inspector = sql.inspect(connection)
        if inspector.has_table(self.table):
            if self.if_exists == "fail":
                raise OddflowError(
                    f'the database already has a table "{self.table}". Set `if_exists` to append '
                    "or replace, or choose another name.",
                    SetParameters("Append to it", {"if_exists": "append"}),
                    parameter="table",
                )
            if self.if_exists == "append":
                _check_fit(frame, {c["name"]: c["type"] for c in inspector.get_columns(self.table)})
                return target
            target.drop(connection)
        target.create(connection)
        return target


def _insert(connection: "sql.Connection", target: "sql.Table", rows: pl.DataFrame) -> None:
    """Values are converted column by column: SQLAlchemy's way, row by row, triples the time."""
    dialect = connection.dialect
    converters = (c.type.dialect_impl(dialect).bind_processor(dialect) for c in target.columns)
    columns = (
        map(convert, values.to_list()) if convert else values.to_list()
        for convert, values in zip(converters, rows, strict=True)
    )
    statement = str(target.insert().compile(dialect=dialect))
    connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))


def _check_fit(frame: pl.DataFrame, existing: dict[str, Any]) -> None:
    import sqlalchemy as sql

    if absent := [name for name in frame.columns if name not in existing]:
        raise OddflowError(
            f"the database's table lacks {named('column', absent)}. Add or drop each."
        )
    for column in frame:
        whole_only = column.dtype.is_float() and isinstance(existing[column.name], sql.Integer)
        if whole_only and (column != column.round()).any():
            raise OddflowError(
                f'the database\'s column "{column.name}" takes whole numbers, and would round '
                "these. Change its type."
            )


def _sql_type(name: str, dtype: pl.DataType) -> Any:
    import sqlalchemy as sql

    if isinstance(dtype, pl.Datetime):
        return sql.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_integer():
        return sql.BigInteger
    if dtype.is_numeric():
        return sql.Double if dtype.is_float() else sql.Numeric
    if dtype.is_nested():
        raise OddflowError(f'column "{name}" holds lists or records. Drop it first.')
    others = {
        pl.Boolean: sql.Boolean,
        pl.Date: sql.Date,
        pl.Time: sql.Time,
        pl.Binary: sql.LargeBinary,
    }
    return next((kind for known, kind in others.items() if dtype == known), sql.Text)
