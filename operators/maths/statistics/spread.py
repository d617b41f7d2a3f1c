"""The spread of one column, at any magnitude, and what stands in for a spread of zero."""

from collections.abc import Sequence

import numpy as np

from oddflow.engine.errors import OddflowError
from oddflow.engine.points import LARGEST, Floats, Points
from oddflow.operators.maths.floats import FLAT
from oddflow.operators.maths.statistics.scaling import summarise


def deviation(column: Floats) -> float:
    """The standard deviation with divisor n − 1, even where the squares would overflow."""
    return summarise([column]).deviation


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
