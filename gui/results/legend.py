"""The marks of a plot and what they mean. Series differ in shape or dashes as well as colour."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QResizeEvent, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from oddflow.gui.kit import theme
from oddflow.gui.kit.icons import Ink
from oddflow.gui.kit.widgets import tooltip

_SYMBOL, _LINE, _GAP, _WIDEST_NAME = 10, 26, 5, 130
_SYMBOLS = ("o", "t1", "s", "d", "t", "star", "+", "x")
_DASHES = ((), (4, 2), (1.5, 1), (6, 2, 1, 2), (8, 3), (3, 0.8), (4, 2, 1, 2, 1, 2), (2.5, 4))


class Mark(NamedTuple):
    ink: Ink
    symbol: str = "o"
    """One of pyqtgraph's, or empty for a line."""
    dashes: tuple[float, ...] = ()
    """Lengths of ink and of gap by turns, in line widths."""
    width: float = 2

    def pen(self) -> QPen:
        made = QPen(self.ink(theme.current()), self.width, c=Qt.PenCapStyle.FlatCap)
        made.setCosmetic(True)
        made.setDashPattern(self.dashes)
        return made


def category(place: int) -> Ink:
    return lambda colours: colours.categories[place % len(colours.categories)]


def nth_points(place: int) -> Mark:
    """Once the colours run out, they come again with other shapes."""
    return Mark(category(place), _SYMBOLS[(place + place // len(_SYMBOLS)) % len(_SYMBOLS)])


def nth_line(place: int) -> Mark:
    return Mark(category(place), "", _DASHES[place % len(_DASHES)])


def nth_bars(place: int) -> Mark:
    return Mark(category(place), "s")


def guide_line(ink: Ink) -> Mark:
    return Mark(ink, "", (4, 4), width=1)


class Legend(QWidget):
    """Each mark with its name, on as many lines as that takes."""

    def __init__(self, entries: Mapping[str, Mark] | None = None) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.list(entries or {})

    def list(self, entries: Mapping[str, Mark]) -> None:
        self.entries = entries
        self.setToolTip(tooltip("\n".join(entries)))
        self._fit()
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(sum(map(self._width, self.entries)), self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def areas(self) -> Iterator[QRectF]:
        """Where each entry is."""
        left = top = 0
        for width in map(self._width, self.entries):
            if left and left + width > self.width():
                left, top = 0, top + self.fontMetrics().height()
            yield QRectF(left, top, width, self.fontMetrics().height())
            left += width

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for (name, mark), area in zip(self.entries.items(), self.areas(), strict=True):
                painter.setPen(theme.current().muted)
                words = area.adjusted(_swatch_width(mark) + _GAP, 0, 0, 0)
                painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, self._short(name))
                _paint_swatch(painter, mark, QPointF(area.left(), area.center().y()))

    def _fit(self) -> None:
        bottoms = (int(area.bottom()) for area in self.areas())
        self.setFixedHeight(max(bottoms, default=self.fontMetrics().height()))

    def _short(self, name: str) -> str:
        one_line = " ".join(name.split())
        return self.fontMetrics().elidedText(one_line, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME)

    def _width(self, name: str) -> int:
        words = self.fontMetrics().horizontalAdvance(self._short(name))
        return _swatch_width(self.entries[name]) + 3 * _GAP + words


def _swatch_width(mark: Mark) -> int:
    return _SYMBOL if mark.symbol else _LINE


def _paint_swatch(painter: QPainter, mark: Mark, left: QPointF) -> None:
    if mark.symbol:
        placing = QTransform(_SYMBOL, 0, 0, _SYMBOL, left.x() + _SYMBOL / 2, left.y())
        painter.fillPath(placing.map(Symbols[mark.symbol]), mark.ink(theme.current()))
    else:
        painter.setPen(mark.pen())
        painter.drawLine(left, left + QPointF(_LINE, 0))
