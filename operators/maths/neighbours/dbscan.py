"""DBSCAN (Ester, Kriegel, Sander and Xu 1996) on SciPy's k-d tree.

A core row has at least `min_points` rows within ε, itself included. Core rows within ε of each
other share a cluster, and any other row joins its nearest core row if that is within ε.
scikit-learn's own DBSCAN holds every neighbourhood at once and cannot be stopped; here they are
visited a few at a time, so memory stays linear. Matrices are (rows, d), as the tree wants them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, SetParameters
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.neighbours.locations import distinct_rows, row_major

MOST_PAIRS = 10**9
"""Of neighbouring distinct rows. Visiting them takes time in proportion."""

_CORE_SHARE = 0.9
_AUTOMATIC_PAIRS = 5 * 10**7
_SHRINKAGE = 0.8
_SURVEYED_ROWS = 512
_GLANCED_ROWS = 20_000
_QUERY_WORK = 2**27  # Rows searched × columns × queries, should the tree rule nothing out.
_PAIRS_AT_ONCE = 2**19
_FARTHEST = 1e145  # Beyond any training row, and its square is still finite.


class Cores(NamedTuple):
    rows: Floats
    clusters: Ints
    epsilon: float


def find_cores(points: Points, epsilon: float | None, min_points: int) -> Cores:
    """The distinct core rows and their clusters."""
    (rows, copies, _), _ = distinct_rows(points)
    if epsilon is not None:
        # A glance at some rows spares the wait. Rows that are not core have few neighbours.
        some = rows[:: -(-len(rows) // _GLANCED_ROWS)]
        others = _pairs(_tree(some), some, epsilon) - len(some)
        pairs = others * (len(rows) / len(some)) ** 2 - 2 * len(rows) * min_points
        _refuse_past_limit(pairs, margin=1.2)
    tree = _large_tree(rows)
    reach = _in_pieces(partial(_reach, tree, copies, min_points), rows, tree)
    if epsilon is None:
        epsilon = _automatic_epsilon(tree, rows, reach)
    cores = rows[reach <= epsilon]
    if not len(cores):
        least = f" (to {reach.min():.3g} or more)" if np.isfinite(reach.min()) else ""
        raise OddflowError(
            f"no row has {min_points:,} rows within `epsilon`, so all are noise. "
            f"Raise `epsilon`{least} or lower `min_points`.",
            parameter="epsilon" if least else "min_points",
        )
    tree = _large_tree(cores)
    _refuse_past_limit(_pairs(tree, cores, epsilon))
    return Cores(cores, _connect(tree, cores, epsilon), epsilon)


def _refuse_past_limit(pairs: float, margin: float = 1) -> None:
    if pairs > margin * MOST_PAIRS:
        raise OddflowError(
            f"about {pairs:.0e} pairs of rows lie within `epsilon`, and DBSCAN visits at most "
            f"{MOST_PAIRS:.0e}. Lower `epsilon`, add Sample, or use k-Means.",
            SetParameters("Choose epsilon automatically", {"epsilon": None}),
            parameter="epsilon",
        )


def clusters_of(points: Points, cores: Cores, noise: int) -> Ints:
    """The cluster of each row's nearest core row, or `noise` if that is beyond ε."""
    tree = _large_tree(cores.rows)

    def assign(rows: Floats) -> Ints:
        distances, nearest = tree.query(np.clip(rows, -_FARTHEST, _FARTHEST))
        return np.where(distances <= cores.epsilon, cores.clusters[nearest], noise)

    return _in_pieces(assign, row_major(points), tree).astype(np.int64)


def _tree(rows: Floats) -> Any:
    from scipy.spatial import KDTree

    return KDTree(rows, leafsize=32, balanced_tree=False)


def _large_tree(rows: Floats) -> Any:
    return parallel.abandonable(partial(_tree, rows))


def _piece_rows(tree: Any) -> int:
    return min(max(_QUERY_WORK // int(tree.data.size), 16), 4096)


def _in_pieces(query: Callable[[Floats], Any], rows: Floats, tree: Any) -> Floats:
    pieces = parallel.spans(len(rows), _piece_rows(tree))
    return np.concatenate([np.empty(0), *parallel.each(lambda piece: query(rows[piece]), pieces)])


def _reach(tree: Any, copies: Ints, min_points: int, rows: Floats) -> Floats:
    """The least ε that makes each row a core row."""
    distances, nearest = tree.query(rows, np.arange(min(min_points, len(copies))) + 1)
    enough = np.cumsum(copies[nearest], axis=1) >= min_points
    reach: Floats = np.where(enough, distances, np.inf).min(axis=1)
    return reach


def _automatic_epsilon(tree: Any, rows: Floats, reach: Floats) -> float:
    """Twice the ε that makes nine rows in ten core, so that chance gaps do not split a group.

    It is lowered if a dense centre would make it too slow.
    """
    epsilon = 2 * float(np.quantile(reach, _CORE_SHARE, method="lower"))
    while epsilon * _SHRINKAGE > reach.min() and _pairs(tree, rows, epsilon) > _AUTOMATIC_PAIRS:
        epsilon *= _SHRINKAGE
    return epsilon if np.isfinite(epsilon) else 0


def _pairs(tree: Any, rows: Floats, epsilon: float) -> float:
    """About how many pairs of rows are neighbours."""
    return float(_survey(tree, rows, epsilon).mean() * len(rows))


def _survey(tree: Any, rows: Floats, epsilon: float) -> Floats:
    """How many neighbours each of a few evenly spaced rows has."""
    surveyed = rows[:: -(-len(rows) // _SURVEYED_ROWS)]
    return _in_pieces(partial(tree.query_ball_point, r=epsilon, return_length=True), surveyed, tree)


def _connect(tree: Any, cores: Floats, epsilon: float) -> Ints:
    """Number the groups of core rows that chains of neighbours join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(cores)
    groups: NDArray[np.integer] = np.arange(n)
    # The tree compares squares, and ε² can round to below the square that ε is the root of.
    radius = np.nextafter(epsilon, np.inf)

    def links(piece: slice) -> Ints:
        nearby = tree.indices[piece]  # The tree's own order keeps a piece compact.
        pairs = _tree(cores[nearby]).sparse_distance_matrix(tree, radius, output_type="ndarray")
        own, other = groups[nearby[pairs["i"]]], groups[pairs["j"]]
        return np.stack([own[own != other], other[own != other]])

    fitting = int(_PAIRS_AT_ONCE / _survey(tree, cores, radius).max()) + 1
    pieces = parallel.spans(n, min(fitting, _piece_rows(tree)))
    found: list[Ints] = []
    for wave in parallel.spans(len(pieces), 8):
        found += parallel.each(links, pieces[wave])
        if wave.stop == len(pieces) or sum(pairs.shape[1] for pairs in found) > _PAIRS_AT_ONCE:
            own, other = np.concatenate(found, axis=1)
            graph = coo_array((np.ones(len(own), np.bool_), (own, other)), shape=(n, n))
            groups, found = connected_components(graph, directed=False)[1][groups], []
    return np.unique(groups, return_inverse=True)[1].astype(np.int64)
