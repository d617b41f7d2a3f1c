"""Mistakes in the parameters that people type, put in words and with their fixes."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from oddflow.engine.errors import Problem, SetParameters, closest, suggest
from oddflow.engine.parameters import Parameter, spelled


def tidied(
    title: str, declared: Mapping[str, Parameter], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Problem]]:
    """The values to validate, by their declared names, and a problem for each of the rest."""
    spellings = {**{p.attribute: p for p in declared.values()}, **declared}
    known, problems = {}, []
    for name, value in given.items():
        parameter = spellings.get(name)
        if parameter is None:
            near = closest(name, declared)
            fix = SetParameters(f"Remove {name}", {name: None})
            if near and near not in given:
                fix = SetParameters(f"Rename to {near}", {name: None, near: value})
            message = f"{title} has no parameter `{name}`. {suggest(name, declared, '`')}"
            problems.append(Problem(message, parameter=name, fixes=(fix,)))
        elif isinstance(value, bool) and {int, float} >= set(parameter.types):
            problems.append(_bad_value(parameter, value))  # pydantic would take it as 1 or 0
        else:
            known[parameter.name] = parameter.tidied(value)
    return known, problems


def explained(
    error: ValidationError,
    declared: Mapping[str, Parameter],
    given: Mapping[str, Any],
    earlier: list[Problem],
) -> list[Problem]:
    """What pydantic found, once for each parameter."""
    # A required parameter that was only misspelt has been reported already.
    meant = {closest(problem.parameter or "", declared) for problem in earlier}
    problems: dict[str | None, Problem] = {}
    for details in error.errors():
        name = str(details["loc"][0]) if details["loc"] else None
        if not (details["type"] == "missing" and name in meant):
            problems.setdefault(name, _invalid(declared.get(name or ""), details, given))
    return list(problems.values())


def _invalid(
    parameter: Parameter | None, details: ErrorDetails, given: Mapping[str, Any]
) -> Problem:
    if parameter is None or details["type"] == "value_error":
        message = details["msg"].removeprefix("Value error, ")
        return Problem(message, parameter=parameter.name if parameter else None)
    if parameter.name not in given:
        message = f"`{parameter.name}` is not set. Give it {parameter.accepted}."
        return Problem(message, parameter=parameter.name, code="unset")
    if parameter.container and len(details["loc"]) > 1 and details["type"] != "literal_error":
        place = ".".join(map(str, details["loc"]))
        return Problem(f"`{place}`: {details['msg'].lower()}.", parameter=parameter.name)
    return _bad_value(parameter, details["input"])


def _bad_value(parameter: Parameter, value: object) -> Problem:
    shown = f'"{value}"' if isinstance(value, str) else "empty" if value is None else spelled(value)
    message = f"`{parameter.name}` cannot be {shown[:80]}. It takes {parameter.accepted}."
    near = closest(value, map(str, parameter.choices)) if isinstance(value, str) else None
    fixes: tuple[SetParameters, ...] = ()
    if near:
        message += f" Did you mean `{near}`?"
    if near and not parameter.container:
        fixes = (SetParameters(f"Use {near}", {parameter.name: near}),)
    elif not parameter.required and not parameter.container:
        fixes = (SetParameters("Reset to default", {parameter.name: None}),)
    return Problem(message, parameter=parameter.name, fixes=fixes)
