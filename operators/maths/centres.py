"""Distances from rows to centres, and the means of groups of rows: the loops under clustering.

Centres are (k, d) matrices and labels are row numbers in them. The kernels check no index, so
labels must lie in range. They subtract before they square: the expanded form |x|² − 2·x·c + |c|²
loses small gaps between large values.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.operators.maths.compiled import addresses, column_at, kernel
from oddflow.operators.maths.mahalanobis import FLOOR, LARGEST

Measure = Literal["euclidean", "squared_euclidean", "manhattan", "chebyshev"]
_EUCLIDEAN, _SQUARED_EUCLIDEAN, _MANHATTAN, _CHEBYSHEV = range(4)

NOWHERE = -1
"""The label of a row that has not joined a cluster yet."""

_TILE_ROWS = 256  # Four columns of a tile and its distances stay in the first-level cache.
_CHUNK_VALUES = 2**18
_CHUNK_WORK = 2**27  # About 40 ms, so that Stop is quick however many centres there are.


class Shift(NamedTuple):
    """What the rows that changed cluster brought to each cluster, less what they took away."""

    weight: Floats
    pull: Floats
    """Their weighted offsets from the centre, (k, d)."""
    sum_of_squares: float
    """Of all rows, to their nearest centres."""


def squared_distances(points: Points, centres: Floats) -> Floats:
    """From every centre to every row, (k, n)."""
    columns, centres = addresses(points), _matrix(centres, points)
    out = np.empty((len(centres), points.n))

    def work(rows: slice) -> None:
        _squared_distances(columns, rows.start, rows.stop, centres, out, rows.start)

    parallel.each(work, _chunks(points, len(centres)))
    return out


def nearest(points: Points, centres: Floats) -> Ints:
    """Each row's nearest centre. Ties go to the lowest number."""
    columns, centres = addresses(points), _matrix(centres, points)
    labels = np.empty(points.n, np.int64)

    def work(rows: slice) -> None:
        _label_rows(columns, rows, centres, labels[rows])

    parallel.each(work, _chunks(points, len(centres)))
    return labels


def reassign(points: Points, weights: Floats | None, centres: Floats, labels: Ints) -> Shift:
    """Update `labels` to the nearest centres. Only the rows that change are added up."""
    columns = addresses(points)

    def work(rows: slice) -> Shift:
        new = np.empty(rows.stop - rows.start, np.int64)
        distances = _label_rows(columns, rows, centres, new)
        counts = np.ones(len(new)) if weights is None else weights[rows]
        weight, pull = np.zeros(len(centres)), np.zeros(centres.shape)
        _transfer(columns, rows.start, counts, labels[rows], new, centres, weight, pull)
        return Shift(weight, pull, float(counts @ distances))

    chunks = _chunks(points, len(centres))
    if len(chunks) == 1:
        return work(chunks[0])
    return Shift(*map(sum, zip(*parallel.each(work, chunks), strict=True)))


