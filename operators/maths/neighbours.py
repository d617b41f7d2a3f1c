"""One exact neighbour search, over distinct locations that each stand for some rows.

Matrices here are (rows, d). The kernels are imported on first use, as they load Numba.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.centres import Measure
from oddflow.operators.maths.kd_tree import KdTree
from oddflow.operators.maths.locations import read_only

if TYPE_CHECKING:
    from oddflow.operators.maths.neighbour_kernels import Queries, Screened

MEASURES: tuple[Measure, ...] = get_args(Measure)  # in the kernels' order

MOST_NEIGHBOURS = 2000

_QUERIES_PER_TASK = 1024
_PAIRS_PER_PIECE = 2**17
_KEPT_PAIRS, _KEPT_PAIRS_PER_QUERY = 2**23, 64
_MARGIN = 2.0**-10
_FINEST_SINGLE = 1e-4  # a leaf's size over its distance from the centre


class NeighbourIndex:
    """The locations in a k-d tree, with the screen that the search walks on."""

    def __init__(self, locations: Floats, counts: Ints, measure: Measure, k: int) -> None:
        from oddflow.operators.maths import neighbour_kernels as kernels

        if min(k, len(locations) - 1) > MOST_NEIGHBOURS:
            raise OddflowError(
                f"{k:,} neighbours is past the limit of {MOST_NEIGHBOURS:,}. Choose a smaller k."
            )
        self.locations, self.counts = read_only(locations), read_only(counts)
        self.measure, self.k = measure, k
        self.power = 2 if measure.endswith("euclidean") else 1
        n, d = locations.shape
        # With many columns a box rules out little, so there should be fewer of them to test.
        leaf_rows = max(min(k, n) + 1, 32 if d < 16 else 64)
        self.tree = tree = KdTree(self.locations, leaf_rows, kernels.LANES)
        rows = np.empty((n, d))
        lows, highs = np.empty((2, tree.leaves, d))

        def gather(leaves: slice) -> None:
            edges = tree.edges[leaves.start : leaves.stop + 1]
            kernels.gather_leaves(
                self.locations, tree.order, edges, rows, lows[leaves], highs[leaves]
            )

        parallel.each(gather, parallel.spans(tree.leaves, 2**17 // (leaf_rows * d) + 1))
        self._centre, self._scale, self._precision = _choose_screen(lows, highs)
        rounding = float(np.finfo(self._precision).eps)
        self.index = kernels.Index(
            measure=MEASURES.index(measure),
            rows=read_only(rows),
            order=tree.order,
            screen=self._on_screen(rows, spare=kernels.TILE),
            edges=tree.edges,
            columns=tree.columns,
            lows=tree.over_nodes(self._on_screen(lows), np.minimum),
            highs=tree.over_nodes(self._on_screen(highs), np.maximum),
            growth=np.array([(1 + _MARGIN) * (1 + 4 * (d + 4) * rounding)], self._precision),
        )

    def around_locations(self) -> "Neighbourhoods":
        """The neighbours of the training rows themselves, by location."""
        homes = np.repeat(np.arange(self.tree.leaves), np.diff(self.tree.edges))
        queries = self._queries(self.index.rows, self.index.screen[: len(homes)], homes)
        return Neighbourhoods(self, queries, self.tree.order, own=True)

    def around(self, rows: Floats, own: bool = False) -> "Neighbourhoods":
        """The neighbours of `rows`: all of them training rows if `own`, and otherwise none."""
        homes = self.tree.leaf_of(rows)
        order = np.argsort(homes, kind="stable")
        rows = read_only(rows[order])
        queries = self._queries(rows, self._on_screen(rows), homes[order])
        return Neighbourhoods(self, queries, order, own)

    def screen_limits(self, radii: Floats) -> "Screened":
        """For each node, the widest of its locations' radii as a distance on the screen."""
        widest = np.maximum.reduceat(radii[self.tree.order], self.tree.edges[:-1])
        if self.measure == "squared_euclidean":
            widest = np.sqrt(widest)
        with np.errstate(over="ignore"):
            limits = ((widest * self._scale) ** self.power).astype(self._precision)
        return self.tree.over_nodes(limits, np.maximum)

    def _on_screen(self, rows: Floats, spare: int = 0) -> "Screened":
        screen = np.zeros((len(rows) + spare, rows.shape[1]), self._precision)

        def convert(span: slice) -> None:
            with np.errstate(over="ignore"):
                screen[span] = (rows[span] - self._centre) * self._scale

        parallel.each(convert, parallel.spans(len(rows), 2**16 // rows.shape[1] + 1))
        return screen

    def _queries(self, rows: Floats, screen: "Screened", homes: Ints) -> "Queries":
        """Rounding moves a distance s on the screen by under b = 4ε·‖query‖₁, and
        (s + b)² ≤ s²·(1 + η) + b²·(1 + 1/η) splits that into a growth and a slack."""
        from oddflow.operators.maths.neighbour_kernels import Queries

        limits = np.finfo(self._precision)
        with np.errstate(over="ignore"):
            shift = np.einsum("ij->i", np.abs(screen)) * 4 * limits.eps
            slack = 2 * (shift**2 / _MARGIN if self.power == 2 else shift)
        return Queries(rows, screen, slack + rows.shape[1] * limits.tiny, homes)


def _choose_screen(lows: Floats, highs: Floats) -> tuple[Floats, float, type[np.floating]]:
    """A centre and scale that suit the usual leaf, and single precision if it suits them all."""
    middle = len(lows) // 2
    centre = np.partition(lows, middle, axis=0)[middle]
    with np.errstate(all="ignore"):
        sizes = (highs - lows).max(axis=1)
        scale = 1 / np.clip(np.partition(sizes, middle)[middle], 1e-300, 1e300)
        reach = np.maximum(highs - centre, centre - lows).sum(axis=1)
        fine = (sizes > _FINEST_SINGLE * reach) & (sizes * scale > 1e-12) & (reach * scale < 1e12)
    return centre, float(scale), np.float32 if fine.all() else np.float64


class Piece(NamedTuple):
    """The neighbours of some queries. Query i's are at starts[i]:starts[i + 1], nearest first.

    A training row's own location comes first, at distance 0, and stands for its duplicates.
    """

    starts: Ints
    locations: Ints
    distances: Floats


class Neighbourhoods:
    """For each query, the k nearest locations other than its own, and any tied with the last.

    Results are kept for the next pass, unless ties make them large: ties can grow with the
    square of the rows, so those are searched again instead.
    """

    def __init__(self, among: NeighbourIndex, queries: "Queries", order: Ints, own: bool) -> None:
        self.among, self.own, self.k = among, own, among.k
        self._queries, self._order = queries, order
        self._tasks = parallel.spans(len(order), _QUERIES_PER_TASK)
        self._kept: dict[int, Piece] = {}

    def __len__(self) -> int:
        return len(self._order)

    def map(self, work: Callable[[Piece, Ints], Floats], *width: int) -> Floats:
        """Gather `work(piece, the numbers of its queries)`, which gives a result for each."""
        result = np.empty((len(self), *width))

        def run(task: slice) -> None:
            for piece, numbers in self._pieces(task):
                result[numbers] = work(piece, numbers)

        parallel.each(run, self._tasks)
        return result

    def pieces(self) -> Iterator[tuple[Piece, Ints]]:
        """What `map` passes on, in a fixed order."""
        for task in self._tasks:
            yield from self._pieces(task)

    def reached_from(self, own_radii: Floats, radii: Floats, values: Floats) -> Floats:
        """For each query, the sums of the two columns of `values` over the locations that have
        it within their radius while it does not have them within its own."""
        from oddflow.operators.maths.neighbour_kernels import reached_from

        limits, radii = self.among.screen_limits(radii), read_only(radii)
        result = np.empty((len(self), 2))

        def run(task: slice) -> None:
            numbers, queries = self._order[task], self._queries.take(task)
            own, sums, done = own_radii[numbers], np.zeros((len(numbers), 2)), 0
            while done < len(numbers):
                parallel.checkpoint()
                done += reached_from(
                    self.among.index, queries, done, own, radii, limits, values, sums
                )
            result[numbers] = sums

        parallel.each(run, self._tasks)
        return result

    def _pieces(self, task: slice) -> Iterator[tuple[Piece, Ints]]:
        first = task.start
        while first < task.stop:
            parallel.checkpoint()
            piece = self._kept.get(first) or self._search(slice(first, task.stop))
            last = first + len(piece.starts) - 1
            yield piece, self._order[first:last]
            first = last

    def _search(self, span: slice) -> Piece:
        from oddflow.operators.maths.neighbour_kernels import nearest

        wanted = min(self.k + self.own, len(self.among.locations))
        piece = Piece(
            *nearest(self.among.index, self._queries.take(span), wanted, _PAIRS_PER_PIECE)
        )
        found = len(piece.starts) - 1
        check_distances(piece.distances, zeros=found * self.own)
        if len(piece.locations) <= found * max(_KEPT_PAIRS_PER_QUERY, _KEPT_PAIRS // len(self)):
            self._kept[span.start] = piece
        return piece


def check_distances(distances: Floats, zeros: int) -> None:
    """Refuse distances that overflowed, or that vanished although the rows differ."""
    vanished = np.count_nonzero(distances < np.finfo(np.float64).tiny) > zeros
    if vanished or distances.max() == np.inf:
        raise OddflowError(
            f"some distances between rows are too {'small' if vanished else 'large'} to calculate "
            "with. Add Normalize, or filter out the extreme values."
        )
