"""What some new rows were like, in a fixed size, so that the batches of a stream add up."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl

from oddflow.engine.categories import UNSEEN, Categories
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.engine.watching.attendance import Attendance, Attending
from oddflow.engine.watching.habits import Standstill
from oddflow.engine.watching.profile import Profile
from oddflow.engine.watching.raw_rows import RawRows

if TYPE_CHECKING:
    from oddflow.engine.model import AnomalyModel

SAMPLE_ROWS = 1024
_MOST_NEW_VALUES = 50


class TextCounts(NamedTuple):
    known: Ints
    """The rows with each of the values that training had."""
    unseen: int
    commonest_unseen: Counter[str]

    @classmethod
    def of(cls, values: pl.Series, training: Categories) -> Self:
        places = training.places(values).fill_null(len(training.values)).to_numpy().astype(np.int64)
        counts = np.bincount(places - UNSEEN, minlength=len(training.values) + 2)
        new = (
            Categories.of(values.filter(places == UNSEEN), _MOST_NEW_VALUES) if counts[0] else None
        )
        commonest = dict(zip(new.values, new.counts.tolist(), strict=True)) if new else {}
        return cls(counts[1:-1], int(counts[0]), Counter(commonest))

    def then(self, later: "TextCounts") -> "TextCounts":
        commonest = (self.commonest_unseen + later.commonest_unseen).most_common(_MOST_NEW_VALUES)
        unseen = self.unseen + later.unseen
        return TextCounts(self.known + later.known, unseen, Counter(dict(commonest)))


@dataclass(frozen=True)
class Survey:
    """Of rows that a model has scored, in the names and units of their file."""

    profile: Profile | None
    is_steady: bool
    looks_back: bool
    threshold: float | None

    rows: int
    scored: int
    flagged: int | None
    """None if the rows have no flags."""
    passed_over: int
    """The rows without a score, other than for a blank in a column that had blanks in training."""
    gaps: Counter[str]
    """The rows in which each column is blank or infinite."""
    numbers: tuple[str, ...]
    sample: Floats
    """(numbers, rows), drawn evenly from all rows and in no order."""
    standstills: list[Standstill]
    """One for each of the numbers, and last one for those that do not grow, together."""
    texts: dict[str, TextCounts]
    attendance: Attendance | None

    @classmethod
    def of(cls, model: "AnomalyModel", scored: Table, profile: Profile | None) -> Self:
        """`profile` is what the rows will be compared with."""
        raw = model.raw_rows(scored)
        scores, flags = scored.result("score"), scored.result("outlier")
        assert scores is not None
        drawn = np.random.default_rng(0).choice(raw.length, min(raw.length, SAMPLE_ROWS), False)
        growing = set(np.compress(profile.growing, profile.numbers)) if profile else ()
        moving = np.array([name not in growing for name in raw.numbers], bool)
        has_numbers = raw.length and raw.numbers
        standstills = [*raw.standstills, raw.joint_standstill(moving)] if has_numbers else []
        return cls(
            profile=profile,
            is_steady=model.is_steady,
            looks_back=not model.row_wise,
            threshold=model.threshold,
            rows=raw.length,
            scored=scores.count(),
            flagged=None if flags is None else int(flags.cast(pl.Boolean, strict=False).sum()),
            passed_over=_passed_over(scores, raw, profile),
            gaps=Counter({name: int(gaps.sum()) for name, gaps in raw.gaps.items()}),
            numbers=tuple(raw.numbers),
            sample=raw.at(drawn),
            standstills=standstills,
            texts={
                known.name: TextCounts.of(raw.texts[known.name], known)
                for known in (profile.categories if profile else ())
                if known.name in raw.texts
            },
            attendance=model.attendance(scored) if isinstance(model, Attending) else None,
        )

    @classmethod
    def behind(cls, table: Table) -> "Survey | None":
        """Of all the new rows that were scored along with those of `table`, if that is known."""
        model = table.origin and table.origin.model
        if not (table.origin and model):
            return None
        days = (batch.scored for batch in table.origin.batches if batch.scored is not None)
        surveys = [cls.of(model, scored, model.profile) for scored in days]
        return reduce(Survey.then, surveys) if surveys else None

    def then(self, later: "Survey") -> "Survey":
        """With the rows that follow these."""
        if not (self.rows and later.rows):
            return self if self.rows else later
        rows = self.rows + later.rows
        rng = np.random.default_rng(rows)
        own = int((rng.choice(rows, min(rows, SAMPLE_ROWS), False) < self.rows).sum())
        sample = np.hstack([self.sample[:, :own], later.sample[:, : min(rows, SAMPLE_ROWS) - own]])
        return replace(
            self,
            rows=rows,
            scored=self.scored + later.scored,
            flagged=None if self.flagged is None else self.flagged + (later.flagged or 0),
            passed_over=self.passed_over + later.passed_over,
            gaps=self.gaps + later.gaps,
            sample=rng.permutation(sample, axis=1),
            standstills=[
                a.then(b) for a, b in zip(self.standstills, later.standstills, strict=True)
            ],
            texts={name: counts.then(later.texts[name]) for name, counts in self.texts.items()},
            attendance=self.attendance
            and later.attendance
            and self.attendance.then(later.attendance),
        )


def _passed_over(scores: pl.Series, raw: RawRows, profile: Profile | None) -> int:
    if not scores.has_nulls():
        return 0
    usual = [
        np.isnan(raw.numbers[name].whole) if name in raw.numbers else gaps
        for name, gaps in raw.gaps.items()
        if profile and profile.blanks_by_name.get(name)
    ]
    return int((scores.is_null().to_numpy() & ~raw.any_of(usual)).sum())
