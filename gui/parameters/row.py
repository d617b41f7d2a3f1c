"""One parameter in the panel: its name, range, field and problems."""

import re
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from oddflow.engine.errors import Problem
from oddflow.engine.parameters import Columns, File, Multiline, Parameter
from oddflow.gui.kit import widgets
from oddflow.gui.panels.problems import ProblemNotes
from oddflow.gui.parameters.collection_fields import EntriesField, TicksField
from oddflow.gui.parameters.fields import (
    UNSET,
    ChoiceField,
    Field,
    MultilineField,
    SuggestingField,
    SwitchField,
    TextField,
)
from oddflow.gui.parameters.typed_text import text_of
from oddflow.gui.state.document import Document

_MOST_ENTRIES = 40
"""Past this, a row of widgets for each entry would stall the window."""
_BY_DEFAULT = re.compile(r"By default[^.]*\.")
_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


class ParameterRow(QWidget):
    edited = Signal(str, object)
    """The parameter's name and new value; None for the default."""
    browse_requested = Signal(object)
    variables_requested = Signal(object)

    def __init__(self, document: Document, parameter: Parameter, takes_variables: bool) -> None:
        super().__init__()
        self.parameter = parameter
        self.field: Field | None = None
        self.name = widgets.label(parameter.label)
        self.reset = widgets.icon_button("reset", "Reset to default", lambda: self._report(None))
        self.variable = widgets.icon_button(
            "variable", "Use a variable", lambda: self.variables_requested.emit(self)
        )
        self.browse = widgets.icon_button(
            "open", "Choose a file", lambda: self.browse_requested.emit(self)
        )
        self._meaning = widgets.label(kind="muted")
        self.notes = ProblemNotes(document)
        bounds = widgets.label(_range(parameter), "muted", 0.9, wrap=False)
        self._heading = widgets.row(self.name, self.variable, bounds, self.reset, gap=2, grow=0)
        self._body = widgets.row(self.browse, gap=4)
        self.setLayout(widgets.column(self._heading, self._body, self._meaning, self.notes, gap=2))
        self.name.setMinimumHeight(self.reset.sizeHint().height())
        self.browse.setVisible(parameter.mark(File) is not None)
        self._takes_variables = takes_variables
        widgets.keep_room(self.variable)
        self.variable.hide()
        for button in (self.variable, self.reset):
            # Tab goes from field to field. Typing `$name`, or nothing, does what these do.
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setToolTip(widgets.tooltip(widgets.plain(parameter.help)))

    def show_value(
        self, given: Any, meaning: Any, columns: Sequence[str], problems: Sequence[Problem]
    ) -> None:
        """`given` is as in the file, if it is there, and `meaning` has its variables filled in."""
        parameter = self.parameter
        value = parameter.tidied(parameter.default if given is None else given)
        if value is None and parameter.container:
            value = parameter.tidied(parameter.container())
        kind = _kind_of_field(parameter, value)
        if self.field is None or type(self.field) is not kind:
            self.field = self._install(kind)
        options = _choices(parameter) if kind is ChoiceField else columns or parameter.choices
        self.field.show_value(value, columns if kind is EntriesField else options)
        widgets.set_kind(self.name, "" if given is None else "changed")
        self.reset.setVisible(given is not None and not parameter.required)
        # An empty list of ticks can stand for every column, which only the help can say.
        unticked = _BY_DEFAULT.search(parameter.help) if kind is TicksField and not value else None
        self._meaning.setText(
            widgets.plain(unticked[0]) if unticked else f"= {text_of(meaning)[:200]}"
        )
        self._meaning.setVisible(bool(unticked) or meaning != given)
        self.notes.show_problems(problems)

    def show_tried(self, values: str | None) -> None:
        """A value that a loop overrides would only mislead, so the loop's are shown instead."""
        assert self.field
        self.field.setVisible(values is None)
        if values is not None:
            self.reset.hide()
            self._meaning.setText(f"The loop's grid tries {values}.")
            self._meaning.show()

    def enterEvent(self, event: QEvent) -> None:
        self.variable.setVisible(self._takes_variables)

    def leaveEvent(self, event: QEvent) -> None:
        self.variable.hide()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """The name stands for the field, as a check box's caption does."""
        if self.field and self.name.geometry().contains(event.position().toPoint()):
            self.field.setFocus(Qt.FocusReason.MouseFocusReason)
            if isinstance(self.field, SwitchField):
                self.field.box.click()

    def _install(self, kind: type[Field]) -> Field:
        if self.field:
            widgets.discard(self.field)
        parameter = self.parameter
        field: Field
        if kind is EntriesField:
            field = EntriesField(parameter)
        elif kind is ChoiceField:
            field = ChoiceField(parameter.help)
        elif kind is TextField or kind is SuggestingField:
            field = kind(parameter.types, _placeholder(parameter))
        else:
            field = kind()  # type: ignore[call-arg]
        (field.focusProxy() or field).setAccessibleName(parameter.label)
        field.edited.connect(self._report)
        if kind is SwitchField:
            self._heading.insertWidget(0, field)
        else:
            self._body.insertWidget(0, field, 1)
        return field

    def _report(self, value: Any) -> None:
        nothing = value in ([], {}) and not self.parameter.default
        self.edited.emit(self.parameter.name, None if nothing else value)


def _kind_of_field(parameter: Parameter, value: Any) -> type[Field]:
    """A value that the usual field cannot show, such as a `$variable`, is shown as text."""
    names_columns = parameter.mark(Columns) is not None
    if parameter.container:
        if not isinstance(value, dict if parameter.container is dict else list):
            return TextField
        if parameter.container is tuple and (names_columns or parameter.choices):
            return TicksField
        return EntriesField if len(value) <= _MOST_ENTRIES else TextField
    if parameter.types == (bool,):
        return SwitchField if isinstance(value, bool) and not parameter.nullable else ChoiceField
    if parameter.choices and not {str, int, float} & set(parameter.types):
        return ChoiceField
    if parameter.choices or names_columns:
        return SuggestingField
    many_lines = parameter.mark(Multiline) or (isinstance(value, str) and "\n" in value)
    return MultilineField if many_lines else TextField


def _placeholder(parameter: Parameter) -> str:
    """An empty field is called automatic only if its help says what stands in for it."""
    if parameter.required:
        return "required"
    if not parameter.nullable:
        return ""
    return UNSET if _BY_DEFAULT.search(parameter.help) else "not set"


def _range(parameter: Parameter) -> str:
    bounds = {} if parameter.container else parameter.bounds
    if bounds.keys() == {"ge", "le"}:
        return f"{bounds['ge']:,} to {bounds['le']:,}"
    return ", ".join(f"{_SIGNS[side]} {limit:,}" for side, limit in bounds.items())


def _choices(parameter: Parameter) -> list[Any]:
    return [None] * parameter.nullable + list(parameter.choices or (True, False))
