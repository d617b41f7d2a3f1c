"""Distances from rows to centres, and the means of groups of rows: the work under clustering.

Centres are (k, d) matrices, and labels are row numbers in them that must lie in range.
"""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Literal, NamedTuple, TypeVar, get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.operators.maths.compiled import addresses
from oddflow.operators.maths.locations import read_only
from oddflow.operators.maths.mahalanobis import FLOOR, LARGEST

Measure = Literal["euclidean", "squared_euclidean", "manhattan", "chebyshev"]
Result = TypeVar("Result")

EMPTY = 1e-3
"""A cluster's weight when it has no rows: less than a row's, more than rounding leaves behind."""

_CHUNK_VALUES = 2**20
_CHUNK_WORK = 2**27  # About 20 ms, so that Stop is quick however many centres there are.
_UNWEIGHTED = np.empty(0)


class _Chunk(NamedTuple):
    """What every kernel takes first: some rows of the columns, and room to work on them."""

    addresses: Ints
    start: int
    stop: int
    tile: Floats


def squared_distances(points: Points, centres: Floats) -> Floats:
    """From every centre to every row, (k, n)."""
    out = np.empty((len(centres), _padded(points.n)))
    centres = _matrix(centres, points)
    _map(points, len(centres), lambda chunk: _kernels().squared_distances(*chunk, centres, out))
    return out[:, : points.n]


def nearest(points: Points, centres: Floats, weights: Floats | None = None) -> tuple[Ints, float]:
    """Each row's nearest centre, and the sum of squares. Ties go to the lowest number."""
    labels, centres = np.empty(points.n, np.int64), _matrix(centres, points)
    given = centres, _UNWEIGHTED if weights is None else weights, labels
    sums = _map(
        points, len(centres), lambda chunk: _kernels().find_nearest(*chunk, _room(), *given)
    )
    return labels, sum(sums)


class Assignment:
    """Rows and their nearest centres, kept up to date as the centres move in place.

    A centre at its members' mean feels no pull from them, so after the first step only the rows
    that join or leave a cluster have to be added up. And a row need not be looked at again until
    the centres have drifted by its margin between the nearest two (Hamerly 2010).
    """

    def __init__(self, points: Points, weights: Floats | None, centres: Floats) -> None:
        self.points, self.centres = points, centres
        self.labels = np.empty(points.n, np.int64)
        self.sum_of_squares = 0.0
        self._weights = _UNWEIGHTED if weights is None else weights
        # For each cluster, the sum of its rows' weighted offsets, and then of their weights.
        self._pull = np.zeros((len(centres), points.d + 1))
        self._limits = np.empty(points.n)
        self._drift = math.nan
        self.update()
        self._drift = 0.0

    @property
    def sizes(self) -> Floats:
        return self._pull[:, -1]

    def update(self) -> None:
        """Give each row to its nearest centre."""

        def work(chunk: _Chunk) -> tuple[Floats, float]:
            pull = np.zeros(self._pull.shape)
            return pull, _kernels().assign(*chunk, *self._state(pull))

        pulls, changes = zip(*_map(self.points, len(self.centres), work), strict=True)
        self._pull += sum(pulls)
        self.sum_of_squares = max(self.sum_of_squares + sum(changes), 0.0)

    def settle(self, steps: int, least_gain: float) -> tuple[int, bool]:
        """After `update`, move each centre to its members' mean.

        A table too small to share out goes on to assign and move, until a cluster empties or for
        at most `steps` moves. That spares the GIL, so that several runs can go side by side.
        Returns the moves that gained over the share `least_gain`, and whether one did not.
        """
        points, k = self.points, len(self.centres)
        steps = min(steps, _fitting(points, k) if len(_spans(points, k)) == 1 else 1)
        given = *self._state(self._pull), self.sum_of_squares, steps, float(least_gain)
        found = _kernels().settle(*_chunk(points, slice(0, points.n)), *given)
        taken, settled, self._drift, self.sum_of_squares = found
        return taken, settled

    def place(self, empty: int, centre: Floats) -> None:
        """Put a centre that has no rows somewhere else."""
        self.centres[empty], self._pull[empty], self._limits[:] = centre, 0, 0

    def renumber(self, order: Ints) -> None:
        np.argsort(order).take(self.labels, out=self.labels, mode="clip")
        self.centres, self._pull = self.centres[order], self._pull[order]

    def _state(self, pull: Floats) -> tuple[object, ...]:
        room = _room(), np.empty(_kernels().TILE_ROWS, np.int64)
        return *room, self.centres, self._weights, self.labels, self._limits, pull, self._drift


