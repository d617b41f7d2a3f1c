"""A table as points, and the few thousand of them worth drawing. This runs off the GUI thread."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.table import Table
from oddflow.gui.results.charts.columns import (
    axis_of,
    measures,
    numbers_of,
    rank_correlations,
    sample_of,
    spread_of,
)
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_scores, without_gaps, worst_rows
from oddflow.operators.scoring.wording import readable, verbatim

SHADES = 9
_GROUPS = 15
_SAMPLE = 5000
_MOST_PROJECTED = 200
_CELLS = 72
_ALWAYS_DRAWN = 300
_EVERY_ROW = slice(None)

Along = str | int | None
"""What an axis shows: a column, a component of the projection (0 or 1), or the row number."""
Window = tuple[tuple[float, float], tuple[float, float]]
"""From and to, across and then up, in places."""
EVERYTHING: Window = ((0, 1), (0, 1))


class Cloud(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    x: Floats
    y: Floats
    """Places, with NaN for a row that has no value."""
    oddness: Floats
    """The scores, with -inf where there is none."""
    tones: Ints
    """Each row's shade of the score scale, or its group."""
    names: dict[int, str]
    """What some of the tones stand for."""
    graded: bool
    """The tones are shades."""

    @classmethod
    def of(cls, table: Table, x: Along, y: Along, colour: str | None) -> "Cloud":
        (x_axis, across), (y_axis, up) = _placed(table, x), _placed(table, y)
        scored = table.schema.with_role("score")
        scores = read_scores(table) if scored else np.zeros(len(table))
        graded = bool(scored) and colour == scored[0].name
        tones, names = np.zeros(len(table), np.int64), dict[int, str]()
        if graded:
            tones, names = _shades(scores)
        elif colour is not None:
            tones, names = _groups(table[colour])
        oddness = np.where(np.isnan(scores), -np.inf, scores)
        return cls(x_axis, y_axis, across, up, oddness, tones, names, graded)

    def within(self, window: Window, rows: Ints | slice = _EVERY_ROW) -> Bools:
        ((left, right), (bottom, top)), x, y = window, self.x[rows], self.y[rows]
        return (x >= left) & (x <= right) & (y >= bottom) & (y <= top)

    def next_point(self, rows: Ints, start: int | None, way: tuple[float, float]) -> int | None:
        """The nearest of `rows` that way, straight ahead by choice. With no `start`, the last."""
        if start is None:
            return int(rows[-1]) if len(rows) else None
        across, up = self.x[rows] - self.x[start], self.y[rows] - self.y[start]
        ahead, aside = across * way[0] + up * way[1], np.abs(across * way[1] + up * way[0])
        costs = np.where(ahead > 0, ahead + 2 * aside, np.inf)
        return int(rows[np.argmin(costs)]) if np.isfinite(costs).any() else None

    def drawn(self, window: Window, among: Bools | None = None) -> tuple[Ints, int]:
        """The rows to draw, oddest last, and how many the window holds.

        In a crowd, that is the oddest row of each small cell, so that no lone point is lost.
        """
        seen = self.within(window)
        rows = inside = np.flatnonzero(seen if among is None else seen & among)
        if len(rows) > _CELLS**2:
            cells = np.zeros(len(rows), np.int64)
            for places, (start, end) in zip((self.x, self.y), window, strict=True):
                along = (places[rows] - start) * (_CELLS / (end - start))
                cells = cells * _CELLS + np.minimum(along.astype(np.int64), _CELLS - 1)
            oddness, oddest = self.oddness[rows], np.full(_CELLS**2, -np.inf)
            np.maximum.at(oddest, cells, oddness)
            wins, winners = oddness == oddest[cells], np.full(_CELLS**2, -1)
            winners[cells[wins]] = rows[wins]
            rows = np.union1d(winners[winners >= 0], rows[worst_rows(oddness, _ALWAYS_DRAWN)])
        return rows[np.argsort(self.oddness[rows], kind="stable")], len(inside)


def telling_pair(table: Table, blamed: list[str]) -> tuple[str, str] | None:
    """Across and up: the two columns that weigh most, or the only one and its closest follower."""
    every = measures(table)
    blamed = [name for name in blamed if name in every]
    if not blamed or len(every) < 2:
        return None
    if len(blamed) > 1:
        return blamed[1], blamed[0]
    others = [name for name in every if name != blamed[0]][:_MOST_PROJECTED]
    rows = sample_of(np.arange(len(table)), _SAMPLE)
    strengths = np.nan_to_num(np.abs(rank_correlations(table, [*blamed, *others], rows)[0, 1:]))
    return others[int(np.argmax(strengths))], blamed[0]


def _placed(table: Table, along: Along) -> tuple[Axis, Floats]:
    if along is None:
        values = np.arange(1.0, len(table) + 1)
    else:
        values = numbers_of(table[along]) if isinstance(along, str) else _component(table, along)
    axis = axis_of(values)
    return axis, axis.place(values)


def _component(table: Table, number: int) -> Floats:
    """A principal component of all the columns. Each is put on one scale with its tails drawn in
    (asinh), or a single far value would claim an axis for itself. A gap counts as usual."""
    rows, names = sample_of(np.arange(len(table)), _SAMPLE), measures(table)[:_MOST_PROJECTED]

    def tamed(name: str, some: Ints | slice) -> Floats:
        numbers = numbers_of(table[name])
        known = without_gaps(numbers[rows])
        middle = np.quantile(known, 0.5, method="nearest") if len(known) else 0
        with np.errstate(over="ignore"):
            return np.arcsinh(np.nan_to_num((numbers[some] - middle) / spread_of(known)))

    values = np.zeros(len(table))
    if len(rows) > 1:
        sample = np.array([tamed(name, rows) for name in names])
        direction = np.linalg.eigh(np.cov(sample))[1][:, -1 - number]
        for name, weight in zip(names, direction, strict=True):
            values += weight * tamed(name, _EVERY_ROW)
    return values


def _shades(scores: Floats) -> tuple[Ints, dict[int, str]]:
    """The ordinary half of the rows shares the faintest shade."""
    known = without_gaps(scores)
    if not len(known):
        return np.zeros(len(scores), np.int64), {}
    axis, middle = Axis.of(known), float(np.quantile(known, 0.5, method="nearest"))
    start = float(axis.place(middle))
    height = np.nan_to_num((axis.place(scores) - start) / max(1 - start, 1e-9))
    shades = np.clip(np.round(height * (SHADES - 1)), 0, SHADES - 1).astype(np.int64)
    values = {s: axis.value(start + (1 - start) * s / (SHADES - 1)) for s in range(0, SHADES, 2)}
    return shades, {shade: readable(value, 3) for shade, value in values.items()}


def _groups(values: pl.Series) -> tuple[Ints, dict[int, str]]:
    """The commonest values, in their own order, and one group for the rest."""
    counts = values.drop_nulls().alias("value").value_counts()
    commonest = counts.sort("count", "value", descending=[True, False])["value"][:_GROUPS].sort()
    if not commonest.dtype.is_numeric():  # cluster_2 before cluster_10
        commonest = commonest.gather(
            sorted(range(len(commonest)), key=lambda at: _padded(commonest[at]))
        )
    groups = np.full(len(values), len(commonest))
    for group, value in enumerate(commonest):
        groups[values.eq_missing(value).to_numpy()] = group
    names = dict(enumerate(map(verbatim, commonest)))
    return groups, names | ({len(names): "other"} if (groups == len(names)).any() else {})


def _padded(value: object) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), verbatim(value))
