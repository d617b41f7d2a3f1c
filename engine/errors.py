"""What can go wrong, and the edits that put it right."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

StepPath = tuple[str, ...]
"""A step's name, after the names of the steps whose bodies hold it."""

Severity = Literal["error", "warning", "hint", "notice"]

Quote = Literal['"', "`"]
"""Double quotes go around the user's names and values; backticks around ours, and what to type."""

_MOST_TRIED = 100


@dataclass(frozen=True)
class SetParameters:
    """Fix: change keys of the step at fault. None removes a key."""

    label: str
    parameters: Mapping[str, object]


@dataclass(frozen=True)
class InsertBefore:
    """Fix: put a new step on the wire into `port` of the step at fault."""

    label: str
    op: str
    parameters: Mapping[str, object] = field(default_factory=dict)
    port: str = "exa"


@dataclass(frozen=True)
class Rewire:
    """Fix: give input ports of the step at fault new sources ("step.port"). None unplugs one."""

    label: str
    wires: Mapping[str, str | None]


Fix = SetParameters | InsertBefore | Rewire


@dataclass(frozen=True)
class Problem:
    """Something to tell the user about a process. Only errors keep it from running."""

    message: str
    severity: Severity = "error"
    step: StepPath = ()
    parameter: str | None = None
    file: Path | None = None
    line: int | None = None
    fixes: tuple[Fix, ...] = ()

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        place = f"{self.file}:{self.line}" if self.file and self.line else str(self.file or line)
        severity = "" if self.severity == "error" else self.severity
        step = f'step "{"/".join(self.step)}"' if self.step else ""
        return ": ".join(part for part in (place, severity, step, self.message) if part)


class OddflowError(Exception):
    """A user's mistake. The message names the cause and the way out."""

    def __init__(self, message: str, *fixes: Fix, parameter: str | None = None) -> None:
        super().__init__(message)
        self.fixes = fixes
        self.parameter = parameter

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (Problem(str(self), parameter=self.parameter, fixes=self.fixes),)

    @property
    def problem(self) -> Problem:
        return self.problems[0]


class ProcessError(OddflowError):
    """Mistakes that have been traced to their steps and lines."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self._problems = tuple(problems)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self._problems

    def __reduce__(self) -> tuple[type["ProcessError"], tuple[tuple[Problem, ...]]]:
        # Errors travel back from cluster workers.
        return type(self), (self.problems,)


class InvalidProcess(ProcessError):
    """The process cannot start."""


class StepFailed(ProcessError):
    """A step failed while running."""


class Cancelled(Exception):
    """The user stopped the run."""


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that was most likely meant, if any is near."""
    by_folded = {other.casefold(): other for other in known}
    # Comparing is slow, so in a long list only the neighbours in the alphabet are tried.
    names = sorted(by_folded)
    start = max(0, min(bisect(names, name.casefold()) - _MOST_TRIED // 2, len(names) - _MOST_TRIED))
    matches = get_close_matches(name.casefold(), names[start : start + _MOST_TRIED], n=1)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str], quote: Quote = '"') -> str:
    """A sentence to follow "no such name": the nearest name, or else those there are."""
    known = list(known)
    if match := closest(name, known):
        return f"Did you mean {quote}{match}{quote}?"
    if not known:
        return "There are none to choose from."
    return f"Choose from {listed(known, quote=quote)}."


def listed(names: Iterable[object], most: int = 8, quote: Quote = '"') -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f"{quote}{name}{quote}" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def named(noun: str, names: Iterable[object], one: str = "", many: str = "", most: int = 8) -> str:
    """A list whose noun and verb agree with it: `column "a" is` or `columns "a", "b" are`."""
    names = list(names)
    noun, verb = (noun, one) if len(names) == 1 else (f"{noun}s", many)
    return f"{noun} {listed(names, most)} {verb}".rstrip()


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
