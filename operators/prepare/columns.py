"""Choosing the columns that a step works on."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import polars as pl

from oddflow.engine.parameters import Columns
from oddflow.engine.schema import NUMERIC, Column, Kind, Schema
from oddflow.engine.table import Table

NumericColumns = Annotated[tuple[str, ...], Columns(NUMERIC)]
ShownColumns = Annotated[tuple[str, ...], Columns()]


def named(schema: Schema, names: Iterable[str]) -> list[Column]:
    """The columns meant by `names`, once each, leaving out any that only the run can tell."""
    found = (schema.require(name) if schema.complete else schema.find(name) for name in names)
    return list(dict.fromkeys(column for column in found if column))


def chosen(schema: Schema, names: Sequence[str], kinds: Sequence[Kind] = NUMERIC) -> list[str]:
    """The columns named, or else the regular ones of `kinds`."""
    if names:
        return [column.name for column in named(schema, names)]
    return [column.name for column in schema.with_role("regular") if column.kind in kinds]


def as_numbers(schema: Schema, names: Iterable[str]) -> Schema:
    """`schema` once the columns `names` have been turned into numbers where they stand."""
    return schema.with_columns(
        Column(name, "number", schema[name].role, schema[name].added_as, derived=True)
        for name in names
        if schema[name].kind != "number"
    )


def holding(table: Table, names: Iterable[str]) -> Table:
    """`table`, or the table that users see if only that has `names`, as after an encoding."""
    return table if all(table.schema.find(name) for name in names) else table.shown()


def as_text(values: pl.Series) -> pl.Series:
    """Any column as text, with one spelling for 1 and 1.0."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)
