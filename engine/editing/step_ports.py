"""A step's operator and ports as far as its text tells them, without checking the process."""

from oddflow.engine import registry
from oddflow.engine.checking.wiring import implied_ports
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import PORT_TYPES, Port, Ports
from oddflow.engine.process.document import Process, Step
from oddflow.engine.table import Table


def known_operator(key: object) -> type[Operator] | None:
    try:
        return registry.operator_class(str(key))
    except OddflowError:
        return None


def declared_ports(key: object) -> Ports:
    """None at all for an unknown operator, or for one whose ports are those of its body."""
    operator = known_operator(key)
    return operator.declared_ports() if operator else Ports({}, {})


def ports_of(step: Step, process: Process) -> Ports:
    declared = declared_ports(step.op)
    if declared.inputs or declared.outputs:
        return declared.taking(step.wires)
    implied, body = implied_ports(step, process), step.body or Process()
    inputs = {name: Port(name, PORT_TYPES.get(kind, Table)) for name, kind in body.inputs.items()}
    outputs = {name: Port(name, Table) for name in body.outputs}
    return Ports({**implied.inputs, **inputs}, {**outputs, **implied.outputs})
