"""The mouse and the keyboard on the canvas: which gesture a press starts, and what keys do."""

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QFocusEvent, QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QGraphicsView, QToolTip

from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas import gestures, tooltips
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.editor import Editor
from oddflow.gui.canvas.gestures import Gesture
from oddflow.gui.canvas.note_item import NoteItem
from oddflow.gui.canvas.viewport import Viewport
from oddflow.gui.canvas.wire_item import WireItem
from oddflow.gui.kit import widgets
from oddflow.gui.kit.keyboard import ARROWS, ENTER

_CONTROL, _SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
_EDGE_SCROLL_MILLISECONDS = 30


class View(Viewport):
    """It handles gestures itself, and asks by signal for menus, searches and fields."""

    search_requested = Signal(QPointF, object)
    """Where, and the socket that a wire was drawn from, if any."""
    menu_requested = Signal(QPointF)
    badge_clicked = Signal(object)
    card_clicked = Signal(object)
    add_input_clicked = Signal(QPointF)
    socket_clicked = Signal(object)
    activated = Signal(object)
    """A box or a note was double-clicked, or Enter was pressed on it."""
    escaped = Signal()
    """Escape was pressed with nothing left to cancel."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor.scene)
        self.editor = editor
        self._gesture: Gesture | None = None
        self._pressed_at, self._pointer = QPoint(), QPoint()
        self._dragging = self._space_held = False
        self._edge_timer = QTimer(self, interval=_EDGE_SCROLL_MILLISECONDS)
        self._edge_timer.timeout.connect(self._scroll_past_edge)
        self.remark = widgets.label(kind="error")
        self.remark.setParent(self)
        self.remark.setMargin(6)
        self.remark.setStyleSheet("background: palette(base); border: 1px solid palette(mid)")
        self.remark.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.remark.hide()
        self.setDragMode(QGraphicsView.DragMode.RubberBandDrag)
        self.setAccessibleName("Process canvas")
        widgets.set_kind(self, "view")
        self.setMouseTracking(True)

    def pointer(self) -> QPointF | None:
        """Where the pointer is in the scene, if it is over the canvas."""
        return self.mapToScene(self._pointer) if self.viewport().underMouse() else None

    def say_at(self, point: QPointF, words: str) -> None:
        """Show a few words beside `point`; none hides them."""
        self.remark.setVisible(bool(words))
        if words:
            self.remark.setText(words)
            metrics = self.remark.fontMetrics()
            width = min(metrics.horizontalAdvance(words) + 20, 48 * metrics.averageCharWidth())
            self.remark.resize(width, self.remark.heightForWidth(width))
            corner = self.mapFromScene(point) + QPoint(14, 18)
            room = self.size() - self.remark.size()
            self.remark.move(min(corner.x(), room.width()), min(corner.y(), room.height()))

    def abandon_gesture(self) -> bool:
        """Returns whether there was one."""
        gesture, self._gesture = self._gesture, None
        self._edge_timer.stop()
        if gesture:
            gesture.clear_up()
        return gesture is not None

    @property
    def busy(self) -> bool:
        return self._gesture is not None

    # The mouse

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._gesture:
            return
        self.setFocus()  # commits a field that is open, before the press can see its item
        self.follows_size = False
        self._pressed_at, self._dragging = event.position().toPoint(), False
        point = self.mapToScene(self._pressed_at)
        is_left = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (is_left and self._space_held):
            self._gesture = gestures.Pan(self, point)
        elif is_left and (item := self._scene.item_at(point)):
            self._press(item, point, bool(event.modifiers() & (_CONTROL | _SHIFT)))
        elif is_left:
            super().mousePressEvent(event)  # Qt draws the rubber band

    def _press(self, item: BoxItem | WireItem | NoteItem, point: QPointF, toggling: bool) -> None:
        if isinstance(item, BoxItem) and (socket := item.socket_at(point)):
            self._gesture = gestures.DrawWire(self, socket)
        elif isinstance(item, BoxItem) and item.has_badge_at(point):
            self.badge_clicked.emit(item)
        elif isinstance(item, BoxItem) and _is_add_input(item, point):
            self.add_input_clicked.emit(point)
        elif toggling:
            self._scene.select_items({*self._scene.selectedItems()} ^ {item})
        elif isinstance(item, WireItem):
            self._scene.select_items([item])
        elif isinstance(item, NoteItem) and item.has_grip_at(point):
            self._scene.select_items([item])
            self._gesture = gestures.Resize(self, item)
        else:
            if not item.isSelected():
                self._scene.select_items([item])
            self._gesture = gestures.Move(self, item, point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        point = self.mapToScene(self._pointer)
        if self._gesture is None:
            self.viewport().setCursor(self._cursor_at(point))
            super().mouseMoveEvent(event)
            return
        way = (self._pointer - self._pressed_at).manhattanLength()
        self._dragging = self._dragging or way >= QApplication.startDragDistance() / 2
        if self._dragging:
            self._gesture.drag(point)
            if not (self._edge_timer.isActive() or isinstance(self._gesture, gestures.Pan)):
                self._edge_timer.start()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (gesture := self._gesture) is None:
            super().mouseReleaseEvent(event)
            self._scene.selection_settled.emit()
        elif not event.buttons():
            point = self.mapToScene(event.position().toPoint())
            if self._dragging:
                gesture.drag(point)
            self.abandon_gesture()
            if self._dragging:
                gesture.drop(point)
            else:
                gesture.click()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = self.mapToScene(event.position().toPoint())
        item = self._scene.item_at(point)
        on_port = isinstance(item, BoxItem) and item.socket_at(point)
        if event.button() != Qt.MouseButton.LeftButton or on_port or self._space_held:
            self.mousePressEvent(event)
        elif isinstance(item, BoxItem | NoteItem):
            self.activated.emit(item)
        else:
            self.search_requested.emit(point, None)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        point, selected = self.mapToScene(event.pos()), self._scene.selected_cards()
        if event.reason() == QContextMenuEvent.Reason.Keyboard and selected:
            point = selected[0].scene_frame().center()
        if not self._gesture:
            self.menu_requested.emit(point)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            words = tooltips.at(self._scene, self.mapToScene(event.pos()))
            QToolTip.showText(event.globalPos(), words, self)
            return True
        return super().viewportEvent(event)

    def _cursor_at(self, point: QPointF) -> Qt.CursorShape:
        if self._space_held:
            return Qt.CursorShape.OpenHandCursor
        item = self._scene.item_at(point)
        if isinstance(item, BoxItem) and item.socket_at(point):
            return Qt.CursorShape.CrossCursor
        if isinstance(item, BoxItem) and (item.has_badge_at(point) or _is_add_input(item, point)):
            return Qt.CursorShape.PointingHandCursor
        if isinstance(item, NoteItem) and item.has_grip_at(point):
            return Qt.CursorShape.SizeFDiagCursor
        return Qt.CursorShape.ArrowCursor

    def _scroll_past_edge(self) -> None:
        x, y, room = self._pointer.x(), self._pointer.y(), self.viewport().rect()
        beyond = QPointF(x - min(max(x, 0), room.width()), y - min(max(y, 0), room.height()))
        if self._gesture and not beyond.isNull():
            self.pan_by(beyond / (3 * self.zoom))
            self._gesture.drag(self.mapToScene(self._pointer))

    # The keyboard

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, selected = event.key(), self._scene.selected_cards()
        if key == Qt.Key.Key_Escape:
            self._escape()
        elif self._gesture:
            return
        elif key == Qt.Key.Key_Space:
            self._space_held = True
        elif key in ENTER and len(selected) == 1:
            self.activated.emit(selected[0])
        elif key in ARROWS and event.modifiers() & _SHIFT:
            self._nudge(selected, ARROWS[Qt.Key(key)] * gestures.GRID)
        elif key in ARROWS:
            self._step_towards(selected, ARROWS[Qt.Key(key)], bool(event.modifiers() & _CONTROL))
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._space_held = False

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._space_held = False
        super().focusOutEvent(event)

    def _escape(self) -> None:
        if self.abandon_gesture():
            self._scene.reconcile(self.editor.at)
        elif self._scene.selectedItems():
            self._scene.select()
        else:
            self.escaped.emit()

    def _nudge(self, selected: list[BoxItem | NoteItem], way: QPointF) -> None:
        for item in selected:
            item.setPos(item.pos() + way)
        self.editor.keep_places(merge_id=("nudge", self.editor.at, repr(self._scene.selection)))

    def _step_towards(self, selected: list[BoxItem | NoteItem], way: QPointF, extend: bool) -> None:
        """Select the nearest item that way, preferring one that is straight ahead."""
        cards: list[BoxItem | NoteItem] = [*self._scene.boxes.values(), *self._scene.notes.values()]
        if selected:
            origin = max(
                (item.pos() for item in selected), key=lambda p: QPointF.dotProduct(p, way)
            )
            across = way.transposed()
            costs = {
                item: ahead + 3 * abs(QPointF.dotProduct(item.pos() - origin, across))
                for item in cards
                if (ahead := QPointF.dotProduct(item.pos() - origin, way)) > 0
            }
        else:
            costs = {item: item.x() + item.y() for item in cards}
        if costs:
            nearest = min(costs, key=costs.__getitem__)
            self._scene.select_items([nearest, *(selected if extend else ())])
            self.reveal(nearest.scene_frame())


def _is_add_input(item: BoxItem, point: QPointF) -> bool:
    return item.box.name == INPUTS and item.look.footer.contains(point - item.pos())
