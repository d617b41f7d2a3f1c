"""k-Means (Lloyd 1982), with its restarts made on a weighted sample when the table is large."""

import math
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.clusters.assignment import (
    EMPTY,
    Assignment,
    add_centres,
    nearest,
    squared_distances,
)
from oddflow.operators.maths.clusters.centres import distances_to_own, first_rows
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.statistics.mahalanobis import typical_row

_LEAST_SAMPLE_ROWS = 4096
_SAMPLE_ROWS_PER_CENTRE = 160
_JUDGING_FACTOR = 8  # Restarts are compared on a sample this much larger than their own.
_JUDGED_RUNS = 4
_SAME = 1e-4  # Runs whose sums of squares differ by less than this share found the same clusters,
_CHANCE = 0.03  # and one that is this far behind on its own sample is not worth judging.
_WILD_SHARE = 0.01  # A row is wild with over this share of the sum of squares,
_DWARFED = 0.1  # if the wild rows leave less than this share to all others.
_SPARE_CENTRES = 4
_RELOCATION_WORK = 384  # Rounds × k × d: where they are cheap, there are more of them.
_EXACT_RESTART_ROWS = 1000  # Up to here, every run goes on until no centre moves,
_EXACT_ROWS = 10_000  # and up to here, the best one does.

# A stage ends once a step lowers the sum of squares by less than this share.
_RESTART_GAIN = 3e-4
_JUDGING_GAIN = 1e-5
_FINAL_GAIN = 1e-3


class Clustering(NamedTuple):
    """Centres (k, d) numbered in order of first appearance, and each row's nearest."""

    centres: Floats
    labels: Ints
    sizes: Ints
    sum_of_squares: float


class _Rows(NamedTuple):
    """Rows, and how many rows of the table each stands for if that is not one."""

    points: Points
    weights: Floats | None = None


class _Run(NamedTuple):
    sum_of_squares: float
    steps: int
    centres: Floats
    sizes: Floats
    verdict: float = 0
    """The sum of squares of the judging rows, once that is known."""


