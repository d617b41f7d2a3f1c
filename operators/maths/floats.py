"""The limits of float64, and the floors that keep calculations inside them."""

import math
from typing import Any

import numpy as np

from oddflow.engine.points import LARGEST, Floats

SMALLEST = math.ulp(0)
FLOOR = 1e-9
"""τ: a direction with less than this share of a column's variance counts as flat."""
FLAT = math.sqrt(FLOOR)
"""The floor under a variance, as a floor under a deviation."""


def rounding(values: Floats) -> Floats:
    """How far rounding alone can move each value."""
    return 4 * np.spacing(np.minimum(np.abs(values), LARGEST / 2))


def read_only(array: Any) -> Any:
    """A contiguous, read-only view, so that fresh and stored arrays share one compiled kernel."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
