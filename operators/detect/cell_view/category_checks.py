"""The checks of a category: on its own, and among its peers."""

from functools import cached_property
from math import prod
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Shape
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import Cells
from oddflow.operators.detect.cell_view.groups import (
    By,
    grouped,
    nameless,
    ranged_axes,
    tallied,
    with_next_ranges,
)
from oddflow.operators.detect.cell_view.tails import NEVER, Tail, rare_odds

MOST_PAIRS = 2**20

_RARITY_WEIGHT = 0.5
_LEAST_SCALE = 0.5


class Common(Check, kind="detect_outlier_cells.common"):
    """A value is odd if few rows have values as rare. One of many small customers is not."""

    rows: int
    """Those with a value, which may be among the rare ones that `counts` leaves out."""
    counts: Annotated[Ints, Shape("categories", least=0)]

    @property
    def family(self) -> Family:
        return Family.RARITY

    def odds(self, cells: Cells) -> Floats:
        if cells.forms[self.column].bins:
            return self._odds.take(cells.codes(self.column))
        places = np.where(
            cells.values[self.column] < 0, len(self.counts), cells.values[self.column]
        )
        return self._odds.take(np.fmin(places, len(self.counts) + 1).astype(np.intp))

    @cached_property
    def _odds(self) -> Floats:
        """For each value, then for one never seen, then for a blank."""
        counts = np.append(self.counts, 0)
        masses = rarer_rows(counts[None])[0] + self.rows - self.counts.sum()
        ordered = np.sort(np.append(self.counts, self.rows))
        commoner = ordered[np.searchsorted(ordered[:-1], np.maximum(counts, 1), "right")]
        plain = np.maximum(self.rows / masses, 1)
        # At the end of a tail that thins out by degrees, a rare value breaks no rule.
        cliff = commoner / np.maximum(counts, NEVER)
        return np.append(np.minimum(rare_odds(masses, self.rows, _RARITY_WEIGHT), plain * cliff), 1)


class Combination(Check, kind="detect_outlier_cells.combination"):
    """A value is odd if it is rare among its peers, and much rarer there than in the whole table.

    The miss is min(1/√p, t/p) − 1, where the shares p of the peers and t of all rows have values
    as rare. Its tail is learned over all groups, so a dependency that holds everywhere else makes
    one exception odder.
    """

    by: By
    shape: tuple[int, ...]
    """How many codes each of `by` has, and then the column itself."""
    ranged: tuple[int, ...]
    """The places in `by` of the columns whose codes are ranges of numbers."""
    numeric: bool
    """The codes are numbers, whose rare ones are just the end of a tail."""
    pairs: Annotated[Ints, Shape("pairs", least=0)]
    """The places in that shape that occur."""
    counts: Annotated[Ints, Shape("pairs", least=1)]
    tail: Tail

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if prod(self.shape) > MOST_PAIRS:
            raise ValueError("a combination is too large")
        return self

    @classmethod
    def of(cls, cells: Cells, column: int, by: By) -> Self:
        groups, (codes, levels) = grouped(cells, by), outcomes(cells, column)
        shape = (*(cells.forms[at].levels for at in by), levels)
        ranged = ranged_axes(cells.forms, by)
        keys = groups.places * levels + codes
        named = ~np.isin(groups.places, nameless(cells.forms, by))
        pairs, counts = tallied(keys[named], groups.number * levels)
        numeric = cells.forms[column].nature == "number" and levels > 4
        misses = _lenient_misses(_dense(shape, pairs, counts), ranged, numeric).take(keys)
        return cls(
            column=column,
            by=by,
            shape=shape,
            ranged=ranged,
            numeric=numeric,
            pairs=pairs,
            counts=counts,
            tail=Tail.of(misses, _LEAST_SCALE),
        )

    @property
    def family(self) -> Family:
        return Family.PEERS

    @cached_property
    def table(self) -> Ints:
        """How many rows of each group have each code."""
        return _dense(self.shape, self.pairs, self.counts).reshape(-1, self.shape[-1])

    def odds(self, cells: Cells) -> Floats:
        codes, levels = outcomes(cells, self.column)
        return self._odds.take(grouped(cells, self.by).places * levels + codes)

    def usual_codes(self, cells: Cells) -> Ints:
        return self._modes.take(grouped(cells, self.by).places)

    def expected(self, cells: Cells) -> Floats:
        form, codes = cells.forms[self.column], self.usual_codes(cells)
        if form.categorical:
            values = form.bins.lows if form.bins else np.arange(form.common, dtype=np.float64)
            return np.append(values, [np.nan, np.nan]).take(codes)
        return super().expected(cells)

    @cached_property
    def _modes(self) -> Ints:
        modes: Ints = self.table.argmax(axis=1)
        return modes

    @cached_property
    def _odds(self) -> Floats:
        return self.tail.odds(
            _lenient_misses(self.table.reshape(self.shape), self.ranged, self.numeric)
        )


def outcomes(cells: Cells, column: int) -> tuple[Ints, int]:
    """The codes that a combination predicts, and their number. Of a measurement, it predicts
    only whether there is one."""
    form = cells.forms[column]
    if form.categorical:
        return cells.codes(column), form.levels
    return np.isnan(cells.values[column]).astype(np.int64), 2


def rarer_rows(counts: Ints) -> Floats:
    """For each count in a (groups, values) table, the sum of its group's that are no higher.

    A value never seen is as likely as the values seen once are together (Good 1953).
    """
    groups, values = counts.shape
    # Each group is lifted clear of the last, so that one search serves them all.
    lifts = (counts.max() + 2) * np.arange(groups)[:, None]
    ordered = np.sort(counts, axis=1)
    ends = np.searchsorted((ordered + lifts).ravel(), np.maximum(counts, 1) + lifts, side="right")
    sums = np.append(0, np.cumsum(ordered))
    masses: Floats = np.maximum(sums[ends] - sums[values * np.arange(groups)[:, None]], NEVER)
    return masses


def _dense(shape: tuple[int, ...], pairs: Ints, counts: Ints) -> Ints:
    table = np.zeros(shape, np.int64)
    table.flat[pairs] = counts
    return table


def _lenient_misses(table: Ints, ranged: tuple[int, ...], numeric: bool) -> Floats:
    wider = with_next_ranges(table, ranged, np.add)
    return np.minimum(_misses(table, numeric), _misses(wider, numeric)).ravel()


def _misses(table: Ints, numeric: bool) -> Floats:
    table = table.reshape(-1, table.shape[-1])
    sizes, totals = table.sum(axis=1, keepdims=True), table.sum(axis=0, keepdims=True)
    among_peers = sizes / rarer_rows(table)
    against_whole = among_peers * rarer_rows(totals) / max(totals.sum(), 1)
    # A value that few rows have is rare in any group, which tells only if the group is of one mind.
    modes = table.max(axis=1, keepdims=True)
    evidence = modes / np.maximum(sizes - modes, 1) + 1
    if not numeric:
        evidence = np.maximum(evidence, totals / np.maximum(table, 1))
    odds = np.minimum(np.minimum(among_peers, against_whole**2), evidence)
    misses: Floats = np.sqrt(np.maximum(odds, 1)) - 1
    return misses
