"""Running a chain of steps batch by batch, in flat memory, with the same operators."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from oddflow.engine import parallel
from oddflow.engine.checking.plan import Plan, PlannedStep, Scope, Source
from oddflow.engine.errors import Problem, Tally
from oddflow.engine.ports import Value, spec_of
from oddflow.engine.running.cache import StepResult
from oddflow.engine.running.chains import BatchSink, BatchSource, BatchSummary, Chain, keeps_rows
from oddflow.engine.running.events import Finished, Remarked, Started, Streamed, Surveyed
from oddflow.engine.survey import Survey
from oddflow.engine.table import Table

if TYPE_CHECKING:
    from oddflow.engine.running.runner import Runner

_MOST_REMARKS = 100


def stream(
    runner: "Runner", plan: Plan, chain: Chain, values: Mapping[Source, Value]
) -> dict[Source, Value]:
    """Returns the outputs of the chain's summaries."""
    start, *rest = chain.steps
    reader = start.guided({port: values[source] for port, source in start.sources.items()})
    assert isinstance(reader, BatchSource)
    sinks = [step for step in rest if isinstance(step.operator, BatchSink)]
    names = {step.name for step in chain.steps}
    wanted = {step.sources["exa"] for step in sinks}
    wanted |= {source for source in plan.outputs.values() if source.step in names}
    sources = {source for step in rest for source in step.sources.values()}
    fixed = {source: value for source, value in values.items() if source in sources}
    work = _BatchWork(plan.scope, Source(start.name, "exa"), rest, fixed, wanted, runner.surveys)
    spread: Any = runner.cluster.map if runner.cluster else parallel.ahead
    remarks = _Remarks()
    summaries: dict[str, Any] = {}
    surveys: dict[str, Survey] = {}
    began = time.perf_counter()
    runner.listener(Started(start.path))
    with ExitStack() as stack:
        writers: dict[str, Callable[[Table], None]] = {}
        for step in sinks:
            assert isinstance(step.operator, BatchSink)
            ctx = stack.enter_context(runner.attending(plan, step))
            writers[step.name] = stack.enter_context(step.operator.sink(ctx))
        batches = reader.batches(stack.enter_context(runner.attending(plan, start)))
        for tables, parts, problems, surveyed in (spread if chain.is_row_wise(values) else map)(
            work, batches
        ):
            remarks.add(problems)
            for name, survey in surveyed.items():
                surveys[name] = surveys[name].then(survey) if name in surveys else survey
            for step in sinks:
                with runner.attending(plan, step):
                    writers[step.name](tables[step.sources["exa"]])
            for name, part in parts.items():
                merged = _summarising(plan.steps[name]).merged
                summaries[name] = merged(summaries[name], part) if name in summaries else part
            for source, table in tables.items():
                runner.listener(Streamed((*plan.scope.path, source.step), source.port, table))
    for problem in remarks.merged():
        runner.listener(Remarked(problem.step, problem))
    for name, survey in surveys.items():
        runner.listener(Surveyed(plan.steps[name].path, survey))
    made: dict[Source, Value] = {}
    for step in chain.steps:
        outputs: dict[str, Value] = {}
        if step.name in summaries:
            others = _inputs(step, values)
            del others["exa"]
            with runner.attending(plan, step) as ctx:
                outputs = _summarising(step).whole(ctx, summaries[step.name], **others)._asdict()
            outputs = {} if keeps_rows(step) else outputs
        made |= {Source(step.name, port): value for port, value in outputs.items()}
        seconds = time.perf_counter() - began if step is start else 0
        runner.listener(Finished(step.path, step.key, StepResult(outputs, seconds), cached=False))
    return made


def _summarising(step: PlannedStep) -> BatchSummary:
    assert isinstance(step.operator, BatchSummary)
    return step.operator


def _inputs(step: PlannedStep, values: Mapping[Source, Value]) -> dict[str, Any]:
    """For each input port; None where nothing is there."""
    wired = {port: values.get(source) for port, source in step.sources.items()}
    return dict.fromkeys(step.ports.inputs) | wired


class _BatchResult(NamedTuple):
    tables: dict[Source, Table]
    parts: dict[str, Any]
    """By the name of each summary."""
    problems: list[Problem]
    surveys: dict[str, Survey]
    """By the name of each step that scored the rows."""


@dataclass(frozen=True)
class _BatchWork:
    """Takes one batch through the steps between source and sinks, here or on a cluster."""

    scope: Scope
    entry: Source
    steps: Sequence[PlannedStep]
    fixed: Mapping[Source, Value]
    wanted: Collection[Source]
    surveys: bool
    lasting: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __call__(self, batch: Table) -> _BatchResult:
        values = {**self.fixed, self.entry: batch}
        result = _BatchResult({}, {}, [], {})
        for step in self.steps:
            made = inputs = {port: values[source] for port, source in step.sources.items()}
            hear, lasting = (
                step.hearing(result.problems.append),
                self.lasting.setdefault(step.name, {}),
            )
            tell = partial(result.surveys.__setitem__, step.name) if self.surveys else None
            ctx = self.scope.context(on_problem=hear, on_survey=tell, lasting=lasting)
            with step.blamed(), parallel.working():
                if isinstance(step.operator, BatchSummary):
                    step.operator.check(ctx, {port: spec_of(v) for port, v in inputs.items()})
                    result.parts[step.name] = step.operator.part(ctx, **_inputs(step, values))
                    continue
                if not isinstance(step.operator, BatchSink):
                    made = step.execute(ctx, inputs)
            values |= {Source(step.name, port): value for port, value in made.items()}
        for source in self.wanted:
            if isinstance(table := values.get(source), Table):
                result.tables[source] = table.without_model()  # which need not travel back
        return result


class _Remarks:
    """Says each thing once, with its tallies added up."""

    def __init__(self) -> None:
        self._said: dict[object, Problem] = {}

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            now = problem.content
            about = (now.wording, now.subject) if isinstance(now, Tally) else now
            key = problem.step, problem.code, problem.parts, about
            before = self._said[key].content if key in self._said else None
            if isinstance(now, Tally):
                total = before + now if isinstance(before, Tally) else now
                self._said[key] = replace(problem, content=total)
            elif len(self._said) < _MOST_REMARKS:
                self._said.setdefault(key, problem)

    def merged(self) -> Iterable[Problem]:
        return self._said.values()
