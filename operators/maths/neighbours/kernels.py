"""The inner loops of the neighbour search. Importing this module imports Numba.

Sixteen nearby queries, a packet, walk the tree together with one query in each lane. They walk
on the screen: centred and scaled coordinates, in single precision where that is fine enough.
The screen only rules locations out, with a margin that covers its rounding. Whatever is left is
measured exactly, so the result is that of comparing every pair in double precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.neighbours.screen import TIED, Screened
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.maths.simd.lanes import (
    EUCLIDEAN,
    LANES,
    MANHATTAN,
    SQUARED_EUCLIDEAN,
    Lanes,
    fold,
    greatest,
    inlined,
    least,
    load,
    minus,
    plus,
    repeat,
    store,
    times,
    unfused_square,
    within,
    zeros,
)

TILE = 4  # locations measured at once: their sums fill the vector registers

_WORK_PER_CALL = 2**24  # vector operations; then a search returns, so that it can be stopped
_MAX_STACK = 64 + LANES
_ZERO: Any = np.int64(0)  # A literal 0 would make Numba compile what it is passed to twice.


class Index(NamedTuple):
    """The locations, leaf by leaf, and the tree over them."""

    measure: int
    rows: Floats
    screen: Screened  # with TILE spare rows, which a tile may read
    edges: Ints
    columns: Ints
    lows: Screened
    highs: Screened
    growth: Screened  # one number: the screen's relative margin
    expanded: bool  # whether to screen by ‖q‖² + ‖x‖² − 2q·x: half the work, but coarser
    squares: Screened  # ‖x‖²


class Queries(NamedTuple):
    """Rows to search from, with neighbouring rows together."""

    rows: Floats
    screen: Screened
    slack: Screened  # the screen's absolute margin for each
    home: Ints  # the leaf that each falls in

    def take(self, span: slice) -> "Queries":
        return Queries(self.rows[span], self.screen[span], self.slack[span], self.home[span])


class _Walker(NamedTuple):
    """The memory that a packet walks with."""

    packet: Screened  # (d, LANES)
    slack: Screened
    best: Screened  # (k, LANES): each lane's least distances so far, in order
    stack: Ints
    scanned_by: Ints  # for each leaf, the last packet that was there
    hits: Ints  # locations; at the end, each followed by a bit for each lane that is near
    hit_distances: Screened


@inlined
def distance(left: Floats, one: int, right: Floats, other: int, measure: int) -> float:
    """The exact distance between two rows, summed in column order."""
    d, total = left.shape[1], 0.0
    if measure >= MANHATTAN:
        for column in range(d):
            gap = abs(left[one, column] - right[other, column])
            total = total + gap if measure == MANHATTAN else max(total, gap)
        return total
    for column in range(d):
        total += unfused_square(left[one, column] - right[other, column])
    if measure == SQUARED_EUCLIDEAN:
        return total
    if 1e-280 < total < np.inf:
        return math.sqrt(total)
    # The squares left the range of a float. Scaling by a power of two changes no digit.
    scale, total = 2.0**600 if total < 1 else 2.0**-600, 0.0
    for column in range(d):
        total += unfused_square((left[one, column] - right[other, column]) * scale)
    return math.sqrt(total) / scale


@inlined
def _to_box(packet: Screened, lows: Screened, highs: Screened, node: int, measure: int) -> Lanes:
    d, total = len(packet), zeros(packet)
    for column in range(d):
        query, at = load(packet, column * LANES), node * d + column
        closest = least(greatest(query, repeat(lows, at)), repeat(highs, at))
        total = fold(total, query, closest, measure)
    return total


@inlined
def _to_tile(index: Index, packet: Screened, squares: Lanes, first: int) -> tuple[Lanes, ...]:
    """From the packet to the TILE locations from `first`."""
    measure, screen, d = index.measure, index.screen, len(packet)
    a = b = c = e = zeros(packet)
    if not index.expanded:
        for column in range(d):
            query, at = load(packet, column * LANES), first * d + column
            a = fold(a, query, repeat(screen, at), measure)
            b = fold(b, query, repeat(screen, at + d), measure)
            c = fold(c, query, repeat(screen, at + 2 * d), measure)
            e = fold(e, query, repeat(screen, at + 3 * d), measure)
        return a, b, c, e
    for column in range(d):
        query, at = load(packet, column * LANES), first * d + column
        a = plus(a, times(query, repeat(screen, at)))
        b = plus(b, times(query, repeat(screen, at + d)))
        c = plus(c, times(query, repeat(screen, at + 2 * d)))
        e = plus(e, times(query, repeat(screen, at + 3 * d)))
    return (
        minus(plus(squares, repeat(index.squares, first)), plus(a, a)),
        minus(plus(squares, repeat(index.squares, first + 1)), plus(b, b)),
        minus(plus(squares, repeat(index.squares, first + 2)), plus(c, c)),
        minus(plus(squares, repeat(index.squares, first + 3)), plus(e, e)),
    )


@inlined
def _squares(packet: Screened) -> Lanes:
    total = zeros(packet)
    for column in range(len(packet)):
        total = fold(total, load(packet, column * LANES), zeros(packet), EUCLIDEAN)
    return total


@inlined
def _widened(radii: Lanes, growth: Screened, slack: Screened) -> Lanes:
    """The distance on the screen beyond which a location is surely outside the radius."""
    return plus(times(radii, repeat(growth, 0)), load(slack, 0))


@inlined
def _fill(packet: Screened, slack: Screened, queries: Queries, first: int) -> int:
    """Put a query in each lane, repeating the last if they run out. Returns how many differ."""
    size = min(LANES, len(queries.rows) - first)
    for lane in range(LANES):
        query = first + min(lane, size - 1)
        slack[lane] = queries.slack[query]
        for column in range(len(packet)):
            packet[column, lane] = queries.screen[query, column]
    return size


@kernel
def nearest(index: Index, queries: Queries, k: int, room: int) -> tuple[int, Ints, Ints, Floats]:
    """The k nearest locations and their ties, for as many of the queries as fit a call.

    Query i's lie at starts[i]:starts[i + 1] of the locations and distances, nearest first.
    """
    n, d = index.rows.shape
    precision = index.screen.dtype
    walker = _Walker(
        np.empty((d, LANES), precision),
        np.empty(LANES, precision),
        np.empty((k, LANES), precision),
        np.empty(_MAX_STACK, np.int64),
        np.zeros(len(index.edges), np.int64),
        np.empty(n + 1, np.int64),
        np.empty((n + 1, LANES), precision),
    )
    starts = np.zeros(len(queries.rows) + 1, np.int64)
    locations, distances = np.empty(room + LANES * n + 1, np.int64), np.empty(room + LANES * n)
    done = work = _ZERO
    while done < len(queries.rows) and starts[done] < room and work < _WORK_PER_CALL:
        size = _fill(walker.packet, walker.slack, queries, done)
        count, screened = _walk(index, walker, queries.home[done : done + size], done + 1)
        hits = walker.hits[:count]
        _sort(hits)  # so that the company of a query cannot reorder its ties
        work += screened
        for lane in range(size):
            start = stop = starts[done]
            for hit in hits:
                locations[stop] = hit >> LANES
                stop += hit >> lane & 1
            for at in range(start, stop):
                distances[at] = distance(
                    queries.rows, done, index.rows, locations[at], index.measure
                )
            done += 1
            starts[done] = _keep_nearest(locations, distances, start, stop, k)
            work += (stop - start) * d
    return done, starts, locations, distances


@inlined
def _walk(index: Index, walker: _Walker, homes: Ints, stamp: int) -> tuple[int, int]:
    """Screen the tree for a packet, and return the number of hits and the work done."""
    measure, _, _, edges, columns, lows, highs, growth, _, _ = index
    packet, slack, best, stack, scanned_by, hits, hit_distances = walker
    leaves, k = len(edges) - 1, len(best)
    for rank in range(k):
        for lane in range(LANES):
            best[rank, lane] = np.inf
    limit, squares = load(best, 0), _squares(packet)
    # The queries' own leaves go first, as they shrink the limits soonest.
    stack[0] = top = 1
    for home in homes:
        stack[top] = leaves + home
        top += 1
    count = work = _ZERO
    while top:
        top -= 1
        node = stack[top]
        if node >= leaves and scanned_by[node - leaves] == stamp:
            continue
        if not within(_to_box(packet, lows, highs, node, measure), limit):
            continue
        if node < leaves:
            column = columns[node]
            nearer = 2 * node + (packet[column, LANES // 2] > highs[2 * node, column])
            stack[top], stack[top + 1] = nearer ^ 1, nearer
            top += 2
            continue
        scanned_by[node - leaves] = stamp
        start, stop = edges[node - leaves], edges[node - leaves + 1]
        work += (stop - start) * len(packet)
        fresh = count
        for first in range(start, stop, TILE):
            tile = _to_tile(index, packet, squares, first)
            for member in range(TILE):
                hits[count] = first + member
                store(hit_distances, count * LANES, tile[member])
                count += (within(tile[member], limit) != 0) & (first + member < stop)
        for hit in range(fresh, count):
            _sink(best, load(hit_distances, hit * LANES))
        limit = _widened(load(best, (k - 1) * LANES), growth, slack)
    kept = 0
    for hit in range(count):
        near = within(load(hit_distances, hit * LANES), limit)
        hits[kept] = hits[hit] << LANES | near
        kept += near != 0
    return kept, work + count * k


@inlined
def _sink(best: Screened, lanes: Lanes) -> None:
    """Insert into every lane's sorted list at once, without a branch. The last drops out."""
    before = zeros(best)
    for rank in range(len(best)):
        held = load(best, rank * LANES)
        store(best, rank * LANES, greatest(before, least(lanes, held)))
        before = held


