"""The checks that hold outright for nearly every row: filled, whole, positive, spelt right."""

from typing import Annotated, Self

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Shape
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import Cells
from oddflow.operators.detect.cell_view.tails import rare_odds

_CLEAR_FRACTION = 0.01


class Rule(Check):
    @property
    def family(self) -> Family:
        return Family.RULE


class Filled(Rule, kind="detect_outlier_cells.filled"):
    """A blank is as odd as blanks are rare in its column, and so is an infinity."""

    rows: int
    blanks: int
    infinities: int
    empty_rows: int
    """A row of nothing but blanks is as odd as those are rare."""

    def odds(self, cells: Cells) -> Floats:
        values, odds = cells.values[self.column], np.ones(cells.rows)
        if not np.isfinite(values).all():
            counts = [self.blanks, self.infinities, self.empty_rows]
            blank, infinite, empty = rare_odds(counts, self.rows)
            odds[np.isnan(values)], odds[np.isinf(values)], odds[cells.empty] = (
                blank,
                infinite,
                empty,
            )
        return odds


class Whole(Rule, kind="detect_outlier_cells.whole"):
    """A fraction is odd among whole numbers."""

    rows: int
    fractions: int

    def odds(self, cells: Cells) -> Floats:
        odds: Floats = 1 + fractional(cells.values[self.column]) * rare_odds(
            self.fractions, self.rows
        )
        return odds


def fractional(values: Floats) -> Floats:
    """1 for a fraction, fading to 0 at a whole number so that rounding does not matter."""
    with np.errstate(invalid="ignore"):
        return np.fmax(np.minimum(np.abs(values - np.rint(values)) / _CLEAR_FRACTION, 1), 0) ** 4


class Positive(Rule, kind="detect_outlier_cells.positive"):
    """A zero or a negative number is odd among positive ones, unless they run down to it."""

    rows: int
    positives: int
    negatives: int
    zeros: float
    """Those that training had, and those that it might have had by chance."""
    small: float
    """A small positive value. A negative one is fully odd once it is as far from zero."""
    step: float

    @classmethod
    def of(cls, column: int, values: Floats, step: float) -> Self:
        positive = np.sort(values[values > step / 100])
        few = min(5, len(positive) - 1)
        zeros = np.sum(np.abs(values) <= step / 100) + few * step / positive[few]
        small, negative = positive[len(positive) // 20], values[values < -step / 100]
        # A column may pass through zero, as a temperature does. A wrong sign lands further out.
        passes = np.sum(negative > -small) > max(len(negative) / 2, 1)
        return cls(
            column=column,
            rows=len(values),
            positives=len(positive),
            negatives=len(values) if passes else len(negative),
            zeros=len(values) if passes else zeros,
            small=small,
            step=step,
        )

    def odds(self, cells: Cells) -> Floats:
        values, odds = cells.values[self.column], np.ones(cells.rows)
        rows = np.flatnonzero(values < self.step / 100)
        with np.errstate(over="ignore"):
            negative = np.clip(-values[rows] / self.small, 0, 1) ** 4
            zero = np.clip(1 - np.abs(values[rows]) / self.step * 100, 0, 1)
        odds[rows] += negative * rare_odds(self.negatives, self.rows) + zero * rare_odds(
            self.zeros, self.rows
        )
        return odds


class Spelling(Rule, kind="detect_outlier_cells.spelling"):
    """A near miss of a far commoner category is odd, unless the column is full of them, or of
    values that occur once."""

    rows: int
    misspelt: int
    counts: Annotated[Ints, Shape("categories", least=1)]

    def odds(self, cells: Cells) -> Floats:
        twins, odds = cells.twins[self.column], np.ones(cells.rows)
        wrong = np.flatnonzero(twins >= 0)
        places = cells.values[self.column, wrong].astype(np.int64)
        strays = max(self.misspelt, int(np.sum(self.counts == 1)), 1)
        own = np.where(places < 0, 1, self.counts[places])
        odds[wrong] = self.rows / strays * (self.counts[twins[wrong]] / own) ** 2
        return odds

    def expected(self, cells: Cells) -> Floats:
        twins = cells.twins[self.column]
        return np.where(twins >= 0, twins, np.nan)
