"""Processes that are made rather than opened: for a data file, or from a RapidMiner process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, listed
from oddflow.operators.files.parts import FORMATS

PROCESS_SUFFIXES = (".yaml", ".yml")
OPENED_SUFFIXES = (*PROCESS_SUFFIXES, ".rmp")


@dataclass(frozen=True)
class NewProcess:
    text: str
    folder: Path
    """Where its relative paths start."""
    remarks: Sequence[str] = ()
    runs_at_once: bool = True
    second_try: Callable[[Mapping[str, object]], "NewProcess"] | None = None
    """If the data could not be read: makes the process again, with further settings of Read."""


def data_kinds() -> dict[str, Sequence[str]]:
    return {"Data files": tuple(FORMATS)}


def maker(file: Path) -> Callable[[Path], NewProcess] | None:
    """None for what may be a process file."""
    name = file.name.lower()
    if name.endswith(".rmp"):
        return _converted
    return _automatic if name.endswith(tuple(FORMATS)) else None


def _converted(file: Path) -> NewProcess:
    from oddflow.processes.rapidminer import convert

    conversion = convert(file)
    return NewProcess(conversion.text, file.parent, conversion.summary, runs_at_once=False)


def _automatic(file: Path, given: Mapping[str, object] | None = None) -> NewProcess:
    # Only now, as the readers would add a tenth to the editor's start.
    from oddflow.processes.first_look import first_look
    from oddflow.processes.quickstart import process_text
    from oddflow.processes.triage import Triage, triage

    given = given or {}
    try:
        with parallel.working():
            _, columns, reading, _, assumed = first_look(file.name, given, file.parent, triage)
    except OddflowError:
        # Running the process meets the same obstacle, and offers its fixes.
        text = process_text(file.name, Triage((), {}, None), reading=given)
        return NewProcess(
            text, file.parent, second_try=lambda fix: _automatic(file, {**given, **fix})
        )
    remarks = [remark[0].upper() + remark[1:] for remark in assumed]
    remarks += [
        f'"{name}" {why}.' if role in ("time", "group") else f'Set aside "{name}": {why}.'
        for name, (role, why) in columns.set_aside.items()
    ]
    remarks.append(f"Using {listed(columns.used, 30)}.")
    return NewProcess(process_text(file.name, columns, reading=reading), file.parent, remarks)
