"""A stream whose parts a cluster's workers read, score and write for themselves.

No rows pass through this process, so it sets no ceiling. The workers first look at every part. If
one cannot be seen from there, or would be read otherwise alone than in company, nothing has been
done yet, and the rows travel from here instead.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Problem
from oddflow.engine.running.batch_work import BatchResult, BatchWork
from oddflow.engine.running.chains import PartedSink, PartedSource

if TYPE_CHECKING:
    from oddflow.engine.running.runner import Runner


class _RowsMustTravel(Exception):
    """For this reason."""


def stream_on_workers(
    runner: "Runner", plan: Plan, work: BatchWork, take: Callable[[BatchResult], None]
) -> bool:
    """False if the stream is not of that kind, and is still to do."""
    if not (runner.cluster and isinstance(work.reader, PartedSource)):
        return False
    with runner.attending(plan, work.start) as reading:
        said: list[Problem] = []
        parts = work.reader.parts(plan.scope.context(on_problem=said.append))
        if len(parts) < 2:
            return False
        try:
            with ExitStack() as stack:
                folders = {}
                for step in work.sinks:
                    ctx = stack.enter_context(runner.attending(plan, step))
                    folders[step.name] = stack.enter_context(_parted(step).joining(ctx))
                # A worker has another working directory.
                scope = replace(work.scope, folder=work.scope.folder.absolute())
                job = _PartWork(replace(work, scope=scope), folders)
                _require_alike(list(runner.cluster.map(job.layout, parts)))
                for done, batches in enumerate(runner.cluster.map(job, enumerate(parts)), 1):
                    for batch in batches:
                        take(batch)
                    reading.progress(done / len(parts))
        except _RowsMustTravel as reason:
            reading.notice(f"all rows pass through this machine, which is slower: {reason}")
            return False
        for problem in said:
            reading.report(problem)
    return True


def _parted(step: PlannedStep) -> PartedSink:
    if isinstance(step.operator, PartedSink) and step.operator.takes_pieces:
        return step.operator
    raise _RowsMustTravel("workers can write only text files and folders of Parquet parts.")


def _require_alike(layouts: Sequence[object]) -> None:
    if None in layouts:
        raise _RowsMustTravel(
            "a worker cannot read some part by itself, or cannot reach the output's folder."
        )
    if any(layout != layouts[0] for layout in layouts):
        raise _RowsMustTravel("the parts differ in their columns, types or formats.")


@dataclass(frozen=True)
class _PartWork:
    """What a worker does with one part."""

    work: BatchWork
    folders: dict[str, Path]
    """Where each sink's pieces go. Their names are new, so only shared storage has them."""

    def layout(self, part: PartedSource) -> object:
        if not all(folder.is_dir() for folder in self.folders.values()):
            return None
        try:
            return part.layout(self.work.scope.context(on_problem=lambda _: None))
        except OddflowError:
            return None  # if the part is at fault, reading it with the others will say so

    def __call__(self, numbered: tuple[int, PartedSource]) -> list[BatchResult]:
        number, part = numbered
        results = [BatchResult([], {}, [], {})]

        with ExitStack() as stack:

            def attending(step: PlannedStep) -> Context:
                stack.enter_context(step.blamed())
                return self.work.scope.context(on_problem=step.hearing(results[0].problems.append))

            writers = {}
            for step in self.work.sinks:
                piece = _parted(step).piece(attending(step), self.folders[step.name], number)
                writers[step.name] = stack.enter_context(piece)
            for tables, result in map(self.work, part.batches(attending(self.work.start))):
                for step in self.work.sinks:
                    with step.blamed():
                        writers[step.name](tables[step.name])
                results.append(result)
        return results
