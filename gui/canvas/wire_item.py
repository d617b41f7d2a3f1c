"""A wire as a curve, which goes round the boxes that stand in its way."""

from collections.abc import Iterable

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPainterPath, QPainterPathStroker
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from oddflow.engine.editing.placement import BOX_WIDTH
from oddflow.engine.ports import PortType
from oddflow.gui.canvas.drawing import pen, port_colour
from oddflow.gui.kit import theme
from oddflow.gui.kit.theme import faded

_GRIP = 14
_CLEARANCE = 12
_LANE_WIDTH = 7
_TURN = 45
_SAMPLES = 24


class WireItem(QGraphicsItem):
    def __init__(self, kind: PortType) -> None:
        super().__init__()
        self.kind = kind
        self.lit = False
        """A box that is dropped now will be spliced in here."""
        self.loose = False
        """It is still being drawn."""
        self.path = QPainterPath()
        self._bounds = QRectF()
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setZValue(-1)

    def set_path(self, path: QPainterPath) -> None:
        if path != self.path:
            self.prepareGeometryChange()
            self.path = path
            self._bounds = path.controlPointRect().adjusted(-_GRIP, -_GRIP, _GRIP, _GRIP)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def shape(self) -> QPainterPath:
        stroker = QPainterPathStroker()
        stroker.setWidth(_GRIP)
        return stroker.createStroke(self.path)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        colour = port_colour(self.kind)
        if self.lit or self.isSelected():
            colour = theme.current().accent
            painter.strokePath(self.path, pen(faded(colour, 0.3), 12 if self.lit else 8))
        painter.strokePath(self.path, pen(colour, 2, dashed=self.loose))


def curve(start: QPointF, end: QPointF) -> QPainterPath:
    """Leaves an output to the right, and reaches an input from the left."""
    path = QPainterPath(start)
    _sweep(path, end)
    return path


def routed(start: QPointF, end: QPointF, boxes: Iterable[QRectF], lane: int) -> QPainterPath:
    """The plain curve if that is clear; otherwise by a level stretch beneath what blocks it.

    Wires from different ports take different `lane`s, so that they can be told apart.
    """
    direct, backwards = curve(start, end), end.x() < start.x()
    if not backwards and end.x() - start.x() <= BOX_WIDTH:
        return direct
    left, right = sorted((start.x(), end.x()))
    between = [box for box in boxes if box.right() > left + 1 and box.left() < right - 1]
    if backwards:
        y = _level_clear_of(between, min(start.y(), end.y())) + lane * _LANE_WIDTH
        out, back = QPointF(_TURN, 0), QPointF(-_TURN, 0)
        path = QPainterPath(start)
        path.cubicTo(start + out, QPointF(right, y) + out, QPointF(right, y))
        path.lineTo(left, y)
        path.cubicTo(QPointF(left, y) + back, end + back, end)
        return path
    points = [direct.pointAtPercent(step / _SAMPLES) for step in range(1, _SAMPLES)]
    near = [
        box for box in between if box.intersects(direct.controlPointRect().adjusted(0, -1, 0, 1))
    ]
    if not any(box.contains(point) for box in near for point in points):
        return direct
    y = _level_clear_of(between, min(start.y(), end.y())) + lane * _LANE_WIDTH
    path = QPainterPath(start)
    _sweep(path, QPointF(max(min(box.left() for box in between), left + _TURN), y))
    path.lineTo(min(max(box.right() for box in between), right - _TURN), y)
    _sweep(path, end)
    return path


def _level_clear_of(boxes: list[QRectF], y: float) -> float:
    for box in sorted(boxes, key=QRectF.top):
        if box.top() - _CLEARANCE < y < box.bottom() + _CLEARANCE:
            y = box.bottom() + _CLEARANCE
    return y


def _sweep(path: QPainterPath, end: QPointF) -> None:
    start = path.currentPosition()
    pull = QPointF(max(abs(end.x() - start.x()) / 2, min(abs(end.y() - start.y()) / 2, 36)), 0)
    path.cubicTo(start + pull, end - pull, end)
