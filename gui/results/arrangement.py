"""Which rows of a table the grid lists, and in what order. This runs off the GUI thread."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Ints
from oddflow.engine.table import Table
from oddflow.gui.results.link import Subset
from oddflow.operators.expressions.evaluation import Evaluation, inputs_of
from oddflow.operators.expressions.syntax import Expression, quoted
from oddflow.operators.scoring.scores import read_flags


class Sorting(NamedTuple):
    column: str
    descending: bool


class Listing(NamedTuple):
    order: Ints
    listed: Bools | None
    """None if no filter is set."""


@dataclass(frozen=True, eq=False)
class Arrangement:
    sorting: Sorting | None = None
    query: str = ""
    only_outliers: bool = False
    subset: Subset | None = None
    """A kind of outlier, or the rows that were chosen on a chart."""

    def listing(self, table: Table) -> Listing:
        masks = (
            self.subset.rows if self.subset else None,
            read_flags(table) if self.only_outliers else None,
            matching(table, self.query) if self.query.strip() else None,
        )
        given = [mask for mask in masks if mask is not None]
        listed = np.logical_and.reduce(given) if given else None
        rows = np.arange(len(table)) if listed is None else np.flatnonzero(listed)
        return Listing(self._sorted(table, rows), listed)

    def condition(self, table: Table) -> str | None:
        """The filters as one condition, which is true to them unless the query is mere text."""
        parts = [quoted(c.name) for c in table.schema.with_role("outlier") if self.only_outliers]
        if self.subset:
            if self.subset.condition is None:
                return None
            parts.append(self.subset.condition)
        if query := self.query.strip():
            parts.append(f"({query})" if parts else query)
        return " and ".join(parts)

    def _sorted(self, table: Table, rows: Ints) -> Ints:
        if self.sorting is None or self.sorting.column not in table.schema:
            return rows
        values = table[self.sorting.column].alias("value")
        if table.schema[self.sorting.column].kind == "other":
            return rows
        values = values.gather(rows) if len(rows) < len(table) else values
        values = values.fill_nan(None) if values.dtype.is_float() else values
        order = pl.arg_sort_by(
            "value", descending=self.sorting.descending, nulls_last=True, maintain_order=True
        )
        return rows.take(values.to_frame().select(order).to_series().to_numpy())


def matching(table: Table, query: str) -> Bools:
    """`query` is text to look for, or a condition as in Filter Examples."""
    found = _containing(table, query.strip())
    if found.any() or not re.search(r"[<>=(]| in \[", query):
        return found
    return meeting(table, query)


def meeting(table: Table, text: str) -> Bools:
    condition = Expression(text)
    inputs = inputs_of(condition, table.schema)
    assert inputs is not None
    holds = Evaluation(condition, table, inputs).condition()
    return holds.fill_null(False).to_numpy()


def _containing(table: Table, text: str) -> Bools:
    """The rows with `text` in a cell, in any letter case, or with the number that it spells."""
    number = pl.Series([text.replace(",", "")]).cast(pl.Float64, strict=False)[0]
    pattern = f"(?i){pl.escape_regex(text)}"
    tests = [pl.repeat(False, pl.len())]
    for place, column in enumerate(table.schema):
        if column.kind in ("text", "date"):
            tests.append(pl.nth(place).cast(pl.String).str.contains(pattern))
        elif column.kind == "number" and number is not None:
            tests.append(pl.nth(place).cast(pl.Float64) == number)
    return table.frame.select(pl.any_horizontal(tests).fill_null(False)).to_series().to_numpy()
