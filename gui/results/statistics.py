"""A line of statistics for each column of a table."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QShowEvent
from PySide6.QtWidgets import QStyleOptionViewItem

from oddflow.engine.points import Ints
from oddflow.engine.schema import Column
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.cells import Index
from oddflow.gui.results.grid import CellPainter, Grid
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.wording import verbatim

_BINS = 24
_SHAPE_COLUMN, _SHAPE_WIDTH = 3, 112
_HEADINGS = pl.Schema(
    dict.fromkeys(("Column", "Role", "Type", "Shape"), pl.String())
    | {"Missing": pl.Int64()}
    | dict.fromkeys(("Least", "Median", "Greatest", "Mean", "Deviation"), pl.Float64())
    | {"Values": pl.String()}
)


class Summary(NamedTuple):
    frame: pl.DataFrame
    shapes: list[Ints]
    """For each column its histogram, or the counts of its commonest values."""

    @classmethod
    def of(cls, table: Table) -> "Summary":
        described = [_describe(column, table[column.name]) for column in table.schema]
        frame = pl.DataFrame([facts for facts, _ in described], _HEADINGS)
        return cls(frame, [shape for _, shape in described])


def _describe(column: Column, values: pl.Series) -> tuple[dict[str, Any], Ints]:
    facts: dict[str, Any] = {"Column": column.name, "Role": column.role, "Type": column.kind}
    present, shape = values.drop_nulls(), np.arange(0)
    if column.kind == "number":
        present = present.cast(pl.Float64)
        present = present.filter(present.is_finite())
    facts |= {"Shape": "", "Missing": len(values) - len(present), "Values": ""}
    if column.kind == "number" and len(present):
        numbers = present.to_numpy()
        shape = Axis.of(numbers).counts(numbers, _BINS)
        facts |= {"Least": present.min(), "Median": present.median(), "Greatest": present.max()}
        facts |= {"Mean": present.mean(), "Deviation": present.std()}
    elif column.kind == "date" and len(present):
        numbers = present.to_physical().cast(pl.Float64).to_numpy()
        shape = Axis.of(numbers).counts(numbers, _BINS)
        facts["Values"] = f"{present.min()!s} to {present.max()!s}"
    elif column.kind != "other" and len(present):
        counts = present.alias("value").value_counts()
        commonest = counts.sort("count", "value", descending=[True, False]).head(_BINS)
        shape = commonest["count"].cast(pl.Int64).to_numpy()
        value, rows = commonest.row(0)
        most = f", most often {verbatim(value)} ({rows:,})" if rows > 1 else ""
        facts["Values"] = f"{len(counts):,} distinct{most}"
    return facts, shape


class _Shapes(CellPainter):
    shapes: list[Ints] = []

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        counts, area = self.shapes[index.row()], QRectF(option.rect).adjusted(8, 4, -8, -4)
        width = area.width() / max(len(counts), _BINS // 3)
        for place in np.flatnonzero(counts):
            height = max(area.height() * counts[place] / counts.max(), 1)
            bar = QRectF(area.left() + place * width, area.bottom() - height, width - 1, height)
            painter.fillRect(bar, theme.current().categories[0])


class Statistics(Grid):
    """Worked out only once it is looked at. Infinite values count as missing."""

    def __init__(self) -> None:
        super().__init__(aligned=False)
        self._waiting: Table | None = None
        self._shapes = _Shapes(self)
        self.setItemDelegateForColumn(_SHAPE_COLUMN, self._shapes)
        self._worker = Worker(self)
        self._worker.done.connect(self._show)

    def describe(self, table: Table) -> None:
        self._worker.abandon()
        self.fill(pl.DataFrame())
        self._waiting = table
        if self.isVisible():
            self._start()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._start()

    def _start(self) -> None:
        table, self._waiting = self._waiting, None
        if table is not None:
            self._worker.start(lambda: Summary.of(table))

    def _show(self, summary: Summary) -> None:
        self._shapes.shapes = summary.shapes
        self.fill(summary.frame)
        self.setColumnWidth(_SHAPE_COLUMN, _SHAPE_WIDTH)
