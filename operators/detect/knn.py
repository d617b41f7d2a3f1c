"""Detect Outlier (k-NN)."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats
from oddflow.operators.detect.neighbour_family import NeighbourDetector, NeighbourModel
from oddflow.operators.maths.neighbours.scores import knn_distance
from oddflow.operators.maths.neighbours.search import Neighbourhoods


class KnnModel(NeighbourModel, kind="detect_outlier_knn"):
    counts_duplicates: ClassVar[bool] = True

    kth_distance_only: bool

    def score_new(self, near: Neighbourhoods) -> Floats:
        return knn_distance(near, self.kth_distance_only)


class DetectOutlierKnn(NeighbourDetector, key="detect_outlier_knn", title="Detect Outlier (k-NN)"):
    """Score each row by its distance to its nearest neighbours.

    Finds rows that are far from all others. The score is in the units of the columns, so
    normalize them first. Duplicates are neighbours at distance 0.
    """

    model: ClassVar[type[NeighbourModel]] = KnnModel

    k: Annotated[Count, Field(title="k")] = 10
    """How many other rows to measure to. A group of k rows or fewer stands out as a whole."""
    kth_distance_only: Annotated[bool, Field(title="k-th distance only")] = False
    """Use the distance to the k-th neighbour instead of the mean distance to all k."""

    @property
    def neighbours(self) -> int:
        return self.k

    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        kth_only = self.kth_distance_only
        return {"scores": knn_distance(near, kth_only), "kth_distance_only": kth_only}
