"""Detect Outlier (LOF)."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters
from oddflow.engine.parameters import Count
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.operators.detect.neighbour_family import NeighbourDetector, NeighbourModel
from oddflow.operators.maths.neighbours.scores import (
    k_distances,
    local_outlier_factor,
    reachability,
)
from oddflow.operators.maths.neighbours.search import Neighbourhoods

_MOST_VALUES = 10**8


class LofModel(NeighbourModel, kind="detect_outlier_lof"):
    k_distances: Annotated[Floats, Shape("locations", "ks", least=0)]
    """A column for each k from k_min to k_max."""
    densities: Annotated[Floats, Shape("locations", "ks", least=0)]
    """The local reachability densities, likewise."""

    @model_validator(mode="after")
    def _check_range_of_k(self) -> Self:
        if self.densities.ndim != 2 or not 1 <= self.densities.shape[1] <= self.k:
            raise ValueError("the densities do not match k")
        return self

    def score_new(self, near: Neighbourhoods) -> Floats:
        return local_outlier_factor(near, reachability(near, self.k_distances), self.densities)


class DetectOutlierLof(NeighbourDetector, key="detect_outlier_lof", title="Detect Outlier (LOF)"):
    """Score each row by how much sparser its surroundings are than its neighbours'.

    The Local Outlier Factor is near 1 inside a cluster, however dense that is, and higher for
    outliers. The score is the highest factor for any k from k_min to k_max.
    """

    model: ClassVar[type[NeighbourModel]] = LofModel

    k_min: Annotated[Count, Field(title="k min")] = 10
    """The smallest neighbourhood to try, in distinct rows. Below 10, scores get noisy."""
    k_max: Annotated[Count, Field(title="k max")] = 20
    """The largest neighbourhood to try. A group of more rows than this counts as normal."""

    @property
    def neighbours(self) -> int:
        return self.k_max

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if self.k_min > self.k_max:
            ctx.error(
                f"`k_min` ({self.k_min}) is above `k_max` ({self.k_max}). Lower the one or raise "
                "the other; make them equal for a single k.",
                SetParameters(f"Set k_max to {self.k_min}", {"k_max": self.k_min}),
                SetParameters(f"Set k_min to {self.k_max}", {"k_min": self.k_max}),
                parameter="k_min",
            )
        return super().plan(ctx, exa)

    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        how_many = max(near.k - self.k_min, 0) + 1
        if how_many * len(near) > _MOST_VALUES:
            raise OddflowError(
                f"{how_many:,} values of k for {len(near):,} distinct rows is past the limit of "
                f"{_MOST_VALUES:,} densities. Bring `k_min` and `k_max` closer, or add Sample.",
                parameter="k_min",
            )
        radii = k_distances(near, how_many)
        reach = reachability(near, radii)
        densities = 1 / reach
        scores = local_outlier_factor(near, reach, densities)
        return {"scores": scores, "k_distances": radii, "densities": densities}
