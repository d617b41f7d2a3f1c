"""Running a process for a command: progress, summary, JSON and exit code."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from oddflow.cli.one_off import for_command_line, in_command_terms
from oddflow.cli.options import (
    DONE,
    FAILED,
    IN_DOUBT,
    INTERRUPTED,
    INVALID,
    OUTLIERS_FOUND,
    exit_code,
)
from oddflow.cli.summary import Summary, highlights
from oddflow.cli.terminal import progress_bar, show, tell, tell_problem
from oddflow.engine.checking.check import check, extend
from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import InvalidProcess, OddflowError, Problem, counted
from oddflow.engine.ports import Spec, Value
from oddflow.engine.process.document import UNSUPPORTED, Step, load
from oddflow.engine.process.variables import given
from oddflow.engine.running.events import Event, Remarked
from oddflow.engine.running.runner import Runner
from oddflow.engine.schema import Schema
from oddflow.engine.storage import model_file
from oddflow.engine.storage.commit import committing
from oddflow.engine.touch import Touch

_STATUSES = {
    DONE: "done",
    FAILED: "failed",
    INVALID: "invalid",
    OUTLIERS_FOUND: "outliers_found",
    IN_DOUBT: "in_doubt",
    INTERRUPTED: "interrupted",
}
_MOST_FINDINGS = 8
_NO_FLAGS = (
    "`--fail-on-outliers` needs flags, and no table that is written or output has any. "
    "Add Generate Outlier Flag, and store its `mod` to use it with `oddflow apply`."
)


class Run(AbstractContextManager["Run"]):
    """Whatever happens inside, `--json` reports it on the way out."""

    def __init__(self, as_json: bool, fail_on_outliers: bool, dask: str | None) -> None:
        self.as_json, self.fail_on_outliers, self.dask = as_json, fail_on_outliers, dask
        self.began = time.perf_counter()
        self.summary: Summary | None = None
        self.problems: list[Problem] = []
        self.reword: Callable[[Problem], Problem] = lambda problem: problem
        self.most_grids: int | None = None

    def run_file(self, file: Path, settings: Mapping[str, Any], out: Path | None) -> None:
        plan = check(load(file), settings)
        if out is not None and not _real_errors(plan):
            extend(plan, _writers(plan, out))
        self._run(plan, {})

    def run_command(self, build: Callable[[], tuple[Plan, Mapping[str, Value]]]) -> None:
        """Run a process that a command made up, whose steps mean nothing to the user."""
        self.reword, self.most_grids = for_command_line, 1
        with in_command_terms():
            self._run(*build())

    def _run(self, plan: Plan, inputs: Mapping[str, Value]) -> None:
        if _real_errors(plan):
            raise InvalidProcess(plan.problems)
        if self.fail_on_outliers and not _may_flag(plan):
            raise OddflowError(_NO_FLAGS)
        for problem in plan.problems:
            if problem.severity != "error":
                self._tell(problem)
        summary = self.summary = Summary(plan, self.fail_on_outliers)
        with ExitStack() as stack:
            cluster = None
            # Entered first, so that nothing can still fail once the outputs have changed.
            summary.commit = stack.enter_context(committing())
            if self.dask:
                from oddflow.engine.running.dask_cluster import connected

                cluster = stack.enter_context(connected(self.dask))
            show_progress = stack.enter_context(progress_bar())

            def listen(event: Event) -> None:
                summary.listen(event)
                show_progress(event)
                if isinstance(event, Remarked):
                    self._tell(event.problem)

            runner = Runner(listen, cluster=cluster, surveys=True, highlights=highlights)
            runner.run(plan, plan.runnable(), inputs, keep_outputs=False)
            if self.fail_on_outliers and summary.outliers is None and not plan.errors:
                raise OddflowError(_NO_FLAGS)
        if not self.as_json:
            summary.show(self.most_grids)
        self._tell_drift(summary)
        for touch in summary.commit.written:
            tell(f"Wrote {_shortened(touch).target}")
        if not (plan.outputs or summary.digests or summary.commit.written):
            tell("Done, with nothing to show: the process writes nothing and has no `outputs`.")
        plan.ensure_valid()  # placeholders held back only the steps that depend on them
        if self.fail_on_outliers and summary.outliers:
            raise typer.Exit(OUTLIERS_FOUND)
        if self.fail_on_outliers and summary.alarms.drift:
            raise typer.Exit(IN_DOUBT)

    def _tell_drift(self, summary: Summary) -> None:
        findings = summary.alarms.drift
        for step, drift in findings[:_MOST_FINDINGS]:
            self._tell(Problem(drift.message, "warning", step, code="drift"))
        if more := len(findings[_MOST_FINDINGS:]):
            tell(f"And {counted(more, 'more finding')}, which `--json` lists.")

    def _tell(self, problem: Problem) -> None:
        self.problems.append(self.reword(problem))
        tell_problem(self.problems[-1])

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not self.as_json:
            return
        code = DONE if error is None else FAILED
        if isinstance(error, KeyboardInterrupt):
            code = INTERRUPTED
        elif isinstance(error, typer.Exit):
            code = error.exit_code
        elif isinstance(error, OddflowError):
            code = exit_code(error)
            self.problems += error.problems
        report = {
            "status": _STATUSES[code],
            "exit_code": code,
            "seconds": round(time.perf_counter() - self.began, 4),
            **(self.summary.as_json() if self.summary else {}),
            "problems": [
                {
                    "severity": p.severity,
                    "step": "/".join(p.step),
                    "line": p.line,
                    "code": p.code,
                    "count": p.count,
                    "message": p.message,
                }
                for p in self.problems
            ],
        }
        show(json.dumps(report, indent=2))


def _shortened(touch: Touch) -> Touch:
    if not isinstance(touch.place, Path):
        return touch
    path, here = touch.place.resolve(), Path.cwd()
    return replace(touch, place=path.relative_to(here) if path.is_relative_to(here) else path)


def _real_errors(plan: Plan) -> list[Problem]:
    placeholders = {step.path for step in plan.walk() if step.step.op == UNSUPPORTED}
    return [problem for problem in plan.errors if problem.step not in placeholders]


def _may_flag(plan: Plan) -> bool:
    def has_flags(spec: Spec) -> bool:
        if isinstance(spec, Schema):
            return not spec.complete or bool(spec.with_role("outlier"))
        return "outlier" in (spec.adds or ())

    return any(has_flags(spec) for step in plan.walk() for spec in step.outputs.values())


def _writers(plan: Plan, folder: Path) -> Iterator[Step]:
    """`--out` is ordinary writing steps, so it gets their checks and can run in batches."""
    if not plan.process.outputs:
        raise OddflowError("`--out` writes the process's `outputs`, and it has none. Name some.")
    for name, source in plan.outputs.items():
        is_table = isinstance(plan.spec(source), Schema)
        op, port, suffix = (
            ("write", "exa", ".csv") if is_table else ("store_model", "mod", model_file.SUFFIX)
        )
        path = given(folder / (name + suffix), Path.cwd())
        yield Step(f"--out {name}", op, {port: str(source)}, {"path": path})
