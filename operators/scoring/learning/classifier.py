"""A Gaussian-process classifier whose prior mean is the detector's ranking.

The log-odds that a row is real are the prior plus Σ weight · similarity to each reviewed row, by
Laplace's approximation (Rasmussen and Williams 2006, chapter 3). The similarity adds up:

- the detector's views, so that it learns which kind of oddness matters;
- for each column, a trend, and a bump around each reviewed value;
- closeness over all columns, for what holds only in combination.

The first two are sums over columns, and so collapse into one short table a column.

Reviewed rows come from the top of the ranking, and say nothing of how rare real ones are among the
rest. So a spread of ordinary, unreviewed rows is *presumed* normal, as in learning from positive
and unlabelled data. They enter through the tables alone, and so add nothing to the cost of scoring.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.special import expit, log_expit

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.operators.scoring.learning import kernels
from oddflow.operators.scoring.learning.scales import Cells, Scale, Singles

MOST_EXAMPLES = 1000

_PRIOR_SLOPE, _PRIOR_LEVEL = 1, -3.5
# How far each part may move the log-odds, as a variance.
_LEVEL, _VIEW_LEVEL, _VIEW_CONTRAST = 1, 0.5, 4
_RANK_TREND, _SIZE_TREND, _CODES, _BUMPS, _CLOSENESS = 8, 2, 4, 24, 8
_BUMP_WIDTH = 1 / 8
_TAILS, _TAIL_START, _TAIL_END = 6, 1, 3
_VERDICT_WEIGHT = 2
"""A verdict is surer than a presumption."""
_RAREST = 0.02
_LIKE_REAL, _LIKE_FALSE = 0.9, 0.7
"""A milder case of a false alarm is one too, but a milder case of a fault may be no fault."""
_NEWTON_STEPS = 30
_DRAWS = 3
_TASK_ROWS = 32 * kernels.TILE


class Evidence(NamedTuple):
    """What is known of some rows."""

    cells: Cells
    views: Cells
    """The detector's score, and then any separate views of it."""

    def take(self, rows: Ints) -> "Evidence":
        return Evidence(self.cells.take(rows), self.views.take(rows))

    def beside(self, other: "Evidence") -> "Evidence":
        return Evidence(self.cells.beside(other.cells), self.views.beside(other.views))


class Space(Record, kind="learn_from_verdicts.space"):
    """How rows are compared. It rests on the table alone, and not on any verdict."""

    columns: tuple[Scale, ...]
    views: Annotated[tuple[Scale, ...], Field(min_length=1)]
    reach: Annotated[float, Field(gt=0)]
    """The usual distance between two of the top rows."""

    def oddness(self, rows: Evidence) -> Floats:
        """The normal score of each row's rank by the detector. It rises on past the top."""
        score = self.views[0]
        beyond = np.maximum(rows.views.sizes[0] - score.sizes[-2], 0)
        within = score.at(rows.views.positions[0], score.normal_scores)
        oddness: Floats = within + np.tanh(beyond / 10)
        return oddness

    def prior(self, rows: Evidence) -> Floats:
        return _PRIOR_LEVEL + _PRIOR_SLOPE * self.oddness(rows)

    def similarities(self, rows: Evidence, examples: Cells) -> Floats:
        """(rows, rows). Only the first of them, the `examples`, are close to any other."""
        close, count = np.eye(rows.views.sizes.shape[1]), examples.sizes.shape[1]
        close[:count, :count] = closeness(examples, examples, self.reach)
        similar = _LEVEL + _CLOSENESS * close
        for scale, positions, table in self._tables(rows):
            parallel.checkpoint()
            similar += scale.at(positions, table)
        return similar

    def effects(self, rows: Evidence, weights: Floats) -> Floats:
        """The tables of all columns and then all views, end to end."""
        return np.concatenate([table @ weights for _, _, table in self._tables(rows)])

    def _tables(self, rows: Evidence) -> Iterator[tuple[Scale, Singles, Floats]]:
        """For each column and view, the (slots, rows) similarities of its slots to the rows."""
        for scale, positions in zip(self.columns, rows.cells.positions, strict=True):
            yield scale, positions, _column_table(scale, positions, len(self.columns))
        views = list(zip(self.views, rows.views.positions, strict=True))
        oddness = np.array([scale.at(positions, scale.normal_scores) for scale, positions in views])
        # How views differ on a row says more of its kind than how high they are together.
        parts = (_VIEW_LEVEL * oddness + _VIEW_CONTRAST * (oddness - oddness.mean(axis=0))) / len(
            views
        )
        for (scale, positions), part in zip(views, parts, strict=True):
            yield scale, positions, np.outer(scale.normal_scores, part)

    @cached_property
    def starts(self) -> Ints:
        """Of each table among the `effects`, and their end."""
        lengths = [len(scale.sizes) for scale in (*self.columns, *self.views)]
        return np.array([0, *lengths], np.int64).cumsum()

    @cached_property
    def zeros(self) -> Ints:
        """Where each table's position 0 is."""
        codes = np.array([scale.codes for scale in (*self.columns, *self.views)], np.int64)
        return self.starts[:-1] + codes


