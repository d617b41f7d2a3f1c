"""Typing on the canvas itself: a step's name, an output's name, or the text of a note."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QGraphicsView, QPlainTextEdit

from oddflow.gui.kit import keyboard, widgets


class Field(QPlainTextEdit):
    """Leaving it keeps the text, and Escape drops it. With `lines`, Ctrl+Enter ends it."""

    def __init__(
        self, view: QGraphicsView, area: QRectF, text: str, keep: Callable[[str], None], lines: bool
    ) -> None:
        # As a child of the viewport, it pans with the scene.
        super().__init__(text, view.viewport())
        self._view, self._lines = view, lines
        self._keep: Callable[[str], None] | None = keep
        widgets.set_kind(self, "field")
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(1)
        self.ensurePolished()
        place = view.mapFromScene(area).boundingRect()
        line = self.fontMetrics().lineSpacing()
        place.setWidth(max(place.width(), 12 * line))
        place.setHeight(max(place.height(), 5 * line) if lines else line + 14)
        self.setGeometry(place)
        if not lines:
            self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.selectAll()
        self.show()
        self.setFocus()

    def finish(self, keeping: bool) -> None:
        keep, self._keep = self._keep, None
        if keep is None:
            return
        if self.hasFocus():
            self._view.setFocus()
        self.hide()
        self.deleteLater()
        if keeping and self.document().isModified():
            keep(self.toPlainText().strip())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        with_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if event.key() == Qt.Key.Key_Escape:
            self.finish(keeping=False)
        elif event.key() in keyboard.ENTER and (with_control or not self._lines):
            self.finish(keeping=True)
        else:
            super().keyPressEvent(event)
        event.accept()  # an arrow at the end of the text must not move the selection behind

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.finish(keeping=True)
