"""The search that opens on the canvas: type, then Enter."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QFocusEvent, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from oddflow.engine.operator import Operator
from oddflow.gui.kit import icons, widgets
from oddflow.gui.kit.search import Match, search

_MOST_ROWS = 10
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_BRIEF_ABSENCES = (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason)


class Chooser(QFrame):
    """It lies over the canvas's window. As a popup it would be a window of its own, and keys that
    were typed ahead on a busy machine would be sent to it after it had closed."""

    chosen = Signal(str)
    """The key of the operator."""

    def __init__(self, view: QWidget, operators: Iterable[type[Operator]], prompt: str) -> None:
        super().__init__(view.window())
        self._view = view
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        widgets.set_kind(self, "overlay")
        self._operators = list(operators)
        self.found: list[Match] = []
        self.field = widgets.search_field(prompt)
        self.list = QListWidget()
        self.list.setIconSize(QSize(16, 16))
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.ensurePolished()  # the style sheet sets the height of its rows
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.summary = widgets.label(kind="muted")
        self.summary.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.summary.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 4)
        self.setLayout(widgets.column(self.field, self.list, self.summary, margin=8, grow=1))
        self.setFixedWidth(self.fontMetrics().averageCharWidth() * 48)
        self.field.installEventFilter(self)
        self.field.textChanged.connect(self._search)
        self.field.returnPressed.connect(self._choose)
        self.list.itemClicked.connect(self._choose)
        self.list.currentRowChanged.connect(self._describe)
        self._search("")

    def open_at(self, on_screen: QPoint) -> None:
        corner, room = self.window().mapFromGlobal(on_screen), self.window().size() - self.size()
        self.move(max(min(corner.x(), room.width()), 0), max(min(corner.y(), room.height()), 0))
        self.show()
        self.field.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus():
            if event.reason() not in _BRIEF_ABSENCES:
                self.close()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in _LIST_KEYS:
                return QApplication.sendEvent(self.list, event)
            if event.key() == Qt.Key.Key_Escape:
                return self.close()
        return False

    def closeEvent(self, event: QCloseEvent) -> None:
        if QApplication.focusWidget() in (None, self.field):
            self._view.setFocus()

    def _search(self, words: str) -> None:
        self.found = search(words, self._operators)
        self.list.clear()
        for operator, title, _ in self.found:
            self.list.addItem(QListWidgetItem(icons.family_icon(operator.family), title))
        self.list.setCurrentRow(0)
        self._describe(self.list.currentRow())
        rows = min(len(self.found), _MOST_ROWS)
        self.list.setFixedHeight(rows * max(self.list.sizeHintForRow(0), 0))
        self.adjustSize()

    def _describe(self, row: int) -> None:
        known = 0 <= row < len(self.found)
        self.summary.setText(self.found[row].summary if known else "No operator matches.")

    def _choose(self) -> None:
        if self.found:
            key = self.found[self.list.currentRow()].operator.key
            self.close()
            self.chosen.emit(key)
