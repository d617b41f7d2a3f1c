"""Means, covariances and the Mahalanobis distance, for regular, constant and collinear data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.points import LARGEST, Floats, Points
from oddflow.operators.maths.floats import FLOOR

TILE_ROWS = 256
_ORIGIN_ROWS = 33
_WIDEST_Z = 1e140
_CHAINED_COLUMNS = 3
_SLOW_EIGEN_COLUMNS = 500  # From about here, Stop would have to wait.


class Moments(NamedTuple):
    """The mean and the covariance (d, d), or the variances (d,), of `n` rows."""

    n: int
    mean: Floats
    spread: Floats


def _products(offsets: Floats) -> Floats:
    products: Floats = np.dot(offsets, offsets.T)
    return products


def _squares(offsets: Floats) -> Floats:
    tiles = tiled(offsets)
    squares: Floats = np.vecdot(tiles, tiles).sum(axis=0)
    return squares


@dataclass(frozen=True)
class Sums:
    """The sums of some rows' offsets and of their products. The origin is a typical row, so that
    values far from zero cost no digits."""

    n: int
    origin: Floats
    first: Floats
    second: Floats
    multiply: Callable[[Floats], Floats]

    @classmethod
    def of(
        cls, points: Points, origin: Floats, multiply: Callable[[Floats], Floats] = _products
    ) -> "Sums":
        def add_up(block: Floats, _: slice) -> tuple[Floats, Floats]:
            # Unlike `dot`, `@` and `vecdot` hold on to the GIL when their result is small.
            return np.dot(block, np.ones(block.shape[1])), multiply(block)

        with np.errstate(all="ignore"):
            firsts, seconds = zip(*points.map_blocks(add_up, origin), strict=True)
            return cls(points.n, origin, reduce(np.add, firsts), reduce(np.add, seconds), multiply)

    def without(self, points: Points) -> "Sums":
        """Take some of the rows off again."""
        gone = self.of(points, self.origin, self.multiply)
        first, second = self.first - gone.first, self.second - gone.second
        return replace(self, n=self.n - gone.n, first=first, second=second)

    def moments(self, ddof: int = 1) -> Moments:
        with np.errstate(all="ignore"):
            shift = self.first / self.n
            spread = (self.second - self.n * self.multiply(shift[:, None])) / max(self.n - ddof, 1)
        if not np.isfinite(spread).all():
            raise OddflowError("the values are too large to square. Add Normalize.")
        return Moments(self.n, self.origin + shift, spread)


def covariance(points: Points, ddof: int = 1) -> Moments:
    """The mean and the covariance matrix, with divisor n − ddof."""
    return Sums.of(points, typical_row(points)).moments(ddof)


def variances(points: Points, ddof: int = 1) -> Moments:
    """The mean and each column's variance, with divisor n − ddof."""
    return Sums.of(points, typical_row(points), _squares).moments(ddof)


def deviations(points: Points) -> Floats:
    """Each column's standard deviation, with divisor n − 1."""
    return np.sqrt(variances(points).spread)


