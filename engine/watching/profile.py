"""A small description of a model's training rows, to hold new rows against."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import polars as pl

from oddflow.engine.categories import Categories
from oddflow.engine.points import LARGEST, Bools, Floats, Ints, glimpsed_rows
from oddflow.engine.record import Record, Shape
from oddflow.engine.watching import habits
from oddflow.engine.watching.chunked import Chunked
from oddflow.engine.watching.raw_rows import RawRows

QUANTILES = 33
MEDIAN = QUANTILES // 2
_SHARES = np.linspace(0, 1, QUANTILES)
_MOST_CATEGORIES = 1000
_SHOULDER = 3
"""This many quantiles in from either end, about a tenth of the rows, a tail begins."""
_LEAST_REACH, _MOST_REACH, _GROWING_REACH = 3, 30, 1000
ROUNDING = 1e-7
"""A constant may change by this share of itself, as it does between 32 and 64 bits."""
_NO_FENCE = (-LARGEST, LARGEST, 0.0)


class Fences(Record, kind="profile.fences"):
    """Past these a number is far outside training. A model of groups has a row for each."""

    names: Annotated[tuple[str, ...], Shape("numbers")]
    low: Annotated[Floats, Shape("groups", "numbers")]
    high: Annotated[Floats, Shape("groups", "numbers")]
    usual: Annotated[Floats, Shape("groups", "numbers")]

    @classmethod
    def of(cls, groups: Sequence[tuple["Profile | None", bool]]) -> Self:
        """A row for each group's profile, given with whether its model is steady. A group without
        one lets everything pass."""
        known = [(row, own, steady) for row, (own, steady) in enumerate(groups) if own]
        names = tuple(dict.fromkeys(name for _, own, _ in known for name in own.numbers))
        places = {name: place for place, name in enumerate(names)}
        low, high, usual = (np.full((len(groups), len(names)), value) for value in _NO_FENCE)
        if names:
            rows = [row for row, own, _ in known for _ in own.numbers]
            at = rows, [places[name] for _, own, _ in known for name in own.numbers]
            quantiles = np.concatenate([own.quantiles for _, own, _ in known])
            values = np.concatenate([own.rows - own.blanks for _, own, _ in known])
            growing = np.concatenate([own.growing | (not steady) for _, own, steady in known])
            low[at], high[at] = _far_ends(quantiles, values, growing)
            usual[at] = quantiles[:, MEDIAN]
        return cls(names=names, low=low, high=high, usual=usual)

    def ends(self, group: int = 0) -> dict[str, tuple[float, float]]:
        """The low and the high fence of each column."""
        pairs = zip(self.low[group].tolist(), self.high[group].tolist(), strict=True)
        return dict(zip(self.names, pairs, strict=True))


class Profile(Record, kind="profile"):
    """Of the columns that the model takes from a raw file, in that file's names and units."""

    rows: int
    numbers: Annotated[tuple[str, ...], Shape("numbers")]
    blanks: Annotated[Ints, Shape("numbers", least=0)]
    """The rows in which each is missing or infinite."""
    quantiles: Annotated[Floats, Shape("numbers", QUANTILES)]
    """In even steps. The least and the greatest are exact, and the others from a sample."""
    growing: Annotated[Bools, Shape("numbers")]
    """Those that leave their range by nature, as a counter does."""
    wander: Annotated[Floats, Shape("numbers", 2, least=0)]
    """As `habits.wander` gives it."""
    standstills: Annotated[Ints, Shape("numbers", least=1)]
    """The longest run of one value in each."""
    standstill: int
    """The longest run of rows that are the same in all numbers that do not grow."""
    variety: float
    """The share of a sample's rows that differ in those numbers."""
    categories: tuple[Categories, ...]
    clumping: Annotated[tuple[float, ...], Shape("texts")]
    """For each of those, how much more often than by chance a value is that of the row before."""
    dates: Annotated[tuple[str, ...], Shape("dates")]
    date_blanks: Annotated[tuple[int, ...], Shape("dates")]
    scores: Annotated[Floats, Shape(QUANTILES)]
    """Likewise, of the training rows' scores."""
    score_wander: tuple[float, float]
    flagged: int
    """By the thresholds that the model had then."""
    unscored: int
    """The rows that got no score though they had no blank, such as the first of a window."""

    @classmethod
    def of(cls, raw: RawRows, scores: Floats, flagged: int) -> Self:
        standstills = [own.longest for own in raw.standstills]  # first: they bring the extremes
        columns = [*raw.numbers.values(), Chunked([scores])]
        extremes = np.vstack([raw.extremes.T, [scores.min(), scores.max()]])
        blanks, quantiles = _described(columns, extremes, raw.length)
        places = habits.sampled_runs(raw.length)
        sample = np.array([column.at(places) for column in columns])
        ranks = habits.ranks(sample, quantiles)
        both = habits.wander(np.concatenate([ranks, abs(ranks - 0.5)]))
        of_level, of_spread = both[: len(ranks)], both[len(ranks) :]
        wander = np.maximum(of_level, of_spread)
        growing = habits.grows(ranks, of_level)[:-1]
        moving = sample.reshape(len(columns), -1)[:-1][~growing]
        categories = tuple(
            Categories.of(text.alias(name), _MOST_CATEGORIES) for name, text in raw.texts.items()
        )
        unscored = np.isnan(scores) & ~raw.any_of(raw.gaps.values()) if blanks[-1] else False
        return cls(
            rows=raw.length,
            numbers=tuple(raw.numbers),
            blanks=blanks[:-1],
            quantiles=quantiles[:-1],
            growing=growing,
            wander=wander[:-1],
            standstills=np.array(standstills, np.int64),
            standstill=raw.joint_standstill(~growing).longest,
            variety=habits.different_rows(moving) / places.size,
            categories=categories,
            clumping=tuple(_clumping(raw.texts[known.name], known) for known in categories),
            dates=tuple(raw.dates),
            date_blanks=tuple(dates.null_count() for dates in raw.dates.values()),
            scores=quantiles[-1],
            score_wander=tuple(wander[-1].tolist()),
            flagged=flagged,
            unscored=int(np.count_nonzero(unscored)),
        )

    def dimensions(self) -> dict[str, int]:
        return {"texts": len(self.categories)}

    @cached_property
    def blanks_by_name(self) -> dict[str, int]:
        return {
            **dict(zip(self.numbers, self.blanks.tolist(), strict=True)),
            **{known.name: self.rows - known.rows for known in self.categories},
            **dict(zip(self.dates, self.date_blanks, strict=True)),
        }

    def fences(self, is_steady: bool) -> Fences:
        return Fences.of([(self, is_steady)])


