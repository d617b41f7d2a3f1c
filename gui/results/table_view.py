"""A table: its rows or statistics on the left, and on the right the views that are linked to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QCheckBox, QStackedWidget, QWidget

from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.points import Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import icons, widgets
from oddflow.gui.kit.widgets import button, label, panel, rule, tooltip
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.arrangement import Arrangement, Listing, Sorting
from oddflow.gui.results.chart_tabs import ChartTabs
from oddflow.gui.results.explainer import Explainer
from oddflow.gui.results.export import with_numbers_and_reasons
from oddflow.gui.results.filter_step import Filter
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.kinds import Kind, Kinds
from oddflow.gui.results.link import Link, Subset
from oddflow.gui.results.parts import Line, bar, side_by_side, stack
from oddflow.gui.results.performance import PerformanceView
from oddflow.gui.results.pinned import Comparison
from oddflow.gui.results.statistics import Statistics
from oddflow.operators.scoring.reasons import in_words

_TYPING_MILLISECONDS = 200
_BESIDE_SUBSET = 360  # pixels, for the count and the button on its line
_VERDICT_WIDTH = 96
_UNNOTICED_SECONDS, _QUICKLY_SORTED_ROWS = 0.01, 50_000
_FILTER_HELP = "Text to look for, or a condition such as: load > 80 and site == 'north'"


class TableView(QWidget):
    title = "Table"
    filter_requested = Signal(object)
    """A function to call off the GUI thread for the `Filter` that keeps the chosen rows."""

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and not PerformanceView.shows(value)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)  # a later change of parent would style every part again
        self.link = Link(self)
        self._explainer = Explainer(self.link)
        self._arrangement = Arrangement()
        self._comparison: Comparison | None = None
        self._wanted: int | None = None
        self._announced = False
        """The views have been told which rows of this table are listed."""
        self.grid, self.statistics, self.kinds = Grid(numbered=True), Statistics(), Kinds()
        self.plots = ChartTabs(self.link)
        self.filter = widgets.search_field("Filter")
        self.filter.setToolTip(tooltip(_FILTER_HELP))
        self.only_outliers = QCheckBox("Only outliers")
        self.prepared = QCheckBox("Prepared")
        self.prepared.setToolTip("Show the values as the detector saw them")
        self.describe = button("Statistics", self._follow_sheet, "fix")
        self.describe.setCheckable(True)
        self.widen = button("", lambda: self._narrow(None), "fix")
        self.widen.setIcon(icons.icon("close"))
        self.widen.setToolTip("List the other rows too")
        self.keep = button("Keep as a step", self._ask_for_filter, "fix")
        self.keep.setToolTip("Add a Filter Examples step that gives these rows")
        self.count, self.mistake, self.why = Line(kind="muted"), label(kind="error"), Line()
        self._lay_out()
        self._worker = Worker(self)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._connect()

    def _lay_out(self) -> None:
        widgets.set_kind(self.filter, "slim")
        self.filter.setMinimumWidth(90)
        self.mistake.setContentsMargins(10, 4, 10, 4)
        self.tools = bar(
            self.filter, self.only_outliers, self.prepared, self.describe, grow=0, top=3, bottom=3
        )
        self._narrowed = panel(bar(self.count, self.widen, None, self.keep, top=3, bottom=3))
        self._foot = panel(stack(rule(), bar(self.why, grow=0, top=4, bottom=4)))
        self.rows = stack(self.kinds, self._narrowed, self.mistake, self.grid, self._foot, grow=3)
        self._sheets = QStackedWidget()
        self._sheets.addWidget(panel(self.rows))
        self._sheets.addWidget(self.statistics)
        left = panel(stack(self.tools, rule(), self._sheets, grow=2))
        self.setLayout(stack(side_by_side((left, 1), (self.plots, 1))))

    def _connect(self) -> None:
        self._worker.done.connect(self._list)
        self._worker.failed.connect(self._refuse)
        self.filter.textChanged.connect(self._typed)
        self.filter.returnPressed.connect(self._filter)
        self._typing.timeout.connect(self._filter)
        self.only_outliers.clicked.connect(self._filter)
        self.prepared.clicked.connect(lambda: self._show_values(self.link.result))
        self.grid.heading_clicked.connect(self._sort)
        self.grid.selection_moved.connect(self._follow_selection)
        self.kinds.chosen.connect(self._list_kind)
        self.kinds.found.connect(self._mark_guilty)
        self.plots.currentChanged.connect(self._follow_sheet)
        self.link.pick.connect(self._pick)
        self.link.narrow.connect(self._narrow)
        self.link.explained.connect(self._show_causes)

    def show_table(
        self, table: Table, is_flag_step: bool, afresh: bool, pinned: Comparison | None = None
    ) -> None:
        """Unless `afresh`, this is a new result at the same port, so sorting and filter stay."""
        scores = table.schema.with_role("score")
        if afresh:
            self._clear_filters()
            self._arrangement = Arrangement(Sorting(scores[0].name, True) if scores else None)
        self._arrangement = replace(self._arrangement, subset=None)
        self._comparison, self.link.is_flag_step = pinned, is_flag_step
        self.only_outliers.setVisible(bool(table.schema.with_role("outlier")))
        self.prepared.setVisible(table.shown() is not table)
        self.grid.cells.verdicts = None
        self.grid.fill(pl.DataFrame())
        self.grid.cells.guilty, self.grid.cells.explained = {}, (None, ())
        # Waiting a moment for a short table's rows saves them from blinking at each rerun.
        quick = not afresh and len(table) <= _QUICKLY_SORTED_ROWS
        self._show_values(table, afresh, _UNNOTICED_SECONDS if quick else 0)
        self.kinds.find_in(table, pinned.kinds if pinned else ())

    def listing(self) -> Callable[[], Table]:
        """A function to call off the GUI thread for the chosen rows, as they are exported."""
        return partial(with_numbers_and_reasons, self.link.result, self.link.table, self._chosen())

    @property
    def arrangement(self) -> Arrangement:
        return self._arrangement

    def swap_in(self, result: Table, shown: Table, listing: Listing) -> None:
        """The same rows with other scores and labels. The user's place on the screen stays."""
        link, grid, (order, listed) = self.link, self.grid, listing
        self._worker.abandon()
        self._comparison, self._announced = None, True
        link.reset(result, shown)
        link.listed, link.subset = listed, self._arrangement.subset
        label = next((column.name for column in shown.schema.with_role("label")), None)
        frame, cells = _results_first(shown, label), grid.cells
        if len(order) == len(cells.order) and frame.columns == [c.name for c in cells.columns]:
            cells.swap(frame, shown.roles, order)
            grid.viewport().update()
            grid.verticalHeader().viewport().update()
        else:
            row, down = grid.current_row, grid.verticalScrollBar().value()
            grid.fill(frame, shown.roles, order, self._arrangement.sorting)
            grid.setColumnWidth(frame.columns.index(label or ""), _VERDICT_WIDTH)
            if row is not None and grid.pick(row):
                grid.verticalScrollBar().setValue(down)
        self.statistics.describe(shown)
        link.table_changed.emit()
        self._follow_selection()
        link.rows_changed.emit()

    def show_verdicts(self, verdicts: pl.Series) -> None:
        """At once, though the ranking that they lead to may take longer."""
        self.grid.cells.verdicts = verdicts
        self.grid.fit_row_numbers()
        self.grid.verticalHeader().viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.kinds.fit_into(self.height())

    def _chosen(self) -> Ints:
        """One row is selected merely to be explained, so it takes two to make a choice."""
        return self.link.selected if len(self.link.selected) > 1 else self.grid.cells.order

    def _show_values(self, table: Table, afresh: bool = False, patience: float = 0) -> None:
        shown = table.shown(original_values=not self.prepared.isChecked())
        if self._comparison:
            column = self._comparison.column
            shown = shown.with_columns([column]).with_roles({column.name: "ignore"})
        self.link.reset(table, shown)
        self._announced = False
        self.statistics.describe(shown)
        self.plots.follow_table(afresh)
        self.link.table_changed.emit()
        self._follow_sheet()
        self._arrange(patience)

    def _arrange(self, patience: float = 0, **changes: Any) -> None:
        self._arrangement = replace(self._arrangement, **changes)
        self._worker.start(partial(self._arrangement.listing, self.link.table), patience)

    def _list(self, listing: Listing) -> None:
        link, arrangement, (order, listed) = self.link, self._arrangement, listing
        table, (wanted, self._wanted) = link.table, (self._wanted, None)
        pinned = self._comparison.column.name if self._comparison else None
        same = self._announced and np.array_equal(listed, link.listed)  # type: ignore[arg-type]
        link.listed, link.subset, self._announced = listed, arrangement.subset, True
        self.grid.fill(_results_first(table, pinned), table.roles, order, arrangement.sorting)
        self.mistake.hide()
        if wanted is not None:
            self.grid.pick(wanted)
        elif len(order) and table.schema.with_role("score"):
            self.grid.pick(int(order[0]))
        self._follow_selection()
        if not same:
            link.rows_changed.emit()

    def _refuse(self, error: OddflowError) -> None:
        if not self.grid.cells.columns:  # a new result, which the filter no longer suits
            self._list(Listing(np.arange(0), np.zeros(len(self.link.table), np.bool_)))
        self.mistake.setText(widgets.sentence(str(error)))
        self.mistake.show()

    def _follow_sheet(self) -> None:
        """The statistics need the whole view, and have small plots of their own."""
        described = self.describe.isChecked()
        self._sheets.setCurrentIndex(described)
        self.plots.setVisible(not described)
        scored = bool(self.link.table.schema.with_role("score"))
        self._foot.setVisible(scored and self.plots.title != "Why")

    # Filtering and sorting

    def _typed(self) -> None:
        self._typing.start()

    def _filter(self) -> None:
        self._typing.stop()
        self.describe.setChecked(False)  # the statistics are of every row
        self._follow_sheet()
        self._arrange(query=self.filter.text(), only_outliers=self.only_outliers.isChecked())

    def _clear_filters(self) -> None:
        self.filter.clear()
        self._typing.stop()
        self.only_outliers.setChecked(False)
        self.kinds.release()

    def _narrow(self, subset: Subset | None) -> None:
        self.kinds.release()
        if subset is not None or self._arrangement.subset is not None:
            row = self.link.current
            self._wanted = row if subset and row is not None and subset.rows[row] else None
            self._arrange(subset=subset)

    def _list_kind(self, kind: Kind | None) -> None:
        self._arrange(subset=kind and Subset.of(kind.title, kind.rows, len(self.link.table)))

    def _sort(self, name: str) -> None:
        """Clicks go round from ascending to descending to the order of the table."""
        now = self._arrangement.sorting
        first = Sorting(name, descending=self.link.table.roles.get(name) in ("score", "outlier"))
        if now is None or now.column != name:
            self._arrange(sorting=first)
        else:
            self._arrange(sorting=Sorting(name, not first.descending) if now == first else None)

    def _ask_for_filter(self) -> None:
        said, in_units = self._arrangement.condition(self.link.table), not self.prepared.isChecked()
        self.filter_requested.emit(
            partial(Filter.of, self.link.result, self._chosen(), said, in_units)
        )

    # The selection

    def _pick(self, row: int) -> None:
        if not self.grid.pick(row):
            self._wanted = row
            self._clear_filters()
            self._arrange(query="", only_outliers=False, subset=None)

    def _follow_selection(self) -> None:
        link = self.link
        link.selected, link.current = self.grid.selected_rows(), self.grid.current_row
        self._count()
        self._explainer.explain()
        link.selection_changed.emit()

    def _count(self) -> None:
        link, listed = self.link, len(self.grid.cells.order)
        parts = [f"{listed:,} of {counted(len(link.table), 'row')}"] * (link.listed is not None)
        parts += [f"{len(link.selected):,} selected"] * (len(link.selected) > 1)
        self.count.setText(", ".join(parts))
        self._narrowed.setVisible(bool(parts))
        self.keep.setEnabled(bool(listed))
        self.widen.setVisible(link.subset is not None)
        if link.subset:
            room = max(self.grid.width() - _BESIDE_SUBSET, 120)
            self.widen.setText(widgets.short_caption(self.widen, link.subset.title, room))

    def _show_causes(self) -> None:
        link = self.link
        self.why.say(in_words(link.causes) or link.excuse, "" if link.causes else "muted")
        self.grid.cells.explained = link.current, {cause.column for cause in link.causes}
        self.grid.viewport().update()
        if link.causes:
            self.grid.reveal(link.causes[0].column)

    def _mark_guilty(self, guilty: dict[int, str]) -> None:
        self.grid.cells.guilty = guilty
        self.grid.viewport().update()


def _results_first(table: Table, pinned: str | None) -> pl.DataFrame:
    """Results are added on the right, where a wide table would hide them."""
    roles = ("id", "group", "time", "score", "outlier", "cluster")
    places = {c.name: roles.index(c.role) for c in table.schema if c.role in roles}
    places |= {pinned: roles.index("outlier")} if pinned else {}
    return table.select(sorted(table.columns, key=lambda n: places.get(n, len(roles)))).frame
