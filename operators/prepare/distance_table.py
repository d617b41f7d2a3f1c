"""Distance Table."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.errors import InsertBefore, OddflowError
from oddflow.engine.features import check_magnitudes, check_numeric
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.clusters.centres import Measure
from oddflow.operators.maths.neighbours.pairs import pair_distances

_MOST_ROWS = 5000


class DistanceTable(Operator, key="distance_table"):
    """List the distance between every two rows, such as those of the cluster prototypes.

    The columns `first` and `second` hold the rows' ids, or else their numbers from 1.
    """

    measure: Measure = "euclidean"
    """How the distance between two rows is measured."""

    class Out(NamedTuple):
        exa: Annotated[Table, "One row for each pair. A gap in either leaves the distance empty."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        check_numeric(ctx, exa)
        distance = Column("distance", "number")
        if not exa.complete:
            return {"exa": Schema((distance,), complete=False)}
        kind: Kind = next((column.kind for column in exa.with_role("id")), "number")
        return {
            "exa": Schema((Column("first", kind, "id"), Column("second", kind, "id"), distance))
        }

    def run(self, ctx: Context, exa: Annotated[Table, "At most 5,000 rows."]) -> Out:
        if len(exa) > _MOST_ROWS:
            raise OddflowError(
                f"the table has {len(exa):,} rows, and pairs are listed for at most "
                f"{_MOST_ROWS:,}. Add Sample.",
                InsertBefore("Add Sample", "sample"),
            )
        rows = Rows.for_training(exa, ctx)
        check_magnitudes(rows)
        values = np.array([rows.spread(column) for column in rows.points.columns])
        ids = exa.result("id")
        ids = pl.Series(np.arange(1, len(exa) + 1)) if ids is None else ids
        first, second = np.triu_indices(len(exa), 1)
        pairs = {
            "first": ids.gather(first),
            "second": ids.gather(second),
            "distance": pl.Series(pair_distances(values, self.measure), nan_to_null=True),
        }
        return self.Out(Table(pairs, {"first": "id", "second": "id"}))
