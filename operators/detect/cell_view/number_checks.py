"""The checks of a number: how far it lies from what was expected."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Shape
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import Bins, Cells
from oddflow.operators.detect.cell_view.groups import (
    LEAST_ROWS,
    By,
    Groups,
    grouped,
    levels,
    nameless,
    norms,
    ranged_axes,
    with_next_ranges,
)
from oddflow.operators.detect.cell_view.relations import Relation
from oddflow.operators.detect.cell_view.tails import Tail
from oddflow.operators.maths.floats import SMALLEST

_DOUBT = 2
_LEAST_SCALE = 0.5  # of a tail, in spreads


class Near(Check, kind="detect_outlier_cells.near"):
    """A number is held to its peers' median, or to what a relation predicts, in their spread.

    With a relation and no `by`, the peers are the rows with a like prediction.
    """

    relation: Relation | None
    by: By
    predictions: Bins | None
    centres: Annotated[Floats, Shape(3, "groups")]
    """Each group's median, then the lowest and the highest among it and the ranges beside it."""
    spreads: Annotated[Floats, Shape("groups", least=SMALLEST)]
    sizes: Annotated[Ints, Shape("groups", least=0)]
    """0 for a group that is too small to judge by."""
    tail: Tail

    @classmethod
    def of(cls, cells: Cells, column: int, by: By = (), relation: Relation | None = None) -> Self:
        scale = cells.forms[column].scale
        even = cells.even(column) if relation else cells.sizes(column)
        assert scale is not None
        predicted = relation.predicted(cells, column) if relation else np.zeros(cells.rows)
        bins = Bins.of(predicted[np.isfinite(predicted)]) if relation and not by else None
        groups = peers(cells, by, bins, predicted)
        centres, spreads, sizes = norms(even - predicted, groups)
        # Rounding to the column's grid is a miss that any row may have.
        steps = scale.steps(norms(even, groups)[0] if relation else centres)
        spreads = np.hypot(spreads, steps)
        if by and not relation:  # A few rows may all be alike by chance.
            spreads = np.hypot(spreads, _DOUBT / np.maximum(sizes, 1))
        sizes[nameless(cells.forms, by)] = 0
        sizes[sizes < min(LEAST_ROWS, sizes.max())] = 0
        known = np.where(sizes, centres, np.nan).reshape(levels(cells.forms, by) or -1)
        axes = ranged_axes(cells.forms, by)
        ends = (with_next_ranges(known, axes, join).ravel() for join in (np.fmin, np.fmax))
        centres = np.nan_to_num([centres, *ends])
        residuals = even - predicted
        misses = (residuals - residuals.clip(*centres[1:, groups.places])) / spreads[groups.places]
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
    def family(self) -> Family:
        return Family.PEERS if self.by or self.relation else Family.SIZE

    def odds(self, cells: Cells) -> Floats:
        predicted, places = self._placed(cells)
        residuals = (cells.even if self.relation else cells.sizes)(self.column) - predicted
        lows, highs, spreads = self._norms
        nearest = lows.take(places)
        if self.by and ranged_axes(cells.forms, self.by):
            nearest = np.maximum(nearest, np.minimum(residuals, highs.take(places)))
        return self.tail.odds((residuals - nearest) / spreads.take(places))

    def expected(self, cells: Cells) -> Floats:
        scale, (predicted, places) = cells.forms[self.column].scale, self._placed(cells)
        assert scale is not None
        even = predicted + np.where(self.sizes, self.centres[0], np.nan).take(places)
        return scale.backward(np.broadcast_to(even, cells.rows))

    @cached_property
    def _norms(self) -> Floats:
        """The lowest and the highest centre, and the spread; NaN for a group that is too small."""
        return np.where(self.sizes, [*self.centres[1:], self.spreads], np.nan)

    def _placed(self, cells: Cells) -> tuple[Floats, Ints]:
        """What the relation predicts on the even scale, and each row's group."""
        if not self.relation and not self.by:
            return np.zeros(1), np.zeros(1, np.int64)
        predicted = self.relation.predicted(cells, self.column) if self.relation else np.zeros(1)
        return predicted, peers(cells, self.by, self.predictions, predicted).places


def peers(cells: Cells, by: By, bins: Bins | None, predicted: Floats) -> Groups:
    return Groups(bins.codes(predicted), len(bins.lows) + 2) if bins else grouped(cells, by)
