"""One operator on its way to becoming steps."""

import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from oddflow.engine import registry
from oddflow.engine.context import silent
from oddflow.engine.detector import Detector
from oddflow.engine.errors import OddflowError, listed, named
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Port, Spec, Specs
from oddflow.engine.process.strict_yaml import scalar
from oddflow.engine.process.variables import with_texts
from oddflow.engine.schema import Schema
from oddflow.processes.rapidminer.rmp import WALL, Canvas, End, Node, Version
from oddflow.processes.rapidminer.settings import Setting, Settings
from oddflow.processes.rapidminer.variables import MACRO, Unsupported, Variables, unused
from oddflow.processes.rapidminer.wire import Wire, joined

Data = dict[str, Any]
Wires = dict[str, Wire]


class Remark(NamedTuple):
    topic: Literal["placeholder", "variable", "difference"]
    text: str
    step: str


class Body(NamedTuple):
    """A converted canvas."""

    data: Data
    outputs: Wires
    translations: Mapping[str, "Translation"]
    """By RapidMiner's names."""
    remarks: list[Remark]


@dataclass(frozen=True)
class Surroundings:
    folder: Path
    variables: Variables
    uses_ids: bool
    """Some operator may rely on the ids that RapidMiner's clustering makes up."""
    convert: Callable[[Canvas, Wires, "Surroundings"], Body]


def one_step(t: "Translation") -> None:
    t.outputs |= t.add(t.rule.op, t.parameters(), exa=t.take("exa"))


@dataclass(frozen=True)
class Rule:
    """What becomes of one class of operator."""

    op: str = ""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    """By the names of our parameters."""
    build: Callable[["Translation"], None] = one_step
    only: Mapping[str, str] = field(default_factory=dict)
    """Settings that we can honour only at this value, which is their default."""
    ignored: tuple[str, ...] = ()
    """Settings that change no result here, or whose effect `difference` explains."""
    measures: str = "MixedMeasures"
    """The default of `measure_types`."""
    result: str = ""
    """RapidMiner's name for the score column."""
    difference: str = ""
    since: Mapping[Version, Mapping[str, Setting]] = field(default_factory=dict)
    """Settings whose defaults changed, by the first version that has the new ones."""

    def as_of(self, version: Version) -> "Rule":
        changes = (settings for first, settings in self.since.items() if version >= first)
        return replace(self, settings=ChainMap(*map(dict, (*changes, self.settings))))


