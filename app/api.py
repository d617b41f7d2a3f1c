"""The Python API. Notices and hints go to the `oddflow` logger."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from oddflow.engine import registry
from oddflow.engine.checking.check import check as check_process
from oddflow.engine.context import log
from oddflow.engine.errors import InvalidProcess, OddflowError, Problem, suggest
from oddflow.engine.model import Model
from oddflow.engine.operator import Operator
from oddflow.engine.ports import spec_of
from oddflow.engine.process.document import load
from oddflow.engine.running.events import Event, Remarked
from oddflow.engine.running.runner import Runner
from oddflow.engine.table import Table


def operator(key: str, /, **parameters: Any) -> Operator:
    """An operator with its parameters set. Call it with its inputs by name."""
    return registry.operator_class(key)(**parameters)


def run(
    process: str | PathLike[str],
    vars: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Run a process file, and return its tables and models by the names under `outputs`.

    `vars` sets variables by name, and parameters by "step.parameter". `inputs` gives a table,
    frame or model for each of the process's `inputs`.
    """
    document = load(Path(process))
    values = {}
    for name, value in (inputs or {}).items():
        if name not in document.inputs:
            raise OddflowError(
                f'the process has no input "{name}". {suggest(name, document.inputs)}'
            )
        values[name] = value if isinstance(value, Table | Model) else Table(value)
    plan = check_process(document, vars, {name: spec_of(value) for name, value in values.items()})
    plan.ensure_valid()
    for problem in plan.problems:
        log(problem)
    return Runner(_log_remarks).run(plan, inputs=values)


def check(process: str | PathLike[str], vars: Mapping[str, Any] | None = None) -> list[Problem]:
    """Every error, warning and hint that can be found without running anything."""
    try:
        return check_process(load(Path(process)), vars).problems
    except InvalidProcess as error:
        return list(error.problems)


def _log_remarks(event: Event) -> None:
    if isinstance(event, Remarked):
        log(event.problem)
