"""Synthetic clusters with planted outliers."""

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats

_SEPARATION = 12.0
_LEAST_GAP, _MOST_GAP = 4.0, 8.0


def planted_clusters(
    rows: int, columns: int, clusters: int, outliers: int, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """(columns, rows) values from unit normal clusters, and which of the rows are outliers.

    A cluster's rows lie about √d from its centre. An outlier lies 4 to 8 beyond that, in a random
    direction, and the centres are far enough apart that it cannot land in another cluster.
    """
    reach = np.sqrt(columns)
    # Every column has the centres in another order, evenly spaced.
    spacing = (2 * reach + _SEPARATION + _MOST_GAP / 2) / reach
    centres = rng.permuted(np.tile(np.arange(clusters) * spacing, (columns, 1)), axis=1)
    homes = rng.integers(clusters, size=rows)
    planted = rng.choice(rows, outliers, replace=False)
    offsets = rng.standard_normal((columns, outliers))
    offsets *= (reach + rng.uniform(_LEAST_GAP, _MOST_GAP, outliers)) / np.linalg.norm(
        offsets, axis=0
    )
    values, streams = np.empty((columns, rows)), rng.spawn(columns)

    def fill(column: int) -> None:
        streams[column].standard_normal(out=values[column])
        values[column, planted] = offsets[column]
        values[column] += centres[column][homes]

    parallel.each(fill, range(columns))
    is_outlier = np.zeros(rows, bool)
    is_outlier[planted] = True
    return values, is_outlier
