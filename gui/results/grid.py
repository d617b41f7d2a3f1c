"""A grid that reads only the cells in sight, so that the length of a table costs nothing."""

import re
from collections.abc import Mapping
from itertools import product

import numpy as np
import polars as pl
from PySide6.QtCore import (
    QItemSelectionModel,
    QRect,
    QRectF,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QFont,
    QFontMetrics,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from oddflow.engine.frames import kind_of
from oddflow.engine.points import Ints
from oddflow.engine.schema import Role
from oddflow.gui.kit import theme
from oddflow.gui.kit.keyboard import ENTER
from oddflow.gui.results.arrangement import Sorting
from oddflow.gui.results.cells import Cells, Index
from oddflow.gui.results.parts import write
from oddflow.operators.files.cells.formulas import escaped
from oddflow.operators.scoring.wording import verbatim

_PADDING = 8
_NARROW, _WIDEST = 110, 260
_MEASURED_COLUMNS = 40
_MOST_COPIED_CELLS = 200_000


class _Heading(QHeaderView):
    """Each column's name, with its role beneath and an arrow if the rows are sorted by it."""

    def __init__(self, cells: Cells) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._cells = cells
        self.sorting: Sorting | None = None
        self.wrapped: dict[int, tuple[str, str]] = {}
        """Long names of narrow columns take two lines, so that more columns fit."""

    def name_font(self) -> QFont:
        font = self.font()
        font.setWeight(QFont.Weight.DemiBold)
        return font

    def sizeHint(self) -> QSize:
        has_roles = any(name != role for name, role in self._cells.roles.items())
        return QSize(0, self.fontMetrics().height() * (1 + (has_roles or bool(self.wrapped))) + 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            for column, area in self.held().items():
                painter.save()
                self.paintSection(painter, area, column)
                painter.restore()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        clicked = [column for column, area in self.held().items() if area.contains(point)]
        if clicked:
            with QSignalBlocker(self):  # the click is not meant for the column beneath
                super().mouseReleaseEvent(event)
            self.sectionClicked.emit(clicked[0])
        else:
            super().mouseReleaseEvent(event)

    def staying(self) -> range:
        """The score, and as many of the columns that name the row as fit in half the width."""
        if (score := self._cells.score_column) is None:
            return range(0)
        edge = self.sectionPosition(score) + self.sectionSize(score) - self.width() // 2
        return range(
            next((c for c in range(score) if self.sectionPosition(c) >= edge), score), score + 1
        )

    def held(self) -> dict[int, QRect]:
        """Where those stand at the edge, once they would have scrolled out of sight."""
        columns = self.staying()
        if not columns or self.sectionViewportPosition(columns[0]) >= 0:
            return {}
        start = self.sectionPosition(columns[0])
        return {
            column: QRect(
                self.sectionPosition(column) - start, 0, self.sectionSize(column), self.height()
            )
            for column in columns
        }

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        colours, column = theme.current(), self._cells.columns[section]
        painter.fillRect(rect, colours.surface)
        painter.fillRect(rect.adjusted(0, rect.height() - 1, 0, 0), colours.border)
        painter.fillRect(rect.adjusted(rect.width() - 1, 6, 0, -6), colours.hover)
        side = self._cells.side(section)
        line = QRectF(rect.adjusted(_PADDING, 4, -_PADDING - 1, 0))
        line.setHeight(self.fontMetrics().height())
        is_sorted = self.sorting is not None and self.sorting.column == column.name
        arrow = (" ↓" if self.sorting.descending else " ↑") if self.sorting and is_sorted else ""
        ink = colours.accent if is_sorted else colours.text
        painter.setFont(self.name_font())
        first, second = self.wrapped.get(section, (column.name, ""))
        room = int(line.width()) - painter.fontMetrics().horizontalAdvance(arrow)
        first = painter.fontMetrics().elidedText(first, Qt.TextElideMode.ElideRight, room)
        write(painter, line, first + arrow, ink, side)
        if (role := self._cells.roles.get(column.name)) and role != column.name:
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * 0.88)
            painter.setFont(font)
            second, ink = role, colours.muted
        write(painter, line.translated(0, line.height()), second, ink, side)


class _RowNumbers(QHeaderView):
    def sizeHint(self) -> QSize:
        """Qt's own would write out and measure two hundred numbers."""
        return QSize(self.minimumWidth(), 0)


class CellPainter(QStyledItemDelegate):
    """Qt's own asks the model seven times for each cell, and each time waits for the
    interpreter's lock, which a run is using."""

    def __init__(self, grid: "Grid") -> None:
        super().__init__(grid)
        self._cells = grid.cells

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, cells, area, state = theme.current(), self._cells, option.rect, option.state
        row, column = index.row(), index.column()
        if QStyle.StateFlag.State_Selected in state:
            painter.fillRect(area, colours.selection)
        if wash := cells.wash(row, column):
            for colour in (colours.surface, wash):  # on the selection it would turn muddy
                painter.fillRect(area.adjusted(1, 1, -1, -1), colour)
        if QStyle.StateFlag.State_HasFocus in state:
            painter.setPen(colours.accent)
            painter.drawRect(area.adjusted(0, 0, -1, -1))
        room = area.adjusted(_PADDING, 0, -_PADDING - 1, 0)
        text = painter.fontMetrics().elidedText(
            cells.text(row, column), Qt.TextElideMode.ElideRight, room.width()
        )
        painter.setPen(cells.ink(row, column))
        painter.drawText(room, cells.side(column), text)


class Grid(QTableView):
    """Rows are selected whole, and go by their place in the frame."""

    heading_clicked = Signal(str)
    """Or Enter was pressed in the column of that name."""
    selection_moved = Signal()

    def __init__(self, numbered: bool = False, aligned: bool = True) -> None:
        """Switch `aligned` off where a column mixes units."""
        super().__init__(showGrid=False, wordWrap=False, cornerButtonEnabled=False)
        self.cells = Cells(aligned)
        self._heading = _Heading(self.cells)
        self.setHorizontalHeader(self._heading)
        self.setVerticalHeader(_RowNumbers(Qt.Orientation.Vertical))
        self.setModel(self.cells)
        # A header asks whether its column is wholly selected, which visits every row.
        self._heading.setSelectionModel(QItemSelectionModel(self.cells, self))
        self._heading.setSectionsClickable(True)
        self._heading.sectionPressed.disconnect()
        self._heading.sectionEntered.disconnect()
        self._heading.sectionClicked.connect(self._name_heading)
        self.verticalHeader().setVisible(numbered)
        self.verticalHeader().setSectionsClickable(True)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setItemDelegate(CellPainter(self))
        self.selectionModel().selectionChanged.connect(self.selection_moved)
        self.selectionModel().currentRowChanged.connect(self.selection_moved)

    def fill(
        self,
        frame: pl.DataFrame,
        roles: Mapping[str, Role] | None = None,
        order: Ints | None = None,
        sorting: Sorting | None = None,
    ) -> None:
        """Columns keep their widths if they are those that the grid had."""
        same = frame.columns == [column.name for column in self.cells.columns]
        widths = [self.columnWidth(column) for column in range(frame.width)] if same else None
        self._heading.sorting = sorting
        cursor = self.currentIndex().column() if same and self.hasFocus() else -1
        self.cells.fill(frame, roles or {}, np.arange(frame.height) if order is None else order)
        self._heading.wrapped = {}
        for column in range(frame.width):
            width = self._fitted_width(column)
            self.setColumnWidth(column, max(widths[column], width) if widths else width)
        self.fit_row_numbers()
        self.scrollToTop()
        if cursor >= 0:  # so that Enter sorts by the same column again
            self.setCurrentIndex(self.cells.index(0, cursor))

    def fit_row_numbers(self) -> None:
        verdict = "" if self.cells.verdicts is None else "unsure  "
        rows = max(map(len, self.cells.columns[:1]), default=0)
        widest = self.fontMetrics().horizontalAdvance(f"{verdict}{rows:,}")
        self.verticalHeader().setFixedWidth(widest + 3 * _PADDING)
        self.updateGeometries()

    def keep_in_sight(self) -> None:
        """Ask for the room that every column needs, scroll bar included."""
        self.setMinimumWidth(self._heading.length() + 14)

    @property
    def current_row(self) -> int | None:
        index = self.currentIndex()
        return int(self.cells.order[index.row()]) if index.isValid() else None

    def selected_rows(self) -> Ints:
        selection = self.selectionModel().selection()
        spans = sorted((s.top(), s.bottom()) for s in map(selection.at, range(selection.count())))
        return np.concatenate([np.arange(0), *(self.cells.order[a : b + 1] for a, b in spans)])

    def pick(self, row: int) -> bool:
        """Select a row and bring it into sight. False if the grid does not list it."""
        places = np.flatnonzero(self.cells.order == row)
        if len(places):
            column = self.currentIndex().column() if self.hasFocus() else self.columnAt(0)
            index = self.cells.index(int(places[0]), max(column, 0))
            flag = QItemSelectionModel.SelectionFlag
            self.selectionModel().setCurrentIndex(index, flag.ClearAndSelect | flag.Rows)
            self.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)
        return bool(len(places))

    def reveal(self, name: str) -> None:
        """Scroll sideways, as little as will show this column whole."""
        names = [column.name for column in self.cells.columns]
        if name not in names or QGuiApplication.mouseButtons():
            return
        column, staying, bar = (
            names.index(name),
            self._heading.staying(),
            self.horizontalScrollBar(),
        )
        held = sum(map(self.columnWidth, staying)) if staying and staying[-1] < column else 0
        starts = [self._heading.sectionPosition(each) - held for each in range(column + 1)]
        least = starts[-1] + held + self.columnWidth(column) - self.viewport().width()
        if not least <= bar.value() <= starts[-1]:  # stop at an edge, to cut no column in half
            bar.setValue(next((start for start in starts if start >= least), starts[-1]))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not (held := self._heading.held()) or (first := self.rowAt(0)) < 0:
            return
        colours, option, height = theme.current(), QStyleOptionViewItem(), self.rowHeight(first)
        last = min(first + self.viewport().height() // height + 2, self.cells.rowCount())
        with QPainter(self.viewport()) as painter:
            for row, (column, area) in product(range(first, last), held.items()):
                index = self.cells.index(row, column)
                option.rect = QRect(area.x(), self.rowViewportPosition(row), area.width(), height)
                option.state = QStyle.StateFlag.State_None
                if self.selectionModel().isSelected(index):
                    option.state = QStyle.StateFlag.State_Selected
                painter.fillRect(option.rect, colours.surface)
                self.itemDelegate().paint(painter, option, index)
            edge = held[max(held)].right()
            painter.fillRect(QRect(edge, 0, 1, option.rect.bottom()), colours.border)

    def updateGeometries(self) -> None:
        """Scrolling ends at a column's edge: what is left of a cut number reads as another."""
        bar, heading = self.horizontalScrollBar(), self.horizontalHeader()
        across = bar.value()
        super().updateGeometries()
        if bar.maximum() and isinstance(heading, _Heading):
            held = sum(map(self.columnWidth, heading.staying()))
            cut = heading.logicalIndexAt(bar.maximum() + held - 1 - heading.offset())
            if 0 <= cut < heading.count() - 1:
                bar.setMaximum(heading.sectionPosition(cut + 1) - held)
                bar.setValue(across)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if dx:  # Qt has shifted the held columns' pixels along with the rest
            self.viewport().update()
            self._heading.viewport().update()

    def currentChanged(self, current: Index, previous: Index) -> None:
        """Going up or down leaves in sight the column that was revealed."""
        across = self.horizontalScrollBar().value()
        super().currentChanged(current, previous)
        if current.column() == previous.column():
            self.horizontalScrollBar().setValue(across)
        elif previous.isValid() and current.isValid():  # not beneath the columns that stay
            self.reveal(self.cells.columns[current.column()].name)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        elif event.key() in ENTER and self.currentIndex().isValid():
            self._name_heading(self.currentIndex().column())
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Qt's own would read every row on this thread."""

    def _copy(self) -> None:
        rows = self.selected_rows()[: _MOST_COPIED_CELLS // max(len(self.cells.columns), 1)]
        if len(rows):
            frame = pl.DataFrame([_pastable(column.gather(rows)) for column in self.cells.columns])
            frame.columns = escaped(pl.Series(frame.columns))[0].to_list()
            QGuiApplication.clipboard().setText(frame.write_csv(separator="\t"))

    def _name_heading(self, section: int) -> None:
        self.heading_clicked.emit(self.cells.columns[section].name)

    def _fitted_width(self, column: int) -> int:
        name, cells = self.cells.columns[column].name, self.cells
        rows = cells.rowCount() if column < _MEASURED_COLUMNS else 0
        sample = {*range(min(rows, 8)), *range(rows - 1, 0, -(rows // 8 + 1))}
        texts = [cells.text(row, column) for row in sample] or ["-0,000.000"]
        width = max(map(self.fontMetrics().horizontalAdvance, [*texts, cells.roles.get(name, "")]))
        measure = QFontMetrics(self._heading.name_font()).horizontalAdvance
        heading = measure(f"{name} ↓")
        if heading > max(width, _NARROW) and name not in cells.roles and (lines := _halves(name)):
            self._heading.wrapped[column] = lines
            heading = max(measure(f"{lines[0]} ↓"), measure(lines[1]))
        return min(max(width + 6, heading + 2, 40) + 2 * _PADDING, _WIDEST)


def _halves(name: str) -> tuple[str, str] | None:
    """Cut between two words, if that can be done near the middle."""
    cuts = (found.end() for found in re.finditer(r"[ _](?=.)", name))
    cut = min(cuts, key=lambda at: abs(2 * at - len(name)), default=None)
    if cut is None or min(cut, len(name) - cut) < len(name) / 4:
        return None
    return name[:cut].rstrip(), name[cut:]


def _pastable(column: pl.Series) -> pl.Series:
    """Text that a spreadsheet will not run as a formula."""
    kind = kind_of(column.dtype)
    if kind == "other":
        column = pl.Series(column.name, map(verbatim, column.to_list()))
    return escaped(column.cast(pl.String))[0] if kind in ("text", "other") else column
