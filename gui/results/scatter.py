"""The scatter plot of any two columns."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QSizePolicy

from oddflow.engine.points import Ints
from oddflow.engine.schema import NUMERIC
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.keyboard import ARROWS, ENTER
from oddflow.gui.kit.widgets import set_kind
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.cloud import EVERYTHING, SHADES, Cloud, Window
from oddflow.gui.results.legend import Legend, Mark, nth_points
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.gui.results.plot import Plot

_FEW_RINGS, _MOST_RINGS = 30, 1000
_ON_TOP = 40
_REACH_PIXELS = 10
_SETTLE_MILLISECONDS = 120
_ZOOMS = {Qt.Key.Key_Plus: 0.5, Qt.Key.Key_Equal: 0.5, Qt.Key.Key_Minus: 2}
_HELP = (
    "Click a point to find its row, or drag a box round several.\n"
    "Scroll to zoom, drag with the right button to pan, and double-click to see all.\n"
    "Keys: arrows go from point to point, + and - zoom, Enter lists those in sight, F shows all."
)


class _Drawing(NamedTuple):
    cloud: Cloud
    rows: Ints
    in_window: int


class _PickingView(pg.ViewBox):  # type: ignore[misc]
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


class Scatter(QFrame):
    """Drawn only once it is looked at, and drawn in more detail after a zoom."""

    picked = Signal(int)
    """This row's point was clicked, or reached with an arrow."""
    boxed = Signal(object)
    """Which rows lie in the box that was drawn; None after a click on empty space."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Scatter plot")
        set_kind(self, "view")
        self._table: Table | None = None
        self.drawing: _Drawing | None = None
        self.marked: Ints = np.arange(0)
        self.rings = pg.ScatterPlotItem(brush=None, antialias=True)
        self.rings.setEnabled(False)
        self.rings.setZValue(100)
        self._due = False
        self.across, self.up, self.colour = choices = [QComboBox() for _ in range(3)]
        top = bar()
        for title, choice in zip(("x", "y", "Colour"), choices, strict=True):
            choice.setAccessibleName(title)
            choice.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            choice.setMinimumContentsLength(3)
            choice.activated.connect(self._place)
            top.addWidget(Line(title, "muted"))
            top.addWidget(choice, 2 if choice is self.colour else 3)
        view = _PickingView(enableMenu=False)
        view.setLimits(xMin=-0.5, xMax=1.5, yMin=-0.5, yMax=1.5, minXRange=1e-6, minYRange=1e-6)
        self.plot, self.legend, self.note = Plot(view), Legend(), Line(kind="muted")
        self.legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.plot.setToolTip(_HELP)
        self.note.setToolTip("Where rows crowd, only the oddest is drawn. Zoom in to see more.")
        key = bar(self.legend, self.note, grow=0, top=0, bottom=5)
        self.setLayout(stack(top, self.plot, key, grow=1))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._settled.timeout.connect(self._refine)
        view.sigRangeChangedManually.connect(self._moved)
        view.double_clicked.connect(self._zoom_out)
        view.clicked.connect(self._pick)
        view.boxed.connect(self._box)

    def scatter(self, table: Table) -> None:
        """Columns that were chosen stay chosen, if this table has them too."""
        self._table, self.drawing, self.marked = table, None, np.arange(0)
        self._worker.abandon()
        self.plot.draw(self._draw)
        numbers = [column for column in table.schema if column.kind in NUMERIC]
        regular = [c.name for c in numbers if c.role == "regular" and c.kind == "number"]
        scores = [column.name for column in table.schema.with_role("score")]
        first, second = [None, None, *(regular[:2] or scores)][-2:]
        groups = [
            c for role in ("outlier", "cluster", "label") for c in table.schema.with_role(role)
        ]
        groups += [c for c in table.schema if c.kind in ("text", "boolean") and c.role != "id"]
        colours = list(dict.fromkeys([*scores, *(c.name for c in groups if c.kind != "other")]))
        preferred = (n for n in colours if table.schema[n].role in ("score", "cluster", "label"))
        _offer(self.across, "Row number", [c.name for c in numbers], first)
        _offer(self.up, "Row number", [c.name for c in numbers], second)
        _offer(self.colour, "None", colours, next(preferred, None))
        self._place()

    def mark(self, rows: Ints) -> None:
        """Ring the rows that are selected in the grid."""
        self.marked = rows
        if self.drawing is None:
            return
        cloud, colours = self.drawing.cloud, theme.current()
        if len(rows) > _MOST_RINGS:
            selected = np.zeros(len(cloud.x), np.bool_)
            selected[rows] = True
            rows = self.drawing.rows[selected[self.drawing.rows]]
        rows = rows[~np.isnan(cloud.x[rows] + cloud.y[rows])]
        few = len(rows) <= _FEW_RINGS
        outline = pg.mkPen(colours.text if few else colours.accent, width=1.5 if few else 1)
        self.rings.setData(cloud.x[rows], cloud.y[rows], size=13 if few else 10, pen=outline)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._due:
            self._place()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if self.drawing is None:
            super().keyPressEvent(event)
        elif key in ARROWS:
            cloud, rows, _ = self.drawing
            way = ARROWS[key].x(), -ARROWS[key].y()
            if (row := cloud.next_point(rows, self._ringed(), way)) is not None:
                self.picked.emit(row)
        elif key in _ZOOMS:
            self._zoom_about_ring(_ZOOMS[key])
        elif key in ENTER:
            self._box(self.plot.view.viewRange())
        elif key in (Qt.Key.Key_F, Qt.Key.Key_Escape):
            self._zoom_out()
            self.boxed.emit(None)
        else:
            super().keyPressEvent(event)

    def _ringed(self) -> int | None:
        """The first selected row, if its point is in sight."""
        assert self.drawing
        first = self.marked[:1]
        seen = self.drawing.cloud.within(self.plot.view.viewRange(), first).any()
        return int(first[0]) if seen else None

    def _zoom_about_ring(self, scale: float) -> None:
        assert self.drawing
        cloud, row, view = self.drawing.cloud, self._ringed(), self.plot.view
        view.scaleBy((scale, scale))
        if row is not None:
            view.translateBy(QPointF(cloud.x[row], cloud.y[row]) - view.viewRect().center())
        self._refine()

    def _place(self) -> None:
        self._due = not self.isVisible()
        if self._table is not None and not self._due:
            chosen = (choice.currentData() for choice in (self.across, self.up, self.colour))
            build = partial(Cloud.of, self._table, *chosen)
            self.drawing = None
            self._worker.start(lambda: _thinned(build(), EVERYTHING))

    def _moved(self) -> None:
        self._settled.start()

    def _zoom_out(self) -> None:
        self.plot.show_all()
        self._refine()

    def _refine(self) -> None:
        if self.drawing:
            self._worker.start(partial(_thinned, self.drawing.cloud, self.plot.view.viewRange()))

    def _show(self, drawing: _Drawing) -> None:
        cloud, rows, in_window = drawing
        if self.drawing is None:
            self.plot.set_axes(cloud.x_axis, cloud.y_axis)
        self.drawing = drawing
        self.legend.list({name: _mark(cloud, tone) for tone, name in cloud.names.items()})
        self.note.setText("" if len(rows) == in_window else f"{len(rows):,} of {in_window:,}")
        self.plot.draw(self._draw)

    def _draw(self) -> None:
        if self.drawing is None:
            return
        cloud, rows, _ = self.drawing
        ranked = len(rows) and cloud.oddness[rows[0]] < cloud.oddness[rows[-1]]
        layers = np.split(rows, [-min(_ON_TOP, len(rows) // 20 + 1)]) if ranked else [rows]
        for layer, size, opacity in zip(layers, (6, 8), (0.7, 1), strict=False):
            for tone in np.unique(cloud.tones[layer]).tolist():
                some = layer[cloud.tones[layer] == tone]
                self.plot.dots(cloud.x[some], cloud.y[some], _mark(cloud, tone), size, opacity)
        self.plot.view.addItem(self.rings)
        self.mark(self.marked)

    def _pick(self, place: QPointF) -> None:
        if self.drawing is None:
            return
        cloud, rows = self.drawing.cloud, self.drawing.rows[::-1]
        width, height = self.plot.view.viewPixelSize()
        gaps = np.hypot((cloud.x[rows] - place.x()) / width, (cloud.y[rows] - place.y()) / height)
        if gaps.min(initial=np.inf) <= _REACH_PIXELS:
            # Of the points under the pointer, the one on top.
            self.picked.emit(int(rows[np.argmin(np.maximum(gaps, 3))]))
        else:
            self.boxed.emit(None)

    def _box(self, window: Window) -> None:
        if self.drawing:
            inside = self.drawing.cloud.within(window)
            self.boxed.emit(inside if inside.any() else None)


def _thinned(cloud: Cloud, window: Window) -> _Drawing:
    return _Drawing(cloud, *cloud.drawn(window))


def _offer(choice: QComboBox, nothing: str, names: list[str], default: str | None) -> None:
    chosen = choice.currentData() if choice.currentData() != choice.property("default") else None
    choice.setProperty("default", default)
    choice.clear()
    choice.addItem(nothing)
    for name in names:
        choice.addItem(name, name)
    chosen = chosen if chosen in names else default
    choice.setCurrentIndex(0 if chosen is None else names.index(chosen) + 1)


def _mark(cloud: Cloud, tone: int) -> Mark:
    return Mark(partial(_shade, tone / (SHADES - 1))) if cloud.graded else nth_points(tone)


def _shade(height: float, colours: theme.Theme) -> QColor:
    stops = np.linspace(0, 1, len(colours.scores))
    channels = np.array([colour.getRgb() for colour in colours.scores]).T
    return QColor(*(round(np.interp(height, stops, channel)) for channel in channels))
