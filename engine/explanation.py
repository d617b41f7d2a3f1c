"""Why rows scored as they did, column by column."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Floats, Points


class Reasons(NamedTuple):
    """A detector's account of some points. Both arrays are (d, n)."""

    terms: Floats
    """Each column's part in each row's score: at least 0, on any scale that suits the row."""
    usual: Floats
    """The value that would not have stood out."""


class Reason(NamedTuple):
    """One column's part in the scores of a table's rows."""

    term: Floats
    value: pl.Series
    usual: pl.Series


Explanation = dict[str, Reason]
"""Reasons by column name."""


def reasons_by_substitution(
    score: Callable[[Points], Floats], points: Points, usual: Floats
) -> Reasons:
    """For any detector: how far the score falls when one column takes its usual value, plus how
    far a wholly usual row's score rises when it takes that one value from the row.

    The first half sees broken relations, the second sees a column whose effect others mask.
    """
    scores = score(points)
    ordinary = [np.full(points.n, value) for value in usual]
    baseline = score(Points(usual[:, None]))
    terms = np.empty((points.d, points.n))
    for index in range(points.d):
        without, alone = list(points.columns), list(ordinary)
        without[index], alone[index] = ordinary[index], points.columns[index]
        fall, rise = scores - score(Points(without)), score(Points(alone)) - baseline
        terms[index] = np.maximum(fall, 0) / 2 + np.maximum(rise, 0) / 2
    return Reasons(terms, np.array(ordinary))
