"""Signals stacked on one time axis, which the pointer zooms and moves."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from oddflow.engine.points import Floats
from oddflow.gui.kit import theme
from oddflow.gui.kit.theme import faded
from oddflow.gui.results.parts import write
from oddflow.operators.scoring.series.chronicle import Span, Strip, unbroken
from oddflow.operators.scoring.series.time_axis import TimeAxis
from oddflow.operators.scoring.wording import readable, verbatim

REACH_PIXELS = 6
_LEFT, _RIGHT, _LEAST_LANE, _TICK_PIXELS = 58, 14, 62, 85
_ZOOM_A_NOTCH = 0.75
_FAR_PIXELS = 1e4  # Qt slows down on lines that run far out of sight


class Picture(NamedTuple):
    strips: list[Strip]
    """The scores last, if there are any."""
    listed: list[Strip]
    """The same of the rows that pass the filter; empty if all do."""
    shaded: list[Span]
    has_scores: bool
    clock: TimeAxis


class Lanes(QWidget):
    clicked = Signal(float)
    brushed = Signal(float, float)
    double_clicked = Signal()
    moved = Signal()
    """Another span is in sight. The picture stays, stretched to it, until a new one is given."""

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.whole: Span = (0, 1)
        self.span: Span = (0, 1)
        self.marked: list[float] = []
        self.blamed: list[str] = []
        self._drag: tuple[float, float] | None = None
        self.setMinimumSize(190, 110)

    @property
    def pixels(self) -> int:
        return max(self.width() - _LEFT - _RIGHT, 1)

    @property
    def room(self) -> int:
        """How many lanes fit."""
        return max(self.height() // _LEAST_LANE, 2)

    def x_of(self, times: Floats) -> Floats:
        places = (times - self.span[0]) / (self.span[1] - self.span[0])
        return np.clip(_LEFT + self.pixels * places, -_FAR_PIXELS, _FAR_PIXELS)

    def time_at(self, x: float) -> float:
        return self.span[0] + (x - _LEFT) / self.pixels * (self.span[1] - self.span[0])

    def look_at(self, start: float, end: float) -> None:
        """As near to this span as the series allows."""
        first, last = self.whole
        width = min(max(end - start, (last - first) * 1e-6, abs(last) * 1e-12), last - first)
        start = min(max(start, first), last - width)
        self.span = start, start + width
        self.update()
        self.moved.emit()

    def zoom(self, scale: float, about: float) -> None:
        self.look_at(*(about + (end - about) * scale for end in self.span))

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        shift = self.time_at(0) - self.time_at(turn.x() / 2)
        self.span = self.span[0] + shift, self.span[1] + shift
        self.zoom(_ZOOM_A_NOTCH ** (turn.y() / 120), self.time_at(event.position().x()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag = event.position().x(), event.position().x()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag is None:
            return
        (start, last), now = self._drag, event.position().x()
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._drag = start, now
            self.update()
        else:
            self._drag, shift = (now, now), self.time_at(last) - self.time_at(now)
            self.look_at(self.span[0] + shift, self.span[1] + shift)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        self.update()
        if drag and event.button() == Qt.MouseButton.LeftButton:
            left, right = sorted((drag[0], event.position().x()))
            if right - left < REACH_PIXELS:
                self.clicked.emit(self.time_at(left))
            else:
                self.brushed.emit(self.time_at(left), self.time_at(right))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (picture := self.picture) or not picture.strips:
            return
        colours, line = theme.current(), self.fontMetrics().height()
        field = QRectF(_LEFT, 4, self.pixels, self.height() - line - 10)
        with QPainter(self) as painter:
            self._paint_time(painter, field, picture.clock)
            painter.setClipRect(field)
            for left, right in self.x_of(np.array(picture.shaded)).tolist():
                area = QRectF(left - 2, 0, right - left + 4, self.height())
                painter.fillRect(area, faded(colours.error, 0.2))
            pitch = field.height() / len(picture.strips)
            for at in range(len(picture.strips)):
                lane = QRectF(_LEFT, field.top() + at * pitch + line, self.pixels, pitch - line - 3)
                self._paint_lane(painter, lane, picture, at)
            painter.setClipRect(field)
            painter.setPen(QPen(colours.text, 1, Qt.PenStyle.DashLine))
            for x in self.x_of(np.array(self.marked)).tolist():
                painter.drawLine(QLineF(x, 0, x, self.height()))
            if self._drag:
                area = QRectF(self._drag[0], 0, self._drag[1] - self._drag[0], self.height())
                painter.fillRect(area.normalized(), faded(colours.accent, 0.25))

    def _paint_time(self, painter: QPainter, field: QRectF, clock: TimeAxis) -> None:
        colours, line = theme.current(), self.fontMetrics().height()
        for time, label in clock.ticks(*self.span, max(self.pixels // _TICK_PIXELS, 2)):
            x = self.x_of(np.array(time)).item()
            painter.setPen(colours.hover)
            painter.drawLine(QLineF(x, field.top(), x, field.bottom()))
            area = QRectF(x - 60, field.bottom() + 3, 120, line)
            write(painter, area, label, colours.muted, Qt.AlignmentFlag.AlignHCenter)

    def _paint_lane(self, painter: QPainter, lane: QRectF, picture: Picture, at: int) -> None:
        strip, colours, line = picture.strips[at], theme.current(), self.fontMetrics().height()

        def y_of(values: Floats) -> Floats:
            heights: Floats = lane.bottom() - lane.height() * np.clip(
                strip.axis.place(values), 0, 1
            )
            return heights

        def draw(times: Floats, values: Floats, ink: QColor) -> None:
            painter.setPen(QPen(ink, 0))
            x, y = self.x_of(times), y_of(values)
            painter.drawPath(pg.arrayToQPath(x, y, connect="finite"))
            for part in unbroken(values):
                if part.stop - part.start <= 2:  # a row with no neighbour makes no line
                    painter.fillRect(QRectF(x[part.start] - 1, y[part.start] - 1, 3, 3), ink)

        painter.setClipping(False)
        painter.setPen(colours.border)
        painter.drawLine(lane.bottomLeft(), lane.bottomRight())
        ink = colours.error if strip.name in self.blamed else colours.text
        title = QRectF(_LEFT, lane.top() - line, self.pixels, line)
        write(painter, title, verbatim(strip.name), ink)
        ticks = strip.axis.ticks(max(int(lane.height() // (1.5 * line)), 2))
        for tick, y in zip(ticks, y_of(np.array(ticks)).tolist(), strict=True):
            area = QRectF(0, y - line / 2, _LEFT - 6, line)
            write(painter, area, readable(tick), colours.muted, Qt.AlignmentFlag.AlignRight)
        painter.setClipRect(lane.adjusted(0, -2, 0, 2))
        for times, edge in strip.band_outlines:
            outline = pg.arrayToQPath(self.x_of(times), y_of(edge))
            painter.fillPath(outline, faded(colours.muted, 0.22))
        is_score = picture.has_scores and at == len(picture.strips) - 1
        ink = colours.categories[is_score]
        # Smoothing thousands of upright strokes is slow, and changes nothing that one can see.
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(strip.times) < self.pixels / 2)
        draw(*strip.line, faded(ink, 0.3) if picture.listed else ink)
        if picture.listed:
            draw(*picture.listed[at].line, ink)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
