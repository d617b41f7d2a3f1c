"""Where a one-click fix is best made. Free of Qt."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.errors import Fix, InsertBefore, SetParameters, StepPath
from oddflow.engine.process.variables import literal
from oddflow.engine.schema import Schema


def placed(plan: Plan, step: StepPath, fix: Fix) -> tuple[StepPath, Fix]:
    """A fix that would add a step to name some columns names them in an earlier step, if one
    can do that job: three roles go into the Read, rather than into three Set Roles."""
    if isinstance(fix, InsertBefore) and len(fix.parameters) == 1:
        ((name, added),) = literal(fix.parameters).items()
        columns = next(iter(fix.parameters.values()))
        if fix.op == "set_role" and isinstance(columns, dict) and "label" in columns.values():
            return _at_the_start(plan, step, fix, columns)
        if isinstance(columns, list | dict):
            for earlier in _line_behind(plan, step, fix.port, list(columns)):
                if _does_job(earlier, fix.op, name):
                    present = earlier.step.parameters.get(name, type(added)())
                    if (both := _joined(present, added)) is not None:
                        return earlier.path, SetParameters(fix.label, {name: both})
                if any(column in str(earlier.step.parameters) for column in columns):
                    break  # this step may need the column as it is
    return step, fix


def _at_the_start(
    plan: Plan, step: StepPath, fix: InsertBefore, roles: dict[str, Any]
) -> tuple[StepPath, Fix]:
    """A label gets its role where it first appears, on every branch: any step before that would
    scale it, or learn from it."""
    line = list(_line_behind(plan, step, fix.port, list(roles), shared=True))
    if not line:
        return step, fix
    first = line[-1]
    if _does_job(first, fix.op, "roles"):
        both = _joined(first.step.parameters.get("roles", {}), literal(roles))
        if both is not None:
            return first.path, SetParameters(fix.label, {"roles": both})
    arriving = first.inputs.get("exa")  # as from the inputs of a body
    if not (isinstance(arriving, Schema) and all(name in arriving for name in roles)):
        line.pop()
    return (line[-1].path, replace(fix, port="exa")) if line else (step, fix)


def _line_behind(
    plan: Plan, step: StepPath, port: str, columns: list[str], shared: bool = False
) -> Iterator[PlannedStep]:
    """The steps that hand on these columns, nearest first. Unless `shared`, only while their
    table goes nowhere else."""
    owner, later = plan.find(step[:-1]), plan.find(step)
    level = (owner and owner.body) or plan
    used = [source for each in level.steps.values() for source in each.sources.values()]
    used += level.outputs.values()
    while later and (source := later.sources.get(port)) and (shared or used.count(source) == 1):
        later, port = level.steps.get(source.step), "exa"
        schema = later and later.outputs.get(source.port)
        if not (later and isinstance(schema, Schema) and all(c in schema for c in columns)):
            return
        yield later


def _does_job(step: PlannedStep, op: str, parameter: str) -> bool:
    if step.step.op == op:
        return step.step.parameters.keys() <= {parameter}
    is_source = not step.ports.inputs
    return is_source and step.operator is not None and parameter in step.operator.parameters()


def _joined(present: Any, added: Any) -> Any:
    """None if `present` is of another kind, such as a variable."""
    if isinstance(present, Mapping) and isinstance(added, Mapping):
        return {**present, **added}
    return [*present, *added] if isinstance(present, list) and isinstance(added, list) else None
