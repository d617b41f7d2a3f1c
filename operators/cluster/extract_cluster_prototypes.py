"""A cluster model as a table."""

from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel


class ExtractClusterPrototypes(Operator, key="extract_cluster_prototypes", family="cluster"):
    """List each cluster's centroid, in original units, with its name and size."""

    class Out(NamedTuple):
        exa: Annotated[Table, "Each cluster that has rows. Its size is ignored in calculations."]

    def run(self, ctx: Context, clu: Annotated[CentroidModel, "The clusters to list."]) -> Out:
        table = Table(clu.prototypes())
        size = table.schema.unused_name("size")
        table = table.with_columns([pl.Series(size, clu.sizes)]).with_roles({size: "ignore"})
        table = table.with_result("cluster", pl.Series(clu.names), ctx)
        return self.Out(table.take(clu.sizes > 0))
