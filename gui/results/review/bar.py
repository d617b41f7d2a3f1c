"""The strip under the grid that takes verdicts, and says how far the review has come."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from oddflow.gui.kit import widgets
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.operators.scoring.verdicts.file import Verdict

Key = Qt.Key
_VERDICTS: dict[Key, Verdict] = {Key.Key_R: "real", Key.Key_F: "false alarm", Key.Key_U: "unsure"}
_ERASING = (Key.Key_Delete, Key.Key_Backspace)


class ReviewBar(QFrame):
    judged = Signal(object)
    """A `Verdict` on the selected rows, or None to take theirs back."""
    noted = Signal(str)

    def __init__(self, grid: QWidget) -> None:
        super().__init__()
        self.setAccessibleName("Review")
        widgets.set_kind(self, "panel")
        self._grid = grid
        self.progress = Line(kind="heading")
        self.note = QLineEdit(placeholderText="Note (N)")
        self.note.setAccessibleName("Note")
        widgets.set_kind(self.note, "slim")
        buttons = [
            widgets.button(
                f"{verdict.capitalize()} ({chr(key)})", partial(self._judge, verdict), "fix"
            )
            for key, verdict in _VERDICTS.items()
        ]
        keys = bar(*buttons, self.note, self.progress, top=3, bottom=3)
        keys.setStretchFactor(self.note, 2)
        keys.setStretchFactor(self.progress, 3)
        self.setLayout(stack(widgets.rule(), keys))
        self.note.editingFinished.connect(self._hand_over_note)
        self.note.returnPressed.connect(grid.setFocus)
        grid.installEventFilter(self)
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (self.isVisible() and isinstance(event, QKeyEvent)) or event.modifiers():
            return False
        key = Key(event.key())
        if key not in (*_VERDICTS, *_ERASING, Key.Key_N):
            return False
        event.accept()  # so that no shortcut takes it
        # A key that is held down would judge rows that nobody has seen.
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            if key == Key.Key_N:
                self.note.setFocus()
                self.note.selectAll()
            else:
                self._judge(_VERDICTS.get(key))
        return True

    def _judge(self, verdict: Verdict | None) -> None:
        self._hand_over_note()
        self.judged.emit(verdict)
        self._grid.setFocus()

    def _hand_over_note(self) -> None:
        if self.note.isModified():
            self.note.setModified(False)
            self.noted.emit(self.note.text().strip())
