"""Setting a result beside one that was pinned earlier."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.points import Bools
from oddflow.engine.table import Table
from oddflow.gui.results.cells import PINNED_SCORE
from oddflow.gui.results.kinds import Kind
from oddflow.operators.scoring.performance import Performance
from oddflow.operators.scoring.scores import read_flags, read_scores, worst_rows

_TOP = 20


class Comparison(NamedTuple):
    column: pl.Series
    """Each row's pinned score."""
    kinds: list[Kind]
    """The rows on which the two results agree and differ."""

    @classmethod
    def of(cls, table: Table, pinned: Table) -> "Comparison":
        """Flags are compared if both tables have them, and otherwise the top rows."""
        pinned = pinned.select([c.name for c in pinned.schema if c.role != "regular"])
        pinned = _row_for_row(pinned, table)
        now, then = read_flags(table), read_flags(pinned)
        state = "flagged"
        if now is None or then is None:
            now, then, state = _top(table), _top(pinned), f"in the top {_TOP}"
        sets = {
            f"Newly {state}": now & ~then,
            f"No longer {state}": ~now & then,
            f"Still {state}": now & then,
        }
        kinds = [
            Kind(f"{title}: {counted(int(rows.sum()), 'row')}", np.flatnonzero(rows))
            for title, rows in sets.items()
            if rows.any()
        ]
        name = table.schema.unused_name(PINNED_SCORE)
        return cls(pl.Series(name, read_scores(pinned), nan_to_null=True), kinds)


def can_pin(value: object) -> bool:
    if isinstance(value, Performance):
        return "detector" in value.schema
    return isinstance(value, Table) and bool(value.schema.with_role("score"))


def with_pinned_rows(per: Performance, pinned: Performance) -> Performance:
    """The pinned detectors' metrics and curves, after those of `per`."""
    earlier = pinned.frame.with_columns(pl.col("detector") + " (pinned)")
    both = Performance(pl.concat([per.frame, earlier], how="diagonal_relaxed"), per.roles)
    both.curves = {**per.curves, **{f"{name} (pinned)": c for name, c in pinned.curves.items()}}
    return both


def _row_for_row(pinned: Table, table: Table) -> Table:
    """By id where both have ids that differ, and otherwise by position."""
    ids, earlier = table.result("id"), pinned.result("id")
    if ids is not None and earlier is not None and ids.dtype == earlier.dtype:
        if ids.equals(earlier):
            return pinned
        if ids.is_unique().all() and earlier.is_unique().all():
            places = earlier.to_frame("id").with_row_index("place")
            found = ids.to_frame("id").join(places, "id", "left", maintain_order="left")["place"]
            if found.count():
                return pinned.take(found)
    elif len(pinned) == len(table):
        return pinned
    raise OddflowError("The pinned result has other rows, so it is not compared with this one.")


def _top(table: Table) -> Bools:
    rows = np.zeros(len(table), np.bool_)
    rows[worst_rows(read_scores(table), _TOP)] = True
    return rows
