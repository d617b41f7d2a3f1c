"""Marks that operators put on their parameters, and the one description that all users of a
declaration share: checking, help, the JSON Schema and the editor's panel."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo

from oddflow.engine.schema import Kind

Mark = TypeVar("Mark")


class When:
    """The parameter applies when all of these hold; a tuple lists values that each will do.

    Several marks on one parameter are alternatives. A condition on a parameter that does not
    itself apply is false.
    """

    def __init__(self, **conditions: object) -> None:
        self.conditions = {
            name: wanted if isinstance(wanted, tuple) else (wanted,)
            for name, wanted in conditions.items()
        }

    def __str__(self) -> str:
        return " and ".join(
            f"`{name}` is {' or '.join(map(_to_type, values))}"
            for name, values in self.conditions.items()
        )


@dataclass(frozen=True)
class Columns:
    """The value, its items or its keys name columns of the table at `port`.

    They are checked before the run. Use `Schema.require` to get a column's exact name.
    """

    kinds: tuple[Kind, ...] = ()
    port: str = "exa"
    as_shown: bool = False
    """In a scored table, they are the columns that users see: those before its preparation."""


@dataclass(frozen=True)
class File:
    """The value is a path that the step reads or writes. Resolve it with `Context.path`."""

    mode: Literal["read", "write"]
    suffixes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Multiline:
    """Text that may run over several lines."""


@dataclass(frozen=True)
class Verbatim:
    """`$name` is left in the text, for the operator to bind from `Context.variables`."""


@dataclass(frozen=True)
class SourceNames:
    """Unless a process sets it, the value is the names of the steps wired to the inputs."""


ColumnName = Annotated[str, Columns()]
ColumnNames = Annotated[tuple[str, ...], Columns()]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0)]

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@dataclass(frozen=True)
class Parameter:
    name: str
    """As written in a process file."""
    attribute: str
    """As written in Python, where `lambda` is `lambda_`."""
    label: str
    required: bool
    default: Any
    types: tuple[Any, ...]
    """What the value may be, None aside: int, str, tuple[str, ...], a Literal and so on."""
    nullable: bool
    marks: tuple[Any, ...]
    description: str | None = None
    owner: type = object
    """The class that declares it, or inherits it."""

    @classmethod
    def of(cls, attribute: str, field: FieldInfo, owner: type = object) -> "Parameter":
        name = field.alias or attribute
        marks = list(field.metadata)
        types = tuple(_options(field.annotation, marks))
        return cls(
            name=name,
            attribute=attribute,
            label=field.title or name.replace("_", " ").capitalize(),
            required=field.is_required(),
            default=None if field.is_required() else field.get_default(call_default_factory=True),
            types=tuple(option for option in types if option is not NoneType),
            nullable=NoneType in types,
            marks=tuple(marks),
            description=field.description,
            owner=owner,
        )

    @cached_property
    def help(self) -> str:
        """The docstring under its declaration. Pydantic would parse the source at every start."""
        own = (_attribute_docstrings(base).get(self.attribute) for base in self.owner.__mro__)
        return " ".join((self.description or next(filter(None, own), "")).split())

    def mark(self, kind: type[Mark]) -> Mark | None:
        return next((mark for mark in self.marks if isinstance(mark, kind)), None)

    @cached_property
    def conditions(self) -> list[When]:
        return [mark for mark in self.marks if isinstance(mark, When)]

    @cached_property
    def choices(self) -> tuple[Any, ...]:
        """The values of a choice; for a mapping such as `roles`, the values that keys may have."""
        options = self.types
        if self.container is dict:
            options = tuple(_options(get_args(self.types[0])[1], []))
        elif self.container is tuple:
            options = tuple(_options(get_args(self.types[0])[0], []))
        return tuple(v for o in options if get_origin(o) is Literal for v in get_args(o))

    @property
    def container(self) -> type[dict[Any, Any]] | type[tuple[Any, ...]] | None:
        origin = get_origin(self.types[0])
        return origin if origin in (dict, tuple) else None

    @property
    def bounds(self) -> dict[str, float]:
        """Limits by their usual short names: ge, gt, le and lt."""
        return {n: getattr(m, n) for m in self.marks for n in _BOUNDS if hasattr(m, n)}

    @property
    def accepted(self) -> str:
        """What the value may be, in words."""
        choices = ", ".join(map(_to_type, self.choices))
        if self.container:
            whole = "a mapping" if self.container is dict else "a list"
            if self.mark(Columns):
                whole += " from columns" if self.container is dict else " of columns"
            link = "to" if self.container is dict else "of"
            return f"{whole} {link} {choices}" if choices else whole
        text = "a path" if self.mark(File) else "a column" if self.mark(Columns) else "text"
        words = {bool: "true or false", int: "a whole number", float: "a number", str: text}
        if float in self.types:
            del words[int]  # "a number" covers it
        options = [words[option] for option in self.types if option in words]
        limits = " and ".join(f"{_BOUNDS[name]} {limit:,}" for name, limit in self.bounds.items())
        described = " or ".join([*options, f"one of {choices}"] if choices else options)
        return f"{described}, {limits}" if limits else described or "any value"

    def tidied(self, value: Any) -> Any:
        """`value` as people type it, made exact: a choice in any case, one item for a list."""
        if self.container is dict and isinstance(value, dict):
            return {key: self._choice(item) for key, item in value.items()}
        if self.container is tuple and isinstance(value, str | int | float):
            value = [value]
        if isinstance(value, list | tuple):
            return [self._choice(item) for item in value]
        return value.__fspath__() if hasattr(value, "__fspath__") else self._choice(value)

    def _choice(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        plain = value.strip().lower().replace("-", "_").replace(" ", "_")
        spellings = (plain, plain.replace("isation", "ization"))
        return next((choice for choice in self.choices if choice in spellings), value)


def spelled(value: object) -> str:
    """A value as a process file would show it."""
    if value is None:
        return "not set"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _to_type(value: object) -> str:
    return spelled(value) if value is None else f"`{spelled(value)}`"


def _options(annotation: Any, marks: list[Any]) -> Iterator[Any]:
    """The alternatives of a type, collecting the marks found inside it."""
    if get_origin(annotation) is Annotated:
        inner, *extras = get_args(annotation)
        for extra in extras:
            marks += extra.metadata if isinstance(extra, FieldInfo) else [extra]
        yield from _options(inner, marks)
    elif get_origin(annotation) in (Union, UnionType):
        for option in get_args(annotation):
            yield from _options(option, marks)
    else:
        yield annotation


@cache
def _attribute_docstrings(owner: type) -> dict[str, str]:
    try:
        source = inspect.getsource(owner)
    except (OSError, TypeError):  # built in, or typed at a prompt
        return {}
    # Under an `if`, a class may keep its indentation.
    tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    body = next(node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)).body
    found = {}
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = text
    return found
