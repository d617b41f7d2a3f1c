"""Fields for single values. A field shows what it is given, valid or not, and reports edits."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QFocusEvent, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from oddflow.engine.parameters import spelled
from oddflow.engine.process.document import MOST_BYTES
from oddflow.gui.kit import keyboard, widgets
from oddflow.gui.kit.names import choice_text
from oddflow.gui.parameters.typed_text import text_of, value_of

UNSET = "automatic"
_WIDEST_LIST = 480


class Field(QWidget):
    edited = Signal(object)
    """The new value; None for the default."""

    def __init__(self, editor: QWidget) -> None:
        super().__init__()
        self.value: Any = None
        self.options: list[Any] = []
        self.parts = widgets.column(editor, gap=4)
        self.setLayout(self.parts)
        self.setFocusProxy(editor)

    def show_value(self, value: Any, options: Sequence[Any] = ()) -> None:
        """`options` are values to offer. What is being typed stays, unless either has changed."""
        if (repr(value), list(options)) != (repr(self.value), self.options):
            self.value, self.options = value, list(options)
            with QSignalBlocker(self):
                self.refresh()

    def refresh(self) -> None:
        raise NotImplementedError

    def report(self, value: Any) -> None:
        if repr(value) != repr(self.value) and not self.signalsBlocked():
            self.value = value
            self.edited.emit(value)


class _Line(QLineEdit):
    def event(self, event: QEvent) -> bool:
        # Once what was typed is handed over, undo is the document's.
        if keyboard.claims_undo(event) and not self.isModified():
            return False
        return super().event(event)


class TextField(Field):
    """For numbers too: a spin box would round 1e-5 to 0, and could not hold a `$variable`."""

    def __init__(self, types: Sequence[Any], placeholder: str = "") -> None:
        self.line = _Line(placeholderText=placeholder)
        self.line.setMaxLength(MOST_BYTES)  # by default it would cut a long value short
        super().__init__(self.line)
        self._types = types
        self.line.editingFinished.connect(self._finish)

    def refresh(self) -> None:
        self.line.setText(text_of(self.value))
        self.line.setCursorPosition(0)
        self.line.setToolTip(widgets.tooltip(self.line.text()[:500]))

    def _finish(self) -> None:
        typed = self.line.isModified() and self.line.text() != text_of(self.value)
        self.line.setModified(False)
        if typed:
            self.report(value_of(self.line.text(), self._types))


class _Paragraphs(QPlainTextEdit):
    left = Signal()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.left.emit()


class MultilineField(Field):
    def __init__(self) -> None:
        self.box = _Paragraphs(tabChangesFocus=True)
        super().__init__(self.box)
        widgets.set_kind(self.box, "field")
        self.box.setFixedHeight(7 * self.fontMetrics().lineSpacing())
        self.box.left.connect(self._finish)

    def refresh(self) -> None:
        self.box.setPlainText(text_of(self.value))

    def _finish(self) -> None:
        if self.box.document().isModified():
            self.report(self.box.toPlainText() or None)


class SwitchField(Field):
    def __init__(self) -> None:
        self.box = QCheckBox()
        super().__init__(self.box)
        self.box.clicked.connect(self.report)

    def refresh(self) -> None:
        self.box.setChecked(self.value is True)


class _Menu(QComboBox):
    def __init__(self) -> None:
        super().__init__(maxVisibleItems=16, minimumContentsLength=4)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def showPopup(self) -> None:
        listing = self.view()
        listing.setMinimumWidth(min(listing.sizeHintForColumn(0) + 24, _WIDEST_LIST))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the panel must not change a value on the way


class ChoiceField(Field):
    """One of the options. A value that is none of them is listed too."""

    def __init__(self, prose: str = "") -> None:
        """`prose` is the help, which knows how the options are spelled."""
        self.menu = _Menu()
        super().__init__(self.menu)
        self._prose = prose
        self.menu.setPlaceholderText("choose")
        self._listed: list[Any] = []
        self.menu.activated.connect(self._choose)

    def refresh(self) -> None:
        known = self.value is None or self.value in self.options
        self._listed = self.options if known else [*self.options, self.value]
        self.menu.clear()
        self.menu.addItems([self._caption(value) for value in self._listed])
        listed = self.value in self._listed
        self.menu.setCurrentIndex(self._listed.index(self.value) if listed else -1)

    def _caption(self, value: Any) -> str:
        if value is None:
            return UNSET
        return choice_text(spelled(value), self._prose) if value in self.options else spelled(value)

    def _choose(self, place: int) -> None:
        self.report(self._listed[place])


class SuggestingField(Field):
    """One of the options, such as a column, or anything typed."""

    def __init__(self, types: Sequence[Any], placeholder: str = "") -> None:
        self.menu = _Menu()
        super().__init__(self.menu)
        self._types = types
        line = _Line(placeholderText=placeholder)
        self.menu.setLineEdit(line)
        self.menu.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        if completer := self.menu.completer():
            completer.setCompletionMode(completer.CompletionMode.PopupCompletion)
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self._line = line
        self.menu.activated.connect(self._finish)
        line.editingFinished.connect(self._finish)

    def refresh(self) -> None:
        self.menu.clear()
        self.menu.addItems([text_of(option) for option in self.options])
        self.menu.setCurrentIndex(self.menu.findText(text_of(self.value)))
        self.menu.setEditText(text_of(self.value))
        self.menu.setToolTip(widgets.tooltip(text_of(self.value)))

    def _finish(self) -> None:
        self._line.setModified(False)
        if self.menu.currentText() != text_of(self.value):
            self.report(value_of(self.menu.currentText(), self._types))
