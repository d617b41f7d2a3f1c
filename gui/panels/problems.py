"""Problems with their one-click fixes: under a parameter, and all together in a list."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QBoxLayout, QPushButton, QWidget

from oddflow.engine.errors import Problem, Severity, StepPath, counted
from oddflow.gui.kit import icons, keyboard, widgets
from oddflow.gui.state.document import Document
from oddflow.gui.state.terms import UNFINISHED

CHECKING = "Checking…"
_MOST_LISTED = 40
_PLACE_WIDTH = 130
_FIX_WIDTH = 210
_ALL_CLEAR = "No problems. The process is checked after every edit."


def summary(problems: Sequence[Problem]) -> str:
    """Such as "1 error, 2 hints"."""
    counts = {kind: sum(p.severity == kind for p in problems) for kind in get_args(Severity)}
    return ", ".join(counted(n, kind) for kind, n in counts.items() if n) or "No problems"


def gravest_first(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: get_args(Severity).index(problem.severity))


def seen_from(problem: Problem, step: StepPath) -> Problem:
    """A problem inside the body of `step` says where."""
    inside = "/".join(problem.step[len(step) :])
    return problem.about(f'in "{inside}"') if inside else problem


class ProblemNotes(QWidget):
    """A few problems in a narrow place. Hidden while there are none."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._shown: list[Problem] = []
        self._notes = widgets.column(gap=6)
        self._notes.setContentsMargins(0, 2, 0, 2)
        self.setLayout(self._notes)
        self.hide()

    def show_problems(self, problems: Sequence[Problem]) -> None:
        if (problems := list(problems[:_MOST_LISTED])) == self._shown:
            return
        self._shown = problems
        with keyboard.keeping_focus(self):
            widgets.empty(self._notes)
            for problem in problems:
                self._notes.addWidget(note := self._note(problem))
                note.show()
        self.setVisible(bool(problems))

    def _note(self, problem: Problem) -> QWidget:
        fixes = [widgets.row(fix, None) for fix in _fix_buttons(self._document, problem)]
        if problem.code in UNFINISHED:
            problem = replace(problem, severity="notice")
        words = widgets.column(_message(problem, problem.severity), *fixes, gap=4)
        return widgets.panel(widgets.row(_sign(problem), words, gap=6, grow=1))


class ProblemList(QWidget):
    """Every problem of the process, gravest first."""

    chosen = Signal(object)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._shown: list[Problem] | None = None
        self._rows = widgets.column(gap=widgets.GAP)
        self._all_clear = widgets.label(kind="muted")
        content = widgets.column(self._all_clear, self._rows, None, margin=widgets.MARGIN)
        self.setLayout(widgets.column(widgets.scrolling(widgets.panel(content))))
        document.changed.connect(self._refresh)
        document.running_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        problems = gravest_first(self._document.all_problems)
        self._all_clear.setText(CHECKING if self._document.checking else _ALL_CLEAR)
        self._all_clear.setVisible(not problems)
        if not self.isVisible() or problems == self._shown:
            return
        self._shown = problems
        with keyboard.keeping_focus(self):
            self._list(problems)

    def _list(self, problems: list[Problem]) -> None:
        widgets.empty(self._rows)
        for problem in problems[:_MOST_LISTED]:
            self._rows.addWidget(row := self._row(problem))
            row.show()  # now, or its buttons could not take the keyboard yet
            self._rows.addWidget(widgets.rule())
        if len(problems) > _MOST_LISTED:
            self._rows.addWidget(
                widgets.label(f"and {len(problems) - _MOST_LISTED:,} more", "muted")
            )

    def _row(self, problem: Problem) -> QWidget:
        where = "/".join(problem.step) or (f"line {problem.line}" if problem.line else "process")
        place = _short_button(where, _PLACE_WIDTH, partial(self.chosen.emit, problem), "link")
        place.setFixedWidth(_PLACE_WIDTH)
        fixes = _fix_buttons(self._document, problem)
        # One fix fits beside the message; more go under it.
        beside, under = (fixes, []) if len(fixes) == 1 else ([], fixes)
        words = widgets.column(_message(problem, ""), widgets.row(*under, None, gap=4), gap=4)
        line = widgets.row(_sign(problem), place, words, *beside, grow=2)
        for top in (place, *beside):
            line.setAlignment(top, Qt.AlignmentFlag.AlignTop)
        return widgets.panel(line)


def _sign(problem: Problem) -> QBoxLayout:
    picture = widgets.Picture(icons.severity_icon(problem.severity))
    picture.setToolTip(problem.severity.capitalize())
    return widgets.column(picture, None)


def _message(problem: Problem, kind: str) -> QWidget:
    message = widgets.label(widgets.sentence(problem.message), kind)
    message.setAlignment(Qt.AlignmentFlag.AlignTop)
    message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return message


def _fix_buttons(document: Document, problem: Problem) -> list[QPushButton]:
    return [
        _short_button(fix.label, _FIX_WIDTH, partial(document.apply_fix, problem, fix), "fix")
        for fix in document.fixes_for(problem)
    ]


def _short_button(text: str, width: int, clicked: partial[None], kind: str) -> QPushButton:
    made = widgets.button(text, clicked, kind)
    # A click leaves the keyboard where it was, which is usually the canvas.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    short = made.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, width)
    if short != text:
        made.setText(widgets.caption(short))
        made.setToolTip(widgets.tooltip(text))
    return made
