"""A frame as Qt's table model. A cell is read and written out only when it is asked for."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
)
from PySide6.QtGui import QColor

from oddflow.engine.points import Ints
from oddflow.engine.schema import Role
from oddflow.gui.kit import theme
from oddflow.gui.kit.widgets import tooltip
from oddflow.gui.results.decimals import DIGITS, SCORE_DIGITS, Decimals
from oddflow.operators.scoring.wording import readable, verbatim

Index = QModelIndex | QPersistentModelIndex
Data = Qt.ItemDataRole
PINNED_SCORE = "pinned score"
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_ROOT = QModelIndex()
_LONGEST_TIP = 2000


class Cells(QAbstractTableModel):
    """The rows of a frame that `order` lists."""

    def __init__(self, aligned: bool) -> None:
        super().__init__()
        self._aligned = aligned
        self._decimals: dict[int, Decimals] = {}
        self.columns: list[pl.Series] = []
        self.roles: Mapping[str, Role] = {}
        self.order: Ints = np.arange(0)
        self.figures: Collection[str] = ()
        """Text columns that hold numbers, and so line up on the right."""
        self.guilty: Mapping[int, str] = {}
        """For each flagged row, or else for the oddest, the column that makes it odd."""
        self.explained: tuple[int | None, Collection[str]] = None, ()
        """The current row, and the columns that explain its score."""
        self.best: Collection[tuple[int, str]] = ()
        """The rows and columns of figures that beat their rivals."""
        self.score_column: int | None = None
        self.verdicts: pl.Series | None = None
        """In a review. They stand by the row numbers, which never scroll out of sight."""
        self._flags: pl.Series | None = None

    def fill(self, frame: pl.DataFrame, roles: Mapping[str, Role], order: Ints) -> None:
        self.beginResetModel()
        self.swap(frame, roles, order)
        self.endResetModel()

    def swap(self, frame: pl.DataFrame, roles: Mapping[str, Role], order: Ints) -> None:
        """As many rows and columns as before, so a view keeps its selection. It must repaint."""
        self.columns, self.roles, self.order = frame.get_columns(), roles, order
        self._flags = next((frame[name] for name in roles if roles[name] == "outlier"), None)
        scores = (at for at, name in enumerate(frame.columns) if roles.get(name) == "score")
        self.score_column = next(scores, None)
        self._decimals = {}

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Vertical:
            if role == Data.DisplayRole and section < len(self.order):
                row = int(self.order[section])
                verdict = None if self.verdicts is None else self.verdicts[row]
                return f"{verdict.split()[0]}  {row + 1:,}" if verdict else f"{row + 1:,}"
            return _RIGHT if role == Data.TextAlignmentRole else None
        if section >= len(self.columns):
            return None
        name = self.columns[section].name
        if role == Data.ToolTipRole:
            return tooltip(name)
        return name if role == Data.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role == Data.DisplayRole:
            return self.text(index.row(), index.column())
        if role == Data.ToolTipRole:
            value = self.value(index.row(), index.column())
            return tooltip("missing" if value is None else str(value)[:_LONGEST_TIP])
        return None

    def side(self, column: int) -> Qt.AlignmentFlag:
        values = self.columns[column]
        return _RIGHT if values.dtype.is_numeric() or values.name in self.figures else _LEFT

    def value(self, row: int, column: int) -> Any:
        return self.columns[column][int(self.order[row])]

    def text(self, row: int, column: int) -> str:
        value = self.value(row, column)
        if value is None:
            return "–"
        if not isinstance(value, float) or self.roles.get(self.columns[column].name) == "id":
            value = value.head(20).to_list() if isinstance(value, pl.Series) else value
            return verbatim(value).replace("\n", " ")
        if not self._aligned:
            return readable(value, DIGITS)
        if column not in self._decimals:
            is_score = column == self.score_column or self.columns[column].name == PINNED_SCORE
            digits = SCORE_DIGITS if is_score else DIGITS - 1
            self._decimals[column] = Decimals.of(self.columns[column], digits)
        return self._decimals[column].written(value)

    def wash(self, row: int, column: int) -> QColor | None:
        """Behind a cell that explains its row's score, or that wins."""
        row, name, colours = int(self.order[row]), self.columns[column].name, theme.current()
        if (row, name) in self.best:
            return theme.faded(colours.ok, 0.22)
        is_current = row == self.explained[0] and name in self.explained[1]
        if not (is_current or self.guilty.get(row) == name):
            return None
        is_odd = self._flags is None or self._flags[row]
        return theme.faded(
            colours.error if is_odd else colours.accent, 0.28 if is_current else 0.14
        )

    def ink(self, row: int, column: int) -> QColor:
        colours, role = theme.current(), self.roles.get(self.columns[column].name)
        flags = self._flags if role in ("score", "outlier") else None
        if flags is not None and flags[int(self.order[row])]:
            return colours.error
        faint = role == "outlier" or self.value(row, column) is None
        return colours.muted if faint else colours.text
