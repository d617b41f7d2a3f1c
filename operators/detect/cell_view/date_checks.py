"""The checks of a date: on its own, and against another date in its row."""

from typing import Self

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import Cells, Scale
from oddflow.operators.detect.cell_view.tails import Tail, rare_odds

_YEAR_DAYS = 365.25
_ORDINARY_DATES = 5  # spreads, of at least a year, either side of the median
_QUICKEST = 3  # spreads: to be quicker still is no odder, short of coming first
_LEAST_SCALE = 0.5


class Recent(Check, kind="detect_outlier_cells.recent"):
    """Only a remote date is odd, or every new file would be."""

    centre: float
    spread: float
    tail: Tail

    @classmethod
    def of(cls, cells: Cells, column: int) -> Self:
        days = cells.values[column][~np.isnan(cells.values[column])]
        centre = np.median(days)
        spread = max(np.quantile(np.abs(days - centre), 0.68), _YEAR_DAYS)
        tail = Tail.of(_remoteness(days, centre, spread), 0.25)
        return cls(column=column, centre=centre, spread=spread, tail=tail)

    @property
    def family(self) -> Family:
        return Family.SIZE

    def odds(self, cells: Cells) -> Floats:
        return self.tail.odds(_remoteness(cells.values[self.column], self.centre, self.spread))


def _remoteness(days: Floats, centre: float, spread: float) -> Floats:
    z = (days - centre) / spread
    beyond: Floats = z - z.clip(-_ORDINARY_DATES, _ORDINARY_DATES)
    return beyond


class Lag(Check, kind="detect_outlier_cells.lag"):
    """A date is held to the time that usually passes since another, and to their order."""

    since: int
    scale: Scale
    rows: int
    earlier: int
    """The rows in which it comes before the other."""
    tail: Tail

    @classmethod
    def of(cls, cells: Cells, column: int, since: int) -> Self:
        lags = cells.values[column] - cells.values[since]
        lags = lags[~np.isnan(lags)]
        scale = Scale.of(lags)
        tail = Tail.of(scale.forward(lags), max(_LEAST_SCALE, scale.steps(np.zeros(1))[0]))
        earlier = int(np.sum(lags < 0))
        return cls(
            column=column, since=since, scale=scale, rows=len(lags), earlier=earlier, tail=tail
        )

    @property
    def family(self) -> Family:
        return Family.PEERS

    def odds(self, cells: Cells) -> Floats:
        lags = cells.values[self.column] - cells.values[self.since]
        misses = np.maximum(self.scale.forward(lags), -_QUICKEST)
        odds: Floats = self.tail.odds(misses) + (lags < 0) * rare_odds(self.earlier, self.rows)
        return odds

    def expected(self, cells: Cells) -> Floats:
        expected: Floats = cells.values[self.since] + self.scale.backward(np.zeros(1))
        return expected
