"""The automatic detector: unlike views of whole rows of standardised features.

- Relations: the Mahalanobis distance from the densest 60% of the rows.
- Neighbours: the mean distance to the nearest of a few central rows, over many draws
  (Sugiyama and Borgwardt 2013; Pang, Ting and Albrecht 2015).
- Values: how low each value's histogram bin is, plus how many times over the wildest value
  exceeds its feature's ordinary reach. One gross error then outranks a row that is merely large.
- Kinds and ranks: mixtures of the features and of their normal scores. Format 1 has neither.

Blocks are (features, rows), with NaN for a gap.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints, Points, Result
from oddflow.operators.detect.row_view.mixture import Mixture
from oddflow.operators.maths.statistics.combining import shares, total
from oddflow.operators.maths.statistics.histograms import Histograms
from oddflow.operators.maths.statistics.mahalanobis import (
    Ellipsoid,
    Terms,
    covariance,
    eigen,
    squared_lengths,
    tiled,
)
from oddflow.operators.maths.statistics.rpca import closest_rows

BINS = 65

_BIN_WIDTH = 0.5
_CENTRAL_SHARE = 0.8
_CORE_SHARE = 0.6
_CONCENTRATIONS = 3
_MOST_CONCENTRATED = 256  # features: a round's cost grows with their cube
_RIDGE = 0.01
_REACH_SHARE = 0.99
_LEAST_REACH = 2.5  # a Gaussian's
_DRAWS = 8
_DRAW_ROWS = 16
_KINDS, _RANKED_KINDS = 8, 4
_MIXTURE_AXES = 40
_FILLING_STEPS = 8
_TASK_ROWS = 2048
_FURTHEST_LEARNED = 1e3
_FURTHEST_GUIDE = 10  # a wilder value is an error, and no guide to what a gap should hold


@dataclass(frozen=True)
class Ensemble:
    core: Ellipsoid
    half_whitening: Floats
    """Σ^(−1/4) of the central rows: a small direction counts for more, but noise stays small."""
    exemplars: Floats
    """(draws, rows, features)."""
    counts: Ints
    """(features, BINS)."""
    reach: Floats
    """How far from the median all but 1% of each feature's values stay."""
    mixtures: tuple[Mixture, ...]

    @classmethod
    def fit(cls, sample: Floats, rng: np.random.Generator) -> "Ensemble":
        """Learn from rows in random order, each feature centred on its median."""
        parallel.checkpoint()
        gaps = np.isnan(sample)
        known = np.where(gaps, 0, sample).clip(-_FURTHEST_LEARNED, _FURTHEST_LEARNED)
        # A feature that mostly has one value has no variance left among the core rows, and every
        # other value would seem wild. So it keeps some, the more the commoner that value is.
        slack = np.mean(known == 0, axis=1) ** 2

        central = _closest(total(known**2), _CENTRAL_SHARE)
        parallel.checkpoint()
        core = broad = _ellipsoid(known[:, central], slack)
        for _ in range(_CONCENTRATIONS if len(sample) <= _MOST_CONCENTRATED else 0):
            known = _filled(known, gaps, core)
            distances = core.squared_distances(Points(known))
            core = _ellipsoid(known[:, _closest(distances, _CORE_SHARE)], slack)

        # Few enough that a row is seldom its own neighbour, and a small odd group seldom drawn.
        pool = np.flatnonzero(central)
        size = min(_DRAW_ROWS, max(len(pool) // 8, 1))
        drawn = np.array([rng.choice(pool, size, replace=False) for _ in range(_DRAWS)])

        half_whitening = replace(broad, eigenvalues=np.sqrt(broad.eigenvalues)).whitening
        reach = np.quantile(np.abs(known), _REACH_SHARE, axis=1, method="lower").clip(_LEAST_REACH)
        axes = broad.eigenvectors.T[-_MIXTURE_AXES:]
        mixtures = (
            Mixture.of(known, axes, _KINDS, False, rng),
            Mixture.of(known, axes, _RANKED_KINDS, True, rng),
        )
        return cls(core, half_whitening, known.T[drawn], _counts(known, gaps), reach, mixtures)

    @property
    def names(self) -> list[str]:
        mixtures = ("ranks" if mixture.ranked else "kinds" for mixture in self.mixtures)
        return ["relations", "neighbours", "values", *mixtures]

    def views(self, block: Floats) -> Floats:
        """The (views, rows) scores, each on its own scale."""
        gaps = np.isnan(block)
        block = _filled(block, gaps, self.core)
        values = total(self._histograms.terms(block) * ~gaps) + self._excess(block).max(axis=0)
        neighbours = total(self._nearest_distances(block))
        relations = np.sqrt(self.core.squared_lengths(block - self.core.mean[:, None]))
        return np.array([relations, neighbours, values, *(m.scores(block) for m in self.mixtures)])

    def terms(self, block: Floats, weights: Floats) -> Terms:
        """Each feature's share of the first three views, which have these (views, rows) weights."""
        gaps = np.isnan(block)
        block = _filled(block, gaps, self.core)
        relations = self.core.terms(block)
        values = self._histograms.terms(block) + self._excess(block)
        views = relations.parts, self._offsets(block) ** 2, values**2
        parts = [
            weight * shares(view * ~gaps) for weight, view in zip(weights, views, strict=False)
        ]
        return Terms(np.sum(parts, axis=0), relations.expected)

    @cached_property
    def _histograms(self) -> Histograms:
        return replace(_binned(np.zeros((len(self.counts), 1))), counts=self.counts.ravel())

    @cached_property
    def _probes(self) -> Floats:
        """(−2e, |e|²) for each exemplar e, whose product with (x, 1) is |x − e|² − |x|²."""
        placed = np.array(parallel.each(lambda draw: draw @ self.half_whitening.T, self.exemplars))
        return np.dstack([-2 * placed, np.vecdot(placed, placed)])

    def _excess(self, block: Floats) -> Floats:
        return np.maximum(np.abs(block) / self.reach[:, None] - 1, 0)

    def _placed(self, block: Floats) -> tuple[Floats, Floats]:
        """The tiles of (x, 1) for half-whitened rows x, and |x|²."""
        placed = self.half_whitening @ tiled(block)
        return np.concatenate([placed, np.ones_like(placed[:, :1])], 1), squared_lengths(placed)

    def _nearest_distances(self, block: Floats) -> Floats:
        """(draws, rows)."""
        tiles, lengths = self._placed(block)
        least = np.array([(probes @ tiles).min(axis=1).ravel() for probes in self._probes])
        distances: Floats = np.sqrt(np.maximum(least + lengths, 0))[:, : block.shape[1]]
        return distances

    def _offsets(self, block: Floats) -> Floats:
        """From the mean of each row's nearest exemplars to the row."""
        tiles, _ = self._placed(block)
        nearest = sum(
            draw[(probes @ tiles).argmin(axis=1).ravel()[: block.shape[1]]]
            for draw, probes in zip(self.exemplars, self._probes, strict=True)
        )
        offsets: Floats = block - np.transpose(nearest) / len(self.exemplars)
        return offsets


def map_tasks(work: Callable[[Floats, slice], Result], points: Points) -> list[Result]:
    """`work(block, rows)` on blocks so short that their distances to one draw stay in cache."""
    spans = parallel.spans(points.n, min(_TASK_ROWS, points.block_rows))
    return parallel.each(lambda rows: work(points.matrix(rows), rows), spans)


def _closest(distances: Floats, share: float) -> Bools:
    return closest_rows(distances, int(np.ceil(share * len(distances))))


def _ellipsoid(rows: Floats, slack: Floats) -> Ellipsoid:
    """With a ridge that grows as features outnumber rows, where a covariance is mostly noise."""
    d, n = rows.shape
    _, mean, spread = covariance(Points(rows), ddof=0)
    return Ellipsoid(mean, np.ones(d), *eigen(spread + np.diag(slack + _RIDGE + d / n)))


def _binned(block: Floats) -> Histograms:
    reach = np.full(len(block), BINS * _BIN_WIDTH / 2)
    return Histograms.of_equal_width(Points(block), np.full(len(block), BINS), -reach, reach)


def _counts(known: Floats, gaps: Bools) -> Ints:
    """Gaps are not counted, but no histogram is left empty."""
    counts = _binned(np.where(gaps, 0, known)).counts.reshape(-1, BINS)
    counts[:, BINS // 2] -= np.minimum(gaps.sum(axis=1), gaps.shape[1] - 1)
    return counts


def _filled(block: Floats, gaps: Bools, core: Ellipsoid) -> Floats:
    """Gaps get the values that best suit the rest of their row, and so break no relation.

    Those minimise D². Conjugate gradients find them for all rows at once, exactly where a row has
    no more gaps than there are steps.
    """
    rows = np.flatnonzero(gaps.any(axis=0))
    if not len(rows):
        return block
    free = gaps[:, rows]

    def pull(offsets: Floats) -> Floats:
        tiles = core.whitening.T @ (core.whitening @ tiled(offsets))
        pulls: Floats = np.hstack(list(tiles))[:, : len(rows)] * free
        return pulls

    def ratio(above: Floats, below: Floats) -> Floats:
        return above / np.where(below > 0, below, np.inf)

    mean = core.mean[:, None]
    offsets = np.where(free, 0, block[:, rows] - mean).clip(-_FURTHEST_GUIDE, _FURTHEST_GUIDE)
    direction = residual = -pull(offsets)
    for _ in range(_FILLING_STEPS):
        parallel.checkpoint()
        bend, size = pull(direction), total(residual**2)
        step = ratio(size, total(direction * bend))
        offsets, residual = offsets + step * direction, residual - step * bend
        direction = residual + ratio(total(residual**2), size) * direction
    filled = block.copy()
    filled[:, rows] = np.where(free, mean + offsets, block[:, rows])
    return filled
