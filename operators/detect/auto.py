"""Detect Outlier (Automatic)."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine import parallel
from oddflow.engine.basis import Basis, Rows
from oddflow.engine.categories import Categories
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.model import finite
from oddflow.engine.parameters import Seed
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Kind
from oddflow.engine.table import Table
from oddflow.operators.detect.categories import MixedModel
from oddflow.operators.detect.cell_view.judge import CellJudge, Training, notice_gaps
from oddflow.operators.detect.cell_view.learning import SAMPLE_ROWS
from oddflow.operators.detect.cell_view.tails import Tail
from oddflow.operators.detect.cell_view.view import CellView, Measures
from oddflow.operators.detect.row_view.ensemble import BINS, Ensemble, map_tasks
from oddflow.operators.detect.row_view.mixed import Features, centre_and_scale
from oddflow.operators.detect.row_view.mixture import Mixture
from oddflow.operators.detect.row_view.peer_groups import PeerGroups
from oddflow.operators.maths.floats import SMALLEST
from oddflow.operators.maths.statistics.combining import CommonScale, say, shares, total
from oddflow.operators.maths.statistics.mahalanobis import Ellipsoid, Terms

_MOST_FEATURES = 2500
_CELL_VIEWS = ("breadth", "rarity")
_LEAST_TAIL_SCALE = 0.5
_CHANCE_MARGIN = 5


class Peers(Record, kind="detect_outlier_auto.peers"):
    """`PeerGroups`, as it is stored."""

    by: int
    columns: Annotated[Ints, Shape("columns", least=0)]
    centres: Annotated[Floats, Shape("columns", "groups")]
    spreads: Annotated[Floats, Shape("columns", "groups", least=SMALLEST)]


class RowOdds(Record, kind="detect_outlier_auto.row_odds"):
    """How rare each combined level of the views was in training."""

    lowest: float
    tail: Tail

    @classmethod
    def of(cls, levels: Floats) -> Self:
        return cls(lowest=levels.min(), tail=Tail.of(levels - levels.min(), _LEAST_TAIL_SCALE))

    def against(self, levels: Floats) -> Floats:
        return self.tail.odds(np.maximum(levels - self.lowest, 0))


class AutoModel(MixedModel, kind="detect_outlier_auto"):
    """The `Features` of the columns, the `Ensemble` of views of whole rows, and the view of cells.

    A model of format 1 has three views, and its score is their combined level.
    """

    scale: Annotated[Floats, Shape("d", least=0)]
    peers: tuple[Peers, ...] = ()
    """Only format 1 has them. Among whole rows, they let a group excuse itself."""
    core_mean: Annotated[Floats, Shape("f")]
    core_variances: Annotated[Floats, Shape("f", least=0)]
    core_axes: Annotated[Floats, Shape("f", "f")]
    half_whitening: Annotated[Floats, Shape("f", "f")]
    exemplars: Annotated[Floats, Shape("draws", "rows", "f")]
    counts: Annotated[Ints, Shape("f", BINS, least=0)]
    reach: Annotated[Floats, Shape("f", least=1)]
    view_centres: Annotated[Floats, Shape("views")]
    view_spreads: Annotated[Floats, Shape("views", least=SMALLEST)]
    mixtures: tuple[Mixture, ...] = ()
    cells: CellView | None = None
    row_odds: RowOdds | None = None

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        filled = self.exemplars.size and self.counts.any(axis=1).all()
        grouped = all(
            p.by in self.features.categories and p.centres.size and max(p.columns) < len(self.scale)
            for p in self.peers
        )
        widths = {len(self.features.sources), *(m.whitenings.shape[2] for m in self.mixtures)}
        complete = len(self.view_centres) == len(self._names) and bool(self.cells) == bool(
            self.row_odds
        )
        if not (filled and grouped and complete) or widths != {len(self.core_mean)}:
            raise ValueError("what was learned does not fit the columns")
        return self

    @cached_property
    def features(self) -> Features:
        features = _features(self.basis, self.categories, self.usual, self.scale)
        return replace(features, peers=tuple(PeerGroups(**dict(peers)) for peers in self.peers))

    @cached_property
    def ensemble(self) -> Ensemble:
        unit = np.ones_like(self.core_mean)
        core = Ellipsoid(self.core_mean, unit, self.core_variances, self.core_axes)
        learned = self.half_whitening, self.exemplars, self.counts, self.reach, self.mixtures
        return Ensemble(core, *learned)

    @cached_property
    def judge(self) -> CellJudge | None:
        return CellJudge(self, self.cells) if self.cells else None

    def score(self, table: Table, ctx: Context) -> Floats:
        points, cells = self._measured(table, ctx)
        return self.scores_from(_views(self.features, self.ensemble, points, cells), cells)

    def views(self, table: Table, ctx: Context) -> dict[str, Floats]:
        """Each view's own score for each row. Higher is odder."""
        points, cells = self._measured(table, ctx)
        views = _views(self.features, self.ensemble, points, cells)
        named = dict(zip(self._names, views, strict=True))
        return named | ({"cells": np.log10(cells.odds)} if cells else {})

    def scores_from(self, views: Floats, cells: Measures | None) -> Floats:
        """log₁₀ of the odds against each row. The views of whole rows put the rows in order, and a
        cell overrules them as its odds near the number of rows, past which chance is no excuse."""
        level = _combined(self._common_scale, views)
        if not (cells and self.cells and self.row_odds):
            return level
        credence = cells.odds / (cells.odds + _CHANCE_MARGIN * self.cells.rows)
        return np.log10(self.row_odds.against(level) + cells.odds * credence**2)

    def automatic_threshold(self, scores: Floats) -> float:
        return self.cells.threshold if self.cells else super().automatic_threshold(scores)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        if not (self.judge and self.row_odds):
            points, _ = self._measured(table, ctx)
            terms, usual = self._terms(points, _views(self.features, self.ensemble, points, None))
            reasons = {
                name: Reason(terms[at], pl.Series(points.columns[at]), pl.Series(name, usual[at]))
                for at, name in enumerate(self.basis.names)
            }
            return self.restated(reasons, table, ctx)
        reading = self.judge.read(table, ctx)
        cells, verdicts = self.judge.measures(reading), self.judge.verdicts(reading)
        views = _views(self.features, self.ensemble, reading.points, cells)
        row_odds = self.row_odds.against(_combined(self._common_scale, views))
        parts = self._terms(reading.points, views).parts
        row_share = total(parts) * row_odds / (row_odds + cells.odds * _CHANCE_MARGIN)
        blame = row_share * shares(parts) + (1 - row_share) * shares(verdicts.blame)
        return self.judge.explanation(reading, verdicts._replace(blame=blame))

    @property
    def _names(self) -> list[str]:
        return [*self.ensemble.names, *(_CELL_VIEWS if self.cells else ())]

    @property
    def _common_scale(self) -> CommonScale:
        return CommonScale(self.view_centres, self.view_spreads)

    def _measured(self, table: Table, ctx: Context) -> tuple[Points, Measures | None]:
        if self.judge:
            reading = self.judge.read(table, ctx)
            return reading.points, self.judge.measures(reading)
        points = self.numbers(table, ctx).points(self.basis.names)
        notice_gaps(ctx, self.basis.names, points, np.flatnonzero(self.scale == 0).tolist())
        return points, None

    def _terms(self, points: Points, views: Floats) -> Terms:
        """Each column's part in the views of whole rows, weighted by how odd each finds the row."""
        weights = say(self._common_scale.levels(views))

        def account(block: Floats, rows: slice) -> Floats:
            terms = self.ensemble.terms(self.features.of(block), weights[:, rows])
            return self.features.by_column(block, *terms)

        return Terms(*np.dstack([np.empty((2, points.d, 0)), *map_tasks(account, points)]))