def add_centres(
    points: Points, weights: Floats | None, kept: Floats, draws: Floats, spread: bool
) -> Floats:
    """The `kept` centres, and one more for each row of uniform `draws`.

    Each draw picks a row that is no centre yet, with `spread` in proportion to its squared
    distance from them. The pick that lowers the sum of squares most is kept. If distinct rows run
    out, the remaining centres repeat the first.
    """
    tries = draws.shape[1]
    padded_weights, distances = np.zeros((2, _padded(points.n)))
    padded_weights[: points.n], distances[: points.n] = 1 if weights is None else weights, np.inf
    for some in parallel.spans(len(kept), 16):
        found = squared_distances(points, kept[some]).min(axis=0)
        np.minimum(distances[: points.n], found, out=distances[: points.n])
    added = np.full((len(draws), points.d), np.nan)
    room = np.empty((tries, points.d)), np.empty((tries, len(distances)))
    for some in parallel.spans(len(draws), _fitting(points, tries)):
        parallel.checkpoint()
        given = padded_weights, distances, spread, draws[some], *room, added[some]
        _kernels().add_centres(*_chunk(points, slice(0, points.n)), *given)
    centres = np.concatenate([kept, added])
    return np.where(np.isnan(centres), centres[0], centres)


def group_means(points: Points, labels: Ints, groups: int) -> tuple[Ints, Floats]:
    """Each group's size and mean. An empty group gets the last row in place of a mean.

    Rows are measured from their group's first member, so the mean of a constant is exact.
    """
    labels = _labels(labels)
    origins = points.matrix(np.minimum(first_rows(labels, groups), points.n - 1)).T.copy()

    def work(chunk: _Chunk) -> Floats:
        pull = np.zeros((groups, points.d + 1))
        _kernels().add_up(*chunk, origins, labels, pull)
        return pull

    pull = np.sum(_map(points, 1, work, least_rows=16 * groups), axis=0)
    return pull[:, -1].astype(np.int64), origins + pull[:, :-1] / np.maximum(pull[:, -1:], 1)


def grouped(points: Points, labels: Ints, multiple: int = 1) -> tuple[dict[int, Floats], Ints]:
    """The (d, rows) matrix of each group that has rows, and each row's place in them end to end.

    Each matrix is padded with zeros to a `multiple` of rows.
    """
    sizes, places = np.bincount(labels), np.empty(points.n, np.int64)
    widths = sizes + -sizes % multiple
    starts = np.cumsum(widths) - widths
    _kernels().take_places(_labels(labels), starts.copy(), places)
    out = np.empty((points.d, widths.sum()))
    _map(points, 1, lambda chunk: _kernels().scatter(*chunk, places, out))
    groups = {j: out[:, starts[j] : starts[j] + widths[j]] for j in np.flatnonzero(sizes).tolist()}
    for j, rows in groups.items():
        rows[:, sizes[j] :] = 0
    return groups, places


def first_rows(labels: Ints, groups: int) -> Ints:
    """The row at which each group first appears, or the number of rows if it never does."""
    first = np.full(groups, len(labels))
    _kernels().find_first_rows(_labels(labels), first)
    return first


