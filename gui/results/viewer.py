"""The right view for a value. Importing this module brings in pyqtgraph."""

from collections.abc import Callable

import polars as pl
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from oddflow.engine.errors import OddflowError, StepPath, counted
from oddflow.engine.plan import PlannedStep
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.document import Document
from oddflow.gui.results.model_view import model_facts, model_view
from oddflow.gui.results.origin import Origin
from oddflow.gui.results.performance import PerformanceView
from oddflow.gui.results.table_view import TableView
from oddflow.gui.results.threshold import set_threshold
from oddflow.gui.widgets import discard
from oddflow.operators.evaluate.performance import Performance
from oddflow.operators.evaluate.wording import percent

_MOST_COMPARED = 8


class Viewer(QStackedWidget):
    threshold_set = Signal(object)
    """The path of the flag step that now holds the threshold which the user chose."""
    refused = Signal(str, str)

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self._document = document
        self._value: Value | None = None
        self._place: tuple[StepPath, str] = ((), "")
        self._summary = ""
        self.tables = TableView(self)
        self.tables.threshold_chosen.connect(self._set_threshold)
        self.addWidget(self.tables)
        document.opened.connect(self._start_afresh)

    def show_value(self, step: PlannedStep, port: str, value: Value) -> str:
        """Returns a line that sums the value up."""
        afresh = (step.path, port) != self._place
        if value is self._value and not afresh:
            return self._summary
        self.release()
        self._value, self._place = value, (step.path, port)
        if not isinstance(value, Table):
            facts = model_facts(value)
            self._show(model_view(value))
        elif isinstance(value, Performance) and 0 < len(value) <= _MOST_COMPARED:
            facts = []
            self._show(PerformanceView(value, _detector_names(step, value)))
        else:
            facts = _table_facts(value)
            self.tables.show_table(value, Origin.of(self._document, step.path), afresh)
        self._summary = "  ·  ".join(facts)
        return self._summary

    def release(self) -> None:
        """Let go of the value, which may be large."""
        if (view := self.currentWidget()) and view is not self.tables:
            self.removeWidget(view)
            discard(view)
        self._value = None

    def exported(self) -> Callable[[], Value]:
        """A function to call off the GUI thread for the value as it is shown."""
        value = self._value
        assert value is not None
        if self.currentWidget() is not self.tables:
            return lambda: value
        return self.tables.listing()

    def _start_afresh(self) -> None:
        self._place = (), ""
        self.tables.show_table(Table(pl.DataFrame()), Origin(), afresh=True)

    def _show(self, view: QWidget) -> None:
        # In a narrow window it scrolls, rather than make the window wider.
        area = QScrollArea(widgetResizable=True)
        area.setWidget(view)
        self.setCurrentIndex(self.addWidget(area))

    def _set_threshold(self, threshold: float) -> None:
        try:
            self.threshold_set.emit(set_threshold(self._document, *self._place, threshold))
        except OddflowError as error:
            self.refused.emit(f"The threshold was not set: {error}", "error")


def _table_facts(table: Table) -> list[str]:
    facts = [counted(len(table), "row"), counted(len(table.shown().columns), "column")]
    if (flags := table.result("outlier")) is not None and len(table):
        flagged = int(flags.cast(pl.Boolean).sum())
        facts.append(f"{counted(flagged, 'outlier')} ({percent(flagged / len(table))})")
    if (scores := table.result("score")) is not None and scores.null_count():
        facts.append(f"{scores.null_count():,} without a score")
    return facts


def _detector_names(step: PlannedStep, per: Performance) -> list[str]:
    """Unless the user named them, detectors go by the steps that feed Evaluate."""
    sources = [step.sources[port].step for port in step.ports.inputs if port in step.sources]
    names = per["detector"].cast(pl.String).to_list() if "detector" in per.schema else []
    unnamed = names == [f"detector {number}" for number in range(1, len(per) + 1)]
    for candidates in ([sources] if unnamed else []) + [names]:
        if len(set(candidates) - {None}) == len(candidates) == len(per):
            return candidates
    return ["Value"] if len(per) == 1 else [str(number + 1) for number in range(len(per))]
