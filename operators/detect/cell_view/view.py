"""The view of cells: a row is as odd as its least likely cells."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.engine.tail import FALSE_ALARM_CHANCE
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import Cells, Form
from oddflow.operators.detect.cell_view.tails import Tail
from oddflow.operators.maths.statistics.combining import total

_WEIGHTS = {Family.RULE: 2, Family.RARITY: 1, Family.SIZE: 1, Family.PEERS: 0.5}
"""Rules hardly ever fail by chance, and peers may be ill chosen."""
_SUSPECTS = 4
_ORDINARY_ODDS = 20
_TELLING_ODDS, _PRECEDENCE = 20, 100
_AS_GOOD = 0.5
_REPAIRS = 3
_WITNESS_SHARE = 0.2
_RARE_ENOUGH = 300
_BREADTH_WEIGHT = 0.25
_LEAST_BREADTH_SCALE = 3


class Measures(NamedTuple):
    """Three ways to make a row's score from its cells' odds."""

    odds: Floats
    """The highest, so that no number of ordinary cells can average a wrong one away; or those
    against the row's breadth, if they are higher still."""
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
    weights: Annotated[Floats, Shape(len(Family), least=0)]
    """Of the odds of each family's checks."""
    breadth: Tail | None = None
    """Of the training rows' `Measures.breadth` above the least, once calibrated."""
    least_breadth: float = 0
    """It grows with the columns, and says nothing of how much the rows differ."""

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
        highest = np.ones((len(Family), cells.rows))
        for check in self.checks:
            parallel.checkpoint()
            np.maximum(highest[check.family], check.odds(cells), out=highest[check.family])
        # One check alone passes 10 in a tenth of the rows, and m independent ones pass 10·m.
        tries = np.maximum(np.quantile(highest, 0.9, axis=1) / 10, 1)
        weights = np.array([_WEIGHTS[family] for family in Family]) / tries
        breadths = self._measures(cells)[1]
        least = float(breadths.min())
        tail = Tail.of(breadths - least, _LEAST_BREADTH_SCALE)
        return self.model_copy(update={"weights": weights, "breadth": tail, "least_breadth": least})

    def measures(self, points: Points, twins: Mapping[int, Ints]) -> Measures:
        return Measures(*self.applied(self._measures, (3,), points, twins))

    def verdicts(self, cells: Cells, usual: Floats) -> Verdicts:
        """Which cells are to blame, given a `usual` value for each column.

        One wrong cell makes those that depend on it look wrong too. So each suspect is put right
        in turn, and the one that leaves the row likeliest takes the blame that the others lose.
        """
        first = self._judged(cells)
        now, blame, rows = first.blame, np.zeros_like(first.blame), np.arange(cells.rows)
        for _ in range(min(_REPAIRS, len(self.forms))):
            suspects = np.argsort(-now, axis=0, kind="stable")[:_SUSPECTS]
            suspects = np.take_along_axis(suspects, np.argsort(self._trust[suspects], axis=0), 0)
            repairs = self._repairs(cells, usual)
            left = [self._surprise(cells.with_values(at, repairs[at, rows])) for at in suspects]
            culprits = suspects[np.argmax(left <= np.min(left, axis=0) + _AS_GOOD, axis=0), rows]
            cells = cells.with_values(culprits, repairs[culprits, rows])
            # A repair may upset other cells, which is no fault of theirs.
            after = np.minimum(self._judged(cells).blame, now)
            own = now[culprits, rows]
            taken = (now - after).max(axis=0).clip(own, 2 * own)
            blame[culprits, rows] = np.maximum(blame[culprits, rows], taken)
            now = after
        return first._replace(blame=np.max([blame, now, _WITNESS_SHARE * first.blame], axis=0))

    def applied(
        self,
        work: Callable[[Cells], ArrayLike],
        shape: tuple[int, ...],
        points: Points,
        twins: Mapping[int, Ints],
    ) -> Floats:
        """What `work` gives for each row, which has this `shape`. The rows are the last axis."""
        result = np.empty((*shape, points.n))

        def work_on(block: Floats, rows: slice) -> None:
            own = {at: column[rows] for at, column in twins.items()}
            result[..., rows] = work(Cells(self.forms, block, own))

        points.map_blocks(work_on)
        return result

    def _measures(self, cells: Cells) -> Floats:
        odds = np.zeros(cells.rows)
        highest, alone = np.ones((2, *cells.values.shape))
        for check in self.checks:
            parallel.checkpoint()
            own = check.odds(cells)
            np.maximum(odds, own * self.weights[check.family], out=odds)
            best = (highest if check.family == Family.PEERS else alone)[check.column]
            np.maximum(best, own, out=best)
        breadth = total(np.log(np.maximum(highest, alone, out=highest)))
        if self.breadth:
            excess = np.maximum(breadth - self.least_breadth, 0)
            np.maximum(odds, self.breadth.odds(excess) * _BREADTH_WEIGHT, out=odds)
        return np.array([odds, breadth, -total(np.log(1 / alone + 1 / _RARE_ENOUGH))])

    @cached_property
    def _trust(self) -> Ints:
        """Of two cells that contradict each other, a number is taken to be wrong sooner than a
        category, and otherwise the later one, which more often follows from the earlier."""
        is_text = np.array([form.nature == "text" for form in self.forms])
        trust: Ints = len(is_text) * is_text - np.arange(len(is_text))
        return trust

    def _weighted(self, cells: Cells) -> Iterator[tuple[Check, Floats]]:
        for check in self.checks:
            parallel.checkpoint()
            yield check, check.odds(cells) * self.weights[check.family]

    def _surprise(self, cells: Cells) -> Floats:
        terms = (np.log1p(odds / _ORDINARY_ODDS) for _, odds in self._weighted(cells))
        return sum(terms, np.zeros(cells.rows))

    def _repairs(self, cells: Cells, usual: Floats) -> Floats:
        """For each cell, what the check with peers that it fails worst expects."""
        repairs = np.repeat(usual[:, None], cells.rows, axis=1)
        highest = np.zeros_like(repairs)
        for check, odds in self._weighted(cells):
            if check.family == Family.PEERS:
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
            least = self.weights[check.family]
            sums[at] += np.maximum(odds - least, 0)
            if check.family == Family.PEERS:  # Those who find it odd too say more than "usually".
                odds = np.where(odds > _TELLING_ODDS * least, _PRECEDENCE * odds, odds)
            odder = odds > highest[at]
            if check.family == Family.RULE:  # One that holds has nothing to say.
                odder &= odds > 2 * least
            if odder.any():
                highest[at, odder], places[at, odder] = odds[odder], place
                expected[at, odder] = check.expected(cells)[odder]
        return Verdicts(np.log1p(sums), places, expected)

    def _no_twins(self, rows: int) -> dict[int, Ints]:
        return dict.fromkeys(range(len(self.forms)), np.full(rows, -1))
