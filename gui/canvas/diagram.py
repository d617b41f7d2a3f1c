"""What the canvas shows of one process or body, and which wires would be legal. Free of Qt."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from oddflow.engine.checking.composite import Composite
from oddflow.engine.checking.plan import Plan, PlannedStep, Source
from oddflow.engine.editing import placement
from oddflow.engine.editing.step_ports import ports_of
from oddflow.engine.errors import StepPath
from oddflow.engine.ports import Port, Ports, Spec, type_of
from oddflow.engine.process.document import INPUTS, UNSUPPORTED, Process
from oddflow.gui.canvas.captions import caption
from oddflow.gui.state.grids import tried_values


class Socket(NamedTuple):
    """One port of one box."""

    box: str
    port: str
    is_output: bool

    def __str__(self) -> str:
        return f"{self.box}.{self.port}"


class Wire(NamedTuple):
    source: Socket
    target: Socket

    @classmethod
    def between(cls, one: Socket, other: Socket) -> "Wire":
        return cls(one, other) if one.is_output else cls(other, one)


@dataclass(frozen=True)
class Box:
    """A step, or under the name `INPUTS`, the inputs of the process."""

    name: str
    title: str
    ports: Ports
    family: str = "flow"
    summary: str = ""
    caption: tuple[str, ...] = ()
    """A line or two to go beneath its name."""
    marks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names under which its output ports are outputs of the process."""
    bypassed: bool = False
    placeholder: str = ""
    """Why it cannot run at all, if its operator is unknown."""
    has_body: bool = False
    file: Path | None = None
    """The process that it runs, if that is in another file."""

    def sockets(self, outputs: bool) -> list[Socket]:
        ports = self.ports.outputs if outputs else self.ports.inputs
        return [Socket(self.name, port, outputs) for port in ports]


class Diagram:
    def __init__(self, top: Plan, at: StepPath) -> None:
        """Shows as deep into `at` as still exists."""
        self._top, self.plan, self.at = top, top, StepPath()
        for name in at:
            step = self.plan.steps.get(name)
            if step is None or not _holds_body(step):
                break
            self.plan = step.body or Plan(Process(), self.plan.scope)
            self.at = step.path
        self.process = self.plan.process
        self.positions = placement.positions(self.process)
        self.notes = placement.note_areas(self.process)
        self.boxes = {box.name: box for box in self._boxes()}
        written = (
            Wire(Socket(*Source.of(source), True), Socket(step.name, port, False))
            for step in self.process.steps.values()
            for port, source in step.wires.items()
        )
        self.wires = {wire.target: wire for wire in written if all(map(self._exists, wire))}

    def path(self, name: str) -> StepPath:
        return (*self.at, name)

    def port(self, socket: Socket) -> Port:
        ports = self.boxes[socket.box].ports
        return (ports.outputs if socket.is_output else ports.inputs)[socket.port]

    def spec(self, socket: Socket) -> Spec | None:
        """What checking knows of the value at `socket`."""
        if socket.box == INPUTS:
            return self.plan.inputs[socket.port]
        step = self.plan.steps[socket.box]
        return (step.outputs if socket.is_output else step.inputs).get(socket.port)

    def refusals(self, start: Socket) -> dict[Socket, str]:
        """For each socket, why a wire from `start` cannot end there; empty where it can."""
        behind = self._reached(start.box, upstream=start.is_output)

        def refusal(end: Socket) -> str:
            source, target = Wire.between(start, end)
            if end.is_output == start.is_output:
                return "A wire joins an output to an input."
            if end.box == start.box:
                return "A step cannot feed itself."
            if end.box in behind:
                return f'That would make a cycle: "{target.box}" already feeds "{source.box}".'
            guessed = self.boxes[source.box].placeholder or self.boxes[target.box].placeholder
            given, taken = self.port(source).type, self.port(target)
            return (
                ""
                if guessed or taken.accepts(given)
                else "The " + taken.refusal(given).replace("`", "")
            )

        ends = (s for box in self.boxes.values() for side in (0, 1) for s in box.sockets(side > 0))
        return {end: refusal(end) for end in ends}

    def _reached(self, name: str, upstream: bool) -> set[str]:
        neighbours: dict[str, list[str]] = {}
        for source, target in self.wires.values():
            near, far = (target, source) if upstream else (source, target)
            neighbours.setdefault(near.box, []).append(far.box)
        reached: set[str] = set()
        waiting = [name]
        while waiting:
            fresh = set(neighbours.get(waiting.pop(), ())) - reached
            reached |= fresh
            waiting += fresh
        return reached

    def _exists(self, socket: Socket) -> bool:
        box = self.boxes.get(socket.box)
        return box is not None and socket in box.sockets(socket.is_output)

    def _boxes(self) -> Iterator[Box]:
        marks: dict[str, dict[str, tuple[str, ...]]] = {}
        for name, wire in self.process.outputs.items():
            step, port = Source.of(wire)
            of_step = marks.setdefault(step, {})
            of_step[port] = (*of_step.get(port, ()), name)
        if self.plan.inputs:
            ports = {name: Port(name, type_of(spec)) for name, spec in self.plan.inputs.items()}
            title = f'What enters "{self.at[-1]}"' if self.at else "What the caller gives"
            yield Box(
                INPUTS, title, Ports({}, ports), caption=(title,), marks=marks.get(INPUTS, {})
            )
        for name in self.process.steps:
            planned = self.plan.steps[name]
            box, tried = _box(planned), tried_values(self._top, planned)
            lines = (box.title,) if box.placeholder else caption(planned, tried)
            yield replace(box, caption=lines, marks=marks.get(name, {}))


def _holds_body(planned: PlannedStep) -> bool:
    operator = planned.operator_class
    if operator is None:
        return planned.step.body is not None
    return issubclass(operator, Composite) and operator.new_body is not None


def _box(planned: PlannedStep) -> Box:
    step, operator = planned.step, planned.operator_class
    box = Box(
        step.name, step.op, planned.ports, bypassed=step.bypass, has_body=_holds_body(planned)
    )
    if operator is None and step.op == UNSUPPORTED:
        original, reason = (str(step.parameters.get(key, "")) for key in ("original", "reason"))
        return replace(box, title=original, summary=reason, placeholder="Not supported")
    if operator is None:
        return replace(box, placeholder="Unknown operator")
    ports = planned.ports if planned.operator else ports_of(step, planned.process)
    # A model's exact kind often follows from the parameters, or from what is wired in.
    exact = {name: type_of(spec) for name, spec in planned.outputs.items()}
    outputs = {
        name: replace(port, type=exact[name])
        if issubclass(exact.get(name, object), port.type)
        else port
        for name, port in ports.outputs.items()
    }
    files = [*planned.reads, *planned.writes]
    return replace(
        box,
        title=operator.title,
        ports=Ports(ports.inputs, outputs),
        family=operator.family,
        summary=operator.summary(),
        file=files[0] if files and issubclass(operator, Composite) else None,
    )
