"""Layouts that the result views share."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QBoxLayout, QSplitter, QTabWidget, QWidget

from oddflow.gui.kit import widgets
from oddflow.gui.kit.widgets import Part


class Line(widgets.Elided):
    """A line whose tooltip holds what there is no room for."""

    cut = Qt.TextElideMode.ElideRight

    def say(self, text: str, kind: str | None = None) -> None:
        self.setText(" ".join(text.split()))
        self.setToolTip(widgets.tooltip(text))
        if kind is not None:
            widgets.set_kind(self, kind)


def write(
    painter: QPainter,
    area: QRectF,
    text: str,
    ink: QColor,
    side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> None:
    """One line, cut short where there is no room."""
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()))
    painter.setPen(ink)
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)


def bar(*parts: Part, grow: int | None = None, top: int = 6, bottom: int = 0) -> QBoxLayout:
    layout = widgets.row(*parts, grow=grow)
    layout.setContentsMargins(10, top, 10, bottom)
    return layout


def stack(*parts: Part, grow: int | None = None) -> QBoxLayout:
    return widgets.column(*parts, gap=0, grow=grow)


def captioned(caption: str, view: QWidget, *more: QWidget) -> QWidget:
    return widgets.panel(stack(bar(Line(caption, "heading"), None, *more, bottom=2), view, grow=1))


def tabs(pages: Mapping[str, QWidget]) -> QTabWidget:
    book = QTabWidget()
    for title, page in pages.items():
        book.addTab(page, title)
    return book


def side_by_side(*panes: tuple[QWidget, int]) -> QSplitter:
    """Each pane with its share of the width."""
    splitter = QSplitter()
    for pane, _ in panes:
        splitter.addWidget(pane)
    splitter.setSizes([1000 * share for _, share in panes])
    return splitter
