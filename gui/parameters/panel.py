"""The panel itself: a form for the selected step, or for the process, above its help."""

import time
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QLayout, QSplitter, QTextBrowser

from oddflow.engine.editing import edit
from oddflow.engine.editing.draft import unused_name
from oddflow.engine.errors import StepPath
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File, Parameter
from oddflow.engine.process.variables import escaped
from oddflow.gui.kit import dialogs, icons, keyboard, theme, widgets
from oddflow.gui.panels.problems import ProblemNotes, seen_from
from oddflow.gui.parameters.help import operator_help, parameter_help, prose
from oddflow.gui.parameters.row import ParameterRow
from oddflow.gui.parameters.subjects import ProcessSubject, StepSubject, Subject
from oddflow.gui.parameters.touches import TouchList
from oddflow.gui.parameters.typed_text import text_of
from oddflow.gui.state.document import Document

_NO_OPERATOR = (
    "This step has no operator that can run, and holds up only the steps that depend on it. Its "
    "settings and wires are kept.\n\nSwap it for another operator (S), bypass it (B), or delete it."
)


class ParameterPanel(QSplitter):
    slice_seconds = 0.012
    """A long form is built a few rows at a time, with a turn for the window in between."""

    def __init__(self, document: Document) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._document = document
        self._path: StepPath = ()
        self._subject: Subject = ProcessSubject(document)
        self._built_for: object = None
        self.rows: dict[str, ParameterRow] = {}
        """Each is made when its parameter first applies."""
        self._next_slice = QTimer(self, singleShot=True, interval=1)
        self._fitting = QTimer(self, singleShot=True, interval=1)  # after Qt's own laying out

        self._icon = widgets.Picture(icons.family_icon("flow"), 26)
        self._title, self._subtitle = widgets.Elided(kind="heading"), widgets.Elided(kind="muted")
        names = widgets.column(self._title, self._subtitle, gap=0)
        header = widgets.row(self._icon, names, gap=10, margin=widgets.MARGIN, grow=1)
        self._notes, self._notices = ProblemNotes(document), ProblemNotes(document)
        self._nothing = widgets.label("This operator has no parameters.", "muted")
        self._form = widgets.column(gap=widgets.GAP)
        self.touches = TouchList()
        content = widgets.column(
            self._notes,
            self._nothing,
            self._form,
            self._notices,
            self.touches,
            None,
            margin=widgets.MARGIN,
        )
        # Or new rows would be squeezed until the scroll area had caught up.
        content.setSizeConstraint(QLayout.SizeConstraint.SetMinimumSize)
        self._content = widgets.panel(content)
        self._scroll = widgets.scrolling(self._content)
        self.help = QTextBrowser(openLinks=False)
        self.help.setAccessibleName("Help")
        self.help.document().setDocumentMargin(widgets.MARGIN)
        self.help.document().setDefaultStyleSheet("p { margin-top: 0; margin-bottom: 6px }")
        self._help_html = ""
        self.addWidget(widgets.panel(widgets.column(header, widgets.rule(), self._scroll, gap=0)))
        self.addWidget(self.help)
        self.setCollapsible(0, False)
        self.setStretchFactor(0, 1)
        self.setStretchFactor(1, 2)
        self.setSizes([520, 170])
        self.setMinimumSize(260, 200)

        self._next_slice.timeout.connect(self._refresh)
        self._fitting.timeout.connect(self._fit_help)
        document.changed.connect(self._refresh)
        document.running_changed.connect(self._refresh)
        theme.changed.connect(self._explain_focus)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._explain_focus)
        self._refresh()

    def show_step(self, path: StepPath) -> None:
        """An empty path stands for the process."""
        self._path = path
        self._refresh()

    def focus(self, parameter: str | None = None) -> None:
        """Put the cursor in a parameter's field, or in the first."""
        while self._next_slice.isActive():
            self._refresh()
        rows = map(self.rows.get, (parameter or "", *self._subject.parameters))
        row = next((row for row in rows if row and not row.isHidden()), None)
        if row and row.field:
            row.field.setFocus(Qt.FocusReason.TabFocusReason)
            self._scroll.ensureWidgetVisible(row)

    def explain(self, operator: type[Operator]) -> None:
        self._show_help(operator_help(operator))

    def focusNextPrevChild(self, forwards: bool) -> bool:
        keyboard.tab_in_reading_order(self._content)
        return super().focusNextPrevChild(forwards)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fitting.start()

    def _refresh(self) -> None:
        document = self._document
        step = document.plan.find(self._path)
        subject = self._subject = StepSubject(document, step) if step else ProcessSubject(document)
        operator, parameters = subject.operator, subject.parameters
        if self._built_for != (built_for := (step and step.path, operator, list(parameters))):
            self._built_for = built_for
            widgets.empty(self._form)
            self.rows = {}
            self._explain_subject()
        self._icon.set_icon(icons.family_icon(operator.family) if operator else icons.icon("help"))
        self._title.setText(subject.title)
        self._subtitle.setText(subject.subtitle)
        # The steps inside a Run Process belong to another file.
        foreign = step is not None and step.process.file != document.process.file
        self._scroll.setEnabled(not (document.unreadable or foreign))
        self.touches.show_touches([] if step else document.plan.touches, document.folder)
        self._fill_form()

    def _fill_form(self) -> None:
        subject, deadline = self._subject, time.perf_counter() + self.slice_seconds
        operator, values, meanings = subject.operator, subject.values, subject.meanings
        shown = {p.name for p in operator.applicable(meanings)} if operator else set()
        tried = subject.tried
        shown |= values.keys() | tried.keys()
        own = [p for p in subject.problems if p.step == self._path and p.parameter in shown]
        others = [seen_from(p, self._path) for p in subject.problems if p not in own]
        # A notice asks for nothing, so it does not push the parameters out of sight.
        self._notes.show_problems([p for p in others if p.severity != "notice"])
        self._notices.show_problems([p for p in others if p.severity == "notice"])
        self._nothing.setVisible(operator is not None and not shown)
        self._next_slice.stop()
        for name, parameter in subject.parameters.items():
            if name in shown and name not in self.rows and not self._next_slice.isActive():
                self._add_row(parameter)
                if time.perf_counter() > deadline:
                    self._next_slice.start()
            if (row := self.rows.get(name)) is None:
                continue
            if name in shown:
                problems = [problem for problem in own if problem.parameter == name]
                columns = subject.columns(parameter)
                row.show_value(values.get(name), meanings.get(name), columns, problems)
                row.show_tried(tried.get(name))
            row.setVisible(name in shown)
        self._fitting.start()

    def _add_row(self, parameter: Parameter) -> None:
        row = ParameterRow(self._document, parameter, self._subject.takes_variables)
        row.edited.connect(self._set)
        row.browse_requested.connect(self._browse)
        row.variables_requested.connect(self._offer_variables)
        self.rows[parameter.name] = row
        order = [name for name in self._subject.parameters if name in self.rows]
        self._form.insertWidget(order.index(parameter.name), row)

    def _set(self, name: str, value: Any) -> None:
        self._document.attempt(f"Set {name}", self._subject.changed, name, value)
        self._refresh()  # an edit that changed nothing leaves the field to be put right

    # Help

    def _explain_focus(self) -> None:
        focused = QApplication.focusWidget()
        if focused is None or focused is self.help:
            return
        row = next((row for row in self.rows.values() if row.isAncestorOf(focused)), None)
        if row:
            self._show_help(parameter_help(row.parameter))
        else:
            self._explain_subject()

    def _explain_subject(self) -> None:
        operator = self._subject.operator
        self._show_help(operator_help(operator) if operator else prose(_NO_OPERATOR))

    def _show_help(self, html: str) -> None:
        if html != self._help_html:
            self._help_html = html
            self.help.setHtml(html)
            self._fitting.start()

    def _fit_help(self) -> None:
        """Long help takes the room that a short form leaves."""
        if not self._next_slice.isActive():
            form = self._content.heightForWidth(self.width())
            spare = self._scroll.height() + self.help.height() - form
            needed = self.help.document().size().toSize().height() + 2
            self.help.setMinimumHeight(max(min(needed, spare), 0))

    # Files and variables

    def _browse(self, row: ParameterRow) -> None:
        document, name, mark = self._document, row.parameter.name, row.parameter.mark(File)
        assert mark
        start = document.folder / text_of(self._subject.meanings.get(name))
        kinds = {"Suitable files": mark.suffixes}
        file = dialogs.ask_path(self, "Choose a file", start, kinds, saving=mark.mode == "write")
        if file is None:
            return
        path = document.way_to(file)
        variable = text_of(self._subject.values.get(name)).removeprefix("$")
        if self._subject.values.get(name) == f"${variable}" and variable in document.process.vars:
            document.attempt(f"Set ${variable}", edit.set_variable, variable, path)
        else:
            self._set(name, escaped(path))

    def _offer_variables(self, row: ParameterRow) -> None:
        name, variables = row.parameter.name, self._document.process.vars
        menu = widgets.passing_menu(self)
        for variable, value in variables.items():
            text = widgets.caption(f"${variable} = {text_of(value)[:40]}")
            menu.addAction(text, partial(self._set, name, f"${variable}"))
        menu.addSeparator()
        menu.addAction("Make this value a variable", partial(self._extract_variable, row))
        menu.popup(row.variable.mapToGlobal(row.variable.rect().bottomLeft()))

    def _extract_variable(self, row: ParameterRow) -> None:
        document, parameter = self._document, row.parameter
        variable = unused_name(parameter.name, document.process.vars)
        value = self._subject.meanings.get(parameter.name, parameter.tidied(parameter.default))

        def extracted(text: str) -> str:
            text = edit.set_variable(text, variable, value)
            return self._subject.changed(text, parameter.name, f"${variable}")

        document.attempt(f"Add ${variable}", extracted)
