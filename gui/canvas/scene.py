"""The items of the canvas, kept in step with the document by name."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QObject, QPointF, QRectF, Signal
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from oddflow.engine.errors import StepPath
from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.diagram import Diagram, Socket, Wire
from oddflow.gui.canvas.note_item import NoteItem
from oddflow.gui.canvas.wire_item import WireItem, routed
from oddflow.gui.state.document import Document

Key = TypeVar("Key")
Item = TypeVar("Item", bound=QGraphicsItem)


class Selection(NamedTuple):
    boxes: list[str]
    notes: list[int]
    wires: list[Socket]
    """Each by the input that it feeds."""

    @property
    def steps(self) -> list[str]:
        return [name for name in self.boxes if name != INPUTS]


class Scene(QGraphicsScene):
    """The dictionaries own the items: PySide deletes one that Python no longer holds."""

    selection_settled = Signal()
    """Unlike `selectionChanged`, it comes once for each change, and never during destruction."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.document = document
        self.boxes: dict[str, BoxItem] = {}
        self.wires: dict[Socket, WireItem] = {}
        self.notes: dict[int, NoteItem] = {}
        self.on_show: tuple[StepPath, str] = (), ""
        self.diagram = Diagram(document.plan, ())
        self.reconcile(())

    def reconcile(self, at: StepPath) -> None:
        """Show the body at `at` as the document now has it."""
        diagram = Diagram(self.document.plan, at)
        if diagram.at != self.diagram.at:
            self.clearSelection()
        self.diagram = diagram
        self._keep_only(self.boxes, diagram.boxes)
        self._keep_only(self.wires, diagram.wires)
        self._keep_only(self.notes, range(len(diagram.notes)))
        for name, box in diagram.boxes.items():
            item = self.boxes.get(name) or self._own(self.boxes, name, BoxItem(box))
            item.setPos(*diagram.positions[name])
            item.show_as(box=box)
            self.show_status(name)
        for target, wire in diagram.wires.items():
            kind = diagram.port(wire.source).type
            line = self.wires.get(target) or self._own(self.wires, target, WireItem(kind))
            line.kind = kind
        for index, (note, area) in enumerate(
            zip(diagram.process.notes, diagram.notes, strict=True)
        ):
            sticky = self.notes.get(index) or self._own(self.notes, index, NoteItem())
            sticky.show_note(replace(note, at=(area.x, area.y)))
        self.route(diagram.wires.values())
        self.update()
        self.selection_settled.emit()

    def show_status(self, name: str) -> None:
        path = self.diagram.path(name)
        problems = tuple(self.document.problems(path))
        port = self.on_show[1] if self.on_show[0] == path else ""
        self.boxes[name].show_as(status=self.document.status(path), problems=problems, on_show=port)

    def route(self, wires: Iterable[Wire]) -> None:
        frames = [item.scene_frame() for item in self.boxes.values()]
        for source, target in wires:
            feeder = self.boxes[source.box]
            start, end = (
                feeder.socket_position(source),
                self.boxes[target.box].socket_position(target),
            )
            lane = list(feeder.box.ports.outputs).index(source.port)
            self.wires[target].set_path(routed(start, end, frames, lane))

    def offer(self, sockets: Collection[Socket] | None) -> None:
        """Light up the ports that would take the wire being drawn, and dim the rest."""
        for item in self.boxes.values():
            own = (*item.box.sockets(False), *item.box.sockets(True))
            lit = None if sockets is None else frozenset(s for s in own if s in sockets)
            item.show_as(offered=lit)

    def light(self, wire: Wire | None) -> None:
        for target, item in self.wires.items():
            if item.lit != (lit := wire is not None and target == wire.target):
                item.lit = lit
                item.update()

    def repaint_items(self) -> None:
        for item in (*self.boxes.values(), *self.notes.values()):
            item.update()
        self.update()

    # Selection

    @property
    def selection(self) -> Selection:
        return Selection(
            [name for name in self.diagram.boxes if self.boxes[name].isSelected()],
            [index for index, item in self.notes.items() if item.isSelected()],
            [target for target, item in self.wires.items() if item.isSelected()],
        )

    def select(self, boxes: Collection[str] = (), notes: Collection[int] = ()) -> None:
        self.select_items([*(self.boxes[name] for name in boxes), *(self.notes[n] for n in notes)])

    def select_items(self, items: Iterable[QGraphicsItem]) -> None:
        self.clearSelection()
        for item in items:
            item.setSelected(True)
        self.selection_settled.emit()

    def selected_cards(self) -> list[BoxItem | NoteItem]:
        """The selected items that can be moved."""
        selection = self.selection
        return [
            *(self.boxes[n] for n in selection.boxes),
            *(self.notes[n] for n in selection.notes),
        ]

    # What lies where

    def box_at(self, point: QPointF) -> BoxItem | None:
        """A box counts as far out as its ports and badge reach."""
        for item in self.items(point):
            if isinstance(item, BoxItem) and (
                item.scene_frame().contains(point)
                or item.socket_at(point)
                or item.has_badge_at(point)
            ):
                return item
        return None

    def item_at(self, point: QPointF) -> BoxItem | WireItem | NoteItem | None:
        others = (i for i in self.items(point) if isinstance(i, WireItem | NoteItem))
        return self.box_at(point) or next(others, None)

    def wires_through(self, area: QRectF) -> list[Wire]:
        """Those that cross `area`, the nearest to its middle first."""
        middle = area.center()

        def distance(wire: Wire) -> float:
            path = self.wires[wire.target].path
            return min((path.pointAtPercent(n / 40) - middle).manhattanLength() for n in range(41))

        near = {item for item in self.items(area) if isinstance(item, WireItem)}
        crossing = (w for target, w in self.diagram.wires.items() if self.wires[target] in near)
        return sorted(crossing, key=distance)

    def _own(self, items: dict[Key, Item], key: Key, item: Item) -> Item:
        items[key] = item
        self.addItem(item)
        return item

    def _keep_only(self, items: dict[Key, Item], wanted: Collection[Key]) -> None:
        for key in [key for key in items if key not in wanted]:
            self.removeItem(items.pop(key))
