"""The Local Correlation Integral (Papadimitriou, Kitagawa, Gibbons and Faloutsos 2003)."""

import math

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.clusters.centres import Measure
from oddflow.operators.maths.floats import read_only
from oddflow.operators.maths.neighbours.screen import TIED
from oddflow.operators.maths.neighbours.search import MEASURES, check_distances
from oddflow.operators.maths.simd.compiled import kernel

MOST_LOCATIONS = 2500  # The time grows with the cube of this.
MOST_ROWS = 2_000_000  # The cube of this fits the integer sums.

_RADII_PER_TASK = 2**15


def loci(locations: Floats, counts: Ints, measure: Measure, alpha: float, n_min: int) -> Floats:
    """For each location p, the greatest (mean c − c(p)) / sd c over all radii r, at least 0.

    c(o) counts the rows within αr of o, and o runs over the rows within r of p, of which there
    must be `n_min`. The ratio changes only where r or αr is a distance from p.
    """
    from oddflow.operators.maths.neighbours.kernels import distances_from

    locations, n, code = read_only(locations), len(locations), MEASURES.index(measure)
    distances = np.array(parallel.each(lambda one: distances_from(locations, one, code), range(n)))
    check_distances(distances, zeros=n)
    pairs = np.argsort(distances, axis=None)
    lengths = distances.ravel()[pairs]

    def sweep(span: slice) -> Floats:
        scores, centres, radii = np.zeros(n), pairs[span] // n, lengths[span]
        with np.errstate(over="ignore"):
            for outer, inner in (radii, radii * alpha), (radii / alpha, radii):
                _sweep(distances, pairs, counts, n_min, centres, outer * TIED, inner * TIED, scores)
        return scores

    best: Floats = np.max(parallel.each(sweep, parallel.spans(n * n, _RADII_PER_TASK)), axis=0)
    return best


@kernel
def _sweep(
    distances: Floats,
    pairs: Ints,
    counts: Ints,
    n_min: int,
    centres: Ints,
    outer: Floats,
    inner: Floats,
    scores: Floats,
) -> None:
    """Try radii in rising order, so that c needs only the pairs that have come within αr."""
    n = len(counts)
    within, firsts, seconds = np.zeros(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    counted = 0
    for one in range(n):
        for other in range(n):
            inside = distances[one, other] <= inner[0]
            within[one] += counts[other] if inside else 0
            counted += inside
        firsts[one], seconds[one] = counts[one] * within[one], counts[one] * within[one] ** 2
    for trial in range(len(centres)):
        while counted < len(pairs):
            one, other = divmod(pairs[counted], n)
            if distances[one, other] > inner[trial]:
                break
            within[one] += counts[other]
            firsts[one], seconds[one] = counts[one] * within[one], counts[one] * within[one] ** 2
            counted += 1
        centre, radius = centres[trial], outer[trial]
        rows = first = second = 0
        from_centre = distances[centre]
        for other in range(n):
            mask = -np.int64(from_centre[other] <= radius)
            rows += counts[other] & mask
            first += firsts[other] & mask
            second += seconds[other] & mask
        # Moments about c(p), in integers: equal counts give a deviation of exactly 0.
        own = within[centre]
        excess, squares = first - rows * own, second - 2 * own * first + rows * own * own
        if rows >= n_min and excess > 0:
            mean = excess / rows
            scores[centre] = max(scores[centre], mean / math.sqrt(squares / rows - mean * mean))
