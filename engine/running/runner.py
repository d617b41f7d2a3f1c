"""The running pass: moves the data through a checked process."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from oddflow.engine import parallel
from oddflow.engine.checking.check import check_in
from oddflow.engine.checking.composite import Job, Outcome
from oddflow.engine.checking.plan import Plan, PlannedStep, Scope, Source
from oddflow.engine.context import Context
from oddflow.engine.errors import (
    Cancelled,
    InvalidProcess,
    OddflowError,
    Problem,
    StepFailed,
)
from oddflow.engine.points import Ints
from oddflow.engine.ports import Value, spec_of
from oddflow.engine.process.document import INPUTS, Process
from oddflow.engine.running import streaming
from oddflow.engine.running.cache import Cache, StepResult
from oddflow.engine.running.chains import find_chains
from oddflow.engine.running.events import Event, Finished, Progressed, Remarked, Started, Surveyed
from oddflow.engine.storage.commit import committing
from oddflow.engine.storage.safe_write import ensure_writable
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey


@dataclass(frozen=True)
class Runner:
    listener: Callable[[Event], None] = lambda _: None
    cache: Cache | None = None
    """Without one, a result is freed after its last reader."""
    cluster: parallel.Cluster | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    """Set it, from any thread, and the run raises `Cancelled`."""
    surveys: bool = False
    """Whether to describe the new rows that are scored, so that they can be checked for drift."""
    highlights: Callable[[Table], Ints] | None = None
    """Chooses the rows of a stream's batch that the listener is shown. It must be picklable."""

    def run(
        self,
        plan: Plan,
        targets: Iterable[str] | None = None,
        inputs: Mapping[str, Value] | None = None,
        keep_outputs: bool = True,
    ) -> dict[str, Value]:
        """Run everything, or `targets` and what they depend on. Returns the outputs reached.

        Files and tables change together at the end, or with the caller's own `committing` block.
        Without a cache, row-wise chains whose tables nobody keeps run last, in batches.
        """
        with committing(), parallel.using(self.cluster):
            outputs = self._run(plan, targets, inputs or {}, keep_outputs)
            self._checkpoint()
        return outputs

    def _run(
        self,
        plan: Plan,
        targets: Iterable[str] | None,
        inputs: Mapping[str, Value],
        keep_outputs: bool,
    ) -> dict[str, Value]:
        if targets is None:
            plan.ensure_valid()
        steps = plan.upstream(plan.steps if targets is None else targets)
        steps = [step for step in steps if not step.step.bypass]
        values = {Source(INPUTS, name): value for name, value in inputs.items()}
        _ensure_ready(steps, values)
        kept = list(plan.outputs.values()) if keep_outputs else []
        readers = Counter([*kept, *(source for step in steps for source in step.sources.values())])

        def run_whole(step: PlannedStep) -> None:
            arrived = {port: values[source] for port, source in step.sources.items()}
            made = self._result(plan, step, arrived).outputs
            values.update({Source(step.name, port): value for port, value in made.items()})
            readers.subtract(step.sources.values())
            for unread in [source for source in values if readers[source] <= 0]:
                del values[unread]

        chains = [] if self.cache else find_chains(steps, kept, plan.outputs.values())
        late = {step.name for chain in chains for step in (*chain.steps, *chain.after)}
        for step in steps:
            if step.name not in late:
                run_whole(step)
        for chain in chains:
            if chain.models_allow(values):
                values |= streaming.stream(self, plan, chain, values)
            else:
                for step in chain.steps:
                    run_whole(step)
        after = {step.name for chain in chains for step in chain.after}
        for step in steps:
            if step.name in after:
                run_whole(step)
        return {name: values[source] for name, source in plan.outputs.items() if source in values}

    @contextmanager
    def attending(self, plan: Plan, step: PlannedStep) -> Iterator[Context]:
        """Surround work on `step`: it can be stopped, is heard, and its errors name it."""
        hear = step.hearing(lambda problem: self.listener(Remarked(step.path, problem)))

        def advance(fraction: float) -> None:
            self.listener(Progressed(step.path, fraction))

        def tell(survey: Survey) -> None:
            self.listener(Surveyed(step.path, survey))

        with step.blamed(), parallel.working(self._checkpoint):
            self._checkpoint()
            yield plan.scope.context(
                on_problem=hear,
                on_progress=advance,
                on_survey=tell if self.surveys else None,
                runner=self,
            )

    def run_jobs(self, body: Plan, jobs: Sequence[Job], ctx: Context) -> Iterator[Outcome]:
        # A worker has no part in this run's transactions.
        stays_here = any(step.has_effects for step in body.steps.values())
        if self.cluster and len(jobs) > 1 and not stays_here:
            # A worker has another working directory, and might find another file there.
            work = _BodyWork(body.process, replace(body.scope, folder=body.scope.folder.absolute()))
            finished = parallel.in_bundles(self.cluster, work.elsewhere, jobs)
        else:
            work = _BodyWork(body.process, body.scope)
            shares_inputs = len(jobs) > 1 and jobs[0].inputs is jobs[1].inputs
            runner = replace(self, cache=Cache() if shares_inputs else None)
            finished = ((work.here(job, runner), []) for job in jobs)
        for done, (outcome, remarks) in enumerate(finished, 1):
            for remark in remarks:
                self.listener(remark)
            ctx.progress(done / len(jobs))
            yield outcome

    def _result(self, plan: Plan, step: PlannedStep, inputs: Mapping[str, Value]) -> StepResult:
        result = self.cache.get(step.key) if self.cache and not step.has_effects else None
        cached = result is not None
        if result:
            for remark in result.remarks:
                # The step may have been moved or renamed since.
                path = (*step.path, *remark.step[len(step.path) :])
                own = next((s for s in step.walk() if s.path == path), step).located(remark)
                self.listener(Remarked(own.step, own))
        else:
            self.listener(Started(step.path))
            result = self._execute(plan, step, inputs)
            if self.cache:
                self.cache.put(step.key, result)
        self.listener(Finished(step.path, step.key, result, cached))
        return result

    def _execute(self, plan: Plan, step: PlannedStep, inputs: Mapping[str, Value]) -> StepResult:
        remarks: list[Problem] = []
        said: set[str] = set()

        def overhear(event: Event) -> None:
            if isinstance(event, Remarked):
                if event.step == step.path and event.problem.message in said:
                    return  # as when a loop applies the models that its body trained
                said.add(event.problem.message)
                remarks.append(event.problem)
            self.listener(event)

        start = time.perf_counter()
        with replace(self, listener=overhear).attending(plan, step) as ctx:
            outputs = step.execute(ctx, inputs)
        return StepResult(outputs, time.perf_counter() - start, tuple(remarks))

    def _checkpoint(self) -> None:
        if self.stop.is_set():
            raise Cancelled


