"""k-Means (Lloyd 1982), with its restarts made on a weighted sample when the table is large."""

import math
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.centres import (
    EMPTY,
    NOWHERE,
    add_centres,
    distances_to_own,
    first_rows,
    nearest,
    reassign,
    settle,
    squared_distances,
)
from oddflow.operators.maths.mahalanobis import typical_row

_LEAST_SAMPLE_ROWS = 4096
_SAMPLE_ROWS_PER_CENTRE = 160
_JUDGING_FACTOR = 8  # Restarts are compared on a sample this much larger than their own.
_JUDGED_RUNS = 4
_SPARE_CENTRES = 4
_RELOCATION_WORK = 384  # Rounds × k × d: where they are cheap, there are more of them.
_DRAW_ROWS = 2**16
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
        run = _Lloyd(trial, _starting_centres(trial, k, spread_starts, *start))
        taken = run.improve(steps, _RESTART_GAIN if points.n > _EXACT_RESTART_ROWS else 0)
        return _Run(run.sum_of_squares, taken, run.centres, run.sizes)

    def judged(run: _Run) -> _Run:
        _, sum_of_squares = nearest(judging.points, run.centres, judging.weights)
        return run._replace(sum_of_squares=sum_of_squares)

    def finalists(kept: list[Floats]) -> list[_Run]:
        """The most promising of the runs that start from each set of centres, judged."""
        found = parallel.each(run_from, zip(rng.spawn(len(kept)), kept, strict=True))
        return parallel.each(judged, sorted(found, key=_tightness)[:_JUDGED_RUNS])

    best = min(finalists([np.empty((0, points.d))] * runs), key=_tightness)
    # Restarts seldom find a small remote cluster. Moving a spare centre about often does.
    rounds = min(max(_RELOCATION_WORK // (k * points.d), 1), k)
    for _ in range(rounds if sampled and k > 1 and runs > 1 else 0):
        spare = _least_needed(best)[:_SPARE_CENTRES]
        relocated = finalists([np.delete(best.centres, j, axis=0) for j in spare])
        best = min([best, *relocated], key=_tightness)
    _, taken, centres, _ = best
    if judging.points is not points:
        _Lloyd(judging, centres).improve(steps, _JUDGING_GAIN)
    final = _Lloyd(table, centres)
    if not sampled:
        final.improve(steps - taken, 0)
    elif judging.points is points:
        final.improve(steps, 0 if points.n <= _EXACT_ROWS else _JUDGING_GAIN)
    else:
        final.improve(steps, _FINAL_GAIN)
    return final.finish()


def _tightness(run: _Run) -> float:
    return run.sum_of_squares


def _least_needed(run: _Run) -> Ints:
    """The centres in order of what merging each into another would cost (Ward 1963)."""

    def cost(j: int) -> float:
        merged = run.sizes[j] * run.sizes / np.maximum(run.sizes[j] + run.sizes, EMPTY)
        costs = merged * np.square(run.centres - run.centres[j]).sum(axis=1)
        return float(np.partition(costs, 1)[1])

    return np.argsort(parallel.each(cost, range(len(run.centres))), kind="stable")


class _Lloyd:
    """Lloyd's two steps, which move the given `centres` in place.

    A centre at its members' mean feels no pull from them, so after the first step only the rows
    that join or leave a cluster have to be added up.
    """

    def __init__(self, rows: _Rows, centres: Floats) -> None:
        self.rows, self.centres = rows, centres
        self.labels = np.full(rows.points.n, NOWHERE)
        self.pull = np.zeros((len(centres), rows.points.d + 1))
        self.sum_of_squares = math.inf

    @property
    def sizes(self) -> Floats:
        return self.pull[:, -1]

    def improve(self, steps: int, least_gain: float) -> int:
        """Assign and move, at most `steps` times. Returns the number of steps that gained."""
        taken, settled = 0, False
        while taken < steps and not settled:
            parallel.checkpoint()
            state = *self.rows, self.centres, self.labels, self.pull, self.assign()
            more, self.sum_of_squares, settled = settle(*state, steps - taken, least_gain)
            taken += more
        return taken

    def assign(self) -> float:
        """Give each row to its nearest centre, and return the sum of squares."""
        while True:
            sum_of_squares = reassign(*self.rows, self.centres, self.labels, self.pull)
            if self.sizes.min() > EMPTY or not self._refill():
                return sum_of_squares

    def finish(self) -> Clustering:
        """The last assignment. It is repeated if renumbering hands a tied row to another centre."""
        if self.labels[0] == NOWHERE:
            self.assign()
        order = self._appearance()
        while True:
            np.argsort(order).take(self.labels, out=self.labels, mode="clip")
            self.centres, self.pull = self.centres[order], self.pull[order]
            sum_of_squares = self.assign()
            order = self._appearance()
            if np.array_equal(order, np.arange(len(order))):
                used = self.sizes > EMPTY
                sizes = self.sizes[used].astype(np.int64)
                self.labels.flags.writeable = False
                return Clustering(self.centres[used], self.labels, sizes, sum_of_squares)

    def _appearance(self) -> Ints:
        return np.argsort(first_rows(self.labels, len(self.centres)), kind="stable")

    def _refill(self) -> bool:
        """Put empty centres on the farthest rows that their clusters can spare, if any."""
        points, empty = self.rows.points, np.flatnonzero(self.sizes <= EMPTY)
        self.pull[empty] = 0
        distances = distances_to_own(points, self.labels, self.centres)
        distances[np.bincount(self.labels)[self.labels] == 1] = 0
        refilled = False
        for j in empty:
            farthest = int(distances.argmax())
            if distances[farthest] == 0:
                break
            self.centres[j] = [column[farthest] for column in points.columns]
            np.minimum(distances, squared_distances(points, self.centres[[j]])[0], out=distances)
            refilled = True
        return refilled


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
    chances = squared_distances(points, typical_row(points)[None])[0]
    chances += chances.mean() or 1
    judging = _Rows(points)
    if points.n > _JUDGING_FACTOR * size:
        drawn, shares = _draw(chances, _JUDGING_FACTOR * size, rng)
        judging, chances = _Rows(points.take(drawn), shares / chances[drawn]), shares
    drawn, shares = _draw(chances, size, rng)
    weights = shares / chances[drawn] * (1 if judging.weights is None else judging.weights[drawn])
    return _Rows(Points(judging.points.matrix(drawn)), weights), judging


def _draw(chances: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """One row from each of `size` equal stretches of chance, and the chance that it stands for."""
    stride = chances.sum() / size
    marks = (np.arange(size) + rng.random(size)) * stride
    # A running sum over all rows at once would keep the other cores waiting.
    spans = parallel.spans(len(chances), _DRAW_ROWS)
    edges = np.cumsum([0, *np.add.reduceat(chances, [span.start for span in spans])])
    marks_by_span = np.split(marks, marks.searchsorted(edges[1:-1]))

    def locate(index: int) -> Ints:
        ends = np.cumsum(chances[spans[index]])[:-1]
        within: Ints = ends.searchsorted(marks_by_span[index] - edges[index])
        return within + int(spans[index].start)

    rows = np.concatenate(parallel.each(locate, range(len(spans))))
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[firsts], np.diff(firsts, append=size) * stride
