"""What the runs so far have made of each step, and whether that still holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import Problem, StepPath, counted
from oddflow.engine.running.cache import Cache, StepResult
from oddflow.engine.running.events import Event, Finished, Progressed, Started
from oddflow.engine.table import Table
from oddflow.gui.state.run import Written

State = Literal["waiting", "running", "done", "stale", "failed"]


@dataclass(frozen=True)
class StepStatus:
    state: State = "waiting"
    fraction: float | None = None
    """How far a running step has come, if it has said."""
    rows: int | None = None
    """Of its first table."""
    seconds: float | None = None
    message: str = ""
    """Why it failed."""
    finding: str = ""
    """What it found, where that says more than its rows do, such as "4 outliers"."""
    part: str = ""
    """Inside a body that runs many times, the round or group that the result is of."""


@dataclass(frozen=True)
class _Outcome:
    key: str
    result: StepResult | None = None
    problems: tuple[Problem, ...] = ()
    part: str = ""

    @cached_property
    def finding(self) -> str:
        value = next(iter(self.result.outputs.values()), None) if self.result else None
        if not isinstance(value, Table):
            return ""
        if (flags := value.result("outlier")) is not None:
            return counted(int(flags.cast(bool).sum()), "outlier")
        if value.port_name == "per" and "auc" in value.schema and value["auc"].count():
            return f"AUC {'≤ ' * (len(value) > 1)}{max(value['auc'].drop_nulls()):.3f}"
        return ""


class Outcomes:
    """A step inside a body is run under keys of its own, so it goes by its outermost owner's."""

    def __init__(self, plan: Plan) -> None:
        self.cache = Cache()
        self._plan = plan
        self._known: dict[StepPath, _Outcome] = {}
        self._running: dict[StepPath, float | None] = {}
        self._uncommitted: set[StepPath] = set()
        """Steps that have finished, but whose files and tables wait for the end of the run."""

    def follow(self, plan: Plan) -> None:
        """Forget steps that are gone, and take back results that an undo or a rename revives."""
        self._plan = plan
        paths = {step.path for step in plan.walk()}
        self._known = {path: outcome for path, outcome in self._known.items() if path in paths}
        for step in plan.steps.values():
            revivable = not (self._current(step.path) or step.has_effects)
            if revivable and (result := self.cache.get(step.key)):
                own = (remark for remark in result.remarks if len(remark.step) == 1)
                self._known[step.path] = _Outcome(step.key, result, tuple(map(step.located, own)))

    def hear(self, event: Event | Written, ran: Plan) -> None:
        if isinstance(event, Started):
            self._running[event.step] = None
        elif isinstance(event, Progressed):
            self._running[event.step] = event.fraction
        elif isinstance(event, Finished):
            self._running.pop(event.step, None)
            remarks = event.result.remarks if len(event.step) == 1 else ()
            key = _key(ran, event.step)
            self._known[event.step] = _Outcome(key, event.result, remarks, event.part)
            if len(event.step) == 1 and ran.steps[event.step[0]].changes_something:
                self._uncommitted.add(event.step)
        elif isinstance(event, Written) and event.touches:
            self._uncommitted.clear()

    def fail(self, problems: tuple[Problem, ...], ran: Plan) -> None:
        self._running.clear()
        for path in {p.step[:depth] for p in problems for depth in range(1, len(p.step) + 1)}:
            within = tuple(problem for problem in problems if problem.step[: len(path)] == path)
            self._known[path] = _Outcome(_key(ran, path), problems=within)

    def halt(self) -> None:
        self._running.clear()
        for path in self._uncommitted:
            if self.result(path):
                del self._known[path]
        self._uncommitted.clear()

    def status(self, step: StepPath) -> StepStatus:
        if step in self._running:
            return StepStatus("running", self._running[step])
        outcome, current = self._known.get(step), self._current(step)
        if outcome and outcome.result:
            state: State = "done" if current else "stale"
            rows, seconds = rows_in(outcome.result), outcome.result.seconds
            return StepStatus(state, None, rows, seconds, "", outcome.finding, outcome.part)
        if outcome and current:
            return StepStatus("failed", message=outcome.problems[0].message)
        return StepStatus()

    def result(self, step: StepPath) -> StepResult | None:
        return self._known[step].result if step in self._known else None

    @property
    def problems(self) -> list[Problem]:
        """What was said while making the outcomes that still hold, on today's lines."""
        found = []
        for owner in self._plan.steps.values():
            for problem in self._known[owner.path].problems if self._current(owner.path) else ():
                step = self._plan.find(problem.step) if len(problem.step) > 1 else owner
                found.append(step.located(problem) if step else replace(problem, step=owner.path))
        return found

    def _current(self, step: StepPath) -> bool:
        return step in self._known and self._known[step].key == _key(self._plan, step)


def rows_in(result: StepResult) -> int | None:
    """Those of its first table, if it has one."""
    return next((len(v) for v in result.outputs.values() if isinstance(v, Table)), None)


def _key(plan: Plan, step: StepPath) -> str:
    return plan.steps[step[0]].key if step[0] in plan.steps else ""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds * 1000, 1):.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
