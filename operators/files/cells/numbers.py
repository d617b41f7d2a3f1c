"""Numbers as people write them: decimal commas, thousands marks and words for "missing"."""

import math
import re
from collections.abc import Collection

import polars as pl

from oddflow.operators.files.options import Mark

# These patterns mean the same to Polars and to Python's `re`.
MISSING = (
    r"(?i)^(?:n/?a|n\.a\.|[+-]?nan|nat|null|none|nil|<na>|\\n|\?|\.{1,3}|…|:|-{1,3}|–|—"
    r"|#n/?[avdb]|#¡?[^\W\d_]{3,8}(?:/0)?!|#¿?[^\W\d_]{3,8}\?)$"  # errors, in any language
)
_VOTERS = 11
_SPACERS = "'’ \u00a0\u202f\u2009"
_INFINITY = r"^[+-]?(?i:inf|infinity)$"
_FRACTION = r"^[+−-]?[0-9]*(?:[.,][0-9]+|[.,]?[0-9]+[eE][+-][0-9]+)$"
_ADDRESS = r"^[0-9]{1,3}(?:\.[012]?[0-9]{1,2}){3}$"
_CELL = pl.col("cell")


def _pattern(decimal: str, thousands: str) -> str:
    mark = f"[{thousands}{_SPACERS}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    digits = f"(?:[0-9]+|{grouped}|{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[+−-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


THOUSANDS: dict[Mark, Mark] = {".": ",", ",": "."}
"""The mark between thousands that goes with each decimal mark."""
_WITH = {decimal: _pattern(decimal, thousands) for decimal, thousands in THOUSANDS.items()}
_NUMBER = "|".join([*_WITH.values(), _INFINITY])
_POINTED, _WITH_COMMA, _ANY = map(re.compile, (_WITH["."], _WITH[","], _NUMBER))
EITHER_WAY = r"^(?:[(+−–-] ?)?[1-9][0-9]{0,2}[.,][0-9]{3}(?: ?[)-])?$"
"""1.234 and 1,234: a little over one, or over a thousand."""
LONG_INTEGER = r"^[+-]?[0-9]{16,}$"
"""More digits than a float keeps."""


def is_number(cell: str) -> bool:
    return _ANY.match(cell) is not None


def are_numbers(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_NUMBER) & ~cells.str.contains(_ADDRESS)


def with_gaps(values: pl.Series, missing_values: Collection[str]) -> tuple[pl.Series, float]:
    """Numbers with null for NaN and for codes such as -999, and their sum."""
    if missing_values:
        codes = pl.Series(list(missing_values)).cast(pl.Float64, strict=False).drop_nulls()
        is_code = values.cast(pl.Float64).is_in(codes.to_list())
        values = values.set(is_code.fill_null(False), None)
    if math.isnan(total := float(values.sum())):
        values = values.fill_nan(None)
        total = float(values.sum())
    return values, total


def without_markers(cells: pl.Series) -> pl.Series:
    """The cells with every word for "missing" made null."""
    return _mapped(cells, pl.when(~_CELL.str.contains(MISSING)).then(_CELL))


def mostly_numbers(values: pl.Series) -> bool:
    """Whether at least half of these values, none of them missing, are numbers."""
    if castable(values):
        return True
    is_address = _CELL.str.contains(_ADDRESS)
    is_number = _CELL.str.contains(_NUMBER) & ~is_address
    is_signed = _signed(_CELL).str.contains(_NUMBER) & ~is_address
    # "(3)" and "3-" are negative numbers only in the company of plainer ones.
    is_number |= is_signed & ~_CELL.str.contains(r"^\(?[0-9]+[)-]$")
    is_other = ~is_number & ~is_signed
    numbers, others = _mapped(values, is_number).sum(), _mapped(values, is_other).sum()
    return numbers >= max(others, 1)


def decimal_mark(cells: pl.Series) -> tuple[Mark | None, str | None]:
    """The mark that the first cells prove. Failing proof, a cell that can be read either way."""
    # A look at the first few nearly always does, and spares a wide table thousands of searches.
    if proved := _proved_by(_first_few(cells)):
        return proved, None
    marked = cells.filter(cells.str.contains("[.,]"))
    if marked.is_empty():
        return None, None
    either_way = marked.str.contains(EITHER_WAY)
    if proved := _proved_by(marked.filter(~either_way).head(_VOTERS).to_list()):
        return proved, None
    return None, next(iter(marked.filter(either_way).head(1)), None)


def _proved_by(cells: list[str]) -> Mark | None:
    bare = [cell.strip("()+–- ") for cell in cells]
    for_point = len(list(filter(_POINTED.match, bare)))
    for_comma = len(list(filter(_WITH_COMMA.match, bare)))
    return "." if for_point > for_comma else "," if for_comma > for_point else None


def plain(cells: pl.Series, decimal: Mark) -> pl.Series:
    """The cells respelled so that Polars can cast them. What is no number still cannot be."""
    if decimal == "." and castable(cells):
        return cells
    cells = without_markers(cells)
    if decimal == "." and castable(cells):
        return cells
    if decimal == "," and not cells.str.contains(".", literal=True).any():
        pointed = cells.str.replace(",", ".", literal=True)
        if castable(pointed):
            return pointed
    thousands = THOUSANDS[decimal]
    bare = _CELL.str.replace_all(f"[{thousands}{_SPACERS}]", "").str.replace(",", ".", literal=True)
    return _mapped(
        _mapped(cells, _signed(_CELL)),
        pl.when(_CELL.str.contains(f"{_WITH[decimal]}|{_INFINITY}"))
        .then(bare)
        .when(_CELL.is_not_null())
        .then(pl.lit("no number")),
    )


def are_grouped(cells: pl.Series, decimal: Mark) -> bool:
    return cells.str.contains(f"[{THOUSANDS[decimal]}][0-9]{{3}}").any()


def are_codes(cells: pl.Series) -> bool:
    """Whether whole numbers would lose something as numbers: leading zeros, or late digits."""
    # One fraction settles it, and Polars takes longer to start a search than this takes to end.
    if any(re.match(_FRACTION, cell) for cell in _first_few(cells)):
        return False
    has_codes = cells.str.contains(f"^0[0-9]+$|{LONG_INTEGER}").any()
    return has_codes and not has_fractions(cells)


def has_fractions(cells: pl.Series) -> bool:
    return cells.str.contains(_FRACTION).any()


def _first_few(cells: pl.Series) -> list[str]:
    return [cell for cell in cells.slice(0, _VOTERS).to_list() if cell is not None]


def _signed(cell: pl.Expr) -> pl.Expr:
    """Rewrite the typographer's −5, a bank's - 5 and the accountant's (5) and 5- as -5.

    The dash in the price 5.- only stands for no cents. 5.00+ is a credit, but 65+ an age group.
    """
    cell = cell.str.replace(r"^\+\s+|([0-9])[.,][-–—]{1,2}$|([.,][0-9]{2})\s?\+$", "${1}${2}")
    return cell.str.replace(r"^(?:[−–-]\s*(.+)|\(\s*(.+?)\s*\)|(.+?)\s?-)$", "-${1}${2}${3}")


def _mapped(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    return cells.to_frame("cell").select(expression.alias(cells.name)).to_series()


def present(cells: pl.Series) -> pl.Series:
    """`drop_nulls` starts a query, which a table of thousands of columns would feel."""
    return cells.drop_nulls() if cells.has_nulls() else cells


def as_bare_integers(cells: pl.Series) -> pl.Series | None:
    """The cells as integers, if that loses nothing of how they are written."""
    integers = cells.cast(pl.Int64, strict=False)
    is_whole = integers.null_count() == cells.null_count()
    return integers if is_whole and integers.cast(pl.String).equals(cells) else None


def castable(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()
