"""A review apart from its widgets: saving each verdict, and ranking the rows again."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from PySide6.QtCore import QLockFile

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Bools, Ints
from oddflow.engine.storage.safe_write import ensure_writable
from oddflow.engine.table import Table
from oddflow.gui.results.arrangement import Arrangement, Listing
from oddflow.operators.evaluate.learn_from_verdicts import LearnFromVerdicts, rescored
from oddflow.operators.evaluate.review import reviewed
from oddflow.operators.scoring.verdicts.file import Mark, VerdictFile
from oddflow.operators.scoring.verdicts.identity import Identity
from oddflow.operators.scoring.verdicts.learner import Learner

_LOCK_MILLISECONDS = 3000


class Ledger:
    """The verdict file of one table, which other editors and a spreadsheet may change too."""

    def __init__(self, path: Path, table: Table) -> None:
        self.file = VerdictFile.read(path, Identity.of(table))

    def refresh(self) -> bool:
        """Read the file again. True if it has changed."""
        fresh = VerdictFile.read(self.file.path, self.file.identity)
        if changed := not fresh.lines.equals(self.file.lines):
            self.file = fresh
        return changed

    def record(self, rows: Ints, marks: Sequence[Mark]) -> None:
        """Put these on the disk, among whatever the file holds by now."""
        path = self.file.path.resolve()
        ensure_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(path.with_name(f".{path.name}.lock")))
        if not lock.tryLock(_LOCK_MILLISECONDS):
            raise OddflowError(f'another editor is writing "{path.name}". Try again.')
        try:
            self.refresh()
            changed = self.file.with_marks(rows, marks)
            changed.write()
            self.file = changed
        finally:
            lock.unlock()


class Ranked(NamedTuple):
    result: Table
    """As the steps would give it."""
    shown: Table
    """With the verdicts in the words of the keys."""
    arrangement: Arrangement
    listing: Listing
    judged: Bools


class Reranker:
    """Does what Review and Learn from Verdicts do, without repeating what no verdict changes."""

    def __init__(
        self, ctx: Context, table: Table, detector: AnomalyModel | None, step: LearnFromVerdicts
    ) -> None:
        self._ctx, self._table, self._detector, self._step = ctx, table, detector, step
        self.takes_past = True

    @cached_property
    def learner(self) -> Learner | None:
        if self._detector is None or not len(self._table):
            return None
        with parallel.working():
            return Learner(self._ctx, self._table, self._detector)

    def ranked(self, file: VerdictFile, arrangement: Arrangement, prepared: bool = False) -> Ranked:
        ctx, marks = self._ctx, file.by_row
        with parallel.working():
            result, past = reviewed(self._table, file)
            verdict, note = result.columns[-2:]
            if self._detector:
                earlier = past if self.takes_past else None
                learned = self._step.learned(ctx, self.learner, result, earlier)
                result = rescored(ctx, result, *learned or (self._detector, None))
        words = pl.DataFrame({verdict: marks["verdict"], note: marks["note"]})
        shown = result.shown(original_values=not prepared)
        shown = Table(shown.frame.with_columns(words), shown.roles).with_origin(shown.origin)
        return Ranked(result, shown, arrangement, arrangement.listing(shown), file.judged_rows)


def kept_in_place(passed: Ints, order: Ints, done: Bools) -> Ints:
    """The rows that the user has `passed` stay. Then come the others that are `done`, and then
    the rest, each in `order`."""
    left = np.ones(len(done), np.bool_)
    left[passed] = False
    order = order[left[order]]
    is_done = done[order]
    return np.concatenate([passed, order[is_done], order[~is_done]])
