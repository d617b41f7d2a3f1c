"""k-Medoids."""

from typing import Annotated

import numpy as np
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.detector import training_rows
from oddflow.engine.errors import counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import NO_CLUSTER
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, Seed
from oddflow.engine.points import Ints
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel, Clustered, numbered, planned_clusters
from oddflow.operators.maths.clusters.medoids import Distance, k_medoids, nearest_medoids


class KMedoidsModel(CentroidModel, kind="k_medoids"):
    """Gives each row to its nearest medoid. `centroids` holds those."""

    names: Annotated[tuple[str, ...], Shape("k"), Field(min_length=1)]
    measure: Distance

    def assign(self, table: Table, ctx: Context) -> Ints:
        rows = self.basis.rows(table, ctx)
        labels, _ = nearest_medoids(rows.points, self.centroids, self.measure)
        return rows.spread(labels, NO_CLUSTER)


class KMedoids(Operator, key="k_medoids", title="k-Medoids", family="cluster"):
    """Group the rows into k clusters, each around one of its own rows.

    It keeps the sum of distances low, not of their squares, so outliers pull at the centres less
    than in k-Means. Put Normalize first unless the columns share one unit.
    """

    k: Annotated[Count, Field(title="k", le=1000)] = 5
    """The number of clusters."""
    measure: Distance = "euclidean"
    """How the distance between two rows is measured."""
    max_runs: Annotated[Count, Field(le=100_000)] = 10
    """How many times to start afresh, each on a sample. The run that fits all rows best is kept."""
    max_optimization_steps: Count = 100
    """The most times that one run may move a centre."""
    add_cluster_attribute: bool = True
    """Add each row's cluster to the table."""
    seed: Seed | None = None
    """For the samples and the starting centres. By default, the process's seed."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return planned_clusters(ctx, exa, KMedoidsModel, self.add_cluster_attribute)

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to cluster."]) -> Clustered:
        rows = training_rows(ctx, exa, measures_distance=True)
        check_magnitudes(rows)
        rng, steps = np.random.default_rng(ctx.seed), self.max_optimization_steps
        medoids = k_medoids(rows.points, self.k, self.measure, rng, self.max_runs, steps)
        labels, _ = nearest_medoids(rows.points, medoids, self.measure)
        used, first_rows = np.unique(labels, return_index=True)
        medoids = medoids[used[np.argsort(first_rows)]]
        if len(medoids) < self.k:
            made = counted(len(medoids), "cluster")
            ctx.notice(f"so many rows are equal that there is room for only {made}.", parameter="k")
        model = KMedoidsModel(
            basis=rows.basis,
            names=numbered(len(medoids)),
            centroids=medoids,
            sizes=np.bincount(nearest_medoids(rows.points, medoids, self.measure)[0]),
            measure=self.measure,
        )
        return Clustered(model.apply(exa, ctx) if self.add_cluster_attribute else exa, model)
