"""The distances between all pairs of a few rows."""

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats
from oddflow.operators.maths.clusters.centres import Measure


def pair_distances(values: Floats, measure: Measure) -> Floats:
    """For each i < j of (d, n) values, in order. NaN where either row has one."""

    def from_row(row: int) -> Floats:
        gaps = np.abs(values[:, row + 1 :] - values[:, row, None])
        if measure in ("manhattan", "chebyshev"):
            distances: Floats = gaps.sum(axis=0) if measure == "manhattan" else gaps.max(axis=0)
            return distances
        squares: Floats = np.einsum("dn,dn->n", gaps, gaps)
        return np.sqrt(squares) if measure == "euclidean" else squares

    return np.concatenate(parallel.each(from_row, range(values.shape[1])))
