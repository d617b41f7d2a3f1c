"""Checking wires: that they start somewhere, end at a port, and carry what it takes."""

from contextlib import suppress
from itertools import chain

from oddflow.engine.checking.guides import GUIDE, Guide
from oddflow.engine.checking.plan import Plan, PlannedStep, Source
from oddflow.engine.errors import Fix, Problem, Rewire, closest, suggest
from oddflow.engine.model import Model, ModelSpec
from oddflow.engine.ports import PORT_TYPES, Port, Ports, type_of
from oddflow.engine.process.document import INPUTS, Process, Step
from oddflow.engine.table import Table


class _Astray(Exception):
    """A wire that leads nowhere. It may say which source was meant."""

    def __init__(self, message: str, meant: Source | None = None) -> None:
        super().__init__(message)
        self.meant = meant


class Wiring:
    """Fills in the sources of a plan's steps as they are planned, in order."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.process = plan.process

    def follow(self, planned: PlannedStep) -> None:
        """Find where each wire comes from, and what it carries."""
        for port, wire in planned.step.wires.items():
            try:
                source = self._origin(wire)
            except _Astray as astray:
                fixes = [Rewire(f"Use {astray.meant}", {port: str(astray.meant)})]
                self._report(planned, port, str(astray), *(fixes if astray.meant else []))
                continue
            if source:
                planned.sources[port], planned.inputs[port] = source, self.plan.spec(source)

    def connect(self, planned: PlannedStep) -> None:
        """Hold the wires against the step's ports. A bad one gives way to an unknown input."""
        ports, wires = planned.ports.inputs, planned.step.wires
        excused = set()
        for name in [name for name in wires if name not in ports]:
            excused.add(self._report_unknown_port(planned, name))
            planned.inputs.pop(name, None)
        for name, port in ports.items():
            spec = planned.inputs.get(name)
            if spec is not None and not self._is_typed(planned, planned.sources[name]):
                planned.inputs[name] = port.unknown
            elif spec is not None and not port.accepts(type_of(spec)):
                other = self._fitting(port, Source.of(wires[name]).step)
                message = port.refusal(type_of(spec)) + (f" Did you mean {other}?" if other else "")
                fixes = [Rewire(f"Use {other}", {name: str(other)})] if other else []
                self._report(planned, name, message, *fixes)
                planned.inputs[name] = port.unknown
            elif spec is None and not port.optional:
                if name not in excused:
                    self._report_missing(planned, port)
                planned.inputs[name] = port.unknown

    def guide(self, planned: PlannedStep, guide: Guide) -> None:
        """Give a step that reads the model of its rows. The wire's own step reports its faults."""
        with suppress(_Astray):
            source = self._origin(guide.wire)
            if source and isinstance(spec := self.plan.spec(source), ModelSpec):
                planned.sources[GUIDE], planned.inputs[GUIDE] = source, spec
                planned.reads_alone = guide.alone

    def connect_outputs(self) -> None:
        for name, wire in self.process.outputs.items():
            try:
                if source := self._origin(wire):
                    self.plan.outputs[name] = source
                else:
                    self.complain(f'output "{name}": {_bypassed(wire)}', "outputs", name)
            except _Astray as astray:
                self.complain(f'output "{name}": {astray}', "outputs", name)

    def report_cycle(self, cycle: list[str]) -> None:
        for name, feeder in zip(cycle, [cycle[-1], *cycle], strict=False):
            planned = self.plan.steps[name]
            if feeder in list(self.plan.steps)[list(self.plan.steps).index(name) :]:
                port = next(p for p, w in planned.step.wires.items() if Source.of(w).step == feeder)
                message = f"the wires form a cycle: {' -> '.join([*cycle, cycle[0]])}. Remove one."
                self._report(planned, port, message, Rewire(f"Unplug {port}", {port: None}))
                return

    def complain(self, message: str, *keys: str) -> None:
        line = self.process.line(*keys)
        problem = Problem(message, step=self.plan.scope.path, file=self.process.file, line=line)
        self.plan.own_problems.append(problem)

    def _origin(self, wire: str) -> Source | None:
        """None if nothing arrives, because of a bypass or a cycle."""
        source = Source.of(wire)
        if source.step == INPUTS:
            if source.port not in self.plan.inputs:
                known = suggest(source.port, self.plan.inputs)
                raise _Astray(f'there is no input "{source.port}" under `inputs`. {known}')
            return source
        if source.step not in self.process.steps:
            near = closest(source.step, self.process.steps)
            message = (
                f'there is no step "{source.step}". {suggest(source.step, self.process.steps)}'
            )
            raise _Astray(message, source._replace(step=near) if near else None)
        feeder = self.plan.steps.get(source.step)
        if feeder is None:
            return None
        if source.port not in (outputs := feeder.ports.outputs):
            known = suggest(source.port, outputs, "`")
            meant = closest(source.port, outputs) or next(iter(outputs), None)
            raise _Astray(
                f'step "{source.step}" has no output `{source.port}`. {known}'
                if source.port
                else f"a wire names an output too, such as `{source.step}.{meant or 'exa'}`.",
                source._replace(port=meant) if meant else None,
            )
        if feeder.step.bypass:
            return feeder.sources.get(passed_through(feeder.ports, source.port))
        return source

    def _is_typed(self, planned: PlannedStep, source: Source) -> bool:
        """The ports of an unknown operator are only guesses."""
        feeder = self.plan.steps.get(source.step, planned)
        return bool(planned.operator_class and feeder.operator_class)

    def _fitting(self, port: Port, step: str) -> Source | None:
        outputs = self.plan.steps[step].outputs if step in self.plan.steps else {}
        return next((Source(step, n) for n, s in outputs.items() if port.accepts(type_of(s))), None)

    def _report_unknown_port(self, planned: PlannedStep, name: str) -> str | None:
        """Returns the port that was probably meant."""
        ports, wires, spec = planned.ports.inputs, planned.step.wires, planned.inputs.get(name)
        free = [
            p for p in ports if p not in wires and (not spec or ports[p].accepts(type_of(spec)))
        ]
        meant = closest(name, free) or next(iter(free), None)
        message = f"there is no input `{name}`. {suggest(meant or name, ports, '`')}"
        rewired = {name: None, meant: wires[name]} if meant else {name: None}
        self._report(planned, name, message, Rewire(f"Use {meant}" if meant else "Unplug", rewired))
        return meant

    def _report_missing(self, planned: PlannedStep, port: Port) -> None:
        if wire := planned.step.wires.get(port.name):
            feeder = self.plan.steps.get(Source.of(wire).step)
            if feeder and feeder.step.bypass:
                self._report(planned, port.name, _bypassed(wire))
        if port.name in planned.step.wires:
            return
        # What already feeds the step is the likeliest source, then the latest step before it.
        near = chain((s.step for s in planned.sources.values()), reversed(self.plan.steps))
        source = next(filter(None, (self._fitting(port, step) for step in near)), None)
        example = f", such as `{source}`" if source else ""
        message = f"input `{port.name}` is not connected. Wire in {port.type.noun}{example}."
        fixes = [Rewire(f"Connect {source}", {port.name: str(source)})] if source else []
        self._report(planned, port.name, message, *fixes, code="unwired")

    def _report(
        self, planned: PlannedStep, port: str, message: str, *fixes: Fix, code: str = "wiring"
    ) -> None:
        planned.problems.append(
            planned.located(Problem(message, fixes=fixes, code=code), "in", port)
        )


def implied_ports(step: Step, process: Process) -> Ports:
    """The ports that the wires to and from a step imply, for when its operator cannot say."""
    used = process.ports_in_use.get(step.name, [])

    def port(name: str) -> Port:
        return Port(name, Model if name.startswith("mod") else PORT_TYPES.get(name[:3], Table))

    return Ports(
        {name: port(name) for name in step.wires}, {name: port(name) for name in used if name}
    )


def passed_through(ports: Ports, output: str) -> str:
    """The input that a bypassed step hands on at `output`, or "" for none: the one of the same
    name, or else for its main table the first table that it takes."""
    if output in ports.inputs:
        return output
    if output == next(iter(ports.outputs), None) and ports.outputs[output].type is Table:
        return next((name for name, port in ports.inputs.items() if port.type is Table), "")
    return ""


def _bypassed(wire: str) -> str:
    step, port = Source.of(wire)
    return f'step "{step}" is bypassed, so nothing comes from its `{port}`. Enable it or rewire.'
