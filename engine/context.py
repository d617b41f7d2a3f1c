"""What an operator may ask of, and tell to, whoever is checking or running it."""

import errno
import logging
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddflow.engine import parallel
from oddflow.engine.errors import Fix, OddflowError, Problem, Severity, Tally
from oddflow.engine.memory import Memory

if TYPE_CHECKING:
    from oddflow.engine.watching.survey import Survey

DEFAULT_SEED = 2001


def log(problem: Problem) -> None:
    """Raise an error, and pass anything milder to the `oddflow` logger."""
    if problem.severity == "error":
        raise OddflowError(
            problem.message, *problem.fixes, parameter=problem.parameter, code=problem.code
        )
    logging.getLogger("oddflow").warning("%s", problem)


@dataclass(frozen=True)
class Context:
    """One step's surroundings. The defaults suit a direct call from Python."""

    folder: Path = Path()
    seed: int = DEFAULT_SEED
    variables: Mapping[str, object] = field(default_factory=dict)
    process_text: str = ""
    on_problem: Callable[[Problem], None] = log
    on_progress: Callable[[float], None] = lambda _: None
    on_survey: "Callable[[Survey], None] | None" = None
    """Set by whoever wants to know what the new rows were like that the step has scored."""
    runner: object = None
    """Who is running the step. A `Composite` runs its body through it."""
    memory: Memory | None = None
    """Set while a `Scorer` is at work: what it has of earlier batches."""
    lasting: dict[str, Any] = field(default_factory=dict)
    """The step's own, and the same for each batch of a stream."""
    _said: set[str] = field(default_factory=set)

    def path(self, written: str) -> Path:
        """The file that a parameter names, on whichever system the process was written."""
        if re.search(r"[\x00-\x1f]", written):
            raise OddflowError(
                f"the path {written!r} holds a control character. Inside double quotes a "
                "backslash starts an escape: use / or single quotes."
            )
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", written):
            raise OddflowError(
                f'"{written}" is a path on a Windows computer. Give it relative to the process '
                "file, or make it a variable."
            )
        file = self.folder / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 - Path's raises
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                file.stat()
        except OSError as error:  # a closed folder, a loop of links, too long a name
            if error.errno != errno.EINVAL:  # which is what Windows makes of a pattern
                message = f'"{file}" cannot be reached: {error.strerror}. Check the path.'
                raise OddflowError(message) from error
        return file

    def about(self, part: str) -> "Context":
        """The context for work on a part of the data, whose messages say which."""

        def relay(problem: Problem) -> None:
            self.report(replace(problem.about(part), parameter=None))

        quiet = replace(self, on_problem=relay, on_progress=lambda _: None, _said=set())
        return quiet.remembering(part)

    def remembering(self, part: str) -> "Context":
        """The context with a memory of its own for `part`."""
        return replace(self, memory=self.memory.within(part)) if self.memory else self

    def progress(self, fraction: float) -> None:
        """Report how far the step has come. Raises `Cancelled` if the run was stopped."""
        parallel.checkpoint()
        self.on_progress(fraction)

    def error(self, message: str, *fixes: Fix, parameter: str | None = None) -> None:
        """For `plan`: report a mistake and go on looking for more."""
        self._say("error", message, fixes, parameter)

    def warn(self, message: str, *fixes: Fix, parameter: str | None = None) -> None:
        """The process does not do what it appears to."""
        self._say("warning", message, fixes, parameter)

    def hint(self, message: str, *fixes: Fix, parameter: str | None = None) -> None:
        """The user would probably get a better result with a change."""
        self._say("hint", message, fixes, parameter)

    def notice(self, message: str, *fixes: Fix, parameter: str | None = None) -> None:
        """Something was done with the data that the user should know."""
        self._say("notice", message, fixes, parameter)

    def count(self, code: str, tally: Tally) -> None:
        """A notice about some rows, if there are any. A stream adds up those of its batches."""
        if tally.count:
            self.report(Problem(tally, "notice", code=code))

    def report(self, problem: Problem) -> None:
        # Nested models meet the same gaps again; once is enough.
        if (message := problem.message) not in self._said:
            self.on_problem(problem)
            self._said.add(message)  # not before: an error that was raised must be raised again

    def _say(
        self, severity: Severity, message: str, fixes: tuple[Fix, ...], parameter: str | None
    ) -> None:
        code = "parameter" if parameter else "other"
        self.report(Problem(message, severity, parameter=parameter, fixes=fixes, code=code))


def silent() -> Context:
    """For a trial or an excerpt, whose notices would repeat or miscount those of the real work."""
    return Context(on_problem=lambda _: None)
