"""Frozen data that can be stored without pickle: the stuff models are made of."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from functools import cache
from typing import Any, ClassVar, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import CoreSchema, core_schema

Array = np.ndarray[Any, Any]


class Shape:
    """Declares an array field: `Annotated[Floats, Shape("k", "d")]`.

    A dimension's name stands for the same length throughout a record, and a tuple field may
    carry one too. `below` names the dimension that an index array points into. Kernels trust
    these checks, since a model file may have been altered.
    """

    def __init__(
        self,
        *dimensions: str | int,
        below: str | None = None,
        least: float | None = None,
        finite: bool = True,
    ) -> None:
        self.dimensions = dimensions
        self.below = below
        self.least = 0 if below and least is None else least
        self.finite = finite

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        dtype = next(_scalar_types(source), None)
        if dtype is None:
            schema: CoreSchema = handler(source)
            return schema

        def frozen(value: Any) -> Array:
            if not isinstance(value, np.ndarray) or not _can_cast(value.dtype, dtype):
                raise ValueError(f"expected an array of {dtype.__name__}")
            array: Array = np.asarray(value, dtype, order="C").view()
            array.flags.writeable = False
            return array

        return core_schema.no_info_plain_validator_function(frozen)

    def check_lengths(self, name: str, value: Any, sizes: dict[str, int]) -> None:
        lengths = value.shape if isinstance(value, np.ndarray) else (len(value),)
        fits = len(lengths) == len(self.dimensions)
        for wanted, length in zip(self.dimensions, lengths, strict=False):
            fits &= length == (sizes.setdefault(wanted, length) if type(wanted) is str else wanted)
        if not fits:
            raise ValueError(f"{name} has the wrong shape, {lengths}")

    def check_range(self, name: str, value: Any, sizes: dict[str, int]) -> None:
        if not isinstance(value, np.ndarray) or not value.size:
            return
        # Counting is three times as quick as `all` on the small arrays of a model of groups.
        if (
            (self.finite and np.count_nonzero(np.isfinite(value)) < value.size)
            or (self.least is not None and np.count_nonzero(value < self.least))
            or (self.below and value.max() >= sizes[self.below])
        ):
            raise ValueError(f"{name} holds values out of range")


_can_cast: Callable[[Any, Any], bool] = cache(np.can_cast)


def _scalar_types(annotation: Any) -> Iterator[type[np.generic]]:
    for argument in get_args(annotation):
        if isinstance(argument, type) and issubclass(argument, np.generic):
            yield argument
        yield from _scalar_types(argument)


class Record(BaseModel):
    """Fields hold numbers, text, tuples, dataclasses, arrays (see `Shape`) and other records.

    A class that is stored names its kind: `class Scaling(Transform, kind="normalize")`. Kinds and
    field names are the model file format. A kind that starts with its operator's key, as in
    "k_means" or "k_means.part", is found without importing every operator.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    kind: ClassVar[str | None] = None
    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = kind
        if kind:
            Record.kinds[kind] = cls

    def dimensions(self) -> dict[str, int]:
        """Lengths that are known before any array is looked at."""
        return {}

    @classmethod
    @cache
    def _shapes_by_field(cls) -> list[tuple[Shape, str]]:
        marks = ((mark, name) for name, f in cls.model_fields.items() for mark in f.metadata)
        return [(mark, name) for mark, name in marks if isinstance(mark, Shape)]

    @model_validator(mode="after")
    def _check_arrays(self) -> Self:
        sizes = self.dimensions()
        declared = [(shape, name, getattr(self, name)) for shape, name in self._shapes_by_field()]
        for shape, name, value in declared:
            shape.check_lengths(name, value, sizes)
        for shape, name, value in declared:
            shape.check_range(name, value, sizes)
        return self

    def parts(self) -> Iterator[Any]:
        """Every value inside, at any depth. A record that is held several times comes once."""
        pending: list[Any] = [self]
        seen: set[int] = set()
        while pending:
            value = pending.pop()
            if isinstance(value, tuple):
                pending += value[::-1]
            elif _is_record(value):
                if id(value) in seen:
                    continue
                seen.add(id(value))
                pending += [getattr(value, name) for name in value.__pydantic_fields__][::-1]
            yield value

    def digest(self) -> str:
        """Equal for records with equal contents."""
        hashed = hashlib.sha256()

        def absorb(array: Array) -> str:
            hashed.update(array.tobytes())
            return str(array.shape)

        hashed.update(json.dumps(encode(self, absorb)).encode())
        return hashed.hexdigest()

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """The fields, without whatever was cached from them."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    def __getstate__(self) -> dict[Any, Any]:
        """For a cluster's workers."""
        return super().__getstate__() | {"__dict__": dict(self)}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        for value in self.__dict__.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False  # as kernels were compiled for

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())


def _is_record(value: object) -> bool:
    """Pydantic's `isinstance` runs in Python, and a model of groups has a million values."""
    return Record in type(value).__mro__


def encode(value: Any, keep_array: Callable[[Array], Any]) -> Any:
    """`value` as JSON data. `keep_array` takes each array and returns the name it goes by."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray):
        return {"array": keep_array(value)}
    if isinstance(value, tuple | list):
        return [encode(item, keep_array) for item in value]
    if _is_record(value):
        if value.kind is None:
            raise TypeError(f"{type(value).__name__} must name its kind to be stored")
        fields = {n: encode(getattr(value, n), keep_array) for n in value.__pydantic_fields__}
        return {"kind": value.kind, "fields": fields}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclass_fields(value)}
    if isinstance(value, dict):
        return {"fields": {key: encode(item, keep_array) for key, item in value.items()}}
    return value


def decode(
    data: Any, find_array: Callable[[Any], Array], find_kind: Callable[[str], type[Record]]
) -> Any:
    """The reverse of `encode`. Every record is validated as it is built."""
    latest: dict[str, tuple[Any, Record]] = {}

    def value_of(data: Any) -> Any:
        if isinstance(data, list):
            return tuple(map(value_of, data))
        if not isinstance(data, dict):
            return data
        if "array" in data:
            return find_array(data["array"])
        kind = data.get("kind")
        if kind in latest and latest[kind][0] == data:  # as the bases of a model's groups are
            return latest[kind][1]
        fields = {key: value_of(item) for key, item in data["fields"].items()}
        if kind is None:
            return fields
        latest[kind] = data, find_kind(kind).model_validate(fields)
        return latest[kind][1]

    return value_of(data)
