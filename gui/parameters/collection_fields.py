"""Fields for lists and mappings."""

from collections.abc import Callable
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo
from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from oddflow.engine.parameters import Parameter
from oddflow.gui.kit import icons, widgets
from oddflow.gui.parameters.fields import ChoiceField, Field, SuggestingField, TextField
from oddflow.gui.parameters.typed_text import text_of

_MOST_ROWS_SHOWN = 7


class TicksField(Field):
    """Any number of the options, in the order ticked. A value that is no option stays listed."""

    def __init__(self) -> None:
        self.search = QLineEdit(placeholderText="Filter, or type a name and Enter")
        super().__init__(self.search)
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setIconSize(QSize(14, 14))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        widgets.set_kind(self.list, "field")
        self._listed: list[Any] = []
        everything = widgets.button("All", lambda: self._tick_shown(True), "fix")
        nothing = widgets.button("None", lambda: self._tick_shown(False), "fix")
        self._picker = widgets.panel(
            widgets.column(self.list, widgets.row(everything, nothing, None, gap=4), gap=4)
        )
        self.parts.addWidget(self._picker)
        self._picker.hide()
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._add_typed)
        self.list.itemChanged.connect(self._toggle)

    def refresh(self) -> None:
        ticked, offered = set(map(text_of, self.value)), set(map(text_of, self.options))
        self._listed = [*(v for v in self.value if text_of(v) not in offered), *self.options]
        with QSignalBlocker(self.list):
            self.list.clear()
            for value in self._listed:
                item = QListWidgetItem(text_of(value), self.list)
                item.setCheckState(
                    Qt.CheckState.Checked if item.text() in ticked else Qt.CheckState.Unchecked
                )
                if offered and item.text() not in offered:
                    item.setIcon(icons.severity_icon("warning"))
                    item.setToolTip("Not in the input as it is now")
        self._picker.setVisible(bool(self._listed))
        self.list.ensurePolished()
        rows = min(len(self._listed), _MOST_ROWS_SHOWN)
        self.list.setFixedHeight(rows * self.list.sizeHintForRow(0) + 10)
        self._filter()

    def _filter(self) -> None:
        wanted = self.search.text().casefold()
        for place, value in enumerate(self._listed):
            self.list.setRowHidden(place, wanted not in text_of(value).casefold())

    def _toggle(self, item: QListWidgetItem) -> None:
        self._set([self._listed[self.list.row(item)]], item.checkState() == Qt.CheckState.Checked)

    def _tick_shown(self, ticked: bool) -> None:
        self._set([v for at, v in enumerate(self._listed) if not self.list.isRowHidden(at)], ticked)
        self.refresh()

    def _add_typed(self) -> None:
        if name := self.search.text():
            self._set([name], True)
            self.search.clear()
            self.refresh()

    def _set(self, values: list[Any], ticked: bool) -> None:
        names = set(map(text_of, values))
        others = [value for value in self.value if text_of(value) not in names]
        self.report(others + values if ticked else others)


def _is_wide(cell: Field, place: int) -> bool:
    """A name to pick, or a value to type."""
    return isinstance(cell, TextField if place else SuggestingField)


class _Entry(QWidget):
    def __init__(self, cells: list[Field], remove: Callable[["_Entry"], None]) -> None:
        super().__init__()
        self.cells = cells
        self.remove = widgets.icon_button("close", "Remove this entry", lambda: remove(self))
        widgets.keep_room(self.remove)
        layout = widgets.row(*cells, self.remove, gap=4)
        for place, cell in enumerate(cells):
            layout.setStretch(place, 3 if _is_wide(cell, place) else 2)
        self.setLayout(layout)
        self.setFocusProxy(cells[0])

    @property
    def values(self) -> list[Any]:
        return [cell.value for cell in self.cells]


class EntriesField(Field):
    """A row for each item of a list or entry of a mapping, and a blank one for the next."""

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(widgets.panel(rows := widgets.column(gap=4)))
        self._parameter, self._rows = parameter, rows
        self._mapping = parameter.container is dict
        self.entries: list[_Entry] = []

    def refresh(self) -> None:
        widgets.empty(self._rows)
        self.entries = []
        for values in self.value.items() if self._mapping else zip(self.value):
            self._append(*values)
        self._append()
        self.setFocusProxy(self.entries[0])

    def _append(self, *values: Any) -> None:
        entry = _Entry(self._cells(), self._remove)
        offers = [self.options, self._parameter.choices][-len(entry.cells) :]
        for cell, offer, value in zip(entry.cells, offers, values or (None, None), strict=False):
            cell.show_value(value, offer)
            cell.edited.connect(self._gather)
        entry.remove.setVisible(bool(values))
        self._rows.addWidget(entry)
        self.entries.append(entry)

    def _cells(self) -> list[Field]:
        item = get_args(self._parameter.types[0])[self._mapping]
        types = Parameter.of("item", FieldInfo.from_annotation(item)).types
        if not self._mapping:
            return [TextField(types, "Add…")]
        key = SuggestingField([str], "Add…") if self.options else TextField([str], "Add…")
        hint = "such as 2, 4, 8" if get_origin(types[0]) is tuple else "value"
        return [key, ChoiceField() if self._parameter.choices else TextField(types, hint)]

    def _remove(self, entry: _Entry) -> None:
        self.entries.remove(entry)
        self.setFocusProxy(self.entries[0])
        widgets.discard(entry)
        self._gather()

    def _gather(self) -> None:
        if self.entries[-1].values[0] is not None:
            self.entries[-1].remove.show()
            self._append()
        # An entry counts once it is whole, unless it came from the file without a value.
        rows = (entry.values for entry in self.entries if entry.values[0] is not None)
        whole = [r for r in rows if r[-1] is not None or r[0] in self.value]
        self.report(dict(whole) if self._mapping else [item for (item,) in whole])
