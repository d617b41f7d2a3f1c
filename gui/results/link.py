"""What the grid and the views beside it share: one table, one filter and one selection."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QWidget

from oddflow.engine.points import Bools, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit.widgets import set_kind
from oddflow.operators.scoring.reasons import Cause


class Subset(NamedTuple):
    """Some rows that the grid can be narrowed to."""

    title: str
    rows: Bools
    condition: str | None = None
    """The same rows as Filter Examples would ask for them, if that can be said."""

    @classmethod
    def of(cls, title: str, places: Ints, length: int) -> "Subset":
        rows = np.zeros(length, np.bool_)
        rows[places] = True
        return cls(title, rows)


class Link(QObject):
    """Views read the attributes, and ask for changes through the second group of signals."""

    table_changed = Signal()
    rows_changed = Signal()
    selection_changed = Signal()
    explained = Signal()
    """`causes` are those of the current row, or `excuse` says why there are none."""

    pick = Signal(int)
    """Select this row."""
    narrow = Signal(object)
    """List only this `Subset`. None lists the others again."""
    plot_pair = Signal(str, str)
    """Open the scatter plot on these two columns."""
    threshold_chosen = Signal(float)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.reset(Table(pl.DataFrame()), Table(pl.DataFrame()))
        self.is_flag_step = False

    def reset(self, result: Table, table: Table) -> None:
        self.result = result
        """As the step gave it."""
        self.table = table
        """As the grid shows it. Rows go by their place in it."""
        self.listed: Bools | None = None
        """The rows that pass the filter; None if all do."""
        self.subset: Subset | None = None
        self.selected: Ints = np.arange(0)
        self.current: int | None = None
        self.causes: list[Cause] = []
        self.excuse = ""


class LinkedView(QFrame):
    """A view that is built once, when it is first looked at, and then follows its `Link`.

    The `show_` methods are called only while it is in sight. Slow work belongs on a `Worker`.
    """

    title: ClassVar[str]
    place: ClassVar[int] = 100
    """Tabs are in this order, and a new table opens on the first that shows it."""

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table)

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.setAccessibleName(self.title)
        self.link = link
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        set_kind(self, "view")
        self._hooks = self.show_table, self.show_rows, self.show_selection, self.show_causes
        self._due = set(self._hooks)
        link.table_changed.connect(self._note_table)
        link.rows_changed.connect(self._note_rows)
        link.selection_changed.connect(self._note_selection)
        link.explained.connect(self._note_causes)

    @property
    def picture(self) -> QWidget:
        """The part that Save Picture takes."""
        return self

    def show_table(self) -> None:
        """There is another table. `show_rows` follows, once its rows are listed."""

    def show_rows(self) -> None:
        """Other rows pass the filter."""

    def show_selection(self) -> None:
        """Other rows are selected."""

    def show_causes(self) -> None:
        """The reasons for the current row have arrived."""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._catch_up()

    def _note_table(self) -> None:
        self._catch_up(self.show_table)

    def _note_rows(self) -> None:
        self._catch_up(self.show_rows)

    def _note_selection(self) -> None:
        self._catch_up(self.show_selection)

    def _note_causes(self) -> None:
        self._catch_up(self.show_causes)

    def _catch_up(self, *hooks: Callable[[], None]) -> None:
        self._due.update(hooks)
        if self.isVisible() and self.shows(self.link.table):
            due, self._due = self._due, set()
            for hook in self._hooks:
                if hook in due:
                    hook()
