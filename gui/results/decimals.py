"""Writing a column's numbers with one count of decimals, so that their points line up."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.operators.scoring.wording import readable

DIGITS, SCORE_DIGITS = 6, 3
_SAMPLE = 64
_MOST_DECIMALS = 7


class Decimals(NamedTuple):
    places: int
    exact: bool
    """The column's values seem to have no more decimals than this."""

    @classmethod
    def of(cls, column: pl.Series, digits: int = DIGITS - 1) -> "Decimals":
        """With `digits` significant ones in a middling value."""
        # Cell by cell, as a query would keep the window waiting behind a sort of every row.
        rows = range(0, len(column), len(column) // _SAMPLE + 1)
        sample = np.array([column[row] for row in rows], np.float64)
        sample = np.abs(sample[(np.abs(sample) < 1e15) & (sample != 0)])
        if not len(sample):
            return cls(0, exact=True)
        enough = max(digits - 1 - math.floor(math.log10(np.median(sample))), 0)
        for places in range(min(enough + 1, _MOST_DECIMALS) + 1):
            if np.array_equal(sample.round(places), sample):
                return cls(places, exact=True)
        return cls(enough, exact=False)

    def written(self, value: float) -> str:
        """A value that these decimals would misrepresent is written in its own way."""
        rounded = round(value, self.places)
        suits = rounded == value or (not self.exact and rounded != 0)
        if suits and abs(value) < 1e15 and self.places <= _MOST_DECIMALS:
            return f"{value + 0.0:,.{self.places}f}"
        return readable(value, DIGITS)
