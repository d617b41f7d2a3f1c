"""PostgreSQL. Rows travel by COPY."""

import io
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any

import polars as pl
import psycopg
from psycopg import sql
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.frames import kind_of
from oddflow.operators.data.databases import binary_copy, values
from oddflow.operators.data.databases.connection import Answer, Connection, quoted, refusal
from oddflow.operators.data.databases.query import Query
from oddflow.operators.data.databases.server import Server

_MOST_NAME_BYTES = 63
_BYTES_READ_AT_ONCE = 2**21
_ROWS_SENT_AT_ONCE = 8192  # the server works on these while the next are encoded
_PART = r'"(?:[^"]|"")+"|[^."][^.]*'
_QUALIFIED = re.compile(rf"(?:({_PART})\.)?({_PART})")
_INSTANT, _CLOCK_TIME = "timestamp with time zone", "timestamp without time zone"
_TYPES = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time without time zone",
    pl.Duration: "interval",
    pl.Binary: "bytea",
    pl.Decimal: "numeric",
    pl.Null: "text",
}
_SETTINGS = """
    select (extract(epoch from pg_postmaster_start_time()), current_database())::text, current_user,
        current_setting('search_path'), set_config('datestyle', 'iso', true),
        set_config('extra_float_digits', '3', true),
        set_config('standard_conforming_strings', 'on', true)
"""
_LOCKED = """
    select relation from pg_locks
    where pid = pg_backend_pid() and locktype = 'relation' and mode = %s
"""
_COLUMNS = """
    select attname, case when typtype = 'd' then format_type(typbasetype, typtypmod)
        else format_type(atttypid, atttypmod) end
    from pg_attribute join pg_type on pg_type.oid = atttypid
    where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped order by attnum
"""
_BARE = """
    select relacl is null and pg_get_userbyid(relowner) = current_user and not relispartition
        and not relrowsecurity
        and not exists (select from pg_depend
            where refclassid = 'pg_class'::regclass and refobjid = c.oid and deptype != 'i')
        and not exists (select from pg_attribute
            where attrelid = c.oid and attnum > 0 and (attacl is not null or attnotnull))
    from pg_class c where oid = to_regclass(%s)
"""


