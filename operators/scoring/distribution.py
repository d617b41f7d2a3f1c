"""The histogram of a table's scores, as the report and the editor draw it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.scores import read_flags, read_scores, without_gaps

BINS = 80
_MOST_GROUPS = 40
_QUANTILES = 4001


class Distribution(NamedTuple):
    scores: Floats
    """Of the rows that have one; or their quantiles, if some rows were left out."""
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
    def of(cls, table: Table, left_out: pl.DataFrame | None = None) -> "Distribution | None":
        """None if no row has a score. `left_out` stands for more rows, as an `Excerpt` has it."""
        scores, flags = read_scores(table), read_flags(table)
        known = without_gaps(scores)
        if left_out is not None:
            known = _evenly_among(known, left_out)
        if not len(known):
            return None
        model = table.origin and table.origin.model
        levels = dict(model.thresholds_by_group) if model and flags is not None else {}
        threshold = levels.pop("", None)
        by_group = _thinned(levels)
        surprising = table.origin.surprising_rows if table.origin else None
        by_score = flags if flags is None or surprising is None else flags[~surprising]
        judged = scores if surprising is None else scores[~surprising]
        if threshold is not None and np.any(by_score != (judged > threshold)):
            threshold = None
        marks = list(by_group.values()) if threshold is None else [threshold]
        axis = Axis.of(np.append(known, marks) if marks else known)
        counts = axis.counts(without_gaps(scores), BINS) + _counts(axis, left_out)
        if flags is None:
            return cls(known, axis, counts, None, None, {}, None)
        odd = without_gaps(scores[flags])
        spared = np.nanmax(scores, where=~flags, initial=-np.inf)
        parted = len(odd) and -np.inf < spared < odd.min()
        first = float(odd.min()) if parted else None
        flagged = axis.counts(odd, BINS)
        if left_out is not None:
            flagged += _counts(axis, left_out.filter("flagged"))
            first = None if left_out["flagged"].any() else first
        return cls(known, axis, counts, flagged, threshold, by_group, first)


def _evenly_among(scores: Floats, left_out: pl.DataFrame) -> Floats:
    """Evenly spaced quantiles of `scores` and those left out, from the least to the greatest."""
    values = np.append(scores, left_out["score"])
    weights = np.append(np.ones(len(scores)), left_out["rows"])
    steps = np.linspace(0, 1, _QUANTILES)
    return (
        np.quantile(values, steps, weights=weights, method="inverted_cdf")
        if len(values)
        else values
    )


def _counts(axis: Axis, left_out: pl.DataFrame | None) -> Ints | int:
    if left_out is None:
        return 0
    return axis.counts(left_out["score"].to_numpy(), BINS, left_out["rows"].to_numpy())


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
