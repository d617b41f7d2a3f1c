"""DBSCAN (Ester, Kriegel, Sander and Xu 1996) on SciPy's k-d tree.

A core row has at least `min_points` rows within ε, itself included. Core rows within ε of each
other share a cluster, and any other row joins its nearest core row if that is within ε.
scikit-learn's own DBSCAN holds every neighbourhood at once and cannot be stopped; here none is
kept, so memory stays linear. Matrices are (rows, d), as the tree wants them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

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
_FARTHEST = 1e145  # Beyond any training row, and its square is still finite.


class Cores(NamedTuple):
    rows: Floats
    clusters: Ints
    epsilon: float


def find_cores(points: Points, epsilon: float | None, min_points: int) -> tuple[Cores, Ints]:
    """The distinct core rows with their clusters, and each row's cluster. Noise is the last."""
    from oddflow.operators.maths.neighbours.linking import linked_groups

    (rows, copies, _), locations = distinct_rows(points)
    if epsilon is not None:
        # A glance at some rows spares the wait. Rows that are not core have few neighbours.
        some = rows[:: -(-len(rows) // _GLANCED_ROWS)]
        others = _pairs(_tree(some), some, epsilon) - len(some)
        pairs = others * (len(rows) / len(some)) ** 2 - 2 * len(rows) * min_points
        _refuse_past_limit(pairs, margin=1.2)
    tree = _large_tree(rows)
    reach, nearby = np.empty(len(rows)), tree.indices  # its own order keeps a search in cache
    reach[nearby] = _in_pieces(partial(_reach, tree, copies, min_points), rows[nearby], tree)
    if epsilon is None:
        epsilon = _automatic_epsilon(tree, rows, reach)
    is_core = reach <= epsilon
    cores = rows[is_core]
    if not len(cores):
        least = f" (to {reach.min():.3g} or more)" if np.isfinite(reach.min()) else ""
        raise OddflowError(
            f"no row has {min_points:,} rows within `epsilon`, so all are noise. "
            f"Raise `epsilon`{least} or lower `min_points`.",
            parameter="epsilon" if least else "min_points",
        )
    tree = _large_tree(cores)
    _refuse_past_limit(_pairs(tree, cores, epsilon))
    # SciPy sums the squares in another order, so its distance may differ in the last bit.
    found = Cores(cores, linked_groups(cores, np.nextafter(epsilon, np.inf)), epsilon)
    clusters = np.empty(len(rows), np.int64)
    clusters[is_core] = found.clusters
    clusters[~is_core] = _nearest_clusters(tree, rows[~is_core], found, found.clusters.max() + 1)
    return found, clusters[locations]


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
    return _nearest_clusters(_large_tree(cores.rows), row_major(points), cores, noise)


def _nearest_clusters(tree: Any, rows: Floats, cores: Cores, noise: int) -> Ints:
    def assign(some: Floats) -> Ints:
        distances, nearest = tree.query(np.clip(some, -_FARTHEST, _FARTHEST))
        return np.where(distances <= cores.epsilon, cores.clusters[nearest], noise)

    return _in_pieces(assign, rows, tree).astype(np.int64)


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
    """About how many pairs of rows are neighbours, going by a few evenly spaced rows."""
    surveyed = rows[:: -(-len(rows) // _SURVEYED_ROWS)]
    count = partial(tree.query_ball_point, r=epsilon, return_length=True)
    return float(_in_pieces(count, surveyed, tree).mean() * len(rows))
