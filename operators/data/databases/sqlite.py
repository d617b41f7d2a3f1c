"""SQLite. A column takes any value, but its type turns numbers into text, or text into numbers."""

import os
import sqlite3
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, Literal
from urllib.parse import quote

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.frames import kind_of
from oddflow.engine.storage.file_identity import identity
from oddflow.engine.storage.safe_write import NewFolders, ensure_writable
from oddflow.operators.data.databases import values
from oddflow.operators.data.databases.connection import Answer, Connection, quoted, refusal
from oddflow.operators.data.databases.query import Query

_FETCH_ROWS = 2000  # with more rows alive at once, collecting garbage takes a quarter of the time
_CELLS_A_STATEMENT = 2000  # a statement for each row takes three times as long
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_TYPES = {
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "DATETIME",
    pl.Time: "TIME",
    pl.Binary: "BLOB",
    pl.Null: "TEXT",
}
_ATTACHED = """
    select 1 from sqlite_master where tbl_name = :name collate nocase
        and (type != 'table' or sql like '%check%(%')
    union all select 1 from pragma_table_xinfo(:name)
        where pk or "notnull" or hidden or dflt_value is not null
    union all select 1 from pragma_foreign_key_list(:name)
"""


def address_of(file: PurePath) -> str:
    """SQLite takes no host, so a network drive is file:////server/share, with four slashes."""
    path = file.as_posix()
    return f"file://{'/' * (path[0] != '/')}{quote(os.fsencode(path), safe='/:')}"


class Sqlite(Connection):
    def __init__(self, file: Path, to_write: bool) -> None:
        self._file, self._is_new = file.resolve(), not file.exists()
        self._folders = NewFolders(self._file)
        try:
            if to_write:
                ensure_writable(file)
                self._folders.make()
            # Even a reader may have to roll back what a killed writer left.
            address = f"{address_of(self._file)}?mode={'rwc' if to_write else 'rw'}"
            driver = sqlite3.connect(
                address, uri=True, isolation_level=None, check_same_thread=False
            )
        except (sqlite3.Error, OSError) as error:
            raise refusal(error) from None
        super().__init__(file, driver, (sqlite3.Error, OverflowError))
        self.account = identity(file)

    def named(self, table: str) -> str:
        return quoted(table)

    def answer(self, query: Query, as_text: Callable[[str], bool]) -> Answer:
        tables: set[Hashable] = set()

        def only_read(action: int, table: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and table:
                tables.add(self.identity(quoted(table)))
            return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

        self.driver.set_authorizer(only_read)
        try:
            cursor = self.driver.execute(query.sql(lambda _: "?"), query.values)
            names = [column[0] for column in cursor.description or ()]
            parts = [[pl.Series(name, [])] for name in names]
            while rows := cursor.fetchmany(_FETCH_ROWS):
                parallel.checkpoint()
                cells = list(chain.from_iterable(rows))
                for place, name in enumerate(names):
                    column = cells[place :: len(names)]
                    parts[place].append(values.column_of(name, column, as_text(name)))
        finally:
            self.driver.set_authorizer(None)
        return Answer(list(map(values.joined, parts)), tables)

    def identity(self, table: str) -> Hashable:
        return self.account, table.lower()

    def begin(self) -> None:
        if not self.driver.in_transaction:
            self.driver.execute("begin immediate")

    def columns(self, table: str) -> dict[str, str] | None:
        found = self.driver.execute(f"pragma table_info({table})")
        return {name: declared for _, name, declared, *_ in found} or None

    def is_bare(self, table: str) -> bool:
        name = table[1:-1].replace('""', '"')
        return not self.driver.execute(_ATTACHED, {"name": name}).fetchall()

    def empty(self, table: str) -> None:
        self.driver.execute(f"delete from {table}")

    def declaration(self, column: pl.Series) -> str:
        dtype = column.dtype
        if dtype.is_decimal():
            declared = "TEXT" if self.misfits(column, "NUMERIC") else "NUMERIC"
        elif dtype.is_numeric():
            declared = "DOUBLE" if dtype.is_float() else "BIGINT"
        elif kind_of(dtype) == "text":
            declared = "TEXT"
        elif not (declared := next((t for known, t in _TYPES.items() if dtype == known), "")):
            raise values.unwritable(column)
        return f"{quoted(column.name)} {declared}"

    def misfits(self, column: pl.Series, declared: str) -> Collection[object]:
        affinity, dtype = _affinity(declared), column.dtype
        if affinity == "text":
            return ()
        if dtype.is_decimal() or (dtype.is_integer() and affinity == "real"):
            return list(islice(values.beyond_floats(column.cast(pl.String)), 1))
        if kind_of(dtype) == "text" and affinity != "none":  # "007" would become 7
            text = column.cast(pl.String)
            number = text.str.strip_chars().cast(pl.Float64, strict=False)
            whole = number if affinity == "real" else text.cast(pl.Int64, strict=False)
            spelled = (n.cast(pl.String).str.strip_suffix(".0") for n in (number, whole))
            changed = number.is_finite() & text.ne_missing(number.cast(pl.String))
            for spelling in spelled:
                changed &= text.ne_missing(spelling)
            return text.filter(changed).head(1).to_list()
        return values.fractions(column).head(1).to_list() if affinity == "integer" else ()

    def insert(self, table: str, frame: pl.DataFrame, types: dict[str, str]) -> None:
        cells: list[Any] = [None] * (frame.height * frame.width)
        for place, column in enumerate(frame):
            cells[place :: frame.width] = _storable(column, types[column.name]).to_list()
        start = f"insert into {table} ({', '.join(map(quoted, frame.columns))}) values "
        row = f"({','.join('?' * frame.width)})"
        size = max(_CELLS_A_STATEMENT // frame.width, 1) * frame.width
        for span in parallel.spans(len(cells), size):
            some = cells[span]
            self.driver.execute(start + ",".join([row] * (len(some) // frame.width)), some)

    def interrupt(self) -> None:
        self.driver.interrupt()

    def close(self) -> None:
        super().close()
        with suppress(OSError):
            if self._is_new and not self._file.stat().st_size:
                self._file.unlink()
        self._folders.remove_if_empty()


def _affinity(declared: str) -> Literal["integer", "text", "none", "real", "numeric"]:
    """How SQLite converts the values of a column, which it tells from words in its type."""
    declared = declared.upper()
    if "INT" in declared:
        return "integer"
    if any(word in declared for word in ("CHAR", "CLOB", "TEXT")):
        return "text"
    if "BLOB" in declared or not declared:
        return "none"
    return "real" if any(word in declared for word in ("REAL", "FLOA", "DOUB")) else "numeric"


def _storable(column: pl.Series, declared: str) -> pl.Series:
    dtype = column.dtype
    if dtype.is_numeric() and _affinity(declared) == "text":
        return column.cast(pl.String)  # SQLite's own spelling stops at 15 digits
    if dtype.is_decimal():
        return column.cast(pl.String).cast(pl.Float64)
    if dtype in (pl.Date, pl.Datetime("us", None)):  # much quicker than by a format
        return column.cast(pl.String)
    if dtype in (pl.Datetime, pl.Time):
        day = "%Y-%m-%d " if dtype == pl.Datetime else ""
        zone = "%:z" if getattr(dtype, "time_zone", None) else ""
        text = column.dt.to_string(f"{day}%H:%M:%S%.9f{zone}")
        return text.str.replace(r"(\.\d{6})000", "${1}")
    return column
