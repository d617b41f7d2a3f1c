"""Detect Outlier (Isolation Forest)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.explanation import Reasons
from oddflow.engine.features import usual_values
from oddflow.engine.model import PointModel
from oddflow.engine.parameters import Seed
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.boundaries.forest import (
    LEAVES,
    Forest,
    grow_forest,
    isolating_columns,
    isolation_scores,
)


class IsolationForestModel(PointModel, kind="detect_outlier_isolation_forest"):
    """A row for each tree, laid out as `Forest` describes."""

    columns: Annotated[Ints, Shape("trees", LEAVES, below="d")]
    thresholds: Annotated[Floats, Shape("trees", LEAVES, finite=False)]
    paths: Annotated[Floats, Shape("trees", LEAVES, least=0)]
    sizes: Annotated[Floats, Shape("trees", LEAVES, least=0)]

    @model_validator(mode="after")
    def _check_trees(self) -> Self:
        if not self.paths.size or np.isnan(self.thresholds).any():
            raise ValueError("the forest has no trees, or a split without a threshold")
        return self

    @property
    def forest(self) -> Forest:
        return Forest(self.columns, self.thresholds, self.paths, self.sizes)

    def score_points(self, points: Points) -> Floats:
        return isolation_scores(points, self.forest)

    def reasons(self, points: Points) -> Reasons:
        usual = np.repeat(self.usual[:, None], points.n, axis=1)
        return Reasons(isolating_columns(points, self.forest, self.usual), usual)


class DetectOutlierIsolationForest(
    Detector, key="detect_outlier_isolation_forest", title="Detect Outlier (Isolation Forest)"
):
    """Score each row by how few random splits it takes to isolate it.

    Scores lie between 0 and 1, and usual rows get about 0.5 or less. The scale of the columns
    does not matter, and the time grows in step with the rows.
    """

    number_of_trees: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Each is grown on 256 random rows. More trees give steadier scores."""
    seed: Seed | None = None
    """Replaces the process's seed for this step."""

    def fit(self, ctx: Context, rows: Rows) -> IsolationForestModel:
        forest = grow_forest(rows.points, self.number_of_trees, np.random.default_rng(ctx.seed))
        usual = usual_values(rows.points)
        return IsolationForestModel(basis=rows.basis, usual=usual, **forest._asdict())
