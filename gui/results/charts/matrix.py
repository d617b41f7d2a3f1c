"""A square of shaded numbers, with a row and a column for each of some names."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from oddflow.engine.points import Floats
from oddflow.gui.kit import theme, widgets
from oddflow.gui.results.parts import write

_MARGIN = 10
_WIDEST, _TALLEST = 160, 100
_CENTRE = Qt.AlignmentFlag.AlignHCenter


class Matrix(QWidget):
    clicked = Signal(int, int)
    """The row and the column of a cell."""

    def __init__(self, form: str, told: Callable[[int, int], str]) -> None:
        """`form` writes a value, and `told` gives a cell's tooltip."""
        super().__init__()
        self._form, self._told = form, told
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.fill([], np.empty((0, 0)))

    def fill(self, names: list[str], values: Floats) -> None:
        """`values` run from -1 to 1."""
        self.names, self.values = names, values
        self.update()

    def cell(self, row: int, column: int) -> QRectF:
        metrics, count = self.fontMetrics(), len(self.names)
        longest = max(metrics.horizontalAdvance(f"{name}  {count}") for name in self.names)
        left, top = min(longest + 6, self.width() // 3) + _MARGIN, metrics.height() + 8
        width = min((self.width() - left - _MARGIN) / count, _WIDEST)
        height = min((self.height() - top - 4) / count, _TALLEST)
        return QRectF(left + column * width, top + row * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.names:
            return
        colours, metrics, first = theme.current(), self.fontMetrics(), self.cell(0, 0)
        width, height = first.width(), first.height()
        # Where names do not fit above the columns, numbers tie those to the rows.
        numbered = max(metrics.horizontalAdvance(name[:10]) for name in self.names) > width
        written = width > metrics.horizontalAdvance("-0.00") + 2 and height > metrics.height()
        with QPainter(self) as painter:
            for at, name in enumerate(self.names):
                side = QRectF(
                    _MARGIN, first.top() + at * height, first.left() - _MARGIN - 6, height
                )
                side.adjust(0, -4, 0, 4)
                words = f"{name}  {at + 1}" if numbered else name
                write(painter, side, words, colours.text, Qt.AlignmentFlag.AlignRight)
                above = QRectF(first.left() + at * width, 4, width - 1, first.top() - 6)
                write(painter, above, str(at + 1) if numbered else name, colours.muted, _CENTRE)
            for (row, column), value in np.ndenumerate(self.values):
                area = first.translated(column * width, row * height).adjusted(0, 0, -1, -1)
                if row == column or np.isnan(value):
                    painter.fillRect(area, colours.hover)
                    continue
                ink = colours.categories[0 if value > 0 else 5]
                painter.fillRect(area, theme.faded(ink, 0.04 + 0.56 * abs(value)))
                if written:
                    write(painter, area, self._form.format(value), colours.text, _CENTRE)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if found := self._cell_at(event.position()):
            self.clicked.emit(*found)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            found = self._cell_at(QPointF(event.pos()))
            words = widgets.tooltip(self._told(*found)) if found else ""
            QToolTip.showText(event.globalPos(), words, self)
            return True
        return super().event(event)

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if not self.names:
            return None
        first = self.cell(0, 0)
        row = int((point.y() - first.top()) // first.height())
        column = int((point.x() - first.left()) // first.width())
        return (
            (row, column) if 0 <= min(row, column) <= max(row, column) < len(self.names) else None
        )
