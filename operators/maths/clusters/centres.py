"""The means of groups of rows, and each row's distance from the centre that hosts it.

Centres are (k, d) matrices, and labels are row numbers in them that must lie in range.
"""

from functools import cache
from types import ModuleType
from typing import Literal, get_args

import numpy as np

from oddflow.engine.points import LARGEST, Bools, Floats, Ints, Points
from oddflow.operators.maths.clusters.chunks import Chunk, centre_matrix, map_chunks, padded
from oddflow.operators.maths.floats import FLOOR, read_only

Measure = Literal["euclidean", "squared_euclidean", "manhattan", "chebyshev"]


def group_means(points: Points, labels: Ints, groups: int) -> tuple[Ints, Floats]:
    """Each group's size and mean. An empty group gets the last row in place of a mean.

    Rows are measured from their group's first member, so the mean of a constant is exact.
    """
    labels = _labels(labels)
    origins = points.matrix(np.minimum(first_rows(labels, groups), points.n - 1)).T.copy()

    def work(chunk: Chunk) -> Floats:
        pull = np.zeros((groups, points.d + 1))
        _kernels().add_up(*chunk, origins, labels, pull)
        return pull

    pull = np.sum(map_chunks(points, 1, work, least_rows=16 * groups), axis=0)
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
    map_chunks(points, 1, lambda chunk: _kernels().scatter(*chunk, places, out))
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
    hosts, distances = np.empty(padded(points.n), np.int64), np.empty(padded(points.n))
    hosts[points.n :] = 0
    candidates = np.resize(np.flatnonzero(large), padded(int(large.sum())))
    by_column, code = centre_matrix(centres, points).T.copy(), get_args(Measure).index(measure)
    given = by_column, _labels(labels), np.array(large), candidates, code

    def work(chunk: Chunk) -> None:
        _kernels().find_hosts(*chunk, *given, np.empty(len(candidates)), hosts, distances)
        found = distances[chunk.start : chunk.stop]
        if not found.max(initial=0) < LARGEST:
            np.fmin(found, LARGEST, out=found)
        if measure == "euclidean":
            np.sqrt(found, out=found)

    map_chunks(points, len(candidates), work)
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
    from oddflow.operators.maths.clusters import centre_kernels

    return centre_kernels


def _labels(labels: Ints) -> Ints:
    frozen: Ints = read_only(labels.astype(np.int64, copy=False))
    return frozen
