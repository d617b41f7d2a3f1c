"""Frozen data that can be stored without pickle: the stuff models are made of."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, is_dataclass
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
            if not isinstance(value, np.ndarray) or not np.can_cast(value.dtype, dtype):
                raise ValueError(f"expected an array of {dtype.__name__}")
            array: Array = np.asarray(value, dtype, order="C").view()
            array.flags.writeable = False
            return array

        return core_schema.no_info_plain_validator_function(frozen)

    def check_lengths(self, name: str, value: Any, sizes: dict[str, int]) -> None:
        lengths = value.shape if isinstance(value, np.ndarray) else (len(value),)
        if len(lengths) != len(self.dimensions) or any(
            length != (wanted if isinstance(wanted, int) else sizes.setdefault(wanted, length))
            for wanted, length in zip(self.dimensions, lengths, strict=True)
        ):
            raise ValueError(f"{name} has the wrong shape, {lengths}")

    def check_range(self, name: str, value: Any, sizes: dict[str, int]) -> None:
        if not isinstance(value, np.ndarray) or not value.size:
            return
        low, high = value.min(), value.max()
        if (
            (self.finite and not (np.isfinite(low) and np.isfinite(high)))
            or (self.least is not None and low < self.least)
            or (self.below and high >= sizes[self.below])
        ):
            raise ValueError(f"{name} holds values out of range")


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

    @model_validator(mode="after")
    def _check_arrays(self) -> Self:
        sizes = self.dimensions()
        declared = [
            (shape, name, getattr(self, name))
            for name, field in type(self).model_fields.items()
            for shape in field.metadata
            if isinstance(shape, Shape)
        ]
        for shape, name, value in declared:
            shape.check_lengths(name, value, sizes)
        for shape, name, value in declared:
            shape.check_range(name, value, sizes)
        return self

    def parts(self) -> Iterator[Any]:
        """Every value inside, at any depth."""
        pending: list[Any] = [self]
        while pending:
            value = pending.pop()
            yield value
            if isinstance(value, Record):
                pending += [getattr(value, name) for name in type(value).model_fields][::-1]
            elif isinstance(value, tuple):
                pending += value[::-1]

    def digest(self) -> str:
        """Equal for records with equal contents."""
        hashed = hashlib.sha256()

        def absorb(array: Array) -> str:
            hashed.update(array.tobytes())
            return str(array.shape)

        hashed.update(json.dumps(encode(self, absorb)).encode())
        return hashed.hexdigest()

    def __getstate__(self) -> dict[Any, Any]:
        """For a cluster's workers: the fields, without whatever was cached from them."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        for value in self.__dict__.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False  # as kernels were compiled for

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())


def encode(value: Any, keep_array: Callable[[Array], str]) -> Any:
    """`value` as JSON data. `keep_array` takes each array and returns the name it goes by."""
    if isinstance(value, Record):
        if value.kind is None:
            raise TypeError(f"{type(value).__name__} must name its kind to be stored")
        fields = {n: encode(getattr(value, n), keep_array) for n in type(value).model_fields}
        return {"kind": value.kind, "fields": fields}
    if isinstance(value, np.ndarray):
        return {"array": keep_array(value)}
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {"fields": {key: encode(item, keep_array) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [encode(item, keep_array) for item in value]
    return value


def decode(
    data: Any, find_array: Callable[[str], Array], find_kind: Callable[[str], type[Record]]
) -> Any:
    """The reverse of `encode`. Every record is validated as it is built."""
    if isinstance(data, list):
        return tuple(decode(item, find_array, find_kind) for item in data)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return find_array(data["array"])
    fields = {key: decode(item, find_array, find_kind) for key, item in data["fields"].items()}
    return find_kind(data["kind"]).model_validate(fields) if "kind" in data else fields
