"""Any model's fields as a tree, so that a plugin's model has a view too."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from oddflow.engine.basis import Basis
from oddflow.engine.model import Model, PreparationModel
from oddflow.engine.ports import Value
from oddflow.engine.preparation import Fitted
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Column
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.parts import side_by_side, stack
from oddflow.operators.scoring.wording import readable, verbatim

_MOST_BRANCHES = 200
_MOST_COLUMNS = 200
_PLAIN = (str, int, float, bool, Column)


class _Branch(QTreeWidgetItem):
    """Its children are made when it is opened."""

    def __init__(self, name: str, value: Any, names: list[str] | None = None) -> None:
        super().__init__([name, _summary(value)])
        self.value, self.names = value, names
        if next(_children(value), None):
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)

    def frame(self) -> pl.DataFrame:
        """An array or a list as a table, with the model's column names where they apply."""
        if _is_list(self.value):
            return pl.DataFrame({self.text(0): [_summary(item) for item in self.value]})
        if not isinstance(self.value, np.ndarray) or not self.value.size:
            return pl.DataFrame()
        if self.value.ndim < 2:
            named = {"column": self.names} if self.names else {}
            return pl.DataFrame(named | {f"{self.text(0)} ": self.value.ravel()})
        matrix = self.value.reshape(-1, self.value.shape[-1])[:, :_MOST_COLUMNS]
        names = self.names or [str(place + 1) for place in range(matrix.shape[1])]
        return pl.DataFrame(dict(zip(names, matrix[: 2**20 // matrix.shape[1]].T, strict=False)))


class Fields(QWidget):
    """Selecting an array shows its values, up to a million of them."""

    title = "Fields"

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Model)

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tree, self.grid = QTreeWidget(), Grid(numbered=True, aligned=False)
        self.tree.setHeaderLabels(["Field", "Value"])
        self.tree.setColumnWidth(0, 190)
        self.tree.setStyleSheet("QTreeView::item { height: 1.3em; }")
        self.tree.itemExpanded.connect(self._open)
        self.tree.currentItemChanged.connect(self._show)
        self.setLayout(stack(side_by_side((self.tree, 1), (self.grid, 1))))
        branches = list(islice(_children(model), _MOST_BRANCHES))
        if isinstance(model, PreparationModel):
            branches = [*islice(_children(model.transform), _MOST_BRANCHES), *branches]
        items = [_Branch(*branch) for branch in branches]
        self.tree.addTopLevelItems(items)
        self._first_array = next((i for i in items if isinstance(i.value, np.ndarray)), None)

    def showEvent(self, event: QShowEvent) -> None:
        """Only now, as this is often a tab that is never opened."""
        if self._first_array and not self.tree.selectedItems():
            self.tree.setCurrentItem(self._first_array)

    def _open(self, item: _Branch) -> None:
        if not item.childCount():
            item.addChildren([_Branch(*b) for b in islice(_children(item.value), _MOST_BRANCHES)])

    def _show(self, item: _Branch) -> None:
        self.grid.fill(item.frame())


def _children(value: Any) -> Iterator[tuple[str, Any, list[str] | None]]:
    """Each part's name and value, and the column names that its last dimension stands for."""
    if isinstance(value, Record):
        for name, field in type(value).model_fields.items():
            shape = next((mark for mark in field.metadata if isinstance(mark, Shape)), None)
            yield name, getattr(value, name), _names_along(value, shape)
    elif isinstance(value, dict):
        yield from ((verbatim(key), item, None) for key, item in value.items())
    elif isinstance(value, tuple) and not _is_list(value):
        yield from ((str(place), item, None) for place, item in enumerate(value, 1))
    elif is_dataclass(value):
        yield from ((field.name, getattr(value, field.name), None) for field in fields(value))


def _names_along(record: Record, shape: Shape | None) -> list[str] | None:
    """A tuple of text that shares an array's last dimension names it, as the basis does "d"."""
    if shape is None or not shape.dimensions:
        return None
    last = shape.dimensions[-1]
    if last == "d" and isinstance(basis := getattr(record, "basis", None), Basis):
        return basis.names
    for name, field in type(record).model_fields.items():
        value = getattr(record, name)
        shares = any(isinstance(m, Shape) and m.dimensions == (last,) for m in field.metadata)
        if shares and isinstance(value, tuple) and all(isinstance(item, str) for item in value):
            return list(value)
    return None


def _is_list(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, _PLAIN) for item in value[:50])


def _summary(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and 0 < len(value) <= 6:
            return ";  ".join(map(readable, value.tolist()))
        return f"{' × '.join(f'{length:,}' for length in value.shape)} values"
    if isinstance(value, Basis):
        return _summary(value.columns)
    if isinstance(value, Column):
        return verbatim(value.name)
    if isinstance(value, Fitted):
        return value.transform.title
    if isinstance(value, Record):
        return value.kind or type(value).__name__
    if is_dataclass(value):
        return type(value).__name__
    if isinstance(value, tuple | dict):
        return verbatim(", ".join(map(_summary, islice(value, 20)))) or "none"
    return "not set" if value is None else readable(value, 6)
