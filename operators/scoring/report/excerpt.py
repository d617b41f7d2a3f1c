"""As much of a stream of scored rows as a report needs, in flat memory."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.context import silent
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Ints
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey
from oddflow.operators.scoring.findings import MOST_ROWS
from oddflow.operators.scoring.scores import oddest_rows, read_flags, read_scores

MOST_WHOLE_ROWS = 100_000
_DIGITS = 4


@dataclass(frozen=True)
class Excerpt:
    """Every row of a short stream, and of a long one the oddest. Those of batches add up."""

    tables: tuple[Table, ...]
    places: Ints
    """Where their rows stood among all."""
    rows: int
    survey: Survey | None
    model: AnomalyModel | None
    left_out: pl.DataFrame | None = None
    """How many other `rows` had about each `score`, and whether they were `flagged`."""

    @classmethod
    def of(cls, scored: Table) -> Self:
        model = scored.origin.model if scored.origin else None
        return cls((scored,), np.arange(len(scored)), len(scored), Survey.behind(scored), model)

    def then(self, later: "Excerpt") -> "Excerpt":
        parts = [part for part in (self.left_out, later.left_out) if part is not None]
        return Excerpt(
            (*self.tables, *later.tables),
            np.append(self.places, later.places + self.rows),
            self.rows + later.rows,
            self.survey.then(later.survey) if self.survey and later.survey else None,
            self.model,
            pl.concat(parts) if parts else None,
        )

    def shortened(self, sums_outliers: bool = False) -> "Excerpt":
        """Metrics need every labelled row, and a model that looks back every neighbour. Sums of
        amounts and counts of broken rules need every outlier."""
        needs_all = self.tables[0].schema.with_role("label") or not (
            self.model and self.model.row_wise
        )
        if self.rows <= MOST_WHOLE_ROWS or needs_all:
            return self
        first, *others = (table.without_model() for table in self.tables)
        table = first.append(*others) if others else first
        kept = np.sort(oddest_rows(table, MOST_ROWS))
        scores, flags = read_scores(table), read_flags(table)
        if flags is not None and (sums_outliers or (self.model and self.model.rule_names)):
            kept = np.union1d(kept, np.flatnonzero(flags))
        rest = pl.DataFrame({"score": scores, "flagged": False if flags is None else flags})
        rest = rest.with_columns(rows=pl.Series(np.ones(len(table), np.int64)).scatter(kept, 0))
        rest = rest if self.left_out is None else pl.concat([rest, self.left_out])
        left_out = (
            rest.filter(pl.col("rows") > 0, pl.col("score").is_not_nan())
            .group_by(pl.col("score").round_sig_figs(_DIGITS).alias("about"), "flagged")
            .agg(pl.col("score").min(), pl.col("rows").sum())
            .select(rest.columns)
        )
        table = table.take(kept)
        table = table.with_origin(table.origin and table.origin.compacted())
        return replace(self, tables=(table,), places=self.places[kept], left_out=left_out)

    def table(self) -> Table:
        """The rows that were kept, which know their reasons."""
        first, *others = self.tables
        table = first.append(*others) if others else first
        if self.left_out is None or self.model is None:
            return table
        return table.with_origin(BoundScorer(self.model, table.schema)(table, silent()).origin)
