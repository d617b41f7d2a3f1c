"""Keys that several views share, and where the keyboard goes next."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QLayout,
    QTableView,
    QTreeView,
    QWidget,
)
from shiboken6 import Shiboken

ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
SIDEWAYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
ZOOMS = {Qt.Key.Key_Plus: 0.5, Qt.Key.Key_Equal: 0.5, Qt.Key.Key_Minus: 2}
"""What each key multiplies the span of a chart by."""
ARROWS = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}


def claims_undo(event: QEvent) -> bool:
    """Whether a text field is being asked if it wants the keys for undo or redo for itself."""
    keys = QKeySequence.StandardKey
    if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
        return event.matches(keys.Undo) or event.matches(keys.Redo)
    return False


def tab_in_reading_order(container: QWidget) -> None:
    """Qt's own order is that of creation, which is wrong for a form that grows in the middle."""
    stops = [stop for stop in _laid_out(container) if stop.focusPolicy() & Qt.FocusPolicy.TabFocus]
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def focus_within(container: QWidget) -> None:
    """Give the keyboard to the table in `container`, or else to its first button or list."""
    kinds: tuple[type[QWidget], ...] = (QTableView, QTreeView, QAbstractButton)
    stops = (stop for kind in kinds for stop in container.findChildren(kind) if stop.isVisible())
    usable = (s for s in stops if s.isEnabled() and s.focusPolicy() & Qt.FocusPolicy.TabFocus)
    next(usable, container).setFocus(Qt.FocusReason.ShortcutFocusReason)


@contextmanager
def keeping_focus(container: QWidget) -> Iterator[None]:
    """If `container` has the keyboard, it still has it once its parts have been replaced."""
    focused = container.window().focusWidget()
    held = focused is not None and container.isAncestorOf(focused)
    if held:
        container.setFocus()
    yield
    if held:
        focus_within(container)


def _laid_out(part: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(part, QLayout):
        for item in filter(None, map(part.itemAt, range(part.count()))):
            inner = item.widget() or item.layout()
            if inner is not item:  # or PySide would go on pointing at it once Qt has deleted it
                Shiboken.invalidate(item)
            yield from _laid_out(inner)
    elif part and not part.isHidden():
        yield part
        yield from _laid_out(part.layout())