def _far_ends(quantiles: Floats, values: Ints, growing: Bools) -> Floats:
    """Beyond each end of training lies a margin of several times that end's distance from the
    median: the heavier the tail and the fewer the values, the wider. A constant has none."""
    shoulders = quantiles[:, [_SHOULDER, -1 - _SHOULDER]].T
    ends, median = quantiles[:, [0, -1]].T, quantiles[:, MEDIAN]
    with np.errstate(all="ignore"):
        distances = abs(ends - median)
        heaviness = np.nan_to_num(distances / abs(shoulders - median))
        reach = heaviness.clip(_LEAST_REACH, _MOST_REACH) * (1 + (20 / values) ** 2)
        reach = np.where(growing, _GROWING_REACH, reach)
        margins = np.maximum(distances, distances.mean(axis=0)) * reach + ROUNDING * abs(ends)
        # A column that had no values is not in use.
        far: Floats = ends + np.where(values, margins, np.inf) * [[-1], [1]]
    return far.clip(-LARGEST, LARGEST)


def _described(columns: list[Chunked], extremes: Floats, rows: int) -> tuple[Ints, Floats]:
    """Each column's number of gaps, and the quantiles of its other values; 0 if it has none."""
    blanks, places = np.zeros(len(columns), np.int64), glimpsed_rows(rows)
    glimpse = np.sort([column.at(places) for column in columns])
    quantiles = glimpse[:, (_SHARES * (len(places) - 1)).round().astype(np.int64)]
    quantiles[:, [0, -1]] = extremes
    for index in np.flatnonzero(~np.isfinite(extremes).all(axis=1)):
        values = columns[index].whole[np.isfinite(columns[index].whole)]
        blanks[index], quantiles[index], known = rows - len(values), 0, Chunked([values])
        if len(values):
            quantiles[index] = _described([known], known.extremes()[None], len(values))[1][0]
    return blanks, quantiles


def _clumping(values: pl.Series, known: Categories) -> float:
    """0 for rows in random order, and near 1 for rows that are sorted by the column."""
    by_chance = float(((known.counts / max(known.rows, 1)) ** 2).sum())
    repeated = (values[1:] == values[:-1]).mean()
    if not isinstance(repeated, float) or by_chance == 1:
        return 0.0
    return max(0.0, (repeated - by_chance) / (1 - by_chance))
