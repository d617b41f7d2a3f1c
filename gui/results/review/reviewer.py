"""Runs a review in the table view: a key saves a verdict, and the rows below are ranked again."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand

from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Ints
from oddflow.engine.table import Table
from oddflow.gui.kit.widgets import button, tooltip
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.review.bar import ReviewBar
from oddflow.gui.results.review.session import Ledger, Ranked, Reranker, kept_in_place
from oddflow.gui.results.review.steps import ReviewSteps, arriving, reviewing_step, steps_at
from oddflow.gui.results.table_view import TableView
from oddflow.gui.state.document import Document
from oddflow.operators.evaluate.learn_from_verdicts import LearnFromVerdicts
from oddflow.operators.scoring.series.incidents import lists_incidents
from oddflow.operators.scoring.verdicts.file import Mark, Verdict

_MOST_AT_ONCE = 10_000
_QUICKLY_RANKED_ROWS = 200_000


class Reviewer(QObject):
    step_wanted = Signal(object)
    """The path of the step to run and show."""
    failed = Signal(object)
    reranked = Signal(object)
    """The table as it is with the latest verdicts."""

    patience: float | None = 0.15
    """Seconds that a key waits for the new ranking, to move on to its best row. After that it
    moves to the next row as they stand, and only the rows below that one change places."""

    def __init__(self, document: Document, view: TableView) -> None:
        super().__init__(view)
        self._document, self._view = document, view
        self._place: tuple[StepPath, str] = ((), "")
        self._reviewing: StepPath | None = None
        self._ledger: Ledger | None = None
        self._reranker: Reranker | None = None
        self._is_listed = False
        """The grid has the review's own rows."""
        self._passed: Ints | None = None
        """While a key waits for the ranking: the rows down to those that it judged."""
        self.start = button("Review", self._toggle, "fix")
        self.start.setToolTip("Mark rows as real or false alarm, and let the ranking learn")
        self.bar = ReviewBar(view.grid)
        view.tools.addWidget(self.start)
        view.rows.addWidget(self.bar)
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self._worker.failed.connect(self.failed)
        self.bar.judged.connect(self._judge)
        self.bar.noted.connect(self._note)
        view.link.selection_changed.connect(self._show_note)
        view.prepared.clicked.connect(self._rerank)
        document.changed.connect(self._follow_file)

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def follow(self, step: StepPath, port: str, value: object) -> None:
        """The results panel has another value. A review goes on if it is its step's."""
        was_open, self._place = self._ledger is not None, (step, port)
        self._close()
        steps = steps_at(self._document, step) if port == "exa" else None
        is_table = isinstance(value, Table)
        self.start.setVisible(isinstance(value, Table) and bool(steps or _is_reviewable(value)))
        if steps and is_table and step == self._reviewing:
            self._attempt(partial(self._open, steps))
        else:
            self._reviewing = None
            if was_open:
                self._document.recheck()

    def _toggle(self) -> None:
        if self._ledger and self._reviewing:
            step, self._reviewing = self._reviewing, None
            self._close()
            self.step_wanted.emit(step)
        else:
            self._attempt(self._begin)

    def _begin(self) -> None:
        step = self._reviewing = reviewing_step(self._document, *self._place)
        if (step, "exa") == self._place and (steps := steps_at(self._document, step)):
            self._open(steps)
        else:
            self.step_wanted.emit(step)

    def _open(self, steps: ReviewSteps) -> None:
        document, (review, learn) = self._document, steps
        table = arriving(document, review, "exa")
        if not isinstance(table, Table) or review.operator is None:
            raise OddflowError("the rows to review are not at hand. Run the process again.")
        ctx = document.plan.scope.context(on_problem=lambda _: None)
        model = learn and arriving(document, learn, "mod")
        step = learn and learn.operator
        self._ledger = Ledger(review.operator.files(ctx, "read")[0], table)
        self._reranker = Reranker(
            ctx,
            table,
            model if isinstance(model, AnomalyModel) else None,
            step if isinstance(step, LearnFromVerdicts) else LearnFromVerdicts(),
        )
        self._reranker.takes_past = bool(learn and "past" in learn.sources)
        self.start.setText("Finish")
        self.bar.progress.say("Getting ready…")
        self.bar.show()
        self._view.grid.setFocus()
        self._rerank()

    def _close(self) -> None:
        self._worker.abandon()
        self._ledger = self._reranker = None
        self._is_listed = False
        self.start.setText("Review")
        self.bar.hide()

    # Verdicts

    def _judge(self, verdict: Verdict | None) -> None:
        grid = self._view.grid
        rows = grid.selected_rows()
        label = f"Mark as {verdict}" if verdict else "Take back verdict"
        if not self._change(label, rows, lambda old: old._replace(verdict=verdict)):
            return
        if verdict is None:
            self._rerank()
            return
        order = grid.cells.order
        passed = order[: np.flatnonzero(np.isin(order, rows))[-1] + 1]
        self._passed = passed
        self._rerank(self.patience if len(order) <= _QUICKLY_RANKED_ROWS else 0)
        if self._passed is not None:
            self._passed = None
            self._move_on(len(passed))

    def _note(self, text: str) -> None:
        rows = self._view.grid.selected_rows()
        if self._change("Write note", rows, lambda old: old._replace(note=text or None)):
            self._rerank()

    def _change(self, label: str, rows: Ints, change: Callable[[Mark], Mark]) -> bool:
        """True once it is on the disk."""
        ledger = self._ledger
        if not (ledger and self._is_listed and len(rows)):
            return False

        def record() -> None:
            if len(rows) > _MOST_AT_ONCE:
                raise OddflowError(f"a verdict takes at most {_MOST_AT_ONCE:,} rows. Select fewer.")
            ledger.refresh()
            before = [ledger.file.mark_of(row) for row in rows]
            after = [change(mark) for mark in before]
            ledger.record(rows, after)
            undo, redo = (partial(self._restore, ledger, rows, marks) for marks in (before, after))
            self._document.undo_stack.push(_Change(label, undo, redo))
            self._count()

        return self._attempt(record)

    def _restore(self, ledger: Ledger, rows: Ints, marks: list[Mark]) -> None:
        self._attempt(partial(ledger.record, rows, marks))
        if ledger is self._ledger:
            self._view.grid.pick(int(rows[0]))
            self._rerank()
        else:
            self._document.recheck()

    def _follow_file(self) -> None:
        """The window checks the process again when the user comes back, as from a spreadsheet."""
        if ledger := self._ledger:
            self._attempt(lambda: self._rerank() if ledger.refresh() else None)

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except OddflowError as error:
            self.failed.emit(error)
            return False
        return True

    # What is shown

    def _rerank(self, patience: float | None = 0) -> None:
        if self._ledger and self._reranker:
            view = self._view
            asked = self._ledger.file, view.arrangement, view.prepared.isChecked()
            self._worker.start(partial(self._reranker.ranked, *asked), patience)

    def _show(self, ranked: Ranked) -> None:
        view, (passed, self._passed) = self._view, (self._passed, None)
        if ranked.arrangement is not view.arrangement:  # sorted or filtered meanwhile
            return self._rerank()
        grid, order = view.grid, ranked.listing.order
        moves_on = passed is not None or not self._is_listed
        if passed is None:
            seen = np.isin(grid.cells.order, grid.selected_rows())
            last = np.flatnonzero(seen).max(initial=grid.currentIndex().row())
            passed = grid.cells.order[: last + 1 if self._is_listed else 0]
        sorting = ranked.arrangement.sorting
        if sorting and sorting.descending and ranked.shown.roles.get(sorting.column) == "score":
            order = kept_in_place(passed, order, ranked.judged)
        elif self._is_listed:
            order = grid.cells.order
        view.swap_in(ranked.result, ranked.shown, ranked.listing._replace(order=order))
        self._is_listed = True
        if moves_on:
            self._move_on(len(passed))
        self._count()
        self.reranked.emit(ranked.result)
        return None

    def _move_on(self, start: int) -> None:
        """To the first row from this place on that has no verdict."""
        assert self._ledger
        order = self._view.grid.cells.order[start:]
        if len(waiting := np.flatnonzero(~self._ledger.file.judged_rows[order])):
            self._view.grid.pick(int(order[waiting[0]]))

    def _count(self) -> None:
        assert self._ledger
        verdicts = self._ledger.file.by_row["verdict"]
        self._view.show_verdicts(verdicts)
        self.bar.progress.say(f"{verdicts.count():,} reviewed, {(verdicts == 'real').sum():,} real")
        self.bar.progress.setToolTip(tooltip(f"Saved in {self._ledger.file.path}"))

    def _show_note(self) -> None:
        row = self._view.link.current
        if self._ledger and self._is_listed and not self.bar.note.isModified():
            self.bar.note.setText("" if row is None else self._ledger.file.mark_of(row).note or "")


def _is_reviewable(table: Table) -> bool:
    return table.schema.is_scored or lists_incidents(table.columns)


class _Change(QUndoCommand):
    """It is pushed once it is made."""

    def __init__(self, label: str, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        super().__init__(label)
        self._undo, self._redo, self._is_undone = undo, redo, False

    def undo(self) -> None:
        self._is_undone = True
        self._undo()

    def redo(self) -> None:
        if self._is_undone:
            self._redo()
