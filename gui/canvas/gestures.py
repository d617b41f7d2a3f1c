"""What a drag does, from the press that starts it to the release. Points are in the scene."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF

from oddflow.engine.ports import Ports
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.diagram import Socket, Wire
from oddflow.gui.canvas.matching import Hookup, hookup
from oddflow.gui.canvas.note_item import NoteItem
from oddflow.gui.canvas.scene import Scene
from oddflow.gui.canvas.wire_item import WireItem, curve

if TYPE_CHECKING:
    from oddflow.gui.canvas.view import View

GRID = 10


def snapped(point: QPointF) -> QPointF:
    return QPointF(round(point.x() / GRID) * GRID, round(point.y() / GRID) * GRID)


def light_splice(scene: Scene, area: QRectF, ports: Ports) -> Hookup | None:
    """Light up the wire under `area` that a step with these ports would be spliced into."""
    for wire in scene.wires_through(area):
        if found := hookup(scene.diagram, ports, *wire):
            scene.light(wire)
            return found
    scene.light(None)
    return None


class Gesture:
    def __init__(self, view: "View") -> None:
        self.view, self.scene, self.editor = view, view.editor.scene, view.editor

    def drag(self, point: QPointF) -> None:
        """The pointer has moved, far enough that this is no click."""

    def drop(self, point: QPointF) -> None:
        """The button came up after a drag."""

    def click(self) -> None:
        """The button came up where it went down."""

    def clear_up(self) -> None:
        """Remove what the drag showed. Comes before `drop`, or alone if the user gives up."""


class Move(Gesture):
    """Moves the selection. A lone box with no wires can be dropped into one."""

    def __init__(self, view: "View", item: BoxItem | NoteItem, grip: QPointF) -> None:
        super().__init__(view)
        self.item, self.grip = item, grip - item.pos()
        self.offsets = {other: other.pos() - item.pos() for other in self.scene.selected_cards()}
        names = set(self.scene.selection.boxes)
        wires = self.scene.diagram.wires.values()
        self.wires = [wire for wire in wires if {wire.source.box, wire.target.box} & names]
        self.splice: Hookup | None = None
        self.heights = {other: other.zValue() for other in self.offsets}

    def drag(self, point: QPointF) -> None:
        corner = snapped(point - self.grip)
        for item, offset in self.offsets.items():
            item.setPos(corner + offset)
            item.setZValue(self.heights[item] + 0.5)
        self.scene.route(self.wires)
        if isinstance(self.item, BoxItem) and len(self.offsets) == 1 and not self.wires:
            self.splice = light_splice(self.scene, self.item.scene_frame(), self.item.box.ports)

    def drop(self, point: QPointF) -> None:
        if self.splice and isinstance(self.item, BoxItem):
            self.editor.splice(self.item.box.name, (self.item.x(), self.item.y()), self.splice)
        else:
            self.editor.keep_places()

    def click(self) -> None:
        self.scene.select_items([self.item])
        self.view.card_clicked.emit(self.item)

    def clear_up(self) -> None:
        self.scene.light(None)
        for item, height in self.heights.items():
            item.setZValue(height)


class Resize(Gesture):
    def __init__(self, view: "View", note: NoteItem) -> None:
        super().__init__(view)
        self.note = note

    def drag(self, point: QPointF) -> None:
        self.note.resize_to(snapped(point))

    def drop(self, point: QPointF) -> None:
        self.editor.keep_places("Resize note")


class Pan(Gesture):
    def __init__(self, view: "View", grip: QPointF) -> None:
        super().__init__(view)
        self.grip = grip

    def drag(self, point: QPointF) -> None:
        self.view.pan_by(self.grip - point)


class DrawWire(Gesture):
    """Draws a wire from either end. Pulling at an input that has a wire picks that wire up."""

    def __init__(self, view: "View", socket: Socket) -> None:
        super().__init__(view)
        diagram = self.scene.diagram
        self.lifted = diagram.wires.get(socket)
        self.start = self.lifted.source if self.lifted else socket
        self.refusals = diagram.refusals(self.start)
        self.line = WireItem(diagram.port(self.start).type)
        self.line.setZValue(1)

    def drag(self, point: QPointF) -> None:
        if self.line.scene() is None:
            self.scene.addItem(self.line)
            self.scene.offer({self.start, *(s for s, why in self.refusals.items() if not why)})
            if self.lifted:
                self.scene.wires[self.lifted.target].hide()
        end, refusal = self._landing(point)
        fixed = self._position(self.start)
        loose = self._position(end) if end else point
        self.line.loose = end is None
        self.line.set_path(curve(fixed, loose) if self.start.is_output else curve(loose, fixed))
        self.view.say_at(point, refusal)

    def drop(self, point: QPointF) -> None:
        end, refusal = self._landing(point)
        unplugged = self.lifted.target if self.lifted else None
        if end:
            self.editor.rewire(Wire.between(self.start, end), unplugged)
        elif refusal:
            self.editor.refused.emit(refusal)
        elif unplugged:
            self.editor.rewire(None, unplugged)
        elif not self.scene.box_at(point):
            self.view.search_requested.emit(point, self.start)

    def click(self) -> None:
        self.view.socket_clicked.emit(self.start)

    def clear_up(self) -> None:
        self.view.say_at(QPointF(), "")
        self.scene.offer(None)
        if self.line.scene():
            self.scene.removeItem(self.line)
        if self.lifted and self.lifted.target in self.scene.wires:
            self.scene.wires[self.lifted.target].show()

    def _landing(self, point: QPointF) -> tuple[Socket | None, str]:
        """Where the wire would end, or else why it cannot. Anywhere on a box will do."""
        item = self.scene.box_at(point)
        if item is None or (pointed := item.socket_at(point)) == self.start:
            return None, ""
        ends = [pointed] if pointed else item.box.sockets(not self.start.is_output)
        if not ends:
            return (
                None,
                f'"{item.box.name}" has no {"inputs" if self.start.is_output else "outputs"}.',
            )
        taken = self.scene.diagram.wires
        legal = [end for end in ends if not self.refusals[end]]
        if not legal:
            return None, self.refusals[ends[0]]
        return min(legal, key=lambda end: end in taken and taken[end] != self.lifted), ""

    def _position(self, socket: Socket) -> QPointF:
        return self.scene.boxes[socket.box].socket_position(socket)
