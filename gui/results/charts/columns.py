"""Columns as the charts need them. These run off the GUI thread."""

from typing import Any

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.schema import Role
from oddflow.engine.table import Table
from oddflow.gui.results.filter_step import literal
from oddflow.gui.results.link import Subset
from oddflow.operators.expressions.syntax import quoted
from oddflow.operators.maths.ranking.axes import Axis, roundest
from oddflow.operators.scoring.scores import without_gaps
from oddflow.operators.scoring.wording import readable, verbatim

_GLIMPSE = 4096


def measures(table: Table) -> list[str]:
    """The columns of numbers that a detector would learn from."""
    return [c.name for c in table.schema if c.role == "regular" and c.kind == "number"]


def categories(table: Table) -> list[str]:
    """The columns that sort rows into groups, the likeliest to matter first."""
    order: tuple[Role, ...] = ("group", "cluster", "regular", "ignore", "label", "outlier")
    columns = (
        column
        for role in order
        for column in table.schema.with_role(role)
        if column.kind in ("text", "boolean") or role not in ("regular", "ignore")
    )
    return [column.name for column in columns if column.kind != "other"]


def numbers_of(values: pl.Series) -> Floats:
    """With NaN for what is missing or infinite. Dates count in their own unit."""
    values = values.to_physical() if values.dtype.is_temporal() else values
    numbers: Floats = values.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def axis_of(numbers: Floats) -> Axis:
    known = without_gaps(numbers)
    return Axis.of(known) if len(known) else Axis(0, 1)


def spread_of(numbers: Floats) -> float:
    """Half the range of the middle 80%, or of all where that is nothing. Never 0."""
    known = without_gaps(numbers[:: len(numbers) // _GLIMPSE + 1])
    if not len(known):
        return 1
    least, low, high, most = np.quantile(known, [0, 0.1, 0.9, 1], method="nearest") / 2
    return float(high - low or most - least or 1)


def sample_of(rows: Ints, most: int) -> Ints:
    """In order, and the same each time."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def listed_rows(table: Table, listed: Bools | None) -> Ints:
    return np.arange(len(table)) if listed is None else np.flatnonzero(listed)


def between(table: Table, name: str, axis: Axis, start: float, end: float) -> Subset:
    """The rows between two places on a column's axis, taken to round values a hair away."""
    hair = (end - start) / 500
    low, high = (roundest(axis.value(at - hair), axis.value(at + hair)) for at in (start, end))
    numbers = numbers_of(table[name])
    title = f"{name} {readable(low)} to {readable(high)}"
    said = f"{low:.15g} <= {quoted(name)} <= {high:.15g}"
    return Subset(title, (numbers >= low) & (numbers <= high), said)


def holding(table: Table, name: str, value: Any) -> Subset:
    """The rows that have this value, or with None, a blank."""
    said = f"missing({quoted(name)})" if value is None else f"{quoted(name)} == {literal(value)}"
    title = f"{name} {' '.join(verbatim(value).split()) or 'missing'}"
    return Subset(title, table[name].eq_missing(value).to_numpy(), said)


def rank_correlations(table: Table, names: list[str], rows: Ints) -> Floats:
    """Spearman's, which a few outliers do not sway. A gap takes the middle rank, and a column
    that does not vary has NaN."""
    columns = (pl.Series(numbers_of(table[name].gather(rows)), nan_to_null=True) for name in names)
    ranks = np.array([column.rank().to_numpy() for column in columns], np.float64)
    middles = (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2
    ranks = np.nan_to_num(ranks - middles)
    with np.errstate(invalid="ignore"):
        ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
    correlations: Floats = np.clip(ranks @ ranks.T, -1, 1)
    return correlations
