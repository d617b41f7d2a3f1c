"""A table: its rows or statistics, its plots, and the selected row's reasons."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.points import Bools, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import icons
from oddflow.gui.kit.widgets import (
    button,
    discard,
    label,
    panel,
    rule,
    search_field,
    sentence,
    set_kind,
    tooltip,
)
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.arrangement import Arrangement, Sorting
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.histogram import Histogram
from oddflow.gui.results.parts import Line, bar, side_by_side, stack, tabs
from oddflow.gui.results.performance import PerformanceView
from oddflow.gui.results.reasons import ReasonStrip
from oddflow.gui.results.scatter import Scatter
from oddflow.gui.results.statistics import Statistics

_TYPING_MILLISECONDS = 200
_UNNOTICED_SECONDS, _QUICKLY_SORTED_ROWS = 0.01, 50_000
_FILTER_HELP = "Text to look for, or a condition such as: load > 80 and site == 'north'"


class TableView(QWidget):
    title = "Table"
    threshold_chosen = Signal(float)

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and not PerformanceView.shows(value)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)  # a later change of parent would style every part again
        self._table = self._shown = Table(pl.DataFrame())
        self._arrangement = Arrangement()
        self._guests: list[QWidget] = []
        self._wanted: int | None = None
        self.grid, self.statistics = Grid(numbered=True), Statistics()
        self.histogram, self.scatter, self.reasons = Histogram(), Scatter(), ReasonStrip()
        self.filter = search_field("Filter")
        self.filter.setToolTip(tooltip(_FILTER_HELP))
        self.only_outliers = QCheckBox("Only outliers")
        self.unbox = button("In the box", lambda: self._box(None), "fix")
        self.unbox.setIcon(icons.icon("close"))
        self.unbox.setToolTip("List the rows outside the box too")
        self.prepared = QCheckBox("Prepared values")
        self.prepared.setToolTip("As the detector saw them")
        self.count, self.mistake = Line(kind="muted"), label(kind="error")
        self.mistake.setContentsMargins(10, 4, 10, 4)
        self._lay_out()
        self._worker = Worker(self)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._connect()

    def _lay_out(self) -> None:
        # The filters share the line of the tabs, as a small screen has few lines to spare.
        self.filter.setFixedWidth(160)
        set_kind(self.filter, "slim")
        self._narrowed = panel(bar(self.count, self.unbox, None, top=3, bottom=3))
        rows = panel(stack(self._narrowed, self.mistake, self.grid, grow=2))
        self.sheets = tabs({"Rows": rows, "Statistics": self.statistics})
        self.sheets.setCornerWidget(
            panel(bar(self.filter, self.only_outliers, self.prepared, top=1, bottom=2))
        )
        self.plots = tabs({"Scores": self.histogram, "Scatter": self.scatter})
        self._foot = panel(stack(rule(), self.reasons))
        self.setLayout(stack(side_by_side((self.sheets, 3), (self.plots, 2)), self._foot, grow=0))

    def _connect(self) -> None:
        self._worker.done.connect(self._list)
        self._worker.failed.connect(self._refuse)
        self.sheets.currentChanged.connect(self._follow_sheet)
        self.filter.textChanged.connect(self._typed)
        self.filter.returnPressed.connect(self._filter)
        self._typing.timeout.connect(self._filter)
        self.only_outliers.clicked.connect(self._filter)
        self.prepared.clicked.connect(lambda: self._show_values())
        self.grid.heading_clicked.connect(self._sort)
        self.grid.selection_moved.connect(self._follow_selection)
        self.scatter.picked.connect(self._pick)
        self.scatter.boxed.connect(self._box)
        self.histogram.chosen.connect(self.threshold_chosen)

    def show_table(self, table: Table, is_flag_step: bool, afresh: bool) -> None:
        """Unless `afresh`, this is a new result at the same port, so sorting and filter stay."""
        self._table = table
        scores = table.schema.with_role("score")
        if afresh:
            self._clear_filters()
            self.histogram.clear()
            self._arrangement = Arrangement(Sorting(scores[0].name, True) if scores else None)
        self._arrangement = replace(self._arrangement, boxed=None)
        self.only_outliers.setVisible(bool(table.schema.with_role("outlier")))
        self.prepared.setVisible(table.shown() is not table)
        self._follow_sheet()
        had_scores = self.plots.isTabVisible(0)
        self.plots.setTabVisible(0, bool(scores))
        if scores:
            self.histogram.count_scores(table, is_flag_step)
        if scores and (not had_scores or (afresh and is_flag_step)):
            self.plots.setCurrentWidget(self.histogram)
        self.grid.fill(pl.DataFrame())
        # Waiting a moment for a short table's rows saves them from blinking at each rerun.
        quick = not afresh and len(table) <= _QUICKLY_SORTED_ROWS
        self._show_values(_UNNOTICED_SECONDS if quick else 0)

    def show_beside(self, pages: Mapping[str, QWidget]) -> None:
        """Other views of the table, in place of those of the one before."""
        for guest in self._guests:
            self.plots.removeTab(self.plots.indexOf(guest))
            discard(guest)
        self._guests = list(pages.values())
        for title, page in pages.items():
            self.plots.addTab(page, title)

    def listing(self) -> Callable[[], Table]:
        """A function to call off the GUI thread for the rows as they are listed."""
        table, arrangement = self._shown, self._arrangement
        return lambda: table.take(arrangement.rows(table))

    def _show_values(self, patience: float = 0) -> None:
        self._shown = self._table.shown(original_values=not self.prepared.isChecked())
        self.statistics.describe(self._shown)
        self.scatter.scatter(self._shown)
        self._arrange(patience)

    def _arrange(self, patience: float = 0, **changes: Any) -> None:
        arrangement = self._arrangement = replace(self._arrangement, **changes)
        table = self._shown
        self.unbox.setVisible(arrangement.boxed is not None)
        self._worker.start(lambda: arrangement.rows(table), patience)

    def _list(self, order: Ints) -> None:
        table, (wanted, self._wanted) = self._shown, (self._wanted, None)
        self.grid.fill(_results_first(table), table.roles, order, self._arrangement.sorting)
        self.mistake.hide()
        some = f"{len(order):,} of {counted(len(table), 'row')}"
        self.count.setText(some if len(order) < len(table) else "")
        self._narrowed.setVisible(len(order) < len(table) or self._arrangement.boxed is not None)
        if wanted is not None:
            self.grid.pick(wanted)
        elif len(order) and table.schema.with_role("score"):
            self.grid.pick(int(order[0]))
        if wanted is None and self._arrangement.boxed is not None:
            self.grid.selectAll()
        self._follow_selection()

    def _refuse(self, error: OddflowError) -> None:
        if not self.grid.cells.columns:  # a new result, which the filter no longer suits
            self._list(np.arange(0))
        self.mistake.setText(sentence(str(error)))
        self.mistake.show()

    def _follow_sheet(self) -> None:
        """The statistics need the whole view, and have small plots of their own."""
        has_rows = self.sheets.currentWidget() is not self.statistics
        self.plots.setVisible(has_rows)
        self._foot.setVisible(has_rows and bool(self._table.schema.with_role("score")))

    def _typed(self) -> None:
        self._typing.start()

    def _filter(self) -> None:
        self._typing.stop()
        self.sheets.setCurrentIndex(0)  # the statistics are of every row
        self._arrange(query=self.filter.text(), only_outliers=self.only_outliers.isChecked())

    def _clear_filters(self) -> None:
        self.filter.clear()
        self._typing.stop()
        self.only_outliers.setChecked(False)

    def _sort(self, name: str) -> None:
        """Clicks go round from ascending to descending to the order of the table."""
        now = self._arrangement.sorting
        first = Sorting(name, descending=self._shown.roles.get(name) in ("score", "outlier"))
        if now is None or now.column != name:
            self._arrange(sorting=first)
        else:
            self._arrange(sorting=Sorting(name, not first.descending) if now == first else None)

    def _follow_selection(self) -> None:
        self.scatter.mark(self.grid.selected_rows())
        if self._table.schema.with_role("score"):
            self.reasons.explain(self._table, self.grid.current_row)

    def _pick(self, row: int) -> None:
        if not self.grid.pick(row):
            self._wanted = row
            self._clear_filters()
            self._arrange(query="", only_outliers=False, boxed=None)

    def _box(self, inside: Bools | None) -> None:
        if inside is not None or self._arrangement.boxed is not None:
            self._arrange(boxed=inside)


def _results_first(table: Table) -> pl.DataFrame:
    """Results are added on the right, where a wide table would hide them."""
    roles = ("id", "score", "outlier", "cluster")
    places = {role: place for place, role in enumerate(roles)}
    ordered = sorted(table.schema, key=lambda column: places.get(column.role, len(roles)))
    return table.select([column.name for column in ordered]).frame
