"""Keeping text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

import polars as pl

# Text that already has apostrophes there gains one more, so that reading can always drop one.
_RISKY = r"^'*[=+\-@\t\r]"
_ESCAPED = rf"^'({_RISKY[1:]})"
_SIGNED_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def escaped(text: pl.Series) -> tuple[pl.Series, int]:
    """The text with an apostrophe before each would-be formula, and how many there were."""
    risky = text.str.contains(_RISKY)
    if not risky.any():
        return text, 0
    risky = (risky & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name), int(risky.sum())


def unescaped(text: pl.Series) -> pl.Series:
    return text.str.replace(_ESCAPED, "${1}") if text.str.starts_with("'").any() else text


def unescaped_name(name: str) -> str:
    return re.sub(_ESCAPED, r"\1", name)