class Translation:
    """A rule's `build` takes inputs, adds steps, and says what arrives at each output."""

    def __init__(
        self,
        node: Node,
        name: str,
        rule: Rule,
        inputs: Wires,
        taken: set[str],
        surroundings: Surroundings,
    ) -> None:
        self.node, self.name, self.rule, self.inputs = node, name, rule, inputs
        self.surroundings, self.variables = surroundings, surroundings.variables
        self.settings = Settings(node, self.variables)
        self.wanted: dict[str, list[End]] = {}
        """For each connected output, where it leads."""
        self.steps: dict[str, Data] = {}
        self.outputs: Wires = {}
        self.remarks: list[Remark] = []
        self._taken = taken
        self._untouched = set(inputs)

    @property
    def feeds_operators(self) -> bool:
        return any(end.node != WALL for end in self.wanted.get("exa", ()))

    def build(self) -> None:
        for key, value in self.rule.only.items():
            self.settings.require(key, value)
        self.settings.ignore(*self.rule.ignored)
        self.rule.build(self)
        if self._untouched:
            raise Unsupported(f"oddflow has nothing for its {named('input', self._untouched)}.")
        if self.rule.difference:
            self.differs(self.rule.difference)
        if unread := self.settings.unread():
            self.differs(f"oddflow has no setting like {listed(unread, 20)}.")

    def take(self, port: str) -> Wire:
        """An input, which may be unconnected."""
        self._untouched.discard(port)
        return self.inputs.get(port, Wire(""))

    def take_all(self) -> Wires:
        return {port: self.take(port) for port in in_port_order(self.inputs)}

    def parameters(self) -> Data:
        return {ours: self.settings.value(theirs) for ours, theirs in self.rule.settings.items()}

    def seed(self) -> Data:
        own = self.settings.flag("use_local_random_seed")
        return {"seed": self.settings.value(Setting("local_random_seed", 1992))} if own else {}

    def differs(self, text: str) -> None:
        self.remarks.append(Remark("difference", text, self.name))

    def needs(self, text: str) -> None:
        self.remarks.append(Remark("variable", text, self.name))

    def add(self, op: str, parameters: Data, suffix: str = "", /, **wires: Wire) -> Wires:
        """Add a step and give its outputs. One with a `suffix` assists the main one."""
        try:
            kind = registry.operator_class(op)
            parameters = _needed(kind, parameters)
            operator = self._operator(kind, parameters)
        except OddflowError as error:
            raise Unsupported(f"in {op}, {error.problem.message}") from error
        name = self.put(op, with_texts(parameters, self._written), wires, suffix)
        ports, known = kind.declared_ports(), joined(list(wires.values()))
        ports = operator.ports if isinstance(operator, Detector) else ports
        specs = _planned(operator, wires) if operator else {}
        table = next((wire for wire in wires.values() if isinstance(wire.spec, Schema)), None)
        outputs = {}
        for place, (port, declared) in enumerate(ports.outputs.items()):
            spec: Spec = specs.get(port, declared.unknown)
            live = self.node.enabled
            if not live:  # a bypassed step hands on the input of that name, or its first table
                first = table if place == 0 and isinstance(spec, Schema) else None
                handed = wires.get(port) if port in ports.inputs else first
                spec, live = (handed.spec, handed.live) if handed else (spec, False)
            outputs[port] = replace(known, source=f"{name}.{port}", spec=spec, live=live)
        return outputs

    def put(self, op: str, entries: Data, wires: Wires, suffix: str = "") -> str:
        """Add a step as it is to be written, and give its name."""
        name = unused(f"{self.name} {suffix}", self._taken, " ") if suffix else self.name
        self._taken.add(name)
        sources = {port: wire.source for port, wire in wires.items() if wire.source}
        self.steps[name] = {
            "op": op,
            **({"in": sources} if sources else {}),
            **({} if self.node.enabled else {"bypass": True}),
            **entries,
        }
        return name

    def _operator(self, kind: type[Operator], parameters: Data) -> Operator | None:
        """None if only a run could check the parameters."""
        if self.variables.undefined(str(parameters)):
            return None

        def filled(text: str) -> object:
            expanded = self.variables.expanded(text)
            return scalar(expanded) if MACRO.fullmatch(text) else expanded

        files = [
            name for name, p in kind.parameters().items() if p.mark(File) and name in parameters
        ]
        operator = kind(**with_texts(parameters, filled) | dict.fromkeys(files, "file"))
        return None if files else operator  # planning would open them

    def _written(self, text: str) -> str:
        for macro in self.variables.undefined(text):
            self.needs(f"{self.variables.name(macro)}: the value of the macro %{{{macro}}}")
        return self.variables.written(text)


def step_name(theirs: str) -> str:
    name = " ".join(re.sub(r"[^\w-]", " ", theirs[:60]).split()).strip(" -")
    return name or "step"


def in_port_order(wires: Wires) -> Wires:
    """So that result_2 comes before result_10."""
    return {port: wires[port] for port in sorted(wires, key=lambda port: (len(port), port))}


def _needed(kind: type[Operator], parameters: Data) -> Data:
    """Without our defaults, and without what the other parameters make idle."""
    declared = kind.parameters()
    given = {name: value for name, value in parameters.items() if value not in (None, [], {})}
    idle = declared.keys() - {parameter.name for parameter in kind.applicable(given)}
    defaults = {name: parameter.default for name, parameter in declared.items()}
    return {n: value for n, value in given.items() if n not in idle and value != defaults.get(n)}


def _planned(operator: Operator, wires: Wires) -> Specs:
    """The operator's own idea of its outputs. Its complaints are left for `oddflow check`."""

    def arriving(port: Port) -> Spec | None:
        wire = wires.get(port.name)
        if wire is not None and isinstance(wire.spec, type(port.unknown)):
            return wire.spec
        return None if port.optional else port.unknown

    inputs = {name: arriving(port) for name, port in operator.ports.inputs.items()}
    with suppress(OddflowError):
        return operator.plan(silent(), **inputs)
    return {}