def typical_row(points: Points) -> Floats:
    """The median of a few rows: an origin near the mean, from which constants differ by just 0."""
    spaced = points.matrix(slice(None, None, -(-points.n // _ORIGIN_ROWS)))
    return np.sort(spaced)[:, spaced.shape[1] // 2]


def eigen(symmetric: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, ascending, and the eigenvectors as columns."""
    if len(symmetric) < _SLOW_EIGEN_COLUMNS:
        return np.linalg.eigh(symmetric)
    return parallel.abandonable(lambda: np.linalg.eigh(symmetric))


class Terms(NamedTuple):
    """Each column's part in D², and the value expected of it. Both are (d, rows)."""

    parts: Floats
    expected: Floats


@dataclass(frozen=True)
class Ellipsoid:
    """A mean and covariance, ready to measure D²(x) = |whitening · (x − mean)|²."""

    mean: Floats
    scale: Floats
    """a: each column's standard deviation, or its stand-in."""
    eigenvalues: Floats
    """Those of the correlation matrix, ascending and not yet floored."""
    eigenvectors: Floats
    assumed: int = 0
    """How many constant columns were given a variance. They are no degrees of freedom."""

    @classmethod
    def of(cls, mean: Floats, covariance: Floats, fallback: Floats | None = None) -> "Ellipsoid":
        """A constant column is measured in its `fallback` deviation, or if that is 0 too, in 1s."""
        scale = np.sqrt(np.maximum(np.diag(covariance), 0))
        if fallback is not None:
            scale = np.where(scale > 0, scale, fallback)
        scale[scale == 0] = 1
        return cls(mean, scale, *eigen(covariance / scale / scale[:, None]))

    @classmethod
    def floored(cls, mean: Floats, covariance: Floats, floors: Floats) -> "Ellipsoid":
        """A constant column takes its variance from `floors`, unless that is 0 too."""
        given = np.where(np.diag(covariance) > 0, 0, floors)
        assumed = int(np.count_nonzero(given))
        return replace(cls.of(mean, covariance + np.diag(given)), assumed=assumed)

    @property
    def rank(self) -> int:
        """The number of directions in which the rows vary."""
        return int(np.sum(self.eigenvalues > FLOOR) - self.assumed)

    @property
    def log_determinant(self) -> float:
        floored = np.maximum(self.eigenvalues, FLOOR)
        return float(np.log(floored).sum() + 2 * np.log(self.scale).sum())

    @cached_property
    def whitening(self) -> Floats:
        """One row a direction, flattest first."""
        lengths = np.sqrt(np.maximum(self.eigenvalues, FLOOR))
        return np.ascontiguousarray((self.eigenvectors / lengths).T / self.scale)

    def squared_distances(self, points: Points) -> Floats:
        """D². A flat direction adds nothing for rows that respect it, and very much for others."""
        return points.map_rows(self.squared_lengths, self.mean)

    def squared_lengths(self, offsets: Floats) -> Floats:
        """D², from (d, rows) offsets from the mean."""
        with np.errstate(all="ignore"):
            return squared_lengths(self.whitening @ tiled(offsets))[: offsets.shape[1]]

    def terms(self, block: Floats) -> Terms:
        """Share out D² among the columns, so that a broken correlation is traced to its column.

        With P the inverse covariance and g = P·(x − mean), setting column i aside lowers D² by
        g_i²/P_ii, its squared residual given all the others. The column that lowers it most
        takes that part, and the step repeats on the rest (a pivoted Cholesky factorisation of P).
        What a few steps leave is shared in proportion to the columns' own squared z-scores.
        """
        rows = np.arange(block.shape[1])
        z = z_scores(block, self.mean, self.scale)
        whitening = self.whitening * self.scale
        precision = whitening.T @ whitening
        pull = precision @ z
        pivots = np.repeat(np.diag(precision)[:, None], len(rows), axis=1)
        parts, expected = np.zeros_like(z), np.repeat(self.mean[:, None], len(rows), axis=1)
        left = np.ones(z.shape, dtype=np.bool_)
        factors: list[Floats] = []
        for _ in range(min(_CHAINED_COLUMNS, len(z) - 1)):
            np.maximum(pivots, FLOOR, out=pivots)
            column = np.argmax(np.where(left, pull**2 / pivots, -1), axis=0)
            at = column, rows
            root = np.sqrt(pivots[at])
            residual = pull[at] / root
            parts[at] = residual**2
            expected[at] += (z[at] - residual / root) * self.scale[column]
            left[at] = False
            factor = (precision[:, column] - sum(other * other[at] for other in factors)) / root
            pull -= factor * residual
            pivots -= factor**2
            factors.append(factor)
        rest = np.maximum(np.sum(pull * z * left, axis=0), 0)
        alone = z**2 * left
        shares = np.divide(alone, alone.sum(axis=0), out=np.zeros_like(z), where=alone > 0)
        return Terms(parts + shares * rest, expected)


def z_scores(block: Floats, mean: Floats, scale: Floats) -> Floats:
    """(x − mean) / scale for a (d, rows) block, held to what can be squared."""
    with np.errstate(over="ignore"):
        z: Floats = np.clip((block - mean[:, None]) / scale[:, None], -_WIDEST_Z, _WIDEST_Z)
    return z


def tiled(block: Floats) -> Floats:
    """A (d, rows) block as (tiles, d, 256), padded with zeros.

    BLAS rounds differently for different shapes. Giving it only one shape keeps every bit of a
    row's result independent of the batch that the row came in.
    """
    if missing := -block.shape[1] % TILE_ROWS:
        block = np.concatenate([block, np.zeros((len(block), missing))], axis=1)
    if block.strides[1] != block.itemsize:
        block = np.ascontiguousarray(block)
    return block.reshape(len(block), -1, TILE_ROWS).swapaxes(0, 1)


def squared_lengths(tiles: Floats) -> Floats:
    """The sum of squares of each row in `tiled` form, padding included, and never infinite."""
    lengths: Floats = np.einsum("tdr,tdr->tr", tiles, tiles).ravel()
    return np.fmin(lengths, LARGEST, out=lengths)


def chi_square_quantile(probability: float, rank: int) -> float:
    """Q_r(p): the D² that holds the share p of a Gaussian of rank r, taking r as at least 1."""
    from scipy.special import gammaincinv

    return 2 * float(gammaincinv(max(rank, 1) / 2, probability))


def consistency_factor(share: float, rank: int) -> float:
    """κ(q, r) = q / F_(r+2)(Q_r(q)) (Croux and Haesbroeck 1999).

    It undoes the shrinkage of a covariance that comes from keeping the central share q of rows.
    """
    from scipy.special import gammainc

    return share / float(gammainc(max(rank, 1) / 2 + 1, chi_square_quantile(share, rank) / 2))
