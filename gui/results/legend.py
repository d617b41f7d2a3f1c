"""What the colours of a plot mean."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from oddflow.gui import theme
from oddflow.gui.icons import Ink
from oddflow.gui.widgets import tooltip

_SWATCH, _GAP, _WIDEST_NAME = 9, 5, 130


def category(place: int) -> Ink:
    return lambda colours: colours.categories[place % len(colours.categories)]


class Legend(QWidget):
    """A dot and a name for each colour, as many as there is room for."""

    def __init__(self, entries: Mapping[str, Ink] | None = None) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.list(entries or {})

    def list(self, entries: Mapping[str, Ink]) -> None:
        self.entries = entries
        self.setToolTip(tooltip("\n".join(entries)))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(sum(map(self._width, self.entries)), self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, left = theme.current(), 0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for name, ink in self.entries.items():
                area = QRectF(left, 0, self._width(name), self.height())
                painter.setPen(colours.muted)
                if area.right() > self.width():
                    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, "…")
                    break
                words = area.adjusted(_SWATCH + _GAP, 0, 0, 0)
                painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, self._short(name))
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(ink(colours))
                painter.drawEllipse(QRectF(left, (self.height() - _SWATCH) / 2, _SWATCH, _SWATCH))
                left += self._width(name)

    def _short(self, name: str) -> str:
        one_line = " ".join(name.split())
        return self.fontMetrics().elidedText(one_line, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME)

    def _width(self, name: str) -> int:
        return _SWATCH + 3 * _GAP + self.fontMetrics().horizontalAdvance(self._short(name))
