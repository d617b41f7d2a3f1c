"""The main window: the start view or the workbench, between the menus and the status bar."""

import time

from PySide6.QtCore import QByteArray, QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QProgressBar, QStackedWidget

from oddflow.engine import registry
from oddflow.engine.errors import counted
from oddflow.engine.operator import Operator
from oddflow.engine.registry import BrokenPlugin
from oddflow.gui.kit import home, icons, widgets
from oddflow.gui.kit.banner import Banner
from oddflow.gui.kit.worker import Worker
from oddflow.gui.panels import problems
from oddflow.gui.panels.start import StartView
from oddflow.gui.shell.files import Files
from oddflow.gui.shell.hand_over import HandOver
from oddflow.gui.shell.menus import Menus
from oddflow.gui.shell.workbench import Workbench
from oddflow.gui.state.document import Document
from oddflow.gui.state.outcomes import duration

_MESSAGE_MILLISECONDS = 10_000
_USUAL_SIZE = (1500, 920)


class Window(QMainWindow):
    operators_loaded = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.document = Document()
        self.document.setParent(self)
        self.banner = Banner()
        self.files = Files(self.document, self.banner, self)
        self.hand_over = HandOver(self.document, self)
        self.start = StartView()
        self.bench = Workbench(self.document)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start)
        self._pages.addWidget(self.bench)
        self.setCentralWidget(
            widgets.panel(widgets.column(self.banner, self._pages, gap=0, grow=1))
        )
        self.setWindowIcon(icons.family_icon("detect"))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.menus = Menus(self)

        self._busy = QProgressBar(maximum=0, textVisible=False)
        self._busy.setFixedWidth(120)
        self._verdict = widgets.button("", lambda: self.bench.reveal(self.bench.problems), "link")
        self.statusBar().addPermanentWidget(self._busy)
        self.statusBar().addPermanentWidget(self._verdict)
        self.statusBar().setContentsMargins(4, 0, widgets.GAP, 0)
        self.statusBar().setSizeGripEnabled(False)
        self._busy.hide()
        self._run_started = 0.0
        self._loader = Worker(self)

        self._connect()
        self._restore_layout()
        self.show_start(True)
        self.files.offer_recovery()

    def _connect(self) -> None:
        document, files, start = self.document, self.files, self.start
        start.back_requested.connect(self.show_start)
        start.new_requested.connect(files.new)
        start.tutorial_requested.connect(self.menus.tutorial.trigger)
        start.open_requested.connect(files.choose)
        start.data_requested.connect(files.choose_data)
        start.file_chosen.connect(files.open)
        start.example_chosen.connect(files.open_example)
        files.told.connect(self.tell)
        self.hand_over.told.connect(self.tell)
        files.converted.connect(self._show_conversion)
        files.answering.connect(self._show_answer)
        files.saved_changed.connect(self._describe)
        files.drafting_changed.connect(self._busy.setVisible)
        document.opened.connect(self.show_start)
        document.opened.connect(start.back.show)
        document.changed.connect(self._describe)
        document.about_to_run.connect(self.finish_typing)
        document.refused.connect(self._flash)
        document.running_changed.connect(self._follow_run)
        self.bench.canvas.message.connect(self._flash)
        self.bench.canvas.open_requested.connect(files.open)
        self._loader.done.connect(self._offer_operators)

    def load_operators(self) -> None:
        """Fill the palette. It imports every operator, so it is done once the window is up."""
        self._loader.start(registry.load_all)

    def show_start(self, shown: bool = False) -> None:
        self._pages.setCurrentWidget(self.start if shown else self.bench)
        (self.start if shown else self.bench.canvas).setFocus()
        self.menus.show_editing(not shown)
        self._verdict.setVisible(not shown)
        self._describe()

    def tell(self, message: str) -> None:
        self.bench.log.add(widgets.plain(message))
        self._flash(message)

    def finish_typing(self) -> None:
        """A field hands over what was typed when the cursor leaves it."""
        if focused := self.focusWidget():
            focused.clearFocus()
            if focused.isVisible():  # the canvas's search closes when it is left
                focused.setFocus()
        self.bench.yaml.commit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.document.recheck()  # the user may be back from mending a data file
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.finish_typing()
        event.setAccepted(self.files.may_close())
        if event.isAccepted():
            self.document.stop()
            self.files.close()
            self._remember_layout()

    def _offer_operators(self, found: tuple[dict[str, type[Operator]], list[BrokenPlugin]]) -> None:
        operators, broken = found
        self.bench.operators.show_operators(operators.values())
        for error in broken:
            self.tell(widgets.sentence(str(error)))
        self.operators_loaded.emit()

    def _show_answer(self) -> None:
        self.bench.set_perspective("results")

    def _show_conversion(self) -> None:
        self.bench.reveal(self.bench.log)
        self._flash("Converted, and not saved yet. The log lists what differs from RapidMiner.")

    def _flash(self, message: str) -> None:
        self.statusBar().showMessage(
            widgets.sentence(widgets.plain(message)), _MESSAGE_MILLISECONDS
        )

    def _describe(self) -> None:
        document = self.document
        self.setWindowTitle(f"{document.title}[*] – oddflow")
        self.setWindowModified(self.files.modified)
        verdict = problems.summary(document.all_problems)
        self._verdict.setText(problems.CHECKING if document.checking else verdict)

    def _follow_run(self, running: bool) -> None:
        self._busy.setVisible(running)
        self._describe()
        if running:
            self._run_started = time.perf_counter()
            self._flash("Running…")
            return
        steps = [step for step in self.document.plan.steps.values() if not step.step.bypass]
        states = [self.document.status(step.path).state for step in steps]
        done, failed = states.count("done"), states.count("failed")
        parts = [
            f"{counted(done, 'step')} done",
            f"{failed} failed" * bool(failed),
            f"{len(states) - done - failed} not run" * (len(states) > done + failed),
        ]
        seconds = time.perf_counter() - self._run_started
        self.tell(f"The run ended after {duration(seconds)}: {', '.join(filter(None, parts))}.")

    def _restore_layout(self) -> None:
        settings = home.settings()
        room = self.screen().availableSize()
        self.resize(min(_USUAL_SIZE[0], room.width()), min(_USUAL_SIZE[1], room.height()))
        if isinstance(geometry := settings.value("layout/window"), QByteArray):
            self.restoreGeometry(geometry)
        for name, splitter in self.bench.splitters.items():
            if isinstance(state := settings.value(f"layout/{name}"), QByteArray):
                splitter.restoreState(state)

    def _remember_layout(self) -> None:
        settings = home.settings()
        settings.setValue("layout/window", self.saveGeometry())
        for name, splitter in self.bench.splitters.items():
            settings.setValue(f"layout/{name}", splitter.saveState())
