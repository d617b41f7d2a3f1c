"""Running a chain of row-wise steps batch by batch, in flat memory, with the same operators."""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from oddflow.engine import parallel
from oddflow.engine.checking.plan import Plan, PlannedStep, Scope, Source
from oddflow.engine.context import Context
from oddflow.engine.errors import Problem, StepPath, counted
from oddflow.engine.model import Model
from oddflow.engine.ports import Value
from oddflow.engine.running.cache import StepResult
from oddflow.engine.running.events import Finished, Remarked, Started, Streamed
from oddflow.engine.table import Table

if TYPE_CHECKING:
    from oddflow.engine.running.runner import Runner

Chain = list[PlannedStep]
"""A source, then everything downstream of it."""

_TALLY = re.compile(r"(\d[\d,]*) (\w+?)s?\b(.*)", re.DOTALL)
_MOST_REMARKS = 100


@runtime_checkable
class BatchSource(Protocol):
    def batches(self, ctx: Context) -> Iterator[Table]:
        """The table at `exa` in pieces that all have one schema."""


@runtime_checkable
class BatchSink(Protocol):
    def sink(self, ctx: Context) -> AbstractContextManager[Callable[[Table], None]]:
        """Takes `exa` piece by piece, and keeps the result only if all goes well."""


def chains(steps: Sequence[PlannedStep], kept: Collection[Source]) -> list[Chain]:
    """The chains that can run in batches: they end in a writer, and nothing needs them whole."""
    found: list[Chain] = []
    outward = [step.name for step in steps if step.reaches_outside]
    for start in steps:
        if isinstance(start.operator, BatchSource):
            chain = {start.name: start}
            for step in steps:
                if any(source.step in chain for source in step.sources.values()):
                    chain[step.name] = step
            rest = list(chain.values())[1:]
            if (
                any(isinstance(step.operator, BatchSink) for step in rest)
                and all(_takes_batches(step, chain) for step in rest)
                # Chains run last, so a later step could miss rows in a database, or be locked out.
                and not any(name in chain for name in outward[:-1])
                and not any(source.step in chain for source in kept)
                and not any(step.name in chain for earlier in found for step in earlier)
            ):
                found.append(list(chain.values()))
    return found


def _takes_batches(step: PlannedStep, chain: Collection[str]) -> bool:
    assert step.operator
    from_chain = [port for port, source in step.sources.items() if source.step in chain]
    by_row = step.operator.row_wise or isinstance(step.operator, BatchSink)
    return by_row and from_chain == ["exa"]


def models_allow(chain: Chain, values: Mapping[Source, Value]) -> bool:
    """A model with a rolling window in its preparation needs the whole table."""
    arriving = (values.get(source) for step in chain for source in step.sources.values())
    return all(value.row_wise for value in arriving if isinstance(value, Model))


def stream(runner: "Runner", plan: Plan, chain: Chain, values: Mapping[Source, Value]) -> None:
    start, *rest = chain
    assert isinstance(start.operator, BatchSource)
    sinks = [step for step in rest if isinstance(step.operator, BatchSink)]
    names = {step.name for step in chain}
    wanted = {step.sources["exa"] for step in sinks}
    wanted |= {source for source in plan.outputs.values() if source.step in names}
    sources = {source for step in rest for source in step.sources.values()}
    fixed = {source: value for source, value in values.items() if source in sources}
    work = _BatchWork(plan.scope, Source(start.name, "exa"), rest, fixed, wanted)
    remarks = _Remarks()
    began = time.perf_counter()
    runner.listener(Started(start.path))
    with ExitStack() as stack:
        writers = {}
        for step in sinks:
            assert isinstance(step.operator, BatchSink)
            ctx = stack.enter_context(runner.attending(plan, step))
            writers[step.name] = stack.enter_context(step.operator.sink(ctx))
        batches = start.operator.batches(stack.enter_context(runner.attending(plan, start)))
        spread = runner.cluster.map if runner.cluster else parallel.ahead
        for tables, problems in spread(work, batches):
            remarks.add(problems)
            for step in sinks:
                with runner.attending(plan, step):
                    writers[step.name](tables[step.sources["exa"]])
            for source, table in tables.items():
                runner.listener(Streamed((*plan.scope.path, source.step), source.port, table))
    for problem in remarks.merged():
        runner.listener(Remarked(problem.step, problem))
    for step in chain:
        seconds = time.perf_counter() - began if step is start else 0
        runner.listener(Finished(step.path, step.key, StepResult({}, seconds), cached=False))


@dataclass(frozen=True)
class _BatchWork:
    """Takes one batch through the steps between source and sinks, here or on a cluster."""

    scope: Scope
    entry: Source
    steps: Sequence[PlannedStep]
    fixed: Mapping[Source, Value]
    wanted: Collection[Source]

    def __call__(self, batch: Table) -> tuple[dict[Source, Table], list[Problem]]:
        values = {**self.fixed, self.entry: batch}
        problems: list[Problem] = []
        for step in self.steps:
            inputs = {port: values[source] for port, source in step.sources.items()}
            is_sink = isinstance(step.operator, BatchSink)
            made = inputs if is_sink else self._execute(step, inputs, problems)
            values |= {Source(step.name, port): value for port, value in made.items()}
        tables = {s: v for s, v in values.items() if s in self.wanted and isinstance(v, Table)}
        return tables, problems

    def _execute(
        self, step: PlannedStep, inputs: Mapping[str, Value], problems: list[Problem]
    ) -> Mapping[str, Value]:
        assert step.operator
        ctx = self.scope.context(on_problem=step.hearing(problems.append))
        with step.blamed(), parallel.working():
            outputs: dict[str, Value] = step.operator.execute(ctx, inputs)._asdict()
        return outputs


class _Remarks:
    """Says each thing once. Notices that start with a count, "3 rows with ...", are added up."""

    def __init__(self) -> None:
        self._first: dict[tuple[StepPath, str, str], Problem] = {}
        self._totals: Counter[tuple[StepPath, str, str]] = Counter()

    def add(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            tally = _TALLY.fullmatch(problem.message)
            key = (
                (problem.step, tally[2], tally[3]) if tally else (problem.step, "", problem.message)
            )
            if tally or len(self._first) < _MOST_REMARKS:
                self._first.setdefault(key, problem)
                self._totals[key] += int(tally[1].replace(",", "")) if tally else 0

    def merged(self) -> Iterator[Problem]:
        for key, problem in self._first.items():
            _, noun, rest = key
            message = counted(self._totals[key], noun) + rest if noun else rest
            yield replace(problem, message=message)
