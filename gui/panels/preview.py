"""The first rows of a step that reads a table, where a click sets a column's role or type."""

from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, QTimer
from PySide6.QtWidgets import QTableView, QWidget

from oddflow.engine import parallel
from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.context import Context
from oddflow.engine.editing import edit
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.process.variables import escaped
from oddflow.engine.schema import Column, loose
from oddflow.engine.table import Table
from oddflow.gui.kit import icons, theme, widgets
from oddflow.gui.kit.worker import Worker
from oddflow.gui.panels.problems import ProblemNotes
from oddflow.gui.state.document import Document

Index = QModelIndex | QPersistentModelIndex
Data = Qt.ItemDataRole
ROWS = 100
_PAUSE_MILLISECONDS = 60
_SETTINGS = (("roles", "Role", "role"), ("types", "Type", "kind"))
"""The rows above the data: the parameter that a click sets, its caption, and what it shows."""
_ADVICE = "Click a column's role or type to change it. Only regular columns enter a calculation."
_BLOCKED = "The first rows appear once the file can be read."


def has_preview(step: PlannedStep | None) -> bool:
    return step is not None and hasattr(step.operator_class, "preview")


class Preview(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._path: StepPath = ()
        self._key = ""
        self._failure: OddflowError | None = None
        self._model = _Rows(self)
        self._reader = Worker(self)
        self.grid = QTableView(wordWrap=False)
        self.grid.setTabKeyNavigation(False)
        self.grid.setAccessibleName("Preview")
        widgets.set_kind(self.grid, "preview")
        self.grid.setModel(self._model)
        self.grid.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.grid.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.grid.horizontalHeader().setDefaultSectionSize(124)
        self.grid.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.grid.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.grid.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        self.caption = widgets.label(kind="muted")
        self.notes = ProblemNotes(document)
        top = widgets.column(self.caption, self.notes, margin=widgets.GAP)
        self.setLayout(widgets.column(widgets.panel(widgets.column(top, self.grid, gap=0))))
        self._reader.done.connect(self._show_rows)
        self._reader.failed.connect(self._show_failure)
        self.grid.clicked.connect(self._offer)
        self.grid.activated.connect(self._offer)
        # The rows come a moment after the step's form, so that painting both is not one long stall.
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self._refresh)
        document.changed.connect(self._pause.start)

    def show_step(self, path: StepPath) -> None:
        if path != self._path:
            self._path, self._key = path, ""
            self._reader.abandon()
            self._show(None, None)
        self._pause.start()

    def _refresh(self) -> None:
        step = self._document.plan.find(self._path)
        self._explain()
        if step is None or not has_preview(step) or step.key == self._key:
            return
        self._key = step.key
        if step.operator is None:
            self._reader.abandon()
            self._show(None, OddflowError(_BLOCKED))
        else:
            ctx = self._document.plan.scope.context(on_problem=lambda _: None)
            self._reader.start(partial(_first_rows, step.operator, ctx))
            self._explain()

    def _show_rows(self, table: Table) -> None:
        self._show(table, None)

    def _show_failure(self, error: OddflowError) -> None:
        self._show(None, error)

    def _show(self, table: Table | None, failure: OddflowError | None) -> None:
        self._model.show(table)
        self._failure = failure
        self._explain()

    def _explain(self) -> None:
        """Checking has usually met the same obstacle as the preview, and knows its fixes."""
        problems = self._document.problems(self._path) if self._failure else ()
        errors = [problem for problem in problems if problem.severity == "error"]
        self.notes.show_problems(errors)
        if self._failure and not self._reader.busy:
            reason = widgets.sentence(widgets.plain(str(self._failure)))
            self.caption.setText(_BLOCKED if errors else reason)
        else:
            self.caption.setText("Reading the first rows…" if self._reader.busy else _ADVICE)

    def _offer(self, index: QModelIndex) -> None:
        step = self._document.plan.find(self._path)
        if index.row() >= len(_SETTINGS) or not (step and step.operator_class):
            return
        parameter = step.operator_class.parameters().get(_SETTINGS[index.row()][0])
        if parameter is None or step.operator is None or self._document.unreadable:
            return
        column = self._model.columns[index.column()].name
        menu = widgets.passing_menu(self)
        for choice in parameter.choices:
            action = menu.addAction(
                choice, partial(self._set, step, parameter.name, column, choice)
            )
            action.setCheckable(True)
            action.setChecked(choice == index.data())
        if "regular" not in parameter.choices:
            menu.addSeparator()
            menu.addAction("guess", partial(self._set, step, parameter.name, column, None))
        menu.popup(self.grid.viewport().mapToGlobal(self.grid.visualRect(index).bottomLeft()))

    def _set(self, step: PlannedStep, parameter: str, column: str, choice: str | None) -> None:
        given = getattr(step.operator, parameter)
        key = next((name for name in given if loose(name) == loose(column)), column)
        entries = {escaped(name): value for name, value in {**given, key: choice}.items()}
        kept = {name: value for name, value in entries.items() if value not in (None, "regular")}
        change = {parameter: kept or None}
        self._document.attempt(f"Set {parameter}", edit.set_parameters, step.path, change)


def _first_rows(operator: Any, ctx: Context) -> Table:
    with parallel.working():
        table: Table = operator.preview(ctx, ROWS)
    return table


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._table: Table | None = None
        self.columns: tuple[Column, ...] = ()
        self._arrow = icons.muted_icon("down")

    def show(self, table: Table | None) -> None:
        columns = table.schema.columns if table is not None else ()
        # With the same columns the view keeps its place, and the cursor its cell.
        same = [c.name for c in columns] == [c.name for c in self.columns]
        (self.layoutAboutToBeChanged.emit if same else self.beginResetModel)()
        self._table, self.columns = table, columns
        (self.layoutChanged.emit if same else self.endResetModel)()

    def rowCount(self, parent: Index | None = None) -> int:
        return 0 if self._table is None else len(_SETTINGS) + len(self._table)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Horizontal:
            name = self.columns[section].name
            tip = role == Data.ToolTipRole
            return name if role == Data.DisplayRole else widgets.tooltip(name) if tip else None
        if role == Data.DisplayRole:
            return (
                _SETTINGS[section][1] if section < len(_SETTINGS) else section - len(_SETTINGS) + 1
            )
        return None

    def data(self, index: Index, role: int = 0) -> Any:
        assert self._table is not None
        column, row, colours = self.columns[index.column()], index.row(), theme.current()
        setting = row < len(_SETTINGS)
        match role:
            case Data.DisplayRole if setting:
                return getattr(column, _SETTINGS[row][2])
            case Data.DisplayRole:
                value = self._table[column.name][row - len(_SETTINGS)]
                return "" if value is None else str(value)
            case Data.DecorationRole if setting:
                return self._arrow
            case Data.BackgroundRole if setting:
                return colours.hover if row or column.role == "regular" else colours.selection
            case Data.ForegroundRole if column.role == "ignore" and not setting:
                return colours.muted
        return None
