"""Turns what the user does on the canvas into edits of the document, each undone as one."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from oddflow.engine import registry
from oddflow.engine.editing import edit, grouping, paths, placement, selection
from oddflow.engine.editing.draft import unused_name
from oddflow.engine.editing.placement import Point
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.process.document import INPUTS, Note, loads
from oddflow.engine.process.variables import escaped
from oddflow.engine.storage import model_file
from oddflow.gui.canvas.diagram import Diagram, Socket, Wire
from oddflow.gui.canvas.matching import Hookup
from oddflow.gui.canvas.scene import Scene
from oddflow.gui.canvas.wrapping import wrapped
from oddflow.gui.kit.widgets import sentence

Arguments = ParamSpec("Arguments")
UNWIRED = Hookup({})


def _refusable(
    method: Callable[Concatenate["Editor", Arguments], None],
) -> Callable[Concatenate["Editor", Arguments], None]:
    """An edit that cannot be made says why, and changes nothing."""

    @wraps(method)
    def attempt(editor: "Editor", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            if editor.document.unreadable:
                raise OddflowError("the YAML cannot be read. Correct it first.")
            method(editor, *args, **kwargs)
        except OddflowError as error:
            editor.scene.reconcile(editor.at)
            editor.refused.emit(sentence(str(error)))

    return attempt


class Editor(QObject):
    refused = Signal(str)
    added = Signal()
    """The selection is something new, which should be brought into view."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.scene, self.document = scene, scene.document

    @property
    def diagram(self) -> Diagram:
        return self.scene.diagram

    @property
    def at(self) -> StepPath:
        return self.diagram.at

    @property
    def text(self) -> str:
        return self.document.text

    # Steps

    @_refusable
    def add(self, key: str, place: Point, hookup: Hookup = UNWIRED) -> None:
        text, name = edit.add_step(self.text, self.at, key, place, wires=hookup.inputs)
        text = self._fed(text, name, place, hookup)
        self._commit(f"Add {registry.operator_class(key).title}", text, [name])

    @_refusable
    def add_files(self, files: Sequence[Path], place: Point) -> None:
        text, names = self.text, []
        for number, file in enumerate(files):
            key = "load_model" if file.suffix.lower() == model_file.SUFFIX else "read"
            below = (place[0], place[1] + number * (placement.box_height(1) + placement.GAP))
            path = escaped(self.document.way_to(file))
            text, name = edit.add_step(text, self.at, key, below, {"path": path})
            names.append(name)
        self._commit(f"Add {files[0].name}" if len(files) == 1 else "Add files", text, names)

    @_refusable
    def splice(self, name: str, place: Point, hookup: Hookup) -> None:
        text = edit.rewire(self.text, self.diagram.path(name), hookup.inputs)
        self._commit(f"Insert {name}", self._fed(text, name, place, hookup))

    @_refusable
    def delete(self) -> None:
        chosen, text = self.scene.selection, self.text
        for target in chosen.wires:
            # A band that takes a box takes its wires too, and the chain should still heal.
            if not {target.box, self.diagram.wires[target].source.box} & {*chosen.steps}:
                text = edit.disconnect(text, self.diagram.path(target.box), target.port)
        if chosen.notes:
            text = edit.set_notes(text, self.at, dict.fromkeys(chosen.notes))
        text = edit.remove_steps(text, self.at, chosen.steps)
        self.scene.select()
        self._commit("Delete", text)

    @_refusable
    def rename(self, old: str, new: str) -> None:
        text = edit.rename_step(self.text, self.diagram.path(old), new)
        self._commit(f"Rename {old}", text, [new])

    @_refusable
    def swap(self, name: str, key: str) -> None:
        """A step that is still named after its operator is named after the new one."""
        path, steps = self.diagram.path(name), self.diagram.process.steps
        text = edit.swap_operator(self.text, path, key)
        if re.fullmatch(rf"{re.escape(edit.usual_name(steps[name].op))}(_\d+)?", name):
            name = unused_name(edit.usual_name(key), steps)
            text = edit.rename_step(text, path, name)
        self._commit(f"Swap to {registry.operator_class(key).title}", text, [name])

    @_refusable
    def toggle_bypass(self) -> None:
        steps = self.scene.selection.steps
        bypass = not all(self.diagram.boxes[name].bypassed for name in steps)
        text = edit.set_bypass(self.text, self.at, steps, bypass)
        self._commit("Bypass" if bypass else "Enable", text)

    @_refusable
    def group(self) -> None:
        text, name = grouping.group(self.text, self.at, self.scene.selection.steps)
        self._commit("Group", text, [name])

    @_refusable
    def ungroup(self) -> None:
        (name,) = self.scene.selection.steps
        self._commit(f"Ungroup {name}", *grouping.ungroup(self.text, self.diagram.path(name)))

    # Places

    @_refusable
    def keep_places(self, label: str = "Move", merge_id: Hashable | None = None) -> None:
        """Write down where the selected items now stand."""
        chosen, text = self.scene.selection, self.text
        if chosen.boxes:
            items = (self.scene.boxes[name] for name in chosen.boxes)
            text = edit.move_steps(text, self.at, {i.box.name: (i.x(), i.y()) for i in items})
        if chosen.notes:
            # Notes that had no place stand where they do because of one another.
            notes = {n: replace(i.note, at=(i.x(), i.y())) for n, i in self.scene.notes.items()}
            moved = {n: note for n, note in notes.items() if note != self.diagram.process.notes[n]}
            text = edit.set_notes(text, self.at, moved)
        self.document.edit(label, text, merge_id)

    @_refusable
    def tidy(self, room: Point) -> None:
        boxes = {
            name: placement.Area(
                *place, placement.BOX_WIDTH, self.scene.boxes[name].look.frame.height()
            )
            for name, place in placement.tidy(self.diagram.process).items()
        }
        if (places := wrapped(boxes, room)) != self.diagram.positions:
            self._commit("Tidy", edit.move_steps(self.text, self.at, places))

    # Wires, inputs and outputs

    @_refusable
    def rewire(self, wire: Wire | None, unplugged: Socket | None = None) -> None:
        text = self.text
        if unplugged and not (wire and wire.target == unplugged):
            text = edit.disconnect(text, self.diagram.path(unplugged.box), unplugged.port)
        if wire:
            source, target = wire
            text = edit.connect(text, self.diagram.path(target.box), target.port, str(source))
        self._commit("Connect" if wire else "Disconnect", text)

    @_refusable
    def mark_output(self, source: Socket) -> None:
        """A body's outputs go by their ports, as loops expect; a process's go by their steps."""
        is_first = source == self.diagram.boxes[source.box].sockets(outputs=True)[0]
        wanted = source.box if is_first else f"{source.box}_{source.port}"
        name = unused_name(source.port if self.at else wanted, self.diagram.process.outputs)
        self._commit(f"Add output {name}", edit.set_output(self.text, self.at, name, str(source)))

    @_refusable
    def remove_output(self, name: str) -> None:
        self._commit(f"Remove output {name}", edit.set_output(self.text, self.at, name, None))

    @_refusable
    def rename_output(self, old: str, new: str) -> None:
        self._commit(f"Rename output {old}", edit.rename_output(self.text, self.at, old, new))

    @_refusable
    def add_input(self, kind: str) -> None:
        name = unused_name(kind, self.diagram.process.inputs)
        self._commit(f"Add input {name}", edit.set_input(self.text, self.at, name, kind), [INPUTS])

    @_refusable
    def remove_input(self, name: str) -> None:
        self._commit(f"Remove input {name}", edit.set_input(self.text, self.at, name, None))

    # Notes

    @_refusable
    def add_note(self, place: Point, words: str) -> None:
        if words:
            text = edit.add_note(self.text, self.at, Note(words, place))
            self._commit("Add note", text, notes=[len(self.scene.notes)])

    @_refusable
    def write_note(self, index: int, words: str) -> None:
        note = replace(self.diagram.process.notes[index], text=words) if words else None
        self._commit("Edit note", edit.set_notes(self.text, self.at, {index: note}))

    # The clipboard

    @_refusable
    def copy(self) -> None:
        QGuiApplication.clipboard().setText(paths.with_origin(self._copied(), self.document.folder))

    def cut(self) -> None:
        self.copy()
        self.delete()

    @_refusable
    def paste(self, place: Point) -> None:
        copied = paths.seen_from(QGuiApplication.clipboard().text(), self.document.folder)
        self._paste("Paste", copied, place, keep_feeds=False)

    @_refusable
    def duplicate(self) -> None:
        frames = [item.scene_frame() for item in self.scene.selected_cards()]
        below = min(f.left() for f in frames), max(f.bottom() for f in frames) + placement.GAP
        self._paste("Duplicate", self._copied(), below, keep_feeds=True)

    def _copied(self) -> str:
        chosen = self.scene.selection
        return selection.copy(self.text, self.at, chosen.steps, chosen.notes)

    def _paste(self, label: str, copied: str, place: Point, keep_feeds: bool) -> None:
        pasted = selection.paste(self.text, self.at, copied, place, keep_feeds)
        self._commit(label, pasted.text, pasted.steps, pasted.notes)

    def _fed(self, text: str, name: str, place: Point, hookup: Hookup) -> str:
        """Lead the step's output to its target, which moves aside if a wire is being cut into."""
        if (target := hookup.target) is None:
            return text
        text = edit.connect(
            text, self.diagram.path(target.box), target.port, f"{name}.{hookup.output}"
        )
        if not hookup.inputs:
            return text
        feeder = self.diagram.positions[self.diagram.wires[target].source.box]
        if abs(place[0] - feeder[0]) < placement.COLUMN_PITCH:
            level = abs(place[1] - feeder[1]) < placement.box_height(1)
            place = (feeder[0] + placement.COLUMN_PITCH, feeder[1] if level else place[1])
        room = placement.making_room(self.diagram.process, place, target.box)
        return edit.move_steps(text, self.at, room | {name: place})

    def _commit(
        self, label: str, text: str, new_boxes: Sequence[str] = (), notes: Sequence[int] = ()
    ) -> None:
        loads(text)  # refuses an edit that would take the process past a limit
        self.document.edit(label, text)
        if new_boxes or notes:
            self.scene.select(new_boxes, notes)
            self.added.emit()
