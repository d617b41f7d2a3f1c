"""Operators and their choices, as the window names them."""

import re

from oddflow.engine.operator import Operator


def short_title(operator: type[Operator]) -> str:
    """LOF, for Detect Outlier (LOF), where it is plain that a detector is meant."""
    found = re.fullmatch(r"Detect Outlier \((.+)\)", operator.title)
    return found[1] if found else operator.title


def choice_text(choice: str, prose: str) -> str:
    """A choice in words, with the capitals of a name such as CMGOS or Box-Cox in `prose`."""
    spellings = re.findall(rf"\b{re.escape(choice).replace('_', '[ -]')}\b", prose, re.IGNORECASE)
    names = (spelling for spelling in spellings if spelling[1:] != spelling[1:].lower())
    return next(names, choice.replace("_", " "))
