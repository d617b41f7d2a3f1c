"""Principal components (Pearson, 1901; Hotelling, 1933)."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import LARGEST, Floats, Points
from oddflow.operators.maths.statistics.mahalanobis import covariance, eigen, tiled


class Axes(NamedTuple):
    centre: Floats
    variances: Floats
    """Largest first."""
    directions: Floats
    """One unit vector a row, with its largest entry positive."""


def principal_axes(points: Points, centred: bool) -> Axes:
    """The eigenvectors of the covariance; uncentred, of XᵀX, which are X's singular vectors."""
    n, centre, spread = covariance(points)
    if not centred:
        centre, spread = np.zeros(points.d), spread + np.outer(centre, centre) * n / max(n - 1, 1)
    variances, vectors = eigen(spread)
    directions = vectors.T[::-1]
    largest = directions[np.arange(points.d), np.abs(directions).argmax(axis=1)]
    return Axes(centre, np.maximum(variances[::-1], 0), directions * np.sign(largest)[:, None])


def axes_holding(variances: Floats, share: float) -> int:
    """The fewest leading axes that hold `share` of the variance."""
    held = np.cumsum(variances)
    return int(np.searchsorted(held, held[-1] * (share - 1e-12))) + 1


def project(points: Points, centre: Floats, directions: Floats) -> Floats:
    """The (k, n) coordinates along `directions`, bit for bit the same in any batch."""
    result = np.empty((len(directions), points.n))

    def work(block: Floats, rows: slice) -> None:
        with np.errstate(all="ignore"):
            coordinates = (directions @ tiled(block)).swapaxes(0, 1).reshape(len(directions), -1)
        np.clip(coordinates[:, : block.shape[1]], -LARGEST, LARGEST, out=result[:, rows])

    points.map_blocks(work, centre)
    return result


def spread_terms(terms: Floats, offsets: Floats, directions: Floats) -> Floats:
    """Share out (k, n) terms among the d columns, given each row's offsets along the k axes.

    With δ the offset in the columns' space, axis a's term goes to column j in proportion to
    δⱼ·vₐⱼ, as these add up to the offset along a. For squared distances that gives just δⱼ².
    Columns that pull the other way get 0, and the rest are scaled to the same total.
    """
    with np.errstate(all="ignore"):
        pull = directions.T @ np.nan_to_num(terms / offsets, posinf=0, neginf=0)
        parts = np.fmax((directions.T @ offsets) * pull, 0)
        shares: Floats = np.nan_to_num(parts / parts.sum(axis=0))
    totals: Floats = terms.sum(axis=0)
    return shares * totals
