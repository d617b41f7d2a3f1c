"""The edits that first need a place, a choice of operator or some typing."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QObject, QPointF, QRectF, QSizeF, Qt
from PySide6.QtWidgets import QMenu

from oddflow.engine import registry
from oddflow.engine.editing import placement
from oddflow.engine.operator import FAMILIES, Operator
from oddflow.engine.process.document import NOTE_SIZE
from oddflow.gui.canvas import matching
from oddflow.gui.canvas.chooser import Chooser
from oddflow.gui.canvas.diagram import Socket
from oddflow.gui.canvas.drops import corner_around
from oddflow.gui.canvas.editor import UNWIRED
from oddflow.gui.canvas.fields import Field
from oddflow.gui.canvas.gestures import snapped
from oddflow.gui.canvas.note_item import NoteItem
from oddflow.gui.canvas.view import View


class Prompts(QObject):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._view, self._editor, self._scene = view, view.editor, view.editor.scene
        self._pointed: QPointF | None = None

    def point_while(self, menu: QMenu, point: QPointF) -> None:
        """What is added from `menu` goes to `point`, where the menu was asked for."""
        self._pointed = point
        menu.destroyed.connect(self._stop_pointing)

    def _stop_pointing(self) -> None:
        if not any(menu.isVisible() for menu in self._view.findChildren(QMenu)):
            self._pointed = None

    def dismiss(self) -> None:
        """The process has changed, so what they asked about may be gone."""
        own = Qt.FindChildOption.FindDirectChildrenOnly  # visiting every widget takes long
        choosers = self._view.window().findChildren(Chooser, options=own)
        for popup in (*choosers, *self._view.findChildren(QMenu)):
            popup.close()
        for field in self._view.findChildren(Field):
            field.finish(keeping=False)

    # Operators

    def add(self, key: str) -> None:
        """After the selected box and wired to it, or else in a free place in view."""
        diagram, boxes = self._scene.diagram, self._scene.selection.boxes
        if len(boxes) != 1:
            self._editor.add(key, self._place_in_view())
            return
        ports = matching.new_ports(registry.operator_class(key))
        wires = matching.following(diagram, ports, boxes[0])
        x, y = diagram.positions[boxes[0]]
        place = self._free_place((x + placement.COLUMN_PITCH * bool(wires.inputs), y))
        self._editor.add(key, place, wires)

    def search(self) -> None:
        boxes = self._scene.selection.boxes
        if self._pointed is not None:
            self.search_at(self._pointed, None)
        elif len(boxes) == 1:
            corner = self._scene.boxes[boxes[0]].scene_frame().topRight() + QPointF(
                placement.GAP, 0
            )
            takers_first = sorted(_operators(), key=lambda op: not matching.new_ports(op).inputs)
            self._choose(corner, takers_first, f'Add after "{boxes[0]}"', self.add)
        else:
            self._choose(QPointF(*self._place_in_view()), _operators(), "Add an operator", self.add)

    def search_at(self, point: QPointF, start: Socket | None) -> None:
        """Offer the operators that fit the wire drawn from `start`, or the wire at `point`."""
        diagram, (x, y) = self._scene.diagram, corner_around(point)
        source, target, prompt = None, None, "Add an operator"
        if start and start.is_output:
            source, prompt = start, f"Add a step that takes {diagram.port(start).type.noun}"
            x = snapped(point).x()
        elif start:
            target, prompt = start, f"Add a step that gives {diagram.port(start).type.noun}"
            x = snapped(point).x() - placement.BOX_WIDTH
        elif wires := self._scene.wires_through(QRectF(point, QSizeF(1, 1))):
            (source, target), prompt = wires[0], "Insert into this wire"
        hookups = {
            operator: matching.hookup(diagram, matching.new_ports(operator), source, target)
            for operator in _operators()
        }

        def add(key: str) -> None:
            self._editor.add(key, (x, y), hookups[registry.operator_class(key)] or UNWIRED)

        self._choose(point, filter(hookups.get, hookups), prompt, add)

    def swap(self) -> None:
        (name,) = self._scene.selection.steps
        item, current = self._scene.boxes[name], self._scene.diagram.process.steps[name].op
        others = [operator for operator in _operators() if operator.key != current]
        others.sort(key=lambda operator: operator.family != item.box.family)
        corner = item.scene_frame().bottomLeft() + QPointF(0, 8)
        self._choose(corner, others, f'Swap "{name}" for', partial(self._editor.swap, name))

    def _place_in_view(self) -> placement.Point:
        return self._free_place(corner_around(self._view.visible_area().center()))

    def _free_place(self, wanted: placement.Point) -> placement.Point:
        return placement.free_place(self._scene.diagram.process, wanted)

    def paste(self) -> None:
        self._editor.paste(self._free_place(self._place()))

    # Typing

    def rename(self) -> None:
        (name,) = self._scene.selection.steps
        area = self._scene.boxes[name].scene_frame()
        self._type(area, name, partial(self._editor.rename, name))

    def rename_output(self, source: Socket, name: str) -> None:
        port = self._scene.boxes[source.box].socket_position(source)
        area = QRectF(port.x() - placement.BOX_WIDTH, port.y() - 14, placement.BOX_WIDTH, 28)
        self._type(area, name, partial(self._editor.rename_output, name))

    def add_note(self) -> None:
        place = self._place()
        area = QRectF(*place, *NOTE_SIZE)
        self._type(area, "", partial(self._editor.add_note, place), lines=True)

    def edit_note(self, item: NoteItem) -> None:
        index = next(index for index, note in self._scene.notes.items() if note is item)
        keep = partial(self._editor.write_note, index)
        self._type(item.scene_frame(), item.note.text, keep, lines=True)

    def _place(self) -> placement.Point:
        point = self._view.pointer() if self._pointed is None else self._pointed
        return self._place_in_view() if point is None else (snapped(point).x(), snapped(point).y())

    def _type(
        self, area: QRectF, text: str, keep: Callable[[str], None], lines: bool = False
    ) -> None:
        self._view.reveal(area)
        Field(self._view, area, text, keep, lines)

    def _choose(
        self,
        point: QPointF,
        operators: Iterable[type[Operator]],
        prompt: str,
        then: Callable[[str], None],
    ) -> None:
        chooser = Chooser(self._view, operators, prompt)
        chooser.chosen.connect(then)
        chooser.open_at(self._view.on_screen(point))


def _operators() -> list[type[Operator]]:
    loaded, _ = registry.load_all()
    return sorted(loaded.values(), key=lambda op: (FAMILIES.index(op.family), op.title.lower()))
