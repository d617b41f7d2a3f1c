"""Parallel coordinates: an upright axis for each column, and a line for each row."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.theme import faded
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.columns import (
    axis_of,
    between,
    listed_rows,
    measures,
    numbers_of,
    sample_of,
)
from oddflow.gui.results.legend import Legend, Mark
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.parts import Line, bar, stack, write
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags, read_scores, worst_rows
from oddflow.operators.scoring.wording import readable

_ORDINARY_LINES, _ODD_LINES, _SELECTED_LINES = 200, 40, 20
_AXIS_PIXELS, _FEWEST_AXES = 68, 4
_REACH_PIXELS = 8
_CENTRE = Qt.AlignmentFlag.AlignHCenter


class Lines(NamedTuple):
    names: list[str]
    axes: list[Axis]
    rows: Ints
    places: Floats
    """For each of `rows`, where it crosses each axis; NaN at a gap."""
    odd: int
    selected: int
    """`rows` ends with this many odd ones, and then this many selected ones."""

    @classmethod
    def of(cls, table: Table, names: list[str], listed: Bools | None, selected: Ints) -> "Lines":
        """The axes span every row, so that they hold still as the filter changes."""
        rows, odd, flags = listed_rows(table, listed), np.arange(0), read_flags(table)
        if table.schema.with_role("score"):
            suspects = rows if flags is None else rows[flags[rows]]
            most = min(_ODD_LINES, len(table) // 20 + 1) if flags is None else _ODD_LINES
            odd = suspects[worst_rows(read_scores(table)[suspects], most)]
        ordinary = np.setdiff1d(sample_of(rows, _ORDINARY_LINES), odd)
        drawn = np.concatenate([ordinary, odd, selected])
        axes, places = [], []
        for name in names:
            numbers = numbers_of(table[name])
            axes.append(axis_of(numbers))
            places.append(axes[-1].place(numbers[drawn]))
        return cls(names, axes, drawn, np.array(places).T, len(odd), len(selected))


class _Drawing(QWidget):
    clicked = Signal(object)
    """The row whose line was clicked, or None."""
    brushed = Signal(int, float, float)
    """The place of an axis, and the two places on it between which the pointer was dragged."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Lines | None = None
        self.blamed: list[str] = []
        self._drag: tuple[QPointF, QPointF] | None = None

    def point(self, axis: int, place: float) -> QPointF:
        assert self.lines
        line = self.fontMetrics().height()
        top, bottom = 2 * line + 12, self.height() - line - 6
        x = (axis + 0.5) * self.width() / len(self.lines.names)
        return QPointF(x, bottom + (top - bottom) * place)

    def paintEvent(self, event: QPaintEvent) -> None:
        if (lines := self.lines) is None:
            return
        colours, line = theme.current(), self.fontMetrics().height()
        x, y = self._pixels()
        first_odd = len(y) - lines.selected - lines.odd
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for heights, ink, width in (
                (y[:first_odd], faded(colours.categories[0], 0.2 if first_odd > 40 else 0.6), 1),
                (y[first_odd : first_odd + lines.odd], faded(colours.error, 0.9), 1),
                (y[first_odd + lines.odd :], colours.text, 2),
            ):
                _paint_lines(painter, x, heights, ink, width)
            pitch = self.width() / len(x)
            for at, (name, axis) in enumerate(zip(lines.names, lines.axes, strict=True)):
                painter.setPen(colours.muted)
                painter.drawLine(self.point(at, 0), self.point(at, 1))
                area = QRectF(at * pitch + 2, 6, pitch - 4, line)
                ink = colours.error if name in self.blamed else colours.text
                write(painter, area, name, ink, _CENTRE)
                for value, top in ((axis.high, line + 8), (axis.low, self.height() - line - 3)):
                    area.moveTop(top)
                    write(painter, area, readable(value, 3), colours.muted, _CENTRE)
            if self._drag:
                start, end = self._drag
                band = QRectF(x[self._axis_at(start)] - 8, start.y(), 16, end.y() - start.y())
                painter.fillRect(band.normalized(), faded(colours.accent, 0.35))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag = (event.position(), event.position()) if self.lines else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag = self._drag[0], event.position()
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        self.update()
        if drag is None or self.lines is None:
            return
        start, end = drag[0], event.position()
        if abs(end.y() - start.y()) < _REACH_PIXELS:
            self.clicked.emit(self._row_at(end))
        else:
            bottom, top = self.point(0, 0).y(), self.point(0, 1).y()
            places = sorted((point.y() - bottom) / (top - bottom) for point in (start, end))
            self.brushed.emit(self._axis_at(start), *places)

    def _pixels(self) -> tuple[list[float], Floats]:
        assert self.lines
        bottom, top = self.point(0, 0).y(), self.point(0, 1).y()
        x = [self.point(axis, 0).x() for axis in range(len(self.lines.names))]
        return x, bottom + (top - bottom) * self.lines.places

    def _axis_at(self, point: QPointF) -> int:
        return int(np.argmin(np.abs(np.array(self._pixels()[0]) - point.x())))

    def _row_at(self, point: QPointF) -> int | None:
        """Of the lines under the pointer, the one on top."""
        assert self.lines
        x, y = self._pixels()
        gaps = np.array([abs(np.interp(point.x(), x, own) - point.y()) for own in y[::-1]])
        gaps = np.maximum(np.nan_to_num(gaps, nan=np.inf), 2)
        if gaps.min(initial=np.inf) > _REACH_PIXELS:
            return None
        return int(self.lines.rows[::-1][np.argmin(gaps)])


