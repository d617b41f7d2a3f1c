"""Bodies that checking passed over, because their step is bypassed, unknown or set wrongly.

A new loop has no grid until its body has steps, so the editor must be able to work in them.
"""

from dataclasses import replace

from oddflow.engine.checking.check import check_in
from oddflow.engine.checking.plan import Plan, PlannedStep


def with_every_body(plan: Plan) -> Plan:
    if not any(step.step.body and not step.body for step in plan.walk()):
        return plan
    return replace(plan, steps={name: _opened(plan, step) for name, step in plan.steps.items()})


def _opened(plan: Plan, step: PlannedStep) -> PlannedStep:
    if step.body or not step.step.body:
        return replace(step, body=step.body and with_every_body(step.body))
    scope = replace(plan.scope, path=step.path, settings={})
    body = with_every_body(check_in(scope, step.step.body, step.inputs))
    if step.step.bypass or step.operator_class is None:
        _silence(body)  # it will not run, so its mistakes do not matter
    return replace(step, body=body)


def _silence(body: Plan) -> None:
    body.own_problems = []
    for step in body.steps.values():
        step.problems = []
        if step.body:
            _silence(step.body)
