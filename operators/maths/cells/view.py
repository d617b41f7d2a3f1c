"""The view of cells: a row is as odd as its least likely cells."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.engine.tail import FALSE_ALARM_CHANCE
from oddflow.operators.maths.cells.checks import Check
from oddflow.operators.maths.cells.columns import Cells, Form
from oddflow.operators.maths.statistics.combining import total

_SUSPECTS = 4
_REPAIRS = 3
_WITNESS_SHARE = 0.2
_RARE_ENOUGH = 300


class Measures(NamedTuple):
    """Three ways to make a row's score from its cells' odds."""

    odds: Floats
    """Their sum, as in the harmonic mean of p-values (Wilson 2019). No number of ordinary cells
    can average a wrong one away."""
    breadth: Floats
    """The sum of their logarithms (Fisher's method): high where many cells are a little odd."""
    rarity: Floats
    """The same for each value on its own, where no one value counts for much."""


class Verdicts(NamedTuple):
    """Each is (columns, rows)."""

    blame: Floats
    checks: Ints
    """The place of the check that finds the cell oddest, or −1 if the column has none."""
    expected: Floats
    """What that check expected, or NaN."""


class CellView(Record, kind="detect_outlier_cells.view"):
    forms: tuple[Form, ...]
    checks: tuple[Check, ...]
    rows: int
    """Those of the training table."""
    sampled: int
    """Those that peers and relations were learned from."""
    weights: Annotated[Floats, Shape(2, least=0)]
    """Of the odds of the checks that are no rules, and of those that are."""

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        try:
            self._measures(Cells(self.forms, np.zeros((len(self.forms), 1)), self._no_twins(1)))
        except (AssertionError, LookupError) as error:
            raise ValueError("the checks do not fit the columns") from error
        return self

    @property
    def threshold(self) -> float:
        """log₁₀ of the odds that a table of this size seldom reaches by chance."""
        return float(np.log10(self.rows / FALSE_ALARM_CHANCE))

    def calibrated(self, cells: Cells) -> Self:
        """With weights that make up for the number of checks, so that odds keep their meaning."""
        sums = np.zeros((2, cells.rows))
        for check in self.checks:
            parallel.checkpoint()
            sums[int(check.is_rule)] += check.odds(cells)
        median, high = np.quantile(sums, [0.5, 0.9], axis=1)
        usual = np.maximum(np.maximum(median, high / 5), 1)
        return self.model_copy(update={"weights": np.array([2, 1]) / usual})

    def measures(self, points: Points, twins: Mapping[int, Ints]) -> Measures:
        blocks = self.map_blocks(self._measures, points, twins)
        return Measures(*np.hstack([np.empty((3, 0)), *blocks]))

    def verdicts(self, cells: Cells, usual: Floats) -> Verdicts:
        """Which cells are to blame, given a `usual` value for each column.

        One wrong cell makes those that depend on it look wrong too. So each suspect is put right
        in turn, and the one that leaves the row likeliest takes the blame that the others lose.
        """
        first = self._judged(cells)
        now, blame, rows = first.blame, np.zeros_like(first.blame), np.arange(cells.rows)
        for _ in range(min(_REPAIRS, len(self.forms))):
            # Of two that contradict each other, the later column is taken to be the wrong one.
            suspects = np.sort(np.argsort(-now, axis=0, kind="stable")[:_SUSPECTS], axis=0)[::-1]
            repairs = self._repairs(cells, usual)
            left = [self._surprise(cells.with_values(at, repairs[at, rows])) for at in suspects]
            culprits = suspects[np.argmax(left <= np.min(left, axis=0) + 0.5, axis=0), rows]
            cells = cells.with_values(culprits, repairs[culprits, rows])
            # A repair may upset other cells, which is no fault of theirs.
            after = np.minimum(self._judged(cells).blame, now)
            taken = np.maximum(now[culprits, rows], (now - after).max(axis=0))
            blame[culprits, rows] = np.maximum(blame[culprits, rows], taken)
            now = after
        return first._replace(blame=np.max([blame, now, _WITNESS_SHARE * first.blame], axis=0))

    def map_blocks(
        self, work: Callable[[Cells], Floats], points: Points, twins: Mapping[int, Ints]
    ) -> list[Floats]:
        def work_on(block: Floats, rows: slice) -> Floats:
            return work(Cells(self.forms, block, {at: own[rows] for at, own in twins.items()}))

        return points.map_blocks(work_on)

    def _measures(self, cells: Cells) -> Floats:
        odds = np.zeros(cells.rows)
        highest, alone = np.ones((2, *cells.values.shape))
        for check in self.checks:
            parallel.checkpoint()
            own = check.odds(cells)
            odds += own * self.weights[int(check.is_rule)]
            best = (highest if check.has_peers else alone)[check.column]
            np.maximum(best, own, out=best)
        breadth = total(np.log(np.maximum(highest, alone, out=highest)))
        return np.array([odds, breadth, -total(np.log(1 / alone + 1 / _RARE_ENOUGH))])

    def _weighted(self, cells: Cells) -> Iterator[tuple[Check, Floats]]:
        for check in self.checks:
            parallel.checkpoint()
            yield check, check.odds(cells) * self.weights[int(check.is_rule)]

    def _surprise(self, cells: Cells) -> Floats:
        return sum((np.log1p(odds) for _, odds in self._weighted(cells)), np.zeros(cells.rows))

    def _repairs(self, cells: Cells, usual: Floats) -> Floats:
        """For each cell, what the check with peers that it fails worst expects."""
        repairs, highest = (
            np.repeat(usual[:, None], cells.rows, axis=1),
            np.zeros(cells.values.shape),
        )
        for check, odds in self._weighted(cells):
            if check.has_peers:
                at, expected = check.column, check.expected(cells)
                odder = (odds >= highest[at]) & ~np.isnan(expected)
                highest[at, odder], repairs[at, odder] = odds[odder], expected[odder]
        return repairs

    def _judged(self, cells: Cells) -> Verdicts:
        """With each cell blamed for all that its own checks find."""
        sums, highest = np.zeros((2, *cells.values.shape))
        places, expected = np.full(sums.shape, -1), np.full(sums.shape, np.nan)
        for place, (check, odds) in enumerate(self._weighted(cells)):
            at = check.column
            sums[at] += odds
            # A rule that holds has nothing to say.
            odder = odds > np.maximum(highest[at], 2 * self.weights[1] * check.is_rule)
            if odder.any():
                highest[at, odder], places[at, odder] = odds[odder], place
                expected[at, odder] = check.expected(cells)[odder]
        return Verdicts(np.log1p(sums), places, expected)

    def _no_twins(self, rows: int) -> dict[int, Ints]:
        return dict.fromkeys(range(len(self.forms)), np.full(rows, -1))
