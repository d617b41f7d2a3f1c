"""`oddflow check`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from oddflow.cli.options import INVALID
from oddflow.cli.terminal import show, tell, tell_problem
from oddflow.engine.errors import counted
from oddflow.engine.process.document import load


def check_file(file: Path, settings: Mapping[str, Any]) -> None:
    process = load(file)
    from oddflow.engine.checking.check import (
        check,  # slow to import, and an unreadable file has no need
    )

    plan = check(process, settings)
    for problem in plan.problems:
        tell_problem(problem)
    for touch in plan.touches:
        show(str(touch))
    if plan.errors:
        tell(f"{file} has {counted(len(plan.errors), 'error')}.")
        raise typer.Exit(INVALID)
    tell(f"{file} is ready to run.")
