"""Explain Outliers."""

from typing import Annotated, ClassVar, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Role, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import redefined
from oddflow.operators.scoring.bare_threshold import refuse_bare_threshold
from oddflow.operators.scoring.reasons import reason_columns
from oddflow.operators.scoring.scores import oddest_rows, planned_scores, scored_by

_REASONS = 3
_LEADING_ROLES: tuple[Role, ...] = ("id", "score", "outlier")


class _TopRows(NamedTuple):
    table: Table
    rows: int
    """How many they are the top of."""


class ExplainOutliers(Operator, key="explain_outliers", family="evaluate"):
    """List the oddest rows, worst first and in original units, with the reasons for each.

    `row` is the row's number in the input, from 1. `reason_1` to `reason_3` name the columns that
    drive its score. Beside each stand the row's value, the value that the detector would have
    found usual, and the column's share of the score. `why` says the same in words. The reasons
    come from the detector's own mathematics, so a broken correlation is caught though each value
    alone looks ordinary.
    """

    applies_model: ClassVar[bool] = True

    top: Count = 20
    """How many rows to list."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The top rows with their reasons."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec) -> Specs:
        refuse_bare_threshold(mod)
        exa = planned_scores(mod, exa)
        # Which columns the prepared ones stand for is known only in the run.
        leading = (column for role in _LEADING_ROLES for column in exa.with_role(role))
        return {"exa": Schema(tuple(c for c in leading if not c.derived), complete=False)}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The scored rows, or new rows to score first."],
        mod: Annotated[AnomalyModel, "The detector that scores them."],
    ) -> Out:
        scored = scored_by(mod, exa, ctx)
        rows = oddest_rows(scored, self.top)
        reasons = reason_columns(scored, rows, _REASONS)
        top = scored.take(rows).in_original_units()
        added = [
            column.alias(top.free_name(column.name, ctx))
            for column in (pl.Series("row", rows + 1), *reasons)
        ]
        number, *names = (column.name for column in added)
        leading = [column.name for role in _LEADING_ROLES for column in top.schema.with_role(role)]
        order = list(dict.fromkeys([number, *leading, *names, *top.columns]))
        top = top.with_columns(added).with_roles(dict.fromkeys([number, *names], "ignore"))
        return self.Out(top.select(order))

    # In a stream, each batch's top rows compete with the best so far.

    def part(self, ctx: Context, exa: Table, mod: AnomalyModel) -> _TopRows:
        return _TopRows(_compacted(self.run(ctx, exa, mod).exa), len(exa))

    def merged(self, earlier: _TopRows, later: _TopRows) -> _TopRows:
        number = later.table[later.table.columns[0]] + earlier.rows
        both = earlier.table.append(redefined(later.table, number))
        top = both.take(oddest_rows(both, self.top))
        return _TopRows(_compacted(top), earlier.rows + later.rows)

    def whole(self, ctx: Context, summary: _TopRows, mod: AnomalyModel) -> Out:
        return self.Out(summary.table)


def _compacted(top: Table) -> Table:
    return top.with_origin(top.origin and top.origin.compacted())
