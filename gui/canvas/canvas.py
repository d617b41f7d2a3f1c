"""The canvas as the window sees it. It keeps no process of its own: it shows the document's."""

from PySide6.QtCore import QRectF, Signal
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
        self.editor.added.connect(self._reveal_selection)
        self.bar.crumb_clicked.connect(self._leave_for)
        Drops(self.view).process_dropped.connect(self.open_requested)
        view = self.view
        view.zoomed.connect(self.bar.show_zoom)
        view.search_requested.connect(self.prompts.search_at)
        view.menu_requested.connect(self._menus.open_at)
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
        self._reveal_selection()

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
            self.scene.select([socket.box])
            self.port_clicked.emit(self.scene.diagram.path(socket.box), socket.port)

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
        at = self.at
        self._show(at)
        if self.at != at:  # the body is gone
            self.fit()

    def _show(self, at: StepPath) -> None:
        self._shown_text = self.document.text
        self.scene.reconcile(at)
        sealed = self.at and not self.scene.diagram.process.outputs
        self.bar.advice.setText("Right-click a port to mark it as an output." if sealed else "")
        trail = (self.document.process.name or "Process", self.at)
        if trail != self._trail:
            self._trail = trail
            self.bar.show_trail(*trail)

    def _follow_status(self, step: StepPath) -> None:
        depth = len(self.at)
        if step[:depth] == self.at and len(step) > depth and step[depth] in self.scene.boxes:
            self.scene.show_status(step[depth])

    def _follow_theme(self) -> None:
        self.view.resetCachedContent()
        self.scene.repaint_items()

    def _follow_selection(self) -> None:
        selected = [self.scene.diagram.path(name) for name in self.scene.selection.steps]
        if selected != self.selected:
            self.selected = selected
            self.selection_changed.emit(selected)

    def _reveal_selection(self) -> None:
        area = QRectF()
        for item in self.scene.selected_cards():
            area |= item.scene_frame()
        if not area.isEmpty():
            self.view.reveal(area)
