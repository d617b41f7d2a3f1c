"""X-Means: k-Means that chooses its own k."""

from typing import Annotated

import numpy as np
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import SetParameters, counted
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count
from oddflow.engine.points import Points
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.operators.cluster.k_means import CentreSearch
from oddflow.operators.maths.clusters.k_means import Clustering
from oddflow.operators.maths.clusters.x_means import choose_k


class _ClusterRange(Operator):
    # A base of its own puts these ahead of the shared parameters.
    k_min: Annotated[Count, Field(title="k min")] = 2
    """The fewest clusters to consider."""
    k_max: Annotated[Count, Field(title="k max")] = 20
    """The most clusters to consider."""


class XMeans(CentreSearch, _ClusterRange, key="x_means", title="X-Means"):
    """Group the rows as k-Means does, choosing the number of clusters.

    The choice is the Bayesian information criterion's, which looks for round groups. Real groups
    seldom are, so it often covers one with several clusters; that suits outlier detection.
    """

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if self.k_max < self.k_min:
            ctx.error(
                f"`k_max` ({self.k_max:,}) is below `k_min` ({self.k_min:,}). Raise it.",
                SetParameters(f"Set k_max to {self.k_min}", {"k_max": self.k_min}),
                parameter="k_max",
            )
        return super().plan(ctx, exa)

    def find(self, ctx: Context, points: Points, rng: np.random.Generator) -> Clustering:
        k = choose_k(points, self.k_min, self.k_max, lambda rows, k: self.best(rows, k, rng), rng)
        found = self.best(points, k, rng)
        made, why = len(found.centres), ""
        if made < self.k_min:
            why = ", one for each distinct row"
        elif made == self.k_max > self.k_min:
            why = ", the most that `k_max` allows"
        ctx.notice(f"X-Means chose {counted(made, 'cluster')}{why}.")
        return found
