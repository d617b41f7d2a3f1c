"""Giving rows to their nearest centres, which are (k, d) matrices: the work under k-Means."""

import math
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.clusters.chunks import (
    Chunk,
    centre_matrix,
    chunk_spans,
    map_chunks,
    padded,
    passes_per_chunk,
    whole,
)

EMPTY = 1e-3
"""A cluster's weight when it has no rows: less than a row's, more than rounding leaves behind."""

_WORN = 1e-6  # A running sum that has shrunk to this share of itself has lost six digits.
_UNWEIGHTED = np.empty(0)


def squared_distances(points: Points, centres: Floats) -> Floats:
    """From every centre to every row, (k, n)."""
    out = np.empty((len(centres), padded(points.n)))
    centres = centre_matrix(centres, points)
    map_chunks(
        points, len(centres), lambda chunk: _kernels().squared_distances(*chunk, centres, out)
    )
    return out[:, : points.n]


def nearest(points: Points, centres: Floats, weights: Floats | None = None) -> tuple[Ints, float]:
    """Each row's nearest centre, and the sum of squares. Ties go to the lowest number."""
    labels, centres = np.empty(points.n, np.int64), centre_matrix(centres, points)
    given = centres, _UNWEIGHTED if weights is None else weights, labels
    sums = map_chunks(
        points, len(centres), lambda chunk: _kernels().find_nearest(*chunk, _room(), *given)
    )
    return labels, sum(sums)


class Ledger(NamedTuple):
    """What the kernels keep up to date, in place."""

    centres: Floats
    weights: Floats
    """Empty if each row weighs 1."""
    labels: Ints
    limits: Floats
    """For each row, the drift of the centres up to which it is sure to stay where it is."""
    pull: Floats
    """For each cluster, the sum of its rows' weighted offsets, and then of their weights."""


class Assignment:
    """Rows and their nearest centres, kept up to date as the centres move in place.

    A centre at its members' mean feels no pull from them, so after the first step only the rows
    that join or leave a cluster have to be added up. And a row need not be looked at again until
    the centres have drifted by its margin between the nearest two (Hamerly 2010).
    """

    sum_of_squares: float
    _counted: float
    """The sum of squares when it was last added up from all rows."""
    _pull: Floats
    _drift: float

    def __init__(self, points: Points, weights: Floats | None, centres: Floats) -> None:
        self.points, self.centres = points, centres
        self.labels = np.empty(points.n, np.int64)
        self._weights = _UNWEIGHTED if weights is None else weights
        self._limits = np.empty(points.n)
        self._count_afresh()

    @property
    def sizes(self) -> Floats:
        return self._pull[:, -1]

    @property
    def worn(self) -> bool:
        """Whether the running sums are mostly rounding, as when a wild row has left a cluster."""
        return self.sum_of_squares < _WORN * self._counted

    def update(self) -> None:
        """Give each row to its nearest centre."""
        self._assign()
        if self.worn:
            self._count_afresh()

    def settle(self, steps: int, least_gain: float) -> tuple[int, bool]:
        """After `update`, move each centre to its members' mean.

        A table too small to share out goes on to assign and move, until a cluster empties or for
        at most `steps` moves. That spares the GIL, so that several runs can go side by side.
        Returns the moves that gained over the share `least_gain`, and whether one did not.
        """
        points, k = self.points, len(self.centres)
        steps = min(steps, passes_per_chunk(points, k) if len(chunk_spans(points, k)) == 1 else 1)
        given = *self._state(self._pull), self.sum_of_squares, steps, float(least_gain)
        found = _kernels().settle(*whole(points), *given)
        taken, settled, self._drift, self.sum_of_squares = found
        return taken, settled

    def place(self, empty: int, centre: Floats) -> None:
        """Put a centre that has no rows somewhere else. Any row may now be nearer to it."""
        self.centres[empty], self._pull[empty], self._limits[:] = centre, 0, 0

    def renumber(self, order: Ints) -> None:
        np.argsort(order).take(self.labels, out=self.labels, mode="clip")
        self.centres, self._pull = self.centres[order], self._pull[order]

    def _count_afresh(self) -> None:
        self._pull = np.zeros((len(self.centres), self.points.d + 1))
        self.sum_of_squares, self._drift = 0.0, math.nan
        self._assign()
        self._counted, self._drift = self.sum_of_squares, 0.0

    def _assign(self) -> None:
        def work(chunk: Chunk) -> tuple[Floats, float]:
            pull = np.zeros(self._pull.shape)
            return pull, _kernels().assign(*chunk, *self._state(pull))

        pulls, changes = zip(*map_chunks(self.points, len(self.centres), work), strict=True)
        self._pull += sum(pulls)
        self.sum_of_squares = max(self.sum_of_squares + sum(changes), 0.0)

    def _state(self, pull: Floats) -> tuple[Floats, Ints, Ledger, float]:
        ledger = Ledger(self.centres, self._weights, self.labels, self._limits, pull)
        return _room(), np.empty(_kernels().TILE_ROWS, np.int64), ledger, self._drift


def add_centres(
    points: Points, weights: Floats | None, kept: Floats, draws: Floats, spread: bool
) -> Floats:
    """The `kept` centres, and one more for each row of uniform `draws`.

    Each draw picks a row that is no centre yet, with `spread` in proportion to its squared
    distance from them. The pick that lowers the sum of squares most is kept. If distinct rows run
    out, the remaining centres repeat the first.
    """
    tries = draws.shape[1]
    padded_weights, distances = np.zeros((2, padded(points.n)))
    padded_weights[: points.n], distances[: points.n] = 1 if weights is None else weights, np.inf
    for some in parallel.spans(len(kept), 16):
        found = squared_distances(points, kept[some]).min(axis=0)
        np.minimum(distances[: points.n], found, out=distances[: points.n])
    added = np.full((len(draws), points.d), np.nan)
    room = np.empty((tries, points.d)), np.empty((tries, len(distances)))
    for some in parallel.spans(len(draws), passes_per_chunk(points, tries)):
        parallel.checkpoint()
        given = padded_weights, distances, spread, draws[some], *room, added[some]
        _kernels().add_centres(*whole(points), *given)
    centres = np.concatenate([kept, added])
    return np.where(np.isnan(centres), centres[0], centres)


@cache
def _kernels() -> ModuleType:
    from oddflow.operators.maths.clusters import assignment_kernels

    return assignment_kernels


def _room() -> Floats:
    """For the labels, distances and margins of a tile's rows."""
    return np.empty((3, _kernels().TILE_ROWS))
