"""Problems in the editor's terms: a parameter goes by its label. Free of Qt."""

from dataclasses import replace

from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import Problem
from oddflow.engine.schema import Schema

UNFINISHED = ("unwired", "unset")
"""The codes of the errors that a step starts with: it lacks a wire or a setting."""
_WAYS_OUT = {
    "Set it under `vars`, or with `--set": "Give it one under Variables, with no step selected.",
    "`oddflow operators` lists": "Swap the step for another operator (S).",
}
"""How a message ends on the command line, and what to say from there on instead."""


def worded(problem: Problem, plan: Plan) -> Problem:
    step = plan.find(problem.step)
    operator = step.operator_class if step else None
    parameters = operator.parameters() if operator else {}
    tables = [spec for spec in step.inputs.values() if isinstance(spec, Schema)] if step else []

    def term(name: str) -> str:
        key, colon, value = name.partition(": ")
        if key in parameters:
            return f"“{parameters[key].label}{colon}{value}”"
        # An expression has to spell such a column with its backticks.
        is_awkward = not name.isidentifier() and any(name in table for table in tables)
        return f"`{name}`" if is_awkward else name

    for ending, way_out in _WAYS_OUT.items():
        if isinstance(problem.content, str) and ending in problem.content:
            problem = replace(problem, content=problem.content.partition(ending)[0] + way_out)
    return problem.in_terms(term)
