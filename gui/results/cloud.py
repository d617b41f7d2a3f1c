"""A table as points, and the few thousand of them worth drawing. This runs off the GUI thread."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_scores, without_gaps, worst_rows
from oddflow.operators.scoring.wording import readable, verbatim

SHADES = 9
_GROUPS = 7
_CELLS = 72
_ALWAYS_DRAWN = 300
_EVERY_ROW = slice(None)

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
    def of(cls, table: Table, x: str | None, y: str | None, colour: str | None) -> "Cloud":
        """An axis without a column shows the row number."""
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

    def drawn(self, window: Window) -> tuple[Ints, int]:
        """The rows to draw, oddest last, and how many the window holds.

        In a crowd, that is the oddest row of each small cell, so that no lone point is lost.
        """
        rows = inside = np.flatnonzero(self.within(window))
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


def _placed(table: Table, name: str | None) -> tuple[Axis, Floats]:
    values = np.arange(1.0, len(table) + 1)
    if name is not None:
        values = table[name].cast(pl.Float64).to_numpy()
        values = np.where(np.isfinite(values), values, np.nan)
    known = without_gaps(values)
    axis = Axis.of(known) if len(known) else Axis(0, 1)
    return axis, axis.place(values)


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
    groups = np.full(len(values), _GROUPS)
    for group, value in enumerate(commonest):
        groups[values.eq_missing(value).to_numpy()] = group
    names = dict(enumerate(map(verbatim, commonest)))
    return groups, names | ({_GROUPS: "other"} if (groups == _GROUPS).any() else {})
