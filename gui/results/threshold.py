"""Putting a threshold that was chosen on the histogram into the process."""

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.editing import edit as edits
from oddflow.engine.editing import placement
from oddflow.engine.editing.step_ports import known_operator
from oddflow.engine.errors import StepPath
from oddflow.gui.results.origin import Origin, models_at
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
    if output := next((output for output, _ in models_at(document, step)), None):
        wires["mod"] = f"{name}.{output}"
    planned = document.plan.find(step)
    assert planned is not None
    x, y = placement.positions(planned.process)[name]
    beside = placement.free_place(planned.process, (x + placement.COLUMN_PITCH, y))
    text, added = edits.add_step(
        document.text, tuple(at), GenerateOutlierFlag.key, beside, manual, wires
    )
    text = _rerouted(text, planned, wires, added)
    document.edit("Add Generate Outlier Flag", text)
    return (*at, added)


def _flag_step_behind(document: Document, step: StepPath) -> StepPath | None:
    """`step` itself, or the one that made the model which `step` applies."""
    while not (origin := Origin.of(document, step)).is_flag_step:
        planned = document.plan.find(step)
        source = planned.sources.get("mod") if planned else None
        if source is None or origin.threshold is None:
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
