"""The cells of a verdict file, which a spreadsheet may have rounded and respelled."""

from contextlib import suppress

import numpy as np
import polars as pl

_DAYS = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d")
_HOURS = ("T%H:%M:%S%.f", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", "T%H:%M:%S%.f%#z", " %H:%M", "")
_ROUNDED = r"^-?[0-9]*[.,][0-9]{6,15}$|^-?[0-9.,]{10,16}$|E"
"""Numbers so long that a spreadsheet may have cut them short."""


def as_text(column: pl.Series) -> pl.Series:
    return column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)


def typed(text: pl.Series, column: pl.Series, spelling: str | None) -> pl.Series:
    """`text` as values of `column`, under its name. What is no such value becomes a gap."""
    dtype, text = column.dtype, text.alias(column.name)
    if dtype == pl.Boolean:
        truths = {"true": True, "1": True, "false": False, "0": False}
        return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=dtype)
    if dtype.is_numeric():
        text = text.str.strip_chars().str.replace(",", ".", literal=True)
        numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
        whole = numbers.set(numbers != numbers.round(), None) if dtype.is_integer() else numbers
        exact = text.cast(dtype, strict=False).fill_null(whole.cast(dtype, strict=False))
        return exact.set(numbers.is_null(), None)
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if dtype == pl.Duration:
        known = column.unique()
        return text.replace_strict(as_text(known), known, default=None)
    return _dates(text, column, spelling) if dtype.is_temporal() else text


def restored(values: pl.Series, text: pl.Series, column: pl.Series) -> pl.Series:
    """Each of `values`, or else the value of `column` that a spreadsheet would save as `text`."""
    if column.dtype.is_float():
        return _unrounded(values, text, column)
    if values.dtype != pl.String:
        return values
    own = column.cast(pl.String)
    lost = values.str.contains(r"^([0-9]+|TRUE|FALSE)$").fill_null(False)
    if not lost.any() or not (lost := lost & ~values.is_in(own.implode())).any():
        return values
    own = own.filter(own.str.contains(r"^(0[0-9]+|(?i:true|false))$")).unique()
    saved = own.str.replace(r"^0+(.)", "${1}").str.to_uppercase()
    plain = saved.is_unique()
    return values.replace(saved.filter(plain), own.filter(plain)).zip_with(lost, values)


def _dates(text: pl.Series, column: pl.Series, spelling: str | None) -> pl.Series:
    """Day and month may come in either order, so the reading that `column` bears out is taken."""
    zone = getattr(column.dtype, "time_zone", None)
    forms = [*filter(None, [spelling]), *(day + hour for day in _DAYS for hour in _HOURS)]
    readings = []
    for form in forms:
        with suppress(pl.exceptions.PolarsError):
            read = text.str.to_datetime(form, time_unit="us", time_zone=zone, strict=False)
            if read.count():
                readings.append(read.cast(column.dtype))
    if len(readings) > 1:
        readings.sort(key=lambda read: -read.is_in(column.implode()).sum())
    dates = column.clear(len(text))
    for read in readings:
        dates = dates.fill_null(read)
    return dates


def _unrounded(values: pl.Series, text: pl.Series, column: pl.Series) -> pl.Series:
    cut = (text.str.contains(_ROUNDED) & values.is_finite()).arg_true()
    if not len(cut) or not len(own := np.sort(column.drop_nulls().drop_nans().to_numpy())):
        return values
    written, digits = values.gather(cut).to_numpy(), text.gather(cut)
    decimals = digits.str.extract(r"[.,]([0-9]*)").str.len_chars().fill_null(0).cast(pl.Int64)
    power = digits.str.extract(r"E([+-]?[0-9]{1,3})$").cast(pl.Int64).fill_null(0)
    above = np.searchsorted(own, written)
    low, high = own[np.maximum(above - 1, 0)], own[np.minimum(above, len(own) - 1)]
    nearest = np.where(written - low < high - written, low, high)
    close = (
        np.abs(nearest - written) <= 0.51 * 10.0 ** (power - decimals).clip(None, 300).to_numpy()
    )
    return values.clone().scatter(cut, np.where(close, nearest, written))
