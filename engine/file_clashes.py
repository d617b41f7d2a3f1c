"""A process must not write over what it reads, or write one file twice."""

from collections.abc import Iterable
from pathlib import Path

from oddflow.engine.errors import Problem
from oddflow.engine.file_identity import identity
from oddflow.engine.plan import Plan
from oddflow.engine.safe_write import FOLDER_MARK


def check_file_clashes(plan: Plan) -> None:
    taken = files_in_use(plan, with_writes=False)
    for step in plan.walk():
        for file in step.writes:
            if message := clash(file, taken):
                step.problems.append(step.located(Problem(message, parameter="path")))
            taken[identity(file)] = f'written by step "{"/".join(step.path)}" too'


def files_in_use(plan: Plan, with_writes: bool = True) -> dict[object, str]:
    """What each file is needed for, by its `identity`."""
    uses: dict[object, str] = {}

    def note(files: Iterable[Path], use: str) -> None:
        uses.update(dict.fromkeys(map(identity, files), use))

    note(plan.scope.callers, "the process itself")
    for step in plan.walk():
        note(step.reads, f'read by step "{"/".join(step.path)}"')
        note(step.writes if with_writes else (), f'written by step "{"/".join(step.path)}" too')
    return uses


def clash(file: Path, uses: dict[object, str]) -> str | None:
    """Why `file` must not be written, if it must not."""
    if use := uses.get(identity(file)):
        return f'"{file}" is {use}, and would be overwritten. Choose another path.'
    if file.parent.is_dir() and (use := uses.get(identity(file.parent))):
        return f'the folder of "{file}" is {use}, so the next run would read it. Choose another.'
    if file.name == FOLDER_MARK and file.parent.is_dir():
        for part in file.parent.glob("*"):
            if use := uses.get(identity(part)):
                return f'"{part}" is {use}, and its folder would be replaced. Choose another.'
    return None
