from typing import Annotated

import numpy as np

from oddflow.plugin import (
    Context,
    Detector,
    Field,
    Floats,
    PointModel,
    Points,
    Rows,
    Shape,
    usual_values,
)


class FencesModel(PointModel, kind="detect_outlier_fences"):
    low: Annotated[Floats, Shape("d")]
    high: Annotated[Floats, Shape("d")]

    def score_points(self, points: Points) -> Floats:
        low, high = self.low[:, None], self.high[:, None]
        width = np.where(high > low, high - low, 1e-9)
        return points.map_rows(lambda x: (np.maximum(low - x, x - high) / width).max(axis=0))


class DetectOutlierFences(Detector, key="detect_outlier_fences", title="Detect Outlier (Fences)"):
    """Score each row by how far its worst value lies outside Tukey's fences."""

    reach: Annotated[float, Field(gt=0)] = 1.5
    """How far the fences stand from the quartiles, in interquartile ranges."""

    def fit(self, ctx: Context, rows: Rows) -> FencesModel:
        lower, upper = np.quantile(rows.points.matrix(), [0.25, 0.75], axis=1)
        margin = self.reach * (upper - lower)
        return FencesModel(
            basis=rows.basis,
            usual=usual_values(rows.points),
            low=lower - margin,
            high=upper + margin,
        )
