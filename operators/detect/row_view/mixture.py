"""Two views of rows that fall into several kinds: heavy-tailed mixtures of their features, and of
the features' normal scores. Blocks are (features, rows), without gaps."""

from functools import cached_property
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats
from oddflow.engine.record import Record, Shape
from oddflow.operators.maths.statistics.mahalanobis import tiled
from oddflow.operators.maths.statistics.rpca import closest_rows

_KNOT_SHARES = np.array([NormalDist().cdf(z) for z in np.linspace(-3.5, 3.5, 29)])
_KNOT_DECIMALS = 4  # Closer values are one value, or rounding would move a score.
_FREEDOM = 5
_ROUNDS = 4
_KEPT_SHARE = 0.9
_LEAST_SHARE = 0.03
_LEAST_ROWS = 5
_RIDGE = 0.01
_FITTED_ROWS = 4096


class NormalScores(Record, kind="detect_outlier_auto.normal_scores"):
    """Each value's rank, as the z-score that has that rank in a Gaussian (van der Waerden)."""

    knots: Annotated[Floats, Shape("f", "knots")]
    scores: Annotated[Floats, Shape("f", "knots")]

    @classmethod
    def of(cls, sample: Floats) -> Self:
        ordered, rows = np.sort(sample).round(_KNOT_DECIMALS), sample.shape[1]
        knots = ordered[:, (_KNOT_SHARES * rows).astype(np.intp)]
        ranks = [
            np.searchsorted(values, own) + np.searchsorted(values, own, "right") + 1
            for values, own in zip(ordered, knots, strict=True)
        ]
        shares = np.divide(ranks, 2 * (rows + 1))
        return cls(knots=knots, scores=np.vectorize(NormalDist().inv_cdf)(shares))

    def applied(self, block: Floats) -> Floats:
        # Most features of a table with text have two values, which a line serves at less cost.
        two, slopes = self._lines
        scores = np.empty_like(block)
        lows, highs = self.knots[two, :1], self.knots[two, -1:]
        scores[two] = (block[two].clip(lows, highs) - lows) * slopes + self.scores[two, :1]
        for at in np.flatnonzero(~two):
            scores[at] = np.interp(block[at], self.knots[at], self.scores[at])
        return scores

    @cached_property
    def _lines(self) -> tuple[Bools, Floats]:
        """Which features have two values, and the slope between their scores."""
        two = np.count_nonzero(np.diff(self.knots), axis=1) == 1
        rises, runs = (
            np.ptp(part[two], axis=1, keepdims=True) for part in (self.scores, self.knots)
        )
        return two, rises / runs


class Mixture(Record, kind="detect_outlier_auto.mixture"):
    """Student's t components with five degrees of freedom (Peel and McLachlan 2000)."""

    ranked: NormalScores | None
    whitenings: Annotated[Floats, Shape("components", "axes", "f")]
    centres: Annotated[Floats, Shape("components", "axes")]
    """Once whitened."""
    log_peaks: Annotated[Floats, Shape("components")]

    @classmethod
    def of(
        cls, sample: Floats, axes: Floats, components: int, ranked: bool, rng: np.random.Generator
    ) -> Self:
        """Fitted along the (axes, features) directions, to rows in random order.

        Each round leaves out the oddest tenth and the smallest components, so that anomalies get
        none of their own.
        """
        normal = NormalScores.of(sample) if ranked else None
        sample = sample[:, :_FITTED_ROWS]
        x = axes @ (normal.applied(sample) if normal else sample)
        rows = x.shape[1]
        keep = int(np.ceil(_KEPT_SHARE * rows))
        kept = closest_rows(np.sum((x - np.median(x, axis=1, keepdims=True)) ** 2, axis=0), keep)
        seeds = x.T[rng.choice(np.flatnonzero(kept), components)]
        nearest = np.argmin(np.vecdot(seeds, seeds)[:, None] - 2 * seeds @ x, axis=0)
        for _ in range(_ROUNDS):
            parallel.checkpoint()
            members = [kept & (nearest == at) for at in range(components)]
            large = [own for own in members if own.sum() >= max(_LEAST_ROWS, _LEAST_SHARE * rows)]
            parts = zip(*(_component(x[:, own]) for own in large or [kept]), strict=True)
            whitenings, centres, log_peaks = map(np.array, parts)
            mixture = cls(ranked=None, whitenings=whitenings, centres=centres, log_peaks=log_peaks)
            densities = mixture._log_densities(x)
            nearest, kept = densities.argmax(axis=0), closest_rows(-densities.max(axis=0), keep)
        return cls(
            ranked=normal, whitenings=whitenings @ axes, centres=centres, log_peaks=log_peaks
        )

    def scores(self, block: Floats) -> Floats:
        """−log of the density in the likeliest component."""
        block = self.ranked.applied(block) if self.ranked else block
        scores: Floats = -self._log_densities(block).max(axis=0)
        return scores

    def _log_densities(self, block: Floats) -> Floats:
        components, axes, features = self.whitenings.shape
        offsets = self.whitenings.reshape(-1, features) @ tiled(block)
        offsets -= self.centres.reshape(-1, 1)
        offsets = offsets.reshape(len(offsets), components, axes, -1)
        squares = np.einsum("tcar,tcar->ctr", offsets, offsets).reshape(components, -1)
        falls = (_FREEDOM + axes) / 2 * np.log(1 + squares[:, : block.shape[1]] / _FREEDOM)
        densities: Floats = self.log_peaks[:, None] - falls
        return densities


def _component(x: Floats) -> tuple[Floats, Floats, float]:
    """The whitening, the whitened centre, and the log-density there but for a constant."""
    axes, rows = x.shape
    centre = x.mean(axis=1)
    offsets = x - centre[:, None]
    ridge = _RIDGE + axes / rows / 10
    root = np.linalg.cholesky(offsets @ offsets.T / rows + ridge * np.eye(axes))
    whitening = np.linalg.inv(root)
    return whitening, whitening @ centre, np.log(rows) - np.log(root.diagonal()).sum()
