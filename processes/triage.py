"""Telling the measurements in a bare table from its ids, labels, timestamps and notes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import silent
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.guessing import (
    LABEL_NAMES,
    OUTCOME_WORDS,
    PLACE_NAMES,
    counts_rows,
    is_quantity,
    role_by_name,
    words_of,
)
from oddflow.engine.labels import read_labels
from oddflow.engine.schema import Column, Role
from oddflow.engine.table import Table
from oddflow.processes.series_shape import SeriesShape, are_readings, group_columns

_FEW_VALUES = 20
_LEAST_COUNTER_ROWS = 5
_PROSE_WORDS = 4
_TEXT_GLIMPSE_ROWS = 1000
_SERIES_GLIMPSE_ROWS = 100_000
_ENTITY = (
    "(account|acct|customer|cust|client|user|member|patient|employee|product|device|card|vendor"
    "|supplier|merchant|store|shop|branch|site|plant|department|dept|cost cent(er|re)|machine"
    "|terminal)"
)
_RECORD = (
    f"({_ENTITY}|order|invoice|ticket|item|part|case|record|sample|transaction|session|policy"
    "|batch|lot|document|doc|voucher)"
)
_NUMBERED = f"({_RECORD}|receipt|journal|cheque|check|payment|claim|contract|reference|po|gl)"
_CODE_NAME = re.compile(
    rf"\b({_NUMBERED} ?(id|no|nr|num|number|key|ref)|\w+ no|code|zip|zipcode|postcode|plz|sku|pid"
    r"|nr|mcc|phone( number)?|\w*nummer)$"
)
"""A number is a code only if it numbers a record: "invoice_number", but not "octane_number"."""
_PERIOD_NAMES = {"year", "quarter", "month", "week", "day", "period"}
_MOST_DISTINCT_CODES = 0.5  # as a share of the rows: past it a code names rows, not kinds of row
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"}
_CLOCK_NAMES = {"time", "timestamp", "ts", "date", "datetime", "epoch", "step"}
_CALENDARS = [
    (19000101, 21001231),  # written as yyyymmdd
    *((10**8 * 6 * unit, 10**9 * 4 * unit) for unit in (1, 10**3, 10**6, 10**9)),  # Unix time
]
_WRITTEN_DATE = (
    r"^\s*((\d\d?[-/]\d\d?[-/]\d{2,4}|(\d\d?\.\d\d?\.\d\d|\d\d\.\d\d\.)\d\d"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?)([\sT,]|$)|\d\d?:\d\d(:\d\d)?$)"
)
_WRITTEN_AMOUNT = r"^\s*[-+]?\d+([.,]\d+\s*\D{0,8}|\s+\D{1,8})$"


class SetAside(NamedTuple):
    role: Role
    reason: str
    """Reads on from the column's name, as in "order_no: named like an id"."""


_CATEGORY = SetAside("regular", "is a code that repeats")
_MOMENT = SetAside("ignore", "is a date or time")


