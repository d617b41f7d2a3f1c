"""Detect Outlier (COF)."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats
from oddflow.operators.detect.neighbour_family import Lengths, NeighbourDetector, NeighbourModel
from oddflow.operators.maths.neighbours.scores import (
    chain_steps,
    chaining_distance,
    relative_to_neighbours,
)
from oddflow.operators.maths.neighbours.search import Neighbourhoods


class CofModel(NeighbourModel, kind="detect_outlier_cof"):
    chaining_distances: Lengths

    def score_new(self, near: Neighbourhoods) -> Floats:
        return relative_to_neighbours(near, chaining_distance(near), self.chaining_distances)


class DetectOutlierCof(NeighbourDetector, key="detect_outlier_cof", title="Detect Outlier (COF)"):
    """Score each row by how loosely it is linked to its neighbours.

    The Connectivity-based Outlier Factor measures along a chain of neighbours instead of in a
    ball, so it suits normal rows that lie along lines or curves. Near 1 is normal.
    """

    model: ClassVar[type[NeighbourModel]] = CofModel

    k: Annotated[Count, Field(title="k")] = 10
    """The size of a neighbourhood, in distinct rows."""

    @property
    def neighbours(self) -> int:
        return self.k

    def check_size(self, rows: int, columns: int, k: int) -> None:
        chain_steps(np.full(rows, float(k)), columns)

    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        chains = chaining_distance(near)
        return {
            "scores": relative_to_neighbours(near, chains, chains),
            "chaining_distances": chains,
        }
