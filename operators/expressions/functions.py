"""The functions that an expression may call. Each takes whole columns and gives one."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.operators.columns import as_text, fully_matching, gaps_emptied
from oddflow.operators.expressions import windows

_MOST_GROWTH = 100_000


@dataclass(frozen=True)
class Function:
    signature: str
    """The arguments, each named for what it must be. Those in CAPITALS are written out, not taken
    from a column. "?" marks an optional one, and "..." any number of one."""
    compute: Callable[..., pl.Series | pl.Expr]
    """Takes a `pl.Series` for each column, and gives a series or an expression made from them."""
    window: bool = False
    """It looks at earlier rows, and is given the values in their order."""
    across: bool = False
    """It sums up the values of one row, where a spreadsheet would sum up a column."""
    by_group: bool = False
    """It sums up the rows that agree in its `value` arguments."""

    @property
    def numeric(self) -> bool:
        return self.signature.startswith("number")

    def takes_as_many_as(self, count: int) -> bool:
        most = len(self.signature.split(", "))
        if "..." in self.signature:
            return count >= most - 1
        return most - self.signature.count("?") <= count <= most

    def arguments(self, count: int) -> list[str]:
        """What each of `count` arguments must be."""
        names = [name.rstrip("?.") for name in self.signature.split(", ")]
        return (names + names[-1:] * count)[:count]


def _across(combine: Callable[[list[pl.Expr]], pl.Expr]) -> Function:
    """A function of the values that a row has; missing if it has none."""

    def compute(*columns: pl.Series) -> pl.Expr:
        values = [pl.lit(column).alias(str(place)) for place, column in enumerate(columns)]
        return pl.when(pl.any_horizontal(v.is_not_null() for v in values)).then(combine(values))

    return Function("number...", compute, across=True)


def _rolling(statistic: Callable[[pl.Series, int], pl.Series]) -> Function:
    def compute(values: pl.Series, rows: int) -> pl.Series:
        if rows < 1:
            raise OddflowError("a window needs at least 1 row.")
        return statistic(gaps_emptied(values), rows)

    return Function("number, ROWS", compute, window=True)


def _missing(*columns: pl.Series) -> pl.Expr:
    return pl.any_horizontal(gaps_emptied(column).is_null() for column in columns)


def _number(values: pl.Series) -> pl.Series:
    if values.dtype.is_temporal():
        raise OddflowError("a date is not a number. Take a part of it, or subtract another date.")
    text = values.dtype == pl.String
    return (values.str.strip_chars() if text else values).cast(pl.Float64, strict=False)


def _replace(text: pl.Series, old: str, new: str) -> pl.Series:
    if ((text.str.count_matches(old, literal=True) * float(len(new))) > _MOST_GROWTH).any():
        raise OddflowError(f"a value would grow by over {_MOST_GROWTH:,} characters.")
    return text.str.replace_all(old, new, literal=True)


def _round(values: pl.Series, digits: int = 0) -> pl.Series:
    if digits >= 0:
        return values.round(min(digits, 300), "half_away_from_zero")
    unit = 10.0 ** min(-digits, 300)
    return _round(values / unit) * unit


def _clock(part: str) -> Function:
    """A part of the time of day. A bare date is at midnight."""
    return Function(
        "date", lambda x: getattr((x.cast(pl.Datetime) if x.dtype == pl.Date else x).dt, part)()
    )


_OF_ONE_NUMBER = {
    **{name: name for name in ("abs", "sqrt", "exp", "log", "log10", "log1p", "floor", "ceil")},
    **{name: name for name in ("sign", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan")},
    "ln": "log",
}
_CALENDAR_PARTS = {
    **{name: name for name in ("year", "quarter", "month", "week", "day", "weekday")},
    "day_of_year": "ordinal_day",
}

FUNCTIONS: dict[str, Function] = {
    **{name: Function("number", getattr(pl.Series, own)) for name, own in _OF_ONE_NUMBER.items()},
    "log2": Function("number", lambda x: x.log(2)),
    "pow": Function("number, number", operator.pow),
    "atan2": Function("number, number", lambda y, x: pl.arctan2(pl.lit(y), pl.lit(x))),
    "round": Function("number, DIGITS?", _round),
    "clip": Function("number, number, number", pl.Series.clip),
    # Across columns
    "sum": _across(pl.sum_horizontal),
    "mean": _across(pl.mean_horizontal),
    "min": _across(pl.min_horizontal),
    "max": _across(pl.max_horizontal),
    "median": _across(lambda values: pl.concat_list(values).list.median()),
    "std": _across(lambda values: pl.concat_list(values).list.std()),
    "count": Function(
        "value...", lambda *xs: pl.sum_horizontal(~_missing(x) for x in xs), across=True
    ),
    # Gaps and conversions
    "missing": Function("value...", _missing),
    "coalesce": Function("alike...", lambda *xs: pl.coalesce(map(gaps_emptied, xs))),
    "number": Function("value", _number),
    "text": Function("value", as_text),
    "date": Function("date", lambda x: x),
    # Text
    "lower": Function("text", lambda x: x.str.to_lowercase()),
    "upper": Function("text", lambda x: x.str.to_uppercase()),
    "trim": Function("text", lambda x: x.str.strip_chars()),
    "length": Function("text", lambda x: x.str.len_chars()),
    "contains": Function("text, text", lambda x, part: x.str.contains(part, literal=True)),
    "starts_with": Function("text, text", lambda x, part: x.str.starts_with(part)),
    "ends_with": Function("text, text", lambda x, part: x.str.ends_with(part)),
    "matches": Function("text, PATTERN", fully_matching),
    "replace": Function("text, OLD, NEW", _replace),
    "substring": Function(
        "text, START, LENGTH?", lambda x, start, n=None: x.str.slice(start, n and max(n, 0))
    ),
    "concat": Function("value...", lambda *xs: pl.concat_str(map(as_text, xs), ignore_nulls=True)),
    # Dates
    **{
        name: Function("date", lambda x, own=own: getattr(x.dt, own)())
        for name, own in _CALENDAR_PARTS.items()
    },
    **{name: _clock(name) for name in ("hour", "minute", "second")},
    # By group
    "group_count": Function("value...", pl.Expr.count, by_group=True),
    **{
        f"group_{name}": Function("number, value...", getattr(pl.Expr, name), by_group=True)
        for name in ("sum", "mean", "median", "std", "min", "max")
    },
    # Across rows
    "lag": Function("value, ROWS?", lambda x, rows=1: x.shift(rows), window=True),
    "diff": Function("number, ROWS?", lambda x, rows=1: x - x.shift(rows), window=True),
    "rolling_mean": _rolling(windows.rolling_mean),
    "rolling_sum": _rolling(windows.rolling_sum),
    "rolling_min": _rolling(pl.Series.rolling_min),
    "rolling_max": _rolling(pl.Series.rolling_max),
    "rolling_median": _rolling(pl.Series.rolling_median),
    "rolling_std": _rolling(windows.rolling_std),
}
