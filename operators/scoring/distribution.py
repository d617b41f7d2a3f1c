"""The histogram of a table's scores, as the report and the editor draw it."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags, read_scores, without_gaps

BINS = 80
_MOST_GROUPS = 40


class Distribution(NamedTuple):
    scores: Floats
    """Of the rows that have one."""
    axis: Axis
    counts: Ints
    flagged: Ints | None
    """The part of each count that is flagged; None if the table has no flags."""
    threshold: float | None
    """The model's, if the flags agree with it."""
    by_group: dict[str, float]
    """Where each group has its own: those, lowest first. Of very many, an even selection."""
    first_outlier: float | None
    """The lowest flagged score, if it is above all the others."""

    @classmethod
    def of(cls, table: Table) -> "Distribution | None":
        """None if no row has a score."""
        scores, flags = read_scores(table), read_flags(table)
        known = without_gaps(scores)
        if not len(known):
            return None
        model = table.origin and table.origin.model
        levels = dict(model.thresholds_by_group) if model and flags is not None else {}
        threshold = levels.pop("", None)
        by_group = _thinned(levels)
        if threshold is not None and (flags is None or (flags != (scores > threshold)).any()):
            threshold = None
        marks = list(by_group.values()) if threshold is None else [threshold]
        axis = Axis.of(np.append(known, marks) if marks else known)
        counts = axis.counts(known, BINS)
        if flags is None:
            return cls(known, axis, counts, None, None, {}, None)
        odd = without_gaps(scores[flags])
        spared = np.nanmax(scores, where=~flags, initial=-np.inf)
        parted = len(odd) and -np.inf < spared < odd.min()
        first = float(odd.min()) if parted else None
        return cls(known, axis, counts, axis.counts(odd, BINS), threshold, by_group, first)


def _thinned(levels: dict[str, float]) -> dict[str, float]:
    names = sorted(levels, key=levels.__getitem__)
    places = np.linspace(0, len(names) - 1, min(len(names), _MOST_GROUPS)).round().astype(int)
    return {names[place]: levels[names[place]] for place in places}


def bar_height(count: Ints | int) -> Floats:
    """Logarithmic, so that one row shows beside a million."""
    return np.where(np.greater(count, 0), np.log10(np.maximum(count, 1)) + 0.3, 0)


def count_ticks(most: int) -> list[int]:
    powers = [10**power for power in range(len(str(most)))]
    return powers if most >= 100 else [n * p for p in powers for n in (1, 2, 5) if n * p <= most]
