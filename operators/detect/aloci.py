"""Detect Outlier (aLOCI)."""

from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit, TrainingRows
from oddflow.engine.parameters import Count, Seed
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.neighbours.aloci import aloci


class DetectOutlierAloci(Detector, key="detect_outlier_aloci", title="Detect Outlier (aLOCI)"):
    """Estimate LOCI by counting rows in the cells of random grids, which suits long tables.

    It suits a few columns: with many, nearly every row is alone in its cell and the scores are 0.
    The estimate is rough, so another seed gives a somewhat different ranking. It gives no model.
    """

    measures_distance: ClassVar[bool] = True

    level_difference: Annotated[Count, Field(le=30)] = 4
    """A row's own cell is compared with those around it, in a cell this many halvings larger."""
    tree_depth: Annotated[Count, Field(le=30)] = 10
    """How many times the cells are halved in all."""
    number_of_grids: Annotated[Count, Field(le=1000)] = 20
    """More grids give each row a better centred cell, and take longer."""
    n_min: Annotated[Count, Field(title="n min")] = 20
    """The fewest rows that a row is compared with."""
    seed: Seed | None = None
    """Shifts the grids. By default, the process's seed."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with a score for each row; higher is odder."]

    def plan(self, ctx: Context, exa: Schema, *_: Any, **inputs: Any) -> Specs:
        if self.tree_depth < self.level_difference:
            ctx.error("`tree_depth` must be at least `level_difference`.", parameter="tree_depth")
        return super().plan(ctx, exa)

    def run(self, ctx: Context, exa: TrainingRows, **inputs: Any) -> Out:  # type: ignore[override]
        return self.Out(self.detect(ctx, exa)[0])

    def fit(self, ctx: Context, rows: Rows) -> Fit:
        levels, rng = (self.tree_depth, self.level_difference), np.random.default_rng(ctx.seed)
        scores = aloci(rows.points, *levels, self.number_of_grids, self.n_min, rng)
        if not scores.any():
            ctx.warn(
                "every score is 0, as no cell has enough rows to compare with. Use fewer columns, "
                "a lower `level_difference` or `n_min`, or Detect Outlier (LOF)."
            )
        return Fit(None, rows.spread(scores))
