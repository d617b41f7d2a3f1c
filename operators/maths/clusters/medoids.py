"""k-medoids: PAM on samples (Kaufman and Rousseeuw's CLARA), then refined on all rows."""

from typing import Literal

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points

Distance = Literal["euclidean", "manhattan", "chebyshev"]

_SAMPLE_ROWS = 600
_CANDIDATES = 16
_GAIN = 1e-9  # of the total distance; less is rounding


def distances(rows: Floats, others: Floats, measure: Distance) -> Floats:
    from scipy.spatial.distance import cdist

    if measure == "manhattan":
        return cdist(rows, others, "cityblock")
    return cdist(rows, others, measure)


def nearest_medoids(points: Points, medoids: Floats, measure: Distance) -> tuple[Ints, float]:
    """Each row's medoid, and the sum of the distances to them."""
    labels = np.empty(points.n, np.int64)

    def assign(block: Floats, rows: slice) -> float:
        apart = distances(np.ascontiguousarray(block.T), medoids, measure)
        labels[rows] = apart.argmin(axis=1)
        return float(np.take_along_axis(apart, labels[rows, None], axis=1).sum())

    return labels, sum(points.map_blocks(assign))


def k_medoids(
    points: Points, k: int, measure: Distance, rng: np.random.Generator, runs: int, steps: int
) -> Floats:
    """The (k, d) medoids; fewer if there are fewer distinct rows."""

    def run() -> Floats:
        drawn = rng.choice(points.n, min(points.n, max(_SAMPLE_ROWS, 2 * k)), replace=False)
        sample = np.ascontiguousarray(points.matrix(drawn).T)
        apart = distances(sample, sample, measure)
        return sample[_swapped(apart, _spread_out(apart, k, rng), steps)]

    medoids = min(
        (run() for _ in range(runs)), key=lambda m: nearest_medoids(points, m, measure)[1]
    )
    cost = np.inf
    for _ in range(steps):
        labels, total = nearest_medoids(points, medoids, measure)
        if total >= cost * (1 - 1e-4):
            break
        members = (np.ascontiguousarray(points.matrix(labels == j).T) for j in range(len(medoids)))
        moved = [_central(*pair, measure) for pair in zip(members, medoids, strict=True)]
        medoids, cost = np.array(moved), total
    return medoids


def _spread_out(apart: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Starting medoids, each drawn in proportion to its distance from those before."""
    chosen = [int(rng.integers(len(apart)))]
    nearest = apart[chosen[0]]
    while len(chosen) < k and nearest.any():
        chosen.append(int(rng.choice(len(apart), p=nearest / nearest.sum())))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return np.array(chosen)


def _swapped(apart: Floats, medoids: Ints, steps: int) -> Ints:
    """Make the best swap of a medoid for a row while one helps (Schubert and Rousseeuw, 2019)."""
    for _ in range(steps):
        parallel.checkpoint()
        to_medoids = np.vstack([apart[medoids], np.full(len(apart), np.inf)])
        first, second = np.partition(to_medoids, 1, axis=0)[:2, :, None]
        with_newcomer = np.minimum(apart, first)
        # What each row loses besides, if it is its own medoid that makes way.
        losses = np.minimum(apart, second) - with_newcomer
        members = to_medoids.argmin(axis=0) == np.arange(len(medoids))[:, None]
        costs = with_newcomer.sum(axis=0) + members @ losses
        if costs.min() >= first.sum() * (1 - _GAIN):
            break
        leaving, coming = np.unravel_index(costs.argmin(), costs.shape)
        medoids[leaving] = coming
    return medoids


def _central(members: Floats, medoid: Floats, measure: Distance) -> Floats:
    """Of the medoid and the members nearest to the cluster's middle, the one closest to all."""
    middle = np.median(members, axis=0, keepdims=True) if len(members) else medoid[None]
    near = np.argsort(distances(middle, members, measure)[0], kind="stable")[:_CANDIDATES]
    candidates = np.vstack([medoid, members[near]])
    best: Floats = candidates[distances(candidates, members, measure).sum(axis=1).argmin()]
    return best
