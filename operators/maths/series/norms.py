"""What is normal in one series: all that is learned of it, as one vector of numbers."""

import math
from functools import cache

import numpy as np

from oddflow.engine.points import Floats

VIEWS = 7
STATISTICS = 3


def forecast_lags(columns: int) -> int:
    return 32 if columns == 1 else 4


@cache
def _layout(columns: int) -> dict[str, tuple[slice, tuple[int, ...]]]:
    other = {
        **dict.fromkeys(("rows", "is_settled", "start", "step", "period"), ()),
        "usual_steps": (2,),
        **dict.fromkeys(("miss_whitening", "forecast_whitening", "relations"), (columns, columns)),
        "forecast_weights": (columns, 3 + forecast_lags(columns)),
        "statistic_scale": (STATISTICS * columns, 1),
        **dict.fromkeys(("view_centre", "view_spread"), (VIEWS, 1)),
    }
    layout, start = {}, 0
    for name in [name for name in Norms.__annotations__ if name != "vector"]:
        shape = other.get(name, (columns, 1))
        layout[name] = slice(start, start := start + math.prod(shape)), shape
    return layout


class Norms:
    """Each attribute is a view of `vector`, and is (columns, 1) unless `_layout` says otherwise.
    After `centre` and `scale`, all are in the standard units that those two give."""

    vector: Floats

    rows: Floats
    """How many it was learned from."""
    is_settled: Floats
    """1 if training had rows enough. Other norms are learned anew as their series grows."""
    start: Floats
    """The time from which the trend is counted."""
    step: Floats
    """The usual time between two rows."""
    usual_steps: Floats
    """The shortest and the longest. Any other, such as a gap, breaks the windows that span it."""
    period: Floats
    """Of the season, or 0."""
    centre: Floats
    scale: Floats
    trend: Floats
    """For each step. It is taken out of the values before anything else."""
    grain: Floats
    """The step between two possible values, such as 1 for counts."""
    blank_share: Floats
    """Of the rows. A run of blanks counts once, unless most of the column is blank."""
    wanders: Floats
    """For a column that has no level to come back to, its usual change; otherwise 0."""
    standstill: Floats
    """How many rows in a row may well have one value."""
    bias: Floats
    """How far the values lie above what their recent level leads one to expect, as in a trend."""
    spread: Floats
    """Of the values around what was expected."""
    noise_level: Floats
    noise_slope: Floats
    """The share by which the noise grows for each unit above `noise_level`."""
    miss_whitening: Floats
    """Takes the correlation out of the columns' misses."""
    forecast_weights: Floats
    forecast_spread: Floats
    forecast_whitening: Floats
    relations: Floats
    statistic_scale: Floats
    view_centre: Floats
    """With `view_spread`, it turns each view's distances into z-scores."""
    view_spread: Floats

    def __init__(self, columns: int, vector: Floats | None = None) -> None:
        self.vector = np.zeros(self.size(columns)) if vector is None else vector.copy()
        for name, (part, shape) in _layout(columns).items():
            setattr(self, name, self.vector[part].reshape(shape))

    @staticmethod
    def size(columns: int) -> int:
        return max(int(part.stop) for part, _ in _layout(columns).values())
