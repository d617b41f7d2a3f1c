"""The kinds of outlier in a table, each a filter."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from oddflow.engine import parallel
from oddflow.engine.points import Ints
from oddflow.engine.table import Table
from oddflow.gui.kit import icons, widgets
from oddflow.gui.kit.keyboard import ENTER
from oddflow.gui.kit.worker import Worker
from oddflow.operators.scoring.findings import findings
from oddflow.operators.scoring.reasons import causes, has_reasons
from oddflow.operators.scoring.scores import read_scores, worst_rows

_MOST_KINDS = 200
_MARKED_ROWS = 20
_FEWEST_LINES, _MOST_LINES = 2, 7


class Kind(NamedTuple):
    title: str
    rows: Ints
    details: str = ""
    column: str | None = None
    """The one that makes these rows odd."""


class Kinds(QListWidget):
    """Hidden while there are none."""

    chosen = Signal(object)
    """A `Kind`, or None when the chosen one is clicked again."""
    found = Signal(object)
    """For each flagged row, or else for the oddest rows, the column that weighs most."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Kinds of outlier")
        self.kinds: list[Kind] = []
        self._active: Kind | None = None
        self._room = 0
        widgets.set_kind(self, "kinds")
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(14, 14))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self.itemClicked.connect(self._choose)

    def find_in(self, table: Table, first: Sequence[Kind] = ()) -> None:
        self._worker.abandon()
        self.kinds = []
        self.release()
        if table.schema.with_role("score"):
            self.setEnabled(False)  # the old lines stay until then, so that the grid does not jump
            self._worker.start(partial(_kinds_in, table, first))
        else:
            self._show((list(first), {}))

    def release(self) -> None:
        self._active = None
        self.clearSelection()

    def fit_into(self, height: int) -> None:
        """Take up to a quarter of it."""
        self._room = height // 4
        if self.count():
            line = self.sizeHintForRow(0)
            lines = min(max(self._room // line, _FEWEST_LINES), _MOST_LINES, self.count())
            self.setFixedHeight(lines * line + 2 * self.frameWidth() + 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (*ENTER, Qt.Key.Key_Space) and self.currentItem():
            self._choose(self.currentItem())
        else:
            super().keyPressEvent(event)

    def _show(self, found: tuple[list[Kind], dict[int, str]]) -> None:
        kinds, guilty = found
        self.kinds = kinds
        self.clear()
        for kind in kinds[:_MOST_KINDS]:
            words = " ".join(": ".join(filter(None, (kind.title, kind.details))).split())
            icon = icons.family_icon("detect") if kind.column else icons.muted_icon("pin")
            self.addItem(item := QListWidgetItem(icon, words))
            item.setToolTip(widgets.tooltip(f"{words}\nClick to list only these rows."))
        self.setEnabled(True)
        self.fit_into(4 * self._room)
        self.setVisible(bool(kinds))
        self.found.emit(guilty)

    def _choose(self, item: QListWidgetItem) -> None:
        kind = self.kinds[self.row(item)]
        self._active = None if kind is self._active else kind
        item.setSelected(self._active is not None)
        self.chosen.emit(self._active)


def _kinds_in(table: Table, first: Sequence[Kind]) -> tuple[list[Kind], dict[int, str]]:
    with parallel.working():
        found = findings(table)
        guilty = {row: finding.column for finding in found for row in finding.rows.tolist()}
        if not found and has_reasons(table):
            rows = worst_rows(read_scores(table), _MARKED_ROWS)
            leading = zip(rows.tolist(), causes(table, rows, 1) if len(rows) else [], strict=True)
            guilty = {row: own[0].column for row, own in leading if own}
    return [*first, *(Kind(f.title, f.rows, f.values, f.column) for f in found)], guilty
