"""Operators from the palette, and files from the desktop, dropped on the canvas."""

from PySide6.QtCore import QEvent, QMimeData, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QDropEvent

from oddflow.engine.editing import placement
from oddflow.engine.editing.step_ports import known_operator
from oddflow.gui.canvas.editor import UNWIRED
from oddflow.gui.canvas.gestures import light_splice, snapped
from oddflow.gui.canvas.matching import new_ports
from oddflow.gui.canvas.view import View
from oddflow.gui.kit import widgets
from oddflow.gui.panels.palette import OPERATOR_MIME
from oddflow.processes.from_file import OPENED_SUFFIXES

_WIRE_REACH = 30


def corner_around(point: QPointF) -> placement.Point:
    """Where a new box goes so that its first port is level with `point`, and it is centred."""
    offset = QPointF(placement.BOX_WIDTH / 2, placement.HEADER_HEIGHT + placement.PORT_HEIGHT / 2)
    corner = snapped(point - offset)
    return corner.x(), corner.y()


def _near(point: QPointF) -> QRectF:
    return QRectF(point, point).adjusted(-_WIRE_REACH, -_WIRE_REACH, _WIRE_REACH, _WIRE_REACH)


class Drops(QObject):
    process_dropped = Signal(object)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._view, self._editor = view, view.editor
        view.setAcceptDrops(True)
        view.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DragLeave:
            self._editor.scene.light(None)
            return True
        if not isinstance(event, QDropEvent):
            return False
        data, point = event.mimeData(), self._view.mapToScene(event.position().toPoint())
        operator, files = known_operator(_operator_key(data)), widgets.files_in(data)
        if not (operator or files):
            event.ignore()
            return True
        # A move would tell the file manager to delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        scene = self._editor.scene
        splice = light_splice(scene, _near(point), new_ports(operator)) if operator else None
        if event.type() == QEvent.Type.Drop:
            scene.light(None)
            self._view.follows_size = False
            self._view.setFocus()
            if operator:
                self._editor.add(operator.key, corner_around(point), splice or UNWIRED)
            elif files[0].suffix.lower() in OPENED_SUFFIXES:
                self.process_dropped.emit(files[0])
            else:
                self._editor.add_files(files, corner_around(point))
        return True


def _operator_key(data: QMimeData) -> str:
    return bytes(data.data(OPERATOR_MIME).data()).decode(errors="replace")
