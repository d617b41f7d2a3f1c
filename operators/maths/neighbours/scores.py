"""Outlier scores from a row's neighbours.

kd(p) is the distance from p to its k-th nearest location other than its own, and N(p) is every
other row within kd(p), ties and duplicates included. Arguments that start with `trained` hold
one value for each training location; the others hold one for each query.
"""

import math

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.floats import FLAT, read_only
from oddflow.operators.maths.neighbours.screen import TIED
from oddflow.operators.maths.neighbours.search import Neighbourhoods, Piece
from oddflow.operators.maths.simd.compiled import kernel

# As shares of a training row's k-distance: a query this near is that row, and this far is new.
_SAME_ROW, _NEW_ROW = 1e-7, 1e-6
_CHAIN_STEPS_PER_CALL = 2**27
_MOST_CHAIN_STEPS_A_ROW, _MOST_CHAIN_STEPS = 2**30, 2**38


def knn_distance(near: Neighbourhoods, kth_only: bool) -> Floats:
    """The mean distance to exactly k other rows (Angiulli and Pizzuti 2002), or the distance to
    the k-th (Ramaswamy, Rastogi and Shim 2000). Duplicates count, at distance 0."""
    return near.map(lambda piece, _: _knn(*piece, near.among.counts, near.k, kth_only))


def k_distances(near: Neighbourhoods, how_many: int = 1) -> Floats:
    """kd(p) for the last `how_many` values up to k: (queries, how_many)."""
    ranks = np.arange(near.k - how_many, near.k) + near.own
    return near.map(lambda piece, _: piece.distances[piece.starts[:-1, None] + ranks], how_many)


def reachability(near: Neighbourhoods, trained_radii: Floats) -> Floats:
    """1/lrd(p): the mean over N(p) of max(d(p,o), kd(o)), for each k."""
    return _neighbourhood_mean(near, trained_radii, at_least_distance=True)


def local_outlier_factor(near: Neighbourhoods, reach: Floats, trained_density: Floats) -> Floats:
    """LOF = mean lrd(o) / lrd(p), at its greatest over k (Breunig et al. 2000)."""
    return _greatest_products(reach, _neighbourhood_mean(near, trained_density))


def chaining_distance(near: Neighbourhoods) -> Floats:
    """ac(p) = Σ eᵢ·2(m+1−i)/(m(m+1)), over the links eᵢ that join the m rows of N(p) to p,
    always the closest next (Tang et al. 2002)."""
    from oddflow.operators.maths.neighbours.kernels import chain_lengths

    among = near.among
    trained = among.locations, among.counts, among.first_rows, among.index.measure
    sizes = near.map(lambda piece, _: np.diff(piece.starts).astype(np.float64))
    steps = chain_steps(sizes, among.locations.shape[1])

    def chains(piece: Piece, span: slice) -> Floats:
        def some(part: slice) -> Floats:
            starts = piece.starts[part.start : part.stop + 1]
            return chain_lengths(*trained, starts, piece.locations, piece.distances)

        per_call = int(_CHAIN_STEPS_PER_CALL / steps[span].max()) + 1
        parts = parallel.spans(span.stop - span.start, per_call)
        return np.concatenate(parallel.each(some, parts))

    return near.map(chains)


def chain_steps(sizes: Floats, columns: int) -> Floats:
    """The work of linking up neighbourhoods of these sizes. Raises if it is past the limit."""
    steps = sizes**2 * (columns + 4)
    if steps.max() > _MOST_CHAIN_STEPS_A_ROW or steps.sum() > _MOST_CHAIN_STEPS:
        raise OddflowError(
            f"with ties, rows have up to {sizes.max():,.0f} neighbours: too many for COF to link "
            "up. Use Detect Outlier (LOF), or a smaller k or another measure. A value that dwarfs "
            "all others also ties with every row: filter it out."
        )
    return steps


def standard_distance(near: Neighbourhoods) -> Floats:
    """σ(p): the root mean square of the distances to N(p)."""
    return near.map(lambda piece, _: _root_mean_square(*piece, near.among.counts))


