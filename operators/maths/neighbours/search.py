"""One exact neighbour search, over distinct locations that each stand for some rows.

Matrices here are (rows, d). The kernels are imported on first use, as they load Numba.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.clusters.centres import Measure
from oddflow.operators.maths.floats import read_only
from oddflow.operators.maths.neighbours.kd_tree import KdTree, leaf_edges, leaf_order, over_nodes
from oddflow.operators.maths.neighbours.locations import Locations
from oddflow.operators.maths.neighbours.screen import Screen, Screened, squared_lengths

MEASURES: tuple[Measure, ...] = get_args(Measure)  # in the kernels' order

MOST_NEIGHBOURS = 2000

_QUERIES_PER_TASK = 1024
_PAIRS_PER_PIECE = 2**17
_KEPT_PAIRS, _KEPT_PAIRS_PER_QUERY = 2**23, 64


def nearby_together(locations: Locations, k: int) -> Locations:
    """The locations in the order that makes their index fast."""
    rows = read_only(locations.rows)
    return locations.take(leaf_order(rows, _leaves(rows, k)))


def _leaves(rows: Floats, k: int) -> Ints:
    """A query's own leaf should fill its neighbourhood. With many columns a box rules out
    little, so there should be fewer boxes to test."""
    from oddflow.operators.maths.simd.lanes import LANES

    n, d = rows.shape
    if min(k, n - 1) > MOST_NEIGHBOURS:
        raise OddflowError(
            f"{k:,} neighbours is past the limit of {MOST_NEIGHBOURS:,}. Choose a smaller k."
        )
    return leaf_edges(n, max(min(k, n) + 1, 32 if d < 32 else 128), LANES)


class NeighbourIndex:
    """The locations in a k-d tree, with the screen that the search walks on."""

    def __init__(self, locations: Locations, measure: Measure, k: int) -> None:
        from oddflow.operators.maths.neighbours.kernels import TILE, Index

        self.locations, self.counts, self.first_rows = map(read_only, locations)
        self.k = k
        self.tree = tree = KdTree(self.locations, _leaves(self.locations, k))
        self.screen = screen = Screen(tree.lows[tree.leaves :], tree.highs[tree.leaves :], measure)
        screened = screen.place(self.locations, spare=TILE)
        self.index = Index(
            measure=MEASURES.index(measure),
            rows=self.locations,
            screen=screened,
            edges=tree.edges,
            columns=tree.columns,
            lows=screen.place(tree.lows),
            highs=screen.place(tree.highs),
            growth=screen.growth,
            expanded=screen.expanded,
            squares=squared_lengths(screened),
        )

    def around_locations(self) -> "Neighbourhoods":
        """The neighbours of the training rows themselves, by location."""
        homes = np.repeat(np.arange(self.tree.leaves), np.diff(self.tree.edges))
        screened = self.index.screen[: len(homes)]
        return Neighbourhoods(self, self.locations, screened, homes, own=True)

    def around(self, rows: Floats, own: bool) -> tuple["Neighbourhoods", Ints]:
        """The neighbours of `rows[order]`, and that order. With `own`, all are training rows;
        without it, none is."""
        spans = parallel.spans(len(rows), 8 * _QUERIES_PER_TASK)
        homes = np.concatenate(parallel.each(lambda span: self.tree.leaf_of(rows[span]), spans))
        order = np.argsort(homes, kind="stable")
        queries = read_only(np.take(rows, order, axis=0))
        return Neighbourhoods(self, queries, self.screen.place(queries), homes[order], own), order

    def node_radii(self, radii: Floats) -> Screened:
        """For each node, the widest of its locations' radii, as a distance on the screen."""
        widest = np.maximum.reduceat(radii, self.tree.edges[:-1])
        return over_nodes(self.screen.lengths(widest), np.maximum)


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

    def __init__(
        self, among: NeighbourIndex, rows: Floats, screened: Screened, homes: Ints, own: bool
    ) -> None:
        from oddflow.operators.maths.neighbours.kernels import Queries

        self.among, self.rows, self.own, self.k = among, rows, own, among.k
        self._queries = Queries(rows, screened, among.screen.slack(screened), homes)
        self._tasks = parallel.spans(len(rows), _QUERIES_PER_TASK)
        self._kept: dict[int, Piece] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def map(self, work: Callable[[Piece, slice], Floats], *width: int) -> Floats:
        """Gather `work(piece, its queries)`, which gives a result for each of them."""
        result = np.empty((len(self), *width))

        def run(task: slice) -> None:
            for piece, span in self._pieces(task):
                result[span] = work(piece, span)

        parallel.each(run, self._tasks)
        return result

    def pieces(self) -> Iterator[tuple[Piece, slice]]:
        """What `map` passes on, in order."""
        for task in self._tasks:
            yield from self._pieces(task)

    def reached_from(self, own_radii: Floats, radii: Floats, values: Floats) -> Floats:
        """For each query, the sums of the two columns of `values` over the locations that have
        it within their radius while it does not have them within its own."""
        from oddflow.operators.maths.neighbours.kernels import reached_from

        limits, radii = self.among.node_radii(radii), read_only(radii)
        sums = np.zeros((len(self), 2))

        def run(task: slice) -> None:
            first = task.start
            while first < task.stop:
                parallel.checkpoint()
                rest = slice(first, task.stop)
                queries = self._queries.take(rest), own_radii[rest], sums[rest]
                first += reached_from(self.among.index, radii, limits, values, *queries)

        parallel.each(run, self._tasks)
        return sums

    def _pieces(self, task: slice) -> Iterator[tuple[Piece, slice]]:
        first = task.start
        while first < task.stop:
            parallel.checkpoint()
            piece = self._kept.get(first) or self._search(slice(first, task.stop))
            last = first + len(piece.starts) - 1
            yield piece, slice(first, last)
            first = last

    def _search(self, span: slice) -> Piece:
        from oddflow.operators.maths.neighbours.kernels import nearest

        wanted = min(self.k + self.own, len(self.among.locations))
        queries = self._queries.take(span)
        found, starts, locations, distances = nearest(
            self.among.index, queries, wanted, _PAIRS_PER_PIECE
        )
        used = slice(starts[found])
        piece = Piece(starts[: found + 1], locations[used].copy(), distances[used].copy())
        check_distances(piece.distances, zeros=found)  # each query may be at a location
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
