"""What preparing steps share: choosing columns, and tidying their values."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.parameters import Columns
from oddflow.engine.points import Floats, Ints
from oddflow.engine.schema import NUMERIC, Column, Kind, Schema
from oddflow.engine.table import Table

NumericColumns = Annotated[tuple[str, ...], Columns(NUMERIC)]
ShownColumn = Annotated[str, Columns(as_shown=True)]
ShownColumns = Annotated[tuple[str, ...], Columns(as_shown=True)]
"""On a scored table, these may name columns that its preparation has replaced."""


def meant(schema: Schema, names: Iterable[str]) -> list[Column]:
    """The columns meant by `names`, once each, leaving out any that only the run can tell."""
    return list(dict.fromkeys(filter(None, map(schema.expect, names))))


def chosen(schema: Schema, names: Sequence[str], kinds: Sequence[Kind] = NUMERIC) -> list[str]:
    """The columns named, or else the regular ones of `kinds`."""
    if names:
        return [column.name for column in meant(schema, names)]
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
    """Any column as text, with one spelling for a number whether it is held as 7 or as 7.0."""
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    if values.dtype.is_nested():
        raise OddflowError(f'column "{values.name}" holds lists or records, not values. Drop it.')
    if values.dtype.is_decimal():
        return values.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "${1}")
    if values.dtype.is_float():
        unsigned_zeros = values.abs().zip_with(values == 0, values).fill_nan(None)
        return unsigned_zeros.cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def fully_matching(text: pl.Series, pattern: str, parameter: str | None = None) -> pl.Series:
    """Which values fit a regular expression from end to end. Polars takes linear time on any."""
    whole = f"^(?:{pattern})$"
    try:
        pl.Series([""]).str.contains(whole)  # a column with no rows would not compile it
    except pl.exceptions.ComputeError as error:
        cause = str(error).rpartition("error: ")[2].partition("\n")[0]
        raise OddflowError(
            f"the pattern is not a regular expression: {cause}.", parameter=parameter
        ) from error
    return text.str.contains(whole)


def gaps_emptied(values: pl.Series) -> pl.Series:
    """`values` with NaN and infinities missing."""
    if not values.dtype.is_float() or (finite := values.is_finite()).all():
        return values
    return pl.select(pl.when(finite).then(values)).to_series()


def time_as_numbers(values: pl.Series) -> Floats:
    """Numbers as they are, and times as microseconds: since 1970, since midnight, or of a
    duration. What is missing or infinite is NaN."""
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    elif values.dtype.is_temporal():
        values = values.cast(pl.Duration("us")).to_physical()
    return gaps_emptied(values.cast(pl.Float64)).to_numpy()


def key_frame(table: Table, names: Iterable[str]) -> pl.DataFrame:
    """Columns to group or sort by, with NaN missing. They are named "0", "1" and so on, since one
    may come twice, or be called "*", which to Polars is all of them."""
    columns = (table[name].alias(str(place)) for place, name in enumerate(names))
    return pl.DataFrame(
        [c.fill_nan(None) if c.dtype.is_float() and c.is_nan().any() else c for c in columns]
    )


def with_remarks(table: Table, columns: Iterable[pl.Series], ctx: Context) -> Table:
    """`table` with columns for a reader, which detectors ignore. Each gets a name that is free
    both among the prepared columns and among those that are shown."""
    shown = table.in_original_units()
    added = [c.alias(shown.free_name(table.free_name(c.name, ctx), ctx)) for c in columns]
    return table.with_columns(added).with_roles({column.name: "ignore" for column in added})


def redefined(table: Table, values: pl.Series) -> Table:
    """`table` with `values` in its column of that name, and no memory of what was there."""
    name = values.name
    if name not in table.schema:
        return table.with_columns([values])
    filled = table.drop([name]).with_columns([values]).with_roles({name: table.schema[name].role})
    return filled.select(table.columns)


def strata(table: Table, name: str | None) -> Ints:
    """A number from 0 for each value of the column `name`; all 0 without one."""
    if name is None:
        return np.zeros(len(table), np.int64)
    values = key_frame(table, [name]).to_series()
    values = as_text(values) if values.dtype in (pl.Null, pl.Categorical, pl.Enum) else values
    return values.unique().sort().search_sorted(values).cast(pl.Int64).to_numpy()