def _paint_lines(painter: QPainter, x: list[float], y: Floats, ink: QColor, width: float) -> None:
    pen = QPen(ink, width)
    pen.setCosmetic(True)  # Qt's quick way to draw thin lines
    painter.setPen(pen)
    for axis in range(len(x) - 1):
        pairs = y[:, axis : axis + 2]
        whole = pairs[~np.isnan(pairs).any(axis=1)].tolist()
        if whole:
            painter.drawLines([QLineF(x[axis], left, x[axis + 1], right) for left, right in whole])


class ParallelCoordinates(LinkedView):
    title = "Parallel"
    place = 6

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and len(measures(value)) > 1

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.drawing, self.legend, self.note = _Drawing(), Legend(), Line(kind="muted")
        self.drawing.setToolTip("Click a line to find its row, or drag along an axis to filter.")
        foot = bar(self.legend, self.note, grow=0, top=2, bottom=5)
        self.setLayout(stack(self.drawing, foot, grow=0))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self.drawing.clicked.connect(self._click)
        self.drawing.brushed.connect(self._brush)

    def show_table(self) -> None:
        self._worker.abandon()
        self.drawing.lines = None
        self.drawing.update()

    def show_rows(self) -> None:
        """Of more columns than there is room for, those that explain the current row come first."""
        link, every = self.link, measures(self.link.table)
        self.drawing.blamed = [cause.column for cause in link.causes if cause.column in every]
        room = max(self.width() // _AXIS_PIXELS, _FEWEST_AXES)
        shown = list(dict.fromkeys([*self.drawing.blamed, *every]))[:room]
        names, selected = [name for name in every if name in shown], link.selected[:_SELECTED_LINES]
        self.note.setText(f"{room} of {len(every):,} columns" if room < len(every) else "")
        self._worker.start(partial(Lines.of, link.table, names, link.listed, selected))

    show_causes = show_rows  # which come with every selection

    def _show(self, lines: Lines) -> None:
        self.drawing.lines = lines
        odd = "outliers" if self.link.table.schema.with_role("outlier") else "oddest"
        marks = {
            "a sample": Mark(lambda colours: colours.categories[0], "", width=1),
            odd: Mark(lambda colours: colours.error, "", width=1),
            "selected": Mark(lambda colours: colours.text, ""),
        }
        drawn = zip(marks.items(), (True, lines.odd, lines.selected), strict=True)
        self.legend.list(dict(entry for entry, count in drawn if count))
        self.drawing.update()

    def _click(self, row: int | None) -> None:
        (self.link.narrow if row is None else self.link.pick).emit(row)

    def _brush(self, at: int, low: float, high: float) -> None:
        assert self.drawing.lines
        name, axis = self.drawing.lines.names[at], self.drawing.lines.axes[at]
        subset = between(self.link.table, name, axis, low, high)
        self.link.narrow.emit(subset if subset.rows.any() else None)
