"""k-Means, and the model that gives each row to its nearest centroid."""

from abc import abstractmethod
from typing import Annotated, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import training_rows
from oddflow.engine.errors import SetParameters, counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import NO_CLUSTER
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, Seed
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel, Clustered, numbered, planned_clusters
from oddflow.operators.maths.clusters.assignment import nearest
from oddflow.operators.maths.clusters.k_means import Clustering, k_means

# The latest centres that some rows were given to, and their labels: the next step asks again.
_assigned: WeakKeyDictionary[Points, tuple[Floats, Ints]] = WeakKeyDictionary()


class KMeansModel(CentroidModel, kind="k_means"):
    """Gives each row to its nearest centroid."""

    names: Annotated[tuple[str, ...], Shape("k"), Field(min_length=1)]
    sum_of_squares: float
    """Of the training rows' distances to their centroids."""

    @classmethod
    def of(cls, rows: Rows, found: Clustering) -> Self:
        _assigned[rows.points] = found.centres, found.labels
        return cls(
            basis=rows.basis,
            names=numbered(len(found.centres)),
            centroids=found.centres,
            sizes=found.sizes,
            sum_of_squares=found.sum_of_squares,
        )

    def assign(self, table: Table, ctx: Context) -> Ints:
        table = self.basis.prepare(table, ctx)
        points = table.points(self.basis.names)
        known = _assigned.get(points)
        if known is None or not np.array_equal(known[0], self.centroids):
            labels, sum_of_squares = nearest(points, self.centroids)
            labels.flags.writeable = False
            known = _assigned[points] = self.centroids, labels
            if np.isfinite(sum_of_squares):
                points.gaps = {}  # which spares the pass that would look for them
        rows = self.basis.prepared_rows(table, ctx)
        return rows.spread(rows.keep(known[1]), NO_CLUSTER)

    def assign_points(self, points: Points) -> Ints:
        return nearest(points, self.centroids)[0]


class CentreSearch(Operator, family="cluster"):
    """What k-Means and X-Means share: all but the choice of k."""

    max_runs: Annotated[Count, Field(le=100_000)] = 10
    """How many times to start afresh. The run with the least sum of squares is kept."""
    max_optimization_steps: Count = 100
    """The most times that one run may move its centres."""
    determine_good_start_values: bool = True
    """Spread the starting centres out with k-means++, rather than draw them uniformly."""
    add_cluster_attribute: bool = True
    """Add each row's cluster to the table."""
    seed: Seed | None = None
    """For the starting centres. By default, the process's seed."""

    @abstractmethod
    def find(self, ctx: Context, points: Points, rng: np.random.Generator) -> Clustering: ...

    def best(self, points: Points, k: int, rng: np.random.Generator) -> Clustering:
        steps, spread_starts = self.max_optimization_steps, self.determine_good_start_values
        return k_means(points, k, rng, self.max_runs, steps, spread_starts)

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return planned_clusters(ctx, exa, KMeansModel, self.add_cluster_attribute)

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to cluster."]) -> Clustered:
        rows = training_rows(ctx, exa, measures_distance=True)
        check_magnitudes(rows)
        model = KMeansModel.of(rows, self.find(ctx, rows.points, np.random.default_rng(ctx.seed)))
        return Clustered(model.apply(exa, ctx) if self.add_cluster_attribute else exa, model)


class _ClusterCount(Operator):
    # A base of its own puts k ahead of the shared parameters.
    k: Annotated[Count, Field(title="k")] = 5
    """The number of clusters."""


class KMeans(CentreSearch, _ClusterCount, key="k_means", title="k-Means"):
    """Group the rows into k clusters, each around its mean.

    Clusters are numbered in the order in which they first appear in the table. Distances are
    Euclidean, so put Normalize first unless the columns share one unit.
    """

    def find(self, ctx: Context, points: Points, rng: np.random.Generator) -> Clustering:
        found = self.best(points, self.k, rng)
        if (made := len(found.centres)) < self.k:
            ctx.notice(
                f"the table has only {counted(made, 'distinct row')}, so it gets "
                f"{counted(made, 'cluster')} rather than {self.k:,}.",
                SetParameters(f"Set k to {made}", {"k": made}),
                parameter="k",
            )
        return found
