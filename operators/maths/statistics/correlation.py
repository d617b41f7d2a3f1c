"""Pearson's correlation between columns that may have gaps."""

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Points
from oddflow.operators.maths.statistics.scaling import divisor, summarise

_SPAN_BLOCKS = 16


def correlations(points: Points) -> Floats:
    """For each pair of columns, over the rows that have both; 0 where one of them is constant."""
    summaries = parallel.each(lambda column: summarise([column]), points.columns)
    centre = np.array([[summary.mean] for summary in summaries])
    scale = np.array([[divisor(summary, summary.deviation)] for summary in summaries])
    gappy = any(summary.n < points.n for summary in summaries)

    def sums(rows: slice) -> Floats:
        """Rows, Σx, Σx² and Σxy for each pair (x, y), of standard scores."""
        with np.errstate(all="ignore"):
            scores = (points.matrix(rows) - centre) / scale
        known = np.isfinite(scores) if gappy else np.ones((1, scores.shape[1]), bool)
        if gappy:
            scores[~known] = 0
        weights = known.T.astype(float)
        parts = (weights.T @ weights, scores @ weights, scores**2 @ weights, scores @ scores.T)
        return np.array(np.broadcast_arrays(*parts))

    total = np.zeros((4, points.d, points.d))
    blocks = parallel.spans(points.n, max(points.block_rows, 4 * points.d))
    for some in parallel.spans(len(blocks), _SPAN_BLOCKS):  # bounds the memory of wide tables
        total += sum(parallel.each(sums, blocks[some]))
    n, first, second, products = total
    with np.errstate(all="ignore"):
        spread = second - first**2 / n
        spread[~(spread > 1e-12 * n)] = np.inf
        return np.nan_to_num((products - first * first.T / n) / np.sqrt(spread * spread.T))
