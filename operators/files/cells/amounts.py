"""What people write around a number: a currency, a unit, a bound, a debit or credit mark."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from oddflow.operators.files.cells import numbers

_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|BRL"
    "|MXN|ZAR|AED|SAR|KRW|IDR|MYR|THB|PHP|NGN|KES|ILS"
)
_CURRENCY = re.compile(
    rf"[A-Z]{{0,2}}[$¢£¤¥฿₠-₿￥]|{_CODES}|(?:[Kk]r|Rs|Rp|Fr|S/)\.?|zł|Kč|Ft|lei|[円元원]"
)
# A capital straight after digits makes a name more often than a measure: 12A, 4G, 3D.
UNIT = r"(?:[^\W\d_]|°)[\w°/²³.]{0,15}"
_UNIT = re.compile(rf"\s{UNIT}|[a-zµ°][a-zA-Z°/²³]{{0,7}}")
_AROUND = re.compile(r"[<>≤≥=(+−–\s-]*(\D*?)[(+−–\s-]*[.,]?\d(?:[\d.,'’\s]*\d)?(.*?)[\s)-]*")
_LEDGER = r"\s?(?:[CD][Rr])\.?$"
_BOUND = r"^(?:[<>]=?|[≤≥])\s?"
_SIDES = ("CD", "HS")  # credit and debit in one letter, the second pair in German
_NEARLY = "^(?:{})$".format(
    "|".join(
        [
            r"[^\pL\d#*]*\d[\d,'’ ]*(?:\.\d+)?(?:\s?[^\d\s]{1,12}|[ /]\d+/?\d*|\s?[±°].*)?",
            r"\D{0,4}\d{1,3}(?:[,.'’ ]\d{3})+[.,]\d\d\D?",  # RM 1,200.50
            r"\D{0,4}\d+[.,·]\d+(?:[^\d.,].{0,11})?",  # 1.5×10^3, 12.5 (0.1)
            r"\d+(?:_\d{3})+|0x[[:xdigit:]]+",
            r"(?:PT?)?(?:[\d.]+ ?(?i:[dhms]|days?|hrs?|mins?|secs?)[ T]?){1,4}|\d+(?::\d\d){3}",
        ]
    )
)
_NOT_DETECTED = r"^(?:< ?\pL+$|(?i:n\.?d\.?|bdl|tntc)$)"
_MOST_WORDS = 3
_FEWEST_NUMBERS = 3
_ZEROS = "٠۰०০๐０"  # Arabic, Persian, Devanagari, Bengali, Thai and full-width
_PLAIN_LETTERS = {
    **{chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)},
    **{letter: unicodedata.normalize("NFKC", letter) for letter in "．，＋－"},
    **dict.fromkeys("‐‑‒", "-"),
    **dict.fromkeys("\u200b\u200e\u200f\u061c\u202a\u202b\u202c\ufeff", ""),  # invisible
    "٫": ".",
    "٬": " ",
}
_VOTERS = 20


@dataclass(frozen=True)
class Trim:
    """What has been taken off the cells of a column to leave plain numbers."""

    symbol: str | None = None
    """A currency or percent sign, which a cell may lack."""
    unit: str | None = None
    """Such as kg. Every cell has it: 900 beside 1.2k is not on the same scale."""
    sides: str = ""
    """The single letters that stand for CR and DR."""
    has_other_digits: bool = False
    has_bounds: bool = False
    has_debits: bool = False
    has_credits: bool = False
    has_unmarked: bool = False
    """Some amount is marked as neither a debit nor a credit."""

    def __bool__(self) -> bool:
        return bool(self.clauses)

    @property
    def minus(self) -> str:
        """Banks mark both and subtract debits. Ledgers and cards mark only what they subtract."""
        return "CR" if self.has_credits and self.has_unmarked and not self.has_debits else "DR"

    @property
    def clauses(self) -> list[str]:
        marks = dict(zip(("CR", "DR"), self.sides or ("CR", "DR"), strict=True))
        said = {
            "in plain digits": self.has_other_digits,
            f"without the {self.symbol} sign": self.symbol,
            f'without the unit "{self.unit}"': self.unit,
            "taking a bound such as <1 for the number 1": self.has_bounds,
            f"taking {marks[self.minus]} for a minus sign": self.has_debits or self.minus == "CR",
            f"without the mark {marks['CR']}": self.has_credits and self.minus != "CR",
        }
        return [clause for clause, holds in said.items() if holds]

    def off(self, cells: pl.Series) -> tuple["Trim", pl.Series]:
        """The cells without their trim, and the trim with what these cells add to it."""
        trim, cells = self, numbers.without_markers(cells)
        if not (plain := _in_plain_letters(cells)).equals(cells):
            trim, cells = replace(trim, has_other_digits=True), plain
        for letter, mark in zip(self.sides, ("CR", "DR"), strict=False):
            cells = cells.str.replace(rf"(\d)\s?{letter}$", "${1}" + mark)
        if cells.str.contains(_BOUND).any():
            trim, cells = replace(trim, has_bounds=True), cells.str.replace(_BOUND, "")
        if self.unit:
            bare = cells.str.strip_suffix(self.unit).str.strip_chars_end()
            return trim, bare.zip_with(bare != cells, cells + " with no unit")
        marks = cells.str.extract(_LEDGER, 0).str.strip_chars(" .").str.to_uppercase()
        trim = replace(
            trim,
            has_debits=self.has_debits or "DR" in marks,
            has_credits=self.has_credits or "CR" in marks,
            has_unmarked=self.has_unmarked or (marks.is_null() & cells.str.contains("[1-9]")).any(),
        )
        if marks.count():
            cells = cells.str.replace(_LEDGER, "")
        if self.symbol:
            sign = re.escape(self.symbol)
            cells = cells.str.replace(rf"^{sign}\s*-$|^-\s*{sign}$", "0")  # accountants' zero
            cells = cells.str.replace(rf"^([(+−–-]?)\s*{sign}\s*|\s*{sign}([)-]?)$", "${1}${2}")
        if marks.count():
            cells = ("-" + cells).zip_with(marks.eq_missing(trim.minus), cells)
        return trim, cells


def trim_of(values: pl.Series, unit: str | None, may_find_unit: bool) -> Trim | None:
    """The trim that makes most of a column's first values numbers, if there is one."""
    first = list(filter(_AROUND.fullmatch, _in_plain_letters(values.head(_VOTERS))))
    if not first:
        return None
    found = Counter(filter(None, map(_trim_in, first)))
    likely = [Trim(unit=unit)] if unit else []
    letters = set(values.str.extract(r"\d[.,]\d\d\s?([A-Z])$").drop_nulls().unique())
    likely += [Trim(sides=sides) for sides in _SIDES if letters == set(sides)]
    likely += [trim for trim, _ in found.most_common(1) if may_find_unit or not trim.unit]
    for trim in [*likely, Trim()]:
        seen, bare = trim.off(values)
        # <30 beside >30 and nothing else are classes, not readings beyond an instrument's range.
        sides = values.str.extract("^[<>≤≥]", 0)
        are_classes = not sides.has_nulls() and sides.n_unique() > 1
        are_names = trim.unit and trim.unit != unit and values.n_unique() < 2
        if seen and not (are_classes or are_names) and numbers.mostly_numbers(bare):
            return seen
    return None


