"""Evaluate Clusters."""

from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.features import check_magnitudes, check_numeric
from oddflow.engine.model import ClusterModel, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.clusters_from_column import ColumnClusters
from oddflow.operators.detect.clustering_models import Members
from oddflow.operators.maths.ranking.metrics import cluster_quality
from oddflow.operators.scoring.performance import Performance

_PER = pl.Schema(
    {
        "sum_of_squares": pl.Float64,
        "davies_bouldin": pl.Float64,
        "clusters": pl.Int64,
        "rows": pl.Int64,
    }
)


class EvaluateClusters(Operator, key="evaluate_clusters", family="evaluate"):
    """Measure how tight and how well separated clusters are. Lower is better for both measures.

    The sum of squares adds up each row's squared distance from the mean of its cluster, and always
    falls as clusters are added. The Davies-Bouldin index sets each cluster's spread against its
    distance from the others, so it can choose between numbers of clusters.
    """

    class Out(NamedTuple):
        per: Annotated[Performance, "The measures, in the units that the clustering saw."]

    def plan(self, ctx: Context, exa: Schema, clu: ModelSpec) -> Specs:
        return {"per": Table(pl.DataFrame(schema=_PER)).schema}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The training rows, or new ones."],
        clu: Annotated[ClusterModel, "The clusters to measure."],
    ) -> Out:
        basis = clu.basis
        if isinstance(clu, ColumnClusters):  # which stands on a column of names, not on numbers
            exa = clu.apply(exa, ctx)
            check_numeric(ctx, exa.schema)
            basis = Basis.of(exa)
        members = Members.of(exa, basis, clu, ctx)
        check_magnitudes(members.rows)
        points, labels = members.rows.points, members.labels
        inside = (labels != clu.noise) & (labels < len(clu.names))
        if not inside.any():
            raise OddflowError("no row is in a cluster, so there is nothing to measure.")
        if not inside.all():
            outside = len(inside) - int(inside.sum())
            ctx.notice(f"{counted(outside, 'row')} in no cluster: left out of the measures.")
            points, labels = points.take(inside), labels[inside]
        quality = cluster_quality(points, labels)
        if quality.davies_bouldin is None:
            ctx.notice("there is only one cluster, so Davies-Bouldin is empty.")
        return self.Out(Performance(pl.DataFrame([quality._asdict() | {"rows": points.n}], _PER)))
