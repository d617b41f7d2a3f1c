"""Which steps can run in batches, and what an operator offers so that it can."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from oddflow.engine.checking.plan import PlannedStep, Source
from oddflow.engine.context import Context
from oddflow.engine.model import Model
from oddflow.engine.ports import Value
from oddflow.engine.table import Table


@runtime_checkable
class BatchSource(Protocol):
    def batches(self, ctx: Context) -> Iterator[Table]:
        """The table at `exa` in pieces that all have one schema; at least one."""


@runtime_checkable
class BatchSink(Protocol):
    def sink(self, ctx: Context) -> AbstractContextManager[Callable[[Table], None]]:
        """Takes `exa` piece by piece, and keeps the result only if all goes well."""


@runtime_checkable
class PartedSource(BatchSource, Protocol):
    """A source whose files a cluster's workers can read for themselves."""

    def parts(self, ctx: Context) -> Sequence["PartedSource"]:
        """A source for each of its files, in order."""

    def layout(self, ctx: Context) -> object:
        """Equal for parts that, each read alone, give the rows that they give together."""


@runtime_checkable
class PartedSink(Protocol):
    """A sink whose output a cluster's workers can write piece by piece."""

    @property
    def takes_pieces(self) -> bool: ...

    def joining(self, ctx: Context) -> AbstractContextManager[Path]:
        """Gives a new folder for the pieces. If all goes well, they become the output."""

    def piece(
        self, ctx: Context, folder: Path, number: int
    ) -> AbstractContextManager[Callable[[Table], None]]:
        """As `sink`, for one piece. It appears once it is whole, and may be written twice."""


@runtime_checkable
class BatchSummary(Protocol):
    """A step whose small result can be put together from each batch's part in it."""

    part: Callable[..., Any]
    """As `run`, for one batch. What it gives may travel back from a cluster."""
    merged: Callable[[Any, Any], Any]
    """An earlier part and the next, as one."""
    whole: Callable[..., Any]
    """From the context, all parts merged and the inputs besides `exa`: what `run` gives."""


class Chain(NamedTuple):
    steps: list[PlannedStep]
    """A source, then every step that its batches reach."""
    after: list[PlannedStep]
    """Those that wait for its summaries."""

    def models_allow(self, values: Mapping[Source, Value]) -> bool:
        return all(model.streams for model in self._models(values))

    def is_row_wise(self, values: Mapping[Source, Value]) -> bool:
        """If not, a batch needs what the one before left in memory, so they go one at a time."""
        return all(model.row_wise for model in self._models(values))

    def _models(self, values: Mapping[Source, Value]) -> list[Model]:
        arriving = (values.get(source) for step in self.steps for source in step.sources.values())
        return [value for value in arriving if isinstance(value, Model)]


def find_chains(
    steps: Sequence[PlannedStep], kept: Collection[Source], outputs: Collection[Source]
) -> list[Chain]:
    """The chains that can run in batches: they end in a writer, a summary or one of the
    `outputs` that a model has scored, and nothing needs their tables whole."""
    found: list[Chain] = []
    used = {*outputs, *(source for step in steps for source in step.sources.values())}
    outward = [step.name for step in steps if step.reaches_outside]
    for start in steps:
        if isinstance(start.operator, BatchSource):
            chain = _chain_from(start, steps)
            rest, flowing = chain.steps[1:], _flowing(chain.steps)
            late = {step.name for step in (*chain.steps, *chain.after)}
            ends = any(
                isinstance(step.operator, BatchSink | BatchSummary) and not keeps_rows(step)
                for step in rest
            )
            scores = any(step.operator and step.operator.applies_model for step in rest)
            shown = [source.port for source in outputs if source.step in flowing]
            if (
                (ends or (scores and shown and "mod" not in shown))
                and all(_takes_batches(step, flowing) for step in rest)
                # Chains run last, so a later step could miss rows in a database, or be locked out.
                and late.isdisjoint(outward[:-1])
                and not any(source.step in flowing for source in kept)
                and not any(keeps_rows(step) and Source(step.name, "exa") in used for step in rest)
                and _independent([*found, chain])
            ):
                found.append(chain)
    return found


def _chain_from(start: PlannedStep, steps: Sequence[PlannedStep]) -> Chain:
    chain = Chain([start], [])
    flowing, reached = {start.name}, {start.name}
    for step in steps:
        feeders = {source.step for source in step.sources.values()}
        if feeders & reached:
            (chain.steps if feeders & flowing else chain.after).append(step)
            reached.add(step.name)
            flowing |= _flowing([step]) if feeders & flowing else set()
    return chain


def _flowing(steps: Sequence[PlannedStep]) -> set[str]:
    """Those whose outputs come in batches."""
    return {step.name for step in steps if not isinstance(step.operator, BatchSummary)}


def _takes_batches(step: PlannedStep, flowing: Collection[str]) -> bool:
    assert step.operator
    in_batches = [port for port, source in step.sources.items() if source.step in flowing]
    by_row = step.operator.row_wise or isinstance(step.operator, BatchSink | BatchSummary)
    return by_row and in_batches == ["exa"]


def keeps_rows(step: PlannedStep) -> bool:
    """Whether it is a summary that hands on its input, which it cannot do in a stream."""
    return getattr(step.operator, "keeps_rows", False)


def _independent(chains: Sequence[Chain]) -> bool:
    """No step is in two of them, and none needs what comes only once a stream has ended."""
    steps = [step for chain in chains for step in chain.steps]
    names = {step.name for step in steps}
    ended = names - _flowing(steps) | {step.name for chain in chains for step in chain.after}
    needed = {source.step for step in steps for source in step.sources.values()}
    return len(names) == len(steps) and ended.isdisjoint(needed)
