"""Putting a threshold that was chosen on the histogram into the process."""

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.editing import edit as edits
from oddflow.engine.editing import placement
from oddflow.engine.editing.step_ports import known_operator
from oddflow.engine.errors import StepPath
from oddflow.engine.model import AnomalyModel
from oddflow.gui.state.document import Document
from oddflow.operators.evaluate.generate_outlier_flag import GenerateOutlierFlag

_USING_FLAGS = ("data", "evaluate", "models")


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
    planned = document.plan.find(step)
    assert planned is not None
    models = (
        p for p in planned.ports.outputs if isinstance(document.result(step, p), AnomalyModel)
    )
    if output := next(models, None):
        wires["mod"] = f"{name}.{output}"
    # A process that is laid out automatically stays so.
    place, moves = placement.after(planned.process, name) if planned.process.layout else (None, {})
    text = edits.move_steps(document.text, tuple(at), moves) if moves else document.text
    text, added = edits.add_step(text, tuple(at), GenerateOutlierFlag.key, place, manual, wires)
    text = _rerouted(text, planned, wires, added)
    document.edit("Add Generate Outlier Flag", text)
    return (*at, added)


def made_at(document: Document, step: StepPath, port: str) -> tuple[StepPath, str]:
    """Where a table comes from, past the steps that only hand it on, as those that write do."""
    planned = document.plan.find(step)
    if planned and (source := planned.sources.get("exa")):
        earlier = (*step[:-1], source.step), source.port
        table = document.result(step, port)
        if table is not None and table is document.result(*earlier):
            return made_at(document, *earlier)
    return step, port


def is_flag_step(document: Document, step: StepPath) -> bool:
    planned = document.plan.find(step)
    return planned is not None and planned.operator_class is GenerateOutlierFlag


def _flag_step_behind(document: Document, step: StepPath) -> StepPath | None:
    """`step` itself, or the one that made the model which `step` applies."""
    while not is_flag_step(document, step):
        planned = document.plan.find(step)
        passes_model = (
            planned and planned.operator_class and planned.operator_class.family == "models"
        )
        source = planned.sources.get("mod") if planned and passes_model else None
        if source is None:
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
