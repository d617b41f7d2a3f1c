"""The menus of the canvas: for the ground, a box, a port, a wire and a problem badge."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QMenu, QWidgetAction

from oddflow.engine.errors import counted
from oddflow.engine.ports import PORT_TYPES
from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.diagram import Socket, Wire
from oddflow.gui.canvas.wire_item import WireItem
from oddflow.gui.kit import icons, widgets
from oddflow.gui.panels.problems import gravest_first, seen_from

if TYPE_CHECKING:
    from oddflow.gui.canvas.canvas import Canvas

_MOST_PROBLEMS = 6
_MOST_PARTNERS = 20
_MESSAGE_CHARACTERS = 56


class ContextMenus:
    def __init__(self, canvas: "Canvas") -> None:
        self._canvas, self._scene, self._editor = canvas, canvas.scene, canvas.editor

    def open_at(self, point: QPointF) -> None:
        commands, item = self._canvas.commands, self._scene.item_at(point)
        menu = widgets.passing_menu(self._canvas.view)
        if isinstance(item, BoxItem) and (socket := item.socket_at(point, with_labels=True)):
            self._fill_port(menu, socket)
        elif item is None:
            menu.addActions([commands.add_operator, commands.add_note])
            self._fill_inputs(menu.addMenu("Add Input"))
            menu.addSeparator()
            menu.addActions([commands.paste, commands.select_all])
            menu.addSeparator()
            menu.addActions([commands.fit, commands.tidy])
        else:
            if not item.isSelected():
                self._scene.select_items([item])
            if isinstance(item, BoxItem):
                self._fill_box(menu, item)
            if isinstance(item, WireItem):
                menu.addAction(commands.add_operator)
            else:
                menu.addActions([commands.cut, commands.copy, commands.duplicate])
            menu.addAction(commands.delete)
        self._show(menu, point)

    def open_problems(self, item: BoxItem) -> None:
        menu = widgets.passing_menu(self._canvas.view)
        self._fill_problems(menu, item)
        self._show(menu, item.badge_position())

    def open_ports(self, item: BoxItem) -> None:
        menu = widgets.passing_menu(self._canvas.view)
        self._fill_ports(menu, item)
        self._show(menu, item.scene_frame().center())
        if menu.actions():
            menu.setActiveAction(menu.actions()[0])

    def open_inputs(self, point: QPointF) -> None:
        menu = widgets.passing_menu(self._canvas.view)
        self._fill_inputs(menu)
        self._show(menu, point)

    def _fill_box(self, menu: QMenu, item: BoxItem) -> None:
        commands = self._canvas.commands
        if item.box.has_body or item.box.file:
            _add(menu, "Open", partial(self._canvas.activate, item), "open")
        if item.look.problems:
            self._fill_problems(menu.addMenu(icons.icon("warning"), "Problems"), item)
        if item.box.name == INPUTS:
            self._fill_inputs(menu.addMenu("Add Input"))
        menu.addAction(commands.run_to_here)
        self._fill_ports(menu.addMenu("Ports"), item)
        menu.addSeparator()
        menu.addActions([commands.rename, commands.swap, commands.bypass, commands.group])
        if commands.ungroup.isEnabled():
            menu.addAction(commands.ungroup)
        menu.addSeparator()

    def _fill_ports(self, menu: QMenu, item: BoxItem) -> None:
        for side, word in ((False, "Input"), (True, "Output")):
            for socket in item.box.sockets(side):
                ports = menu.addMenu(widgets.caption(f"{word} {socket.port}"))
                self._fill_port(ports, socket)

    def _fill_port(self, menu: QMenu, socket: Socket) -> None:
        canvas, editor, diagram = self._canvas, self._editor, self._scene.diagram
        self._fill_partners(menu, socket)
        menu.addSeparator()
        if socket in diagram.wires:
            _add(menu, "Disconnect", partial(editor.rewire, None, socket), "close")
        if not socket.is_output:
            return
        if socket.box == INPUTS:
            _add(menu, "Remove Input", partial(editor.remove_input, socket.port), "delete")
        else:
            _add(menu, "Show Result", partial(canvas.show_socket, socket), "table")
        names = diagram.boxes[socket.box].marks.get(socket.port, ())
        if not names:
            _add(menu, "Mark as Output", partial(editor.mark_output, socket), "export")
        for name in names:
            rename = partial(canvas.prompts.rename_output, socket, name)
            _add(menu, f'Rename Output "{name}"', rename, "rename")
            _add(menu, f'Remove Output "{name}"', partial(editor.remove_output, name), "close")

    def _fill_partners(self, menu: QMenu, socket: Socket) -> None:
        """The ports that `socket` could be wired to, likeliest first, and a new step."""
        diagram, item = self._scene.diagram, self._scene.boxes[socket.box]
        here = item.socket_position(socket)
        lateness = {name: place for place, name in enumerate(diagram.plan.steps)}

        def unlikeliness(other: Socket) -> tuple[float, ...]:
            if other.is_output:  # the latest model has the threshold, and all that came before
                return (-lateness.get(other.box, -1),)
            way = self._scene.boxes[other.box].socket_position(other) - here
            return other in diagram.wires, way.manhattanLength()

        legal = [other for other, refusal in diagram.refusals(socket).items() if not refusal]
        wires = (Wire.between(socket, other) for other in sorted(legal, key=unlikeliness))
        for wire in [w for w in wires if diagram.wires.get(w.target) != w][:_MOST_PARTNERS]:
            words = f"To {wire.target}" if socket.is_output else f"From {wire.source}"
            _add(menu, words, partial(self._editor.rewire, wire))
        beside = here + QPointF(60 if socket.is_output else -60, 0)
        search = partial(self._canvas.prompts.search_at, beside, socket)
        _add(menu, f"{'To' if socket.is_output else 'From'} a New Step…", search, "add")

    def _fill_inputs(self, menu: QMenu) -> None:
        for kind, carried in PORT_TYPES.items():
            _add(menu, carried.noun.capitalize(), partial(self._editor.add_input, kind))

    def _fill_problems(self, menu: QMenu, item: BoxItem) -> None:
        problems, step = item.look.problems, self._scene.diagram.path(item.box.name)
        document = self._scene.document
        for problem in gravest_first(problems)[:_MOST_PROBLEMS]:
            menu.addSeparator()
            _say(menu, seen_from(problem, step).message, problem.severity)
            for fix in document.fixes_for(problem):
                _add(menu, fix.label, partial(document.apply_fix, problem, fix), "check")
        if (rest := len(problems) - _MOST_PROBLEMS) > 0:
            _say(menu, f"The problems list has {counted(rest, 'other')}.", "muted")

    def _show(self, menu: QMenu, point: QPointF) -> None:
        self._canvas.prompts.point_while(menu, point)
        menu.popup(self._canvas.view.on_screen(point))


def _add(menu: QMenu, words: str, act: Callable[[], None], icon: str = "") -> None:
    action = menu.addAction(icons.icon(icon) if icon else QIcon(), widgets.caption(words))
    action.triggered.connect(lambda: act())


def _say(menu: QMenu, words: str, kind: str) -> None:
    label = widgets.label(widgets.sentence(words), kind)
    label.setMargin(6)
    width = label.fontMetrics().averageCharWidth() * _MESSAGE_CHARACTERS
    label.setFixedSize(width, label.heightForWidth(width))
    action = QWidgetAction(menu)
    action.setDefaultWidget(label)
    action.setEnabled(False)  # so that the arrow keys go straight to the fixes
    menu.addAction(action)