class Postgres(Connection):
    def __init__(self, server: Server) -> None:
        options: dict[str, Any] = {**server.options, "client_encoding": "utf8"}
        try:
            driver = psycopg.connect(**options)
        except psycopg.Error as error:
            said = refusal(error, *server.secrets)
            raise OddflowError(f"{said} {server.withholding}".rstrip()) from None
        super().__init__(str(server), driver, (psycopg.Error,))
        self._unseen: set[Hashable] = set()
        with self.explained():
            self.account = self._first(_SETTINGS)[:3]
        self._database = self.account[0]

    def beside(self, writer: Connection) -> None:
        if isinstance(writer, Postgres) and writer._database == self._database:
            # Under another account, a wait for the run's own lock would never end.
            with self.explained():
                for either in (self, writer):
                    either.driver.execute("set local lock_timeout = '5s'")
                self._unseen |= writer._locked("RowExclusiveLock")

    def named(self, table: str) -> str:
        if not (match := _QUALIFIED.fullmatch(table)):
            raise OddflowError(
                f'"{table}" is neither `table` nor `schema.table`. Put double quotes around a name '
                "that holds a dot.",
                parameter="table",
            )
        parts = filter(None, match.groups())
        return ".".join(_name(p[1:-1].replace('""', '"') if p[0] == '"' else p) for p in parts)

    def answer(self, query: Query, as_text: Callable[[str], bool]) -> Answer:
        text = query.sql(lambda value: sql.Literal(value).as_string(self.driver))
        with self.driver.transaction(force_rollback=True):
            self.driver.execute("set local transaction_read_only = on")
            # A cursor takes a single query, so no COMMIT can end the read-only transaction.
            with self.driver.cursor("described") as cursor:
                described = cursor.execute(text).description or []
            tables = self._locked("AccessShareLock")
            if tables & self._unseen:
                raise OddflowError(
                    "an earlier step wrote to this table under another account, and its rows stay "
                    "hidden until the run ends. Use one account for both steps."
                )
            names = [column.name for column in described]
            types = ["" if as_text(c.name) else _type_name(c) for c in described]
            columns = self._copied(text, names, types)
        rounded = []
        for place, (cells, kind) in enumerate(zip(columns, types, strict=True)):
            if kind == "numeric":
                is_long = any(values.beyond_floats(cells))
                exact = values.as_decimals(cells) if is_long else None
                columns[place] = cells.cast(pl.Float64) if exact is None else exact
                rounded += [cells.name] if is_long and exact is None else []
            elif kind == "real":
                columns[place] = cells.cast(pl.Float64)
            elif kind and kind not in binary_copy.TYPES:
                load = Transformer(self.driver).get_loader(described[place].type_code, Format.TEXT)
                loaded = [None if cell is None else load.load(cell.encode()) for cell in cells]
                columns[place] = values.column_of(cells.name, loaded, as_text=False)
        return Answer(columns, tables, tuple(rounded))

    def _copied(self, query: str, names: list[str], types: list[str]) -> list[pl.Series]:
        """A column comes as text unless its type has a plain binary form."""
        casts = ", ".join(
            # A cast to text can change a value, such as an address or a padded name.
            f"c{n}"
            if kind in binary_copy.TYPES
            else f"case when c{n} is not null then concat(c{n}) end"
            for n, kind in enumerate(types)
        )
        places = ", ".join(f"c{place}" for place in range(len(types)))
        command = f"copy (select {casts} from ({query}\n) q({places})) to stdout (format binary)"
        kinds = [binary_copy.TYPES.get(kind, binary_copy.TYPES["text"]) for kind in types]
        with self.driver.cursor().copy(command) as copy:
            pieces = [list(binary_copy.decoded(*rows, names, kinds)) for rows in self._rows(copy)]
        return [pl.concat(parts, rechunk=True) for parts in zip(*pieces, strict=True)]

    def _rows(self, copy: psycopg.Copy) -> Iterator[tuple[bytearray, list[int]]]:
        """Some rows at a time, with the size of each. The server sends a message for each row,
        and asking libpq for those that have already arrived takes a third of `copy`'s time."""
        arrived = self.driver.pgconn.get_copy_data
        data = bytearray(copy.read()[len(binary_copy.HEADER) :])
        sizes = [len(data)]
        while True:
            size, row = arrived(1)
            if size <= 0:
                if size < 0 or not (size := len(row := copy.read())):
                    break
                if len(data) > _BYTES_READ_AT_ONCE:
                    parallel.checkpoint()
                    yield data, sizes
                    data, sizes = bytearray(), []
            data += row
            sizes.append(size)
        for result in list(iter(self.driver.pgconn.get_result, None)):
            if result.status != ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)
        yield data, sizes[:-1]  # the last is the trailer

    def identity(self, table: str) -> Hashable:
        return self._database, *self._first("select to_regclass(%s)::oid", table)

    def begin(self) -> None:
        """The driver has."""

    def columns(self, table: str) -> dict[str, str] | None:
        return dict(self.driver.execute(_COLUMNS, [table]).fetchall()) or None

    def is_bare(self, table: str) -> bool:
        return bool(self._first(_BARE, table)[0])

    def empty(self, table: str) -> None:
        self.driver.execute(f"truncate {table}")  # DELETE would cascade into other tables

    def declaration(self, column: pl.Series) -> str:
        return f"{_name(column.name)} {_type_for(column)}"

    def misfits(self, column: pl.Series, declared: str) -> Collection[object]:
        own = _type_for(column)
        if len(too_fine := values.finer_than_microseconds(column)):
            return too_fine.head(1).to_list()
        if own == declared == "bigint":
            return (
                column.filter(column.cast(pl.Int64, strict=False).is_null())
                .drop_nulls()
                .head(1)
                .to_list()
            )
        if declared in (own, "text"):
            return ()
        text = _as_csv_takes(column, declared).cast(pl.String).drop_nulls()
        if own == _INSTANT and "with time zone" not in declared and "char" not in declared:
            return text.head(1).to_list()
        if declared.endswith(("int", "integer")):
            if own == "bigint":
                return ()  # one that is too large is an error
            return (
                text.filter(text.ne_missing(text.cast(pl.Int64, strict=False).cast(pl.String)))
                .head(1)
                .to_list()
            )
        if not (widest := _widest(declared)):
            return ()
        # The server knows best what it would make of a value.
        stored = f"cell::{declared}{'' if widest == 'text' else '::text'}::{widest}"
        changed = (
            f"select cell from unnest(%b::text[]) cell where {stored} != cell::{widest} limit 1"
        )
        return self._first(changed, text.unique(maintain_order=True).to_list()) or ()

    def insert(self, table: str, frame: pl.DataFrame, types: dict[str, str]) -> None:
        declared = [types[name] for name in frame.columns]
        start = f"copy {table} ({', '.join(map(quoted, frame.columns))}) from stdin"
        if declared == list(map(_type_for, frame)) and binary_copy.TYPES.keys() >= set(declared):
            kinds = [binary_copy.TYPES[kind] for kind in declared]
            with self.driver.cursor().copy(f"{start} (format binary)") as copy:
                copy.write(binary_copy.HEADER)
                for rows in frame.iter_slices(_ROWS_SENT_AT_ONCE):
                    copy.write(memoryview(binary_copy.encoded(rows, kinds)))
                copy.write(binary_copy.TRAILER)
        else:  # only from text does the server convert to the table's own types
            text = io.BytesIO()
            columns = [_as_csv_takes(column, types[column.name]) for column in frame]
            # Quotes tell an empty text from a null, and \. from the end of the data.
            pl.DataFrame(columns).write_csv(text, include_header=False, quote_style="non_numeric")
            with self.driver.cursor().copy(f"{start} (format csv)") as copy:
                copy.write(text.getbuffer())

    def interrupt(self) -> None:
        self.driver.cancel_safe()

    def prepare(self) -> None:
        super().prepare()
        with self.explained():
            self.driver.execute("set constraints all immediate")

    def _locked(self, mode: str) -> set[Hashable]:
        return {(self._database, *row) for row in self.driver.execute(_LOCKED, [mode])}

    def _first(self, query: str, *parameters: object) -> Any:
        return self.driver.execute(query, parameters).fetchone()


