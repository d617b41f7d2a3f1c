"""A Polars frame with roles, the fitted steps it went through, and its original values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, suggest
from oddflow.engine.frames import as_frame, kind_of
from oddflow.engine.origin import Origin
from oddflow.engine.points import Bools, Floats, Ints, Points, each_column
from oddflow.engine.schema import Column, ResultRole, Role, Schema

if TYPE_CHECKING:
    from oddflow.engine.preparation import Fitted

_FEW_ROWS = 2**12


class Table:
    """An immutable table. Build one from a Polars or pandas frame, or a 2-D array."""

    port_name: ClassVar[str] = "exa"
    noun: ClassVar[str] = "a table"

    schema: Schema
    history: tuple["Fitted", ...]

    def __init__(self, data: Any, roles: Mapping[str, Role] | None = None) -> None:
        for role in (roles or {}).values():
            if role not in get_args(Role):
                raise OddflowError(
                    f"there is no role `{role}`. {suggest(role, get_args(Role), '`')}"
                )
        if isinstance(data, Table):
            self._frame: pl.DataFrame = data._frame
            self._originals: dict[str, tuple[pl.Series, ...]] = data._originals
            self.schema, self.history = data.schema, data.history
            self._origin: Origin | None = data.with_roles(roles or {})._origin
        else:
            self._frame = as_frame(data)
            # For each prepared column, the columns that it stands for, as they first were.
            self._originals = {}
            self.schema, self.history = Schema(_columns_of(self._frame)), ()
            self._origin = None
        self.schema = self.schema.with_roles(roles or {})
        self._points: tuple[Sequence[str], Points] | None = None

    def __len__(self) -> int:
        return self._frame.height

    def __repr__(self) -> str:
        return f"Table, roles {self.roles}\n{self.to_polars()}"

    def __getitem__(self, name: str) -> pl.Series:
        """A column as it stands now."""
        return self._frame.get_column(self.schema.require(name).name).clone()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_points": None}

    # Ways out

    @property
    def columns(self) -> list[str]:
        return self.schema.names

    @property
    def roles(self) -> dict[str, Role]:
        """The columns that are not regular."""
        return {column.name: column.role for column in self.schema if column.role != "regular"}

    @property
    def frame(self) -> pl.DataFrame:
        """The values as they stand now, prepared or not."""
        return self._frame.clone()

    @property
    def nbytes(self) -> int:
        originals = sum(column.estimated_size() for column in self._distinct_originals().values())
        return int(self._frame.estimated_size() + originals)

    def to_polars(self, original_values: bool = True) -> pl.DataFrame:
        """A scored table in its original units, unless told otherwise; any other as it stands."""
        return self.shown(original_values).frame

    def to_pandas(self, original_values: bool = True) -> Any:
        try:
            return self.to_polars(original_values).to_pandas()
        except ModuleNotFoundError as error:
            raise OddflowError(f"{error}. Install oddflow with its `pandas` extra.") from error

    def shown(self, original_values: bool = True) -> "Table":
        """The table that `to_polars` gives, with its roles."""
        return self.in_original_units() if self.schema.is_scored and original_values else self

    def in_original_units(self) -> "Table":
        """Each prepared column gives way to those it was made from."""
        if not self._originals:
            return self
        series: dict[str, pl.Series] = {}
        columns: list[Column] = []
        seen: set[int] = set()
        plain = self.schema.drop(self._originals)
        for column in self.schema:
            if column.name not in self._originals:
                series[column.name] = self._frame[column.name]
                columns.append(column)
            for original in self._originals.get(column.name, ()):
                if id(original) not in seen:
                    seen.add(id(original))
                    name = original.name
                    if name in series or name in plain:
                        name = Schema((*columns, *plain)).unused_name(name)
                    series[name] = original
                    form = column.format if original.name == column.name else None
                    columns.append(Column(name, kind_of(original.dtype), column.role, format=form))
        return self._with(pl.DataFrame(series), Schema(tuple(columns)), {}, ())

    def is_prepared(self, name: str) -> bool:
        """Whether a column's values are no longer its original ones."""
        return name in self._originals

    def result(self, role: Role) -> pl.Series | None:
        """The column that has `role`."""
        return next((self[column.name] for column in self.schema.with_role(role)), None)

    @property
    def origin(self) -> Origin | None:
        """Where its scores and flags came from, if a model gave them."""
        return self._origin if self._origin and self.schema.is_scored else None

    def points(self, names: Sequence[str]) -> Points:
        """Numeric columns as float64, with NaN for what is missing. Copies only where it must."""
        if self._points is None or self._points[0] != tuple(names):
            columns = map(self._frame.get_column, names)
            self._points = tuple(names), Points(each_column(_floats, columns, len(self)))
        return self._points[1]

    def chunks(self, names: Sequence[str]) -> list[list[Floats]]:
        """The same numbers, each column in as many pieces as spares it a copy."""
        if names and (len(self) <= _FEW_ROWS or (self._points and self._points[0] == tuple(names))):
            return [[column] for column in self.points(names).columns]

        def pieces(name: str) -> list[Floats]:
            return list(map(_floats, self._frame.get_column(name).get_chunks()))

        return each_column(pieces, names, len(self))

    # Rows

    def take(self, rows: slice | Ints | Bools | pl.Series) -> Self:
        """Rows by slice, mask or position. A null position gives an empty row."""
        picked = rows if isinstance(rows, slice) else pl.Series(rows)

        def pick(column: pl.Series) -> pl.Series:
            if isinstance(picked, slice):
                return column[picked]
            if picked.dtype == pl.Boolean:
                return column.filter(picked)
            # Gathering across the chunks of a file is six times slower than joining them first.
            return (column.rechunk() if len(picked) * 20 > len(column) else column).gather(picked)

        def picks(columns: Iterable[pl.Series]) -> list[pl.Series]:
            is_long = not isinstance(picked, slice) and len(picked) > _FEW_ROWS
            return parallel.each(pick, columns, worth_threads=is_long)

        distinct = self._distinct_originals()
        by_id = dict(zip(distinct, picks(distinct.values()), strict=True))
        originals = {
            name: tuple(by_id[id(column)] for column in columns)
            for name, columns in self._originals.items()
        }
        frame = self._frame[rows] if isinstance(rows, slice) else pl.DataFrame(picks(self._frame))
        table = self._with(frame, self.schema, originals)
        if self._origin:
            table._origin = replace(self._origin, places=pick(self._origin.row_places()))
        return table

    def append(self, *others: "Table") -> Self:
        """The rows of `others` below these. They must have these columns and this history."""
        tables: list[Table] = [self, *others]
        if any(other._preparation() != self._preparation() for other in others):
            raise OddflowError(
                "the tables were prepared differently, so their values do not compare. "
                "Append them first, then prepare the whole."
            )

        def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
            return pl.concat(frames, how="vertical_relaxed")

        stacked: dict[int, pl.Series] = {}
        for name, columns in self._originals.items():
            for place, column in enumerate(columns):
                if id(column) not in stacked:
                    parts = (
                        table._originals[name][place].to_frame(column.name) for table in tables
                    )
                    stacked[id(column)] = stack(parts).to_series()
        originals = {n: tuple(stacked[id(c)] for c in cs) for n, cs in self._originals.items()}
        frame = stack(table.select(self.columns)._frame for table in tables)
        return self._with(frame, self.schema, originals).with_origin(Origin.stacked(tables))

    # Columns

    def free_name(self, wanted: str, ctx: Context) -> str:
        """The name for a new column, with a notice if it cannot be `wanted`."""
        name = self.schema.unused_name(wanted)
        if name != wanted:
            ctx.notice(_name_taken(wanted, name))
        return name

    def select(self, names: Sequence[str]) -> Self:
        originals = {name: self._originals[name] for name in names if name in self._originals}
        frame = pl.DataFrame([self._frame[name] for name in names] or None, height=len(self))
        return self._with(frame, self.schema.select(names), originals)

    def drop(self, names: Iterable[str]) -> Self:
        return self.select(self.schema.drop(names).names)

    def rename(self, names: Mapping[str, str]) -> Self:
        originals = {
            names.get(name, name): (
                (columns[0].alias(names[name]),)
                if name in names and [column.name for column in columns] == [name]
                else columns
            )
            for name, columns in self._originals.items()
        }
        table = self._with(self._frame.rename(dict(names)), self.schema.rename(names), originals)
        table._origin = self._origin and self._origin.renamed(names)
        return table

    def with_roles(self, roles: Mapping[str, Role]) -> Self:
        table = self._with(self._frame, self.schema.with_roles(roles), self._originals)
        if self._origin and table.schema.with_role("score") != self.schema.with_role("score"):
            table._origin = self._origin.without_model()
        return table

    def as_written(
        self, formats: Mapping[str, str], missing_values: tuple[str, ...], encoding: str | None
    ) -> Self:
        """Note how the columns were written in their file, for a model to read the next alike."""
        noted = (
            replace(c, format=formats.get(c.name), missing_values=missing_values, encoding=encoding)
            for c in self.schema
        )
        return self._with(self._frame, self.schema.with_columns(noted), self._originals)

    def with_columns(self, columns: Iterable[pl.Series]) -> Self:
        """Add regular columns. One that takes a column's place keeps its role and original."""
        columns = list(columns)
        replaced = [column.name for column in columns if column.name in self.schema]
        described = (
            replace(self.schema[new.name], kind=new.kind) if new.name in self.schema else new
            for new in _columns_of(columns)
            if new.name not in self.schema or self.schema[new.name].kind != new.kind
        )
        originals = self._originals | {name: self._originals_of([name]) for name in replaced}
        frame = _frame_with(self._frame, columns)
        return self._with(frame, self.schema.with_columns(described), originals)._rewriting(
            c.name for c in columns
        )

    def replace_columns(self, old: Sequence[str], new: Sequence[pl.Series]) -> Self:
        """Put regular columns where the first of `old` stood. They stand for all of `old`."""
        schema = self.schema.drop(old[1:])
        if taken := [c.name for c in new if c.name in schema and c.name != old[0]]:
            raise OddflowError(f'there is already a column "{taken[0]}". Rename or drop it first.')
        schema = schema.replace_columns(old[0], _columns_of(new))
        behind = self._originals_of(old)
        originals = self._originals | {column.name: behind for column in new}
        table = self._with(_frame_with(self._frame, new), schema, originals)
        return table.select(schema.names)._rewriting(old)

    def beside(self, other: "Table") -> Self:
        """The columns of `other`, which has as many rows and other names, after these."""
        fits = {fitted.fit for fitted in self.history}
        return self._with(
            self._frame.hstack(other._frame),
            self.schema.with_columns(other.schema),
            self._originals | other._originals,
            (*self.history, *(fitted for fitted in other.history if fitted.fit not in fits)),
        ).with_origin(self.origin if self.schema.is_scored else other.origin)

    def with_result(self, role: ResultRole, values: pl.Series | Floats, ctx: Context) -> Self:
        """Add the cluster, score or outlier column. A NaN score becomes an empty one."""
        schema = self.schema.with_result(role)
        name = schema.names[-1]
        if name != role and name not in self.schema:
            ctx.notice(_name_taken(role, name))
        if isinstance(values, np.ndarray):
            values = pl.Series(values, nan_to_null=True)
        earlier = {a: b for a, b in zip(self.columns, schema.names[:-1], strict=True) if a != b}
        table = self.rename(earlier) if earlier else self
        table = self._with(table._frame.hstack([values.alias(name)]), schema, table._originals)
        if role == "score":
            table._origin = None
        if self._points and not earlier.keys() & set(self._points[0]):
            table._points = self._points  # the next step will most likely want the same numbers
        return table

    def with_history(self, history: Iterable["Fitted"]) -> Self:
        history = tuple(history)
        made = {name for fitted in history for name in fitted.transform.writes}
        return self._with(self._frame, self.schema.with_derived(made), self._originals, history)

    def with_origin(self, origin: Origin | None) -> Self:
        table = self._with(self._frame, self.schema, self._originals)
        table._origin, table._points = origin, self._points
        return table

    def without_model(self) -> Self:
        """Lets go of the model behind the scores, and of the rows that it was given."""
        return self.with_origin(self._origin and self._origin.without_model())

    def _rewriting(self, names: Iterable[str]) -> Self:
        return self.with_origin(self._origin.rewritten(names)) if self._origin else self

    def _with(
        self,
        frame: pl.DataFrame,
        schema: Schema,
        originals: dict[str, tuple[pl.Series, ...]],
        history: tuple["Fitted", ...] | None = None,
    ) -> Self:
        table = object.__new__(type(self))
        table._frame, table.schema, table._originals = frame, schema, originals
        table._origin, table._points = self._origin, None
        table.history = self.history if history is None else history
        return table

    def _preparation(self) -> object:
        originals = {name: len(columns) for name, columns in self._originals.items()}
        return [fitted.fit for fitted in self.history], originals

    def _originals_of(self, names: Sequence[str]) -> tuple[pl.Series, ...]:
        groups = (self._originals.get(name) or (self._frame.get_column(name),) for name in names)
        return tuple({id(column): column for group in groups for column in group}.values())

    def _distinct_originals(self) -> dict[int, pl.Series]:
        return {id(column): column for columns in self._originals.values() for column in columns}


def _floats(column: pl.Series) -> Floats:
    values = (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
    values.flags.writeable = False
    return values


def _columns_of(columns: Iterable[pl.Series]) -> tuple[Column, ...]:
    return tuple(Column(column.name, kind_of(column.dtype)) for column in columns)


def _frame_with(frame: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """As `frame.with_columns`, which would start a query on Polars' own threads."""
    if not columns or any(len(column) != frame.height for column in columns):
        return frame.with_columns(columns)  # one value stands for all rows
    return pl.DataFrame(list({column.name: column for column in (*frame, *columns)}.values()))


def _name_taken(wanted: str, name: str) -> str:
    return f'the table has its own column "{wanted}", so the new one is "{name}".'
