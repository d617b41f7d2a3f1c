"""Agglomerative Clustering."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.detector import training_rows
from oddflow.engine.errors import OddflowError
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import NO_CLUSTER
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, When
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel, Clustered, numbered, planned_clusters
from oddflow.operators.maths.clusters.centres import first_rows, group_means
from oddflow.operators.maths.clusters.medoids import Distance

MOST_ROWS = 10_000
_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
_FARTHEST = 1e150  # its square is still finite


class AgglomerativeModel(CentroidModel, kind="agglomerative_clustering"):
    """Gives a row to the cluster of its nearest training row."""

    rows: Annotated[Floats, Shape("rows", "d")]
    clusters: Annotated[Ints, Shape("rows", below="k")]
    measure: Distance

    def assign(self, table: Table, ctx: Context) -> Ints:
        rows = self.basis.rows(table, ctx)
        points = np.clip(rows.points.matrix().T, -_FARTHEST, _FARTHEST)
        _, nearest = self._tree.query(points, p=_POWERS[self.measure])
        return rows.spread(self.clusters[nearest], NO_CLUSTER)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.rows)


class AgglomerativeClustering(Operator, key="agglomerative_clustering", family="cluster"):
    """Join the closest rows and clusters, one pair at a time, until k clusters are left.

    Nothing is random. It compares every pair of rows, so it takes at most 10,000. For more,
    cluster a Sample and use Apply Model, which gives each row the cluster of its nearest one.
    """

    k: Annotated[Count, Field(title="k"), When(distance=None)] = 5
    """The number of clusters."""
    distance: Annotated[float, Field(gt=0)] | None = None
    """Or stop once the closest clusters are this far apart, however many are left."""
    linkage: Literal["ward", "average", "complete", "single"] = "ward"
    """How far apart two clusters are: by the variance that joining them adds, or by the average,
    the longest or the shortest distance between their rows."""
    measure: Annotated[Distance, When(linkage=("average", "complete", "single"))] = "euclidean"
    """How the distance between two rows is measured."""
    add_cluster_attribute: bool = True
    """Add each row's cluster to the table."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return planned_clusters(ctx, exa, AgglomerativeModel, self.add_cluster_attribute)

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to cluster."]) -> Clustered:
        rows = training_rows(ctx, exa, measures_distance=True)
        check_magnitudes(rows)
        if rows.points.n > MOST_ROWS:
            raise OddflowError(
                f"{rows.points.n:,} rows are past the limit of {MOST_ROWS:,}. Cluster a Sample and "
                "use Apply Model for the rest, or use k-Means."
            )
        matrix, measure = rows.points.matrix().T, self.settings.get("measure", "euclidean")
        labels = self._cut(matrix, measure)
        k = int(labels.max()) + 1
        labels = np.argsort(np.argsort(first_rows(labels, k)))[labels]
        sizes, centroids = group_means(rows.points, labels, k)
        model = AgglomerativeModel(
            basis=rows.basis,
            names=numbered(k),
            centroids=centroids,
            sizes=sizes,
            rows=matrix,
            clusters=labels,
            measure=measure,
        )
        return Clustered(model.apply(exa, ctx) if self.add_cluster_attribute else exa, model)

    def _cut(self, matrix: Floats, measure: Distance) -> Ints:
        from sklearn import cluster

        distinct = len(np.unique(matrix, axis=0))  # equal rows must not be parted
        if distinct == 1:
            return np.zeros(len(matrix), np.int64)
        tree = cluster.AgglomerativeClustering(
            None if self.distance else min(self.k, distinct),
            metric=measure,
            linkage=self.linkage,
            distance_threshold=self.distance,
        )
        return np.asarray(tree.fit_predict(matrix), np.int64)