class Classifier(Record, kind="learn_from_verdicts.classifier"):
    space: Space
    level: float
    effects: Annotated[Floats, Shape("slots")]
    positions: Annotated[Singles, Shape("columns", "examples")]
    sizes: Annotated[Singles, Shape("columns", "examples")]
    weights: Annotated[Floats, Shape("examples")]
    """Above 0 for a real one, and below for a false alarm."""
    left_out: Annotated[Floats, Shape("examples")]
    """Each one's log-odds had it not been reviewed, which is how new rows of its kind score."""

    def dimensions(self) -> dict[str, int]:
        return {"slots": int(self.space.starts[-1]), "columns": len(self.space.columns)}

    @property
    def examples(self) -> Cells:
        return Cells(self.positions, self.sizes)

    @classmethod
    def fit(
        cls, space: Space, rows: Evidence, real: Bools, presumed: Evidence, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        """Also gives the rows that became its examples.

        Of too many rows it draws those that the last fit got most wrong, weighted to stand for
        the rest (local case-control sampling; Fithian and Hastie 2014).
        """
        need = 1 / np.where(real, real.sum(), (~real).sum())
        for turns_left in reversed(range(_DRAWS if len(real) > MOST_EXAMPLES else 1)):
            chosen, counts = _drawn(need, rng)
            fitted = cls._of(space, rows.take(chosen), real[chosen], counts, presumed)
            if turns_left:
                misses = np.abs(real - expit(fitted.log_odds(rows)))
                need = need / need.sum() + 2 * misses / misses.sum()
        return fitted, chosen

    @classmethod
    def _of(
        cls, space: Space, examples: Evidence, real: Bools, counts: Floats, presumed: Evidence
    ) -> Self:
        rows, own = examples.beside(presumed), slice(len(real))
        padding = 0, presumed.views.sizes.shape[1]
        real, counts = (
            np.pad(real, padding),
            np.pad(_VERDICT_WEIGHT * counts, padding, constant_values=1),
        )
        similar, prior = space.similarities(rows, examples.cells), space.prior(rows)
        weights = _posterior_mode(similar, prior, real, counts)
        return cls(
            space=space,
            level=_LEVEL * weights.sum(),
            effects=space.effects(rows, weights),
            positions=examples.cells.positions,
            sizes=examples.cells.sizes,
            weights=weights[own],
            left_out=_left_out(similar, prior, weights, counts)[own],
        )

    def log_odds(self, rows: Evidence) -> Floats:
        space, columns = self.space, len(self.space.columns)
        sums = space.prior(rows) + self.level
        table, weights = np.append(self.effects, 0), _CLOSENESS * self.weights
        examples = Cells(self.positions.copy(), self.sizes.copy())  # as the kernel was compiled for

        def add(span: slice) -> None:
            ends = span.start, span.stop
            kernels.add_effects(rows.cells.positions, table, space.zeros[:columns], *ends, sums)
            kernels.add_effects(rows.views.positions, table, space.zeros[columns:], *ends, sums)
            for start in range(*ends, kernels.TILE):
                stop = min(start + kernels.TILE, span.stop)
                close = kernels.squared_distances(*rows.cells, start, stop, *examples)
                kernels.to_closeness(close, space.reach)
                kernels.add_weighted(close, weights, sums[start:stop])

        parallel.each(add, parallel.spans(len(sums), _TASK_ROWS))
        return sums

    def kinds_of(self, cells: Cells) -> Ints:
        """The number from 1 of each row's most alike example, negated for a false alarm. It is 0
        if none is alike."""

        def nearest(span: slice) -> Ints:
            alike = likeness(cells.take(np.arange(span.start, span.stop)), self.examples)
            best = alike.argmax(axis=0)
            most = alike.max(axis=0)
            signs = np.where(self.weights[best] > 0, most >= _LIKE_REAL, -1 * (most >= _LIKE_FALSE))
            numbers: Ints = (best + 1) * signs
            return numbers

        spans = parallel.spans(cells.sizes.shape[1], kernels.TILE)
        return np.concatenate([np.empty(0, np.int64), *parallel.each(nearest, spans)])

    def lifts(self, cells: Cells) -> Floats:
        """(columns, rows): how far each cell alone raises the log-odds above a usual one's."""
        tables = np.split(self.effects, self.space.starts[1:])
        lifts = [
            scale.at(positions, table) - scale.shares @ table
            for scale, positions, table in zip(
                self.space.columns, cells.positions, tables, strict=False
            )
        ]
        return np.reshape(lifts, cells.sizes.shape)


def space_of(columns: Sequence[Scale], views: Sequence[Scale], top: Cells) -> Space:
    distances = kernels.squared_distances(*top, 0, top.sizes.shape[1], *top)
    apart = distances[distances > 0]
    reach = float(np.sqrt(np.median(apart))) if len(apart) else 1.0
    return Space(columns=tuple(columns), views=tuple(views), reach=reach)


def closeness(cells: Cells, others: Cells, reach: float) -> Floats:
    close = kernels.squared_distances(*cells, 0, cells.sizes.shape[1], *others)
    kernels.to_closeness(close, reach)
    return close


def likeness(cells: Cells, others: Cells) -> Floats:
    """(others, rows): 1 for equal rows, and about 0 for rows that are marked in different ways.

    A column counts by how far either row is from its middle, so a hundred ordinary columns do not
    hide the one that matters.
    """
    apart, whole = np.zeros((2, others.sizes.shape[1], cells.sizes.shape[1]))
    for positions, sizes, their_positions, their_sizes in zip(*cells, *others, strict=True):
        same = np.minimum(positions, 0) == np.minimum(their_positions, 0)[:, None]
        weight = sizes**2 + their_sizes[:, None] ** 2
        apart += weight * weight * (weight - 2 * same * sizes * their_sizes[:, None])
        whole += weight * weight * weight
    return 1 - np.divide(apart, whole, out=np.zeros_like(apart), where=whole > 0)


def _column_table(scale: Scale, positions: Singles, columns: int) -> Floats:
    codes, slots = scale.codes, np.arange(len(scale.sizes))
    is_knot, is_number = slots >= codes, positions >= 0
    sizes = np.where(is_knot, scale.sizes - (scale.shares * is_knot) @ scale.sizes, 0)
    table = _RANK_TREND * _trend(scale, positions, scale.normal_scores)
    table += _SIZE_TREND * _trend(scale, positions, sizes)
    table /= columns
    for side in (-1, 1):
        tail = np.clip(side * sizes - _TAIL_START, 0, _TAIL_END)
        table += _TAILS * _trend(scale, positions, tail)

    bumps = np.exp(-np.abs(scale.ranks[:, None] - scale.at(positions, scale.ranks)) / _BUMP_WIDTH)
    same_code = (slots - codes)[:, None] == positions
    bumps = np.where(is_knot[:, None] & is_number, bumps, same_code & ~is_number)
    table += _BUMPS / columns * bumps * _trend(scale, positions, _rarity(scale))
    table += _CODES / columns * (same_code & ~is_number) * scale.sizes[:, None] ** 2
    return table


def _rarity(scale: Scale) -> Floats:
    """To share a rare value says more than to share a common one. About 1 in mid-column."""
    ranks = scale.ranks[scale.codes :]
    near = _BUMP_WIDTH * (2 - np.exp(-ranks / _BUMP_WIDTH) - np.exp((ranks - 1) / _BUMP_WIDTH))
    crowd = np.maximum(scale.shares, np.append(np.full(scale.codes, _RAREST), near))
    rarity: Floats = (crowd / (2 * _BUMP_WIDTH)) ** -0.25
    return rarity


def _trend(scale: Scale, positions: Singles, feature: Floats) -> Floats:
    return np.outer(feature, scale.at(positions, feature))


def _drawn(need: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Priority sampling: the rows, and how many each stands for."""
    if len(need) <= MOST_EXAMPLES:
        return np.arange(len(need)), np.ones(len(need))
    priority = need / (1 - rng.random(len(need)))
    order = np.argsort(-priority)
    chosen = np.sort(order[:MOST_EXAMPLES])
    return chosen, np.maximum(priority[order[MOST_EXAMPLES]] / need[chosen], 1)


def _posterior_mode(similar: Floats, prior: Floats, real: Bools, counts: Floats) -> Floats:
    """The weights, by Newton's method. A step is halved until it gains."""

    def fitness(weights: Floats) -> float:
        lift = similar @ weights
        return float(counts @ log_expit((2 * real - 1) * (prior + lift)) - weights @ lift / 2)

    weights = np.zeros(len(real))
    for _ in range(_NEWTON_STEPS):
        parallel.checkpoint()
        chance = expit(prior + similar @ weights)
        curvature = counts * chance * (1 - chance)
        slope = counts * (real - chance) - weights
        step = np.linalg.solve(np.eye(len(real)) + curvature[:, None] * similar, slope)
        before = fitness(weights)
        while np.abs(step).max() > 1e-9 and fitness(weights + step) < before:
            step /= 2
        weights = weights + step
        if np.abs(step).max() < 1e-6:
            break
    return weights


def _left_out(similar: Floats, prior: Floats, weights: Floats, counts: Floats) -> Floats:
    """By one Newton step from the full fit (Vehtari and others 2016)."""
    log_odds = prior + similar @ weights
    curvature = counts * expit(log_odds) * expit(-log_odds)
    variance = np.linalg.solve(np.eye(len(prior)) + similar * curvature, similar).diagonal()
    scores: Floats = log_odds - weights * variance / (1 - curvature * variance)
    return scores
