"""Finding the steps that read rows for a model, so that they read them as it knows them.

Today's file may not show how to read 02/04/2026, 1,234 or -999, but training settled it.
"""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple, Protocol, Self, runtime_checkable

from oddflow.engine import registry
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.process.document import Process, Step
from oddflow.engine.process.graph import feeders

GUIDE = "(model)"
"""The input that checking gives such a step. No wire can name it."""


@runtime_checkable
class Guided(Protocol):
    def reading_for(self, model: ModelSpec, alone: bool) -> Self:
        """A copy that reads as the model was trained. `alone` says that no other step sees it."""


class Guide(NamedTuple):
    wire: str
    """Where the model comes from."""
    alone: bool


def guides(process: Process) -> dict[str, Guide]:
    """By the name of the step that reads. A model cannot guide the reading of its own rows."""
    found: dict[str, Guide] = {}
    graph = feeders(process)
    wires = (wire for step in process.steps.values() for wire in step.wires.values())
    readers = Counter([*wires, *process.outputs.values()])
    for step in process.steps.values():
        operator, model = _operator(step), step.wires.get("mod")
        if not (operator and operator.applies_model and model and not step.bypass):
            continue
        source, maker = _source_of(process, step), model.partition(".")[0]
        if source and source not in found and source not in _upstream(graph, maker):
            wire = f"{source}.exa"
            found[source] = Guide(model, step.wires["exa"] == wire and readers[wire] == 1)
            graph[source] |= {maker} & graph.keys()
    return found


def _source_of(process: Process, step: Step) -> str | None:
    """The step that reads the rows at `exa`, if their values arrive as they were read."""
    for _ in process.steps:  # no longer, should the wires form a cycle
        earlier = process.steps.get(step.wires.get("exa", "").partition(".")[0])
        if earlier is None or (operator := _operator(earlier)) is None:
            return None
        if issubclass(operator, Guided):
            return earlier.name
        if not (operator.keeps_values or earlier.bypass):
            return None
        step = earlier
    return None


def _upstream(graph: dict[str, set[str]], name: str) -> list[str]:
    found = [name]
    for step in found:
        found += graph.get(step, set()).difference(found)
    return found


def _operator(step: Step) -> type[Operator] | None:
    with suppress(OddflowError):
        return registry.operator_class(step.op)
    return None
