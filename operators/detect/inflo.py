"""Detect Outlier (INFLO)."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats
from oddflow.operators.detect.neighbour_family import Lengths, NeighbourDetector, NeighbourModel
from oddflow.operators.maths.neighbours.scores import influenced_outlierness, k_distances
from oddflow.operators.maths.neighbours.search import Neighbourhoods


class InfloModel(NeighbourModel, kind="detect_outlier_inflo"):
    k_distances: Lengths

    def score_new(self, near: Neighbourhoods) -> Floats:
        return influenced_outlierness(near, k_distances(near)[:, 0], self.k_distances)


class DetectOutlierInflo(
    NeighbourDetector, key="detect_outlier_inflo", title="Detect Outlier (INFLO)"
):
    """Score each row against its neighbours and the rows that have it as a neighbour.

    Influenced Outlierness is like LOF, but does not mistake the edge of a sparse cluster for
    outliers of a dense one beside it. Near 1 is normal.
    """

    model: ClassVar[type[NeighbourModel]] = InfloModel

    k: Annotated[Count, Field(title="k")] = 10
    """The size of a neighbourhood, in distinct rows."""

    @property
    def neighbours(self) -> int:
        return self.k

    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        radii = k_distances(near)[:, 0]
        return {"scores": influenced_outlierness(near, radii, radii), "k_distances": radii}
