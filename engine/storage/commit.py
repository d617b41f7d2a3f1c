"""A run commits as a whole: its outputs wait, and change together once every step has succeeded.

A writer gets its output ready beside the real one, and hands over a `Change`. Outside a run there
is nothing to wait for, and the change is made at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ClassVar

from oddflow.engine.errors import OddflowError, Problem, StepFailed
from oddflow.engine.touch import Touch


class Change(ABC):
    """Output that is ready, and that nobody else can see yet."""

    final: ClassVar[bool] = False
    """It can never be undone, so it comes after those that can."""
    touches: list[Touch]

    @abstractmethod
    def prepare(self) -> None:
        """Raise if `apply` would fail. Nothing has changed so far."""

    @abstractmethod
    def apply(self) -> None:
        """Make the output visible, in one quick move."""

    def undo(self) -> bool:
        """Put back what was there before `apply`. False if that cannot be done."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Drop whatever is left, applied or not."""


@dataclass
class Commit:
    changes: list[Change] = field(default_factory=list)
    tables_read: set[Hashable] = field(default_factory=set)
    """As their databases identify them, so that no later step replaces one."""
    written: list[Touch] = field(default_factory=list)
    """What has really changed. After a failure that is nothing, unless the error names it."""
    abandoned: bool = False
    """Set it, and the changes are dropped even though the block ends well."""

    def _complete(self) -> None:
        done: list[Change] = []
        try:
            for change in self.changes:
                change.prepare()
            for change in sorted(self.changes, key=lambda change: change.final):
                change.apply()
                done.append(change)
        except OddflowError as error:
            done = [change for change in reversed(done) if not change.undo()]
            stays = "; ".join(touch.target for change in done for touch in change.touches)
            outcome = f"Already written: {stays}." if stays else "Nothing was written."
            raise StepFailed([Problem(f"{error} {outcome}", code="commit")]) from error
        finally:
            self.written = [touch for change in done for touch in change.touches]


_open: ContextVar[Commit | None] = ContextVar("commit", default=None)


@contextmanager
def committing() -> Iterator[Commit]:
    """All that is written inside appears when the outermost such block ends well, or never."""
    if outer := _open.get():
        yield outer
        return
    with joining() as commit:
        token = _open.set(commit)
        try:
            yield commit
        finally:
            _open.reset(token)


@contextmanager
def joining() -> Iterator[Commit]:
    """For a writer: the commit that is under way, or else one for this block's own changes."""
    if outer := _open.get():
        yield outer
        return
    commit = Commit()
    with ExitStack() as closing:
        try:
            yield commit
            if commit.changes and not commit.abandoned:
                _complete_unbroken(commit)
        finally:
            for change in commit.changes:
                closing.callback(change.close)


def _complete_unbroken(commit: Commit) -> None:
    """Ctrl-C comes too late now. Heeding it would report a stop, and invite a second run."""
    with ThreadPoolExecutor(1) as thread:
        completion = thread.submit(commit._complete)
        while not completion.done():
            with suppress(KeyboardInterrupt):
                wait([completion])
    completion.result()