def group_means(points: Points, labels: Ints, groups: int) -> tuple[Ints, Floats]:
    """Each group's size and mean. An empty group gets the last row in place of a mean.

    Rows are measured from their group's first member, so the mean of a constant is exact.
    """
    columns, labels = addresses(points), _labels(labels)
    origins = points.matrix(np.minimum(first_rows(labels, groups), points.n - 1)).T.copy()

    def work(rows: slice) -> tuple[Floats, Floats]:
        count = rows.stop - rows.start
        sizes, pull = np.zeros(groups), np.zeros(origins.shape)
        nowhere = np.full(count, NOWHERE)
        _transfer(columns, rows.start, np.ones(count), nowhere, labels[rows], origins, sizes, pull)
        return sizes, pull

    chunks = parallel.spans(points.n, max(_CHUNK_VALUES // points.d, 16 * groups))
    sizes, pull = map(sum, zip(*parallel.each(work, chunks), strict=True))
    return sizes.astype(np.int64), origins + pull / np.maximum(sizes, 1)[:, None]


def first_rows(labels: Ints, groups: int) -> Ints:
    """The row at which each group first appears, or the number of rows if it never does."""
    first = np.full(groups, len(labels))
    for rows in parallel.spans(len(labels), 2**14):
        np.minimum.at(first, labels[rows], np.arange(rows.start, rows.stop))
        if first.max() < len(labels):
            break
    return first


def hosts_of(
    points: Points, labels: Ints, centres: Floats, large: Bools, measure: Measure
) -> tuple[Ints, Floats]:
    """Each row's host, and its distance from the host's centre.

    The host is the row's own cluster if that is large, and otherwise the nearest large one.
    """
    columns, centres, labels = addresses(points), _matrix(centres, points), _labels(labels)
    candidates, large = np.flatnonzero(large), np.array(large, np.bool_)
    hosts, distances = np.empty(points.n, np.int64), np.empty(points.n)
    code = get_args(Measure).index(measure)

    def work(rows: slice) -> None:
        found = hosts[rows], distances[rows]
        _hosts(columns, rows.start, labels[rows], centres, large, candidates, code, *found)

    parallel.each(work, _chunks(points, len(candidates)))
    return hosts, distances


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
    if not found.all():
        together = np.zeros(points.n, np.int64)
        _, middle = group_means(points, together, 1)
        overall = distances_to_own(points, together, middle, measure).mean()
        found[found == 0] = FLOOR * (overall or 1)
    return found


def _chunks(points: Points, centres: int) -> list[slice]:
    rows = min(_CHUNK_VALUES, _CHUNK_WORK // centres) // points.d
    return parallel.spans(points.n, max(rows // _TILE_ROWS, 1) * _TILE_ROWS)


def _matrix(centres: Floats, points: Points) -> Floats:
    """The one array type that the kernels are compiled for, and the width that they trust."""
    return np.array(centres, np.float64, order="C").reshape(len(centres), points.d)


def _labels(labels: Ints) -> Ints:
    return np.require(labels, np.int64, ["C_CONTIGUOUS", "WRITEABLE"])


def _label_rows(columns: Ints, rows: slice, centres: Floats, labels: Ints) -> Floats:
    distances = np.empty(len(labels))
    _nearest(columns, rows.start, centres, np.empty((len(centres), _TILE_ROWS)), labels, distances)
    return distances


@kernel
def _squared_distances(
    columns: Ints, start: int, stop: int, centres: Floats, out: Floats, out_start: int
) -> None:
    # Rows are innermost, so the loop is vectorised, and it takes four columns at a time, so
    # that the arithmetic outweighs loading and storing the running sum.
    k, d = centres.shape
    for column in range(0, d, 4):
        last = d - 1
        x0 = column_at(columns[column], start)
        x1 = column_at(columns[min(column + 1, last)], start)
        x2 = column_at(columns[min(column + 2, last)], start)
        x3 = column_at(columns[min(column + 3, last)], start)
        for j in range(k):
            sums = column_at(out.ctypes.data, j * out.shape[1] + out_start)
            c0, c1 = centres[j, column], centres[j, min(column + 1, last)]
            c2, c3 = centres[j, min(column + 2, last)], centres[j, min(column + 3, last)]
            for row in range(stop - start):
                total = sums[row] if column else 0.0
                gap0, gap1, gap2, gap3 = x0[row] - c0, x1[row] - c1, x2[row] - c2, x3[row] - c3
                total += gap0 * gap0
                total += gap1 * gap1 if column + 1 < d else 0.0
                total += gap2 * gap2 if column + 2 < d else 0.0
                total += gap3 * gap3 if column + 3 < d else 0.0
                sums[row] = total


@kernel
def _nearest(
    columns: Ints, start: int, centres: Floats, tile: Floats, labels: Ints, distances: Floats
) -> None:
    for first in range(0, len(labels), _TILE_ROWS):
        count = min(_TILE_ROWS, len(labels) - first)
        _squared_distances(columns, start + first, start + first + count, centres, tile, first * 0)
        for j in range(len(centres)):
            for row in range(count):
                at = np.uint64(first + row)
                closer = (j == 0) | (tile[j, row] < distances[at])
                distances[at] = tile[j, row] if closer else distances[at]
                labels[at] = j if closer else labels[at]


@kernel
def _transfer(
    columns: Ints,
    start: int,
    weights: Floats,
    labels: Ints,
    new_labels: Ints,
    centres: Floats,
    weight: Floats,
    pull: Floats,
) -> None:
    for row in range(len(labels)):
        old, new = labels[row], new_labels[row]
        if old == new:
            continue
        labels[row] = new
        weight[new] += weights[row]
        for column in range(len(columns)):
            value = column_at(columns[column], start)[row]
            pull[new, column] += weights[row] * (value - centres[new, column])
        if old != NOWHERE:
            weight[old] -= weights[row]
            for column in range(len(columns)):
                value = column_at(columns[column], start)[row]
                pull[old, column] -= weights[row] * (value - centres[old, column])


@kernel
def _hosts(
    columns: Ints,
    start: int,
    labels: Ints,
    centres: Floats,
    large: Bools,
    candidates: Ints,
    measure: int,
    hosts: Ints,
    distances: Floats,
) -> None:
    for row in range(len(labels)):
        own = labels[row]
        least = np.inf
        for choice in range(1 if large[own] else len(candidates)):
            j = own if large[own] else candidates[choice]
            total = 0.0
            for column in range(len(columns)):
                gap = column_at(columns[column], start)[row] - centres[j, column]
                if measure <= _SQUARED_EUCLIDEAN:
                    total += gap * gap
                elif measure == _MANHATTAN:
                    total += abs(gap)
                elif abs(gap) > total:
                    total = abs(gap)
            total = total if total < LARGEST else LARGEST
            if total < least:
                hosts[row], least = j, total
        distances[row] = least**0.5 if measure == _EUCLIDEAN else least
