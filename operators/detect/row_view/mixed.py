"""Numbers, dates and categories as features of one scale, where 1 is an ordinary deviation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.detect.row_view.peer_groups import PeerGroups
from oddflow.operators.maths.floats import FLAT
from oddflow.operators.maths.statistics.spread import deviation

_CLIPPED_SHARE = 0.01
_YEAR_DAYS = 365.25
_ORDINARY_DATES = 5  # deviations, of at least a year, either side of the median
_COMMON_SHARE = 0.02
_MOST_COMMON = 12
_ORDINARY_SHARE = 0.95
_RARITY_WEIGHT = 3  # a one-off among 100 rows of four kinds then counts as 12 deviations
_NEAREST_EXPECTED = 0.5
_FURTHEST_EXPECTED = 3
_FURTHEST = 1e100  # can still be squared and summed


def centre_and_scale(column: Floats) -> tuple[float, float]:
    """The median, and the deviation once the furthest 1% of values are pulled in.

    A few gross errors then cannot hide the rest. Values at the median take no part in setting
    that limit, so a column that is nearly all zeros keeps its spread. With no values, (0, 0).
    """
    values = np.sort(column[np.isfinite(column)])
    if not len(values):
        return 0, 0
    centre = values[len(values) // 2]
    offsets = values / 2 - centre / 2  # Halves cannot overflow.
    sizes = np.abs(offsets[offsets != 0])
    if not len(sizes):
        return centre, FLAT
    rank = int((1 - _CLIPPED_SHARE) * (len(sizes) - 1))
    limit = np.partition(sizes, rank)[rank]
    return centre, 2 * deviation(offsets.clip(-limit, limit)) or FLAT


def rarities(counts: Ints, rows: int) -> Floats:
    """How odd each value of a category is, as a z-score; last, that of a value never seen.

    A value must be rare twice over: few rows have values as rare (share t), and it is much
    rarer (count c) than any of the values that make up 95% of the rows (least count u). Ids fail
    the first test, and one customer among many small ones fails the second. Past √n of the n rows,
    a value is a population of its own. The result is 3·min(1/√t − 4, √(u/c) − 1)/(1 + c²/n) or 0.
    `counts` descend, and may leave out the rarest values among the `rows`.
    """
    if not len(counts):
        return np.zeros(1)
    commoner = np.append(0, np.cumsum(counts))[np.searchsorted(-counts, -counts)]
    novel = max(rows - counts[counts > 1].sum(), 1) / 2
    tails = np.append(rows - commoner, novel) / rows
    ordinary = counts[commoner < _ORDINARY_SHARE * rows][-1]
    sizes = np.append(counts, 0.5)
    z = np.minimum(tails**-0.5 - 4, np.sqrt(ordinary / sizes) - 1)
    rarity: Floats = _RARITY_WEIGHT * np.maximum(z, 0) / (1 + sizes**2 / rows)
    return rarity


@dataclass(frozen=True)
class Features:
    """Each column gives one feature. After those, each common category gives a 0 or 1.

    The commonest needs none: it is where the others are all 0. Nor do peer groups, since each
    is as ordinary as the next.
    """

    centre: Floats
    scale: Floats
    """0 for a column that had no values, and so is not used."""
    dates: Bools
    """Columns of days. Only a remote one is odd, or every new file would be."""
    categories: Mapping[int, tuple[Ints, int]]
    """By column, its values' counts and their total. It holds places in the counts, or −1."""
    peers: tuple[PeerGroups, ...] = ()

    @cached_property
    def sources(self) -> Ints:
        """The column behind each feature."""
        indicators = (np.full(len(codes), column) for column, codes in self._common.items())
        return np.concatenate([np.arange(len(self.centre)), *indicators])

    def of(self, block: Floats) -> Floats:
        """The (features, rows) of a (columns, rows) block, with NaN for gaps."""
        z = self._standardised(block)
        gaps = np.isnan(z)
        for groups in self.peers:
            centres, spreads = groups.norms(z, block[groups.by])
            z[groups.columns] = _deviations(z[groups.columns], centres, spreads)
        z[self.dates] = np.maximum(np.abs(z[self.dates]) - _ORDINARY_DATES, 0)
        for column, rarity in self._rarities.items():
            z[column] = rarity[np.fmax(block[column], -1).astype(np.int64)]
        features = np.vstack([z, *(block[at] == c[:, None] for at, c in self._common.items())])
        if gaps.any():
            features[gaps[self.sources]] = np.nan
        return features

    def by_column(self, block: Floats, parts: Floats, expected: Floats) -> Floats:
        """(2, columns, rows): the features' parts summed, and the numbers that were expected."""
        summed = np.zeros_like(block)
        np.add.at(summed, self.sources, parts)
        # The median is plainer than an expectation near it, and truer than one that a wild value
        # in another column has dragged along.
        z = expected[: len(self.centre)]
        z = np.where((np.abs(z) > _NEAREST_EXPECTED) & (np.abs(z) < _FURTHEST_EXPECTED), z, 0)
        standardised = self._standardised(block)
        for groups in self.peers:
            centres, spreads = groups.norms(standardised, block[groups.by])
            z[groups.columns] = centres + spreads * z[groups.columns]
        return np.array([summed, self.centre[:, None] + self.scale[:, None] * z])

    def _standardised(self, block: Floats) -> Floats:
        """Against the whole table, with NaN for gaps."""
        scale = np.where(self.dates, np.maximum(self.scale, _YEAR_DAYS), self.scale)
        z = _deviations(block, self.centre[:, None], scale[:, None])
        z[~np.isfinite(block) | (self.scale[:, None] == 0)] = np.nan
        return z

    @cached_property
    def _rarities(self) -> dict[int, Floats]:
        return {column: rarities(*tally) for column, tally in self.categories.items()}

    @cached_property
    def _common(self) -> dict[int, Ints]:
        return {
            column: np.flatnonzero(counts[:_MOST_COMMON] > max(_COMMON_SHARE * rows, 1))[1:]
            for column, (counts, rows) in self.categories.items()
            if column not in {groups.by for groups in self.peers}
        }


def _deviations(values: Floats, centre: Floats, scale: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return ((values - centre) / scale).clip(-_FURTHEST, _FURTHEST)
