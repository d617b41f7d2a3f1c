"""What the user has settled about a file. Whatever is None is worked out from the file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from oddflow.engine.errors import OddflowError, SetParameters, suggest
from oddflow.engine.schema import ASSUMED_POINT, POINT_GROUPS, loose

Kind = Literal["number", "text", "date"]
Mark = Literal[".", ","]
Setting = TypeVar("Setting")

NUMBER_FORMATS = ("#.#", ASSUMED_POINT, "#,#", "#,###.#", POINT_GROUPS)


@dataclass(frozen=True)
class Options:
    """Read's parameters, under the same names, and what its roles and a model add to them."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Mark | None = None
    header: bool | None = None
    header_row: int | None = None
    skip_rows: Collection[int] = ()
    keep_totals: bool = False
    unreadable: Literal["stop", "empty"] = "stop"
    sheet: str | int | None = None
    missing_values: Collection[str] = ()
    types: Mapping[str, Kind] = field(default_factory=dict)
    date_format: str | None = None
    formats: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    expected: Mapping[str, Kind] = field(default_factory=dict)
    encoding_is_inherited: bool = False
    """It is that of a model's training file, and nobody has said that this file shares it."""

    def __hash__(self) -> int:
        return hash(repr(self))

    def declared_kinds(self, names: Collection[str]) -> dict[str, Kind]:
        """The kinds that need no guessing: `types` over ids and groups over a model's hopes."""
        ids: dict[str, Kind] = dict.fromkeys(
            self.with_role("id", names) | self.with_role("group", names), "text"
        )
        return among({**self.expected, **ids, **self.types}, names)

    def date_formats(self, names: Collection[str]) -> dict[str, str | None]:
        """For each column, the format to try first: its own, or else `date_format`."""
        given = among(self.formats, names)
        own = {name: form for name, form in given.items() if "%" in form}
        return {name: own.get(name, self.date_format) for name in names}

    def with_role(self, role: str, names: Collection[str]) -> set[str]:
        holders = [name for name, given in self.roles.items() if given == role]
        return set(matches(holders, names).values()) if holders else set()

    def check_types(self, names: Collection[str]) -> None:
        found = matches(self.types, names)
        for name in self.types:
            if name not in found:
                others = {other: kind for other, kind in self.types.items() if other != name}
                raise OddflowError(
                    f'`types` names the column "{name}", which is absent. {suggest(name, names)}',
                    SetParameters(f'Forget the type of "{name}"', {"types": others or None}),
                    parameter="types",
                )

    def fix_as_text(self, name: str) -> SetParameters:
        return SetParameters(f'Read "{name}" as text', {"types": {**self.types, name: "text"}})

    def fix_as_missing(self, value: str) -> SetParameters:
        markers = [*self.missing_values, value]
        return SetParameters(f"Treat {quoted(value)} as missing", {"missing_values": markers})

    def fix_by_skipping(self, line: int, unit: str) -> SetParameters:
        return SetParameters(f"Leave out {unit} {line}", {"skip_rows": [*self.skip_rows, line]})


def matches(wanted: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """What those of `wanted` that are among `names` are called there.

    Letter case and outer spaces are ignored where that is unambiguous.
    """
    alike = defaultdict(list)
    for name in names:
        alike[loose(name)].append(name)
    candidates = {name: alike[loose(name)] for name in wanted}
    return {
        name: name if name in found else found[0]
        for name, found in candidates.items()
        if name in found or len(found) == 1
    }


def among(settings: Mapping[str, Setting], names: Collection[str]) -> dict[str, Setting]:
    """The settings that are about one of `names`, under that name."""
    return {found: settings[name] for name, found in matches(settings, names).items()}


def quoted(value: str, most: int = 40) -> str:
    """A cell's text for a message: short, on one line and free of control characters."""
    shown = "".join(letter if letter.isprintable() else " " for letter in value[:most])
    return f'"{shown}{"…" if len(value) > most else ""}"'
