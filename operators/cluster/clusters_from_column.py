"""Clusters that the table already has, such as machine types."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import MOST_NAMES, OddflowError, Tally
from oddflow.engine.model import NO_CLUSTER, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import NUMERIC, ResultRole, Schema
from oddflow.engine.table import Table
from oddflow.operators.cluster.centroids import CentroidModel, Clustered
from oddflow.operators.columns import as_text


class ColumnClusters(CentroidModel, kind="clusters_from_column"):
    """Reads each row's cluster from a column."""

    measured: Annotated[tuple[str, ...], Shape("attributes")]
    centroids: Annotated[Floats, Shape("k", "attributes", finite=False)]
    """Only for show, so in original units, and NaN where a cluster has no values."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(self.basis.columns) != 1 or len(set(self.names)) != len(self.names):
            raise ValueError("expected one column and distinct cluster names")
        return self

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ()

    @property
    def attributes(self) -> list[str]:
        return list(self.measured)

    def prototypes(self) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(self.measured, self.centroids.T, strict=True))).fill_nan(None)

    def assign(self, table: Table, ctx: Context) -> Ints:
        (column,) = self.basis.names
        values = as_text(self.basis.prepare(table, ctx)[column])
        labels = _places(values, self.names)
        wording = '{count} with no "{subject}": in no cluster, and kept with an empty result.'
        ctx.count("gaps", Tally(values.null_count(), wording, column))
        if len(unseen := values.filter(labels == len(self.names))):
            names = tuple(unseen.unique(maintain_order=True).head(MOST_NAMES))
            wording = (
                '{count} with a "{subject}" that training never saw ({names}): counted as a small '
                "cluster."
            )
            ctx.count("unseen", Tally(len(unseen), wording, column, names))
        return labels

    def apply(self, table: Table, ctx: Context) -> Table:
        self.assign(table, ctx)
        (column,) = self.basis.names
        return table.with_roles({column: "cluster"}) if table.schema.find(column) else table


class ClustersFromColumn(
    Operator, key="clusters_from_column", title="Clusters from Column", family="cluster"
):
    """Use a grouping that the table already has, such as machine type, as its clusters.

    The column takes the cluster role. The model reads it from new rows too, where a value that
    training never saw counts as an empty, small cluster.
    """

    column: Annotated[str, Columns(("text", "number", "boolean", "date"))]
    """The column that names each row's group."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        found = exa.find(self.column)
        needs = (found.name,) if found and not found.derived else ()
        return {
            "exa": exa.with_roles({self.column: "cluster"}),
            "clu": ModelSpec(ColumnClusters, (), needs),
        }

    def run(self, ctx: Context, exa: Annotated[Table, "The rows, with their groups."]) -> Clustered:
        column = exa.schema.require(self.column).name
        exa = exa.with_roles({column: "cluster"})
        values = as_text(exa[column])
        names = tuple(values.drop_nulls().unique(maintain_order=True))
        if not names:
            raise OddflowError(
                f'column "{column}" has no values to group by. Choose another.', parameter="column"
            )
        labels, original = _places(values, names), exa.in_original_units()
        measured = tuple(c.name for c in original.schema.with_role("regular") if c.kind in NUMERIC)
        means = [_group_means(original[name], labels, len(names)) for name in measured]
        model = ColumnClusters(
            basis=Basis.of(exa, [column]),
            names=names,
            measured=measured,
            centroids=np.reshape(means, (len(measured), len(names))).T,
            sizes=np.bincount(labels[labels != NO_CLUSTER]),
        )
        return Clustered(model.apply(exa, ctx), model)


def _places(values: pl.Series, names: tuple[str, ...]) -> Ints:
    places = values.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64)
    labels = places.fill_null(len(names)).to_numpy(writable=True)
    labels[values.is_null().to_numpy()] = NO_CLUSTER
    return labels


def _group_means(values: pl.Series, labels: Ints, groups: int) -> Floats:
    numbers = values.cast(pl.Float64).to_numpy()
    usable = np.isfinite(numbers) & (labels != NO_CLUSTER)
    if not usable.all():
        numbers, labels = numbers[usable], labels[usable]
    with np.errstate(all="ignore"):
        return np.bincount(labels, numbers, groups) / np.bincount(labels, minlength=groups)
