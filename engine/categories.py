"""The values of a text column, counted."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.points import Ints
from oddflow.engine.record import Record, Shape

UNSEEN = -1


class Categories(Record, kind="categories"):
    """The values of a text column, commonest first."""

    name: str
    values: Annotated[tuple[str, ...], Shape("values")]
    counts: Annotated[Ints, Shape("values", least=1)]
    rows: int
    """Those that had a value, which may be among the rare ones left out."""

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        ordered = (np.diff(self.counts) <= 0).all() and self.counts.sum(dtype=float) <= self.rows
        if not ordered or len(set(self.values)) < len(self.values):
            raise ValueError(f'the values of "{self.name}" do not fit their counts')
        return self

    @classmethod
    def of(cls, column: pl.Series, most: int) -> Self:
        tally = column.cast(pl.String).drop_nulls().alias("value").value_counts()
        tally = tally.top_k(most, by=["count", "value"], reverse=[False, True])
        tally = tally.sort("count", "value", descending=[True, False])
        return cls(
            name=column.name,
            values=tuple(tally["value"]),
            counts=tally["count"].to_numpy(),
            rows=column.count(),
        )

    def places(self, column: pl.Series) -> pl.Series:
        """Each row's place in `values`, or `UNSEEN`. Gaps stay."""
        places = column.cast(pl.String).cast(pl.Enum(self.values), strict=False).to_physical()
        return places.cast(pl.Float64).fill_null(UNSEEN).set(column.is_null(), None)
