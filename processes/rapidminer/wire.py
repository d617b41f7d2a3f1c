"""What the import knows of the value on a wire."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from oddflow.engine.ports import Spec
from oddflow.engine.schema import NUMERIC, UNKNOWN, Column, Kind, Role, Schema

KIND_UNKNOWN: Kind = "other"
"""Of a column that is known only because it was given a role."""
AVERAGE_PATH = "average path"
"""Stands among the roles for an isolation forest's column in which low is odd."""


@dataclass(frozen=True)
class Wire:
    source: str
    """Such as "Normalize.exa"; empty if no step stands there."""
    spec: Spec = UNKNOWN
    live: bool = True
    """False if nothing arrives, as from a disabled reader."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Our name for each column that RapidMiner calls otherwise."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The same for columns that depend on the data: patterns, and what replaces them."""
    flags: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each of our true-or-false columns, the two texts that RapidMiner has there."""
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For some columns of text, ours in place of RapidMiner's."""
    prepared: frozenset[str] = frozenset()
    """The operators that have scaled, filled or encoded it."""
    scored: bool = False
    encoded: bool = False
    """The regular columns are all numbers, even if it is not known which there are."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """For each role that only RapidMiner has, such as weight, the column that holds it."""
    gives_path: bool = False
    """It is an isolation forest whose result in RapidMiner is the average path."""
    hierarchy: Mapping[str, Any] | None = None
    """It stands for a tree of clusters, with these parameters, that is yet to be cut."""

    @property
    def schema(self) -> Schema:
        return self.spec if isinstance(self.spec, Schema) else UNKNOWN

    @property
    def numeric(self) -> bool:
        regular = self.schema.with_role("regular")
        return all(c.kind in NUMERIC for c in regular) if self.schema.complete else self.encoded

    @property
    def as_calculated(self) -> dict[str, bool]:
        """Parameters that make a step see what RapidMiner's would: the prepared values."""
        return {"original_values": not (self.prepared and self.scored)}

    def column(self, theirs: str) -> str:
        if theirs in self.names or theirs in self.schema:
            return self.names.get(theirs, theirs)
        for pattern, ours in self.spellings.items():
            theirs = re.sub(pattern, ours, theirs, count=1)
        return theirs

    def kind(self, name: str) -> Kind:
        return self.schema[name].kind if name in self.schema else KIND_UNKNOWN

    def role(self, name: str) -> Role:
        return self.schema[name].role if name in self.schema else "regular"

    def holder(self, role: Role) -> str | None:
        return next((column.name for column in reversed(self.schema.with_role(role))), None)

    def their_holder(self, role: str) -> str | None:
        """The column that has a role of RapidMiner's."""
        if role in ("id", "label", "cluster"):
            return self.holder(cast(Role, role))
        name = self.roles.get(role)
        return name if name and self.role(name) != "regular" else None

    def calling(self, names: Mapping[str, str]) -> Self:
        return replace(self, names={**self.names, **names})

    def with_texts(self, names: Iterable[str]) -> Self:
        """Knowing that some new columns hold text, which a plan without all columns cannot."""
        texts = (Column(name, "text", self.role(name)) for name in names)
        return self if self.schema.complete else replace(self, spec=self.schema.with_columns(texts))

    def prepared_by(self, operator: str) -> Self:
        return replace(self, prepared=self.prepared | {operator})

    def spelling(self, pattern: str, ours: str) -> Self:
        return replace(self, spellings={**self.spellings, pattern: ours})

    def making_way_for(self, theirs: str) -> Self:
        """For a new column of RapidMiner's, whose name one of our results may have."""
        ours = {*self.names.values(), *(["score"] if self.scored else [])}
        in_the_way = theirs in ours and theirs not in self.names
        return self.calling({theirs: f"{theirs}_2"}) if in_the_way else self


NOTHING = Wire("", live=False)


def joined(wires: list[Wire]) -> Wire:
    """What is known of the result of a step that takes `wires`. The first has the last word."""
    tables = [wire for wire in wires if isinstance(wire.spec, Schema)]
    return Wire(
        "",
        names={theirs: ours for wire in wires[::-1] for theirs, ours in wire.names.items()},
        spellings={theirs: ours for wire in wires for theirs, ours in wire.spellings.items()},
        flags={name: texts for wire in wires for name, texts in wire.flags.items()},
        values={name: texts for wire in wires for name, texts in wire.values.items()},
        roles={role: name for wire in wires[::-1] for role, name in wire.roles.items()},
        prepared=frozenset().union(*(wire.prepared for wire in wires)),
        scored=any(wire.scored for wire in wires),
        encoded=bool(wires) and all(wire.numeric for wire in tables),
    )
