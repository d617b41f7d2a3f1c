"""The process being edited: its text, what checking found, and what running made.

The text is the only truth. Every view shows it, and changes it through `Document.edit`.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from oddflow.engine.checking.bodies import with_every_body
from oddflow.engine.checking.check import check, outline
from oddflow.engine.checking.plan import Plan, Scope
from oddflow.engine.editing import edit as edits
from oddflow.engine.editing import fixes
from oddflow.engine.editing.paths import rebase_paths
from oddflow.engine.errors import Fix, InvalidProcess, OddflowError, Problem, StepPath
from oddflow.engine.ports import Spec, Value, spec_of
from oddflow.engine.process.document import Process, loads
from oddflow.gui.kit.worker import Worker
from oddflow.gui.state.outcomes import Outcomes, StepStatus
from oddflow.gui.state.run import Checked, Failed, Run
from oddflow.gui.state.terms import worded

UNTITLED = "untitled.yaml"
_NEWS_MILLISECONDS = 40


class Document(QObject):
    changed = Signal()
    """The text or the plan did, and with them perhaps any step's status and problems."""
    opened = Signal()
    """Another process has taken this one's place. Follows `changed`."""
    status_changed = Signal(object)
    """A run changed the status, results or problems of the step at this path."""
    about_to_run = Signal()
    """The last chance for a field to hand over what was typed into it."""
    running_changed = Signal(bool)
    heard = Signal(object)
    """Each piece of `News` from the current run."""
    fixed = Signal(object)
    """A one-click `Fix` was applied."""
    refused = Signal(str)
    """Why an attempted edit could not be made."""

    patience: float | None = 0.025
    """Seconds that an edit waits for checking. After that `plan` is an outline, with ports and
    wires but no columns, until the check ends and `changed` comes again."""

    def __init__(self, text: str | None = None, file: Path | None = None) -> None:
        super().__init__()
        self.undo_stack = QUndoStack(self)
        self._run: Run | None = None
        self._checker, self._runner = Worker(self), Worker(self)
        self._checker.done.connect(self._adopt)
        self._timer = QTimer(self, interval=_NEWS_MILLISECONDS)
        self._timer.timeout.connect(self._follow_run)
        self._runner.done.connect(self._follow_run)
        self.open(edits.new_process() if text is None else text, file)

    # The text

    @property
    def path(self) -> Path:
        """The file, or one that stands for it until the process is saved."""
        return self.file or self.folder / UNTITLED

    @property
    def title(self) -> str:
        return self.file.name if self.file else self.process.name or "Untitled"

    def way_to(self, file: Path) -> str:
        """Relative where it can be, so that the process and its data can move together."""
        file, folder = file.resolve(), self.folder.resolve()  # a drive letter may become a share
        return Path(
            os.path.relpath(file, folder) if file.drive == folder.drive else file
        ).as_posix()

    def open(self, text: str, file: Path | None = None, folder: Path | None = None) -> None:
        """Start afresh. Without a `file`, relative paths start at `folder`."""
        self.stop()
        self.file = file.absolute() if file else None
        self.folder = self.file.parent if self.file else (folder or Path()).absolute()
        self._is_copy = False
        """It was saved from another file, whose outputs it must leave alone."""
        self.process = Process()
        """From the last text that parsed."""
        self.plan = self._ran = Plan(self.process, Scope(self.folder))
        self._outcomes = Outcomes(self.plan)
        self._problems: list[Problem] = []
        self.undo_stack.clear()
        self._show(text, self.folder)
        self.opened.emit()

    def edit(self, label: str, new_text: str, merge_id: Hashable | None = None) -> None:
        """Change the text, undoably. Successive edits with one `merge_id` are undone together."""
        if new_text != self.text:
            self.undo_stack.push(_Edit(self, label, new_text, merge_id))

    def attempt(self, label: str, change: Callable[..., str], *arguments: object) -> None:
        """Edit with `change(text, *arguments)`, which may refuse."""
        try:
            self.edit(label, change(self.text, *arguments))
        except OddflowError as error:
            self.refused.emit(str(error))

    def fixes_for(self, problem: Problem) -> Sequence[Fix]:
        """None inside a Run Process, whose file is edited on its own."""
        return problem.fixes if problem.file in (None, self.process.file) else ()

    def apply_fix(self, problem: Problem, fix: Fix) -> None:
        self.attempt(fix.label, edits.apply_fix, *fixes.placed(self.plan, problem.step, fix))
        self.fixed.emit(fix)

    def move_to(self, file: Path, text: str) -> None:
        """Go on as `file`, where the process has been saved as `text`."""
        self._is_copy = self.file is not None
        self.file = file.absolute()
        self.folder = self.file.parent
        self._show(text, self.folder)

    def recheck(self) -> None:
        """Check the same text again, as the files that it reads may have changed."""
        if not self.unreadable:
            self._check()

    def _show(self, text: str, folder: Path) -> None:
        if folder != self.folder:  # undoing past a Save As
            with suppress(OddflowError):
                text = rebase_paths(text, folder, self.folder, own_outputs=self._is_copy)
        self.text = text
        self.unreadable: tuple[Problem, ...] = ()
        """Why the text is no process, if it is none."""
        before = self.process
        try:
            self.process = loads(text, self.path)
        except InvalidProcess as error:
            self.unreadable = tuple(problem.in_terms(str) for problem in error.problems)
            self.changed.emit()
            return
        if _only_boxes_moved(before, self.process) and not self._checker.busy:
            self._adopt(replace(self.plan, process=self.process))
        else:
            self._check()

    def _check(self) -> None:
        self._checker.start(partial(check, self.process), self.patience)
        if self.plan.process is not self.process:
            self._adopt(outline(self.process))

    # What checking found

    @property
    def all_problems(self) -> list[Problem]:
        """From checking, and from runs whose outcome still holds."""
        return list(self.unreadable) or self._problems

    @property
    def checking(self) -> bool:
        """Whether `plan` is still an outline, so that there may be more problems to come."""
        return self.plan.scope.outline_only and not self.unreadable

    def problems(self, step: StepPath) -> list[Problem]:
        """Those of `step`, and of the steps in its body."""
        return [problem for problem in self._problems if problem.step[: len(step)] == step]

    def _adopt(self, plan: Plan) -> None:
        self.plan = with_every_body(plan)
        self._outcomes.follow(self.plan)
        self._gather_problems()
        self.changed.emit()

    def _gather_problems(self) -> None:
        found = (*self.plan.problems, *self._outcomes.problems)
        distinct = {(p.step, p.line, p.message): p for p in found}.values()
        self._problems = [worded(problem, self.plan) for problem in distinct]

    # Running

    @property
    def running(self) -> bool:
        return self._run is not None

    def status(self, step: StepPath) -> StepStatus:
        return self._outcomes.status(step)

    def result(self, step: StepPath, port: str) -> Value | None:
        """The latest value at an output port, even if it is stale."""
        result = self._outcomes.result(step)
        return result.outputs.get(port) if result else None

    def current_spec(self, step: StepPath, port: str) -> Spec | None:
        """Of the value at an output port, unless that is stale. A run can know more than
        checking does, such as the columns of an encoding."""
        value = self.result(step, port)
        return spec_of(value) if value is not None and self.status(step).state == "done" else None

    def run(self, targets: Iterable[StepPath] | None = None) -> None:
        """Run all that can run, or the steps at `targets` and what they depend on."""
        self.about_to_run.emit()
        if self.unreadable:
            return
        self.stop()
        names = None if targets is None else [path[0] for path in targets]
        self._run = Run(self.process, names, self._outcomes.cache)
        self._runner.start(self._run)
        self._timer.start()
        self.running_changed.emit(True)

    def stop(self) -> None:
        """Whatever the run says from now on is dropped."""
        if self._run:
            self._run.stop.set()
            self._follow_run()

    def _follow_run(self) -> None:
        if (run := self._run) is None:
            return
        over = run.stop.is_set() or not self._runner.busy
        before = {step.path: self.status(step.path) for step in self.plan.walk()}
        results = {path: self._outcomes.result(path) for path in before}
        for _ in range(len(run.news)):
            news = run.news.popleft()
            if isinstance(news, Checked):
                self._ran = news.plan
                if news.plan.process is self.process:
                    self._checker.abandon()
                    self._adopt(news.plan)
            elif isinstance(news, Failed):
                self._outcomes.fail(news.problems, self._ran)
            else:
                self._outcomes.hear(news, self._ran)
            self.heard.emit(news)
        if over:
            self._run = None
            self._timer.stop()
            self._outcomes.halt()
        self._gather_problems()
        for path, status in before.items():
            if self.status(path) != status or self._outcomes.result(path) is not results[path]:
                self.status_changed.emit(path)
        if over:
            self.running_changed.emit(False)


def _only_boxes_moved(old: Process, new: Process) -> bool:
    def logic(process: Process) -> object:
        above_layout = process.text.partition("\nlayout:")[0].rstrip()
        return process.file, above_layout, process.problems, replace(process, layout={})

    return old.layout != new.layout and logic(old) == logic(new)


class _Edit(QUndoCommand):
    """The one kind of undoable change: the text before, and the text after."""

    def __init__(self, document: Document, label: str, text: str, merge: Hashable | None) -> None:
        super().__init__(label)
        self._document, self._merge = document, merge
        self._before, self._after = (document.text, document.folder), (text, document.folder)

    def redo(self) -> None:
        self._document._show(*self._after)

    def undo(self) -> None:
        self._document._show(*self._before)

    def id(self) -> int:
        return -1 if self._merge is None else 0

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _Edit) or other._merge != self._merge:
            return False
        self._after = other._after
        self.setObsolete(self._after == self._before)
        return True
