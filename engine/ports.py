"""Typed ports, read from an operator's annotations."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.model import ClusterModel, Model, ModelSpec
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.table import Table

Value = Table | Model
PortType = type[Table] | type[Model]
Spec = Schema | ModelSpec
Specs = Mapping[str, Spec]

PORT_TYPES: dict[str, PortType] = {"exa": Table, "mod": Model, "clu": ClusterModel}
"""The types that a process's `inputs` can have."""


@dataclass(frozen=True)
class Port:
    name: str
    type: PortType
    help: str = ""
    optional: bool = False
    repeats: bool = False
    """It is the first of any number: after `exa_2` come `exa_3`, `exa_4` and so on."""

    def accepts(self, given: PortType) -> bool:
        """A model whose kind is not yet known is let through, and looked at again in the run."""
        return issubclass(given, self.type) or issubclass(self.type, given)

    def refusal(self, given: PortType) -> str:
        return f"input `{self.name}` takes {self.type.noun}, not {given.noun}."

    def take(self, value: Any) -> Value:
        """`value` as this port's type; a frame or an array becomes a table."""
        if isinstance(value, self.type):
            return value
        if isinstance(value, Table | Model):
            raise OddflowError(self.refusal(type(value)))
        takes_table = issubclass(self.type, Table)
        wanted = f"input `{self.name}` takes {self.type.noun}"
        if isinstance(value, tuple) and (outputs := getattr(value, "_fields", None)):
            choices = listed((f".{name}" for name in outputs), quote="`")
            raise OddflowError(f"{wanted}, not all of a step's outputs. Choose from {choices}.")
        if isinstance(value, str | PathLike):
            opener = "read" if takes_table else "load_model"
            raise OddflowError(f"{wanted}, not a path. Open it with the operator `{opener}`.")
        if not takes_table:
            raise OddflowError(f"{wanted}, not {type(value).__name__}.")
        return Table(value)

    @property
    def unknown(self) -> Spec:
        """The least that is known of what passes here."""
        return ModelSpec(self.type) if issubclass(self.type, Model) else UNKNOWN


@dataclass(frozen=True)
class Ports:
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]

    @classmethod
    def of(cls, run: Callable[..., Any]) -> "Ports":
        """The arguments of `run` after the context are inputs; its result's fields are outputs."""
        out = get_type_hints(run)["return"]
        fields = get_type_hints(out, include_extras=True) if hasattr(out, "_fields") else {}
        outputs = {name: _port(name, annotation) for name, annotation in fields.items()}
        return cls(input_ports(run, after=2), outputs)

    def taking(self, wired: Iterable[str]) -> "Ports":
        """An input that repeats gives way to those of its kind that are `wired`, and one spare."""
        first = next((port for port in self.inputs.values() if port.repeats), None)
        if first is None:
            return self
        stem, start = _numbered(first.name)
        used = {n for own, n in map(_numbered, wired) if own == stem and n >= start}
        spare = next(number for number in count(start) if number not in used)
        names = (f"{stem}_{number}" for number in sorted({*used, spare}))
        more = {name: replace(first, name=name, repeats=name == first.name) for name in names}
        return Ports({**self.inputs, **more}, self.outputs)


def input_ports(method: Callable[..., Any], after: int) -> dict[str, Port]:
    """A port for each named argument of `method`, past the first few. If `**more` is `Annotated`,
    it stands for any number of optional inputs, which number on from the last named one."""
    arguments = list(inspect.signature(method).parameters.values())[after:]
    names = [a.name for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
    hints = get_type_hints(method, include_extras=True) if names else {}
    ports = {name: _port(name, hints[name]) for name in names}
    more = next((hints.get(a.name) for a in arguments if a.kind is a.VAR_KEYWORD), None)
    if get_origin(more) is Annotated:
        stem, number = _numbered(names[-1])
        name = f"{stem}_{number + 1}"
        ports[name] = replace(_port(name, more), optional=True, repeats=True)
    return ports


def _numbered(name: str) -> tuple[str, int]:
    """`exa_2` is the second of its kind, and `exa` the first."""
    found = re.fullmatch(r"(.+)_([1-9][0-9]{0,5})", name)
    return (found[1], int(found[2])) if found else (name, 1)


def type_of(spec: Spec) -> PortType:
    return Table if isinstance(spec, Schema) else spec.type


def spec_of(value: Value) -> Spec:
    return value.schema if isinstance(value, Table) else value.spec


def _port(name: str, annotation: Any, help: str = "", optional: bool = False) -> Port:
    if get_origin(annotation) is Annotated:
        inner, text = get_args(annotation)[:2]
        return _port(name, inner, text, optional)
    if get_origin(annotation) in (Union, UnionType):
        (inner,) = (option for option in get_args(annotation) if option is not NoneType)
        return _port(name, inner, help, optional=True)
    if not issubclass(annotation, Table | Model):
        raise TypeError(f"port `{name}` must be a Table or a Model")
    return Port(name, annotation, help, optional)
