"""One Gaussian for each large cluster, estimated so that outliers do not inflate it.

This is CMGOS (Goldstein 2014): a row's score is D² from its host, over the chi-square quantile.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import LARGEST, Bools, Floats, Ints, Points
from oddflow.operators.maths.clusters.centres import grouped
from oddflow.operators.maths.statistics.mahalanobis import (
    TILE_ROWS,
    Ellipsoid,
    Moments,
    Sums,
    chi_square_quantile,
    consistency_factor,
    covariance,
    deviations,
    typical_row,
)
from oddflow.operators.maths.statistics.mcd import Search, least_determinant_rows

_TILES_PER_HOST = 8
_LEAST_VARIANCE_LEFT = 0.01


@dataclass(frozen=True)
class Cluster:
    points: Points
    size: int
    """Its rows, of which `points` may be a sample."""

    @cached_property
    def _sums(self) -> Sums:
        return Sums.of(self.points, typical_row(self.points))

    @property
    def plain(self) -> Moments:
        return self._sums.moments()

    def moments_of(self, kept: Bools) -> Moments:
        """The few rows that are left out are taken off the sums of all, unless they held so much
        of some variance that the difference would lose its digits."""
        if kept.all():
            return self.plain
        rest = self._sums.without(self.points.take(np.flatnonzero(~kept))).moments()
        left = rest.n * np.diag(rest.spread)
        if (left >= _LEAST_VARIANCE_LEFT * np.diag(self._sums.second)).all():
            return rest
        return covariance(self.points.take(np.flatnonzero(kept)))


@dataclass(frozen=True)
class Estimator:
    """What the estimates of all clusters have in common."""

    probability: float
    table: Points

    def deviations(self, estimates: Sequence[Moments]) -> Floats:
        """Over the whole table, of just the columns that are constant within some estimate."""
        constant = np.any([np.diag(estimate.spread) <= 0 for estimate in estimates], axis=0)
        return self._deviations * constant if constant.any() else np.zeros(self.table.d)

    @cached_property
    def _deviations(self) -> Floats:
        return deviations(self.table)

    def shape(self, members: Cluster, estimate: Moments) -> Ellipsoid:
        return cluster_shape(
            estimate.mean, estimate.spread, self.deviations([estimate]), members.size
        )

    def without_outliers(
        self, members: Sequence[Cluster], estimates: Sequence[Moments], rounds: int, pooling: float
    ) -> list[Moments]:
        """Estimate again, `rounds` times, from the members that score at most 1."""
        for _ in range(rounds):
            pairs = zip(members, blended(estimates, pooling), strict=True)
            shapes = parallel.each(lambda pair: self.shape(*pair), pairs)
            clusters = zip(members, estimates, shapes, strict=True)
            estimates = [self._removal_round(*cluster) for cluster in clusters]
        return blended(estimates, pooling)

    def minimum_determinant(
        self, members: Cluster, h: int | None, search: Search, rng: np.random.Generator
    ) -> Moments:
        """The raw MCD estimate, from the tightest h members; by default the normal share."""
        points, plain = members.points, members.plain
        m = points.n
        h = math.ceil(self.probability * m - 1e-9) if h is None else h
        h = min(max(h, (m + points.d + 1) // 2), m)
        shape = Ellipsoid.of(plain.mean, plain.spread)
        if h == m or shape.rank == 0:
            return plain
        whitened = shape.whitening[-shape.rank :] @ (points.matrix() - plain.mean[:, None])
        tightest = least_determinant_rows(whitened, h, search, rng)
        return _consistent(members, tightest, h / m, shape.rank)

    def _removal_round(self, members: Cluster, estimate: Moments, shape: Ellipsoid) -> Moments:
        limit = chi_square_quantile(self.probability, shape.rank)
        kept = shape.squared_distances(members.points) <= limit
        if np.count_nonzero(kept) <= members.points.d:
            return estimate
        return _consistent(members, kept, 1 if kept.all() else self.probability, shape.rank)


def cluster_shape(mean: Floats, spread: Floats, deviations: Floats, size: int) -> Ellipsoid:
    """A column that is constant in the cluster gets the table's variance over the cluster's size:
    about what it would have if one member had an ordinary other value."""
    return Ellipsoid.floored(mean, spread, deviations**2 / size)


def blended(estimates: Sequence[Moments], pooling: float) -> list[Moments]:
    """Draw each covariance towards the pooled one (Friedman 1989). With w = rows − 1:

    Σ_j = [(1−λ)·w_j·C_j + λ·Σ_l w_l·C_l] / [(1−λ)·w_j + λ·Σ_l w_l]
    """
    total_weight = sum(n - 1 for n, _, _ in estimates)
    pooled = sum((n - 1) / total_weight * spread for n, _, spread in estimates)

    def blend(n: int, mean: Floats, spread: Floats) -> Moments:
        share = pooling * total_weight / ((1 - pooling) * (n - 1) + pooling * total_weight)
        return Moments(n, mean, (1 - share) * spread + share * pooled)

    return [blend(*estimate) for estimate in estimates]


def members_of(
    points: Points, labels: Ints, large: Bools, most: int | None, rng: np.random.Generator
) -> list[Cluster]:
    """The rows of each large cluster, or a random sample of them if there are over `most`."""
    groups = [rows for cluster, rows in grouped(points, labels)[0].items() if large[cluster]]
    clusters = []
    for rows in groups:
        size = rows.shape[1]
        if most is not None and size > most:
            rows = rows[:, np.sort(rng.choice(size, most, replace=False))]
        clusters.append(Cluster(Points(rows), size))
    return clusters


def host_scores(
    points: Points, hosts: Ints, shapes: dict[int, Ellipsoid], probability: float
) -> Floats:
    """D²(x; μ_host, Σ_host) / Q_r(p), so that above 1 means beyond the p quantile."""
    limits = {host: chi_square_quantile(probability, shape.rank) for host, shape in shapes.items()}
    scores = np.empty(points.n)

    def work(span: slice) -> None:
        groups, places = grouped(points.take(span), hosts[span], TILE_ROWS)
        found = []
        for host, rows in groups.items():
            parallel.checkpoint()
            rows -= shapes[host].mean[:, None]
            found.append(shapes[host].squared_lengths(rows) / limits[host])
        np.concatenate(found).take(places, out=scores[span], mode="clip")

    # Tasks are long enough that padding each host's rows to whole tiles adds little.
    task_rows = max(points.block_rows, _TILES_PER_HOST * TILE_ROWS * len(shapes))
    with np.errstate(all="ignore"):
        parallel.each(work, parallel.even_spans(points.n, task_rows))
    return np.fmin(scores, LARGEST, out=scores)


def _consistent(members: Cluster, kept: Bools, share: float, rank: int) -> Moments:
    n, mean, spread = members.moments_of(kept)
    return Moments(n, mean, spread * consistency_factor(share, rank))