@dataclass
class _BodyWork:
    """Runs the jobs of one body, each checked against its real inputs and settings."""

    process: Process
    scope: Scope
    _checked: tuple[object, Plan] | None = None

    def here(self, job: Job, runner: Runner) -> Outcome:
        def relay(event: Event) -> None:
            if isinstance(event, Remarked) and job.label:
                event = Remarked(event.step, event.problem.about(job.label))
            elif isinstance(event, Finished) and job.label:
                event = replace(event, part=", ".join(filter(None, (job.label, event.part))))
            runner.listener(event)

        try:
            plan = self._plan(job, needs_keys=runner.cache is not None)
            # The rounds of a loop are trials, and their rows are not the day's.
            surveys = runner.surveys and not job.label
            return replace(runner, listener=relay, surveys=surveys).run(plan, inputs=job.inputs)
        except OddflowError as error:
            return error

    def _plan(self, job: Job, needs_keys: bool) -> Plan:
        """Groups differ only in their rows, so one check serves them all."""
        specs = {name: spec_of(value) for name, value in job.inputs.items()}
        checked = self._checked
        if needs_keys or job.settings or not checked or checked[0] != specs:
            # Within one loop, the same object is the same input.
            keys = {name: str(id(value)) for name, value in job.inputs.items()}
            plan = check_in(self.scope.with_settings(job.settings), self.process, specs, keys)
            checked = self._checked = None if job.settings else specs, plan
        return checked[1]

    def elsewhere(self, job: Job) -> tuple[Outcome, list[Remarked]]:
        events: list[Any] = []
        outcome = self.here(job, Runner(events.append))
        return outcome, [event for event in events if isinstance(event, Remarked)]


def _ensure_ready(steps: Sequence[PlannedStep], values: Mapping[Source, Value]) -> None:
    """Find what would stop the run before any long work starts."""
    problems = []
    for step in steps:
        problems += step.errors
        for source in step.sources.values():
            if source.step == INPUTS and source not in values:
                message = (
                    f'the process\'s input "{source.port}" is not given. Pass it to `oddflow.run`, '
                    "or use this file in Run Process."
                )
                problems.append(step.located(Problem(message), "in"))
    if problems:
        raise InvalidProcess(problems)
    for step in (inner for outer in steps for inner in outer.walk()):
        try:
            for file in step.writes:
                ensure_writable(file)
        except OddflowError as error:
            raise StepFailed([step.located(error.problem, "path")]) from error
