"""Under Join: which rows go together, and what the joined table has been through."""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.frames import common_dtype, kind_of
from oddflow.engine.preparation import Fitted, behind
from oddflow.engine.schema import CONTENTS, Column, Kind
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text, gaps_emptied

How = Literal["left", "inner", "right", "outer"]
KeyPair = tuple[pl.Series, pl.Series]

MOST_MULTIPLIED_ROWS = 20_000_000


def key_kind(left: Column, right: Column) -> Kind:
    """What two keys are compared as. An id is read as text, and may be a number elsewhere."""
    if left.kind == right.kind:
        return left.kind
    if {left.kind, right.kind} == {"text", "number"}:
        return "text"
    raise OddflowError(
        f'key "{left.name}" holds {CONTENTS[left.kind]} on the left, and "{right.name}" holds '
        f"{CONTENTS[right.kind]} on the right. Convert one with Generate Attributes.",
        parameter="keys",
    )


def comparable(left: pl.Series, right: pl.Series) -> KeyPair:
    """Two keys in one type."""
    if key_kind(*(Column(key.name, kind_of(key.dtype)) for key in (left, right))) == "text":
        return as_text(left), as_text(right)
    try:
        shared = common_dtype([left.dtype, right.dtype])
    except pl.exceptions.PolarsError as error:
        raise OddflowError(
            f'key "{left.name}" is {left.dtype} on the left and {right.dtype} on the right, which '
            "do not compare. Convert one."
        ) from error
    return left.cast(shared), right.cast(shared)


def matching_rows(keys: Sequence[KeyPair], how: How) -> KeyPair:
    """For each row of the result, its place in the left and in the right table, or null."""
    on = [str(place) for place in range(len(keys))]
    left, right = (
        pl.DataFrame(dict(zip(on, map(gaps_emptied, side), strict=True))).with_row_index(name)
        for name, side in zip(("left", "right"), zip(*keys, strict=True), strict=True)
    )
    _refuse_explosion(left, right, on)
    rows = left.join(right, on, "full" if how == "outer" else how, maintain_order="left_right")
    return rows["left"], rows["right"]


def _refuse_explosion(left: pl.DataFrame, right: pl.DataFrame, on: list[str]) -> None:
    limit = max(MOST_MULTIPLIED_ROWS, len(left) + len(right))
    if len(left) * len(right) <= limit or right.select(on).hash_rows().n_unique() == len(right):
        return
    sizes = left.group_by(on).len("a").join(right.group_by(on).len("b"), on)
    if (rows := (sizes["a"].cast(pl.Float64) * sizes["b"]).sum()) > limit:
        raise OddflowError(
            f"keys repeat in both tables, which would make {rows:,.0f} rows; the limit is "
            f"{limit:,}. Add a key, or Aggregate one table first."
        )


def joined_history(left: Table, right: Table, names: Mapping[str, str]) -> tuple[Fitted, ...]:
    """The steps behind the columns of `left`, and behind those of `right` that keep their names.

    A history knows columns by name, so one side's steps must not claim the other side's columns.
    Where they would, the columns that the steps made anew count as raw: a model then asks for
    them by name, which is safe, rather than making them from the wrong values.
    """
    kept = [old for old, new in names.items() if old == new]
    if not left.history and not right.history:
        return ()
    for in_place_only in (False, True):
        sides = [
            (columns, _steps(table.history, columns, in_place_only))
            for table, columns in ((left, left.columns), (right, kept))
        ]
        merged = _merged(sides[0][1], sides[1][1])
        disputed = [
            name
            for columns, steps in sides
            for name in columns
            if _fits(merged, name) != _fits(steps, name)
        ]
        if not disputed:
            return merged
    raise OddflowError(
        f'column "{disputed[0]}" was prepared differently in the two tables. Join them first, '
        "then prepare the whole."
    )


def _steps(
    history: Sequence[Fitted], columns: Sequence[str], in_place_only: bool
) -> tuple[Fitted, ...]:
    steps = behind(history, columns)
    if not in_place_only:
        return steps
    made: set[str] = set()
    sources: set[str] = set()
    for fitted in steps:
        sources |= set(fitted.transform.reads) - made
        made.update(fitted.transform.writes)
    return behind(steps, sources.intersection(columns))


def _merged(first: Sequence[Fitted], second: Sequence[Fitted]) -> tuple[Fitted, ...]:
    """Both histories, with what they share only once."""
    return (*first, *filter(None, (fitted.beyond(first) for fitted in second)))


def _fits(history: Sequence[Fitted], name: str) -> set[str]:
    return {fitted.fit for fitted in behind(history, [name])}
