"""The models of Detect Outlier (Clustering). Each measures a row against its host: its own
cluster if that is large, and otherwise the nearest large one."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from oddflow.engine import parallel
from oddflow.engine.basis import Basis, Rows
from oddflow.engine.context import Context
from oddflow.engine.explanation import Explanation, Reasons
from oddflow.engine.model import NO_CLUSTER, AnomalyModel, ClusterModel, finite
from oddflow.engine.parameters import Probability
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.engine.record import Shape
from oddflow.engine.table import Table
from oddflow.operators.maths.clusters.centres import Measure, grouped, hosts_of
from oddflow.operators.maths.clusters.cmgos import cluster_shape, host_scores
from oddflow.operators.maths.statistics.mahalanobis import Ellipsoid


@dataclass(frozen=True)
class Members:
    """The rows that have both their numbers and a cluster."""

    rows: Rows
    labels: Ints

    @classmethod
    def of(cls, table: Table, basis: Basis, clusters: ClusterModel, ctx: Context) -> Self:
        table = basis.prepare(table, ctx)
        labels = clusters.assign(table, ctx)
        rows = basis.prepared_rows(table, ctx)
        if labels.min(initial=0) == NO_CLUSTER:
            rows = _RowsInClusters(rows.basis, rows.table, labels != NO_CLUSTER)
        return cls(rows, rows.keep(labels))


@dataclass(frozen=True)
class _RowsInClusters(Rows):
    assigned: Bools

    @cached_property
    def complete(self) -> Bools:
        whole = super().complete
        return self.assigned if whole is None else self.assigned & whole


class HostedModel(AnomalyModel):
    basis: Basis
    clusters: ClusterModel
    measure: Measure
    centroids: Annotated[Floats, Shape("k", "d")]
    """The mean of each cluster's training rows. It means nothing where there were none."""
    sizes: Annotated[Ints, Shape("k", least=0)]
    large: Annotated[Bools, Shape("k")]

    def dimensions(self) -> dict[str, int]:
        large = int(np.count_nonzero(self.large))
        return super().dimensions() | {"k": len(self.clusters.names), "large": large}

    @model_validator(mode="after")
    def _check_hosts(self) -> Self:
        if not self.large.any():
            raise ValueError("no cluster is large")
        return self

    @abstractmethod
    def score_members(self, points: Points, labels: Ints) -> Floats: ...

    def reasons(self, points: Points, hosts: Ints) -> Reasons:
        """The terms of the distance to the host's centroid."""
        usual = self.centroids[hosts].T
        with np.errstate(over="ignore"):
            gaps = finite(np.abs(points.matrix() - usual))
        widest = gaps.max(axis=0)
        gaps /= np.where(widest > 0, widest, 1)
        # Chebyshev distance is the widest gap alone; the runners-up still deserve their order.
        return Reasons(gaps if self.measure == "manhattan" else gaps**2, usual)

    def hosts(self, points: Points, labels: Ints) -> tuple[Ints, Floats]:
        """Each row's host, and its distance from the host's centroid."""
        with_unseen = np.append(self.large, False)
        return hosts_of(points, labels, self.centroids, with_unseen, self.measure)

    def score(self, table: Table, ctx: Context) -> Floats:
        members = Members.of(table, self.basis, self.clusters, ctx)
        return members.rows.spread(self._finite_scores(members.rows.points, members.labels))

    def score_numbers(self, raw: Mapping[str, Floats], ctx: Context) -> Floats | None:
        points = self.basis.prepare_numbers(raw, ctx) if self._has_clusters_basis else None
        if points is None or (labels := self.clusters.assign_points(points)) is None:
            return None
        return self._finite_scores(points, labels)

    @cached_property
    def _has_clusters_basis(self) -> bool:
        own, theirs = self.basis, self.clusters.basis
        fits = [[fitted.fit for fitted in basis.preparation] for basis in (own, theirs)]
        return own.columns == theirs.columns and fits[0] == fits[1]

    def _finite_scores(self, points: Points, labels: Ints) -> Floats:
        with np.errstate(over="ignore"):
            return finite(self.score_members(points, labels))

    def explain(self, table: Table, ctx: Context) -> Explanation:
        members = Members.of(table, self.basis, self.clusters, ctx)
        hosts, _ = self.hosts(members.rows.points, members.labels)
        return members.rows.explanation(self.reasons(members.rows.points, hosts))


class CblofModel(HostedModel, kind="detect_outlier_clustering.cblof"):
    """The distance to the host's centroid, perhaps times the size of the row's own cluster."""

    weighted: bool

    def score_members(self, points: Points, labels: Ints) -> Floats:
        _, distances = self.hosts(points, labels)
        if self.weighted:
            distances *= np.maximum(np.append(self.sizes, 0), 1)[labels]
        return distances


class LdcofModel(HostedModel, kind="detect_outlier_clustering.ldcof"):
    """The distance to the host's centroid, over the host's radius."""

    radii: Annotated[Floats, Shape("k", least=math.ulp(0))]
    """The mean distance of each cluster's training rows from its centroid."""

    def score_members(self, points: Points, labels: Ints) -> Floats:
        hosts, distances = self.hosts(points, labels)
        distances /= self.radii[hosts]
        return distances


class CmgosModel(HostedModel, kind="detect_outlier_clustering.cmgos"):
    """The squared Mahalanobis distance from the host, over the chi-square quantile."""

    probability: Probability
    means: Annotated[Floats, Shape("large", "d")]
    """Of the large clusters, in order, once their outliers are left out."""
    covariances: Annotated[Floats, Shape("large", "d", "d")]
    deviations: Annotated[Floats, Shape("d", least=0)]
    """Over the whole table, of a column that is constant within a cluster; 0 for the others."""
    floor_by_size: bool = False
    """If not, as in format 1, such a column has 1e-9 of the table's variance."""

    def score_members(self, points: Points, labels: Ints) -> Floats:
        # The centroids matter only to the few rows of small clusters.
        hosts, guests = labels.copy(), np.flatnonzero(~np.append(self.large, False)[labels])
        hosts[guests], _ = self.hosts(points.take(guests), labels[guests])
        return host_scores(points, hosts, self._shapes, self.probability)

    def reasons(self, points: Points, hosts: Ints) -> Reasons:
        shapes, (groups, places) = self._shapes, grouped(points, hosts)
        parts = [shapes[host].terms(rows) for host, rows in groups.items()]
        return Reasons(*np.concatenate([np.empty((2, points.d, 0)), *parts], axis=2)[..., places])

    @cached_property
    def _shapes(self) -> dict[int, Ellipsoid]:
        def shape(place: int) -> Ellipsoid:
            estimate = self.means[place], self.covariances[place], self.deviations
            if self.floor_by_size:
                return cluster_shape(*estimate, self.sizes[self.large][place])
            return Ellipsoid.of(*estimate)

        shapes = parallel.each(shape, range(len(self.means)))
        return dict(zip(np.flatnonzero(self.large).tolist(), shapes, strict=True))
