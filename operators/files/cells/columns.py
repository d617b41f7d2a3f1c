"""How a column's cells become values.

A column's rule is guessed from its first values. Reading a block gives the values and the rule to
go on with, which is a wider one if the block did not fit: 2.75 widens integers to fractions, and
007 widens them to text. A cell that no wider rule explains is a `Misfit`.
"""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from oddflow.operators.files.cells import amounts, dates, durations, numbers
from oddflow.operators.files.cells.amounts import Trim
from oddflow.operators.files.options import Kind, Mark

_EXACT_INTEGERS = 10**15  # floats and spreadsheets keep fifteen digits
_GUESS_FROM = 2000
_CODE = r"^\pL.*[0-9]|[0-9]\p{Lu}+$"
_MANY_CODES = 10


class Misfit(Exception):
    """Some cells are not of their column's kind."""

    def __init__(self, rule: "Rule", rows: pl.Series) -> None:
        self.rule = rule
        self.rows = rows


class Rule(ABC):
    doubt: str | None = None
    """A value that can be read in two ways, met while nothing had settled which."""

    @property
    def notice(self) -> str | None:
        """What the user should be told of such columns, whose names go in the braces."""
        return None

    @property
    def format(self) -> str | None:
        """What the values proved about how they are written, as Read's `formats` takes it."""
        return None

    @property
    def final(self) -> bool:
        """Whether no later cell can change how the earlier ones were read."""
        return False

    @property
    def wanted(self) -> pl.DataType | None:
        """The type that a format may parse the column straight into."""
        return pl.String()

    @abstractmethod
    def read(self, cells: pl.Series) -> tuple["Rule", pl.Series]: ...


@dataclass(frozen=True)
class Text(Rule):
    @property
    def final(self) -> bool:
        return True

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        return self, cells.cast(pl.String)


class Codes(Text):
    """Digits that are not quantities: 00123, or a card number."""

    @property
    def notice(self) -> str:
        return "kept {} as text, to save leading zeros or late digits. `types` overrides this."


class NearlyNumbers(Text):
    """Text that a user may well have taken for numbers."""

    @property
    def notice(self) -> str:
        return (
            "kept {} as text: the values look like numbers, but not all in one spelling that Read "
            "knows. `types` says which they are."
        )


class TimesOfDay(Text):
    @property
    def notice(self) -> str:
        return "kept {} as text, taken for times of day. For durations, set `types` to `number`."


@dataclass(frozen=True)
class Durations(Rule):
    spelling: str | None = None

    @property
    def notice(self) -> str:
        return f"read {{}} as durations ({self.spelling}), counted in seconds."

    @property
    def format(self) -> str | None:
        return self.spelling

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        cells = numbers.without_markers(cells.cast(pl.String))
        values = durations.seconds(cells)
        if values.null_count() > cells.null_count():
            raise Misfit(self, (values.is_null() & cells.is_not_null()).arg_true())
        return Durations(durations.format_of(cells, self.spelling)), values


@dataclass(frozen=True)
class Flags(Rule):
    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        words = numbers.without_markers(cells.cast(pl.String)).str.to_lowercase()
        if not words.is_in(["true", "false"]).all():
            return Text().read(cells)
        return self, words == "true"


