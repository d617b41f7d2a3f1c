"""The right view for a value. Importing this module brings in pyqtgraph."""

from collections.abc import Callable
from functools import partial

import polars as pl
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from oddflow.engine.errors import OddflowError, StepPath, counted
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit.widgets import discard, plain, sentence
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.filter_step import Filter
from oddflow.gui.results.model_facts import model_facts
from oddflow.gui.results.parts import tabs
from oddflow.gui.results.pinned import Comparison, can_pin, with_pinned_rows
from oddflow.gui.results.review.reviewer import Reviewer
from oddflow.gui.results.table_view import TableView
from oddflow.gui.results.threshold import is_flag_step, made_at, set_threshold
from oddflow.gui.results.views import pages, views_of
from oddflow.gui.state.document import Document
from oddflow.operators.scoring.performance import Performance
from oddflow.operators.scoring.wording import percent

_BETWEEN = "  ·  "


class Viewer(QStackedWidget):
    step_changed = Signal(object)
    """The path of a step that was added or changed from here, whose result is to be shown."""
    refused = Signal(str, str)
    can_pin = staticmethod(can_pin)
    summary_changed = Signal(str)

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self._document = document
        self._value: Value | None = None
        self._place: tuple[StepPath, str] = ((), "")
        self._summary = ""
        self.tables = TableView(self)
        self.tables.link.threshold_chosen.connect(self._set_threshold)
        self._pinned: Value | None = None
        self._filterer, self._comparer = Worker(self), Worker(self)
        self.tables.filter_requested.connect(self._filterer.start)
        self._filterer.done.connect(self._add_filter)
        self._comparer.done.connect(self._show_comparison)
        for worker in (self._filterer, self._comparer):
            worker.failed.connect(self._refuse)
        self.reviewer = Reviewer(document, self.tables)
        self.reviewer.step_wanted.connect(self.step_changed)
        self.reviewer.failed.connect(self._refuse)
        self.reviewer.reranked.connect(self._sum_up)
        self.addWidget(self.tables)
        document.opened.connect(self._start_afresh)

    def show_value(self, step: StepPath, port: str, value: Value, pinned: Value | None) -> str:
        """Returns a line that sums the value up."""
        afresh, pinned = (step, port) != self._place, None if pinned is value else pinned
        if value is self._value and pinned is self._pinned and not afresh:
            return self._summary
        self.release()
        self._value, self._place, self._pinned = value, (step, port), pinned
        if isinstance(value, Performance) and isinstance(pinned, Performance) and can_pin(value):
            value = with_pinned_rows(value, pinned)
        views = views_of(value)
        # The table view is slow to build, so it stays, and takes the others in among its plots.
        others = pages((view for view in views if view.title != TableView.title), value)
        if isinstance(value, Table) and len(others) < len(views):
            facts = _table_facts(value)
            maker, _ = made_at(self._document, *self._place)
            self.tables.plots.show_guests(others)
            self.tables.show_table(value, is_flag_step(self._document, maker), afresh)
            if isinstance(pinned, Table) and all(
                t.schema.with_role("score") for t in (value, pinned)
            ):
                self._comparer.start(partial(Comparison.of, value, pinned))
        else:
            facts = [] if isinstance(value, Table) else model_facts(value)
            self._show(tabs(others) if len(others) != 1 else next(iter(others.values())))
        self._summary = _BETWEEN.join(facts)
        self.reviewer.follow(step, port, value)
        return self._summary

    def release(self) -> None:
        """Let go of the value, which may be large."""
        if (view := self.currentWidget()) and view is not self.tables:
            self.removeWidget(view)
            discard(view)
        self._value = None
        self._filterer.abandon()
        self._comparer.abandon()

    def exported(self) -> Callable[[], Value]:
        """A function to call off the GUI thread for the value as it is shown."""
        value = self._value
        assert value is not None
        if self.currentWidget() is not self.tables:
            return lambda: value
        return self.tables.listing()

    def _start_afresh(self) -> None:
        self._place = (), ""
        self.reviewer.follow((), "", None)
        self.tables.plots.forget_choice()
        self.tables.show_table(Table(pl.DataFrame()), False, afresh=True)

    def _show(self, view: QWidget) -> None:
        # In a narrow window it scrolls, rather than make the window wider.
        area = QScrollArea(widgetResizable=True)
        area.setWidget(view)
        self.setCurrentIndex(self.addWidget(area))

    def _sum_up(self, table: Table) -> None:
        self._summary = _BETWEEN.join(_table_facts(table))
        self.summary_changed.emit(self._summary)

    def _show_comparison(self, comparison: Comparison) -> None:
        link = self.tables.link
        self.tables.show_table(link.result, link.is_flag_step, False, comparison)

    def _add_filter(self, kept: Filter) -> None:
        try:
            self.step_changed.emit(kept.add_to(self._document, *self._place))
        except OddflowError as error:
            self._refuse(error)

    def _refuse(self, error: OddflowError) -> None:
        self.refused.emit(sentence(plain(str(error))), "error")

    def _set_threshold(self, threshold: float) -> None:
        place = made_at(self._document, *self._place)
        try:
            self.step_changed.emit(set_threshold(self._document, *place, threshold))
        except OddflowError as error:
            self.refused.emit(plain(f"The threshold was not set: {error}"), "error")


def _table_facts(table: Table) -> list[str]:
    facts = [counted(len(table), "row"), counted(len(table.shown().columns), "column")]
    if (flags := table.result("outlier")) is not None and len(table):
        flagged = int(flags.cast(pl.Boolean).sum())
        found = f"{counted(flagged, 'outlier')} ({percent(flagged / len(table))})"
        facts.insert(0, found if flagged else "No outliers")
    if (scores := table.result("score")) is not None and scores.null_count():
        facts.append(f"{scores.null_count():,} without a score")
    return facts
