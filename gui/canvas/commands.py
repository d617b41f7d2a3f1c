"""The canvas's actions. Their keys work while it has the focus, so typing elsewhere is safe."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence

from oddflow.gui.canvas.viewport import ZOOM_STEP
from oddflow.gui.kit import icons

if TYPE_CHECKING:
    from oddflow.gui.canvas.canvas import Canvas

Standard = QKeySequence.StandardKey


class Commands(QObject):
    def __init__(self, canvas: "Canvas") -> None:
        super().__init__(canvas)
        self._scene, self._view = canvas.scene, canvas.view
        make, editor, prompts = self._make, canvas.editor, canvas.prompts
        self.cut = make("Cu&t", "cut", editor.cut, Standard.Cut)
        self.copy = make("&Copy", "copy", editor.copy, Standard.Copy)
        self.paste = make("&Paste", "paste", prompts.paste, Standard.Paste)
        self.duplicate = make("D&uplicate", "", editor.duplicate, "Ctrl+D")
        self.delete = make("&Delete", "delete", editor.delete, "Del", "Backspace")
        self.select_all = make("Select &All", "", self._select_all, Standard.SelectAll)
        self.rename = make("Re&name", "rename", prompts.rename, "F2")
        self.bypass = make("&Bypass", "bypass", editor.toggle_bypass, "B")
        self.swap = make("S&wap Operator…", "swap", prompts.swap, "S")
        self.group = make("&Group into Subprocess", "group", editor.group, "Ctrl+G")
        self.ungroup = make("Ungrou&p", "", editor.ungroup, "Ctrl+Shift+G")
        self.add_operator = make("Add &Operator…", "add", prompts.search, "A", "Insert")
        self.wire = make("W&ire…", "", canvas.open_wire_menu, "W")
        self.add_note = make("Add Not&e", "note", prompts.add_note, "N")
        self.zoom_in = make("Zoom &In", "zoom_in", self._zoom_in, "Ctrl++", "Ctrl+=", "+")
        self.zoom_out = make("Zoom &Out", "zoom_out", self._zoom_out, "Ctrl+-", "-")
        self.actual_size = make("&Actual Size", "", self._actual_size, "Ctrl+0")
        self.fit = make("&Fit to Window", "fit", canvas.fit, "F")
        self.tidy = make("&Tidy Layout", "tidy", canvas.tidy, "T")
        self.run_to_here = make("Run to &Here", "run_to", canvas.run_to_here, "R")
        self._scene.selection_settled.connect(self._follow_selection)
        self._follow_selection()

    def _make(
        self, text: str, icon: str, act: Callable[[], None], *keys: str | QKeySequence.StandardKey
    ) -> QAction:
        def trigger() -> None:
            if not self._view.busy:
                act()

        action = QAction(text, self)
        if icon:
            action.setIcon(icons.icon(icon))
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setShortcutVisibleInContextMenu(True)
        action.setToolTip(f"{action.iconText()} ({action.shortcut().toString()})")
        action.triggered.connect(trigger)
        self._view.addAction(action)
        return action

    def _follow_selection(self) -> None:
        chosen, steps = self._scene.selection, self._scene.diagram.process.steps
        for enabled, actions in (
            (chosen.steps or chosen.notes, (self.cut, self.copy, self.duplicate)),
            (chosen.steps or chosen.notes or chosen.wires, (self.delete,)),
            (chosen.steps, (self.bypass, self.group, self.run_to_here)),
            (len(chosen.steps) == 1, (self.rename, self.swap)),
            ([steps[name].op for name in chosen.steps] == ["subprocess"], (self.ungroup,)),
            (len(chosen.boxes) == 1, (self.wire,)),
        ):
            for action in actions:
                action.setEnabled(bool(enabled))
        boxes = self._scene.diagram.boxes
        bypassed = chosen.steps and all(boxes[name].bypassed for name in chosen.steps)
        self.bypass.setText("Stop &Bypassing" if bypassed else "&Bypass")

    def _select_all(self) -> None:
        self._scene.select(self._scene.boxes, self._scene.notes)

    def _zoom_in(self) -> None:
        self._view.zoom_by(ZOOM_STEP)

    def _zoom_out(self) -> None:
        self._view.zoom_by(1 / ZOOM_STEP)

    def _actual_size(self) -> None:
        self._view.zoom_by(1 / self._view.zoom)
