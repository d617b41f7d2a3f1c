"""The panels around the canvas, and how a choice in one shows in the others."""

from dataclasses import replace
from typing import Literal

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter, QWidget

from oddflow.engine.errors import OddflowError, Problem, StepPath
from oddflow.engine.running.events import Finished
from oddflow.engine.schema import Schema
from oddflow.gui.canvas.canvas import Canvas
from oddflow.gui.kit import widgets
from oddflow.gui.kit.banner import Banner
from oddflow.gui.kit.headed_tabs import HeadedTabs
from oddflow.gui.panels.log import Log
from oddflow.gui.panels.palette import Palette
from oddflow.gui.panels.preview import Preview, has_preview
from oddflow.gui.panels.problems import ProblemList
from oddflow.gui.panels.yaml_pane import YamlPane
from oddflow.gui.parameters.panel import ParameterPanel
from oddflow.gui.results.panel import ResultsPanel
from oddflow.gui.shell.showing import Place, main_result, table_to_compare_on
from oddflow.gui.state.document import Document
from oddflow.gui.state.run import Checked, News

Perspective = Literal["design", "both", "results"]
_PALETTE_WIDTH = 250


class Workbench(QSplitter):
    perspective_changed = Signal(str)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._watched: Place | None = None
        """A port that the user clicked, which stays on show while runs make it anew."""
        self._made: set[StepPath] = set()
        """The steps that the latest run worked out afresh."""
        self._runs_whole = False
        self._never_parsed = self._never_checked = False
        self.operators = Palette()
        self.canvas = Canvas(document)
        self.parameters = ParameterPanel(document)
        self.results = ResultsPanel(document)
        self.preview = Preview(document)
        self.problems = ProblemList(document)
        self.log = Log(document)
        self.yaml = YamlPane(document)

        self._syntax = Banner()
        self.yaml_page = widgets.panel(widgets.column(self.yaml, self._syntax, gap=0, grow=0))
        self.yaml_page.setFocusProxy(self.yaml)
        self.tabs = HeadedTabs()
        self.tabs.setAutoFillBackground(True)
        for page, title in (
            (self.results, "Results"),
            (self.problems, "Problems"),
            (self.log, "Log"),
            (self.yaml_page, "YAML"),
            (self.preview, "Preview"),
        ):
            self.tabs.addTab(page, title)
        self.tabs.setTabVisible(self.tabs.indexOf(self.preview), False)
        self.tabs.set_header(self.results, self.results.header)
        self._design = _split(
            QSplitter(), {self.operators: _PALETTE_WIDTH, self.canvas: 780}, self.canvas
        )
        self._stack = _split(
            QSplitter(Qt.Orientation.Vertical), {self._design: 310, self.tabs: 370}
        )
        self._design.setCollapsible(0, True)
        _split(self, {self._stack: 1040, self.parameters: 320}, self._stack)

        self.operators.chosen.connect(self._add_operator)
        self.operators.pointed.connect(self.parameters.explain)
        self.canvas.selection_changed.connect(self._follow_selection)
        self.canvas.port_clicked.connect(self._show_port)
        self.canvas.step_clicked.connect(self.results.show_step)
        self.canvas.step_opened.connect(self.results.open_own_report)
        self.results.port_shown.connect(self.canvas.mark_port)
        self.results.step_chosen.connect(self.canvas.select)
        self.problems.chosen.connect(self._go_to)
        document.opened.connect(self._start_afresh)
        document.changed.connect(self._follow_document)
        document.running_changed.connect(self._follow_run)
        document.heard.connect(self._note_made)

    @property
    def splitters(self) -> dict[str, QSplitter]:
        """By the names under which their sizes are remembered."""
        return {
            "sides": self,
            "stack": self._stack,
            "design": self._design,
            "help": self.parameters,
        }

    def reveal(self, page: QWidget) -> None:
        """Make room for one of the panels, and bring it to the front."""
        lower = self.tabs.indexOf(page) >= 0
        if (self.tabs if lower else self._design).isHidden():
            self.set_perspective("both")
        if lower:
            self.tabs.setCurrentWidget(page)
        elif self.operators.isAncestorOf(page) and not self._design.sizes()[0]:
            self.toggle_palette()

    def toggle_palette(self) -> None:
        """Give the palette's room to the canvas, or take it back."""
        palette, canvas = self._design.sizes()
        width = 0 if palette else _PALETTE_WIDTH
        self._design.setSizes([width, palette + canvas - width])
        if palette and self.operators.isAncestorOf(self.focusWidget() or self):
            self.canvas.setFocus()

    def set_perspective(self, perspective: Perspective) -> None:
        self._design.setVisible(perspective != "results")
        self.parameters.setVisible(perspective != "results")
        self.tabs.setVisible(perspective != "design")
        self.perspective_changed.emit(perspective)

    def compare_detectors(self) -> None:
        """Add the steps, run them, and show the winner, or else where they disagree."""
        from oddflow.processes.comparison import with_comparison

        document = self._document
        try:
            if (place := table_to_compare_on(document, self.canvas.selected)) is None:
                raise OddflowError("there is no table to compare detectors on. Add a Read first.")
            (*at, name), port = place
            planned = document.plan.find(place[0])
            assert planned
            schema = document.current_spec(*place) or planned.outputs[port]
            assert isinstance(schema, Schema)
            rows = document.status(place[0]).rows or 0
            made = with_comparison(document.text, tuple(at), f"{name}.{port}", schema, rows)
        except OddflowError as error:
            return document.refused.emit(str(error))
        document.edit("Compare Detectors", made.text)
        self.results.prefer_tab("Agreement")
        self.canvas.select(made.answer)
        self.canvas.fit()
        self.reveal(self.results)
        return document.run([made.answer])

    def _add_operator(self, key: str) -> None:
        self.canvas.prompts.add(key)
        self.canvas.setFocus()

    def _follow_selection(self, steps: list[StepPath]) -> None:
        path = steps[0] if len(steps) == 1 else self.canvas.at
        self.parameters.show_step(path)
        self.preview.show_step(path)
        previewed = has_preview(self._document.plan.find(path))
        if not previewed and self.tabs.currentWidget() is self.preview:
            self.tabs.setCurrentWidget(self.results)
        self.tabs.setTabVisible(self.tabs.indexOf(self.preview), previewed)
        if len(steps) == 1:
            self.results.show_step(path)
        has_run = self._document.status(path).state == "done"
        if previewed and not has_run and self.tabs.currentWidget() is self.results:
            self.tabs.setCurrentWidget(self.preview)

    def _show_port(self, step: StepPath, port: str) -> None:
        self._watched = step, port
        self.results.show_port(step, port)
        self.reveal(self.results)

    def _go_to(self, problem: Problem) -> None:
        if self._document.plan.find(problem.step) and not self._document.unreadable:
            self.reveal(self.canvas)
            self.canvas.select(problem.step)
            self.parameters.focus(problem.parameter)
        else:
            self.reveal(self.yaml_page)
            self.yaml.go_to(problem.line or 1)
            self.yaml.setFocus()

    def _start_afresh(self) -> None:
        self._watched = None
        self._follow_selection([])
        self.reveal(self.canvas)
        self._never_parsed = bool(self._document.unreadable)
        self._never_checked = not self._never_parsed
        if self._never_parsed:  # the canvas has nothing to show
            self.set_perspective("results")
            self._go_to(self._document.unreadable[0])
        else:
            self.tabs.setCurrentWidget(self.results)
            self._follow_document()

    def _follow_document(self) -> None:
        # Until the text parses again, the canvas shows the last that did.
        self._design.setEnabled(not self._document.unreadable)
        if self._never_parsed and not self._document.unreadable:
            self._never_parsed = False
            self.reveal(self.canvas)
            self.canvas.fit()
        if self._never_checked and not self._document.checking:
            self._never_checked = False
            if self._broken and self.tabs.currentWidget() is self.results:
                self.tabs.setCurrentWidget(self.problems)
        self._syntax.withdraw("syntax")
        for problem in self._document.unreadable:
            self._syntax.say("syntax", widgets.sentence(str(replace(problem, file=None))), {})
        count = sum(problem.severity != "notice" for problem in self._document.all_problems)
        title = f"Problems ({count})" if count else "Problems"
        if title != self.tabs.tabText(place := self.tabs.indexOf(self.problems)):
            self.tabs.setTabText(place, title)  # which paints the open page again

    def _follow_run(self, running: bool) -> None:
        self._follow_document()
        document, results = self._document, self.results
        if running:
            self._made.clear()
            return
        on_show = (results.step, results.port)
        is_watched = on_show == self._watched and results.step in self._made
        stays = document.plan.find(results.step or ()) and (is_watched or not self._runs_whole)
        if not stays and (main := main_result(document)):
            results.show_port(*main)
        if self._fell_short(watched=results.step if stays else None):
            self.reveal(self.problems)
        elif self.tabs.isHidden() or self.tabs.currentWidget() in (self.preview, self.problems):
            self.reveal(results)

    def _note_made(self, news: News) -> None:
        if isinstance(news, Finished) and not news.cached:
            self._made.add(news.step)
        elif isinstance(news, Checked):
            self._runs_whole = news.is_whole

    def _fell_short(self, watched: StepPath | None) -> bool:
        """Whether errors kept the run from making what the user is waiting for."""
        return self._broken and not (watched and self._document.status(watched).state == "done")

    @property
    def _broken(self) -> bool:
        return any(problem.severity == "error" for problem in self._document.all_problems)


def _split(
    splitter: QSplitter, sizes: dict[QWidget, int], grows: QWidget | None = None
) -> QSplitter:
    for place, part in enumerate(sizes):
        splitter.addWidget(part)
        splitter.setStretchFactor(place, grows in (None, part))
    splitter.setChildrenCollapsible(False)
    splitter.setSizes(list(sizes.values()))
    return splitter
