"""What a model of time series expected of each value, for drawings and for Add Expected Values."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats
from oddflow.engine.table import Table


class Band(NamedTuple):
    """For each row of a table, in the user's units; NaN where nothing was expected."""

    expected: Floats
    low: Floats
    high: Floats


def bands(scored: Table) -> dict[str, Band]:
    """By column. Empty if the scores come from no model, or from one that expects nothing."""
    origin = scored.origin
    if not (origin and origin.model):
        return {}
    each = [origin.model.bands(b.table, b.context) if b.table else {} for b in origin.batches]
    places = origin.row_places().fill_null(-1).to_numpy()

    def placed(name: str) -> Floats:
        parts = (
            own[name] if name in own else np.full((3, batch.rows), np.nan)
            for own, batch in zip(each, origin.batches, strict=True)
        )
        return np.hstack([*parts, np.full((3, 1), np.nan)])[:, places]

    return {name: Band(*placed(name)) for name in dict.fromkeys(n for own in each for n in own)}
