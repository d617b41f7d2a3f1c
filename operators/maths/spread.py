"""The spread of one column, at any magnitude, and what stands in for a spread of zero."""

import math
from collections.abc import Sequence

import numpy as np

from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Floats, Points
from oddflow.operators.maths.mahalanobis import FLOOR, LARGEST

SMALLEST = math.ulp(0)
FLAT = math.sqrt(FLOOR)
"""The floor under a variance, as a floor under a deviation."""


def deviation(column: Floats) -> float:
    """The standard deviation with divisor n − 1, even where the squares would overflow."""
    reach = max(column.max(), -column.min())
    unit = math.ldexp(1, math.frexp(reach)[1] - 1)  # a power of two, so dividing loses nothing
    centred = column / unit
    centred -= centred[0]  # leaves a constant column exactly 0
    centred -= centred.mean()
    return unit * math.sqrt(np.dot(centred, centred) / max(len(column) - 1, 1))


def rounding(values: Floats) -> Floats:
    """How far rounding alone can move each value."""
    return 4 * np.spacing(np.minimum(np.abs(values), LARGEST / 2))


def floored(spread: float, column: Floats) -> float:
    """`spread`, or for 0 a sliver of the column's deviation, or of 1 if it is constant."""
    return spread or FLAT * deviation(column) or FLAT


def checked_ranges(points: Points, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Each column's least and greatest value. Raises if they are too far apart to subtract."""
    ends = points.map_columns(lambda column: (column.min(), column.max()))
    lows, highs = np.array(ends).T.copy()
    for column in np.flatnonzero(highs / 2 - lows / 2 > LARGEST / 4).tolist():
        raise OddflowError(
            f'column "{names[column]}" runs from {lows[column]:.0e} to {highs[column]:.0e}, too '
            "wide a range to calculate with. Filter out the extreme rows."
        )
    return lows, highs
