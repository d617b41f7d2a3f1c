"""The histogram of a table's scores, as the report and the editor draw it."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags, read_scores, without_gaps

BINS = 80


class Distribution(NamedTuple):
    scores: Floats
    """Of the rows that have one."""
    axis: Axis
    counts: Ints
    flagged: Ints | None
    """The part of each count that is flagged; None if the table has no flags."""
    threshold: float | None
    """The one given, if the flags agree with it."""
    first_outlier: float | None
    """The lowest flagged score, if it is above all the others."""

    @classmethod
    def of(cls, table: Table, threshold: float | None = None) -> "Distribution | None":
        """None if no row has a score."""
        scores, flags = read_scores(table), read_flags(table)
        known = without_gaps(scores)
        if not len(known):
            return None
        if threshold is not None and (flags is None or (flags != (scores > threshold)).any()):
            threshold = None
        axis = Axis.of(known if threshold is None else np.append(known, threshold))
        counts = axis.counts(known, BINS)
        if flags is None:
            return cls(known, axis, counts, None, None, None)
        odd = without_gaps(scores[flags])
        spared = np.nanmax(scores, where=~flags, initial=-np.inf)
        parted = len(odd) and -np.inf < spared < odd.min()
        first = float(odd.min()) if parted else None
        return cls(known, axis, counts, axis.counts(odd, BINS), threshold, first)


def bar_height(count: Ints | int) -> Floats:
    """Logarithmic, so that one row shows beside a million."""
    return np.where(np.greater(count, 0), np.log10(np.maximum(count, 1)) + 0.3, 0)


def count_ticks(most: int) -> list[int]:
    powers = [10**power for power in range(len(str(most)))]
    return powers if most >= 100 else [n * p for p in powers for n in (1, 2, 5) if n * p <= most]
