"""Commands such as `apply` make up a process. Their users see options, not its steps."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

from oddflow.cli.options import ReadingOptions
from oddflow.engine.errors import (
    InvalidProcess,
    OddflowError,
    Problem,
    ProcessError,
    SetParameters,
    StepFailed,
)

_OPTIONS = {"state", *(option.name for option in fields(ReadingOptions))}


@contextmanager
def reading_data() -> Iterator[None]:
    """Surround a look at the data ahead of the step "read"."""
    try:
        yield
    except ProcessError as error:
        raise InvalidProcess([replace(p, step=()) for p in error.problems]) from error
    except OddflowError as error:
        raise StepFailed([replace(error.problem, step=("read",))]) from error


@contextmanager
def in_command_terms() -> Iterator[None]:
    """For commands whose options stand for parameters. Bad data is a failure, not bad usage."""
    try:
        yield
    except ProcessError as error:
        about_data = any(
            problem.step in (("read",), ("scored",), ("detect",)) for problem in error.problems
        )
        kind = StepFailed if about_data else type(error)
        raise kind([for_command_line(problem) for problem in error.problems]) from error


def for_command_line(problem: Problem) -> Problem:
    """`problem` without its step, and with its parameters and fixes as options."""
    options = [
        " ".join(_option(name, value) for name, value in fix.parameters.items())
        for fix in problem.fixes
        if isinstance(fix, SetParameters) and problem.step == ("read",)
    ]
    problem = replace(problem.in_terms(_in_options), step=(), file=None, line=None)
    suggested = f"{problem.content} Try {' or '.join(options)}"
    return replace(problem, content=suggested) if options else problem


def _in_options(name: str) -> str:
    if name == "prepare: false":
        return "`--no-prepare`"
    return f"`{_flag(name) if name in _OPTIONS else name}`"


def _flag(parameter: str) -> str:
    return f"--{parameter.replace('_', '-')}"


def _option(name: str, value: object) -> str:
    if isinstance(value, bool):
        return _flag(name if value else f"no_{name}")
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{_flag(name)}={_for_shell(str(item))}" for item in values)


def _for_shell(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, and PowerShell splits at a comma or a semicolon.
    return word if re.fullmatch(r"[\w=-]+", word) else '"' + word.replace('"', '""') + '"'
