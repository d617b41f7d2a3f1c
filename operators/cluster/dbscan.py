"""DBSCAN: clusters of any shape, with the rows between them as noise."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from oddflow.engine.context import Context
from oddflow.engine.detector import training_rows
from oddflow.engine.errors import counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import NO_CLUSTER
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel, Clustered, numbered, planned_clusters
from oddflow.operators.maths.clusters.centres import first_rows, group_means
from oddflow.operators.maths.neighbours.dbscan import Cores, clusters_of, find_cores

_JUST_UNDER = 1 - 1e-12


class DbscanModel(CentroidModel, kind="dbscan"):
    """Gives a row to the cluster of its nearest core row, or to the last cluster, "noise"."""

    epsilon: Annotated[float, Field(ge=0)]
    core_rows: Annotated[Floats, Shape("cores", "d")]
    core_clusters: Annotated[Ints, Shape("cores", below="k")]

    @model_validator(mode="after")
    def _check_cores(self) -> Self:
        if not len(self.core_rows):
            raise ValueError("there are no core rows")
        return self

    @property
    def noise(self) -> int:
        return len(self.names) - 1

    def assign(self, table: Table, ctx: Context) -> Ints:
        rows = self.basis.rows(table, ctx)
        cores = Cores(self.core_rows, self.core_clusters, self.epsilon)
        return rows.spread(clusters_of(rows.points, cores, self.noise), NO_CLUSTER)


class Dbscan(Operator, key="dbscan", title="DBSCAN", family="cluster"):
    """Group the rows that lie densely together, and leave the rest as noise.

    Clusters may have any shape, and their number is not given. Noise is never a large cluster in
    Detect Outlier (Clustering). Time grows faster than the rows do, above all with many columns.
    """

    epsilon: Annotated[float, Field(gt=0)] | None = None
    """The distance within which rows are neighbours. By default, twice the one that would make
    nine distinct rows in ten core rows."""
    min_points: Annotated[Count, Field(le=10_000)] = 5
    """A core row has this many neighbours, itself included. Clusters grow from core rows."""
    include_boundary: bool = True
    """Rows that are exactly `epsilon` apart are neighbours too."""
    add_cluster_attribute: bool = True
    """Add each row's cluster to the table."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return planned_clusters(ctx, exa, DbscanModel, self.add_cluster_attribute)

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to cluster."]) -> Clustered:
        rows = training_rows(ctx, exa, measures_distance=True)
        check_magnitudes(rows)
        epsilon = self.epsilon and self.epsilon * (1 if self.include_boundary else _JUST_UNDER)
        cores, labels = find_cores(rows.points, epsilon, self.min_points)
        k = int(cores.clusters.max()) + 1
        by_appearance = np.append(np.argsort(np.argsort(first_rows(labels, k + 1)[:k])), k)
        sizes, centroids = group_means(rows.points, by_appearance[labels], k + 1)
        model = DbscanModel(
            basis=rows.basis,
            names=(*numbered(k), "noise"),
            centroids=centroids,
            sizes=sizes,
            epsilon=cores.epsilon,
            core_rows=cores.rows,
            core_clusters=by_appearance[cores.clusters],
        )
        ctx.notice(
            f"with `epsilon` {cores.epsilon:.4g}, DBSCAN found {counted(k, 'cluster')} and "
            f"{counted(sizes[k], 'row')} of noise."
        )
        if self.add_cluster_attribute:
            exa = model.with_clusters(exa, rows.spread(by_appearance[labels], NO_CLUSTER), ctx)
        return Clustered(exa, model)
