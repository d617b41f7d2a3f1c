"""Robust principal components as an anomaly score (Shyu, Chen, Sarinnapakorn and Chang 2003)."""

from dataclasses import replace

import numpy as np

from oddflow.engine.points import Bools, Floats, Points
from oddflow.operators.maths.floats import FLOOR
from oddflow.operators.maths.statistics.mahalanobis import (
    Ellipsoid,
    Moments,
    covariance,
    eigen,
    z_scores,
)


def closest_rows(distances: Floats, count: int) -> Bools:
    """The `count` rows of least distance. Of equal ones, the earlier."""
    cut = np.partition(distances, count - 1)[count - 1]
    closest: Bools = distances < cut
    closest[np.flatnonzero(distances == cut)[: count - closest.sum()]] = True
    return closest


def trimmed_moments(points: Points, whole: Moments, count: int) -> Moments:
    """The moments of the `count` rows with the least Mahalanobis distance."""
    distances = Ellipsoid.of(whole.mean, whole.spread).squared_distances(points)
    return covariance(points.take(closest_rows(distances, count)))


def principal_axes(ellipsoid: Ellipsoid, spread: Floats) -> tuple[Ellipsoid, Floats]:
    """The same ellipsoid along the covariance's own eigenvectors, and their variances, ascending.

    A direction is flat when it has under τ of the variance of the columns that make it up.
    """
    variances, axes = eigen(spread)
    unit = ellipsoid.scale.min()
    floors = FLOOR * (ellipsoid.scale**2 @ axes**2)
    eigenvalues = np.where(variances > floors, variances / unit**2, 0)
    scale = np.full(len(spread), unit)
    return Ellipsoid(ellipsoid.mean, scale, eigenvalues, axes), np.maximum(variances, 0)


def restricted(ellipsoid: Ellipsoid, chosen: Bools, mean: Floats) -> Ellipsoid:
    """Only the `chosen` directions, measured from `mean`.

    Flat directions keep their own centre. Else one stray row would move the mean off an exact
    relation, and every row that respects the relation would appear to break it.
    """
    flat = ellipsoid.eigenvectors[:, ellipsoid.eigenvalues <= FLOOR]
    shift = (mean - ellipsoid.mean) / ellipsoid.scale
    return replace(
        ellipsoid,
        mean=mean - ellipsoid.scale * (flat @ (flat.T @ shift)),
        eigenvalues=ellipsoid.eigenvalues[chosen],
        eigenvectors=ellipsoid.eigenvectors[:, chosen],
    )


def contributions(ellipsoid: Ellipsoid, block: Floats) -> Floats:
    """(x − μ)ᵢ · (P·(x − μ))ᵢ where positive. With their signs these would sum to D² = xᵀPx."""
    z = z_scores(block, ellipsoid.mean, ellipsoid.scale)
    whitening = ellipsoid.whitening * ellipsoid.scale
    return np.maximum(z * (whitening.T @ (whitening @ z)), 0)
