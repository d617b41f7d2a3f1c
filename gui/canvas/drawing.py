"""Colours and text fitting that the items of the canvas share."""

from functools import cache

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from oddflow.engine.ports import PortType
from oddflow.gui.kit import theme

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter
NO_PEN = Qt.PenStyle.NoPen
NO_BRUSH = Qt.BrushStyle.NoBrush
_SMALLEST_TEXT = 10
_MOST_SHRINKING = 0.75


def port_colour(kind: PortType) -> QColor:
    """Any other kind of table, such as a performance, shares one colour."""
    colours = theme.current()
    return colours.ports.get(kind.port_name, colours.ok)


def pen(colour: QColor, width: float, dashed: bool = False) -> QPen:
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return QPen(colour, width, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)


@cache
def font(pixels: int, bold: bool = False) -> QFont:
    """Sized in scene units and unhinted, so that text keeps its width at every zoom."""
    made = QFont()
    made.setPixelSize(pixels)
    made.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


def width_of(text: str, pixels: int, bold: bool = False) -> float:
    return QFontMetricsF(font(pixels, bold)).horizontalAdvance(text)


def draw_line(
    painter: QPainter,
    area: QRectF,
    text: str,
    colour: QColor,
    pixels: int,
    bold: bool = False,
    align: Qt.AlignmentFlag = LEFT,
) -> None:
    """One line that always fits: first it shrinks a little, then it ends in an ellipsis."""
    text = " ".join(text.split())
    smallest = max(_SMALLEST_TEXT, round(pixels * _MOST_SHRINKING))
    while pixels > smallest and width_of(text, pixels, bold) > area.width():
        pixels -= 1
    metrics = QFontMetricsF(font(pixels, bold))
    painter.setFont(font(pixels, bold))
    painter.setPen(colour)
    painter.drawText(
        area, align, metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 0.5)
    )


def draw_two_lines(
    painter: QPainter, area: QRectF, text: str, colour: QColor, pixels: int, wrapped_pixels: int
) -> None:
    """Like `draw_line`, but it takes a second line before it gives up any words."""
    words, count = text.split(), 1
    if len(words) < 2 or width_of(text, pixels) <= area.width():
        draw_line(painter, area, text, colour, pixels)
        return
    while count < len(words) and (
        width_of(" ".join(words[: count + 1]), wrapped_pixels) <= area.width()
    ):
        count += 1
    lines = [line for line in (words[:count], words[count:]) if line]
    height = min(1.25 * wrapped_pixels, area.height() / 2)
    for number, line in enumerate(lines):
        top = area.center().y() + (number - len(lines) / 2) * height
        row = QRectF(area.x(), top, area.width(), height)
        draw_line(painter, row, " ".join(line), colour, wrapped_pixels)
