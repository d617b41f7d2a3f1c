"""A window onto the scene: its dotted ground, panning, zooming, and the picture of it all."""

import math
from pathlib import Path

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QGraphicsView

from oddflow.gui.canvas import drawing
from oddflow.gui.canvas.scene import Scene
from oddflow.gui.kit import icons, theme
from oddflow.gui.kit.pictures import save_picture

LEAST_ZOOM, MOST_ZOOM = 0.02, 3.0
ZOOM_STEP = 1.2
_MARGIN, _FIT_MARGIN = 24, 8
_READABLE_ZOOM = 0.5
_REACH = 10**6
_DOT_PITCH = 20
_DOTS_FROM_ZOOM = 0.6
_EXPORT_SCALE = 2
_MOST_EXPORT_PIXELS, _MOST_EXPORT_SIDE = 40e6, 30_000


class Viewport(QGraphicsView):
    zoomed = Signal(float)

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._scene = scene
        self.follows_size = False
        """It fits the process again whenever it is resized, until the user takes over."""
        self.setSceneRect(-_REACH, -_REACH, 2 * _REACH, 2 * _REACH)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setCacheMode(QGraphicsView.CacheModeFlag.CacheBackground)

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    def visible_area(self) -> QRectF:
        return self.mapToScene(self.viewport().rect()).boundingRect()

    def on_screen(self, point: QPointF) -> QPoint:
        return self.viewport().mapToGlobal(self.mapFromScene(point))

    def fit(self) -> None:
        area = self._scene.itemsBoundingRect()
        self._set_zoom(self._fitting_zoom(area))
        self.centerOn(area.center())
        self.follows_size = True

    def _fitting_zoom(self, area: QRectF) -> float:
        room = self.viewport().rect()
        across = (room.width() - 2 * _FIT_MARGIN) / max(area.width(), 1)
        return min(across, (room.height() - 2 * _FIT_MARGIN) / max(area.height(), 1), 1)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """`about` is the point of the widget that stays still; by default its middle."""
        anchor = self.viewport().rect().center() if about is None else about.toPoint()
        before = self.mapToScene(anchor)
        self._set_zoom(self.zoom * factor)
        self.pan_by(before - self.mapToScene(anchor))

    def pan_by(self, offset: QPointF) -> None:
        self.follows_size = False
        for bar, way in (
            (self.horizontalScrollBar(), offset.x()),
            (self.verticalScrollBar(), offset.y()),
        ):
            bar.setValue(bar.value() + round(way * self.zoom))

    def reveal(self, area: QRectF) -> None:
        """By showing the whole process while that can be read, and otherwise by panning, with
        no more zooming out than `area` needs."""
        if self.visible_area().contains(area):
            return
        whole, part = map(self._fitting_zoom, (self._scene.itemsBoundingRect(), area))
        self.follows_size = False
        if self.zoom <= 1 and whole >= _READABLE_ZOOM:
            self.fit()
        elif part < min(self.zoom, 1):
            self._set_zoom(part)
            self.centerOn(area.center())
        else:
            self.ensureVisible(area, _MARGIN, _MARGIN)

    def keep_in_sight(self) -> None:
        """Once the window or the layout has changed: all of the process, or else the selection."""
        if self.follows_size:
            self.fit()
        else:
            self.reveal_selection()

    def reveal_selection(self) -> None:
        area = QRectF()
        for item in self._scene.selected_cards():
            area |= item.scene_frame()
        if not area.isEmpty():
            self.reveal(area)

    def export_png(self, path: Path) -> None:
        """The whole process at twice its size, or as large as a picture can sensibly be.

        Raises `OddflowError` if the file cannot be written."""
        area = self._scene.itemsBoundingRect().adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
        scale = min(
            _EXPORT_SCALE,
            math.sqrt(_MOST_EXPORT_PIXELS / (area.width() * area.height())),
            _MOST_EXPORT_SIDE / max(area.width(), area.height()),
        )
        size = (area.size() * scale).toSize().expandedTo(QSize(1, 1))
        image = QImage(size, QImage.Format.Format_RGB32)
        image.fill(theme.current().background)
        selected = self._scene.selectedItems()
        with QPainter(image) as painter:
            self._scene.clearSelection()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._scene.render(painter, QRectF(image.rect()), area)
            for item in selected:
                item.setSelected(True)
        save_picture(image, path)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())
            return
        way = event.angleDelta() / 2 if event.pixelDelta().isNull() else event.pixelDelta()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not way.x():
            way = way.transposed()
        self.pan_by(QPointF(way) / -self.zoom)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.keep_in_sight()

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        colours = theme.current()
        painter.fillRect(rect, colours.background)
        if self.zoom < _DOTS_FROM_ZOOM:
            return
        # One dotted line for each row of dots is far quicker than a call for each dot.
        pen = drawing.pen(colours.border, 1.5)
        pen.setDashPattern([0.01, _DOT_PITCH / 1.5 - 0.01])
        painter.setPen(pen)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        left, top = (
            math.floor(edge / _DOT_PITCH) * _DOT_PITCH for edge in (rect.left(), rect.top())
        )
        for y in range(top, math.ceil(rect.bottom()) + 2, _DOT_PITCH):
            painter.drawLine(QPointF(left, y), QPointF(rect.right() + 2, y))

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        if self._scene.boxes or self._scene.notes:
            return
        colours, room = theme.current(), QRectF(self.viewport().rect())
        painter.save()
        painter.resetTransform()
        middle = room.center()
        icons.draw(painter, "flow", QRectF(middle.x() - 20, middle.y() - 62, 40, 40), colours.muted)
        line = QRectF(room.x() + 12, middle.y() - 12, room.width() - 24, 24)
        for words, colour, pixels, bold in (
            ("Drop a data file here to start", colours.text, 15, True),
            ("Or double-click and type an operator's name.", colours.muted, 13, False),
        ):
            drawing.draw_line(painter, line, words, colour, pixels, bold, drawing.CENTRE)
            line.translate(0, 26)
        painter.restore()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if not self._scene.boxes:
            self.viewport().update()  # the invitation stays in the middle

    def _set_zoom(self, zoom: float) -> None:
        zoom = min(max(zoom, LEAST_ZOOM), MOST_ZOOM)
        self.setTransform(QTransform.fromScale(zoom, zoom))
        self.zoomed.emit(zoom)
