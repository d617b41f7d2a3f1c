"""Join."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, get_args

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, ResultRole, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import holding, meant, redefined
from oddflow.operators.prepare.joining import (
    How,
    comparable,
    joined_history,
    key_kind,
    matching_rows,
)


class Join(Operator, key="join"):
    """Put the columns of two tables side by side, matching their rows by key columns.

    Keys are compared in their original values, and a gap matches nothing. Rows come in the left
    table's order.
    """

    how: How = "left"
    """Which rows stay without a match. left: the left table's. inner: none. right: the right
    table's. outer: those of both."""
    keys: Annotated[tuple[str, ...], Columns(port="left", as_shown=True)] = ()
    """The columns to match by. By default, the ids that both tables have."""
    right_keys: Annotated[tuple[str, ...], Columns(port="right", as_shown=True)] = ()
    """The keys' names in the right table, if they differ."""
    duplicates: Literal["rename", "drop"] = "rename"
    """What becomes of a right column whose name the left table has: `x` turns into `x_2`, or is
    left out."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The left table's columns, then the right's without its keys."]

    def plan(self, ctx: Context, left: Schema, right: Schema) -> Specs:
        if self.right_keys and len(self.right_keys) != len(self.keys):
            raise OddflowError(
                "`right_keys` must name a column for each of `keys`.", parameter="right_keys"
            )
        left, right = left.shown(), right.shown()
        if not (left.complete and right.complete):
            return {"exa": replace(left, complete=False)}
        keys = self._keys(left, right)
        names = self._names(left, right.drop(keys.values()))
        added = (_as_joined(right[old], new, left) for old, new in names.items())
        return {"exa": left.with_columns(self._planned_keys(left, right, keys)).with_columns(added)}

    def run(
        self,
        ctx: Context,
        left: Annotated[Table, "The main table."],
        right: Annotated[Table, "The table to look rows up in."],
    ) -> Out:
        left, right = holding(left, self.keys), holding(right, self.right_keys or self.keys)
        keys = self._keys(left.schema, right.schema)
        pairs = [comparable(_original(left, a), _original(right, b)) for a, b in keys.items()]
        left_rows, right_rows = matching_rows(pairs, self.how)
        _tell_of_matches(ctx, left_rows, right_rows, len(left))
        names = self._names(left.schema, right.schema.drop(keys.values()))
        added = _renamed(right.select(list(names)), names, left.schema).take(right_rows)
        is_whole = self.how == "left" and len(left_rows) == len(left)
        joined = left if is_whole else left.take(left_rows)
        if self.how in ("right", "outer"):
            for name, (own, other) in zip(keys, pairs, strict=True):
                if not left[name].equals(_original(left, name)):
                    raise OddflowError(
                        f'key "{name}" has been prepared, so rows that only the right table has '
                        "cannot take its units. Give it the id role before preparing."
                    )
                key = own.gather(left_rows).fill_null(other.gather(right_rows))
                joined = redefined(joined, key.alias(name))
        history = joined_history(left, right, names)
        return self.Out(joined.beside(added).with_history(history))

    def _keys(self, left: Schema, right: Schema) -> dict[str, str]:
        """The exact name of each key on the left, and on the right."""
        ids = (column.name for column in left.with_role("id") if right.find(column.name))
        own = [column.name for column in meant(left, self.keys or ids)]
        if not own:
            raise OddflowError("the tables have no id in common. Set `keys`.", parameter="keys")
        others = self.right_keys or own
        return {a: right.require(b, "right_keys").name for a, b in zip(own, others, strict=False)}

    def _planned_keys(self, left: Schema, right: Schema, keys: Mapping[str, str]) -> list[Column]:
        """The keys as they are once they hold the values of both tables, if they are to."""
        merged = [Column(a, key_kind(left[a], right[b]), left[a].role) for a, b in keys.items()]
        return merged if self.how in ("right", "outer") else []

    def _names(self, left: Schema, right: Schema) -> dict[str, str]:
        """The name that each right column gets, if it is kept."""
        taken, names = left.with_columns(right), {}
        for column in right:
            if not left.find(column.name):
                names[column.name] = column.name
            elif self.duplicates == "rename":
                names[column.name] = taken.unused_name(column.name)
                taken = taken.with_columns([Column(names[column.name], column.kind)])
        return names


def _as_joined(column: Column, name: str, left: Schema) -> Column:
    """A right column. Where both tables have a score, cluster or flag, the left's counts."""
    second = column.role in get_args(ResultRole) and left.with_role(column.role)
    if second or (column.added_as and name != column.name):
        return Column(name, column.kind, "ignore" if second else column.role)
    return replace(column, name=name)


def _renamed(right: Table, names: Mapping[str, str], left: Schema) -> Table:
    described = [_as_joined(right.schema[old], new, left) for old, new in names.items()]
    right = right.rename({old: new for old, new in names.items() if old != new})
    for column in described:
        if column != right.schema[column.name]:
            right = redefined(right, right[column.name]).with_roles({column.name: column.role})
    return right


def _original(table: Table, name: str) -> pl.Series:
    """A column before any scaling or encoding that left it in its place."""
    original = table.select([name]).in_original_units()
    return original[name] if original.columns == [name] else table[name]


def _tell_of_matches(ctx: Context, left: pl.Series, right: pl.Series, left_size: int) -> None:
    matched = left.filter(left.is_not_null() & right.is_not_null())
    distinct = matched.n_unique()
    if unmatched := left_size - distinct:
        fate = "kept, with gaps" if right.has_nulls() else "left out"
        ctx.notice(f"{counted(unmatched, 'row')} of the left table without a match: {fate}.")
    if extra := len(matched) - distinct:
        ctx.notice(
            f"keys repeat in the right table, so rows of the left repeat too: {extra:,} more. "
            "Remove Duplicates or Aggregate can make the keys unique."
        )
