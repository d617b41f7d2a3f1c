"""aLOCI: LOCI's ratio from box counts (Papadimitriou, Kitagawa, Gibbons and Faloutsos, 2003)."""

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Points

Keys = NDArray[np.uint64]


def aloci(
    points: Points, depth: int, finer: int, grids: int, n_min: int, rng: np.random.Generator
) -> Floats:
    """The most, over the levels, that a row's cell holds fewer rows than those around it.

    At each level a row is counted in the cell best centred on it, among randomly shifted grids.
    That is compared with the sub-cells of the cell `finer` levels up that is best centred on it
    and has `n_min` rows: (S2/S1 − count) / √(S3/S1 − (S2/S1)²), where Sq = Σ countᑫ.
    """
    halves = points.matrix() / 2
    halves -= halves.min(axis=1, keepdims=True)
    # The rows fill half of the top cell, so that it holds them all however it is shifted.
    unit = halves / (halves.max() or 1) / 2
    shifts = rng.random((grids, points.d, 1)) / 2
    mixers = rng.integers(2**64, size=points.d, dtype=np.uint64) | np.uint64(1)

    def cells(places: Floats, shift: Floats, level: int) -> tuple[Keys, Floats]:
        """A hash of each place's cell, and the offset of that cell's centre from it."""
        scaled = (places + shift) * 2.0**level
        corner = np.floor(scaled)
        return mixers @ corner.astype(np.uint64), (corner + 0.5 - scaled) / 2.0**level

    def at_level(level: int) -> Floats:
        count, centres, sums = np.zeros(points.n), unit.copy(), []
        closest = np.full(points.n, np.inf)
        for shift in shifts:
            parallel.checkpoint()
            keys, offsets = cells(unit, shift, level)
            _, members, own, counts = np.unique(keys, True, True, True)
            better = _improves(closest, offsets, True)
            count[better], centres[:, better] = counts[own[better]], (unit + offsets)[:, better]
            above = cells(unit[:, members], shift, level - finer)[0]
            parents, parent = np.unique(above, return_inverse=True)
            sums.append((parents, [np.bincount(parent, counts ** float(q)) for q in (1, 2, 3)]))
        found, closest = np.zeros(points.n), np.full(points.n, np.inf)
        for shift, (parents, (s1, s2, s3)) in zip(shifts, sums, strict=True):
            parallel.checkpoint()
            keys, offsets = cells(np.maximum(centres, -shift), shift, level - finer)
            at = np.minimum(np.searchsorted(parents, keys), len(parents) - 1)
            better = _improves(closest, offsets, (parents[at] == keys) & (s1[at] >= n_min))
            mean = s2 / s1
            spread = np.sqrt(np.maximum(s3 / s1 - mean**2, 0))
            spread[spread <= 1e-6 * mean] = np.inf
            found[better] = ((mean[at] - count) / spread[at])[better]
        return found

    scores: Floats = np.max(parallel.each(at_level, range(finer, depth + 1)), axis=0, initial=0)
    return scores


def _improves(
    closest: Floats, offsets: Floats, allowed: NDArray[np.bool_] | bool
) -> NDArray[np.bool_]:
    """Where these cells are better centred than any so far, which `closest` then remembers."""
    distances = np.einsum("ij,ij->j", offsets, offsets)
    better: NDArray[np.bool_] = (distances < closest) & allowed
    closest[better] = distances[better]
    return better
