"""Detect Outlier (Cells)."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit
from oddflow.engine.explanation import Explanation
from oddflow.engine.parameters import Seed
from oddflow.engine.points import Floats
from oddflow.engine.schema import Kind
from oddflow.engine.table import Table
from oddflow.operators.detect.categories import MixedModel
from oddflow.operators.detect.cell_view.judge import CellJudge, Training
from oddflow.operators.detect.cell_view.view import CellView


class CellsModel(MixedModel, kind="detect_outlier_cells"):
    """The checks that each column's cells are held to."""

    cells: CellView

    @cached_property
    def judge(self) -> CellJudge:
        return CellJudge(self, self.cells)

    def score(self, table: Table, ctx: Context) -> Floats:
        return np.log10(self.judge.measures(self.judge.read(table, ctx)).odds)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        reading = self.judge.read(table, ctx)
        return self.judge.explanation(reading, self.judge.verdicts(reading))

    def automatic_threshold(self, scores: Floats) -> float:
        return self.cells.threshold


class DetectOutlierCells(Detector, key="detect_outlier_cells", title="Detect Outlier (Cells)"):
    """Find wrong cells, by holding each against what the rest of its row predicts.

    It takes numbers, text, dates and blanks as they come. It finds a slipped decimal point, a
    total that is not quantity × price, a city in the wrong country, a misspelling, a stray blank
    and dates out of order, and each reason names the rows that the cell was compared with. A score
    of 2 means that about one row in 100 is as odd, 3 one in 1,000, and so on.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("text", "date")

    seed: Seed | None = None
    """Replaces the process's seed for this step."""

    def fit(self, ctx: Context, rows: Rows) -> Fit:
        training = Training(rows)
        model = CellsModel(
            basis=rows.basis,
            categories=training.categories,
            usual=training.medians,
            cells=training.cell_view(np.random.default_rng(ctx.seed)),
        )
        model.judge.notice_gaps(training.reading, ctx)
        return Fit(model, np.log10(model.judge.measures(training.reading).odds))