def k_means(
    points: Points,
    k: int,
    rng: np.random.Generator,
    runs: int = 10,
    steps: int = 100,
    spread_starts: bool = True,
) -> Clustering:
    """The best of `runs` runs. With fewer than k distinct rows, each becomes a cluster."""
    k = min(k, points.n)
    table = _Rows(points)
    sample_size = max(_LEAST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTRE * k)
    sampled = points.n > sample_size
    trial, judging = _samples(points, sample_size, rng) if sampled else (table, table)

    def run_from(start: tuple[np.random.Generator, Floats]) -> _Run:
        run = _Lloyd(*trial, _starting_centres(trial, k, spread_starts, *start))
        taken = run.improve(steps, _RESTART_GAIN if points.n > _EXACT_RESTART_ROWS else 0)
        run.update()
        return _Run(run.sum_of_squares, taken, run.centres, run.sizes)

    def runs_from(kept: list[Floats]) -> list[_Run]:
        return parallel.each(run_from, zip(rng.spawn(len(kept)), kept, strict=True))

    found = runs_from([np.empty((0, points.d))] * runs)
    best = _winner(found, judging) if sampled else min(found, key=lambda run: run.sum_of_squares)
    # Restarts seldom find a small remote cluster. Moving a spare centre about often does.
    rounds = min(max(_RELOCATION_WORK // (k * points.d), 1), k)
    for _ in range(rounds if sampled and k > 1 and runs > 1 else 0):
        spare = np.resize(_least_needed(best), _SPARE_CENTRES)
        relocated = runs_from([np.delete(best.centres, j, axis=0) for j in spare])
        best = _winner([best, *relocated], judging)
    taken, centres = best.steps, best.centres
    if judging.points is not points:
        _Lloyd(*judging, centres).improve(steps, _JUDGING_GAIN)
    final = _Lloyd(*table, centres)
    if not sampled:
        final.improve(steps - taken, 0)
    elif judging.points is points:
        final.improve(steps, 0 if points.n <= _EXACT_ROWS else _JUDGING_GAIN)
    else:
        final.improve(steps, _FINAL_GAIN)
    return final.finish()


def _winner(found: list[_Run], judging: _Rows) -> _Run:
    """The tightest run on the judging rows, of the few distinct ones that have a chance."""
    ranked = sorted(found, key=lambda run: run.sum_of_squares)
    finalists = ranked[:1]
    for run in ranked[1:]:
        distinct = run.sum_of_squares > finalists[-1].sum_of_squares * (1 + _SAME)
        if distinct and run.sum_of_squares <= finalists[0].sum_of_squares * (1 + _CHANCE):
            finalists.append(run)

    def judged(run: _Run) -> _Run:
        verdict = run.verdict or nearest(judging.points, run.centres, judging.weights)[1]
        return run._replace(verdict=verdict)

    if len(finalists) == 1:
        return finalists[0]
    return min(parallel.each(judged, finalists[:_JUDGED_RUNS]), key=lambda run: run.verdict)


def _least_needed(run: _Run) -> Ints:
    """The centres in order of what merging each into another would cost (Ward 1963)."""

    def cost(j: int) -> float:
        parallel.checkpoint()
        merged = run.sizes[j] * run.sizes / np.maximum(run.sizes[j] + run.sizes, EMPTY)
        costs = merged * np.square(run.centres - run.centres[j]).sum(axis=1)
        return float(np.partition(costs, 1)[1])

    return np.argsort([cost(j) for j in range(len(run.centres))], kind="stable")


class _Lloyd(Assignment):
    """Lloyd's two steps, which move the given `centres` in place."""

    def improve(self, steps: int, least_gain: float) -> int:
        """Move and assign, at most `steps` times. Returns the number of steps that gained."""
        taken = 0
        while taken < steps:
            parallel.checkpoint()
            self._refill()
            more, settled = self.settle(steps - taken, least_gain)
            taken += more
            if taken == steps or (settled and not self.worn):
                break
            self.update()
        return taken

    def finish(self) -> Clustering:
        """The last assignment. It is repeated if renumbering hands a tied row to another centre."""
        while True:
            self.update()
            self._refill()
            order = np.argsort(first_rows(self.labels, len(self.centres)), kind="stable")
            if np.array_equal(order, np.arange(len(order))):
                used = self.sizes > EMPTY
                sizes = self.sizes[used].astype(np.int64)
                self.labels.flags.writeable = False
                return Clustering(self.centres[used], self.labels, sizes, self.sum_of_squares)
            self.renumber(order)

    def _refill(self) -> None:
        """Put empty centres on the farthest rows that their clusters can spare, if any."""
        while self.sizes.min() <= EMPTY:
            distances = distances_to_own(self.points, self.labels, self.centres)
            distances[np.bincount(self.labels)[self.labels] == 1] = 0
            if not distances.any():
                return
            for j in np.flatnonzero(self.sizes <= EMPTY).tolist():
                if distances[farthest := int(distances.argmax())] > 0:
                    self.place(j, np.array([column[farthest] for column in self.points.columns]))
                    to_new = squared_distances(self.points, self.centres[[j]])[0]
                    np.minimum(distances, to_new, out=distances)
            self.update()


def _starting_centres(
    rows: _Rows, k: int, spread: bool, rng: np.random.Generator, kept: Floats
) -> Floats:
    """The `kept` centres and distinct rows up to k, drawn uniformly or by greedy k-means++
    (Arthur and Vassilvitskii 2007), which tries a few rows for each centre but the first.

    Beside kept centres it is not greedy, as that would only fill the same gap again.
    """
    tries = 2 + int(math.log(k)) + min(k // 10, 5) if spread and not len(kept) else 1
    draws = rng.random((k - len(kept), tries))
    if not len(kept):
        draws[0] = draws[0, 0]
    return add_centres(*rows, kept, draws, spread)


def _samples(points: Points, size: int, rng: np.random.Generator) -> tuple[_Rows, _Rows]:
    """A sample to restart on and a larger one to judge by (Bachem, Lucic and Krause 2018).

    A row's chance is its squared distance from the middle plus the mean of those, and it weighs
    the inverse. A uniform sample would miss the small remote clusters that matter most here.
    """
    chances = _capped(squared_distances(points, typical_row(points)[None])[0])
    chances += chances.mean() or 1
    judging = _Rows(points)
    if points.n > _JUDGING_FACTOR * size:
        drawn, shares = _draw(chances, _JUDGING_FACTOR * size, rng)
        judging, chances = _Rows(points.take(drawn), shares / chances[drawn]), shares
    drawn, shares = _draw(chances, size, rng)
    weights = shares / chances[drawn] * (1 if judging.weights is None else judging.weights[drawn])
    return _Rows(Points(judging.points.matrix(drawn)), weights), judging


def _capped(distances: Floats) -> Floats:
    """Cut back, in place, a few wild rows that dwarf all others and would hide the remote ones
    among them. They are still sure to be drawn."""
    total = rest = distances.sum()
    while distances.max() > (cap := _WILD_SHARE * rest):
        tame = distances.sum(where=distances <= cap)
        if not 0 < tame < _DWARFED * rest:
            break
        rest = tame
    return distances if rest == total else np.minimum(distances, cap, out=distances)


def _draw(chances: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """One row from each of `size` equal stretches of chance, and the chance that it stands for."""
    stride = chances.sum() / size
    marks = (np.arange(size) + rng.random(size)) * stride
    rows = np.empty(size, np.int64)
    _locate(chances, marks, rows)
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[firsts], np.diff(firsts, append=size) * stride


@kernel
def _locate(chances: Floats, marks: Floats, rows: Ints) -> None:
    """The row at which the running sum of `chances` reaches each of the ascending `marks`."""
    row, reached = 0, chances[0]
    for place in range(len(marks)):
        while reached < marks[place] and row + 1 < len(chances):
            row += 1
            reached += chances[row]
        rows[place] = row
