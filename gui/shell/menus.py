"""The menus and the toolbar, with their shortcuts."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from oddflow import processes
from oddflow.engine.errors import OddflowError
from oddflow.engine.process.document import load
from oddflow.gui.kit import dialogs, home, icons, keyboard, theme, widgets
from oddflow.gui.shell.manual import Manual
from oddflow.gui.shell.workbench import Perspective

if TYPE_CHECKING:
    from oddflow.gui.shell.window import Window

Key = QKeySequence.StandardKey
_PERSPECTIVES: dict[Perspective, tuple[str, str]] = {
    "design": ("&Design", "F8"),
    "both": ("&Split", "F7"),
    "results": ("R&esults", "F9"),
}
_THEMES = {"system": "Follow the &System", "light": "&Light", "dark": "&Dark"}


class Menus(QObject):
    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        document, files, bench = window.document, window.files, window.bench
        canvas, action = bench.canvas.commands, self._action

        self.start = action("S&tart View", self._toggle_start, "home", "Alt+Home")
        self.new = action("&New", files.new, "new", Key.New)
        self.open = action("&Open…", files.choose, "open", Key.Open)
        self.save = action("&Save", files.save, "save", Key.Save)
        self.save_as = action("Save &As…", files.save_as, keys="Ctrl+Shift+S")
        self.hand_over = action("Save a Copy with Its &Data…", window.hand_over.ask)
        self.compare = action("&Compare Detectors", bench.compare_detectors, "evaluate")
        self.tutorial = action("&Tutorial", lambda: self.manual.show_page("tutorial.md"), "help")
        self.export = action("&Export Canvas as PNG…", self._export, "image")
        self.undo = action("&Undo", document.undo_stack.undo, "undo", Key.Undo)
        self.redo = action("&Redo", document.undo_stack.redo, "redo", Key.Redo)
        self.run = action("&Run", document.run)
        # F11 as in RapidMiner.
        self.run.setShortcuts(QKeySequence.listFromString("F5; Ctrl+R; F11"))
        self.run.setIcon(icons.icon("run", lambda colours: colours.ok))
        self.stop = action("&Stop", document.stop, "stop", "Shift+F5")
        self.perspectives = self._perspectives()
        self.palette = action(
            "Show or &Hide the Operators", bench.toggle_palette, "sidebar", "Ctrl+B"
        )
        detect = action("Find Outliers in a &File…", files.choose_data, "detect")
        self._recent = QMenu("Open &Recent", window)
        self._recent.aboutToShow.connect(self._list_recent)

        self._menu(
            "&File",
            [self.new, self.open, self._recent, self._examples(), detect],
            [self.save, self.save_as, self.hand_over, self.export],
            [self.start, action("&Quit", window.close, keys="Ctrl+Q")],
        )
        edit = self._menu(
            "&Edit",
            [self.undo, self.redo],
            [canvas.cut, canvas.copy, canvas.paste, canvas.duplicate, canvas.delete],
            [canvas.select_all],
        )
        process = self._menu(
            "&Process",
            [self.run, canvas.run_to_here, self.stop],
            [canvas.add_operator, canvas.add_note, self.compare],
            [canvas.wire, canvas.rename, canvas.swap, canvas.bypass],
            [canvas.group, canvas.ungroup, canvas.tidy],
        )
        places = self._places()
        self._menu(
            "&View",
            [canvas.zoom_in, canvas.zoom_out, canvas.actual_size, canvas.fit],
            [*self.perspectives.values(), self.palette],
            [*places],
            [self._themes()],
        )
        self._menu(
            "&Help",
            [
                self.tutorial,
                action("This &Operator", self._show_operator, keys=Key.HelpContents),
                action("&All Operators", lambda: self.manual.show_page("operators.md")),
                action("&Keys", lambda: self.manual.show_keys(window.menuBar())),
            ],
            [action("A&bout oddflow", self._about, "notice")],
        )
        self._editing: list[QAction] = [self.save, self.save_as, self.export, *places]
        self._editing += [self.hand_over, self.compare]
        self._editing += [*self.perspectives.values(), self.palette]
        self._editing += [edit.menuAction(), process.menuAction()]
        self._toolbar = self._build_toolbar()

        document.changed.connect(self._enable)
        document.running_changed.connect(self._enable)
        document.undo_stack.undoTextChanged.connect(self._name_undo)
        document.undo_stack.redoTextChanged.connect(self._name_redo)
        self._name_undo("")
        self._name_redo("")
        self._enable()

    @cached_property
    def manual(self) -> Manual:
        return Manual(self._window)

    def show_editing(self, editing: bool) -> None:
        self._toolbar.setVisible(editing)
        self.start.setText("S&tart View" if editing else "Back to &the Process")
        for action in self._editing:
            action.setEnabled(editing)

    def _action(
        self, text: str, act: Callable[[], object], icon: str = "", keys: Key | str = ""
    ) -> QAction:
        action = QAction(text, self._window)
        action.setShortcuts(keys if isinstance(keys, Key) else [QKeySequence(keys)])
        if icon:
            action.setIcon(icons.icon(icon))
        action.triggered.connect(lambda: self._perform(act))
        return action

    def _perform(self, act: Callable[[], object]) -> None:
        self._window.finish_typing()
        act()

    def _menu(self, title: str, *groups: list[QAction | QMenu]) -> QMenu:
        menu = self._window.menuBar().addMenu(title)
        for group in groups:
            menu.addSeparator()
            menu.addActions([e.menuAction() if isinstance(e, QMenu) else e for e in group])
        return menu

    def _build_toolbar(self) -> QToolBar:
        canvas = self._window.bench.canvas.commands
        bar = QToolBar("Toolbar", self._window, movable=False, iconSize=QSize(18, 18))
        for group in ([self.start, self.new, self.open, self.save], [self.undo, self.redo]):
            bar.addActions(group)
            bar.addSeparator()
        bar.addActions([self.run, canvas.run_to_here, self.stop])
        bar.addSeparator()
        bar.addActions([self.palette, canvas.add_operator, canvas.add_note])
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(spacer)
        bar.addActions(list(self.perspectives.values()))
        for action in bar.actions():
            if isinstance(button := bar.widgetForAction(action), QToolButton):
                keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                action.setToolTip(f"{action.iconText()} ({keys})" if keys else action.iconText())
                action.setIconText(action.iconText())
                if action in (self.run, canvas.run_to_here, self.stop):
                    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._window.addToolBar(bar)
        return bar

    def _enable(self) -> None:
        document = self._window.document
        self.run.setEnabled(bool(document.process.steps) and not document.unreadable)
        self.stop.setEnabled(document.running)

    def _name_undo(self, edit: str) -> None:
        self.undo.setText(f"&Undo {widgets.caption(edit)}".strip())
        self.undo.setEnabled(bool(edit))

    def _name_redo(self, edit: str) -> None:
        self.redo.setText(f"&Redo {widgets.caption(edit)}".strip())
        self.redo.setEnabled(bool(edit))

    # Getting about from the keyboard

    def _places(self) -> list[QAction]:
        bench = self._window.bench
        places = {
            "&Operators": bench.operators.search,
            "&Canvas": bench.canvas,
            "&Parameters": bench.parameters,
            "&Results": bench.results,
            "Pro&blems": bench.problems,
            "&Log": bench.log,
            "&YAML": bench.yaml_page,
        }
        return [
            self._action(f"Go to {text}", partial(self._go_to, place), keys=f"Ctrl+{number}")
            for number, (text, place) in enumerate(places.items(), 1)
        ]

    def _go_to(self, place: QWidget) -> None:
        bench = self._window.bench
        bench.reveal(place)
        if place is bench.parameters:
            bench.parameters.focus()
        elif place in (bench.results, bench.problems):
            keyboard.focus_within(place)
        else:
            place.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _toggle_start(self) -> None:
        self._window.show_start(not self._window.start.isVisible())

    def _perspectives(self) -> dict[str, QAction]:
        bench, group, actions = self._window.bench, QActionGroup(self), {}
        for name, (text, key) in _PERSPECTIVES.items():
            choose = partial(bench.set_perspective, name)
            actions[str(name)] = action = group.addAction(self._action(text, choose, keys=key))
            action.setCheckable(True)
        actions["both"].setChecked(True)
        bench.perspective_changed.connect(self._show_perspective)
        return actions

    def _show_perspective(self, name: str) -> None:
        self.perspectives[name].setChecked(True)

    # Submenus and dialogs

    def _list_recent(self) -> None:
        self._recent.clear()
        for file in home.recent_files():
            opening = partial(self._perform, partial(self._window.files.open, file))
            self._recent.addAction(widgets.caption(str(file)), opening)
        if self._recent.isEmpty():
            self._recent.addAction("None yet").setEnabled(False)

    def _examples(self) -> QMenu:
        menu = QMenu("Open E&xample", self._window)
        for file in processes.examples():
            opening = partial(self._window.files.open_example, file)
            menu.addAction(self._action(widgets.caption(load(file).name or file.stem), opening))
        return menu

    def _themes(self) -> QMenu:
        menu, group = QMenu("&Theme", self._window), QActionGroup(self)
        menu.setIcon(icons.icon("theme"))
        for name, text in _THEMES.items():
            action = group.addAction(self._action(text, partial(self._use_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == home.chosen_theme())
        menu.addActions(group.actions())
        return menu

    def _use_theme(self, name: str) -> None:
        home.settings().setValue("theme", name)
        theme.use(name)

    def _export(self) -> None:
        window = self._window
        start = window.files.usual_folder() / f"{window.document.path.stem}.png"
        if file := dialogs.ask_path(window, "Export", start, {"Images": [".png"]}, saving=True):
            try:
                window.bench.canvas.view.export_png(file)
                window.tell(f'Wrote "{file}".')
            except OddflowError as error:
                dialogs.complain(window, "The picture was not saved.", error)

    def _show_operator(self) -> None:
        """That of the selected step. With none, the editor's own page."""
        steps = map(self._window.document.plan.find, self._window.bench.canvas.selected)
        if operator := next((step.operator_class for step in steps if step), None):
            self.manual.show_operator(operator)
        else:
            self.manual.show_page("editor.md")

    def _about(self) -> None:
        words = (
            "Finds the odd rows in a table. A saved process runs without this window, with "
            "`oddflow run`."
        )
        dialogs.ask(self._window, f"oddflow {version('oddflow')}", words, severity="notice")
