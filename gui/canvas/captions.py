"""What a box says beneath its name: its operator and its key settings. Free of Qt."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.editing.edit import usual_name
from oddflow.engine.parameters import File, spelled
from oddflow.gui.kit.names import choice_text, short_title

_MOST_LISTED = 12  # more than a box has room for
_DEFINING = ("algorithm", "method", "k")
"""Shown even at their defaults."""


def caption(step: PlannedStep, tried: Mapping[str, str]) -> tuple[str, ...]:
    """The operator, unless the step's name or algorithm says it, and then the settings."""
    assert step.operator_class
    named_so = re.fullmatch(rf"{re.escape(usual_name(step.step.op))}(_\d+)?", step.name)
    files = [*step.reads, *step.writes]
    settings = [files[0].name] if len(files) == 1 else list(_settings(step, tried))
    settings = [each for each in settings if each.casefold() not in ("", step.name.casefold())]
    is_said = named_so or (settings and "algorithm" in step.operator_class.parameters())
    lines = ("" if is_said else short_title(step.operator_class), ", ".join(settings))
    return tuple(filter(None, lines))


def _settings(step: PlannedStep, tried: Mapping[str, str]) -> Iterator[str]:
    assert step.operator_class
    values = step.operator.settings if step.operator else step.step.parameters
    declared = step.operator_class.parameters()
    names = [
        name
        for name, parameter in declared.items()
        if (name in _DEFINING or name in step.step.parameters or name in tried)
        and (name in tried or values.get(name) is not None)
        and not parameter.mark(File)
    ]
    method = f"{values.get('method')}_"  # "manual, manual threshold = 3" says it twice
    for name in names:
        parameter, value = declared[name], values.get(name)
        label = name.removeprefix(method).replace("_", " ")
        if name in tried:
            yield f"{label} = {tried[name]}"
        elif isinstance(value, Mapping):
            yield ", ".join(map(str, islice(value, _MOST_LISTED)))
        elif isinstance(value, list | tuple):
            yield f"{label} {', '.join(map(str, value[:_MOST_LISTED]))}"
        elif isinstance(value, bool):
            yield label if value else f"not {label}"
        elif isinstance(value, float):
            yield f"{label} = {value:g}"
        elif not isinstance(value, str):
            yield f"{label} = {spelled(value)}"
        elif not (name == "method" and any(other.startswith(method) for other in names)):
            words = choice_text(value, parameter.help) if parameter.choices else value
            speaks_for_itself = name in (*_DEFINING, "condition")
            yield words if speaks_for_itself else f"{label} = {words}"
