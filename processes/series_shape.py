"""Telling readings over time, of one series or many, from records that merely have a date."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

_LEAST_ROWS = 20
_MOST_GROUP_COLUMNS = 3
_GLIMPSE_ROWS = 50_000
_ONE_ROW_A_TIME = 0.95  # not all: clocks change, and loggers repeat themselves
_STEADY_CATEGORY = 0.8
_EVEN_STEPS = 0.6
_FOLLOWING = 0.5


class SeriesShape(NamedTuple):
    time: str | None
    """None if the rows are simply in order."""
    groups: tuple[str, ...]
    number: int
    """Of series."""

    @classmethod
    def of(cls, frame: pl.DataFrame, time: str | None, groups: Sequence[str]) -> "SeriesShape":
        return cls(time, tuple(groups), frame.select(groups).n_unique() if groups else 1)


def group_columns(frame: pl.DataFrame, time: str, candidates: Sequence[str]) -> list[str] | None:
    """The fewest columns that leave each series one row a time, or None if there are no such."""
    # Whole moments are sampled, so that the rows of a moment stay together.
    rows = frame.select(time, *candidates).drop_nulls(time)
    rows = rows.filter(pl.col(time).hash() % (len(rows) // _GLIMPSE_ROWS + 1) == 0)
    chosen: list[str] = []

    def distinct(*more: str) -> int:
        return rows.select(time, *chosen, *more).n_unique()

    while distinct() < _ONE_ROW_A_TIME * len(rows):
        others = [name for name in candidates if name not in chosen]
        if not others or len(chosen) == _MOST_GROUP_COLUMNS:
            return None
        chosen.append(max(others, key=lambda name: (distinct(name), -rows[name].n_unique())))
    return sorted(chosen, key=frame.columns.index)


def are_readings(
    frame: pl.DataFrame, shape: SeriesShape, numbers: Sequence[str], categories: Sequence[str]
) -> bool:
    """Readings come at even steps, or each follows on from the last. A ledger's rows do neither,
    or differ in kind from one to the next."""
    if not numbers or len(frame) < _LEAST_ROWS * shape.number:
        return False
    series = pl.struct(shape.groups).hash() if shape.groups else pl.lit(0)
    time = pl.col(shape.time).to_physical() if shape.time else pl.int_range(pl.len())
    rows = frame.select(
        series.alias("series"),
        time.cast(pl.Float64).alias("time"),
        *(pl.col(name).alias(f"number {at}") for at, name in enumerate(numbers)),
        *(pl.col(name).alias(f"category {at}") for at, name in enumerate(categories)),
    )
    rows = rows.drop_nulls("time").bottom_k(_GLIMPSE_ROWS, by=["series", "time"])
    rows = rows.sort("series", "time")
    step, category = pl.col("time").diff(), pl.col("^category .*$")
    rank = pl.col("^number .*$").rank()
    rank = (rank - rank.mean()).over("series")
    steady = rows.select(category.eq_missing(category.shift()).mean())
    if any(share.item() < _STEADY_CATEGORY for share in steady):
        return False
    # Months differ by a tenth.
    even = rows.select(((step / step.median() - 1).abs() < 0.11).over("series").mean()).item()
    following = rows.select((rank * rank.shift()).sum() / (rank * rank).sum()).unpivot()["value"]
    follows = (following.drop_nans() > _FOLLOWING).mean()
    is_even = shape.time is not None and (even or 0) >= _EVEN_STEPS
    return is_even or (isinstance(follows, float) and follows >= 0.5)