@inlined
def _sort(values: Ints) -> None:
    """Shell's sort, which compiles in a tenth of the time that Numba's own takes."""
    gap = len(values)
    while gap > 1:
        gap = gap // 5 | 1
        for start in range(gap, len(values)):
            value, at = values[start], start
            while at >= gap and values[at - gap] > value:
                values[at] = values[at - gap]
                at -= gap
            values[at] = value


@inlined
def _keep_nearest(locations: Ints, distances: Floats, start: int, stop: int, k: int) -> int:
    """Stable insertion sort of start:stop that gives ties one value and drops all past the k-th."""
    end = start
    for candidate in range(start, stop):
        location, length = locations[candidate], distances[candidate]
        if end - start >= k:
            if length > distances[start + k - 1] * TIED:
                continue
            if length * TIED < distances[start + k - 1] and (
                k == 1 or distances[start + k - 2] < distances[start + k - 1]
            ):
                end = start + k - 1
        at, end = end, end + 1
        while at > start and distances[at - 1] > length * TIED:
            locations[at], distances[at] = locations[at - 1], distances[at - 1]
            at -= 1
        if at > start and length <= distances[at - 1] * TIED:
            length = distances[at - 1]
        locations[at], distances[at] = location, length
    return end


@kernel
def reached_from(
    index: Index,
    radii: Floats,
    node_limits: Screened,
    values: Floats,
    queries: Queries,
    own_radii: Floats,
    sums: Floats,
) -> int:
    """Add up `values` of the locations whose radius reaches a query that does not reach them.

    Returns the number of queries that fitted the call.
    """
    measure, rows, screen, edges, _, lows, highs, growth, _, _ = index
    leaves, d = len(edges) - 1, rows.shape[1]
    packet, slack = np.empty((d, LANES), screen.dtype), np.empty(LANES, screen.dtype)
    stack = np.empty(_MAX_STACK, np.int64)
    query = work = _ZERO
    while query < len(queries.rows) and work < _WORK_PER_CALL:
        size = _fill(packet, slack, queries, query)
        squares = _squares(packet)
        stack[0], top = 1, 1
        while top:
            top -= 1
            node = stack[top]
            limit = _widened(repeat(node_limits, node), growth, slack)
            if not within(_to_box(packet, lows, highs, node, measure), limit):
                continue
            if node < leaves:
                stack[top], stack[top + 1] = 2 * node + 1, 2 * node
                top += 2
                continue
            start, stop = edges[node - leaves], edges[node - leaves + 1]
            work += (stop - start) * d
            for position in range(start, stop, TILE):
                tile = _to_tile(index, packet, squares, position)
                for member in range(min(TILE, stop - position)):
                    near, location = within(tile[member], limit), position + member
                    for lane in range(size if near else 0):
                        if near >> lane & 1:
                            work += d
                            row = query + lane
                            length = distance(queries.rows, row, rows, location, measure)
                            if own_radii[row] * TIED < length <= radii[location] * TIED:
                                sums[row, 0] += values[location, 0]
                                sums[row, 1] += values[location, 1]
        query += size
    return int(query)


