"""One run of a snapshot of the process. It knows nothing of Qt, and happens on a worker thread."""

import threading
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import Cancelled, Problem, ProcessError
from oddflow.engine.process.document import Process
from oddflow.engine.running.cache import Cache
from oddflow.engine.running.events import Event, Finished
from oddflow.engine.running.runner import Runner
from oddflow.engine.storage.commit import Commit, committing
from oddflow.engine.touch import Touch


@dataclass(frozen=True)
class Checked:
    """The first news of a run: its plan, and the steps that it will attempt."""

    plan: Plan
    steps: list[str]
    is_whole: bool
    """The run is of the whole process, not up to some steps."""


@dataclass(frozen=True)
class Failed:
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Written:
    """The last news of a run with steps that write: what changed, which may be nothing."""

    touches: list[Touch]


News = Checked | Event | Failed | Written


class Run:
    """Runs all that can run. A step that is wrong, or fails, blocks only what depends on it,
    but then no file or table is changed."""

    def __init__(self, process: Process, targets: Collection[str] | None, cache: Cache) -> None:
        self.news: deque[News] = deque()
        """For the GUI thread to empty, at its own pace."""
        self.stop = threading.Event()
        self._process, self._targets, self._cache = process, targets, cache
        self._finished: set[str] = set()

    def __call__(self) -> None:
        plan = check(self._process)  # again, as the files that it reads may have changed
        wanted = plan.upstream(plan.steps if self._targets is None else self._targets)
        sound = set(plan.runnable())
        pending = [step.name for step in wanted if step.name in sound and not step.step.bypass]
        self.news.append(Checked(plan, pending, self._targets is None))
        writers = [step for step in wanted if step.changes_something]
        is_whole = all(step.name in sound for step in wanted)
        commit = Commit()
        with suppress(Cancelled):
            while pending:
                try:
                    with committing() as commit:
                        commit.abandoned = not is_whole
                        Runner(self._hear, self._cache, stop=self.stop).run(plan, pending)
                    break
                except ProcessError as error:
                    if not error.problem.step:  # from the commit, which the writers share
                        self.news.append(Failed(tuple(s.located(error.problem) for s in writers)))
                        break
                    self.news.append(Failed(error.problems))
                    pending, is_whole = self._unaffected(plan, pending, error), False
        if writers:
            self.news.append(Written(commit.written))

    def _unaffected(self, plan: Plan, pending: list[str], error: ProcessError) -> list[str]:
        blocked = {problem.step[0] for problem in error.problems}
        for step in plan.steps.values():
            if any(source.step in blocked for source in step.sources.values()):
                blocked.add(step.name)
        return [name for name in pending if name not in blocked and name not in self._finished]

    def _hear(self, event: Event) -> None:
        if isinstance(event, Finished) and len(event.step) == 1:
            self._finished.add(event.step[0])
        self.news.append(event)
