"""Statistics by group, such as each vendor's median. A model remembers them for new rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats
from oddflow.engine.record import Record, Shape
from oddflow.operators.columns import as_text, gaps_emptied

_TOTALS = (pl.Expr.count, pl.Expr.sum)
_GAP, _JOINT = "\0", "\x1f"
AS_SHOWN = {_GAP: "(blank)", _JOINT: ", "}
"""The marks in `group_names`, as a reader is shown them."""


class GroupStatistic(Record, kind="generate_attributes.statistic"):
    groups: Annotated[tuple[str, ...], Shape("groups")]
    """As `group_names` gives them."""
    values: Annotated[Floats, Shape("groups", finite=False)]
    unseen: Annotated[Floats, Shape(1, finite=False)]
    """For any other group: a total is 0, and the rest are those of all rows."""

    @classmethod
    def learn(cls, function: Callable[..., Any], values: pl.Series, groups: pl.Series) -> Self:
        # Sorted, the values add up to the same bits in whatever order the rows came.
        statistic = function(pl.col("value").sort()).cast(pl.Float64)
        frame = pl.DataFrame({"group": groups, "value": gaps_emptied(values)})
        learned = frame.group_by("group").agg(statistic).sort("group")
        others = frame.clear() if function in _TOTALS else frame
        return cls(
            groups=tuple(learned["group"]),
            values=learned["value"].to_numpy(),
            unseen=others.select(statistic).to_series().to_numpy(),
        )

    def look_up(self, groups: pl.Series) -> tuple[pl.Series, Bools]:
        """Each row's statistic, and whether its group is new."""
        last = len(self.groups)
        places = groups.replace_strict(self._groups, np.arange(last), default=last).cast(pl.Int64)
        values = np.append(self.values, self.unseen)[places.to_numpy()]
        return pl.Series(values, nan_to_null=True), places.to_numpy() == last

    @cached_property
    def _groups(self) -> pl.Series:
        return pl.Series(self.groups, dtype=pl.String)


def group_names(keys: Sequence[pl.Series], rows: int) -> pl.Series:
    """One text for each row's group. 7 and 7.0 are one group, and a gap is a group too."""
    parts = [as_text(key).fill_null(_GAP) for key in keys] or [pl.repeat("", rows, eager=True)]
    return pl.select(pl.concat_str(parts, separator=_JOINT)).to_series()
