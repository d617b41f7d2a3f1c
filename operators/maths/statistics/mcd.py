"""The h rows whose covariance has the least determinant (Rousseeuw and Van Driessen 1999).

Many trial subsets advance together. Each row is extended to z = (1, x), and a subset is known by
M, the mean of z·zᵀ over its rows. Then det M is the determinant of its covariance, and
zᵀ·M⁻¹·z = 1 + D²(x). Both M and the distances are linear in the products z_i·z_j, so each is one
matrix product for all the trials at once. Stacks of M are (trials, r + 1, r + 1).
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.floats import FLOOR

_MOST_SUBSETS_TRIED = 20_000
_GROUP_ROWS = 300
_FINALISTS = 10
_BAND_SHARE = 0.02  # Of the rows, on either side of a subset's boundary.
_LEAST_FALL = 1e-12  # In log det. Less is rounding, or a swap of tied rows.

_BLOCK_VALUES = 2**18
_BLOCKS_AT_ONCE = 64
_BATCH_VALUES = 2**21
_BATCH_TRIALS = 100
_KEPT_VALUES = 2**23


class Search(NamedTuple):
    starts: int = 500
    most_rows_unsplit: int = 600
    groups: int = 5


def least_determinant_rows(
    whitened: Floats, h: int, search: Search, rng: np.random.Generator
) -> Bools:
    """Which h of the (r, m) `whitened` rows lie tightest. Needs m/2 < h < m."""
    rank, m = whitened.shape
    extended = np.concatenate([np.ones((1, m)), whitened])
    if m - h < 16 and math.comb(m, h) <= _MOST_SUBSETS_TRIED:
        return _try_every_subset(extended, h)

    def scaled_h(rows: int) -> int:
        return math.ceil(h * rows / int(m))

    table = _Rows(extended)
    group_rows = min(_GROUP_ROWS, m // search.groups)
    if m <= search.most_rows_unsplit or scaled_h(group_rows) <= rank:
        return _converge(table, _best_starts(table, h, search.starts, rng), h)

    groups = rng.choice(m, (search.groups, group_rows), replace=False)
    starts = -(-search.starts // search.groups)

    def search_group(job: tuple[Ints, np.random.Generator]) -> Floats:
        return _best_starts(_Rows(extended[:, job[0]]), scaled_h(group_rows), starts, job[1])

    trials = np.concatenate(
        parallel.each(search_group, zip(groups, rng.spawn(search.groups), strict=True))
    )
    union = _Rows(extended[:, groups.ravel()])

    def advance(batch: slice) -> Floats:
        return _concentrate(union, _precisions(trials[batch]), scaled_h(union.m), steps=2)

    advanced = parallel.each(advance, union.batches(len(trials), _BATCH_TRIALS // 4))
    return _converge(table, _finalists(np.concatenate(advanced)), h)


class _Rows:
    """Extended rows (r + 1, m) and their pairwise products, which are kept if they are few."""

    def __init__(self, extended: Floats) -> None:
        self.extended = extended
        self.width, self.m = extended.shape
        self._upper = _upper_triangle(self.width)
        pairs = len(self._upper[0])
        self._blocks = parallel.spans(self.m, max(_BLOCK_VALUES // pairs, 64))
        self._keeps_products = pairs * self.m <= _KEPT_VALUES
        self._kept: dict[int, Floats] = {}

    def batches(self, trials: int, most: int = _BATCH_TRIALS) -> list[slice]:
        """As many trials at a time as take little memory."""
        fitting = _BATCH_VALUES // max(self.m, self.width**2)
        return parallel.spans(trials, min(max(fitting, 1), most))

    def sums(self, weights: Bools | Floats) -> Floats:
        """Σ weight·z·zᵀ for each trial's row of `weights`."""

        def part(rows: slice) -> Floats:
            return weights[:, rows].astype(np.float64) @ self._products(rows).T

        waves = parallel.spans(len(self._blocks), _BLOCKS_AT_ONCE)
        total = sum(sum(parallel.each(part, self._blocks[wave])) for wave in waves)
        sums, (i, j) = np.zeros((len(weights), self.width, self.width)), self._upper
        sums[:, i, j] = sums[:, j, i] = total
        return sums

    def distances(self, precisions: Floats) -> Floats:
        """1 + D² for each trial and row."""
        i, j = self._upper
        coefficients = (precisions[:, i, j] + precisions[:, j, i]) * np.where(i == j, 0.5, 1)
        out = np.empty((len(precisions), self.m))

        def fill(rows: slice) -> None:
            np.matmul(coefficients, self._products(rows), out=out[:, rows])

        parallel.each(fill, self._blocks)
        return out

    def _products(self, rows: slice) -> Floats:
        if rows.start in self._kept:
            return self._kept[rows.start]
        z = self.extended[:, rows]
        products = np.concatenate([z[i] * z[i:] for i in range(self.width)])
        if self._keeps_products:
            self._kept[rows.start] = products
        return products


