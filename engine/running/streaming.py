"""Running a chain of steps batch by batch, in flat memory, with the same operators."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from oddflow.engine import parallel
from oddflow.engine.checking.plan import Plan, PlannedStep, Source
from oddflow.engine.errors import Problem, Tally
from oddflow.engine.ports import Value
from oddflow.engine.running.batch_work import BatchResult, BatchWork, inputs_of
from oddflow.engine.running.cache import StepResult
from oddflow.engine.running.chains import BatchSink, BatchSummary, Chain, keeps_rows
from oddflow.engine.running.events import Finished, Remarked, Started, Surveyed
from oddflow.engine.running.shared_storage import stream_on_workers
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey

if TYPE_CHECKING:
    from oddflow.engine.running.runner import Runner

_MOST_REMARKS = 100


def stream(
    runner: "Runner", plan: Plan, chain: Chain, values: Mapping[Source, Value]
) -> dict[Source, Value]:
    """Returns the outputs of the chain's summaries."""
    start = chain.steps[0]
    remarks = _Remarks()
    summaries: dict[str, Any] = {}
    surveys: dict[str, Survey] = {}

    def take(batch: BatchResult) -> None:
        remarks.add(batch.problems)
        for name, survey in batch.surveys.items():
            surveys[name] = surveys[name].then(survey) if name in surveys else survey
        for name, part in batch.parts.items():
            merged = _summarising(plan.steps[name]).merged
            summaries[name] = merged(summaries[name], part) if name in summaries else part
        for event in batch.passed:
            runner.listener(event)

    began = time.perf_counter()
    runner.listener(Started(start.path))
    work = BatchWork.of(runner, plan, chain, values)
    is_row_wise = chain.is_row_wise(values)
    if not (is_row_wise and stream_on_workers(runner, plan, work, take)):
        _stream_from_here(runner, plan, work, take, is_row_wise)
    for problem in remarks.merged():
        runner.listener(Remarked(problem.step, problem))
    for name, survey in surveys.items():
        runner.listener(Surveyed(plan.steps[name].path, survey))
    made: dict[Source, Value] = {}
    for step in chain.steps:
        outputs: dict[str, Value] = {}
        if step.name in summaries:
            others = inputs_of(step, values)
            del others["exa"]
            with runner.attending(plan, step) as ctx:
                outputs = _summarising(step).whole(ctx, summaries[step.name], **others)._asdict()
            outputs = {} if keeps_rows(step) else outputs
        made |= {Source(step.name, port): value for port, value in outputs.items()}
        seconds = time.perf_counter() - began if step is start else 0
        runner.listener(Finished(step.path, step.key, StepResult(outputs, seconds), cached=False))
    return made


def _stream_from_here(
    runner: "Runner",
    plan: Plan,
    work: BatchWork,
    take: Callable[[BatchResult], None],
    is_row_wise: bool,
) -> None:
    """This process reads and writes the batches, wherever they are worked on."""
    spread: Any = runner.cluster.map if runner.cluster else parallel.ahead
    with ExitStack() as stack:
        writers: dict[str, Callable[[Table], None]] = {}
        for step in work.sinks:
            assert isinstance(step.operator, BatchSink)
            ctx = stack.enter_context(runner.attending(plan, step))
            writers[step.name] = stack.enter_context(step.operator.sink(ctx))
        batches = work.reader.batches(stack.enter_context(runner.attending(plan, work.start)))
        batches = stack.enter_context(parallel.prefetching(batches))
        for tables, result in (spread if is_row_wise else map)(work, batches):
            for step in work.sinks:
                with runner.attending(plan, step):
                    writers[step.name](tables[step.name])
            take(result)


def _summarising(step: PlannedStep) -> BatchSummary:
    assert isinstance(step.operator, BatchSummary)
    return step.operator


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
