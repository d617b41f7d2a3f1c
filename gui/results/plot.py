"""The one kind of plot: pyqtgraph in the theme's colours, over axes that run from 0 to 1."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from oddflow.engine.points import Floats
from oddflow.gui.kit import theme
from oddflow.gui.results.legend import Mark
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.wording import readable, verbatim

UNIT = Axis(0, 1)
_OVERHANG = 16
_REACH_PIXELS = 10
_FEW_RINGS = 30
Ticks = Sequence[tuple[float, str]]


class _Ruler(pg.AxisItem):  # type: ignore[misc]
    """Labels places with the values that an `Axis` puts there."""

    axis = UNIT

    def tickValues(self, start: float, end: float, pixels: float) -> list[tuple[int, list[float]]]:
        most = max(int(pixels // (70 if self.orientation == "bottom" else 32)), 3)
        ticks = self.axis.ticks(most, start, end)
        if len(ticks) < 2:  # one label gives no scale
            ticks = self.axis.ticks(most + 2, start, end)
        self._labels = {float(self.axis.place(tick)): readable(tick, 12) for tick in ticks}
        return [(1, list(self._labels))]

    def boundingRect(self) -> QRectF:
        """With room for the labels at the ends, which would otherwise be left out."""
        area: QRectF = super().boundingRect()
        return area.adjusted(-_OVERHANG, -_OVERHANG, _OVERHANG, _OVERHANG)

    def tickStrings(self, places: list[float], scale: float, spacing: float) -> list[str]:
        return [self._labels[place] for place in places]

    def drawPicture(self, painter: QPainter, spine: Any, lines: Any, labels: Any) -> None:
        faint = QPen(theme.current().hover, 0)
        super().drawPicture(painter, spine, [(faint, *ends) for _, *ends in lines], labels)


class PickingView(pg.ViewBox):  # type: ignore[misc]
    """The left button picks, and the others pan."""

    clicked = Signal(object)
    double_clicked = Signal()
    boxed = Signal(object)

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.double():
            self.double_clicked.emit()
        elif event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.mapToView(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if not any(self.mouseEnabled()):
            return
        start, end = self.mapToView(event.buttonDownPos()), self.mapToView(event.pos())
        if event.button() != Qt.MouseButton.LeftButton:
            self.translateBy(self.mapToView(event.lastPos()) - end)
        elif event.isFinish():
            self.rbScaleBox.hide()
            self.boxed.emit((sorted((start.x(), end.x())), sorted((start.y(), end.y()))))
        else:
            wash = QColor(theme.current().accent)
            self.rbScaleBox.setPen(pg.mkPen(wash))
            wash.setAlpha(40)
            self.rbScaleBox.setBrush(wash)
            self.updateScaleBox(event.buttonDownPos(), event.pos())


class Plot(pg.GraphicsView):  # type: ignore[misc]
    """Items are given in places, which keeps huge and tiny values away from Qt's arithmetic."""

    def __init__(self, view: pg.ViewBox | None = None) -> None:
        super().__init__()
        self.view = view or pg.ViewBox(enableMouse=False, enableMenu=False)
        self.x_axis = self.y_axis = UNIT
        self.ringed = pg.ScatterPlotItem(brush=None, antialias=True)
        self.ringed.setEnabled(False)
        self.ringed.setZValue(100)
        self._titles = ("", "")
        self._dressed: object = None
        self._draw: Callable[[], None] = lambda: None
        self._rulers = {side: _Ruler(side, linkView=self.view) for side in ("bottom", "left")}
        # A PlotItem would do this, but takes several times as long, building menus.
        frame = pg.GraphicsLayout()
        frame.addItem(self._rulers["left"], 0, 0)
        frame.addItem(self.view, 0, 1)
        frame.addItem(self._rulers["bottom"], 1, 1)
        frame.setContentsMargins(6, 8, 16, 4)
        frame.setSpacing(0)
        self.setCentralItem(frame)
        for ruler in self._rulers.values():
            ruler.enableAutoSIPrefix(False)
            ruler.setStyle(tickTextOffset=5)
            ruler.setGrid(255)
            ruler.setZValue(-1000)
        self.setAntialiasing(True)
        self.setMinimumSize(190, 90)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setBackground(theme.current().surface)
        theme.changed.connect(self.redraw)

    def sizeHint(self) -> QSize:
        return QSize(300, 200)

    def set_axes(self, x: Axis, y: Axis, x_title: str = "", y_title: str = "") -> None:
        self.x_axis, self.y_axis, self._titles = x, y, (x_title, y_title)
        for ruler, axis in zip(self._rulers.values(), (x, y), strict=True):
            ruler.axis = axis
            ruler.setTicks(None)
        self.show_all()

    def set_ticks(self, side: str, ticks: Ticks) -> None:
        """Labels of one's own, by place."""
        self._rulers[side].setTicks([list(ticks)])

    def show_all(self) -> None:
        self.view.setRange(xRange=(-0.02, 1.02), yRange=(-0.03, 1.04), padding=0)

    def draw(self, drawing: Callable[[], None]) -> None:
        """`drawing` adds the items, now and whenever the theme changes."""
        self._draw = drawing
        self.redraw()

    def redraw(self) -> None:
        colours = theme.current()
        if self._dressed != (colours.name, self._titles):  # labels are slow to lay out
            self._dressed = colours.name, self._titles
            self.setBackground(colours.surface)
            for ruler, title in zip(self._rulers.values(), self._titles, strict=True):
                ruler.setPen(colours.border)
                ruler.setTextPen(colours.muted)
                ruler.setLabel(escape(verbatim(title)[:40]) or None, color=colours.muted.name())
        self.view.clear()
        self._draw()

    def line(self, x: Floats, y: Floats, mark: Mark) -> None:
        places = self.x_axis.place(x), self.y_axis.place(y)
        curve = pg.PlotCurveItem(*places, pen=mark.pen(), antialias=True)
        self.view.addItem(curve)

    def bars(self, edges: Floats, heights: Floats, colour: QColor, gap: float = 0.12) -> None:
        """`edges` and `heights` are places."""
        left, right, shown = edges[:-1], edges[1:], heights > 0
        self.view.setYRange(0, 1.04, padding=0)  # bars stand on the axis
        inset = (right - left) * gap / 2
        if shown.any():
            sides = {"x0": (left + inset)[shown], "x1": (right - inset)[shown]}
            self.view.addItem(
                pg.BarGraphItem(**sides, height=heights[shown], brush=colour, pen=pg.mkPen(None))
            )

    def nearest(self, place: QPointF, x: Floats, y: Floats) -> int | None:
        """Which of these points is under the pointer; of several, the first."""
        width, height = self.view.viewPixelSize()
        gaps = np.hypot((x - place.x()) / width, (y - place.y()) / height)
        within = gaps.min(initial=np.inf) <= _REACH_PIXELS
        return int(np.argmin(np.maximum(gaps, 3))) if within else None

    def rings(self, x: Floats, y: Floats) -> None:
        """Mark the selected rows, in place of those before. `x` and `y` are places."""
        colours, known = theme.current(), ~np.isnan(x + y)
        few = known.sum() <= _FEW_RINGS
        outline = pg.mkPen(colours.text if few else colours.accent, width=1.5 if few else 1)
        self.ringed.setData(x[known], y[known], size=13 if few else 10, pen=outline)
        if self.ringed.scene() is None:
            self.view.addItem(self.ringed)

    def dots(self, x: Floats, y: Floats, mark: Mark, size: int, opacity: float = 1) -> None:
        """`x` and `y` are places."""
        colour = QColor(mark.ink(theme.current()))
        colour.setAlphaF(opacity)
        size += 2 * (mark.symbol not in ("o", "s"))  # pointed shapes look smaller
        item = pg.ScatterPlotItem(
            x, y, symbol=mark.symbol, size=size, pen=None, brush=colour, antialias=True
        )
        item.setEnabled(False)  # or it would take the clicks that are meant for the view
        self.view.addItem(item)
