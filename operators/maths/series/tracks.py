"""What is remembered of one series, and how new rows carry it on."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.alarms import following_thresholds
from oddflow.operators.maths.series.learning import LEAST_ROWS, learn, looking_back
from oddflow.operators.maths.series.norms import Norms
from oddflow.operators.maths.series.rows import Series
from oddflow.operators.maths.series.views import MOST_REMEMBERED, REACH, Views, remembered_rows

HEAD = 4
"""The lines of a track's rows that come before the values: the time, the clock and `_SCORES`."""
_SCORES = slice(2, HEAD)
"""With and without the windows."""
_PIECE = MOST_REMEMBERED
SETTLED_ROWS = 256
"""With so many in training, a series keeps its norms. Learning on would take in its faults."""


class Visit(NamedTuple):
    """A wish to see the views of some of the rows that are given."""

    rows: Ints
    show: Callable[[Views, Ints, Ints], None]
    """Is called with views, some of `rows`, and the places of those after the views' `first`."""

    def within(self, places: Ints, piece: slice) -> tuple[Ints, Ints]:
        own = places[self.rows]
        is_inside = (own >= piece.start) & (own < piece.stop)
        return self.rows[is_inside], own[is_inside] - piece.start


class Track(NamedTuple):
    rows: Floats
    """(HEAD + columns, rows): the last ones, oldest first."""
    offset: int
    """The rows that came before those."""
    norms: Floats
    """As a vector, and all 0 until there are rows enough to learn from."""
    last: float = np.nan
    """The time at which the last batch ended. The next may bring more rows of that time."""

    @classmethod
    def empty(cls, columns: int) -> Self:
        return cls(np.empty((HEAD + columns, 0)), 0, np.zeros(Norms.size(columns)))

    @property
    def length(self) -> int:
        return self.offset + int(self.rows.shape[1])


def trained(series: Series) -> tuple[Track, Floats, Floats]:
    """The track, and the scores and following thresholds in hindsight. Each piece of a long series
    has norms of its own."""
    rows, places = _distinct(_lines(series))
    whole, (scores, own) = _series(rows, series), rows[_SCORES]
    if whole.length < LEAST_ROWS:
        return Track.empty(len(series.values))._replace(rows=rows), scores[places], own[places]

    def score(piece: slice) -> Views | None:
        views = learn(whole.cut(piece.start, piece.stop))
        rows[_SCORES, piece] = views.scores, views.own_scores
        return looking_back(views) if piece.stop >= whole.length else None

    recent = parallel.each(score, parallel.even_spans(whole.length, _PIECE))[-1]
    assert recent
    found = scores[places], following_thresholds(scores, own, 0, 0, True)[places]
    rows[_SCORES] = np.nan
    rows[_SCORES, -len(recent.scores) :] = recent.scores, recent.own_scores
    recent.norms.is_settled[...] = whole.length >= SETTLED_ROWS
    forgotten = max(whole.length - remembered_rows(recent.norms), 0)
    return Track(rows[:, forgotten:].copy(), forgotten, recent.norms.vector), *found


def revisit(series: Series, visit: Visit) -> None:
    """See some training rows as `trained` did, working on no other piece."""
    rows, places = _distinct(_lines(series))
    whole = _series(rows, series)

    def show(piece: slice) -> None:
        if len((wanted := visit.within(places, piece))[0]):
            visit.show(learn(whole.cut(piece.start, piece.stop)), *wanted)

    if whole.length >= LEAST_ROWS:
        parallel.each(show, parallel.even_spans(whole.length, _PIECE))


def carried_on(
    track: Track, new: Series, visit: Visit | None = None
) -> tuple[Track, Floats, Floats]:
    """The track with `new` in it, and those rows' scores and following thresholds.

    A series that is not settled is learned anew each time that its rows have doubled.
    """
    rows, places = _merged(track, _lines(new))
    whole = _series(rows, new._replace(offset=track.offset))
    norms, stop = Norms(len(new.values), track.norms), int(places.max()) + 1
    start = first = int(places.min())
    while start < stop:
        parallel.checkpoint()
        due = max(2 * int(norms.rows), LEAST_ROWS)
        due = stop if norms.is_settled or due > REACH else due  # Till then no row is forgotten.
        if due <= start:
            norms = looking_back(learn(whole.cut(0, start))).norms
            continue
        end = int(min(stop, start + _PIECE, due))
        if norms.rows:
            back = min(start, remembered_rows(norms))
            views = Views(whole.cut(start - back, end), norms, back)
            rows[_SCORES, start:end] = views.scores, views.own_scores
            if visit and len((wanted := visit.within(places, slice(start, end)))[0]):
                visit.show(views, *wanted)
        start = end
    scores, own = rows[_SCORES, :stop]
    thresholds = following_thresholds(scores, own, first, track.offset, False)
    # Rows of the past are carried on from, without forgetting the present.
    most = remembered_rows(norms) if norms.rows else LEAST_ROWS
    forgotten = int(max(stop - most, 0))
    kept = np.hstack([rows[:, forgotten:stop], rows[:, stop:][:, -most:]])
    after = Track(kept, track.offset + forgotten, norms.vector, new.times[-1])
    return after, scores[places], thresholds[places - first]


def _lines(series: Series) -> Floats:
    return np.vstack(
        [series.times, series.clock, np.full((2, series.length), np.nan), series.values]
    )


def _series(rows: Floats, like: Series) -> Series:
    return like._replace(times=rows[0], clock=rows[1], values=rows[HEAD:])


def _merged(track: Track, new: Floats) -> tuple[Floats, Ints]:
    """Old and new rows in order, and the places of the new. They replace old rows of their time."""
    old = track.rows
    if old.size and new[0, 0] <= old[0, -1]:
        goes_on = (old[0] == track.last) & (track.last == new[0, 0])
        old = old[:, goes_on | ~np.isin(old[0], new[0])]
    rows = np.hstack([old, new])
    places = np.arange(old.shape[1], rows.shape[1])
    if old.size and new[0, 0] < old[0, -1]:
        order = np.argsort(rows[0], kind="stable")
        rows, places = rows[:, order], np.argsort(order)[places]
    rows, distinct = _distinct(rows)
    return rows, distinct[places]


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    """Rows of the same time and values are one row. Gives those, and each row's place in them."""
    twins = np.arange(rows.shape[1])
    if (is_tied := rows[0, 1:] == rows[0, :-1]).any():
        tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
        cells = np.ascontiguousarray(np.delete(rows[:, tied], _SCORES, axis=0).T)
        _, firsts, kinds = np.unique(cells.view(f"V{cells[0].nbytes}")[:, 0], True, True)
        twins[tied] = tied[firsts[kinds]]
        is_first = twins == np.arange(len(twins))
        rows, twins = rows[:, is_first], (np.cumsum(is_first) - 1)[twins]
    return np.ascontiguousarray(rows), twins
