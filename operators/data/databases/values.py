"""Between a database's values and columns, with no digit lost."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from oddflow.engine.errors import OddflowError

_SAFE_DIGITS = 15
"""A float holds any decimal number of this many."""
_MOST_DECIMAL_DIGITS = 38


def column_of(name: str, values: Sequence[Any], as_text: bool) -> pl.Series:
    """From the Python objects that a driver gives."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds and not as_text and kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64 if float in kinds else pl.Int64)
    if not as_text and str in kinds and len(kinds) > 1:
        raise _mixed(name, next(value for value in values if isinstance(value, str)))
    is_plain = not as_text and len(kinds) <= 1 and not kinds & {dict, list}
    column = pl.Series(name, values) if is_plain else None
    if column is None or column.dtype == pl.Object:
        return pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
    return column


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    texts = [part for part in parts if part.dtype == pl.String]
    if texts and any(part.dtype.is_numeric() for part in parts):
        raise _mixed(texts[0].name, texts[0].drop_nulls()[0])
    frames = [part.to_frame("values") for part in parts]
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)["values"].alias(parts[0].name)


def beyond_floats(numbers: pl.Series) -> Iterator[str]:
    """Those of these numbers, given as text, that would lose digits as floats."""
    digits = numbers.str.replace_all(r"\D", "").str.strip_chars("0").str.len_bytes()
    long = numbers.filter(digits > _SAFE_DIGITS)
    return (text for text in long if Decimal(repr(float(text))) != Decimal(text))


def as_decimals(numbers: pl.Series) -> pl.Series | None:
    """Numbers given as text, exactly. None if no decimal type holds them all."""
    places = numbers.str.extract(r"\.(\d*)").str.len_bytes().fill_null(0).max()
    assert isinstance(places, int)
    exact = numbers.cast(pl.Decimal(38, min(places, _MOST_DECIMAL_DIGITS)), strict=False)
    is_whole = places <= _MOST_DECIMAL_DIGITS and exact.null_count() == numbers.null_count()
    return exact if is_whole else None


def fractions(column: pl.Series) -> pl.Series:
    """The values that are not whole numbers."""
    return column.filter(column != column.round()) if column.dtype.is_float() else column.clear()


def finer_than_microseconds(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Time or getattr(column.dtype, "time_unit", None) == "ns":
        return column.filter(column.to_physical() % 1000 != 0).cast(
            pl.Int64 if column.dtype == pl.Duration else pl.String
        )
    return column.clear()


def unwritable(column: pl.Series) -> OddflowError:
    held = "lists or records" if column.dtype.is_nested() else f"values of type {column.dtype}"
    return OddflowError(f'column "{column.name}" holds {held}. Drop it first.')


def _mixed(name: str, text: str) -> OddflowError:
    return OddflowError(
        f'column "{name}" holds numbers and text, such as "{text}". Settle it in the query, with '
        "NULLIF or CAST.",
        parameter="query",
    )
