"""Choosing the number of clusters by the Bayesian information criterion (Pelleg and Moore 2000)."""

import math
from collections.abc import Callable

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Points
from oddflow.operators.maths.clusters.k_means import Clustering, k_means

_LEAST_SAMPLE_ROWS = 4096
_SAMPLE_ROWS_PER_CLUSTER = 100
_SPLIT_RUNS = 2
_PATIENCE = 6


def choose_k(
    points: Points,
    k_min: int,
    k_max: int,
    cluster: Callable[[Points, int], Clustering],
    rng: np.random.Generator,
) -> int:
    """The k with the best BIC among those that splitting clusters in two leads to.

    Each round adds as many centres as there are clusters that two would describe better, and
    clusters afresh, so that an early cut through a group does not last. Groups that lie evenly
    gain nothing from their first cut, so a few rounds add a centre even when none asks for it.
    """
    sample_rows = max(_LEAST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k_max)
    if points.n > sample_rows:
        points = points.take(np.sort(rng.choice(points.n, sample_rows, replace=False)))
    # With nearly a cluster for each row, no variance is left and the criterion has no bound.
    k_max = max(min(k_max, points.n // 3), k_min)
    criteria: dict[int, float] = {}

    def best() -> int:
        return max(sorted(criteria), key=criteria.__getitem__)

    k = k_min
    while True:
        found = cluster(points, k)
        criteria[k] = information_criterion(found)
        if k == k_max or sum(tried > best() for tried in criteria) >= _PATIENCE:
            break
        k = min(k + max(_clusters_to_split(points, found, rng), 1), k_max)
    while skipped := {k for k in (best() - 1, best() + 1) if k_min <= k <= k_max} - set(criteria):
        criteria |= {k: information_criterion(cluster(points, k)) for k in sorted(skipped)}
    return best()


def information_criterion(found: Clustering) -> float:
    """BIC = log likelihood − ½·parameters·log n, for round Gaussians that share one variance."""
    (k, d), n = found.centres.shape, len(found.labels)
    if found.sum_of_squares == 0 or k == n:
        return math.inf
    freedom = d * (n - k)
    log_variance = math.log(found.sum_of_squares) - math.log(freedom)
    membership = float(found.sizes @ np.log(found.sizes / n))
    likelihood = membership - n * d / 2 * (math.log(2 * math.pi) + log_variance) - freedom / 2
    return float(likelihood - k * (d + 1) / 2 * math.log(n))


def _clusters_to_split(points: Points, found: Clustering, rng: np.random.Generator) -> int:
    def gains(job: tuple[int, np.random.Generator]) -> bool:
        cluster, rng = job
        members = Points(points.matrix(found.labels == cluster))
        whole, halves = k_means(members, 1, rng, 1), k_means(members, 2, rng, _SPLIT_RUNS)
        return information_criterion(halves) > information_criterion(whole)

    return sum(parallel.each(gains, enumerate(rng.spawn(len(found.centres)))))
