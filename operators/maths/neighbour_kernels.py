"""The inner loops of the neighbour search. Importing this module imports Numba.

Sixteen nearby queries, a packet, walk the tree together with one query in each lane. They walk
on the screen: centred and scaled coordinates, in single precision where that is fine enough.
The screen only rules locations out, with a margin that covers its rounding. Whatever is left is
measured exactly, so the result is that of comparing every pair in double precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.compiled import kernel
from oddflow.operators.maths.lanes import (
    LANES,
    Lanes,
    greatest,
    least,
    load,
    magnitude,
    minus,
    plus,
    repeat,
    store,
    times,
    unfused_square,
    within,
    zeros,
)

EUCLIDEAN, SQUARED_EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(4)
TILE = 4  # locations measured at once: their sums fill the vector registers

_WORK_PER_CALL = 2**24  # vector operations; then a search returns, so that it can be stopped
_MAX_STACK = 64 + LANES

Screened = NDArray[Any]


class Index(NamedTuple):
    """The locations, leaf by leaf, and the tree over them."""

    measure: int
    rows: Floats
    order: Ints
    screen: Screened  # with TILE spare rows, which a tile may read
    edges: Ints
    columns: Ints
    lows: Screened
    highs: Screened
    growth: Screened  # one number: the screen's relative margin


class Queries(NamedTuple):
    """Rows to search from, with neighbouring rows together."""

    rows: Floats
    screen: Screened
    slack: Screened  # the screen's absolute margin for each
    home: Ints  # the leaf that each falls in

    def take(self, span: slice) -> "Queries":
        return Queries(self.rows[span], self.screen[span], self.slack[span], self.home[span])


@kernel
def gather_leaves(
    locations: Floats, order: Ints, edges: Ints, rows: Floats, lows: Floats, highs: Floats
) -> None:
    """Copy some leaves' locations into tree order, and find the box around each leaf."""
    lows.fill(np.inf)
    highs.fill(-np.inf)
    for leaf in range(len(lows)):
        low, high = lows[leaf], highs[leaf]
        for position in range(edges[leaf], edges[leaf + 1]):
            source, row = locations[order[position]], rows[position]
            for column in range(len(row)):
                row[column] = value = source[column]
                low[column], high[column] = min(low[column], value), max(high[column], value)


@kernel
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


@kernel
def _fold(total: Lanes, query: Lanes, other: Lanes, measure: int) -> Lanes:
    """Add one column to distances on the screen, where Euclidean ones stay squared."""
    gap = minus(query, other)
    if measure < MANHATTAN:
        return plus(total, times(gap, gap))
    return plus(total, magnitude(gap)) if measure == MANHATTAN else greatest(total, magnitude(gap))


@kernel
def _to_box(packet: Screened, lows: Screened, highs: Screened, node: int, measure: int) -> Lanes:
    d, total = len(packet), zeros(packet)
    for column in range(d):
        query, at = load(packet, column * LANES), node * d + column
        closest = least(greatest(query, repeat(lows, at)), repeat(highs, at))
        total = _fold(total, query, closest, measure)
    return total


@kernel
def _to_tile(packet: Screened, screen: Screened, first: int, measure: int) -> tuple[Lanes, ...]:
    d = len(packet)
    a = b = c = e = zeros(packet)
    for column in range(d):
        query, at = load(packet, column * LANES), first * d + column
        a = _fold(a, query, repeat(screen, at), measure)
        b = _fold(b, query, repeat(screen, at + d), measure)
        c = _fold(c, query, repeat(screen, at + 2 * d), measure)
        e = _fold(e, query, repeat(screen, at + 3 * d), measure)
    return a, b, c, e


@kernel
def _widened(radii: Lanes, growth: Screened, slack: Screened) -> Lanes:
    """The distance on the screen beyond which a location is surely outside the radius."""
    return plus(times(radii, repeat(growth, 0)), load(slack, 0))


@kernel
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
def nearest(index: Index, queries: Queries, k: int, room: int) -> tuple[Ints, Ints, Floats]:
    """The k nearest locations and their ties, for as many of the queries as fit a call.

    Query i's lie at starts[i]:starts[i + 1] of the locations and distances, nearest first.
    """
    n, d = index.rows.shape
    precision = index.screen.dtype
    packet, slack = np.empty((d, LANES), precision), np.empty(LANES, precision)
    best, hit_distances = np.empty((k, LANES), precision), np.empty((n, LANES), precision)
    hits, candidates = np.empty(n, np.int64), np.empty(n + 1, np.int64)
    scanned_by = np.full(len(index.edges), -1)
    starts = np.zeros(len(queries.rows) + 1, np.int64)
    locations, distances = np.empty(room + LANES * n, np.int64), np.empty(room + LANES * n)
    done = work = 0
    while done < len(queries.rows) and starts[done] < room and work < _WORK_PER_CALL:
        size = _fill(packet, slack, queries, done)
        homes = queries.home[done : done + size]
        count, scanned = _walk(
            index, packet, slack, homes, best, hits, hit_distances, scanned_by, done
        )
        work += scanned
        for lane in range(size):
            found = 0
            for hit in range(count):
                candidates[found] = hits[hit] >> LANES
                found += hits[hit] >> lane & 1
            start = starts[done]
            for at in range(found):
                distances[start + at] = distance(
                    queries.rows, done, index.rows, candidates[at], index.measure
                )
                locations[start + at] = index.order[candidates[at]]
            done += 1
            starts[done] = _keep_nearest(locations, distances, start, start + found, k)
            work += found * d
    return starts[: done + 1], locations[: starts[done]].copy(), distances[: starts[done]].copy()


