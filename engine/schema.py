"""What is known of a table before its data is: column names, kinds and roles."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Literal

from oddflow.engine.errors import OddflowError, listed, suggest

Kind = Literal["number", "boolean", "text", "date", "other"]
UserRole = Literal["regular", "id", "label", "time", "group", "ignore"]
ResultRole = Literal["cluster", "score", "outlier"]
Role = Literal[UserRole, ResultRole]

NUMERIC: tuple[Kind, ...] = ("number", "boolean")
CONTENTS: dict[Kind, str] = {
    "number": "numbers",
    "boolean": "true or false",
    "text": "text",
    "date": "dates",
    "other": "nested or binary values",
}
"""What a column of each kind holds, for messages."""
POINT_GROUPS = "#.###,#"
"""The format of a column with points between its thousands."""
ASSUMED_POINT = "#.###"
"""The format of a column whose points, as in 1.234, were taken for decimal ones without proof."""
_RESULT_KINDS: dict[ResultRole, Kind] = {"cluster": "text", "score": "number", "outlier": "boolean"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    role: Role = "regular"
    added_as: ResultRole | None = None
    """Set on the result columns that oddflow added, whatever role they have since."""
    derived: bool = field(default=False, compare=False)
    """Set on a column that a preparing step wrote, which a raw file need not have."""
    format: str | None = field(default=None, compare=False)
    """How its file wrote it, such as %d/%m/%Y, which the values of the next file may not show."""
    missing_values: tuple[str, ...] = field(default=(), compare=False)
    """What stood for a gap in its file, such as -999."""
    encoding: str | None = field(default=None, compare=False)
    """That of its file, unless it was UTF-8."""

    def __post_init__(self) -> None:
        check_name(self.name)

    @property
    def bare(self) -> "Column":
        """What a model remembers of a column that it reads."""
        if self.role == "regular" and not (self.added_as or self.derived):
            return self  # Copies add up on a wide table.
        return replace(self, role="regular", added_as=None, derived=False)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...] = ()
    complete: bool = True
    """False when more columns may turn up in the run, so that none can be called absent."""

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @property
    def raw_names(self) -> list[str]:
        """The regular columns that come from the source under these names."""
        return [column.name for column in self.with_role("regular") if not column.derived]

    @cached_property
    def is_scored(self) -> bool:
        return any(column.role in ("score", "outlier") for column in self)

    def with_role(self, role: Role) -> list[Column]:
        return [column for column in self if column.role == role]

    def find(self, name: str) -> Column | None:
        """The column meant by `name`: letter case and outer spaces count only to break a tie."""
        if name in self:
            return self[name]
        matches = self._by_loose_name.get(loose(name), [])
        if len(matches) > 1:
            names = listed(column.name for column in matches)
            raise OddflowError(f'column "{name}" could be any of {names}. Rename all but one.')
        return matches[0] if matches else None

    def require(self, name: str, parameter: str | None = None) -> Column:
        if column := self.find(name):
            return column
        raise OddflowError(
            f'there is no column "{name}". {suggest(name, self.names)}',
            parameter=parameter,
            code="absent_column",
        )

    def expect(self, name: str, parameter: str | None = None) -> Column | None:
        """As `require`, but None for a column that may yet turn up in the run."""
        return self.require(name, parameter) if self.complete else self.find(name)

    def shown(self, original_values: bool = True) -> "Schema":
        """What is certain of the table that `Table.shown` gives."""
        derived = {column.name for column in self if column.derived}
        if original_values and derived and self.is_scored:
            return replace(self.drop(derived), complete=False)
        return self

    def select(self, names: Iterable[str]) -> "Schema":
        return replace(self, columns=tuple(self[name] for name in names))

    def drop(self, names: Iterable[str]) -> "Schema":
        dropped = set(names)
        return self.select(name for name in self.names if name not in dropped)

    def rename(self, names: Mapping[str, str]) -> "Schema":
        renamed = (
            replace(column, name=names[column.name], derived=True)
            if column.name in names
            else column
            for column in self
        )
        return replace(self, columns=tuple(renamed))

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """Add columns at the end; one with a name already here takes that column's place."""
        new = {column.name: column for column in columns}
        return Schema(tuple((self._by_name | new).values()), self.complete) if new else self

    def with_derived(self, names: Collection[str]) -> "Schema":
        """Note that a preparing step has written those of `names` that are here."""
        fresh = (column for column in self if column.name in names and not column.derived)
        return self.with_columns(replace(column, derived=True) for column in fresh)

    def replace_columns(self, old: str, new: Iterable[Column]) -> "Schema":
        """Put `new` where the column `old` stood."""
        at = self.names.index(old)
        return replace(self, columns=(*self.columns[:at], *new, *self.columns[at + 1 :]))

    def with_roles(self, roles: Mapping[str, Role]) -> "Schema":
        """Give roles by name. A result role has one holder: the last is ignored from now on."""
        taken = set(roles.values()) & set(_RESULT_KINDS)
        displaced = [replace(column, role="ignore") for column in self if column.role in taken]
        given = [
            replace(column, role=role)
            for name, role in roles.items()
            if (column := self.expect(name, "roles"))
        ]
        return self.with_columns([*displaced, *given])

    def with_result(self, role: ResultRole) -> "Schema":
        """Add the column for `role` at the end. An earlier one is kept, renamed and ignored."""
        if role not in self._with_results:  # each batch or group asks again
            self._with_results[role] = self._with_result(role)
        return self._with_results[role]

    @cached_property
    def _with_results(self) -> dict[ResultRole, "Schema"]:
        return {}

    def _with_result(self, role: ResultRole) -> "Schema":
        # Flags belong to the score that they were cut from.
        outdated = {role, "outlier"} if role == "score" else {role}
        schema = self.with_columns(replace(c, role="ignore") for c in self if c.role in outdated)
        name = self.unused_name(role)
        # One that the user has renamed keeps that name.
        ours = re.compile(rf"{role}(_\d+)?")
        for earlier in [c for c in schema if c.added_as == role and ours.fullmatch(c.name)]:
            name = earlier.name
            retired = Column(schema.unused_name(f"previous_{role}"), earlier.kind, "ignore")
            schema = schema.replace_columns(name, [retired])
        return schema.with_columns([Column(name, _RESULT_KINDS[role], role, added_as=role)])

    def unused_name(self, wanted: str) -> str:
        """`wanted`, or else the first free one of `wanted_2`, `wanted_3` and so on."""
        candidates = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
        return next(name for name in candidates if loose(name) not in self._by_loose_name)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self}

    @cached_property
    def _by_loose_name(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self:
            groups.setdefault(loose(column.name), []).append(column)
        return groups


UNKNOWN = Schema(complete=False)


def loose(name: str) -> str:
    """A column name as it is compared."""
    return name.strip().casefold()


def check_name(name: str) -> None:
    """Polars takes a name such as ^a.*$ for a pattern, and would compute with other columns."""
    if name.startswith("^") and name.endswith("$"):
        raise OddflowError(
            f'column "{name}" cannot be used: a name must not both start with ^ and end with $. '
            "Rename it where it comes from."
        )