def hosts_of(
    points: Points, labels: Ints, centres: Floats, large: Bools, measure: Measure
) -> tuple[Ints, Floats]:
    """Each row's host, and its distance from the host's centre.

    The host is the row's own cluster if that is large, and otherwise the nearest large one.
    """
    hosts, distances = np.empty(_padded(points.n), np.int64), np.empty(_padded(points.n))
    hosts[points.n :] = 0
    candidates = np.resize(np.flatnonzero(large), _padded(int(large.sum())))
    by_column, code = _matrix(centres, points).T.copy(), get_args(Measure).index(measure)
    given = by_column, _labels(labels), np.array(large), candidates, code

    def work(chunk: _Chunk) -> None:
        _kernels().find_hosts(*chunk, *given, np.empty(len(candidates)), hosts, distances)
        found = distances[chunk.start : chunk.stop]
        if not found.max(initial=0) < LARGEST:
            np.fmin(found, LARGEST, out=found)
        if measure == "euclidean":
            np.sqrt(found, out=found)

    _map(points, len(candidates), work)
    return hosts[: points.n], distances[: points.n]


def distances_to_own(
    points: Points, labels: Ints, centres: Floats, measure: Measure = "squared_euclidean"
) -> Floats:
    """Each row's distance from the centre of its own cluster."""
    return hosts_of(points, labels, centres, np.ones(len(centres), np.bool_), measure)[1]


def radii(points: Points, labels: Ints, means: Floats, sizes: Ints, measure: Measure) -> Floats:
    """The mean distance of each group's rows from its mean (Amer and Goldstein 2012).

    A radius of 0 becomes τ times the radius of the whole table, so that it can divide.
    """
    distances = distances_to_own(points, labels, means, measure)
    found: Floats = np.bincount(labels, distances, len(means)) / np.maximum(sizes, 1)
    found[sizes == 0] = 1
    if not found.all():
        together = np.zeros(points.n, np.int64)
        _, middle = group_means(points, together, 1)
        overall = distances_to_own(points, together, middle, measure).mean()
        found[found == 0] = FLOOR * (overall or 1)
    return found


@cache
def _kernels() -> ModuleType:
    from oddflow.operators.maths import centre_kernels

    return centre_kernels


def _map(
    points: Points, centres: int, work: Callable[[_Chunk], Result], least_rows: int = 0
) -> list[Result]:
    """Call `work` on each chunk of rows, side by side."""
    spans = _spans(points, centres, least_rows)
    if len(spans) == 1:
        return [work(_chunk(points, spans[0]))]
    return parallel.each(lambda rows: work(_chunk(points, rows)), spans)


def _spans(points: Points, centres: int, least_rows: int = 0) -> list[slice]:
    """One chunk, or an even number of equal ones, each of whole tiles."""
    most = max(min(_CHUNK_VALUES, _CHUNK_WORK // centres) // points.d, least_rows, 1)
    return parallel.even_spans(points.n, most, _kernels().TILE_ROWS) or [slice(0, 0)]


def _chunk(points: Points, rows: slice) -> _Chunk:
    shape = points.d, _kernels().TILE_ROWS
    spare = np.zeros(math.prod(shape) + 8)
    # Vectors that straddle cache lines cost a tenth more.
    tile = spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)
    return _Chunk(addresses(points), rows.start, rows.stop, tile)


def _fitting(points: Points, centres: int) -> int:
    """How many passes over all rows make one chunk's work."""
    return max(_CHUNK_WORK // (points.n * points.d * centres), 1)


def _room() -> Floats:
    """For the labels, distances and margins of a tile's rows."""
    return np.empty((3, _kernels().TILE_ROWS))


def _padded(length: int) -> int:
    """Kernels read and write whole lanes."""
    return int(length + -length % _kernels().LANES)


def _matrix(centres: Floats, points: Points) -> Floats:
    """The one array type that the kernels are compiled for, and the width that they trust."""
    return np.array(centres, np.float64, order="C").reshape(len(centres), points.d)


def _labels(labels: Ints) -> Ints:
    frozen: Ints = read_only(labels.astype(np.int64, copy=False))
    return frozen
