"""The checking pass: follows schemas through a process and collects every problem. It runs
nothing and writes nothing, and a step that is wrong causes no further errors downstream."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from oddflow.engine import registry
from oddflow.engine.checking.clashes import check_clashes
from oddflow.engine.checking.composite import Composite
from oddflow.engine.checking.guides import guides
from oddflow.engine.checking.plan import Plan, PlannedStep, Scope, Source
from oddflow.engine.checking.wiring import Wiring, implied_ports
from oddflow.engine.context import DEFAULT_SEED
from oddflow.engine.errors import OddflowError, Problem, suggest
from oddflow.engine.parameters import File, SourceNames, Verbatim
from oddflow.engine.ports import PORT_TYPES, Port, Spec
from oddflow.engine.process import graph
from oddflow.engine.process.document import INPUTS, UNSUPPORTED, Process, Step
from oddflow.engine.process.variables import Given, given, substituted
from oddflow.engine.storage.file_identity import version
from oddflow.engine.table import Table

MOST_NESTING = 12
MOST_EXPANDED_STEPS = 2_000


def check(
    process: Process,
    settings: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Spec] | None = None,
) -> Plan:
    """`settings` gives variables by name, and parameters by "step.parameter"."""
    settings = {name: given(value, Path.cwd()) for name, value in (settings or {}).items()}
    scope = _outermost(process).with_settings(settings)
    plan = check_in(scope, process, inputs or {})
    for name in scope.variables.keys() - process.vars.keys():
        message = f'there is no variable "{name}" to set. {suggest(name, process.vars)}'
        plan.own_problems.append(Problem(message, file=process.file, line=process.line("vars")))
    check_clashes(plan, plan.walk())
    return plan


def extend(plan: Plan, steps: Iterable[Step]) -> None:
    """Add steps at the end of a checked process, without checking the rest again."""
    added = {step.name: _Checker(plan, _allowance()).planned(step) for step in steps}
    plan.steps |= added
    check_clashes(plan, added.values())


def outline(process: Process) -> Plan:
    """The steps, ports and wires alone, at once: to show while `check` waits for a slow file."""
    return check_in(replace(_outermost(process), outline_only=True), process, {})


def check_in(
    scope: Scope,
    process: Process,
    inputs: Mapping[str, Spec],
    keys: Mapping[str, str] | None = None,
) -> Plan:
    """Check a process or a body. `keys` identify the inputs' values; by default they are new."""
    return _Checker(Plan(process, scope), _allowance()).plan_for(inputs, keys or {})


def _allowance() -> Iterator[int]:
    """For the steps of all bodies. Files that each run the next twice would multiply for ever."""
    return iter(range(MOST_EXPANDED_STEPS))