class DetectOutlierAuto(Detector, key="detect_outlier_auto", title="Detect Outlier (Automatic)"):
    """Score each row with nothing to set and nothing to prepare. Start here.

    It takes numbers of any scale, text, dates and blanks as they come. Each cell is held against
    what the rest of its row predicts, and each whole row against the other rows. A score of 2 means
    that about one row in 100 is as odd, 3 one in 1,000, and so on.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("text", "date")

    seed: Seed | None = None
    """Replaces the process's seed for this step."""

    def fit(self, ctx: Context, rows: Rows) -> Fit:
        basis, training = rows.basis, Training(rows)
        categories, points = training.categories, training.reading.points
        centre, scale = np.array(parallel.each(centre_and_scale, points.columns), float).T
        features = _features(basis, categories, centre, scale)
        if len(features.sources) > _MOST_FEATURES:
            raise OddflowError(
                f"{len(features.sources):,} columns and common categories are past the limit of "
                f"{_MOST_FEATURES:,}. Select fewer, or use Detect Outlier (HBOS)."
            )
        rng = np.random.default_rng(ctx.seed)
        drawn = rng.choice(points.n, min(points.n, SAMPLE_ROWS), replace=False)
        sample = points.matrix(drawn)
        ensemble, cell_view = Ensemble.fit(features.of(sample), rng), training.cell_view(rng)
        cells = cell_view.measures(points, training.reading.twins)
        views = _views(features, ensemble, points, cells)
        common_scale = CommonScale.of(views[:, drawn])
        model = AutoModel(
            basis=basis,
            categories=categories,
            usual=centre,
            scale=scale,
            core_mean=ensemble.core.mean,
            core_variances=ensemble.core.eigenvalues,
            core_axes=ensemble.core.eigenvectors,
            half_whitening=ensemble.half_whitening,
            exemplars=ensemble.exemplars,
            counts=ensemble.counts,
            reach=ensemble.reach,
            view_centres=common_scale.centre,
            view_spreads=common_scale.spread,
            mixtures=ensemble.mixtures,
            cells=cell_view,
            row_odds=RowOdds.of(_combined(common_scale, views[:, drawn])),
        )
        CellJudge(model, cell_view).notice_gaps(training.reading, ctx)
        return Fit(model, model.scores_from(views, cells))


def _views(
    features: Features, ensemble: Ensemble, points: Points, cells: Measures | None
) -> Floats:
    """The (views, rows) scores of whole rows, each on its own scale."""
    own = len(ensemble.names)
    views = np.empty((own + len(_CELL_VIEWS) * bool(cells), points.n))
    map_tasks(
        lambda block, rows: np.copyto(views[:own, rows], ensemble.views(features.of(block))), points
    )
    if cells:
        views[own], views[own + 1] = cells.breadth, cells.rarity
    return views


def _combined(scale: CommonScale, views: Floats) -> Floats:
    """log(mean(exp(level))): the mean where the views agree, and nearer the highest where not.

    A plain mean would let the histograms veto a broken relation, which they cannot see.
    """

    def combined(block: Floats) -> Floats:
        levels = scale.levels(block)
        highest = levels.max(axis=0)
        level: Floats = highest + np.log(total(np.exp(levels - highest)) / len(levels))
        return level

    return finite(Points(views).map_rows(combined))


def _features(
    basis: Basis, categories: tuple[Categories, ...], centre: Floats, scale: Floats
) -> Features:
    dates = np.array([column.kind == "date" for column in basis.columns])
    tallies = {basis.names.index(known.name): (known.counts, known.rows) for known in categories}
    return Features(centre, scale, dates, tallies)
