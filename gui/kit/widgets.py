"""Small parts that the panels share. Whatever text they are given is shown as text."""

import html
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from oddflow.gui.kit import icons

GAP = 8
MARGIN = 12


def tooltip(text: str) -> str:
    """Qt takes a tooltip for HTML if it looks like it, and wraps only HTML."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def caption(text: str) -> str:
    """For a button or a menu, where a single & would mark a shortcut."""
    return text.replace("&", "&&")


def short_caption(widget: QWidget, text: str, width: int) -> str:
    return caption(widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, width))


def plain(message: str) -> str:
    """Without the backticks that mark our own names on the command line."""
    return re.sub("`([^`]+)`", r"\1", message)


def sentence(message: str) -> str:
    """A problem's message, which is written to follow a colon, on its own. A name at its start,
    such as k-Means or oddflow, keeps its case."""
    word = message.partition(" ")[0]
    return message[0].upper() + message[1:] if word.isalpha() and word != "oddflow" else message


def files_in(dragged: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in dragged.urls() if url.isLocalFile()]


def set_kind(widget: QWidget, kind: str) -> None:
    """Choose one of the variants in the style sheet."""
    if widget.property("kind") != kind:
        widget.setProperty("kind", kind)
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().polish(widget)


def label(text: str = "", kind: str = "", scale: float = 1, wrap: bool = True) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    set_kind(made, kind)
    if wrap:
        made.setMinimumWidth(1)  # or a long path would widen its panel
    if scale != 1:
        font = made.font()
        font.setPointSizeF(font.pointSizeF() * scale)
        made.setFont(font)
    return made


class Elided(QLabel):
    """One line, cut short where there is no room."""

    cut = Qt.TextElideMode.ElideMiddle

    def __init__(self, text: str = "", kind: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        set_kind(self, kind)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), self.cut, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Picture(QWidget):
    """An icon that is no button."""

    def __init__(self, icon: QIcon, side: int = 16) -> None:
        super().__init__()
        self._icon = icon
        self.setFixedSize(side, side)

    def set_icon(self, icon: QIcon) -> None:
        self._icon = icon
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


def button(text: str, clicked: Callable[[], object], kind: str = "") -> QPushButton:
    made = QPushButton(caption(text), autoDefault=True)  # so that Enter presses it too
    set_kind(made, kind)
    made.clicked.connect(lambda: clicked())
    return made


def icon_button(icon: str, purpose: str, clicked: Callable[[], object]) -> QToolButton:
    made = QToolButton()
    made.setIcon(icons.muted_icon(icon))
    made.setIconSize(QSize(14, 14))
    made.setToolTip(tooltip(purpose))
    made.setAccessibleName(purpose)
    made.clicked.connect(lambda: clicked())
    return made


def search_field(prompt: str) -> QLineEdit:
    made = QLineEdit(placeholderText=prompt, clearButtonEnabled=True)
    made.setAccessibleName(prompt)
    made.addAction(icons.muted_icon("search"), QLineEdit.ActionPosition.LeadingPosition)
    return made


def passing_menu(parent: QWidget) -> QMenu:
    """One that is made for one use, and deleted when it closes."""
    made = QMenu(parent)
    made.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return made


def keep_room(widget: QWidget) -> None:
    """Its neighbours stay where they are when it is hidden."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)


def rule() -> QFrame:
    line = QFrame()
    set_kind(line, "rule")
    return line


Part = QWidget | QLayout | None
"""None stands for stretch."""


def row(*parts: Part, gap: int = GAP, margin: int = 0, grow: int | None = None) -> QBoxLayout:
    """`grow` is the place of the part that takes the spare room."""
    return _filled(QHBoxLayout(), parts, gap, margin, grow)


def column(*parts: Part, gap: int = GAP, margin: int = 0, grow: int | None = None) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, gap, margin, grow)


def panel(layout: QLayout, kind: str = "panel") -> QFrame:
    made = QFrame()
    made.setLayout(layout)
    set_kind(made, kind)
    return made


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    return area


def discard(widget: QWidget) -> None:
    """Safe even from within one of the widget's own signals."""
    widget.blockSignals(True)
    widget.hide()
    widget.deleteLater()


def empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            discard(widget)


def _filled(
    layout: QBoxLayout, parts: tuple[Part, ...], gap: int, margin: int, grow: int | None
) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for place, part in enumerate(parts):
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, place == grow)
        else:
            layout.addWidget(part, place == grow)
    return layout
