"""What k-NN, LOF, COF, LoOP and INFLO share: the training rows, and one search among them."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.explanation import Reasons
from oddflow.engine.features import ADD_NORMALIZE, usual_values
from oddflow.engine.model import PointModel, finite
from oddflow.engine.parameters import Count
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.clusters.centres import Measure
from oddflow.operators.maths.floats import FLAT, rounding
from oddflow.operators.maths.neighbours.locations import (
    Directory,
    Locations,
    distinct_rows,
    row_major,
)
from oddflow.operators.maths.neighbours.scores import column_gaps, likeness
from oddflow.operators.maths.neighbours.search import (
    Neighbourhoods,
    NeighbourIndex,
    nearby_together,
)

Lengths = Annotated[Floats, Shape("locations", least=0)]


class NeighbourModel(PointModel):
    """Holds the distinct training rows. Their scores are looked up; only new rows are searched."""

    measure: Measure
    k: Count
    locations: Annotated[Floats, Shape("locations", "d")]
    """The distinct training rows, with nearby rows together."""
    counts: Annotated[Ints, Shape("locations", least=1)]
    first_rows: Annotated[Ints, Shape("locations")]
    scores: Annotated[Floats, Shape("locations", least=0)]

    counts_duplicates: ClassVar[bool] = False
    """k counts rows rather than locations."""

    @classmethod
    def most_neighbours(cls, counts: Ints) -> int:
        return (int(counts.sum()) if cls.counts_duplicates else len(counts)) - 1

    @model_validator(mode="after")
    def _check_k(self) -> Self:
        if len(self.counts) < 2 or self.k > self.most_neighbours(self.counts):
            raise ValueError("k is past the number of training rows")
        return self

    @abstractmethod
    def score_new(self, near: Neighbourhoods) -> Floats:
        """Score rows that equal no training row."""

    def score_points(self, points: Points) -> Floats:
        equal = self._directory.find(points)
        scores, new = self.scores[equal], equal < 0
        if new.any():
            near, rows = self._around_new(points, new)
            nearest, weights = likeness(near)
            with np.errstate(all="ignore"):
                found, own = self.score_new(near), self.scores[nearest]
                faded = np.where(weights < 1, found + weights * (own - found), own)
            scores[rows] = np.where(weights > 0, faded, found)
        return scores

    def reasons(self, points: Points) -> Reasons:
        rows, seen = row_major(points), self._directory.find(points) >= 0
        if not seen.all():
            near, new = self._around_new(points, ~seen)
            nearest, weights = likeness(near)
            same = weights > 0.5
            rows[new[same]], seen[new[same]] = self.locations[nearest[same]], True
        terms, usual = np.empty((2, points.n, points.d))
        for own in np.unique(seen):
            some = np.flatnonzero(seen == own)
            near, order = self._index.around(rows[some], bool(own))
            terms[some[order]], usual[some[order]] = column_gaps(near)
        return Reasons(terms.T, usual.T)

    def _around_new(self, points: Points, new: Bools) -> tuple[Neighbourhoods, Ints]:
        """The neighbours of the `new` points, and the place of each of those among all."""
        near, order = self._index.around(row_major(points.take(new)), own=False)
        return near, np.flatnonzero(new)[order]

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self.locations)

    @cached_property
    def _index(self) -> NeighbourIndex:
        locations = Locations(self.locations, self.counts, self.first_rows)
        return NeighbourIndex(locations, self.measure, self.k)


class OneLocationModel(PointModel, kind="detect_outlier_knn.one_location"):
    """Every training row was the same. It scores 1, and any other row far more."""

    ceiling: float | None

    def score_points(self, points: Points) -> Floats:
        with np.errstate(over="ignore"):
            scores = 1 + np.hypot.reduce(self.reasons(points).terms) / FLAT
        capped: Floats = np.clip(scores, None, self.ceiling)
        return capped

    def reasons(self, points: Points) -> Reasons:
        usual = np.repeat(self.usual[:, None], points.n, axis=1)
        gaps = np.abs(points.matrix() / 2 - usual / 2) * 2
        return Reasons(np.maximum(gaps - rounding(usual), 0), usual)


class NeighbourDetector(Detector):
    measures_distance: ClassVar[bool] = True
    model: ClassVar[type[NeighbourModel]]
    ceiling: ClassVar[float | None] = None
    """The highest score there is."""

    measure: Measure = "euclidean"
    """How the distance between two rows is measured."""

    @property
    @abstractmethod
    def neighbours(self) -> int:
        """The largest k that the scores need."""

    @abstractmethod
    def learn(self, near: Neighbourhoods) -> dict[str, Any]:
        """The model's `scores` and its own fields, from the training rows' neighbours."""

    def check_size(self, rows: int, columns: int, k: int) -> None:
        """Refuse, before the search, distinct rows that would be too much for `learn`."""

    def fit(self, ctx: Context, rows: Rows) -> PointModel:
        locations, _ = distinct_rows(rows.points)
        if len(locations.rows) == 1:
            ctx.notice("all rows are equal, so each scores 1.")
            return OneLocationModel(basis=rows.basis, usual=locations.rows[0], ceiling=self.ceiling)
        k = min(self.neighbours, self.model.most_neighbours(locations.counts))
        if k < self.neighbours:
            noun = "row" if self.model.counts_duplicates else "distinct row"
            ctx.notice(f"k is lowered to {k:,}, as there are only {counted(k + 1, noun)}.")
        self.check_size(len(locations.rows), locations.rows.shape[1], k)
        locations = nearby_together(locations, k)
        with np.errstate(all="ignore"):
            learned = self.learn(NeighbourIndex(locations, self.measure, k).around_locations())
        learned["scores"] = finite(learned["scores"])
        if not all(np.isfinite(value).all() for value in learned.values()):
            raise OddflowError(
                "the values are too large or too small to calculate with. Add Normalize.",
                ADD_NORMALIZE,
            )
        return self.model(
            basis=rows.basis,
            usual=usual_values(rows.points),
            measure=self.measure,
            k=k,
            locations=locations.rows,
            counts=locations.counts,
            first_rows=locations.first_rows,
            **learned,
        )