@dataclass(frozen=True)
class Triage:
    used: tuple[str, ...]
    set_aside: Mapping[str, SetAside]
    """In the order of the table."""
    label: str | None
    """The label, if it marks each row as normal or anomalous and so can judge the scores."""
    codes: tuple[str, ...] = ()
    """Columns of numbers that name things, and so are to be read as text."""
    series: SeriesShape | None = None
    """None if the rows are to be judged as a table, whatever their order."""

    @property
    def roles(self) -> dict[str, Role]:
        return {name: aside.role for name, aside in self.set_aside.items()}

    def reading(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Read's parameters, with the codes as text."""
        types = dict.fromkeys(self.codes, "text") | given.get("types", {})
        return {**given, "types": types} if types else dict(given)


def triage(
    table: Table,
    ids: Iterable[str] = (),
    label: str | None = None,
    ignore: Iterable[str] = (),
    use: Iterable[str] = (),
    time: str | None = None,
    groups: Iterable[str] = (),
) -> Triage:
    """Decide which columns the detector sees, and whether they form series. Those named in the
    arguments are not guessed at."""
    asked: dict[str, Role] = {}
    wishes: dict[Role, Iterable[str]] = {
        "id": ids,
        "label": [label] if label else [],
        "ignore": ignore,
        "regular": use,
        "time": [time] if time else [],
        "group": groups,
    }
    for role, names in wishes.items():
        for name in (table.schema.require(name).name for name in names):
            if asked.setdefault(name, role) != role:
                raise OddflowError(
                    f'column "{name}" is given as {asked[name]} and as {role}. Choose one.'
                )
    asked = table.roles | asked

    aside: dict[str, SetAside] = {}
    codes: list[str] = []
    labelled = "label" in asked.values()
    for column in table.schema:
        if asked.get(column.name) == "regular":
            continue
        if asked.get(column.name) == "group":  # in a table that is no series, a category
            codes += [column.name] * (column.kind == "number")
        elif column.name in asked:
            aside[column.name] = SetAside(asked[column.name], "as you asked")
        elif (guess := _guess(column, table[column.name])) is _CATEGORY:
            codes += [column.name] * (column.kind == "number")
        elif guess:
            if guess.role == "label" and labelled:
                guess = SetAside("ignore", "named like a second label")
            labelled |= guess.role == "label"
            aside[column.name] = guess

    if not any(_varies(table[name]) for name in table.columns if name not in aside):
        # Dates are a poor thing to go by, but better than nothing.
        aside = {name: why for name, why in aside.items() if why is not _MOMENT}
    used = tuple(name for name in table.columns if name not in aside)
    if not any(_varies(table[name]) for name in used):
        reasons = dict.fromkeys(used, "has only one value") | {
            n: a.reason for n, a in aside.items()
        }
        why = listed((f"{name}: {reason}" for name, reason in reasons.items()), 5)
        raise OddflowError(
            f"no column is left to look for outliers in ({why}). Use a table with measurements "
            "or categories, or choose the columns in a process file."
        )
    labels = (name for name, guess in aside.items() if guess.role == "label")
    columns = Triage(
        used,
        {name: aside[name] for name in table.columns if name in aside},
        next((name for name in labels if _can_judge(table, name)), None),
        tuple(name for name in codes if name in used),
    )
    return _as_series(table, columns, asked) or columns


def _as_series(table: Table, columns: Triage, asked: Mapping[str, Role]) -> Triage | None:
    """None unless the rows are readings over time, or the user says that they are."""
    schema, frame = table.schema, table.frame
    times, groups = ([n for n in asked if asked[n] == role] for role in ("time", "group"))
    is_asked = bool(times)
    if not times:
        moments = (name for name, why in columns.set_aside.items() if why is _MOMENT)
        times = [n for n in moments if schema[n].kind != "text" and _varies(table[n])]
        # Two dates are an order and its delivery, unless one is the other's day or month.
        if len(times) > 1 and not _tell_one_time(frame.select(times)):
            return None
    time = max(times, key=lambda name: table[name].n_unique(), default=None)
    if not (time or groups):
        return None
    categories = [n for n in columns.used if schema[n].kind == "text" or n in columns.codes]
    if time and not groups:
        counts = (n for n in columns.used if n not in categories and _may_number_series(table[n]))
        found = group_columns(frame, time, categories)
        found = group_columns(frame, time, [*categories, *counts]) if found is None else found
        if found is None and not is_asked:
            return None
        groups = found or []
    shape = SeriesShape.of(frame, time, groups)
    categories = [name for name in categories if name not in groups]
    used = [n for n in columns.used if n not in (*categories, *groups) and schema[n].kind != "date"]
    if is_asked and not used:
        raise OddflowError(
            "a series needs a column of numbers, and none is left. Name one with `--use`, or "
            "leave out `--time`."
        )
    # A series is of numbers alone, so a category that the user wants keeps this a table.
    wants_category = any(name in asked for name in categories)
    if not is_asked and (wants_category or not are_readings(frame, shape, used, categories)):
        return None
    aside = dict.fromkeys(categories, SetAside("ignore", "is a category, and not a reading"))
    aside |= dict.fromkeys(groups, SetAside("group", "tells the series apart"))
    aside |= columns.set_aside
    if time and time not in asked:
        aside[time] = SetAside("time", "puts the rows in order")
    in_order = {name: aside[name] for name in table.columns if name in aside}
    return replace(columns, used=tuple(used), set_aside=in_order, codes=(), series=shape)


def _tell_one_time(dates: pl.DataFrame) -> bool:
    return dates.n_unique() == max(column.n_unique() for column in dates)


def _may_number_series(values: pl.Series) -> bool:
    """Such as a column "sensor" of 1, 2 and 3: each number comes about equally often."""
    if not values.dtype.is_integer():
        return False
    sizes = values.head(_SERIES_GLIMPSE_ROWS).unique_counts().to_numpy()
    return bool(sizes.max() <= 2 * np.median(sizes) and len(sizes) <= sizes.sum() / 2)


def _guess(column: Column, values: pl.Series) -> SetAside | None:
    if column.kind == "other":
        return SetAside("ignore", "holds neither numbers nor text")
    values = values.drop_nulls()
    values = values.filter(values.is_finite()) if values.dtype.is_float() else values
    if values.is_empty():
        return SetAside("ignore", "is empty")
    if column.kind == "date":
        return _MOMENT
    words = words_of(column.name)
    if (values == values[0]).all() and " ".join(words) in _PERIOD_NAMES:
        return SetAside("ignore", "names the period")
    if label := _as_label(words, values):
        return label
    if column.kind == "text":
        return _from_text(column.name, values.cast(pl.String))
    return _from_numbers(column.name, words, values) if column.kind == "number" else None


def _as_label(words: list[str], values: pl.Series) -> SetAside | None:
    """The name alone is not enough: "failed" may count failures, and "target" be a temperature."""
    named = " ".join(words) in {*LABEL_NAMES, "y"}
    if is_quantity(words) or not (named or OUTCOME_WORDS.intersection(words)):
        return None
    classes = values.n_unique()
    if classes == 1:
        return SetAside("ignore", "named like a label")
    if classes == 2:
        return SetAside("label", "named like a label, with two values")
    if named and words != ["y"] and classes <= min(_FEW_VALUES, len(values) / 2):
        return SetAside("ignore", "named like a label")
    return None


def _from_text(name: str, values: pl.Series) -> SetAside | None:
    if role_by_name(name) == "id":
        return _CATEGORY if _repeats(values) else SetAside("id", "named like an id")
    glimpse = values.gather_every(len(values) // _TEXT_GLIMPSE_ROWS + 1)
    if glimpse.str.contains(_WRITTEN_DATE).sum() > 0.9 * len(glimpse):
        return _MOMENT
    distinct = values.n_unique() / len(values)
    if distinct > 0.5 and glimpse.str.contains(_WRITTEN_AMOUNT).sum() > 0.5 * len(glimpse):
        return SetAside("ignore", "mixes numbers with words or units; remove those to use it")
    if distinct > 0.5 and glimpse.str.count_matches(r"\S+").sum() >= _PROSE_WORDS * len(glimpse):
        return SetAside("ignore", "is free text")
    return SetAside("id", "differs in almost every row") if distinct > 0.9 else None


def _from_numbers(name: str, words: list[str], values: pl.Series) -> SetAside | None:
    numbers = values.cast(pl.Float64).to_numpy()
    low, high, steps = numbers.min(), numbers.max(), numbers[1:] / 2 - numbers[:-1] / 2
    phrase = " ".join(words)
    # Moments lie close together for their size, unlike a "cpu_time" in nanoseconds.
    on_calendar = any(a <= low and high <= min(b, 2 * low) for a, b in _CALENDARS)
    # The clock of several series starts again with each.
    rising = len(numbers) >= _LEAST_COUNTER_ROWS and np.mean(steps >= 0) >= 0.95
    clock = phrase in _CLOCK_NAMES or name == "t"  # T is a temperature
    if (on_calendar and _TIME_WORDS.intersection(words)) or (rising and clock):
        return _MOMENT
    # Fractions are measured, whatever their name: "mach_number", or "id" for inner diameter.
    if (numbers != numbers.round()).any() or is_quantity(words):
        return None
    distinct = values.n_unique()
    unique = distinct == len(numbers)
    is_code = _CODE_NAME.search(phrase) or re.fullmatch(_RECORD if unique else _ENTITY, phrase)
    named_id = role_by_name(name) == "id" and (unique or phrase not in PLACE_NAMES)
    if (named_id or is_code) and _repeats(values):
        return _CATEGORY
    if named_id:
        return SetAside("id", "named like an id")
    if counts_rows(numbers):
        return SetAside("id", "counts the rows")
    if distinct <= _FEW_VALUES:
        return None
    if is_code:
        return SetAside("id", "named like an id or a code")
    if unique and high < low + 1.25 * distinct:
        return SetAside("id", "numbers the rows")
    if steps[0] and (steps == steps[0]).all():
        return SetAside("id", "moves in even steps, like a counter")
    return None


def _varies(values: pl.Series) -> bool:
    return not values.eq_missing(values.head(1)).all()


def _repeats(values: pl.Series) -> bool:
    return values.n_unique() <= _MOST_DISTINCT_CODES * len(values)


def _can_judge(table: Table, label: str) -> bool:
    try:
        labels = read_labels(silent(), table, None, label)
    except OddflowError:
        return False
    two_classes = table[label].filter(pl.Series(labels.known)).n_unique() == 2
    return two_classes and bool(labels.anomalous.any())