def _in_plain_letters(cells: pl.Series) -> pl.Series:
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return cells if is_ascii else cells.str.replace_many(_PLAIN_LETTERS)


def _trim_in(cell: str) -> Trim | None:
    parts = _AROUND.fullmatch(re.sub(_LEDGER, "", cell))
    if not parts or (parts[1] and parts[2]):
        return None
    word = (parts[1] or parts[2]).strip()
    if _CURRENCY.fullmatch(word) or word in ("%", "‰"):
        return Trim(symbol=word)
    return Trim(unit=word) if _UNIT.fullmatch(parts[2]) else None


def is_money(cell: str) -> bool:
    return bool((trim := _trim_in(cell)) and trim.symbol and _CURRENCY.fullmatch(trim.symbol))


def nearly_numbers(values: pl.Series) -> bool:
    """Whether most of these look like numbers in some spelling, such as 1.2k, 3 1/2 or 12*."""
    distinct = values.unique()
    spare = 0 if numbers.has_fractions(distinct) else _FEWEST_NUMBERS
    return len(distinct) > 2 and any(
        2 * (some.str.contains(_NEARLY) | numbers.are_numbers(some)).sum() >= len(some) + margin
        for some, margin in ((values, 0), (distinct, spare))
    )


def are_outnumbered_readings(values: pl.Series) -> bool:
    """Whether these are measurements, though most of them are a word such as ND or <LOQ."""
    distinct = values.unique()
    is_number = numbers.are_numbers(distinct.str.replace(_BOUND, ""))
    found, words = distinct.filter(is_number), distinct.filter(~is_number)
    if found.is_empty() or not 0 < len(words) <= _MOST_WORDS:
        return False
    # Whole numbers beside "guest" may as well be ids, and 1.1 beside "1.2.1" a version.
    is_measured = numbers.has_fractions(found) and not words.str.contains(r"\d").any()
    return words.str.contains(_NOT_DETECTED).all() or (
        is_measured and len(found) >= _FEWEST_NUMBERS
    )
