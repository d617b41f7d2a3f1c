"""What the cluster models have in common: a centroid and a size for each cluster."""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.detector import planned
from oddflow.engine.explanation import Reason
from oddflow.engine.features import check_numeric
from oddflow.engine.model import ClusterModel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table


class CentroidModel(ClusterModel):
    noun: ClassVar[str] = "a cluster model with centroids"

    centroids: Annotated[Floats, Shape("k", "d")]
    """One row a cluster, in the units that the clustering saw."""
    sizes: Annotated[Ints, Shape("k", least=0)]
    """The number of training rows in each cluster."""

    @property
    def attributes(self) -> list[str]:
        """The columns of `centroids`."""
        return self.basis.names

    def prototypes(self) -> pl.DataFrame:
        """The centroids in the user's own columns and units, one row a cluster."""
        return in_original_units(self.basis, self.centroids)


def in_original_units(basis: Basis, centroids: Floats) -> pl.DataFrame:
    """Undo the preparation of some (k, d) centroids, as is done for a reason's usual value."""
    columns = map(pl.Series, basis.names, centroids.T)
    prepared = {column.name: Reason(np.ones(len(column)), column, column) for column in columns}
    return pl.DataFrame({name: reason.usual for name, reason in basis.trace_back(prepared).items()})


class Clustered(NamedTuple):
    exa: Annotated[Table, "The input with each row's cluster."]
    clu: Annotated[CentroidModel, "Assigns new rows, and feeds Detect Outlier (Clustering)."]


def numbered(clusters: int) -> tuple[str, ...]:
    return tuple(f"cluster_{number}" for number in range(clusters))


def planned_clusters(
    ctx: Context, exa: Schema, model: type[CentroidModel], adds_column: bool
) -> Specs:
    check_numeric(ctx, exa)
    specs = planned(exa, model, "cluster")
    return specs if adds_column else {**specs, "exa": exa}
