"""Box plots of one column, for each value of another."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.choice import Choice, choices_bar
from oddflow.gui.results.charts.columns import (
    axis_of,
    categories,
    holding,
    measures,
    numbers_of,
    sample_of,
)
from oddflow.gui.results.legend import Mark
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.gui.results.plot import UNIT, PickingView, Plot
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags
from oddflow.operators.scoring.wording import verbatim

_MOST_BOXES = 12
_MOST_DOTS, _MOST_RINGS = 1500, 200
_FENCE = 1.5  # Tukey's, in interquartile ranges
_HEIGHT = 0.55
_LINE_PIXELS = 20


class Box(NamedTuple):
    value: object
    rows: int
    marks: Floats
    """The lower whisker, the three quartiles and the upper whisker."""


class Boxes(NamedTuple):
    category: str | None
    axis: Axis
    boxes: list[Box]
    others: int
    """How many more values the category has."""
    x: Floats
    y: Floats
    """Each row's places; NaN if it is in no box."""
    far: Ints
    flagged: Ints
    """The rows that are drawn as points."""

    @classmethod
    def of(
        cls,
        table: Table,
        listed: Bools | None,
        measure: str,
        category: str | None,
        row: int | None = None,
        most: int = _MOST_BOXES,
    ) -> "Boxes":
        """The commonest values get a box, and so does that of `row`."""
        numbers = numbers_of(table[measure])
        known = ~np.isnan(numbers) if listed is None else listed & ~np.isnan(numbers)
        groups = table[category] if category else pl.repeat("All rows", len(table), eager=True)
        counts = groups.filter(known).alias("value").value_counts()
        values = counts.sort("count", "value", descending=[True, False])["value"][:most].to_list()
        if row is not None and known[row] and groups[row] not in values:
            values[-1] = groups[row]
        y, far, boxes = np.full(len(table), np.nan), np.zeros(len(table), np.bool_), []
        for place, value in enumerate(values):
            rows = np.flatnonzero(known & groups.eq_missing(value).to_numpy())
            own = numbers[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                low, _, high = quartiles = np.quantile(own, [0.25, 0.5, 0.75])
                reach = _FENCE * (high - low)
                far[rows] = (own < low - reach) | (own > high + reach)
            near = np.append(own[~far[rows]], quartiles)  # no whisker ends inside its box
            boxes.append(Box(value, len(rows), np.array([near.min(), *quartiles, near.max()])))
            y[rows] = 1 - (place + 0.5) / len(values)
        axis, flags = axis_of(numbers[~np.isnan(y)]), read_flags(table)
        flagged = np.zeros(len(table), np.bool_) if flags is None else flags & ~np.isnan(y)
        x = axis.place(numbers)
        dots = (_thinned(np.flatnonzero(rows), x, y) for rows in (far & ~flagged, flagged))
        return cls(category, axis, boxes, len(counts) - len(values), x, y, *dots)


def _thinned(rows: Ints, x: Floats, y: Floats) -> Ints:
    """One of the points that would cover each other."""
    cells = np.round(x[rows] * 200) * 1000 + np.round(y[rows] * 100)
    return sample_of(rows[np.unique(cells, return_index=True)[1]], _MOST_DOTS)


class BoxPlots(LinkedView):
    title = "Boxes"
    place = 5

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and bool(measures(value))

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.drawn: Boxes | None = None
        self._asked: object = None
        self.measure, self.category = Choice("Of"), Choice("by")
        view = PickingView(enableMouse=False, enableMenu=False)
        self.plot, self.note = Plot(view), Line(kind="muted")
        self.plot.setToolTip("Click a point to find its row, or a box to list its rows.")
        foot = bar(self.note, grow=0, top=0, bottom=5)
        self.setLayout(stack(choices_bar(self.measure, self.category), self.plot, foot, grow=1))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        for choice in (self.measure, self.category):
            choice.activated.connect(self.show_rows)
        view.clicked.connect(self._click)

    def show_table(self) -> None:
        table, self.drawn = self.link.table, None
        self._worker.abandon()
        self.plot.draw(self._draw)
        numbers = [*measures(table), *(column.name for column in table.schema.with_role("score"))]
        self.measure.offer(numbers, numbers[0])
        self.category.offer(categories(table), next(iter(categories(table)), None), {"None": None})

    def show_rows(self) -> None:
        link, self._asked = self.link, self._wanted()
        most = min(max((self.height() - 110) // _LINE_PIXELS, 3), _MOST_BOXES)
        self._worker.start(
            partial(Boxes.of, link.table, link.listed, *self._wanted(), link.current, most)
        )

    def show_selection(self) -> None:
        self.plot.draw(self._draw)

    def show_causes(self) -> None:
        table, causes, row = self.link.table, self.link.causes, self.link.current
        blamed = [cause.column for cause in causes]
        compared = [condition.column for cause in causes for condition in cause.peers]
        _suggest(self.measure, blamed, measures(table))
        _suggest(self.category, [*compared, *blamed], categories(table))
        unseen = self.drawn is None or (row is not None and np.isnan(self.drawn.y[row]))
        if unseen or self._asked != self._wanted():
            self.show_rows()

    def _wanted(self) -> tuple[str, str | None]:
        return self.measure.currentData(), self.category.currentData()

    def _show(self, drawn: Boxes) -> None:
        self.drawn = drawn
        self.plot.set_axes(drawn.axis, UNIT)
        names = (
            f"{self.fontMetrics().elidedText(_name(box), Qt.TextElideMode.ElideRight, 130)}"
            f" ({box.rows:,})"
            for box in drawn.boxes
        )
        self.plot.set_ticks("left", list(zip(self._levels(), names, strict=True)))
        more = f" {drawn.others:,} rarer values are left out." if drawn.others else ""
        self.note.say(f"A box holds the middle half of its rows.{more}")
        self.plot.draw(self._draw)

    def _levels(self) -> Floats:
        count = len(self.drawn.boxes) if self.drawn else 0
        return 1 - (np.arange(count) + 0.5) / max(count, 1)

    def _draw(self) -> None:
        if not (self.drawn and self.drawn.boxes):
            return
        drawn, colours, levels = self.drawn, theme.current(), self._levels()
        marks = drawn.axis.place(np.array([box.marks for box in drawn.boxes])).T
        half, ink = _HEIGHT / 2 / max(len(levels), 3), colours.categories[0]
        sides = {"x0": marks[1], "x1": marks[3], "y0": levels - half, "y1": levels + half}
        self.plot.view.addItem(pg.BarGraphItem(**sides, brush=theme.faded(ink, 0.25), pen=ink))
        for x, y, width in (
            ((marks[0], marks[1]), (levels, levels), 1),
            ((marks[3], marks[4]), (levels, levels), 1),
            ((marks[2], marks[2]), (levels - half, levels + half), 2.5),
        ):
            ends, pen = (np.ravel(x, "F"), np.ravel(y, "F")), pg.mkPen(ink, width=width)
            self.plot.view.addItem(pg.PlotCurveItem(*ends, connect="pairs", pen=pen))
        for rows, mark, size, opacity in (
            (drawn.far, Mark(lambda colours: colours.categories[0]), 5, 0.6),
            (drawn.flagged, Mark(lambda colours: colours.error, "d"), 9, 1),
        ):
            self.plot.dots(drawn.x[rows], drawn.y[rows], mark, size, opacity)
        ringed = self.link.selected[:_MOST_RINGS]
        self.plot.rings(drawn.x[ringed], drawn.y[ringed])

    def _click(self, place: QPointF) -> None:
        if not (drawn := self.drawn) or not drawn.boxes:
            return
        rows = np.concatenate([drawn.flagged, drawn.far])
        if (near := self.plot.nearest(place, drawn.x[rows], drawn.y[rows])) is not None:
            self.link.pick.emit(int(rows[near]))
        elif drawn.category is None or len(drawn.boxes) == 1:
            self.link.narrow.emit(None)
        else:
            box = drawn.boxes[int(np.argmin(np.abs(self._levels() - place.y())))]
            self.link.narrow.emit(holding(self.link.table, drawn.category, box.value))


def _name(box: Box) -> str:
    return " ".join(verbatim(box.value).split()) or "missing"


def _suggest(choice: Choice, wanted: Sequence[str], offered: Sequence[str]) -> None:
    if not choice.is_fixed and (name := next((n for n in wanted if n in offered), None)):
        choice.choose(name)