def _try_every_subset(extended: Floats, h: int) -> Bools:
    """A subset's sums are those of all rows, less those of the few that it leaves out."""
    width, m = extended.shape
    left_out = np.array(list(itertools.combinations(range(m), m - h)))
    total = extended @ extended.T

    def log_determinants(batch: slice) -> Floats:
        z = extended.T[left_out[batch]]
        sums = total - z.mT @ z
        covariances = (sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:] / h) / (h - 1)
        logs: Floats = np.log(np.maximum(np.linalg.eigvalsh(covariances), FLOOR)).sum(axis=1)
        return logs

    batches = parallel.spans(len(left_out), max(_BLOCK_VALUES // width**2, 1))
    best = np.argmin(np.concatenate(parallel.each(log_determinants, batches)))
    return np.isin(np.arange(m), left_out[best], invert=True)


def _best_starts(rows: _Rows, h: int, starts: int, rng: np.random.Generator) -> Floats:
    """Concentrate each random start three times, and keep the best few."""
    batches = rows.batches(starts)

    def advance(job: tuple[slice, np.random.Generator]) -> Floats:
        batch, rng = job
        precisions = _random_starts(rows, h, batch.stop - batch.start, rng)
        return _finalists(_concentrate(rows, precisions, h, steps=3))

    jobs = zip(batches, rng.spawn(len(batches)), strict=True)
    return _finalists(np.concatenate(parallel.each(advance, jobs)))


def _random_starts(rows: _Rows, h: int, trials: int, rng: np.random.Generator) -> Floats:
    """M⁻¹ of r + 1 random rows, or of more while they are flat in some direction."""
    lots = rng.random((trials, rows.m))
    precisions = np.empty((trials, rows.width, rows.width))
    flat, size = np.arange(trials), min(rows.width, h)
    while len(flat):
        precisions[flat] = _precisions(rows.sums(_least(lots[flat], size)) / size)
        if size == h:
            break
        flat = flat[np.trace(precisions[flat], axis1=1, axis2=2) > 0.5 / FLOOR]
        size = min(2 * size - rows.width + 1, h)
    return precisions


def _concentrate(rows: _Rows, precisions: Floats, h: int, steps: int) -> Floats:
    """Replace each subset with the h rows nearest to it, which never raises its determinant."""
    moments = rows.sums(_least(rows.distances(precisions), h)) / h
    return moments if steps == 1 else _concentrate(rows, _precisions(moments), h, steps - 1)


def _converge(rows: _Rows, moments: Floats, h: int) -> Bools:
    """Concentrate until no subset changes, and return the best.

    Late steps swap only a few rows at the boundary, so between steps on all rows, the trials
    settle among those alone.
    """
    distances = rows.distances(_precisions(moments))
    chosen = _least(distances, h)
    moments = rows.sums(chosen) / h
    moving, margin = np.arange(len(moments)), math.ceil(_BAND_SHARE * rows.m)
    while len(moving):
        subsets = chosen[moving]
        moments[moving], improved, distances = _step(rows, moments[moving], subsets, h)
        ranked = np.sort(distances)
        inner, outer = ranked[:, [max(h - margin, 0)]], ranked[:, [min(h + margin, rows.m - 1)]]
        band = np.flatnonzero(((distances >= inner) & (distances <= outer))[improved].any(axis=0))
        chosen[moving], moving = subsets, moving[improved]
        if len(moving):
            at = np.ix_(moving, band)
            moments[moving], chosen[at] = _settle(
                _Rows(rows.extended[:, band]), moments[moving], chosen[at], h
            )
    best: Bools = chosen[np.argmin(_log_determinants(moments))]
    return best


def _settle(band: _Rows, moments: Floats, chosen: Bools, h: int) -> tuple[Floats, Bools]:
    moving = np.ones(len(moments), np.bool_)
    while moving.any():
        moments, improved, _ = _step(band, moments, chosen, h)
        moving &= improved
    return moments, chosen


def _step(rows: _Rows, moments: Floats, chosen: Bools, h: int) -> tuple[Floats, Bools, Floats]:
    """One concentration step that updates `chosen`, and adds up only the rows that change."""
    distances = rows.distances(_precisions(moments))
    nearest = _least(distances, np.count_nonzero(chosen, axis=1))
    changed = np.flatnonzero((nearest != chosen).any(axis=0))
    signs = nearest[:, changed].astype(float) - chosen[:, changed]
    after = moments + _Rows(rows.extended[:, changed]).sums(signs) / h
    chosen[:] = nearest
    return after, _log_determinants(after) < _log_determinants(moments) - _LEAST_FALL, distances


def _least(values: Floats, counts: int | Ints) -> Bools:
    """Mark each trial's `counts` least values. Of tied ones, the first are taken."""
    counts = np.broadcast_to(counts, len(values))
    limits = np.sort(values)[np.arange(len(values)), np.maximum(counts - 1, 0), None]
    marked: Bools = values <= limits
    surplus = np.count_nonzero(marked, axis=1) - counts
    if len(tied := np.flatnonzero(surplus)):
        at_limit = values[tied] == limits[tied]
        from_the_end = np.cumsum(at_limit[:, ::-1], axis=1)[:, ::-1]
        marked[tied] &= ~at_limit | (from_the_end > surplus[tied, None])
    return marked


def _finalists(moments: Floats) -> Floats:
    return moments[np.argsort(_log_determinants(moments), kind="stable")[:_FINALISTS]]


def _precisions(moments: Floats) -> Floats:
    return np.asarray(np.linalg.inv(moments + _ridge(moments.shape[1])), np.float64)


def _log_determinants(moments: Floats) -> Floats:
    logs: Floats = np.linalg.slogdet(moments + _ridge(moments.shape[1])).logabsdet
    return logs


@cache
def _ridge(width: int) -> Floats:
    """Adding τ to the eigenvalues floors them at a fraction of the cost of finding them."""
    return np.diag([0] + [FLOOR] * (width - 1))


@cache
def _upper_triangle(width: int) -> tuple[Ints, Ints]:
    return np.triu_indices(width)
