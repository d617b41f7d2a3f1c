"""Colours and text fitting that the items of the canvas share."""

from collections.abc import Sequence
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


def width_of(text: str, pixels: int) -> float:
    return QFontMetricsF(font(pixels)).horizontalAdvance(text)


def draw_line(
    painter: QPainter,
    area: QRectF,
    text: str,
    colour: QColor,
    pixels: int,
    bold: bool = False,
    align: Qt.AlignmentFlag = LEFT,
) -> None:
    """One line, which ends in an ellipsis where it does not fit."""
    text = " ".join(text.split())
    metrics = QFontMetricsF(font(pixels, bold))
    painter.setFont(font(pixels, bold))
    painter.setPen(colour)
    painter.drawText(
        area,
        align | Qt.TextFlag.TextDontClip,
        metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 0.5),
    )


def wrapped(text: str, width: float, pixels: int) -> list[str]:
    """On two lines, if one is too short."""
    words, count = text.split(), 1
    while count < len(words) and width_of(" ".join(words[: count + 1]), pixels) <= width:
        count += 1
    return [" ".join(line) for line in (words[:count], words[count:]) if line]


def draw_lines(
    painter: QPainter, area: QRectF, lines: Sequence[str], colour: QColor, pixels: int
) -> None:
    height = min(1.25 * pixels, area.height() / 2)
    for number, line in enumerate(lines):
        top = area.center().y() + (number - len(lines) / 2) * height
        draw_line(painter, QRectF(area.x(), top, area.width(), height), line, colour, pixels)