@kernel
def chain_lengths(
    rows: Floats,
    counts: Ints,
    first_rows: Ints,
    measure: int,
    starts: Ints,
    locations: Ints,
    distances: Floats,
) -> Floats:
    """Grow Prim's tree from each query through its neighbours, the earliest row first on a tie."""
    lengths = np.zeros(len(starts) - 1)
    for query in range(len(lengths)):
        members = locations[starts[query] : starts[query + 1]].copy()
        links = distances[starts[query] : starts[query + 1]].copy()
        size = -1.0 if links[0] == 0 else 0.0
        for member in members:
            size += counts[member]
        attached = 0.0
        for left in range(len(members), 0, -1):
            pick = 0
            for at in range(1, left):
                earlier = first_rows[members[at]] < first_rows[members[pick]]
                if links[at] * TIED < links[pick] or (earlier and links[at] <= links[pick] * TIED):
                    pick = at
            joined, link = members[pick], links[pick]
            copies = counts[joined] - (link == 0 and left == len(members))
            weight = copies * (2 * (size - attached) + 1 - copies) / (size * (size + 1))
            lengths[query] += link * weight
            attached += copies
            members[pick], links[pick] = members[left - 1], links[left - 1]
            for at in range(left - 1):
                links[at] = min(links[at], distance(rows, joined, rows, members[at], measure))
    return lengths


@kernel
def distances_from(rows: Floats, one: int, measure: int) -> Floats:
    """From one row to every row."""
    distances = np.empty(len(rows))
    for other in range(len(rows)):
        distances[other] = distance(rows, one, rows, other, measure)
    return distances
