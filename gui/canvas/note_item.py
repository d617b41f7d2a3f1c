"""A sticky note."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from oddflow.engine.process.document import Note
from oddflow.gui.canvas.drawing import font, pen
from oddflow.gui.kit import theme
from oddflow.gui.kit.theme import faded

TEXT_PIXELS = 12
_PADDING = 10
_GRIP = 16
_SMALLEST = QSizeF(80, 40)
_WRAPPED = Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap
_WRAPPED_ANYWHERE = Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWrapAnywhere


class NoteItem(QGraphicsItem):
    """It grows downwards when its text needs more room than its size gives."""

    def __init__(self) -> None:
        super().__init__()
        self.note, self.frame = Note(""), QRectF()
        self._wrapping = _WRAPPED
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self.setZValue(-2)

    def show_note(self, note: Note) -> None:
        self.prepareGeometryChange()
        self.note = note
        size = QSizeF(*note.size).expandedTo(_SMALLEST)
        room = QRectF(0, 0, size.width() - 2 * _PADDING, 0)
        metrics = QFontMetricsF(font(TEXT_PIXELS))
        too_wide = metrics.boundingRect(room, _WRAPPED, note.text).width() > room.width()
        self._wrapping = _WRAPPED_ANYWHERE if too_wide else _WRAPPED
        needed = metrics.boundingRect(room, self._wrapping, note.text).height() + 2 * _PADDING
        self.frame = QRectF(0, 0, size.width(), max(size.height(), needed))
        self.setPos(*note.at)
        self.update()

    def resize_to(self, corner: QPointF) -> None:
        offset = corner - self.pos()
        size = QSizeF(offset.x(), offset.y()).expandedTo(_SMALLEST)
        self.show_note(replace(self.note, size=(size.width(), size.height())))

    def scene_frame(self) -> QRectF:
        return self.frame.translated(self.pos())

    def has_grip_at(self, point: QPointF) -> bool:
        offset = self.scene_frame().bottomRight() - point
        return max(offset.x(), offset.y()) <= _GRIP

    def boundingRect(self) -> QRectF:
        return self.frame.adjusted(-2, -2, 2, 2)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        colours, selected = theme.current(), self.isSelected()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(colours.note)
        painter.setPen(pen(colours.accent, 2) if selected else pen(faded(colours.warning, 0.3), 1))
        painter.drawRoundedRect(self.frame, 6, 6)
        painter.setPen(pen(faded(colours.warning, 0.5), 1))
        corner = self.frame.bottomRight() - QPointF(4, 4)
        for length in (4, 8):
            painter.drawLine(corner - QPointF(length, 0), corner - QPointF(0, length))
        painter.setFont(font(TEXT_PIXELS))
        painter.setPen(colours.text)
        area = self.frame.adjusted(_PADDING, _PADDING, -_PADDING, 0)
        painter.drawText(area, self._wrapping, self.note.text)
