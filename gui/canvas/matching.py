"""Which ports of a new step to wire, when the user has only pointed at a port, a box or a wire."""

from collections.abc import Collection
from typing import NamedTuple

from oddflow.engine.checking.composite import Composite
from oddflow.engine.editing.step_ports import ports_of
from oddflow.engine.model import Model
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Port, Ports, PortType
from oddflow.engine.process.document import Process, Step
from oddflow.engine.table import Table
from oddflow.gui.canvas.diagram import Diagram, Socket


class Hookup(NamedTuple):
    """The wires into a step, and the one out of it."""

    inputs: dict[str, str]
    output: str = ""
    target: Socket | None = None


def new_ports(operator: type[Operator]) -> Ports:
    """Those that a step has when it is first added."""
    body = operator.new_body if issubclass(operator, Composite) else None
    inputs = body.get("inputs", {}) if body else {}
    return ports_of(Step("", operator.key, {}, {}, Process(inputs=inputs)), Process())


def hookup(
    diagram: Diagram, ports: Ports, source: Socket | None, target: Socket | None
) -> Hookup | None:
    """Wire a step to follow `source`, to feed `target`, or both. None if its ports do not fit."""
    inputs, output = {}, None
    if source:
        if (first := _input_for(ports.inputs.values(), diagram.port(source).type)) is None:
            return None
        # The model that a step needs is nearly always the one that comes with its table.
        models = [p for p in ports.inputs.values() if p != first and p.type is not Table]
        inputs = {first.name: str(source)} | _from_box(diagram, source.box, models, [source])
    if target:
        taken = diagram.port(target)
        fitting = [port for port in ports.outputs.values() if taken.accepts(port.type)]
        if not fitting:
            return None
        output = fitting[0]
    ordered = {name: inputs[name] for name in ports.inputs if name in inputs}
    return Hookup(ordered, output.name if output else "", target)


def following(diagram: Diagram, ports: Ports, box: str) -> Hookup:
    """Wire a step to take all that it needs, and can get, from `box`."""
    return Hookup(_from_box(diagram, box, ports.inputs.values(), []))


def _input_for(inputs: Collection[Port], given: PortType) -> Port | None:
    fitting = (port for port in inputs if port.accepts(given))
    # A plain table is no performance table, though checking would wait for the run to say so.
    sure = [port for port in fitting if given is not Table or port.type is Table]
    return min(sure, key=lambda port: port.optional, default=None)


def _from_box(
    diagram: Diagram, box: str, inputs: Collection[Port], used: list[Socket]
) -> dict[str, str]:
    wires: dict[str, str] = {}
    for source in diagram.boxes[box].sockets(outputs=True):
        # Without its optional model, a threshold could not be stored nor a report explain.
        wanted = (port for port in inputs if not port.optional or issubclass(port.type, Model))
        needed = [port for port in wanted if port.name not in wires]
        if source not in used and (port := _input_for(needed, diagram.port(source).type)):
            wires[port.name] = str(source)
    return {port.name: wires[port.name] for port in inputs if port.name in wires}
