"""Generate Data."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, Seed, Share
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.statistics.synthetic import planted_clusters

_MOST_VALUES = 200_000_000


class GenerateData(Operator, key="generate_data", family="data"):
    """Make synthetic clusters with planted outliers, to try a process on.

    The columns are att1, att2 and so on, and `label`, which is 1 for a planted outlier.
    """

    rows: Count = 1000
    """How many rows to make, outliers included."""
    columns: Annotated[int, Field(ge=1, le=10_000)] = 2
    """How many columns of numbers to make."""
    clusters: Annotated[int, Field(ge=1, le=1000)] = 3
    """How many round, well separated clusters the normal rows form."""
    outlier_share: Share = 0.02
    """The share of the rows that lie away from every cluster."""
    seed: Seed | None = None
    """Decides the values. By default, the seed of the process."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The synthetic rows, labelled."]

    def plan(self, ctx: Context) -> Specs:
        if self.rows * self.columns > _MOST_VALUES:
            raise OddflowError(
                f"that is over the limit of {_MOST_VALUES:,} values. Make fewer rows or columns.",
                parameter="rows",
            )
        attributes = (Column(name, "number") for name in self._names)
        return {"exa": Schema((*attributes, Column("label", "number", "label")))}

    def run(self, ctx: Context) -> Out:
        outliers = int(self.outlier_share * self.rows + 0.5)
        rng = np.random.default_rng(ctx.seed)
        values, planted = planted_clusters(self.rows, self.columns, self.clusters, outliers, rng)
        frame = pl.DataFrame(dict(zip(self._names, values, strict=True)))
        labelled = frame.with_columns(label=pl.Series(planted).cast(pl.Int64))
        return self.Out(Table(labelled, {"label": "label"}))

    @property
    def _names(self) -> list[str]:
        return [f"att{number}" for number in range(1, self.columns + 1)]
