"""Which result is on show: that of the selected step, and after Run, what the process is for."""

from collections.abc import Iterator

from oddflow.engine.checking.plan import Source
from oddflow.engine.errors import StepPath
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.gui.state.document import Document

Place = tuple[StepPath, str]


def main_result(document: Document) -> Place | None:
    """The first of the process's outputs that is a table. Without one, the last table made,
    by choice one of new rows that a model has scored, or else one that has scores."""
    plan = document.plan

    def tables(sources: list[Source]) -> Iterator[tuple[Place, Table]]:
        for step, port in sources:
            value = document.result((step,), port)
            if isinstance(value, Table) and document.status((step,)).state == "done":
                yield ((step,), port), value

    def merit(found: tuple[Place, Table]) -> tuple[bool, bool]:
        table = found[1]
        return bool(table.origin and table.origin.is_new), table.schema.is_scored

    ports = [Source(s.name, port) for s in reversed(plan.steps.values()) for port in s.outputs]
    named = next(tables(list(plan.outputs.values())), None)
    best = named or max(tables(ports), key=merit, default=None)
    return best[0] if best else None


def table_to_compare_on(document: Document, selected: list[StepPath]) -> Place | None:
    """That of the selected step, if it has no scores yet, or else the first that is read."""
    steps = [*filter(None, map(document.plan.find, selected)), *document.plan.steps.values()]
    for step in steps:
        schema = step.outputs.get("exa")
        if isinstance(schema, Schema) and not schema.is_scored and not step.step.bypass:
            return step.path, "exa"
    return None
