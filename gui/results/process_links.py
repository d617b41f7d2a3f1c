"""What the views need from the process around a result, and what they change in it."""

from collections.abc import Iterator

from oddflow.engine.errors import StepPath
from oddflow.engine.model import AnomalyModel
from oddflow.engine.plan import PlannedStep
from oddflow.engine.process import edit as edits
from oddflow.engine.process.layout import (
    BOX_WIDTH,
    COLUMN_PITCH,
    Area,
    box_height,
    cleared,
    positions,
)
from oddflow.engine.process.step_ports import known_operator
from oddflow.gui.document import Document
from oddflow.operators.evaluate.flag_models import FlagModel
from oddflow.operators.evaluate.generate_outlier_flag import GenerateOutlierFlag

_USING_FLAGS = ("data", "evaluate", "models")


def models_behind(document: Document, step: StepPath) -> list[AnomalyModel]:
    """The anomaly models at `step` and upstream of it, nearest first."""
    paths, models = [step], list[AnomalyModel]()
    for path in paths:
        models += (model for _, model in _models_at(document, path))
        planned = document.plan.find(path)
        sources = planned.sources.values() if planned else ()
        paths += [p for s in sources if (p := (*path[:-1], s.step)) not in paths]
    return models


def threshold_at(document: Document, step: StepPath) -> float | None:
    models = (model for _, model in _models_at(document, step))
    return next((model.threshold for model in models if isinstance(model, FlagModel)), None)


def is_flag_step(document: Document, step: StepPath) -> bool:
    planned = document.plan.find(step)
    return planned is not None and planned.operator_class is GenerateOutlierFlag


def set_threshold(document: Document, step: StepPath, port: str, threshold: float) -> StepPath:
    """Put `threshold` in the step that flags these rows, or else in a new one, as one edit.

    Returns the step whose table will show the flags."""
    manual = {"method": "manual", "manual_threshold": threshold}
    if flagging := _flag_step_behind(document, step):
        applying = {parameter.name for parameter in GenerateOutlierFlag.applicable(manual)}
        idle = dict.fromkeys(GenerateOutlierFlag.parameters().keys() - applying)
        document.edit("Set threshold", edits.set_parameters(document.text, flagging, idle | manual))
        return step
    *at, name = step
    wires = {"exa": f"{name}.{port}"}
    if output := next((output for output, _ in _models_at(document, step)), None):
        wires["mod"] = f"{name}.{output}"
    planned = document.plan.find(step)
    assert planned is not None
    placed = positions(planned.process)
    size = BOX_WIDTH, box_height(len(GenerateOutlierFlag.declared_ports().inputs))
    beside = Area(placed[name][0] + COLUMN_PITCH, placed[name][1], *size)
    x, y, *_ = cleared(beside, (Area(*corner, *size) for corner in placed.values()))
    text, added = edits.add_step(
        document.text, tuple(at), GenerateOutlierFlag.key, (x, y), manual, wires
    )
    text = _rerouted(text, planned, wires, added)
    document.edit("Add Generate Outlier Flag", text)
    return (*at, added)


def _flag_step_behind(document: Document, step: StepPath) -> StepPath | None:
    """`step` itself, or the one that made the model which `step` applies."""
    while not is_flag_step(document, step):
        planned = document.plan.find(step)
        source = planned.sources.get("mod") if planned else None
        if source is None or threshold_at(document, step) is None:
            return None
        step = (*step[:-1], source.step)
    return step


def _rerouted(text: str, scoring: PlannedStep, wires: dict[str, str], flag: str) -> str:
    """What stores, applies, writes or reports the scores gets the threshold too."""
    at, process = scoring.path[:-1], scoring.process
    moved = {source: f"{flag}.{port}" for port, source in wires.items()}
    for step in process.steps.values():
        operator = known_operator(step.op)
        if operator and operator.family in _USING_FLAGS and operator is not GenerateOutlierFlag:
            changes = {port: moved[wire] for port, wire in step.wires.items() if wire in moved}
            text = edits.rewire(text, (*at, step.name), changes) if changes else text
    for name, wire in process.outputs.items():
        if wire in moved:
            text = edits.set_output(text, at, name, moved[wire])
    return text


def _models_at(document: Document, step: StepPath) -> Iterator[tuple[str, AnomalyModel]]:
    planned = document.plan.find(step)
    for port in planned.ports.outputs if planned else ():
        if isinstance(value := document.result(step, port), AnomalyModel):
            yield port, value
