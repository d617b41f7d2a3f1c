"""The canvas as the window sees it. It keeps no process of its own: it shows the document's."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from oddflow.engine.errors import StepPath
from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas.bar import Bar
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.commands import Commands
from oddflow.gui.canvas.context_menus import ContextMenus
from oddflow.gui.canvas.diagram import Socket
from oddflow.gui.canvas.drops import Drops
from oddflow.gui.canvas.editor import Editor
from oddflow.gui.canvas.note_item import NoteItem
from oddflow.gui.canvas.prompts import Prompts
from oddflow.gui.canvas.scene import Scene
from oddflow.gui.canvas.view import View
from oddflow.gui.kit import theme, widgets
from oddflow.gui.state.document import Document


class Canvas(QWidget):
    selection_changed = Signal(object)
    """The paths of the selected steps, as a list."""
    port_clicked = Signal(object, str)
    """The path of a step, and the output whose result the user wants to see."""
    step_clicked = Signal(object)
    """The path of a step, whether or not it was selected before."""
    step_opened = Signal(object)
    """The path of a step that was double-clicked, and holds no steps."""
    open_requested = Signal(object)
    """The path of another process file."""
    message = Signal(str)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.scene = Scene(document, self)
        self.editor = Editor(self.scene)
        self.view = View(self.editor)
        self.prompts = Prompts(self.view)
        self.commands = Commands(self)
        self.bar = Bar(self.commands)
        self.selected: list[StepPath] = []
        self._menus = ContextMenus(self)
        self._shown_text = document.text
        self._trail: tuple[str, StepPath] | None = None

        self.setLayout(widgets.column(self.bar, widgets.rule(), self.view, gap=0))
        self.setFocusProxy(self.view)

        document.changed.connect(self._follow_document)
        document.opened.connect(self._start_afresh)
        document.status_changed.connect(self._follow_status)
        theme.changed.connect(self._follow_theme)
        self.scene.selection_settled.connect(self._follow_selection)
        self.editor.refused.connect(self.message)
        self.editor.added.connect(self.view.reveal_selection)
        self.bar.crumb_clicked.connect(self._leave_for)
        Drops(self.view).process_dropped.connect(self.open_requested)
        view = self.view
        view.zoomed.connect(self.bar.show_zoom)
        view.search_requested.connect(self.prompts.search_at)
        view.menu_requested.connect(self._menus.open_at)
        view.card_clicked.connect(self._pass_click)
        view.badge_clicked.connect(self._menus.open_problems)
        view.add_input_clicked.connect(self._menus.open_inputs)
        view.socket_clicked.connect(self.show_socket)
        view.activated.connect(self.activate)
        view.escaped.connect(self._leave)
        self._start_afresh()

    @property
    def at(self) -> StepPath:
        """The path of the body on show; empty at the top."""
        return self.scene.diagram.at

    def select(self, step: StepPath) -> None:
        """Go to the body that holds `step`, or as near to it as can be shown."""
        if step[:-1] != self.at:
            self._enter(step[:-1])
        self.scene.select([name for name in step[len(self.at) :][:1] if name in self.scene.boxes])
        self.view.reveal_selection()

    def mark_port(self, step: StepPath, port: str) -> None:
        """As the one whose result is on show."""
        before, self.scene.on_show = self.scene.on_show[0], (step, port)
        for path in (before, step):
            self._follow_status(path)

    def fit(self) -> None:
        self.view.fit()

    def tidy(self) -> None:
        self.editor.tidy((self.view.width(), self.view.height()))
        self.fit()

    def run_to_here(self) -> None:
        self.document.run(self.selected)

    def open_wire_menu(self) -> None:
        self._menus.open_ports(self.scene.boxes[self.scene.selection.boxes[0]])

    def show_socket(self, socket: Socket) -> None:
        if socket.is_output and socket.box != INPUTS:
            self.port_clicked.emit(self.scene.diagram.path(socket.box), socket.port)
            self.scene.select([socket.box])

    def activate(self, item: BoxItem | NoteItem) -> None:
        """Open what the item holds: its text, its body, its file, or else its first result."""
        if isinstance(item, NoteItem):
            self.prompts.edit_note(item)
        elif item.box.has_body:
            self._enter(self.scene.diagram.path(item.box.name))
        elif item.box.file:
            self.open_requested.emit(item.box.file)
        elif outputs := item.box.sockets(outputs=True):
            self.show_socket(outputs[0])
            self.step_opened.emit(self.scene.diagram.path(item.box.name))

    def _enter(self, at: StepPath) -> None:
        self.view.abandon_gesture()
        self.prompts.dismiss()
        self._show(at)
        self.fit()

    def _leave(self) -> None:
        self._leave_for(self.at[:-1])

    def _leave_for(self, at: StepPath) -> None:
        if at != self.at:
            self.select(self.at[: len(at) + 1])
            self.view.setFocus()

    def _start_afresh(self) -> None:
        self._enter(())
        self.scene.select()

    def _follow_document(self) -> None:
        if self.document.text != self._shown_text:
            self.view.abandon_gesture()
            self.prompts.dismiss()
        at, places = self.at, self.scene.diagram.positions
        drawn = {name: (item.x(), item.y()) for name, item in self.scene.boxes.items()}
        self._show(at)
        if self.at != at:  # the body is gone
            self.fit()
        elif any(
            drawn.get(n, to) != to != places[n] for n, to in self.scene.diagram.positions.items()
        ):
            self.view.keep_in_sight()  # boxes have jumped, as when Tidy is undone

    def _show(self, at: StepPath) -> None:
        self._shown_text = self.document.text
        self.scene.reconcile(at)
        self._advise()
        trail = (self.document.process.name or "Process", self.at)
        if trail != self._trail:
            self._trail = trail
            self.bar.show_trail(*trail)

    def _follow_status(self, step: StepPath) -> None:
        depth = len(self.at)
        if step[:depth] == self.at and len(step) > depth and step[depth] in self.scene.boxes:
            self.scene.show_status(step[depth])
            self._advise()

    def _advise(self) -> None:
        parts = (item.look.status.part for item in self.scene.boxes.values() if self.at)
        advice = next((f"Results are of the last round: {part}" for part in parts if part), "")
        if self.at and not self.scene.diagram.process.outputs:
            advice = "Right-click a port to mark it as an output."
        self.bar.advice.setText(advice)

    def _follow_theme(self) -> None:
        self.view.resetCachedContent()
        self.scene.repaint_items()

    def _follow_selection(self) -> None:
        selected = [self.scene.diagram.path(name) for name in self.scene.selection.steps]
        if selected != self.selected:
            self.selected = selected
            self.selection_changed.emit(selected)

    def _pass_click(self, item: BoxItem | NoteItem) -> None:
        if isinstance(item, BoxItem) and item.box.name != INPUTS:
            self.step_clicked.emit(self.scene.diagram.path(item.box.name))
