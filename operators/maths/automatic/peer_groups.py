"""Judging a number against the rows of its own category, where the category explains it.

Values are standardised against the whole table, with NaN for a gap. A row's group is its
category's place among those that are large enough, commonest first. Other rows are strays, and
share the place after the last.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.floats import FLAT
from oddflow.operators.maths.statistics.combining import total

LEAST_ROWS = 8
"""A category with fewer is too small to be a group."""

_TELLING_SHARE = 0.15
_LEAST_SHARE = 0.01
_FURTHEST_COMPARED = 3
_CLIPPED_SHARE = 0.01
_CLIPPED_VALUES = 2
_STAND_INS = 32


class PeerGroups(NamedTuple):
    """The centres and spreads of some columns within each group of the column `by`."""

    by: int
    columns: Ints
    centres: Floats
    """(columns, groups + 1). The last is the whole table's."""
    spreads: Floats

    def norms(self, block: Floats, places: Floats) -> tuple[Floats, Floats]:
        """The centres and spreads that each row of a (columns, rows) block is held to.

        A stray is held to the whole table, or to a common group if it is likelier there.
        """
        whole = self.centres.shape[1] - 1
        groups = grouped(places, whole)
        if len(strays := np.flatnonzero(groups == whole)):
            stand_ins = np.append(whole, np.arange(min(whole, _STAND_INS)))
            values = block[np.ix_(self.columns, strays)]
            groups[strays] = stand_ins[np.argmin([self._misfit(values, g) for g in stand_ins], 0)]
        return self.centres[:, groups], self.spreads[:, groups]

    def _misfit(self, values: Floats, group: int) -> Floats:
        """−log of the Gaussian density of the values that are there."""
        centre, spread = self.centres[:, [group]], self.spreads[:, [group]]
        with np.errstate(over="ignore"):
            return total(np.nan_to_num(((values - centre) / spread) ** 2 / 2 + np.log(spread)))


def grouped(places: Floats, groups: int) -> Ints:
    """From places among all of a column's categories, with −1 or NaN for none."""
    return np.where((places >= 0) & (places < groups), places, groups).astype(np.int64)


def best_groupings(block: Floats, groupings: Mapping[int, Ints]) -> Ints:
    """For each column of the block, the key of the grouping that explains it best, or −1.

    A grouping takes part only if it explains at least 15% of some column.
    """
    shares = [np.full(len(block), _LEAST_SHARE)]
    for groups in groupings.values():
        explained = np.array(parallel.each(partial(explained_share, groups=groups), block))
        shares.append(explained * (explained >= _TELLING_SHARE).any())
    best: Ints = np.array([-1, *groupings])[np.argmax(shares, axis=0)]
    return best


def explained_share(values: Floats, groups: Ints) -> float:
    """1 − (1 − η²)(n + 2k)/(n − k): the share of variance between k groups, well beyond chance.

    η² is that of the values or of their sizes, whichever is more, since groups may differ in
    spread alone. Far values are pulled in, so that a few errors do not decide.
    """
    known = ~np.isnan(values)
    values, groups = values[known].clip(-_FURTHEST_COMPARED, _FURTHEST_COMPARED), groups[known]
    sizes = np.bincount(groups)
    n, k = len(values), np.count_nonzero(sizes)
    if n == k:
        return 0

    def unexplained(x: Floats) -> float:
        means = np.bincount(groups, x) / np.maximum(sizes, 1)
        return float(np.var(x - means[groups]) / np.var(x)) if np.std(x) > FLAT else 1

    return 1 - min(unexplained(values), unexplained(np.abs(values))) * (n + 2 * k) / (n - k)


def group_norms(values: Floats, groups: Ints, count: int) -> Floats:
    """(2, count + 1): each group's centre and spread, then the whole table's, which are 0 and 1.

    A group of n equal values gets the spread it would have if one of them were as far off as is
    usual within groups. Spreads are widened by 1 + 8/n, since a small group's is uncertain.
    """
    known = ~np.isnan(values) & (groups < count)
    values, groups = values[known], groups[known]
    sizes = np.bincount(groups, minlength=count)
    members = np.split(values[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    filled = np.flatnonzero(sizes >= LEAST_ROWS // 2)
    norms = np.repeat([[0.0], [1.0]], count + 1, axis=1)
    if len(filled):
        n = sizes[filled]
        centres, spreads = np.transpose([_centre_and_spread(members[at]) for at in filled])
        usual = max(np.average(spreads, weights=n), FLAT)
        spreads = np.where(spreads > 0, spreads, usual / np.sqrt(n))
        norms[:, filled] = centres, spreads * (1 + LEAST_ROWS / n)
    return norms


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and the deviation from it once the furthest 1% and two more are pulled in."""
    parallel.checkpoint()
    centre = np.sort(values)[len(values) // 2]
    sizes = np.sort(np.abs(values[values != centre] - centre))
    if not len(sizes):
        return centre, 0
    last = len(sizes) - 1
    limit = sizes[max(int((1 - _CLIPPED_SHARE) * last) - _CLIPPED_VALUES, last // 2)]
    return centre, np.sqrt(np.sum(np.minimum(sizes, limit) ** 2) / len(values))
