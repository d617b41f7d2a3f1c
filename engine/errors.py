"""What can go wrong, and the edits that put it right."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

StepPath = tuple[str, ...]
"""A step's name, after the names of the steps whose bodies hold it."""

Severity = Literal["error", "warning", "hint", "notice"]

Quote = Literal['"', "`"]
"""Double quotes go around the user's names and values; backticks around ours, and what to type."""

MOST_NAMES = 1000
"""That a `Tally` keeps."""

_NAMES_SHOWN = 5
_MOST_TRIED = 100
_OUR_NAME = re.compile("`([^`]+)`")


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
class Tally:
    """How many rows a step treated alike. Those of a stream's batches add up."""

    count: int
    wording: str
    """A sentence with `{count}` in it, and perhaps `{subject}` and `{names}`."""
    subject: str = ""
    """What it is about, such as a column. Tallies about different subjects stay apart."""
    names: tuple[str, ...] = ()
    """The columns or values that were met."""
    noun: str = "row"

    def __add__(self, later: "Tally") -> "Tally":
        names = tuple(dict.fromkeys((*self.names, *later.names)))[:MOST_NAMES]
        return replace(self, count=self.count + later.count, names=names)

    def __str__(self) -> str:
        count, names = counted(self.count, self.noun), listed(self.names, _NAMES_SHOWN)
        return self.wording.format(count=count, subject=self.subject, names=names)


@dataclass(frozen=True)
class Problem:
    """Something to tell the user about a process. Only errors keep it from running."""

    content: str | Tally
    severity: Severity = "error"
    step: StepPath = ()
    parameter: str | None = None
    file: Path | None = None
    line: int | None = None
    fixes: tuple[Fix, ...] = ()
    code: str = "other"
    """Its kind, for programs. Unlike the wording, it stays the same from release to release."""
    parts: tuple[str, ...] = ()
    """The group or loop round that it is about, outermost first."""

    @property
    def message(self) -> str:
        return ": ".join((*self.parts, str(self.content)))

    @property
    def count(self) -> int | None:
        return self.content.count if isinstance(self.content, Tally) else None

    def about(self, part: str) -> "Problem":
        return replace(self, parts=(part, *self.parts))

    def in_terms(self, term: Callable[[str], str]) -> "Problem":
        """With each name of ours, such as a parameter's, as `term` gives it: the command line
        calls it by its option, and the editor by its label."""
        if isinstance(self.content, Tally):
            wording = _OUR_NAME.sub(lambda found: term(found[1]), self.content.wording)
            return replace(self, content=replace(self.content, wording=wording))
        return replace(self, content=_OUR_NAME.sub(lambda found: term(found[1]), self.content))

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        place = f"{self.file}:{self.line}" if self.file and self.line else str(self.file or line)
        severity = "" if self.severity == "error" else self.severity
        step = f'step "{"/".join(self.step)}"' if self.step else ""
        return ": ".join(part for part in (place, severity, step, self.message) if part)


class OddflowError(Exception):
    """A user's mistake. The message names the cause and the way out."""

    def __init__(
        self, message: str, *fixes: Fix, parameter: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.fixes = fixes
        self.parameter = parameter
        self.code = code or ("parameter" if parameter else "other")

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (Problem(str(self), parameter=self.parameter, fixes=self.fixes, code=self.code),)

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
