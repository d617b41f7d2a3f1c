"""Unknown is not normal: the cells of new rows that are like nothing in training.

A detector's score may level off or pass over them, so they are flagged whatever the score.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.errors import Tally
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.points import LARGEST, Bools, Floats, Ints
from oddflow.engine.watching.profile import Fences, Profile
from oddflow.engine.watching.raw_rows import RawRows


@dataclass(frozen=True)
class Surprises:
    """Each dictionary holds only the columns that have such cells."""

    raw: RawRows
    gaps: dict[str, Bools]
    """Infinities, blanks where training had none, and rows of nothing but blanks."""
    values: dict[str, Bools]
    """Values far outside training, and constants that have moved."""
    usual: dict[str, pl.Series]

    @classmethod
    def of(
        cls, raw: RawRows, profile: Profile | None, fences: Fences | None, groups: Ints | int = 0
    ) -> Self | None:
        """None if there are none. `groups` is each row's place in `fences`."""
        gaps, values = _gaps(raw, profile), _past(raw, fences, groups) if fences else {}
        categories = profile.categories if profile else ()
        for known in categories:
            if len(known.values) == 1 and known.name in raw.texts:
                moved = (raw.column(known.name) != known.values[0]).fill_null(False)
                values |= {known.name: moved.to_numpy()} if moved.any() else {}
        if not (gaps or values):
            return None
        usual: dict[str, pl.Series] = {}
        odd, everyone = gaps | values, np.broadcast_to(groups, raw.length)
        for place, name in enumerate(fences.names if fences else ()):
            if fences and name in odd:
                is_known = pl.Series(fences.high[everyone, place] < LARGEST)
                usual[name] = pl.Series(fences.usual[everyone, place]).set(~is_known, None)
        for known in categories:
            if known.values and known.name in odd:
                usual[known.name] = pl.repeat(known.values[0], raw.length, eager=True)
        return cls(raw, gaps, values, usual)

    @cached_property
    def cells(self) -> dict[str, Bools]:
        both = {n: self.gaps[n] | self.values[n] for n in self.gaps.keys() & self.values.keys()}
        return self.gaps | self.values | both

    def outliers(self, scores: Floats) -> Bools:
        """A row that its gap left without a score is not flagged: its flag stays empty."""
        gaps = self.raw.any_of(self.gaps.values()) & ~np.isnan(scores)
        return gaps | self.raw.any_of(self.values.values())

    def tally(self, outliers: Bools, is_flagged: bool) -> Tally:
        wording = "{count} with a value in {names} that is like nothing in training: " + (
            "flagged whatever the score." if is_flagged else "odd whatever the score."
        )
        names = tuple(name for name, cells in self.cells.items() if (cells & outliers).any())
        return Tally(int(outliers.sum()), wording, names=names)

    def explain(self, rows: Ints) -> Explanation:
        """The surprising cells of each row share its blame equally."""

        def reason(name: str, cells: Bools) -> Reason:
            values = self.raw.column(name).gather(rows)
            usual = self.usual[name].gather(rows) if name in self.usual else values.clear(len(rows))
            return Reason(cells[rows].astype(float), values, usual)

        return {name: reason(name, cells) for name, cells in self.cells.items()}


def _gaps(raw: RawRows, profile: Profile | None) -> dict[str, Bools]:
    found = {}
    # In a model of one column, a row of blanks is just a blank.
    all_have_gaps = len(raw.gaps) == len(raw.names) > (profile is not None)
    empty_rows = all_have_gaps and np.logical_and.reduce(list(raw.gaps.values()))
    for name, gaps in raw.gaps.items():
        if profile is None or profile.blanks_by_name.get(name, 1):
            infinite = name in raw.numbers and np.isinf(raw.numbers[name].whole)
            gaps = gaps & (infinite | empty_rows)
        if gaps.any():
            found[name] = gaps
    return found


def _past(raw: RawRows, fences: Fences, groups: Ints | int) -> dict[str, Bools]:
    found = {}
    low, high = fences.low[groups].T, fences.high[groups].T
    extremes = dict(zip(raw.numbers, raw.extremes.T.tolist(), strict=True))
    for name, floor, ceiling in zip(fences.names, low, high, strict=True):
        if name not in extremes:
            continue
        least, most = extremes[name]
        if isinstance(groups, int) and floor <= least and most <= ceiling:
            continue
        values = raw.numbers[name].whole
        past = ((values < floor) | (values > ceiling)) & np.isfinite(values)
        if past.any():
            found[name] = past
    return found
