"""Taking one batch through the steps between a stream's source and its sinks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.checking.plan import Plan, PlannedStep, Scope, Source
from oddflow.engine.errors import Problem
from oddflow.engine.points import Ints
from oddflow.engine.ports import Value, spec_of
from oddflow.engine.running.chains import BatchSink, BatchSource, BatchSummary, Chain
from oddflow.engine.running.events import Streamed
from oddflow.engine.scorer import Counts
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey

if TYPE_CHECKING:
    from oddflow.engine.running.runner import Runner


class BatchResult(NamedTuple):
    """What the run keeps of a batch. It is small, as it may travel back from a cluster."""

    passed: list[Streamed]
    parts: dict[str, Any]
    """By the name of each summary."""
    problems: list[Problem]
    surveys: dict[str, Survey]
    """By the name of each step that scored the rows."""


@dataclass(frozen=True)
class BatchWork:
    """Call it with a batch, here or on a cluster."""

    scope: Scope
    start: PlannedStep
    reader: BatchSource
    steps: Sequence[PlannedStep]
    fixed: Mapping[Source, Value]
    watched: Sequence[Source]
    """The tables that the listener hears of."""
    surveys: bool
    highlights: Callable[[Table], Ints] | None
    lasting: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, runner: "Runner", plan: Plan, chain: Chain, values: Mapping[Source, Value]) -> Self:
        start, *rest = chain.steps
        reader = start.guided({port: values[source] for port, source in start.sources.items()})
        assert isinstance(reader, BatchSource)
        written = [step.sources["exa"] for step in rest if isinstance(step.operator, BatchSink)]
        leaving = dict.fromkeys([*written, *plan.outputs.values()])
        watched = [source for step in chain.steps for source in leaving if source.step == step.name]
        sources = {source for step in rest for source in step.sources.values()}
        fixed = {source: value for source, value in values.items() if source in sources}
        return cls(
            plan.scope, start, reader, rest, fixed, watched, runner.surveys, runner.highlights
        )

    @property
    def sinks(self) -> list[PlannedStep]:
        return [step for step in self.steps if isinstance(step.operator, BatchSink)]

    def __call__(self, batch: Table) -> tuple[dict[str, Table], BatchResult]:
        """The table for each sink, by its name, and all else that the batch gave."""
        values = {**self.fixed, Source(self.start.name, "exa"): batch}
        tables: dict[str, Table] = {}
        result = BatchResult([], {}, [], {})
        for step in self.steps:
            made = inputs = {port: values[source] for port, source in step.sources.items()}
            hear = step.hearing(result.problems.append)
            lasting = self.lasting.setdefault(step.name, {})
            tell = partial(result.surveys.__setitem__, step.name) if self.surveys else None
            ctx = self.scope.context(on_problem=hear, on_survey=tell, lasting=lasting)
            with step.blamed(), parallel.working():
                if isinstance(step.operator, BatchSummary):
                    step.operator.check(ctx, {port: spec_of(v) for port, v in inputs.items()})
                    result.parts[step.name] = step.operator.part(ctx, **inputs_of(step, values))
                    continue
                if isinstance(step.operator, BatchSink):
                    tables[step.name] = inputs_of(step, values)[
                        "exa"
                    ].without_model()  # which need not travel back
                else:
                    made = step.execute(ctx, inputs)
            values |= {Source(step.name, port): value for port, value in made.items()}
        for source in self.watched:
            if isinstance(table := values.get(source), Table):
                result.passed.append(self._passed(source, table))
        return tables, result

    def _passed(self, source: Source, table: Table) -> Streamed:
        places = self.highlights(table) if self.highlights else np.empty(0, np.int64)
        few = table.take(places)
        few = few.with_origin(few.origin and few.origin.compacted())
        return Streamed((*self.scope.path, source.step), source.port, Counts.of(table), few, places)


def inputs_of(step: PlannedStep, values: Mapping[Source, Value]) -> dict[str, Any]:
    """For each input port; None where nothing is there."""
    wired = {port: values.get(source) for port, source in step.sources.items()}
    return dict.fromkeys(step.ports.inputs) | wired
