"""The steps behind a review: finding them in the process, or adding them."""

from typing import NamedTuple

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.editing import edit as edits
from oddflow.engine.editing import placement
from oddflow.engine.editing.step_ports import known_operator
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.model import AnomalyModel
from oddflow.engine.ports import Value
from oddflow.engine.process.document import loads
from oddflow.engine.process.variables import literal
from oddflow.engine.table import Table
from oddflow.gui.state.document import Document
from oddflow.operators.scoring.bare_threshold import BareThreshold

REVIEW, LEARN, FLAG = "review", "learn_from_verdicts", "generate_outlier_flag"
_PRESENTING = (
    "explain_outliers",
    "add_reasons",
    "add_expected_values",
    "write",
    "write_report",
    "write_database",
    "sort",
)
"""Their rows are best reviewed where they come from."""
_FOLLOWING = (*_PRESENTING, "apply_model", "store_model", "filter_examples", "group_incidents")
"""They should get the ranking that has learned. Evaluate keeps the detector's, and its label."""


class ReviewSteps(NamedTuple):
    review: PlannedStep
    learn: PlannedStep | None

    @property
    def last(self) -> StepPath:
        return (self.learn or self.review).path


def steps_at(document: Document, step: StepPath) -> ReviewSteps | None:
    """Those that end in `step`."""
    planned = document.plan.find(step)
    if planned and planned.step.op == LEARN and (review := _source(document, planned)):
        return ReviewSteps(review, planned) if review.step.op == REVIEW else None
    return ReviewSteps(planned, None) if planned and planned.step.op == REVIEW else None


def arriving(document: Document, step: PlannedStep, port: str) -> Value | None:
    source = step.sources.get(port)
    return document.result((source.step,), source.port) if source else None


def reviewing_step(document: Document, step: StepPath, port: str) -> StepPath:
    """The step whose table to review for the one at `port`. Adds what the process lacks."""
    planned = document.plan.find(step)
    if planned is None or len(step) > 1:
        raise OddflowError("rows inside a body cannot be reviewed. Review the result of its step.")
    earlier: PlannedStep | None = planned
    while earlier and earlier.step.op in (*_PRESENTING, FLAG):
        earlier = _source(document, earlier)
    if earlier and earlier.step.op == LEARN and steps_at(document, earlier.path):
        return earlier.path
    while planned.step.op in _PRESENTING and (source := _source(document, planned)):
        planned, port = source, planned.sources["exa"].port
    # A threshold is in the detector's units, so the learning comes after it.
    for op in (FLAG, REVIEW, LEARN):
        if following := _following(document, f"{planned.name}.{port}", op):
            planned, port = following, "exa"
    return planned.path if steps_at(document, planned.path) else _added(document, planned, port)


def _added(document: Document, planned: PlannedStep, port: str) -> StepPath:
    rows, model = f"{planned.name}.{port}", _model_behind(document, planned, port)
    text, last = _after(document, document.text, planned.name, REVIEW, {"exa": rows})
    moved = {rows: f"{last}.exa"}
    text = edits.set_parameters(text, (last,), {"path": literal(_file_name(document, last))})
    if model:
        wires = {"exa": f"{last}.exa", "mod": model, "past": f"{last}.past"}
        text, last = _after(document, text, last, LEARN, wires)
        moved = {rows: f"{last}.exa"}
        if model.partition(".")[0] == planned.name:
            moved[model] = f"{last}.mod"
    for other in planned.process.steps.values():
        changes = {name: moved[wire] for name, wire in other.wires.items() if wire in moved}
        if changes and other.op in _FOLLOWING and known_operator(other.op):
            text = edits.rewire(text, (other.name,), changes)
    for name, wire in planned.process.outputs.items():
        text = edits.set_output(text, (), name, moved[wire]) if wire in moved else text
    document.edit("Start review", text)
    return (last,)


def _after(
    document: Document, text: str, name: str, op: str, wires: dict[str, str]
) -> tuple[str, str]:
    process = loads(text, document.path)
    place, moves = placement.after(process, name) if process.layout else (None, {})
    text = edits.move_steps(text, (), moves) if moves else text
    return edits.add_step(text, (), op, place, {}, wires)


def _file_name(document: Document, step: str) -> str:
    """After the process, or after its data until it is saved, so that two never share a file."""
    data = (file for planned in document.plan.walk() for file in planned.reads)
    stem = (document.file or next(data, document.path)).stem
    return f"{stem}.{step.replace(REVIEW, 'verdicts')}.csv"


def _model_behind(document: Document, planned: PlannedStep, port: str) -> str | None:
    """The nearest output with the model that gave these scores."""
    table = document.result(planned.path, port)
    model = table.origin.model if isinstance(table, Table) and table.origin else None
    if model is None or isinstance(model, BareThreshold):
        return None
    for step in reversed(document.plan.upstream([planned.name])):
        for output in step.ports.outputs:
            value = document.result(step.path, output)
            if isinstance(value, AnomalyModel) and value.scores_like(model):
                return f"{step.name}.{output}"
    return None


def _source(document: Document, planned: PlannedStep) -> PlannedStep | None:
    source = planned.sources.get("exa")
    return document.plan.find((*planned.path[:-1], source.step)) if source else None


def _following(document: Document, wire: str, op: str) -> PlannedStep | None:
    steps = document.plan.steps.values()
    return next((s for s in steps if s.step.op == op and s.step.wires.get("exa") == wire), None)
