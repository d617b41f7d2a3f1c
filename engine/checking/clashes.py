"""A process must not write over what it reads, or write one file or table twice."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.errors import Problem
from oddflow.engine.storage.file_identity import identity
from oddflow.engine.touch import FOLDER_MARK, Touch


def check_clashes(plan: Plan, steps: Iterable[PlannedStep]) -> None:
    """Report each of `steps` that overwrites what is read, or what an earlier step writes."""
    checked = {step.path for step in steps}
    for step, problem in chain(_file_clashes(plan), _table_clashes(plan)):
        if step.path in checked:
            step.problems.append(step.located(problem))


def _file_clashes(plan: Plan) -> Iterator[tuple[PlannedStep, Problem]]:
    taken = files_in_use(plan, with_writes=False)
    spellings: dict[str, Path] = {}
    sheets: dict[object, set[str]] = {}  # of workbooks so far written only sheet by sheet
    for step in plan.walk():
        for file in step.writes:
            message, path = clash(file, taken), file.resolve()
            own = {t.sheet.casefold() for t in step.touches if t.sheet and t.place == file}
            others = sheets.pop(identity(file), None)
            if own and (not message or (others and own.isdisjoint(others))):
                message, sheets[identity(file)] = None, own.union(others or ())
            twin = spellings.setdefault(normalize("NFC", str(path)).casefold(), path)
            if str(twin) != str(path):  # as paths, they are equal on Windows
                message = (
                    f'"{path}" and "{twin}" differ only in letter case, so on macOS and Windows '
                    "one would overwrite the other. Rename one."
                )
            if message:
                yield step, Problem(message, parameter="path", code="clash")
            taken[identity(file)] = _written_by(step)


def _table_clashes(plan: Plan) -> Iterator[tuple[PlannedStep, Problem]]:
    """A later step may read a table back, and any may append. What only the database can tell,
    such as a table behind a view, is found in the run."""
    earlier: dict[object, tuple[PlannedStep, Touch]] = {}
    for step in plan.walk():
        for touch in (touch for touch in step.touches if touch.table):
            other, use = earlier.setdefault(_identity(touch), (step, touch))
            if other is not step and touch.verb in ("creates", "replaces"):
                how = _written_by(other) if use.changes else _read_by(other)
                message = f"{touch.target} is {how}, and would be overwritten. Choose another."
                yield step, Problem(message, parameter="table", code="clash")
            elif touch.changes and other.touches == [use] and _feeds(plan, other, step):
                message = f"these rows come from {touch.target}, so each run would add them again."
                yield step, Problem(message, "warning", parameter="table", code="clash")


def _feeds(plan: Plan, reader: PlannedStep, step: PlannedStep) -> bool:
    source = step.sources.get("exa")
    before = plan.find((*step.path[:-1], source.step)) if source else None
    if before is reader:
        return not reader.changes_something
    return before is not None and _feeds(plan, reader, before)


def _identity(touch: Touch) -> object:
    if isinstance(touch.place, Path):
        return identity(touch.place), str(touch.table).lower()
    return touch.place, touch.table


def changed_by_both(plan: Plan, other: Plan) -> list[Touch]:
    """What `plan` writes that `other` writes too."""
    theirs = {_identity(touch) for touch in other.touches if touch.changes}
    return [touch for touch in plan.touches if touch.changes and _identity(touch) in theirs]


def files_in_use(plan: Plan, with_writes: bool = True) -> dict[object, str]:
    """What each file is needed for, by its `identity`."""
    uses: dict[object, str] = {}

    def note(files: Iterable[Path], use: str) -> None:
        uses.update(dict.fromkeys(map(identity, files), use))

    note(plan.scope.callers, "the process itself")
    for step in plan.walk():
        databases = (t.place for t in step.touches if t.table and isinstance(t.place, Path))
        note(databases, f'the database of step "{"/".join(step.path)}"')
        note(step.reads, _read_by(step))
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


def _read_by(step: PlannedStep) -> str:
    return f'read by step "{"/".join(step.path)}"'


def _written_by(step: PlannedStep) -> str:
    return f'written by step "{"/".join(step.path)}" too'
