"""A process must not write over what it reads, or write one file twice."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.errors import Problem
from oddflow.engine.storage.file_identity import identity
from oddflow.engine.touch import FOLDER_MARK


def check_file_clashes(plan: Plan, steps: Iterable[PlannedStep]) -> None:
    """Report each of `steps` that writes a file which is read, or which an earlier step writes."""
    checked = {step.path for step in steps}
    taken = files_in_use(plan, with_writes=False)
    spellings: dict[str, Path] = {}
    for step in plan.walk():
        for file in step.writes:
            message, path = clash(file, taken), file.resolve()
            twin = spellings.setdefault(normalize("NFC", str(path)).casefold(), path)
            if twin != path and not message:
                message = (
                    f'"{path}" and "{twin}" differ only in letter case, so on macOS and Windows '
                    "one would overwrite the other. Rename one."
                )
            if message and step.path in checked:
                step.problems.append(step.located(Problem(message, parameter="path", code="clash")))
            taken[identity(file)] = _written_by(step)


def files_in_use(plan: Plan, with_writes: bool = True) -> dict[object, str]:
    """What each file is needed for, by its `identity`."""
    uses: dict[object, str] = {}

    def note(files: Iterable[Path], use: str) -> None:
        uses.update(dict.fromkeys(map(identity, files), use))

    note(plan.scope.callers, "the process itself")
    for step in plan.walk():
        note(step.reads, f'read by step "{"/".join(step.path)}"')
        note(step.writes if with_writes else (), _written_by(step))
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


def _written_by(step: PlannedStep) -> str:
    return f'written by step "{"/".join(step.path)}" too'
