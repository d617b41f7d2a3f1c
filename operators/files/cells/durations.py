"""Lengths of time, such as 1:30:00. They are read as seconds, and written back as they came."""

import re
from typing import TypeGuard

import polars as pl

_SPELLING = (
    r"^(?P<minus>-)?(?:(?P<days>[0-9]{1,5})(?: days?,? |[-.]))?(?:(?P<hours>[0-9]{1,6}):)?"
    r"(?P<minutes>[0-9]{1,4}):(?P<seconds>[0-5][0-9])(?:[.,](?P<fraction>[0-9]{1,9}))?$"
)
_FORMAT = re.compile(r"(?:(hh?):mm|(mm?)):ss(?:\.(0{1,9}))?")
_DAY = 86_400


def is_format(form: str | None) -> TypeGuard[str]:
    return bool(form and _FORMAT.fullmatch(form))


def look_like(values: pl.Series) -> bool:
    return 2 * values.str.contains(_SPELLING).sum() >= len(values)


def are_times_of_day(values: pl.Series) -> bool:
    """A clock stays within a day, and either runs in order or is mostly read in waking hours."""
    clock = values.str.contains(r"^(?:[01]?[0-9]|2[0-4]):[0-5][0-9](?::[0-9.,]+)?$")
    if not (clock | ~values.str.contains(_SPELLING)).all():
        return False
    if not values.str.contains(":.*:").any():
        return True
    times = seconds(values).drop_nulls()
    is_late = 2 * (times >= _DAY / 4).sum() >= len(times)
    return (is_late or (len(times) > 3 and times.is_sorted())) and not (times > _DAY).any()


def seconds(cells: pl.Series) -> pl.Series:
    """Null for what is no duration. 12:30 is minutes and seconds."""
    parts = cells.replace("0", "0:00").str.extract_groups(_SPELLING).struct.unnest()
    days, hours, minutes, whole = (pl.col(name).cast(pl.Float64) for name in parts.columns[1:5])
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64).fill_null(0)
    total = (days.fill_null(0) * 24 + hours.fill_null(0)) * 3600 + minutes * 60 + whole + fraction
    is_sound = pl.when(hours.is_null()).then(days.is_null()).otherwise(minutes < 60)
    signed = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    return parts.select(pl.when(is_sound).then(signed).alias(cells.name)).to_series()


def format_of(cells: pl.Series, earlier: str | None) -> str:
    """A format that keeps all that these cells, and those in the `earlier` format, show."""
    before = _FORMAT.fullmatch(earlier or "m:ss")
    assert before
    has_hours = before[1] or cells.str.contains(":.*:").any()
    lead = "h" if has_hours else "m"
    is_padded = len(before[1] or before[2]) > 1 or cells.str.contains("^-?0[0-9]:").any()
    fractions = cells.str.extract(":[0-9]{2}[.,]([0-9]+)$").str.len_bytes().drop_nulls()
    digits = max(len(before[3] or ""), *fractions.unique(), 0)
    return f"{lead * (1 + is_padded)}{':mm' if has_hours else ''}:ss.{'0' * digits}".rstrip(".")


def spelled(values: pl.Series, form: str) -> pl.Series:
    """Seconds as text in such a format."""
    shape = _FORMAT.fullmatch(form)
    assert shape
    digits = len(shape[3] or "")
    size = pl.first().cast(pl.Float64).abs().round(digits)
    whole = size.floor().cast(pl.Int64, strict=False)
    fraction = ((size - whole) * 10**digits).round().cast(pl.Int64, strict=False)

    def padded(number: pl.Expr, width: int = 2) -> pl.Expr:
        return number.cast(pl.String).str.zfill(width)

    fields = (
        [padded(whole // 3600, len(shape[1])), padded(whole // 60 % 60)]
        if shape[1]
        else [padded(whole // 60, len(shape[2]))]
    )
    text = pl.concat_str(*fields, padded(whole % 60), separator=":")
    text = text + "." + padded(fraction, digits) if digits else text
    signed = pl.when(pl.first() < 0).then("-" + text).otherwise(text)
    return values.to_frame().select(signed.alias(values.name)).to_series()


def typed(values: pl.Series, form: str) -> pl.Series:
    """Seconds as Polars' own durations, for a file format that has such a type."""
    if form.endswith("0" * 7):
        return (values * 1e9).round().cast(pl.Int64, strict=False).cast(pl.Duration("ns"))
    return (values * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