def _name(name: str) -> str:
    if len(name.encode()) > _MOST_NAME_BYTES:
        raise OddflowError(
            f'PostgreSQL would cut the name "{name}" at {_MOST_NAME_BYTES} bytes. Shorten it.'
        )
    return quoted(name)


def _type_name(column: psycopg.Column) -> str:
    known = psycopg.postgres.types.get(column.type_code)
    return known.regtype if known and known.oid == column.type_code else "other"  # or its array


def _type_for(column: pl.Series) -> str:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        return _INSTANT if dtype.time_zone else _CLOCK_TIME
    if dtype.is_integer() or dtype.is_float():
        return "double precision" if dtype.is_float() else "bigint"
    if kind_of(dtype) == "text":
        return "text"
    if declared := next((name for known, name in _TYPES.items() if dtype == known), None):
        return declared
    raise values.unwritable(column)


def _widest(declared: str) -> str | None:
    """The type of the same family that rounds and cuts nothing, if any of them does."""
    if declared.startswith(("numeric", "real", "double")):
        return "numeric"
    if declared.startswith("character"):
        return "text"
    if declared.startswith(("date", "timestamp")):
        return _INSTANT
    return next((name for name in ("time", "interval") if declared.startswith(name)), None)


def _as_csv_takes(column: pl.Series, declared: str) -> pl.Series:
    dtype = column.dtype
    if (dtype.is_float() or dtype.is_decimal()) and declared.endswith(("int", "integer")):
        whole = column.fill_nan(None) if dtype.is_float() else column
        return whole.cast(pl.String).str.replace(r"\.0*$", "")
    if dtype == pl.Binary:
        return ("\\x" + column.bin.encode("hex")).alias(column.name)
    if dtype == pl.Duration:
        microseconds = column.dt.total_microseconds().cast(pl.String)
        return (microseconds + " microseconds").alias(column.name)
    return column.cast(pl.Float64) if dtype.is_float() else column