@kernel
def _walk(
    index: Index,
    packet: Screened,
    slack: Screened,
    homes: Ints,
    best: Screened,
    hits: Ints,
    hit_distances: Screened,
    scanned_by: Ints,
    stamp: int,
) -> tuple[int, int]:
    """Screen the tree for a packet, and return the number of hits and the work done.

    A hit is a position in the tree, followed by a bit for each lane that it may be near.
    Hits come in tree order, so that the company of a query cannot reorder its ties.
    """
    measure, _, _, screen, edges, columns, lows, highs, growth = index
    leaves, k = len(edges) - 1, len(best)
    best.fill(np.inf)
    limit = load(best, 0)
    # The queries' own leaves go first, as they shrink the limits soonest.
    stack = np.empty(_MAX_STACK, np.int64)
    stack[0], top = 1, 1
    for home in homes:
        stack[top] = leaves + home
        top += 1
    count = work = 0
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
        for position in range(start, stop, TILE):
            tile = _to_tile(packet, screen, position, measure)
            if not within(least(least(tile[0], tile[1]), least(tile[2], tile[3])), limit):
                continue
            for member in range(min(TILE, stop - position)):
                lanes = tile[member]
                if within(lanes, limit):
                    hits[count] = position + member
                    store(hit_distances, count * LANES, lanes)
                    count += 1
                    # Sink it into every lane's sorted k best at once, without a branch.
                    for rank in range(k):
                        held = load(best, rank * LANES)
                        store(best, rank * LANES, least(lanes, held))
                        lanes = greatest(held, lanes)
                    limit = _widened(load(best, (k - 1) * LANES), growth, slack)
    kept = 0
    for hit in range(count):
        near = within(load(hit_distances, hit * LANES), limit)
        hits[kept] = hits[hit] << LANES | near
        kept += near != 0
    hits[:kept].sort()
    return kept, work + count * k


@kernel
def _keep_nearest(locations: Ints, distances: Floats, start: int, stop: int, k: int) -> int:
    """Stable insertion sort of start:stop that drops all beyond the k-th distance."""
    end = start
    for candidate in range(start, stop):
        location, length = locations[candidate], distances[candidate]
        at = end
        if end - start >= k:
            if length > distances[start + k - 1]:
                continue
            if length < distances[start + k - 1] and (
                k == 1 or distances[start + k - 2] < distances[start + k - 1]
            ):
                at = end = start + k - 1
        end += 1
        while at > start and distances[at - 1] > length:
            locations[at], distances[at] = locations[at - 1], distances[at - 1]
            at -= 1
        locations[at], distances[at] = location, length
    return end


@kernel
def reached_from(
    index: Index,
    queries: Queries,
    first: int,
    own_radii: Floats,
    radii: Floats,
    node_limits: Screened,
    values: Floats,
    sums: Floats,
) -> int:
    """Add up `values` of the locations whose radius reaches a query that does not reach them.

    Returns the number of queries, from `first`, that fitted the call.
    """
    measure, rows, order, screen, edges, _, lows, highs, growth = index
    leaves, d = len(edges) - 1, rows.shape[1]
    packet, slack = np.empty((d, LANES), screen.dtype), np.empty(LANES, screen.dtype)
    stack = np.empty(_MAX_STACK, np.int64)
    query, work = first, 0
    while query < len(queries.rows) and work < _WORK_PER_CALL:
        size = _fill(packet, slack, queries, query)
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
                tile = _to_tile(packet, screen, position, measure)
                for member in range(min(TILE, stop - position)):
                    near, location = within(tile[member], limit), order[position + member]
                    for lane in range(size if near else 0):
                        if near >> lane & 1:
                            work += d
                            row = query + lane
                            length = distance(queries.rows, row, rows, position + member, measure)
                            if own_radii[row] < length <= radii[location]:
                                sums[row, 0] += values[location, 0]
                                sums[row, 1] += values[location, 1]
        query += size
    return query - first


@kernel
def chain_lengths(
    rows: Floats, counts: Ints, measure: int, starts: Ints, locations: Ints, distances: Floats
) -> Floats:
    """Grow Prim's tree from each query through its neighbours; early links weigh the most."""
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
                if (links[at], members[at]) < (links[pick], members[pick]):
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
