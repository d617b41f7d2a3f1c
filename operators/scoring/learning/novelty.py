"""A floor under the score of a wild row, so that no number of dismissals can bury it.

Each number is measured from the middle of the ordinary rows' range, in half-ranges, on an asinh
scale. Its gap is the way from there to that range or to the nearest dismissed value. A row with a
gap of 1, which is about three times as far out, is as likely real as not.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.operators.scoring.learning.classifier import Evidence
from oddflow.operators.scoring.learning.scales import Singles

_HIGHEST_FLOOR = 4
_EDGE = float(np.arcsinh(1))
_COLUMN_PITCH = 2000  # wider than any asinh, so all columns share one sorted array
_MILDER = 0.5
"""The way to a dismissed value that is further out counts for less."""
_GRAIN = 0.01
ODD_ENOUGH = 1.0
"""The normal score, in the detector's ranking, below which the floor falls away."""


class Outside(NamedTuple):
    """The cells beyond their column's ordinary range."""

    rows: Ints
    keys: Floats
    """Each one's column and how far out it is, in one number."""
    gaps: Floats
    """From the range."""


class Ordinary(Record, kind="learn_from_verdicts.ordinary"):
    """The range of some columns' sizes among the rows that the detector finds ordinary."""

    columns: Annotated[Ints, Shape("columns", least=0)]
    low: Annotated[Floats, Shape("columns")]
    high: Annotated[Floats, Shape("columns")]

    @classmethod
    def of(cls, numbers: dict[int, Singles]) -> Self:
        """`numbers` has the sizes of each watched column, without blanks."""
        ends = [(sizes.min(initial=0), sizes.max(initial=0)) for sizes in numbers.values()]
        low, high = np.array(ends, float).reshape(-1, 2).T
        return cls(columns=np.array(list(numbers), np.int64), low=low, high=high)

    def outside(self, evidence: Evidence) -> Outside:
        """The detector's score comes after the columns."""
        positions, sizes = ([*a, b[0]] for a, b in zip(evidence.cells, evidence.views, strict=True))
        found = [Outside(np.empty(0, np.int64), np.empty(0), np.empty(0))]
        for column, low, high in zip(self.columns, self.low, self.high, strict=True):
            rows = np.flatnonzero((sizes[column] < low) | (sizes[column] > high))
            rows = rows[positions[column][rows] >= 0]
            low, high, values = (
                np.sinh(low),
                np.sinh(high),
                np.sinh(sizes[column][rows], dtype=float),
            )
            # With one ordinary value, the unit is the column's deviation.
            out = np.arcsinh((values - (low + high) / 2) / ((high - low) / 2 or 1))
            found.append(Outside(rows, column * _COLUMN_PITCH + out, np.abs(out) - _EDGE))
        return Outside(*map(np.concatenate, zip(*found, strict=True)))


def dismissed_keys(dismissed: Outside) -> Floats:
    return np.unique(np.round(dismissed.keys / _GRAIN)) * _GRAIN


def floors(outside: Outside, dismissed: Floats, oddness: Floats) -> Floats:
    """The least log-odds. `oddness` is each row's normal score in the detector's ranking."""
    marks = np.concatenate([[-np.inf], dismissed, [np.inf]])
    above = marks.searchsorted(outside.keys)
    up, down = marks[above] - outside.keys, outside.keys - marks[above - 1]
    is_high = outside.keys % _COLUMN_PITCH < _COLUMN_PITCH / 2
    nearest = np.where(is_high, np.minimum(up * _MILDER, down), np.minimum(up, down * _MILDER))
    gaps = np.maximum(np.minimum(outside.gaps, nearest), 1e-9)
    doubt = np.maximum(ODD_ENOUGH - oddness[outside.rows], 0)
    least = np.full(len(oddness), -np.inf)
    np.maximum.at(least, outside.rows, _HIGHEST_FLOOR * (1 - 1 / gaps - doubt))
    return least
