"""A step as a box. It paints its own ports and badge, so that a large process has few items."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from oddflow.engine.editing import placement
from oddflow.gui.canvas.box_look import BADGE_RADIUS, WIDTH, Look
from oddflow.gui.canvas.box_painting import BoxPainting
from oddflow.gui.canvas.diagram import Box, Socket

_PORT_REACH = 16  # how near the pointer must come


class BoxItem(QGraphicsItem):
    def __init__(self, box: Box) -> None:
        super().__init__()
        self.look = Look(box)
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)  # the view handles the mouse

    @property
    def box(self) -> Box:
        return self.look.box

    def show_as(self, **changes: Any) -> None:
        look = replace(self.look, **changes)
        if look != self.look:
            self.prepareGeometryChange()
            self.look = look
            self.update()

    def boundingRect(self) -> QRectF:
        return self.look.frame.adjusted(-_PORT_REACH, -BADGE_RADIUS - 2, _PORT_REACH, 6)

    def scene_frame(self) -> QRectF:
        return self.look.frame.translated(self.pos())

    def socket_position(self, socket: Socket) -> QPointF:
        return self.look.sockets[socket] + self.pos()

    def socket_at(self, point: QPointF, with_labels: bool = False) -> Socket | None:
        local = point - self.pos()
        inward = WIDTH / 4 if with_labels else _PORT_REACH
        for socket, centre in self.look.sockets.items():
            depth = (local.x() - centre.x()) * (-1 if socket.is_output else 1)
            level = abs(local.y() - centre.y()) <= placement.PORT_HEIGHT / 2
            if level and -_PORT_REACH <= depth <= inward:
                return socket
        return None

    def badge_position(self) -> QPointF:
        return self.pos() + self.look.frame.topRight()

    def has_badge_at(self, point: QPointF) -> bool:
        offset = point - self.badge_position()
        return bool(self.look.problems) and max(abs(offset.x()), abs(offset.y())) <= BADGE_RADIUS

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        BoxPainting(painter, self.look, self.isSelected()).paint()