def relative_to_neighbours(near: Neighbourhoods, values: Floats, trained_values: Floats) -> Floats:
    """Each query's value over the mean of its neighbours' values."""
    return values / _neighbourhood_mean(near, trained_values[:, None])[:, 0]


def factor_spread(factors: Floats, counts: Ints) -> float:
    """The root mean square over all rows, floored so that rounding noise is never magnified."""
    unit = max(float(np.abs(factors).max()), FLAT)
    return max(unit * math.sqrt(np.average((factors / unit) ** 2, weights=counts)), FLAT)


@kernel
def outlier_probability(factors: Floats, spread: float) -> Floats:
    """LoOP = max(0, erf(PLOF / (λ·rms(PLOF)·√2))), with spread = λ·rms (Kriegel et al. 2009)."""
    probabilities = np.empty(len(factors))
    for row in range(len(factors)):
        probabilities[row] = max(math.erf(factors[row] / spread / math.sqrt(2)), 0)
    return probabilities


def influenced_outlierness(near: Neighbourhoods, radii: Floats, trained_radii: Floats) -> Floats:
    """INFLO = kd(p) · mean of 1/kd(o), over N(p) and the rows that have p as a neighbour
    (Jin et al. 2006)."""
    counts, density = near.among.counts, 1 / trained_radii
    totals = np.column_stack([counts, counts * density])

    def over_neighbours(piece: Piece, _: slice) -> Floats:
        rows = counts[piece.locations] - (piece.distances == 0)
        terms = rows, rows * density[piece.locations]
        return np.column_stack([np.add.reduceat(term, piece.starts[:-1]) for term in terms])

    sums = near.map(over_neighbours, 2)
    if not near.own:
        sums += near.reached_from(radii, trained_radii, totals)
    else:
        # The search has already found every row that has p as a neighbour.
        for piece, span in near.pieces():
            _add_one_sided(*piece, radii, totals[span], sums)
    return radii * (sums[:, 1] / sums[:, 0])


def likeness(near: Neighbourhoods) -> tuple[Ints, Floats]:
    """Each new query's nearest location, and how far it counts as that very row, from 0 to 1.

    A training row is not its own neighbour, but a new row at its side has it for one, and so
    scores lower. Fading from one score to the other leaves no jump for rounding to trip.
    """
    among = near.among

    def first(piece: Piece, _: slice) -> Floats:
        at = piece.starts[:-1]
        return np.column_stack(
            [piece.locations[at], piece.distances[at], piece.distances[piece.starts[1:] - 1]]
        )

    places, gaps, radii = near.map(first, 3).T
    nearest, weights = places.astype(np.int64), np.zeros(len(near))
    # With two neighbours or more, a query's own radius rules out all but the few that are close.
    close = np.flatnonzero((gaps <= radii * math.sqrt(_NEW_ROW)) | (near.k == 1))
    if len(close):
        around, order = among.around(among.locations[nearest[close]], own=True)
        close = close[order]
        shares = gaps[close] / around.map(first, 3)[:, 2]
        if among.screen.measure == "squared_euclidean":
            shares = np.sqrt(shares)
        weights[close] = np.interp(shares, [_SAME_ROW, _NEW_ROW], [1, 0])
    return nearest, weights


def column_gaps(near: Neighbourhoods) -> tuple[Floats, Floats]:
    """Each column's part in the distances to N(p), and the mean of N(p): both (queries, d)."""
    among, d = near.among, near.rows.shape[1]

    def gaps(piece: Piece, span: slice) -> Floats:
        return _column_gaps(
            *piece, among.counts, among.locations, near.rows[span], among.screen.power
        )

    both = near.map(gaps, 2, d)
    return both[:, 0], both[:, 1]


def _neighbourhood_mean(
    near: Neighbourhoods, trained_values: Floats, at_least_distance: bool = False
) -> Floats:
    """Means over N(p). The columns of `trained_values` belong to the last few values up to k."""
    values, how_many = read_only(trained_values), trained_values.shape[1]
    first_rank = near.k - how_many + near.own

    def means(piece: Piece, _: slice) -> Floats:
        return _means(*piece, near.among.counts, values, first_rank, at_least_distance)

    return near.map(means, how_many)


