"""The results panel: whatever the chosen output port holds, kept in step with the document."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QIcon, QPixmap
from PySide6.QtWidgets import QComboBox, QPushButton, QStackedWidget, QToolButton, QWidget

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.errors import StepPath
from oddflow.engine.model import Model
from oddflow.engine.ports import Port, Value
from oddflow.gui.kit import icons
from oddflow.gui.kit.widgets import label, panel, plain, set_kind, tooltip
from oddflow.gui.results.export import MODEL_FORMATS, PICTURE_FORMATS, TABLE_FORMATS, Exporter
from oddflow.gui.results.loader import ViewLoader
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.gui.state.document import Document

if TYPE_CHECKING:
    from oddflow.gui.results.viewer import Viewer

_TITLE_ROOM = 240
_ARROW_WIDTH = 40
_PINNED = "Now run again, or select another step."
_INVITATION = "Run the process (F5), or select a step to see what it gave."


class ResultsPanel(QWidget):
    step_chosen = Signal(object)
    """The path of a step that was added or changed from here, and is to be built on."""
    port_shown = Signal(object, str)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.step: StepPath | None = None
        self.port = ""
        self._awaiting_run: StepPath | None = None
        self._preferred_tab: str | None = None
        self.viewer: Viewer | None = None
        """None until `loader` has brought in pyqtgraph."""
        self.title, self.summary, self.news = Line(kind="heading"), Line(kind="muted"), Line()
        self.ports = QComboBox()
        self.ports.setAccessibleName("Output")
        set_kind(self.ports, "slim")
        self._pinned: Value | None = None
        self._written: Path | None = None
        self._report: Path | None = None
        self.pin = _tool("Pin", icons.icon("pin"))
        self.pin.setCheckable(True)
        self.open_report = _tool("Open Report", icons.icon("file", lambda c: c.accent))
        self.open_folder = _tool("Folder", icons.icon("open"))
        self.export = _tool("Export…", icons.icon("export"))
        self.export.setToolTip("Save the model, or the rows that are selected or listed")
        self.stale = _tool("Stale: run again", icons.icon("stale", lambda c: c.warning))
        self.title.ensurePolished()  # so that it is measured in bold
        self.message = label(kind="muted")
        self.run = QPushButton(icons.icon("run_to"), "Run to here")
        self._lay_out()
        # The window gets a turn between two pieces of work that would together stall it.
        self._breather = QTimer(self, singleShot=True, interval=1)
        self._breather.timeout.connect(self._run_if_idle)
        self._breather.timeout.connect(self._follow)
        self.exporter, self.loader = Exporter(document, self), ViewLoader(self)
        self.exporter.said.connect(self._tell)
        self.loader.loaded.connect(self._add_viewer)
        self.ports.activated.connect(self._switch_port)
        self.pin.clicked.connect(self._toggle_pin)
        self.open_report.clicked.connect(self._open_report)
        self.open_folder.clicked.connect(self._open_folder)
        self.export.clicked.connect(self._export)
        for signal in (self.run.clicked, self.stale.clicked):
            signal.connect(self._run_to_here)
        for change in (document.changed, document.status_changed, document.running_changed):
            change.connect(self._follow)
        document.opened.connect(self._forget)
        document.running_changed.connect(self._run_if_idle, Qt.ConnectionType.QueuedConnection)
        self._follow()

    def _lay_out(self) -> None:
        tools = self.stale, self.open_report, self.open_folder, self.pin, self.export
        self._bar = panel(
            bar(self.title, self.ports, self.summary, self.news, *tools, grow=3, top=0)
        )
        self.header = panel(stack(self._bar))
        """Says what is on show. Whoever holds the panel may put it elsewhere, to save a line."""
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setContentsMargins(24, 0, 24, 0)
        self._blank = panel(stack(None, self.message, bar(None, self.run, None), None))
        self._pages = QStackedWidget()
        self._pages.addWidget(self._blank)
        self.setLayout(stack(self.header, self._pages, grow=1))

    def show_port(self, step: StepPath, port: str) -> None:
        if (step, port) != (self.step, self.port):
            self.news.clear()
        self.step, self.port = step, port
        self.port_shown.emit(step, port)
        self._follow()

    def show_step(self, step: StepPath) -> None:
        """Its first output, unless another of its own is on show."""
        planned = self._document.plan.find(step)
        if planned and planned.ports.outputs and step != self.step:
            self.show_port(step, next(iter(planned.ports.outputs)))

    def prefer_tab(self, title: str) -> None:
        """For the next table that has it."""
        self._preferred_tab = title

    def open_own_report(self) -> None:
        """If the step on show has written one."""
        if self._written and _is_report(self._written):
            self._open(self._written)

    def _forget(self) -> None:
        self.step = self._awaiting_run = self._pinned = None
        self.pin.setChecked(False)
        self.port_shown.emit((), "")
        self._follow()

    def _follow(self) -> None:
        planned = self._document.plan.find(self.step) if self.step else None
        if planned is None or self.port not in planned.ports.outputs:
            self._bar.hide()
            return self._show_nothing("Running…" if self._document.running else _INVITATION, False)
        state = self._document.status(planned.path).state
        value = self._document.result(planned.path, self.port)
        self._bar.show()
        part = self._document.status(planned.path).part
        self.title.say(" / ".join(planned.path) + (f", for {part}" if part else ""))
        width = self.title.fontMetrics().horizontalAdvance(self.title.text()) + 2
        self.title.setFixedWidth(min(width, max(self.width() // 4, _TITLE_ROOM)))
        self._list_ports(list(planned.ports.outputs.values()))
        self._offer_tools(planned, value, state == "done")
        self.stale.setVisible(
            state == "stale" and not (self._document.running or self._awaiting_run)
        )
        self.export.setEnabled(value is not None and not self.exporter.busy)
        if value is None:
            return self._show_nothing(*self._why_no_result(planned))
        if self.viewer is None:
            self.loader.start()
            return self._show_nothing("", can_run=False)
        if self._preferred_tab:
            self.viewer.tables.plots.prefer(self._preferred_tab)
            self._preferred_tab = None
        self.summary.say(self.viewer.show_value(planned.path, self.port, value, self._pinned))
        return self._pages.setCurrentWidget(self.viewer)

    def _why_no_result(self, planned: PlannedStep) -> tuple[str, bool]:
        """Why there is no result, and whether a run would make one."""
        status = self._document.status(planned.path)
        if status.state == "failed":
            return plain(f"This step failed: {status.message}"), False
        if planned.step.bypass:
            return "This step is bypassed, so it has no result.", False
        if self._document.running:
            return "Running…", False
        if {problem.code for problem in planned.errors} == {"unwired"}:
            return "Wire this step's inputs, and it can run.", False
        if planned.path[0] not in self._document.plan.runnable():
            return "This step cannot run until the errors at or before it are put right.", False
        return "This step has not run yet.", True

    def _show_nothing(self, message: str, can_run: bool) -> None:
        self.message.setText(message)
        self.run.setVisible(can_run)
        self.summary.clear()
        self.export.setEnabled(False)
        self._pages.setCurrentWidget(self._blank)
        if self.viewer:
            self.viewer.release()

    def _add_viewer(self) -> None:
        from oddflow.gui.results.viewer import Viewer

        self.viewer = Viewer(self._document, self._pages)
        self.viewer.step_changed.connect(self._show_changed)
        self.viewer.tables.plots.picture_requested.connect(self._export_picture)
        self.viewer.refused.connect(self._tell)
        self.viewer.summary_changed.connect(self.summary.say)
        self._pages.addWidget(self.viewer)
        self._breather.start()

    def _list_ports(self, ports: list[Port]) -> None:
        nouns = (port.type.noun.partition(" ")[2].partition(" with ")[0] for port in ports)
        titles = [f"{noun.capitalize()} ({p.name})" for noun, p in zip(nouns, ports, strict=True)]
        if titles != [self.ports.itemText(place) for place in range(self.ports.count())]:
            self.ports.clear()
            for title, port in zip(titles, ports, strict=True):
                self.ports.addItem(title, port.name)
        self.ports.setCurrentIndex(self.ports.findData(self.port))
        measure = self.ports.fontMetrics().horizontalAdvance
        self.ports.setFixedWidth(measure(self.ports.currentText()) + _ARROW_WIDTH)
        self.ports.view().setMinimumWidth(max(map(measure, titles)) + _ARROW_WIDTH)
        self.ports.setVisible(len(ports) > 1)

    def _switch_port(self) -> None:
        assert self.step
        self.show_port(self.step, self.ports.currentData())

    def _offer_tools(self, planned: PlannedStep, value: Value | None, is_done: bool) -> None:
        """A report is on offer beside any result, as it is of them all."""
        document = self._document
        self._written = planned.writes[0] if planned.writes and is_done else None
        done = (
            s for s in (planned, *document.plan.walk()) if document.status(s.path).state == "done"
        )
        self._report = next((f for s in done for f in s.writes if _is_report(f)), None)
        self.open_report.setVisible(self._report is not None)
        self.open_folder.setVisible(self._written is not None)
        self.open_folder.setToolTip(tooltip(f'Open the folder of "{self._written}"'))
        can_pin = self.viewer is not None and self.viewer.can_pin(value)
        self.pin.setVisible(can_pin or self._pinned is not None)
        if value is not self._pinned and self.news.text() == _PINNED:
            self.news.clear()
        if self._pinned is None:
            self.pin.setText("Pin")
            self.pin.setToolTip("Keep this result, to compare the next run or another step with it")

    def _toggle_pin(self, pinned: bool) -> None:
        assert self.step
        self._pinned = self._document.result(self.step, self.port) if pinned else None
        self.pin.setText("Pinned")
        self.pin.setToolTip(tooltip(f'Results are compared with that of "{self.step[-1]}".'))
        self._tell(_PINNED if pinned else "", "muted")

    def _open_report(self) -> None:
        assert self._report
        self._open(self._report)

    def _open_folder(self) -> None:
        assert self._written
        self._open(self._written.parent)

    def _open(self, path: Path) -> None:
        if not (path.exists() and QDesktopServices.openUrl(QUrl.fromLocalFile(path.absolute()))):
            self._tell(f'"{path}" could not be opened.', "error")

    def _run_to_here(self) -> None:
        assert self.step
        self._document.run([self.step])

    def _show_changed(self, step: StepPath) -> None:
        self._awaiting_run = step
        self.step_chosen.emit(step)
        self.show_port(step, "exa")
        self._breather.start()

    def _run_if_idle(self) -> None:
        """A new threshold or filter is applied at once, but does not cut another run short."""
        if self._awaiting_run and not self._document.running:
            step, self._awaiting_run = self._awaiting_run, None
            if self._document.plan.find(step):
                self._document.run([step])

    def _export(self) -> None:
        assert self.step and self.viewer
        is_model = isinstance(self._document.result(self.step, self.port), Model)
        formats = MODEL_FORMATS if is_model else TABLE_FORMATS
        self.exporter.ask(self.step[-1], formats, self.viewer.exported())

    def _export_picture(self, title: str, picture: QPixmap) -> None:
        assert self.step
        image = picture.toImage()
        self.exporter.ask(f"{self.step[-1]}-{title.lower()}", PICTURE_FORMATS, lambda: image)

    def _tell(self, message: str, kind: str) -> None:
        self.news.say(message, kind)
        self._follow()


def _is_report(file: Path) -> bool:
    return file.suffix.lower() in (".html", ".htm")


def _tool(text: str, icon: QIcon) -> QToolButton:
    made = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setText(text)
    made.setIcon(icon)
    return made