class _Checker:
    def __init__(self, plan: Plan, allowance: Iterator[int]) -> None:
        self.plan, self.scope, self.process = plan, plan.scope, plan.process
        self.allowance = allowance
        self.wiring = Wiring(plan)
        self.guides = guides(plan.process)

    def plan_for(self, inputs: Mapping[str, Spec], keys: Mapping[str, str]) -> Plan:
        self.plan.own_problems += self.process.problems
        for name, kind in self.process.inputs.items():
            if kind not in PORT_TYPES:
                message = f'input "{name}" cannot be a `{kind}`. {suggest(kind, PORT_TYPES, "`")}'
                self.wiring.complain(message, "inputs", name)
            self.plan.inputs[name] = inputs.get(
                name, Port(name, PORT_TYPES.get(kind, Table)).unknown
            )
            self.plan.keys[Source(INPUTS, name)] = keys.get(name) or _fresh_key()
        for setting in self.scope.settings:
            name = setting.partition(".")[0].partition("/")[0]
            if name not in self.process.steps:
                known = suggest(name, self.process.steps)
                self.wiring.complain(f'there is no step "{name}" for `{setting}`. {known}', "steps")
        makers = {name: Source.of(guide.wire).step for name, guide in self.guides.items()}
        order, cycles = graph.ordered(self.process, makers)
        for name in order:
            self.plan.steps[name] = self.planned(self.process.steps[name])
        for cycle in cycles:
            self.wiring.report_cycle(cycle)
        self.wiring.connect_outputs()
        return self.plan

    def planned(self, step: Step) -> PlannedStep:
        planned = PlannedStep((*self.scope.path, step.name), step, self.process)
        self.wiring.follow(planned)
        self.declare(planned)
        if planned.operator_class and not issubclass(planned.operator_class, Composite):
            planned.ports = planned.operator_class.declared_ports().taking(step.wires)
        elif planned.operator:
            planned.ports = planned.operator.ports
        else:
            planned.ports = implied_ports(step, self.process)
        self.wiring.connect(planned)
        if guide := self.guides.get(step.name):
            self.wiring.guide(planned, guide)
        planned.outputs = {name: port.unknown for name, port in planned.ports.outputs.items()}
        if planned.operator and not step.bypass:
            self.inspect(planned)
        if step.bypass:
            planned.operator, planned.body, planned.problems = None, None, []
        planned.key = self.key(planned)
        self.plan.keys |= {Source(step.name, port): planned.key + port for port in planned.outputs}
        return planned

    def declare(self, planned: PlannedStep) -> None:
        """Find the step's operator and give it its parameters and body."""
        try:
            if not planned.step.op:
                raise OddflowError("`op` is not set. `oddflow operators` lists the operators.")
            if planned.step.op == UNSUPPORTED:
                raise OddflowError(_placeholder_message(planned.step))
            planned.operator_class = registry.operator_class(planned.step.op)
        except OddflowError as error:
            planned.problems.append(planned.located(error.problem, "op"))
            return
        values, unresolved = self.parameter_values(planned)
        try:
            operator = planned.operator_class(**values)
            if isinstance(operator, Composite):
                planned.body = self.enclosed(planned, operator)
                operator = operator.with_body(planned.body)
            elif planned.step.body:
                raise OddflowError(f"{operator.title} takes no body. Remove it.", parameter="body")
            planned.operator = None if unresolved else operator
        except OddflowError as error:
            problems = (p for p in error.problems if p.parameter not in unresolved)
            planned.problems += [p if p.file else planned.located(p) for p in problems]

    def parameter_values(self, planned: PlannedStep) -> tuple[dict[str, Any], set[str]]:
        """The values that could be worked out, and the names of those that could not."""
        assert planned.operator_class
        declared = planned.operator_class.parameters()
        values: dict[str, Any] = {
            name: _source_names(planned) for name, p in declared.items() if p.mark(SourceNames)
        }
        unresolved = set()
        for name, value in {**planned.step.parameters, **self.settings_under(planned, ".")}.items():
            parameter = declared.get(name)
            try:
                if not (parameter and parameter.mark(Verbatim)):
                    value = substituted(value, self.scope.variables)
            except OddflowError as error:
                planned.problems.append(planned.located(Problem(str(error), parameter=name)))
                unresolved.add(name)
                continue
            if parameter and parameter.mark(File) and isinstance(value, Given):
                value = value.as_path()
            values[name] = value
        return values, unresolved

    def settings_under(self, planned: PlannedStep, separator: str) -> dict[str, Any]:
        prefix = planned.name + separator
        settings = self.scope.settings.items()
        return {key.removeprefix(prefix): v for key, v in settings if key.startswith(prefix)}

    def enclosed(self, planned: PlannedStep, operator: Composite) -> Plan:
        if len(planned.path) > MOST_NESTING:
            raise OddflowError(f"steps are nested past the limit of {MOST_NESTING} levels.")
        scope = replace(self.scope, path=planned.path, settings=self.settings_under(planned, "/"))
        process, scope = operator.enclosed(planned.step.body, scope)
        if any(next(self.allowance, None) is None for _ in process.steps):
            raise OddflowError(f"bodies add up past the limit of {MOST_EXPANDED_STEPS:,} steps.")
        keys = {port: self.plan.keys[source] for port, source in planned.sources.items()}
        inputs = operator.body_inputs(planned.inputs)
        return _Checker(Plan(process, scope), self.allowance).plan_for(inputs, keys)

    def inspect(self, planned: PlannedStep) -> None:
        assert planned.operator
        ctx = self.scope.context(on_problem=lambda p: planned.problems.append(planned.located(p)))
        try:
            planned.touches = planned.operator.touches(ctx)
            if not self.scope.outline_only:
                planned.outputs = planned.guided(planned.inputs).check(ctx, planned.inputs)
        except OddflowError as error:
            planned.problems.append(planned.located(error.problem))
        if planned.problems and planned.sources:
            # A column that troubles several steps is best mended at the first, for all of them.
            before = self.plan.upstream(source.step for source in planned.sources.values())
            said = {problem.message for step in before for problem in step.problems}
            planned.echoes = [problem for problem in planned.problems if problem.message in said]
            planned.problems = [p for p in planned.problems if p.message not in said]

    def key(self, planned: PlannedStep) -> str:
        operator = planned.operator
        if operator is None:
            return "no results"
        if operator.always_runs and not planned.sources:
            return _fresh_key()
        uses_variables = any(
            parameter.mark(Verbatim) for parameter in operator.parameters().values()
        )
        body = planned.body
        everything = (
            (operator.key, operator.settings, self.scope.seed, planned.writes, planned.reads_alone),
            self.scope.variables if uses_variables else None,
            sorted((port, self.plan.keys[source]) for port, source in planned.sources.items()),
            [version(file) for file in planned.reads],
            body and (body.outputs, [(step.name, step.key) for step in body.steps.values()]),
        )
        return hashlib.sha256(ascii(everything).encode()).hexdigest()


def _outermost(process: Process) -> Scope:
    return Scope(
        folder=process.file.parent if process.file else Path(),
        seed=DEFAULT_SEED if process.seed is None else process.seed,
        variables=process.vars,
        process_text=process.text,
        callers=(process.file.resolve(),) if process.file else (),
    )


def _source_names(planned: PlannedStep) -> list[str]:
    """A name for each input in use, or none if the same table arrives twice."""
    assert planned.operator_class
    ports = planned.operator_class.declared_ports().taking(planned.step.wires).inputs
    used = [name for name, port in ports.items() if name in planned.sources or not port.optional]
    sources = [planned.sources.get(name, Source(INPUTS, name)) for name in used]
    short = [source.port if source.step == INPUTS else source.step for source in sources]
    return next((n for n in (short, list(map(str, sources))) if len(set(n)) == len(n)), [])


def _placeholder_message(step: Step) -> str:
    original = step.parameters.get("original", "the original step")
    reason = step.parameters.get("reason", "oddflow has nothing that does the same.")
    return f"{original} was not imported: {reason} Replace, bypass or delete this placeholder."


def _fresh_key() -> str:
    return os.urandom(16).hex()