@dataclass(frozen=True)
class Numbers(Rule):
    decimal: Mark | None = None
    grouped: bool = False
    """Some value has had a point or a comma between its thousands."""
    whole: bool = True
    declared: bool = False
    trim: Trim = field(default_factory=Trim)
    like_dates: bool = False
    doubt: str | None = None

    @property
    def notice(self) -> str | None:
        if self.like_dates:
            return "read {} as numbers. If they are spreadsheet dates, say so with `types`."
        return f"read {{}} as numbers, {' and '.join(self.trim.clauses)}." if self.trim else None

    @property
    def format(self) -> str | None:
        groups = f"{numbers.THOUSANDS[self.decimal]}###" if self.decimal and self.grouped else ""
        digits = self.decimal and f"#{groups}{self.decimal}#"
        return f"{digits or '#'} {self.trim.unit}" if self.trim.unit else digits

    @property
    def final(self) -> bool:
        is_open = self.trim.has_credits or (self.trim.unit and not self.declared)
        return not self.whole and self.decimal is not None and not is_open

    @property
    def wanted(self) -> pl.DataType:
        if self.trim.symbol or self.trim.unit or self.trim.sides or self.trim.has_credits:
            return pl.String()
        if self.whole and not self.doubt:
            return pl.Int64()
        return pl.Float64() if self.decimal == "." else pl.String()

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        if cells.dtype == pl.String:
            return self._read_text(cells)
        if cells.dtype == pl.Float64:
            return replace(self, whole=False), cells
        if not self.whole:
            return self, cells.cast(pl.Float64)
        extremes = (cells.min(), cells.max())
        is_long = any(isinstance(end, int) and abs(end) >= _EXACT_INTEGERS for end in extremes)
        return Codes().read(cells) if is_long and not self.declared else (self, cells)

    def _read_text(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        if self.wanted == pl.Int64 and (integers := numbers.as_bare_integers(cells)) is not None:
            return self.read(integers)
        if self.whole and not (self.declared or self.trim.symbol) and numbers.are_codes(cells):
            return Codes().read(cells)
        if not self.trim:
            with suppress(Misfit):
                return self._read_bare(cells)
        trim, bare = (self.trim or Trim(has_unmarked=True)).off(cells)
        try:
            return replace(self, trim=trim)._read_bare(bare)
        except Misfit as misfit:
            if not self.declared and (trim.unit or self._are_partly_codes(cells, misfit.rows)):
                return NearlyNumbers().read(cells)
            raise

    def _are_partly_codes(self, cells: pl.Series, misfits: pl.Series) -> bool:
        """Invoices 536365 and C536379: too many, and too regular, to be slips of the finger."""
        others = cells.gather(misfits)
        codes = others.filter(others.str.contains(_CODE))
        return self.whole and codes.n_unique() >= _MANY_CODES and not numbers.has_fractions(cells)

    def _read_bare(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        rule = self
        if self.decimal is None:
            decimal, doubt = numbers.decimal_mark(cells)
            rule = replace(self, decimal=decimal, doubt=None if decimal else self.doubt or doubt)
        plain = numbers.plain(cells, rule.decimal or ".")
        values = plain.cast(pl.Float64, strict=False)
        if values.null_count() > plain.null_count():
            raise Misfit(rule, (values.is_null() & plain.is_not_null()).arg_true())
        if rule.decimal and plain is not cells and not rule.grouped:
            rule = replace(rule, grouped=numbers.are_grouped(cells, rule.decimal))
        if rule.doubt or not rule.whole:
            return rule, values
        integers = plain.cast(pl.Int64, strict=False)
        if integers.null_count() > numbers.with_gaps(values, ())[0].null_count():
            return replace(rule, whole=False), values
        return rule, integers


@dataclass(frozen=True)
class Dates(Rule):
    date_format: str | None = None
    order: dates.Order | None = None
    dtype: pl.DataType | None = None
    doubt: str | None = None
    """Such as 03/01/2024. While there is one, the column stays text."""
    short_days: tuple[str, ...] = field(default=(), compare=False)
    """The days so far, in order of appearance, while all are like 24.04.08: the year may lead."""

    @property
    def notice(self) -> str | None:
        if self.short_days and self.date_format:
            return "read {} with the year first, which puts the days in order."
        if self.doubt:
            return "kept {} as text: the day or the month could be first. `date_format` settles it."
        is_news = self.order and not self.date_format
        return f"read {{}} with the {self.order} first." if is_news else None

    @property
    def format(self) -> str | None:
        return self.date_format or (self.order and dates.FORMATS[self.order])

    @property
    def final(self) -> bool:
        return isinstance(self.dtype, pl.Datetime) and not self.short_days

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        cells = cells.cast(pl.String)
        is_first = not (self.dtype or self.doubt or self.date_format)
        if is_first and numbers.castable(cells) and cells.cast(pl.Float64).is_finite().any():
            return SerialDates().read(cells)
        if not (is_first or self.short_days):
            return self._read_text(cells)
        days = dates.short_days(self.short_days, cells)
        leads = dates.year_leads(days)
        if leads is None:
            return Dates(doubt=days[0], short_days=days), cells
        form = dates.year_first_format(days[0]) if leads else None
        was_other = form != self.date_format or (self.doubt and self.asks_about_year)
        rule, values = (Dates(form) if was_other else self)._read_text(cells)
        return replace(rule, short_days=days), values

    @property
    def asks_about_year(self) -> bool:
        return dates.year_leads(self.short_days) is None

    def _read_text(self, cells: pl.Series) -> tuple["Dates", pl.Series]:
        parsed = dates.parse(cells, self.order, self.date_format)
        if len(parsed.bad_rows):
            raise Misfit(self, parsed.bad_rows)
        if parsed.doubt and self.dtype:
            raise Misfit(self, (cells == parsed.doubt).arg_true())
        if not parsed.order and (doubt := self.doubt or parsed.doubt):
            return replace(self, doubt=doubt), cells
        if parsed.values.null_count() == len(cells):
            return self, parsed.values.cast(self.dtype or pl.Date)
        dtype = dates.common_type(self.dtype or parsed.values.dtype, parsed.values.dtype)
        if dtype is None:
            raise Misfit(self, parsed.values.is_not_null().arg_true())
        return Dates(self.date_format, parsed.order, dtype), parsed.values.cast(dtype)


@dataclass(frozen=True)
class SerialDates(Dates):
    """A column declared to be dates that holds a spreadsheet's numbers, such as 45365."""

    dtype: pl.DataType | None = field(default_factory=pl.Datetime)

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        cells = numbers.without_markers(cells.cast(pl.String))
        values = dates.from_serials(cells.cast(pl.Float64, strict=False))
        if values.null_count() > cells.null_count():
            raise Misfit(self, (values.is_null() & cells.is_not_null()).arg_true())
        return self, values


@dataclass(frozen=True)
class Unknown(Rule):
    """A column that has shown no value yet. If it never does, it is numbers, all missing."""

    date_format: str | None
    decimal: Mark | None
    expects_numbers: bool = False
    unit: str | None = None
    """What `formats` says follows each number. With "", no unit is looked for."""
    has_words: bool = False
    """It holds words such as NA or none, which are text unless numbers turn up."""

    @property
    def wanted(self) -> None:
        return None

    def read(self, cells: pl.Series) -> tuple[Rule, pl.Series]:
        text = cells.cast(pl.String)
        values = numbers.present(text).head(_GUESS_FROM)
        if not numbers.castable(values) or math.isnan(values.cast(pl.Float64).sum()):
            values = numbers.without_markers(text).drop_nulls().head(_GUESS_FROM)
        if cells.dtype.is_numeric() and len(values):
            return Numbers(self.decimal, declared=self.expects_numbers).read(cells)
        if len(values):
            return self._guess(values).read(cells)
        has_words = self.has_words or not text.str.contains("(?i)^(?:nan$|n/a$|#)").all()
        if has_words and not self.expects_numbers:
            return replace(self, has_words=True), text
        return self, text.clear(len(text)).cast(pl.Float64)

    def _guess(self, values: pl.Series) -> Rule:
        form = self.date_format
        in_format = len(values) - dates.in_format(values, form).null_count() if form else 0
        if in_format == len(values) and not self.expects_numbers:
            return Dates(form)
        if numbers.mostly_numbers(values):
            as_floats = values.cast(pl.Float64, strict=False)
            like_dates = not self.expects_numbers and dates.look_like_serials(as_floats)
            return Numbers(self.decimal, declared=self.expects_numbers, like_dates=like_dates)
        if (trim := amounts.trim_of(values, self.unit, self.unit is None)) is not None:
            return Numbers(self.decimal, declared=self.expects_numbers, trim=trim)
        if durations.look_like(values):
            is_clock = not self.expects_numbers and durations.are_times_of_day(values)
            return TimesOfDay() if is_clock else Durations()
        if values.str.contains("(?i)^(?:true|false)$").all():
            return Flags()
        if self.expects_numbers or amounts.are_outnumbered_readings(values):
            return Numbers(self.decimal, declared=self.expects_numbers)
        spelled = sum(dates.spelling(value) is not None for value in values)
        if 2 * max(spelled, in_format) >= len(values):
            return Dates(form)
        return NearlyNumbers() if amounts.nearly_numbers(values) else Text()


def first_rule(
    kind: Kind | None, date_format: str | None, decimal: Mark | None, unit: str | None
) -> Rule:
    """The rule for a column of a declared kind, or of none."""
    if kind == "text":
        return Text()
    if kind == "date":
        return Dates(date_format)
    return Unknown(date_format, decimal, expects_numbers=kind == "number", unit=unit)
