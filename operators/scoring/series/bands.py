"""What a model of time series expected of each value, for drawings and for Add Expected Values."""

from typing import NamedTuple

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
    return {name: Band(*lines) for name, lines in origin.by_row(origin.model.bands).items()}
