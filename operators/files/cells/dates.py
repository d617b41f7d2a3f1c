"""Dates in their usual spellings, and the question of whether the day or the month is first."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from oddflow.engine.errors import OddflowError, SetParameters
from oddflow.engine.frames import POLARS_FAILURES
from oddflow.operators.files.cells.numbers import present, without_markers
from oddflow.operators.files.cells.source import first_line
from oddflow.operators.files.options import quoted

Order = Literal["day", "month"]

FORMATS: dict[Order, str] = {"day": "%d/%m/%Y", "month": "%m/%d/%Y"}

_SERIAL_OF_1970 = 25_569
_MOST_UNREAD = 1000  # of these in a row, none in a new spelling, end the search for one
_SHORT_DAY = r"^([0-9]{2}[-/.][0-9]{2}[-/.][0-9]{2})(?:$|[ T,])"
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATE = re.compile(
    rf"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*(?P<after_weekday>,?\ ))?
    (?P<a>\d{{4}}|\d\d?|{_MONTH}) (?P<ab>[-/.\ 年]|\.\ |(?<=\d)(?=[a-z]))
    (?P<b>\d\d?|{_MONTH}) (?P<bc>[-/.\ 月]|[.,]\ |(?<=[a-z])) (?P<c>\d{{4}}|\d\d?) (?P<end>日?)
    (?:
        (?P<before_time>[T:]|,?\ +) \d\d?:\d\d (?P<seconds>:\d\d(?:\.\d+|(?P<millis>,\d{{3}}))?)?
        (?P<half>\ ?[ap]m)? (?:\ ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?
    )?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Parsed:
    """What came of reading cells as dates."""

    values: pl.Series
    """Dates, times, or times in UTC. Meaningless if there is a `doubt`."""
    order: Order | None
    bad_rows: pl.Series
    doubt: str | None = None
    """A cell whose day and month could be swapped, when no other cell settles the order."""


def to_dates(text: pl.Series, date_format: str | None = None) -> pl.Series:
    """Turn a column of text into dates, or raise naming `date_format`."""
    parsed = parse(text.str.strip_chars().replace("", None), None, date_format)
    if len(parsed.bad_rows):
        raise OddflowError(
            f'column "{text.name}" holds {quoted(text[parsed.bad_rows[0]])}, which is not a date '
            "like the others. Correct it, or set `date_format`."
        )
    if parsed.doubt:
        raise OddflowError(f'column "{text.name}": {doubt_about(parsed.doubt)}.')
    return parsed.values.alias(text.name)


def proved_format(text: pl.Series) -> str | None:
    """A format with the order of day and month that a column proves, if it holds such dates."""
    if not any(spelling(value.strip()) for value in text.drop_nulls().head(10)):
        return None
    parsed = parse(text.str.strip_chars().replace("", None), None, None)
    return FORMATS[parsed.order] if parsed.order and parsed.bad_rows.is_empty() else None


def doubt_about(value: str) -> str:
    return (
        f"{quoted(value)} could have the day or the month first, and no other value settles it. "
        f'Set `date_format` to "{spelling(value, "day")}" or "{spelling(value, "month")}"'
    )


def order_fixes(value: str) -> list[SetParameters]:
    orders: tuple[Order, ...] = ("day", "month")
    return [
        SetParameters(f"Read the {order} first", {"date_format": spelling(value, order)})
        for order in orders
    ]


def spelling(value: str, order: Order = "day") -> str | None:
    """The `strftime` format that this value is written in, or None if it is not a date."""
    parts = _DATE.fullmatch(value)
    fields = parts and _fields(parts, order)
    if not parts or not fields:
        return None
    weekday = f"%A{parts['after_weekday']}" if parts["after_weekday"] else ""
    date = f"{weekday}{fields[0]}{parts['ab']}{fields[1]}{parts['bc']}{fields[2]}{parts['end']}"
    if not parts["before_time"]:
        return date
    seconds = ":%S,%3f" if parts["millis"] else ":%S%.f" if parts["seconds"] else ""
    clock = f"%I:%M{seconds}{parts['half'][:-2]}%p" if parts["half"] else f"%H:%M{seconds}"
    zone = "%#z" if parts["zone"] else ""
    if parts["zone"] in ("UTC", "GMT"):
        zone = f" {parts['zone']}"
    return f"{date}{parts['before_time']}{clock}{zone}"


def _fields(parts: re.Match[str], order: Order) -> tuple[str, str, str] | None:
    a, b, c = parts["a"], parts["b"], parts["c"]
    year = {4: "%Y", 2: "%y"}.get(len(c))
    if a.isalpha():
        return ("%B", "%d", year) if year and b.isdigit() else None
    if b.isalpha():
        return ("%Y", "%B", "%d") if len(a) == 4 else ("%d", "%B", year) if year else None
    if parts["ab"] == " " or parts["ab"].replace("年", "月") != parts["bc"]:
        return None
    if len(a) == 4:
        return ("%Y", "%m", "%d") if int(b) <= 12 and int(c) <= 31 else None
    is_version = year == "%y" and parts["ab"] != "/" and len(a + b) < 4
    smaller, larger = sorted((int(a), int(b)))
    if not year or is_version or not 1 <= smaller <= 12 or larger > 31:
        return None
    return ("%d", "%m", year) if order == "day" else ("%m", "%d", year)


def parse(cells: pl.Series, order: Order | None, date_format: str | None) -> Parsed:
    """Read cells as dates. `date_format` is tried first; `order` is what earlier cells proved."""
    if date_format and re.match("%y[-/.]%m", date_format):
        century = pl.when(pl.first() < "70").then(pl.lit("20")).otherwise(pl.lit("19"))
        in_full = pl.when(pl.first().str.contains(_SHORT_DAY)).then(century + pl.first())
        cells = cells.to_frame().select(in_full.otherwise(pl.first()).alias(cells.name)).to_series()
        date_format = f"%Y{date_format[2:]}"
    order = order or _order_in(date_format or "")
    parsed = _parse_in_order(cells, order or "day", date_format)
    if order or not parsed.doubt:
        return Parsed(parsed.values, order, parsed.bad_rows)
    swapped = _parse_in_order(cells, "month", date_format)
    if parsed.bad_rows.equals(swapped.bad_rows):
        return Parsed(parsed.values, None, parsed.bad_rows, parsed.doubt)
    # The order that reads more cells wins, or else the one that reads further.
    best = min(parsed, swapped, key=lambda one: (len(one.bad_rows), -sum(one.bad_rows[:1])))
    return Parsed(best.values, best.order, best.bad_rows)


def short_days(earlier: tuple[str, ...], cells: pl.Series) -> tuple[str, ...]:
    """The distinct days like 24.04.08 so far. None, unless both ends of each could be the day."""
    if not (earlier or present(cells).head(20).str.contains(_SHORT_DAY).any()):
        return ()
    found = cells.str.extract(_SHORT_DAY).drop_nulls().unique(maintain_order=True)
    days = tuple(dict.fromkeys((*earlier, *found)))
    return days if all(_as_days(days, form) is not None for form in ("%y%m%d", "%d%m%y")) else ()


def year_leads(days: tuple[str, ...]) -> bool | None:
    """Whether such days start with the year. None if there is reason to think so, but no proof.

    Read the wrong way round, the days of a month scatter over thirty years and lose their order.
    """
    by_year, by_day = _as_days(days, "%y%m%d"), _as_days(days, "%d%m%y")
    if not days or by_year is None or by_day is None:
        return False
    in_order = [d.is_sorted() or d.is_sorted(descending=True) for d in (by_year, by_day)]
    is_closer = np.ptp(by_year.to_numpy()) < np.ptp(by_day.to_numpy())
    if not is_closer or in_order == [False, True]:
        return False
    return True if in_order == [True, False] else None


def year_first_format(day: str) -> str:
    return f"%y{day[2]}%m{day[2]}%d"


def _as_days(days: tuple[str, ...], form: str) -> pl.Series | None:
    digits = pl.Series(days, dtype=pl.String).str.replace_all("[-/.]", "")
    parsed = digits.str.to_date(form, strict=False)
    return None if parsed.has_nulls() else parsed.to_physical()


def _order_in(form: str) -> Order | None:
    """A format's order holds for other spellings too, or 03/04 and 03/25 would be read unalike."""
    fields = "".join(re.findall("%[-_0]?([demYy])", form)).replace("e", "d")
    return "day" if fields.startswith("dm") else "month" if fields.startswith("md") else None


