"""A step's operator and ports as far as its text tells them, without checking the process."""

from oddflow.engine import registry
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import PORT_TYPES, Port, Ports
from oddflow.engine.process.document import Process, Step
from oddflow.engine.table import Table
from oddflow.engine.wiring import implied_ports


def known_operator(key: object) -> type[Operator] | None:
    try:
        return registry.operator_class(str(key))
    except OddflowError:
        return None


def ports_of(step: Step, process: Process) -> Ports:
    operator = known_operator(step.op)
    declared = operator.declared_ports() if operator else Ports({}, {})
    if declared.inputs or declared.outputs:
        return declared
    implied, body = implied_ports(step, process), step.body or Process()
    inputs = {name: Port(name, PORT_TYPES.get(kind, Table)) for name, kind in body.inputs.items()}
    outputs = {name: Port(name, Table) for name in body.outputs}
    return Ports({**implied.inputs, **inputs}, {**outputs, **implied.outputs})
