"""Why rows scored as they did, column by column."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Floats, Ints, Points


class Reasons(NamedTuple):
    """A detector's account of some points. Both arrays are (d, n)."""

    terms: Floats
    """Each column's part in each row's score: at least 0, on any scale that suits the row."""
    usual: Floats
    """The value that would not have stood out."""


class Condition(NamedTuple):
    """What the rows that a value was compared with hold in one of the user's columns."""

    column: str
    value: str | None = None
    """This category, as text. With neither a value nor a bound, a blank."""
    low: float | None = None
    """Or a number that is at least this, and at most `high`. Either end may be open."""
    high: float | None = None


PEERS = pl.List(
    pl.Struct({"column": pl.String, "value": pl.String, "low": pl.Float64, "high": pl.Float64})
)
"""The type of a series with each row's `Condition`s."""


class Reason(NamedTuple):
    """One column's part in the scores of a table's rows."""

    term: Floats
    value: pl.Series
    usual: pl.Series
    comparison: pl.Series | None = None
    """What each value was compared with, in the user's names and units, as a clause to follow
    "where": `city Berlin has DE in 44 of 45 rows`. Empty for a row where `usual` says it all."""
    peers: pl.Series | None = None
    """The same rows as data, of type `PEERS`."""
    occasion: pl.Series | None = None
    """When the usual value is usual, as words to follow the value: `on a Wednesday`."""
    remark: pl.Series | None = None
    """On the whole row, and so the same for every column: `like row 812, which you confirmed`."""

    def take(self, rows: Ints) -> "Reason":
        return Reason(self.term[rows], *(part.gather(rows) for part in self.series))

    @property
    def series(self) -> tuple[pl.Series, ...]:
        """All but the term, with gaps for what the detector did not give."""

        def given(part: pl.Series | None, dtype: pl.DataType) -> pl.Series:
            return pl.Series(dtype=dtype).clear(len(self.term)) if part is None else part

        texts = self.comparison, self.occasion, self.remark
        comparison, *words = (given(text, pl.String()) for text in texts)
        return self.value, self.usual, comparison, given(self.peers, PEERS), *words


Explanation = dict[str, Reason]
"""Reasons by column name."""
Bands = dict[str, Floats]
"""By column name, (3, rows): the expected value, and the lowest and the highest ordinary one."""


def gathered(pieces: Iterable[tuple[Ints, Explanation]], length: int) -> Explanation:
    """From the explanations of some rows each, that of all `length` rows."""
    by_name: dict[str, list[tuple[Ints, Reason]]] = {}
    for rows, explanation in pieces:
        for name, reason in explanation.items():
            by_name.setdefault(name, []).append((rows, reason))
    return {name: _gathered(parts, length) for name, parts in by_name.items()}


def _gathered(parts: list[tuple[Ints, Reason]], length: int) -> Reason:
    rows = np.concatenate([rows for rows, _ in parts])
    term = np.zeros(length)
    term[rows] = np.concatenate([reason.term for _, reason in parts])
    places = pl.Series(dtype=pl.Int64).extend_constant(None, length).scatter(rows, range(len(rows)))

    def in_row_order(pieces: Iterable[pl.Series]) -> pl.Series:
        stacked = pl.concat([piece.to_frame("x") for piece in pieces], how="vertical_relaxed")
        return stacked.to_series().gather(places)

    series = zip(*(reason.series for _, reason in parts), strict=True)
    return Reason(term, *map(in_row_order, series))


def reasons_by_substitution(
    score: Callable[[Points], Floats],
    points: Points,
    usual: Floats,
    score_swapped: Callable[[Floats, Floats], Floats] | None = None,
) -> Reasons:
    """For any detector: how far the score falls when one column takes its usual value, plus how
    far a wholly usual row's score rises when it takes that one value from the row.

    The first half sees broken relations, the second sees a column whose effect others mask.
    `score_swapped` is for a detector that has a quicker way than scoring once for each column.
    """

    def by_column(rows: Floats, others: Floats) -> Floats:
        """(d, rows): the scores when one column takes its values from `others`."""
        swaps = ([*rows[:at], others[at], *rows[at + 1 :]] for at in range(len(rows)))
        return np.array([score(Points(columns)) for columns in swaps])

    swapped = score_swapped or by_column
    own, ordinary = points.matrix(), np.repeat(usual[:, None], points.n, axis=1)
    fall = score(points) - swapped(own, ordinary)
    rise = swapped(ordinary, own) - score(Points(usual[:, None]))
    return Reasons(np.maximum(fall, 0) / 2 + np.maximum(rise, 0) / 2, ordinary)