@kernel
def _means(
    starts: Ints,
    locations: Ints,
    distances: Floats,
    counts: Ints,
    values: Floats,
    first_rank: int,
    at_least_distance: bool,
) -> Floats:
    how_many = values.shape[1]
    means, weights = np.empty((len(starts) - 1, how_many)), np.empty(len(locations))
    for at in range(len(locations)):
        weights[at] = counts[np.uint64(locations[at])] - (distances[at] == 0)
    for query in range(len(means)):
        start, stop = starts[query], starts[query + 1]
        end, rows = start, 0.0
        for column in range(how_many):
            radius = distances[start + first_rank + column]
            while end < stop and distances[end] <= radius:
                rows += weights[end]
                end += 1
            total = 0.0
            for at in range(np.uint64(start), np.uint64(end)):
                value = values[np.uint64(locations[at]), column]
                total += weights[at] * (max(value, distances[at]) if at_least_distance else value)
            means[query, column] = total / rows
    return means


@kernel
def _greatest_products(left: Floats, right: Floats) -> Floats:
    greatest = np.zeros(len(left))
    for row in range(len(left)):
        for column in range(left.shape[1]):
            greatest[row] = np.maximum(greatest[row], left[row, column] * right[row, column])
    return greatest


@kernel
def _knn(
    starts: Ints, locations: Ints, distances: Floats, counts: Ints, k: int, kth_only: bool
) -> Floats:
    scores = np.zeros(len(starts) - 1)
    for query in range(len(scores)):
        wanted = k
        for at in range(starts[query], starts[query + 1]):
            rows = min(wanted, counts[locations[at]] - (distances[at] == 0))
            scores[query] = distances[at] if kth_only else scores[query] + rows / k * distances[at]
            wanted -= rows
            if not wanted:
                break
    return scores


@kernel
def _root_mean_square(starts: Ints, locations: Ints, distances: Floats, counts: Ints) -> Floats:
    result = np.empty(len(starts) - 1)
    for query in range(len(result)):
        radius = distances[starts[query + 1] - 1]  # as the unit, it keeps the squares in range
        total = rows = 0.0
        for at in range(starts[query], starts[query + 1]):
            weight = counts[locations[at]] - (distances[at] == 0)
            total += weight * (distances[at] / radius) ** 2
            rows += weight
        result[query] = radius * math.sqrt(total / rows)
    return result


@kernel
def _add_one_sided(
    starts: Ints,
    locations: Ints,
    distances: Floats,
    radii: Floats,
    totals: Floats,
    sums: Floats,
) -> None:
    """Add each query's totals to those of its neighbours that do not count it as one."""
    for query in range(len(totals)):
        for at in range(starts[query], starts[query + 1]):
            if distances[at] > radii[locations[at]] * TIED:
                sums[locations[at], 0] += totals[query, 0]
                sums[locations[at], 1] += totals[query, 1]


@kernel
def _column_gaps(
    starts: Ints,
    locations: Ints,
    distances: Floats,
    counts: Ints,
    trained: Floats,
    rows: Floats,
    power: int,
) -> Floats:
    both = np.zeros((len(rows), 2, rows.shape[1]))
    for query in range(len(rows)):
        row, terms, usual = rows[query], both[query, 0], both[query, 1]
        size = unit = 0.0
        for at in range(starts[query], starts[query + 1]):
            size += counts[locations[at]] - (distances[at] == 0)
            for column in range(len(row)):
                unit = max(unit, abs(trained[locations[at], column] - row[column]))
        for at in range(starts[query], starts[query + 1]):
            share = (counts[locations[at]] - (distances[at] == 0)) / size
            for column in range(len(row)):
                gap = trained[locations[at], column] - row[column]
                terms[column] += share * (abs(gap / unit) if power == 1 else (gap / unit) ** 2)
                usual[column] += share * gap
        for column in range(len(row)):
            usual[column] += row[column]
    return both
