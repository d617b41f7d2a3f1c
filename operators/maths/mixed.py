"""Numbers, dates and categories as features of one scale, where 1 is an ordinary deviation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddflow.engine.points import Bools, Floats, Ints
from oddflow.operators.maths.spread import FLAT, deviation

_CLIPPED_SHARE = 0.01
_YEAR_DAYS = 365.25
_ORDINARY_DATES = 5  # deviations, of at least a year, either side of the median
_COMMON_SHARE = 0.02
_MOST_COMMON = 12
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
    rarer (count c) than the usual row's value (count u). The result is 3·min(1/√t − 4, √(u/c) − 1)
    or 0. Ids fail the first test, and one customer among many small ones fails the second.
    `counts` descend, and may leave out the rarest values among the `rows`.
    """
    if not len(counts):
        return np.zeros(1)
    commoner = np.append(0, np.cumsum(counts))[np.searchsorted(-counts, -counts)]
    novel = max(rows - counts[counts > 1].sum(), 1) / 2
    tails = np.append(rows - commoner, novel) / rows
    usual = np.sum(counts * (counts / rows))
    z = np.minimum(tails**-0.5 - 4, np.sqrt(usual / np.append(counts, 0.5)) - 1)
    rarity: Floats = _RARITY_WEIGHT * np.maximum(z, 0)
    return rarity


@dataclass(frozen=True)
class Features:
    """Each column gives one feature. After those, each common category gives a 0 or 1.

    The commonest needs none: it is where the others are all 0.
    """

    centre: Floats
    scale: Floats
    """0 for a column that had no values, and so is not used."""
    dates: Bools
    """Columns of days. Only a remote one is odd, or every new file would be."""
    categories: Mapping[int, tuple[Ints, int]]
    """By column, its values' counts and their total. It holds places in the counts, or −1."""

    @cached_property
    def sources(self) -> Ints:
        """The column behind each feature."""
        indicators = (np.full(len(codes), column) for column, codes in self._common.items())
        return np.concatenate([np.arange(len(self.centre)), *indicators])

    def of(self, block: Floats) -> Floats:
        """The (features, rows) of a (columns, rows) block, with NaN for gaps."""
        gaps = ~np.isfinite(block) | (self.scale == 0)[:, None]
        block = np.where(gaps, 0, block)
        scale = np.where(self.dates, np.maximum(self.scale, _YEAR_DAYS), self.scale)
        with np.errstate(all="ignore"):
            z = ((block - self.centre[:, None]) / scale[:, None]).clip(-_FURTHEST, _FURTHEST)
        z[self.dates] = np.maximum(np.abs(z[self.dates]) - _ORDINARY_DATES, 0)
        for column, rarity in self._rarities.items():
            z[column] = rarity[block[column].astype(np.int64)]
        features = np.vstack([z, *(block[at] == c[:, None] for at, c in self._common.items())])
        features[gaps[self.sources]] = np.nan
        return features

    def by_column(self, parts: Floats, expected: Floats) -> Floats:
        """(2, columns, rows): the features' parts summed, and the numbers that were expected."""
        summed = np.zeros((len(self.centre), parts.shape[1]))
        np.add.at(summed, self.sources, parts)
        # The median is plainer than an expectation near it, and truer than one that a wild value
        # in another column has dragged along.
        z = expected[: len(self.centre)]
        z = np.where((np.abs(z) > _NEAREST_EXPECTED) & (np.abs(z) < _FURTHEST_EXPECTED), z, 0)
        return np.array([summed, self.centre[:, None] + self.scale[:, None] * z])

    @cached_property
    def _rarities(self) -> dict[int, Floats]:
        return {column: rarities(*tally) for column, tally in self.categories.items()}

    @cached_property
    def _common(self) -> dict[int, Ints]:
        return {
            column: np.flatnonzero(counts[:_MOST_COMMON] > max(_COMMON_SHARE * rows, 1))[1:]
            for column, (counts, rows) in self.categories.items()
        }