def _parse_in_order(cells: pl.Series, order: Order, date_format: str | None) -> Parsed:
    """Parse with the first new spelling among the cells still unread, until there is none."""
    values = pl.Series(cells.name, dtype=pl.Date).extend_constant(None, len(cells))
    if date_format:
        values = in_format(cells, date_format)
    tried: set[str] = set()
    doubt = None
    while True:
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        if len(rows):
            rows = rows.filter(without_markers(cells.gather(rows)).is_not_null())
        unread = ((value, spelling(value, order)) for value in cells.gather(rows[:_MOST_UNREAD]))
        new = next(((value, form) for value, form in unread if form and form not in tried), None)
        if new is None:
            return Parsed(values, order, rows, doubt)
        value, form = new
        tried.add(form)
        more = in_format(cells, form)
        if form != spelling(value, "month" if order == "day" else "day"):
            doubt = doubt or value
        if values.null_count() == len(values):
            values = more
        elif dtype := common_type(values.dtype, more.dtype):
            values = values.cast(dtype).fill_null(more.cast(dtype))


def in_format(cells: pl.Series, form: str) -> pl.Series:
    """The cells that are written in this format as dates, and the others as nulls."""
    try:
        values = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    except POLARS_FAILURES as error:
        raise OddflowError(
            f'cannot use `date_format` "{form}": {first_line(error)}. Try one like "%d/%m/%Y".',
            parameter="date_format",
        ) from error
    if "%Y" in form and (early := values.dt.year() < 1000).any():
        # Polars would take the 24 of 31/01/24 for the year 24.
        values = values.set(early.fill_null(False) & ~cells.str.contains("[0-9]{4}"), None)
    if form.endswith(("UTC", "GMT")):
        return values.dt.replace_time_zone("UTC")
    return values if re.search("%[-_0]?[HIklTRXrcs+]", form) else values.cast(pl.Date)


def from_serials(days: pl.Series) -> pl.Series:
    """Times from a spreadsheet's count of days, to the millisecond. Null where out of range."""
    milliseconds = ((days - _SERIAL_OF_1970) * 86_400_000).round().cast(pl.Int64, strict=False)
    times = milliseconds.cast(pl.Datetime("ms")).cast(pl.Datetime("us"), strict=False)
    return times.set(~days.is_between(61, 2_958_465).fill_null(True), None)


def look_like_serials(values: pl.Series) -> bool:
    """Whether several numbers all fall where a spreadsheet puts the years 2000 to 2039."""
    ends = (values.min(), values.max())
    return len(values) > 2 and all(
        isinstance(end, int | float) and 36_526 <= end <= 51_135 for end in ends
    )


def common_type(one: pl.DataType, other: pl.DataType) -> pl.DataType | None:
    """The type that holds both. None if only one has a time zone, as that would be a guess."""
    if getattr(one, "time_zone", None) != getattr(other, "time_zone", None):
        return None
    return other if one == pl.Date else one
