"""Detect Outlier (LOCI)."""

from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit, TrainingRows
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.parameters import Count
from oddflow.engine.table import Table
from oddflow.operators.maths.clusters.centres import Measure
from oddflow.operators.maths.neighbours.locations import distinct_rows
from oddflow.operators.maths.neighbours.loci import MOST_LOCATIONS, MOST_ROWS, loci


class DetectOutlierLoci(Detector, key="detect_outlier_loci", title="Detect Outlier (LOCI)"):
    """Score each row by how few neighbours it has, at whichever radius shows that best.

    The Local Correlation Integral needs no k. Its score is in standard deviations, and above 3
    is an outlier. It takes at most 2,500 distinct rows and gives no model.
    """

    measures_distance: ClassVar[bool] = True

    measure: Measure = "euclidean"
    """How the distance between two rows is measured."""
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The radius within which neighbours are counted, as a share of the radius compared over."""
    n_min: Annotated[Count, Field(title="n min")] = 20
    """The fewest rows that a row is compared with, itself included."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with a score for each row; higher is odder."]

    def run(self, ctx: Context, exa: TrainingRows, **inputs: Any) -> Out:  # type: ignore[override]
        return self.Out(self.detect(ctx, exa)[0])

    def fit(self, ctx: Context, rows: Rows) -> Fit:
        (locations, counts, _), location = distinct_rows(rows.points)
        if len(locations) > MOST_LOCATIONS or rows.points.n > MOST_ROWS:
            raise OddflowError(
                f"LOCI takes at most {MOST_LOCATIONS:,} distinct rows ({MOST_ROWS:,} in all), as "
                f"its time grows with their cube, and this table has {len(locations):,} "
                f"({rows.points.n:,} in all). Use Detect Outlier (LOF), `detect_outlier_lof`, "
                "or add Sample."
            )
        if len(locations) == 1:
            ctx.notice("all rows are equal, so each scores 1.")
            scores = np.ones(1)
        else:
            if rows.points.n < self.n_min:
                ctx.warn(
                    f"`n_min` is {self.n_min:,} but the table has only "
                    f"{counted(rows.points.n, 'row')}, so every score is 0. Lower `n_min`.",
                    parameter="n_min",
                )
            n_min = min(self.n_min, rows.points.n + 1)
            scores = loci(locations, counts, self.measure, self.alpha, n_min)
        return Fit(None, rows.spread(scores[location]))
