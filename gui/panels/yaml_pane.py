"""The process as text, editable both ways."""

import re

from PySide6.QtCore import QEvent, QRect, Qt, QTimer
from PySide6.QtGui import (
    QFocusEvent,
    QFontDatabase,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QSyntaxHighlighter,
    QTextCursor,
)
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from oddflow.engine.editing.splice import BOM
from oddflow.gui.kit import icons, keyboard, theme, widgets
from oddflow.gui.panels.problems import gravest_first
from oddflow.gui.state.document import Document

_PAUSE_MILLISECONDS = 400
_TOKENS = re.compile(
    r"""(?P<text>(?<!\w)(?:"(?:\\.|[^"\\])*"|'[^']*'))|(?P<comment>(?<!\S)\#.*)"""
    r"|(?P<key>\b\w[\w .-]{0,80}(?=:(?:\s|$)))|(?P<variable>\$\{?\w+\}?)"
)


class YamlPane(QPlainTextEdit):
    """Typing reaches the document after a pause, or as soon as the cursor leaves."""

    def __init__(self, document: Document) -> None:
        super().__init__(undoRedoEnabled=False, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self._document = document
        self._shown: str | None = None
        self._typing_burst = object()
        """Stands for one burst of typing, which is undone as a whole."""
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF())
        self.setFont(font)
        self.setAccessibleName("Process as YAML")
        self._colours = _Colours(self.document())
        self._gutter = _Gutter(self, document)
        self.setViewportMargins(self._gutter.width(), 0, 0, 0)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self.commit)
        self.textChanged.connect(self._pause.start)
        self.updateRequest.connect(self._repaint_gutter)
        document.changed.connect(self._refresh)
        theme.changed.connect(self._colours.rehighlight)

    def commit(self) -> None:
        """Hand over what was typed, with the file's own line ends and byte-order mark."""
        self._pause.stop()
        old = self._document.text
        if self.document().isModified() and self._shown == old:
            self.document().setModified(False)
            line_end = "\r\n" if "\r\n" in old else "\n"
            # The plain text would have lost its no-break spaces.
            typed = self.document().toRawText().replace("\u2029", line_end)
            self._shown = BOM * old.startswith(BOM) + typed
            self._document.edit("Edit YAML", self._shown, self._typing_burst)

    def go_to(self, line: int) -> None:
        self._take_text()
        self.setTextCursor(QTextCursor(self.document().findBlockByNumber(line - 1)))
        self.centerCursor()

    def event(self, event: QEvent) -> bool:
        # Undo is the document's, so leave its keys to the window's menu.
        if keyboard.claims_undo(event):
            self.commit()
            return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Tab:
            self.insertPlainText("  ")  # YAML is never indented with tabs
        elif event.key() in keyboard.ENTER:
            cursor = self.textCursor()
            before = cursor.block().text()[: cursor.positionInBlock()]
            indent = len(before) - len(before.lstrip(" ")) + 2 * before.endswith(":")
            self.insertPlainText("\n" + " " * indent)
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.commit()
        self._typing_burst = object()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        inside = self.contentsRect()
        self._gutter.setGeometry(
            inside.x(), inside.y(), self._gutter.width(), self.viewport().height()
        )

    def _repaint_gutter(self) -> None:
        self._gutter.update()

    def _refresh(self) -> None:
        self._gutter.update()
        if self.isVisible():  # colouring a long text would slow every edit
            self._take_text()

    def _take_text(self) -> None:
        if self._shown == self._document.text:
            return
        self._shown = self._document.text
        cursor, scrolled = self.textCursor().position(), self.verticalScrollBar().value()
        self.setPlainText(self._shown.removeprefix(BOM))
        place = self.textCursor()
        place.setPosition(min(cursor, self.document().characterCount() - 1))
        self.setTextCursor(place)
        self.verticalScrollBar().setValue(scrolled)
        self.document().setModified(False)


class _Gutter(QWidget):
    """Line numbers, and a sign on each line that has a problem."""

    def __init__(self, pane: YamlPane, document: Document) -> None:
        super().__init__(pane)
        self._pane, self._document = pane, document
        self.setFixedWidth(pane.fontMetrics().horizontalAdvance("0000") + 3 * widgets.GAP)

    def paintEvent(self, event: QPaintEvent) -> None:
        pane, document = self._pane, self._document
        own = (p for p in document.all_problems if p.file == document.path)
        signs = {p.line: p.severity for p in reversed(gravest_first(own))}
        block = pane.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current().surface)
            painter.setPen(theme.current().muted)
            painter.setFont(pane.font())
            while block.isValid():
                area = pane.blockBoundingGeometry(block).translated(pane.contentOffset()).toRect()
                if area.top() > self.height():
                    break
                line, side = block.blockNumber() + 1, pane.fontMetrics().height()
                room = QRect(0, area.top(), self.width() - widgets.GAP, side)
                painter.drawText(room, Qt.AlignmentFlag.AlignRight, str(line))
                if line in signs:
                    icons.severity_icon(signs[line]).paint(
                        painter, QRect(4, area.top(), side, side)
                    )
                block = block.next()


class _Colours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        colours = theme.current()
        inks = {
            "text": colours.ok,
            "comment": colours.muted,
            "key": colours.accent,
            "variable": colours.families["cluster"],
        }
        for token in _TOKENS.finditer(text):
            self.setFormat(token.start(), len(token[0]), inks[token.lastgroup or "text"])
