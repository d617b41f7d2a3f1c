"""Peers: the rows that share their codes in one or two other columns."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.engine.points import Floats, Ints
from oddflow.operators.detect.cell_view.columns import Cells, Form

LEAST_ROWS = 6
"""Fewer are too few to judge a number by."""

_MOST_GROUPS = 4096
_WINSORISED_SHARE = 0.95
_GROUP_PRICE = 3
_PRIOR_ROWS = 16

By = tuple[int, ...]


class Groups(NamedTuple):
    places: Ints
    """Each row's group."""
    number: int


def levels(forms: Sequence[Form], by: By) -> list[int]:
    return [forms[column].levels for column in by]


def grouped(cells: Cells, by: By, rows: slice = slice(None)) -> Groups:
    places = cells.codes(by[0])[rows] if by else np.zeros(cells.rows, np.int64)[rows]
    for column in by[1:]:
        places = places * cells.forms[column].levels + cells.codes(column)[rows]
    return Groups(places, prod(levels(cells.forms, by)))


def nameless(forms: Sequence[Form], by: By) -> Ints:
    """The groups of rare categories, whose rows have nothing in common."""
    codes = np.indices(levels(forms, by)).reshape(len(by), -1 if by else 1)
    others = np.array([forms[column].other for column in by])
    return np.flatnonzero((codes == others[:, None]).any(axis=0))


def ranged_axes(forms: Sequence[Form], by: By) -> tuple[int, ...]:
    """The places in `by` of the columns whose codes are ranges of numbers."""
    return tuple(axis for axis, column in enumerate(by) if not forms[column].categorical)


def with_next_ranges(table: NDArray[Any], axes: Sequence[int], join: np.ufunc) -> NDArray[Any]:
    """Each group's entry, joined with those of the ranges beside it. A row at the edge of its
    range may belong with the next."""
    joined = table.copy()
    for axis in axes:
        ranges = np.moveaxis(joined, axis, 0)[:-2]
        own = ranges.copy()
        join(ranges[1:], own[:-1], out=ranges[1:])
        join(ranges[:-1], own[1:], out=ranges[:-1])
    return joined


def best_groupings(
    cells: Cells, candidates: Sequence[int], gain: Callable[[Groups], float], most: int
) -> list[tuple[float, By]]:
    """The `most` single columns that gain most, and the best pair with the first if it gains
    more. Best first, and only those that gain anything."""

    def ranked(groupings: list[By]) -> list[tuple[float, By]]:
        # Rounded, so that of two columns that say the same, the first wins on any processor.
        gains = [(round(gain(grouped(cells, by)), 3), by) for by in groupings]
        return sorted((pair for pair in gains if pair[0] > 0), key=lambda pair: -pair[0])

    singles = ranked([(column,) for column in candidates])
    if not singles:
        return []
    least, first = singles[0]
    pairs = [(*first, column) for column in candidates if column not in first]
    better = ranked([by for by in pairs if prod(levels(cells.forms, by)) <= _MOST_GROUPS])[:1]
    return [*(pair for pair in better if pair[0] > least), *singles[:most]]


def gain_for_numbers(values: Floats) -> Callable[[Groups], float]:
    """The log-likelihood gained by giving each group its own mean and variance, less a price
    for each group. Far values are pulled in, so that a few errors do not decide."""
    known = np.flatnonzero(~np.isnan(values))
    x = values[known]
    x = x.clip(*np.quantile(x, [0.02, 0.98], method="nearest")) - np.median(x)
    squares, variance = x * x, x.var()
    rows = slice(None) if len(known) == len(values) else known

    def gain(groups: Groups) -> float:
        places = groups.places[rows]
        sizes = np.bincount(places)
        large = sizes >= LEAST_ROWS
        n, sums = sizes[large], np.bincount(places, x)[large]
        within = np.maximum(np.bincount(places, squares)[large] - sums**2 / n, 0)
        left = (within / variance + 2) / (n + 1) if variance else 1
        return float(-np.sum(n * np.log(left)) / 2 - _GROUP_PRICE * len(n) - 0.01 * len(x))

    return gain


def gain_for_codes(codes: Ints, number: int) -> Callable[[Groups], float]:
    """The log-likelihood gained by predicting each row's code from the others in its group."""
    chances = np.bincount(codes, minlength=number) / len(codes)

    def gain(groups: Groups) -> float:
        keys, counts = tallied(groups.places * number + codes, groups.number * number)
        others = np.bincount(groups.places)[keys // number] - 1
        chance = chances[keys % number]
        lift = (counts - 1 + chance) / (others + 1) / chance
        return float(counts @ np.log(lift)) - 0.01 * len(codes)

    return gain


def tallied(keys: Ints, number: int) -> tuple[Ints, Ints]:
    """The keys that occur, each below `number`, and how often."""
    if number > len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), counts[counts > 0]


def norms(values: Floats, groups: Groups) -> tuple[Floats, Floats, Ints]:
    """Each group's median, spread and size.

    The spread is the mean distance from the median, with the furthest 5% pulled in. It is
    drawn towards that of all groups, the more the smaller the group is.
    """
    known = ~np.isnan(values)
    values, places = values[known], groups.places[known]
    sizes = np.bincount(places, minlength=groups.number)

    def quantiles(x: Floats, share: float) -> Floats:
        order = np.argsort(x)
        order = order[np.argsort(places[order].astype(np.uint16), kind="stable")]
        ranks = np.cumsum(sizes) - sizes + (share * (sizes - 1)).astype(np.int64)
        found: Floats = x[order[ranks.clip(max=len(x) - 1)]]
        return found

    centres = quantiles(values, 0.5)
    distances = np.abs(values - centres[places])
    pulled_in = np.minimum(distances, quantiles(distances, _WINSORISED_SHARE)[places])
    sums = np.bincount(places, pulled_in, groups.number)
    large = sizes >= LEAST_ROWS
    usual = sums[large].sum() / max(sizes[large].sum(), 1)
    return centres, (sums + _PRIOR_ROWS * usual) / np.maximum(sizes + _PRIOR_ROWS - 1, 1), sizes
