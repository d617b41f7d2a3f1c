"""Finding a model's columns in a new table, and refusing those that no longer mean the same."""

from collections.abc import Iterable, Sequence

import polars as pl

from oddflow.engine.errors import OddflowError, closest, named
from oddflow.engine.frames import STAND_INS
from oddflow.engine.schema import ASSUMED_POINT, CONTENTS, NUMERIC, POINT_GROUPS, Column, Kind
from oddflow.engine.table import Table


def matched(table: Table, columns: Sequence[Column]) -> Table:
    """`table` with `columns` under exactly those names. Raises if one is absent or retyped."""
    if all(c.name in table.schema and table.schema[c.name].kind == c.kind for c in columns):
        return table
    exact = {column.name for column in columns}
    found = {column.name: table.schema.find(column.name) for column in columns}
    names = {
        c.name: name for name, c in found.items() if c and (c.name == name or c.name not in exact)
    }
    present = set(names.values())
    if absent := [name for name in found if name not in present]:
        raise absent_columns(absent, (name for name in table.columns if name not in names))
    if renames := {old: new for old, new in names.items() if old != new}:
        table = table.rename(renames)
    for wanted in columns:
        kind = table.schema[wanted.name].kind
        if kind != wanted.kind and not (kind in NUMERIC and wanted.kind in NUMERIC):
            values = table[wanted.name]
            # A column without values has no kind of its own.
            if values.null_count() < len(values) or wanted.kind == "other":
                raise _retyped(values, kind, wanted)
            empty = pl.Series(wanted.name, dtype=STAND_INS[wanted.kind])
            table = table.with_columns([empty.extend_constant(None, len(values))])
    return table


def absent_columns(absent: Sequence[str], spare: Iterable[str]) -> OddflowError:
    """`spare` are the table's columns that the model has no use for."""
    near = closest(absent[0], spare)
    way_out = f'If "{near}" is the same thing, rename it.' if near else "Check the table's names."
    verb = "is" if len(absent) == 1 else "are"
    return OddflowError(
        f"the model needs {named('column', absent)}, which {verb} absent. {way_out}",
        code="absent_column",
    )


def refuse_other_readings(table: Table, raw: Iterable[Column]) -> None:
    """Raise if a value was read as something that it did not mean in the training file."""
    telling = [c for c in raw if c.missing_values or c.format == POINT_GROUPS]
    if not telling:
        return
    # What a step has written, unless it only renamed it, is no longer what was read.
    steps = (fitted.transform for fitted in table.history)
    changed = {name for step in steps if not step.new_names for name in step.writes}
    for known in telling:
        column = table.schema.find(known.name)
        if column is None or column.name in changed or column.kind == "other":
            continue
        if column.format == ASSUMED_POINT and known.format == POINT_GROUPS:
            raise OddflowError(
                f'column "{column.name}" had points between its thousands in training, but here '
                "they were taken for decimal points. Set `decimal` where it is read.",
                code="other_reading",
            )
        for marker in known.missing_values:
            if marker not in column.missing_values and _holds(table[column.name], marker):
                raise OddflowError(
                    f'column "{column.name}" holds "{marker}", which meant a missing value in '
                    "training. Add it to `missing_values` where it is read, or empty those cells.",
                    code="other_reading",
                )


def _holds(values: pl.Series, marker: str) -> bool:
    dtype = pl.Float64 if values.dtype.is_numeric() else pl.String
    return (values.cast(dtype) == pl.Series([marker]).cast(dtype, strict=False)).any()


def _retyped(values: pl.Series, kind: Kind, wanted: Column) -> OddflowError:
    odd, setting = values.is_not_null(), "`types`"
    if kind == "text" and wanted.kind == "number":
        unreadable = odd & values.cast(pl.String).cast(pl.Float64, strict=False).is_null()
        odd = unreadable if unreadable.any() else odd
    elif kind == "text" and wanted.kind == "date" and wanted.format:
        setting = f"`date_format` to `{wanted.format}`"
    elif wanted.kind == "text":
        setting = "`types` to make it text"
    row = odd.arg_max() or 0
    return OddflowError(
        f'column "{values.name}" held {CONTENTS[wanted.kind]} in training but holds '
        f'{CONTENTS[kind]} here, such as "{values[row]}" in row {row + 1:,}. Correct the '
        f"data, or set {setting} where it is read.",
        code="retyped_column",
    )
