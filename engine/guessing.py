"""What a column's name and first values suggest that it is for.

The hints of every detector and the choices of `oddflow detect` both rest on these rules.
"""

import re
from functools import lru_cache

import numpy as np

from oddflow.engine.points import Floats
from oddflow.engine.schema import UserRole

LABEL_NAMES = {"label", "class", "target"}
OUTCOME_WORDS = {
    *("label", "truth", "outlier", "anomaly", "anomalous", "abnormal", "fraud", "fraudulent"),
    *("attack", "failed", "failure", "fault", "faulty", "defective"),
}
PLACE_NAMES = {"index", "row", "key"}
_ID_WORDS = {"id", "uuid", "guid", "serial"}
_ID_NAMES = {*PLACE_NAMES, "row number", "rowid", "unnamed 0"}
_QUANTITY_WORDS = {
    *("count", "total", "sum", "rate", "size", "duration", "of", "per"),
    *("errors", "attempts", "logins", "current", "voltage"),
}
_LEAST_COUNTED_ROWS, _MOST_COUNTED_ROWS = 5, 1024


def words_of(name: str) -> list[str]:
    """Such as ["order", "id"] for orderID."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def is_quantity(words: list[str]) -> bool:
    """These make a measurement of any name: "id_count", "lines_of_code", "fault_current"."""
    return not _QUANTITY_WORDS.isdisjoint(words)


@lru_cache(maxsize=2**14)
def role_by_name(name: str) -> UserRole | None:
    """The role that a column's name suggests by itself."""
    words = words_of(name)
    phrase = " ".join(words)
    if not words or is_quantity(words):
        return None
    if phrase in _ID_NAMES or {words[0], words[-1]} & _ID_WORDS:
        return "id"
    return "label" if phrase.removeprefix("is ") in LABEL_NAMES | OUTCOME_WORDS else None


def counts_rows(column: Floats) -> bool:
    """Whether it goes up in ones: from 0 or 1, or for long enough to be no accident."""
    if len(column) < _LEAST_COUNTED_ROWS or column.item(1) - column.item(0) != 1:
        return False
    with np.errstate(all="ignore"):
        steady = bool((np.diff(column[:_MOST_COUNTED_ROWS]) == 1).all())
    return steady and (column[0] in (0, 1) or len(column) > 20)
