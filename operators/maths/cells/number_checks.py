"""The checks of a number: how far it lies from what was expected."""

from typing import Annotated, Self

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Shape
from oddflow.operators.maths.cells.checks import Check
from oddflow.operators.maths.cells.columns import Bins, Cells
from oddflow.operators.maths.cells.groups import LEAST_ROWS, By, Groups, grouped, nameless, norms
from oddflow.operators.maths.cells.relations import Relation
from oddflow.operators.maths.cells.tails import Tail
from oddflow.operators.maths.floats import SMALLEST

_LEAST_SCALE = 0.5  # of a tail, in spreads


class Near(Check, kind="detect_outlier_cells.near"):
    """A number is held to its peers' median, or to what a relation predicts, in their spread.

    With a relation and no `by`, the peers are the rows with a like prediction.
    """

    relation: Relation | None
    by: By
    predictions: Bins | None
    centres: Annotated[Floats, Shape("groups")]
    spreads: Annotated[Floats, Shape("groups", least=SMALLEST)]
    sizes: Annotated[Ints, Shape("groups", least=0)]
    """0 for a group that is too small to judge by."""
    tail: Tail

    @classmethod
    def of(cls, cells: Cells, column: int, by: By = (), relation: Relation | None = None) -> Self:
        scale, even = cells.forms[column].scale, cells.even(column)
        assert scale is not None
        predicted = relation.predicted(cells, column) if relation else np.zeros(cells.rows)
        bins = Bins.of(predicted[np.isfinite(predicted)]) if relation and not by else None
        groups = peers(cells, by, bins, predicted)
        centres, spreads, sizes = norms(even - predicted, groups)
        # Rounding to the column's grid is a miss that any row may have.
        steps = scale.steps(norms(even, groups)[0] if relation else centres)
        spreads = np.hypot(spreads, steps)
        sizes[nameless(cells.forms, by)] = 0
        sizes[sizes < min(LEAST_ROWS, sizes.max())] = 0
        misses = (even - predicted - centres[groups.places]) / spreads[groups.places]
        judged = ~np.isnan(misses) & (sizes[groups.places] > 0)
        return cls(
            column=column,
            relation=relation,
            by=by,
            predictions=bins,
            centres=centres,
            spreads=spreads,
            sizes=sizes,
            tail=Tail.of(misses[judged], _LEAST_SCALE),
        )

    @property
    def has_peers(self) -> bool:
        return bool(self.by or self.relation)

    def odds(self, cells: Cells) -> Floats:
        centres, places = self._norms(cells)
        return self.tail.odds((cells.even(self.column) - centres) / self.spreads.take(places))

    def expected(self, cells: Cells) -> Floats:
        scale = cells.forms[self.column].scale
        assert scale is not None
        return scale.backward(np.broadcast_to(self._norms(cells)[0], cells.rows))

    def _norms(self, cells: Cells) -> tuple[Floats, Ints]:
        """Each row's expected place on the even scale, or NaN, and its group."""
        if not self.relation and not self.by:
            return self.centres, np.zeros(1, np.int64)
        predicted = self.relation.predicted(cells, self.column) if self.relation else np.zeros(1)
        places = peers(cells, self.by, self.predictions, predicted).places
        return predicted + np.where(self.sizes, self.centres, np.nan).take(places), places


def peers(cells: Cells, by: By, bins: Bins | None, predicted: Floats) -> Groups:
    return Groups(bins.codes(predicted), len(bins.lows) + 2) if bins else grouped(cells, by)
