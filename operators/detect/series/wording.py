"""The account of a value of a series, in words."""

import numpy as np
import polars as pl

from oddflow.engine.explanation import Reason
from oddflow.engine.points import Floats
from oddflow.operators.maths.series.accounts import Account, Against
from oddflow.operators.maths.series.filters import LONGEST_WINDOW
from oddflow.operators.maths.series.seasons import DAY, WEEK, YEAR


def reason(values: pl.Series, account: Account, clock: Floats | None) -> Reason:
    """`account` is of this one column. `clock` is None unless the rows have dates."""
    frame = pl.DataFrame(account._asdict(), nan_to_null=True).with_columns(
        clock=pl.Series(np.zeros(len(values)) if clock is None else clock, nan_to_null=True)
    )
    against, rows = pl.col("against"), pl.col("rows").cast(pl.Int64)
    at_least = pl.when(rows >= LONGEST_WINDOW).then(pl.lit("at least ")).otherwise(pl.lit(""))
    words = frame.select(
        occasion=pl.when(against == Against.SEASON.value)
        .then(_phase(clock is not None))
        .when(against == Against.OTHER_COLUMNS.value)
        .then(pl.lit("given the other columns"))
        .when(against == Against.LAST_VALUES.value)
        .then(pl.lit("given the values before it")),
        comparison=pl.when(against == Against.STANDSTILLS.value)
        .then(pl.format("it stays the same for {}{} rows", at_least, rows))
        .when(against == Against.WINDOWS.value)
        .then(pl.format("its course over {} rows is unusual for this series", rows)),
    )
    return Reason(
        np.nan_to_num(account.terms),
        values,
        frame["usual"].alias(values.name),
        comparison=words["comparison"],
        occasion=words["occasion"],
    )


def blanks_emptied(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if values.dtype.is_float() else values


def _phase(is_dated: bool) -> pl.Expr:
    period, when = pl.col("period"), pl.col("clock").cast(pl.Int64, strict=False).cast(pl.Datetime)
    in_cycle = pl.when(period > 0).then(pl.lit("at this point of its cycle"))
    if not is_dated:
        return in_cycle
    phases = {
        "at %H:%M": period == DAY,
        "on a %A at %H:%M": (period == WEEK) & (pl.col("step") < DAY),
        "on a %A": period == WEEK,
        "on a %A in %B": (period == 52 * WEEK) & (pl.col("step") < WEEK),
        "in %B": period.is_in([52 * WEEK, YEAR]),
    }
    named = (pl.when(holds).then(when.dt.strftime(form)) for form, holds in phases.items())
    return pl.coalesce(*named, in_cycle)
