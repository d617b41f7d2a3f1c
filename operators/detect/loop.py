"""Detect Outlier (LoOP)."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats
from oddflow.operators.detect.neighbour_family import Lengths, NeighbourDetector, NeighbourModel
from oddflow.operators.maths.neighbours.scores import (
    factor_spread,
    outlier_probability,
    relative_to_neighbours,
    standard_distance,
)
from oddflow.operators.maths.neighbours.search import Neighbourhoods


class LoopModel(NeighbourModel, kind="detect_outlier_loop"):
    standard_distances: Lengths
    spread: Annotated[float, Field(gt=0)]
    """The normalization factor times the root mean square of the training rows' factors."""

    def score_new(self, near: Neighbourhoods) -> Floats:
        ratios = relative_to_neighbours(near, standard_distance(near), self.standard_distances)
        return outlier_probability(ratios - 1, self.spread)


class DetectOutlierLoop(
    NeighbourDetector, key="detect_outlier_loop", title="Detect Outlier (LoOP)"
):
    """Score each row from 0 to 1 by how much sparser its surroundings are than its neighbours'.

    The Local Outlier Probability is like LOF, on a scale that is the same for every table.
    """

    model: ClassVar[type[NeighbourModel]] = LoopModel
    ceiling: ClassVar[float | None] = 1.0

    k: Annotated[Count, Field(title="k")] = 10
    """The size of a neighbourhood, in distinct rows."""
    normalization_factor: Annotated[float, Field(ge=1, le=3)] = 3.0
    """λ, in standard deviations. A higher value lowers the scores and keeps their order."""

    @property
    def neighbours(self) -> int:
        return self.k

    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        sigmas = standard_distance(near)
        factors = relative_to_neighbours(near, sigmas, sigmas) - 1
        spread = self.normalization_factor * factor_spread(factors, near.among.counts)
        scores = outlier_probability(factors, spread)
        return {"scores": scores, "standard_distances": sigmas, "spread": spread}
