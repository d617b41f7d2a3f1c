"""How a model of format 1 judges a number against the rows of its own category.

Values are standardised against the whole table, with NaN for a gap. A row's group is its
category's place among those that are large enough, commonest first. Other rows are strays, and
share the place after the last.
"""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.statistics.combining import total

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
