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
from oddflow.engine.detector import Detector
from oddflow.engine.errors import OddflowError, Tally, listed, named
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.model import finite
from oddflow.engine.parameters import Seed
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Kind
from oddflow.engine.table import Table
from oddflow.operators.detect.categories import MixedModel, categories_of, numbered
from oddflow.operators.maths.automatic.ensemble import BINS, SAMPLE_ROWS, VIEWS, Ensemble, map_tasks
from oddflow.operators.maths.automatic.mixed import Features, centre_and_scale
from oddflow.operators.maths.automatic.peer_groups import PeerGroups
from oddflow.operators.maths.floats import SMALLEST
from oddflow.operators.maths.statistics.combining import CommonScale
from oddflow.operators.maths.statistics.mahalanobis import Ellipsoid

_MOST_CATEGORIES = 10_000
_MOST_FEATURES = 2500


class Peers(Record, kind="detect_outlier_auto.peers"):
    """`PeerGroups`, as it is stored."""

    by: int
    columns: Annotated[Ints, Shape("columns", least=0)]
    centres: Annotated[Floats, Shape("columns", "groups")]
    spreads: Annotated[Floats, Shape("columns", "groups", least=SMALLEST)]


class AutoModel(MixedModel, kind="detect_outlier_auto"):
    """The `Features` of the columns, and the `Ensemble` that scores them."""

    scale: Annotated[Floats, Shape("d", least=0)]
    peers: tuple[Peers, ...]
    core_mean: Annotated[Floats, Shape("f")]
    core_variances: Annotated[Floats, Shape("f", least=0)]
    core_axes: Annotated[Floats, Shape("f", "f")]
    half_whitening: Annotated[Floats, Shape("f", "f")]
    exemplars: Annotated[Floats, Shape("draws", "rows", "f")]
    counts: Annotated[Ints, Shape("f", BINS, least=0)]
    reach: Annotated[Floats, Shape("f", least=1)]
    view_centres: Annotated[Floats, Shape(VIEWS)]
    view_spreads: Annotated[Floats, Shape(VIEWS, least=SMALLEST)]

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        filled = self.exemplars.size and self.counts.any(axis=1).all()
        grouped = all(
            p.by in self.features.categories and p.centres.size and max(p.columns) < len(self.scale)
            for p in self.peers
        )
        if not filled or not grouped or len(self.features.sources) != len(self.core_mean):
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
        scale = CommonScale(self.view_centres, self.view_spreads)
        return Ensemble(core, self.half_whitening, self.exemplars, self.counts, self.reach, scale)

    def score(self, table: Table, ctx: Context) -> Floats:
        points = self._points(table, ctx)
        scores = map_tasks(lambda block: self.ensemble.scores(self.features.of(block)), points)
        return finite(np.concatenate([np.empty(0), *scores]))

    def explain(self, table: Table, ctx: Context) -> Explanation:
        def account(block: Floats) -> Floats:
            return self.features.by_column(block, *self.ensemble.terms(self.features.of(block)))

        points = self._points(table, ctx)
        terms, usual = np.dstack([np.empty((2, points.d, 0)), *map_tasks(account, points)])
        reasons = {
            name: Reason(terms[at], pl.Series(points.columns[at]), pl.Series(name, usual[at]))
            for at, name in enumerate(self.basis.names)
        }
        return self.restated(reasons, table, ctx)

    def _points(self, table: Table, ctx: Context) -> Points:
        names = self.basis.names
        points = self.numbers(table, ctx).points(names)
        if unused := [names[at] for at in np.flatnonzero(self.scale == 0)]:
            ctx.notice(f"{named('column', unused, 'is', 'are')} not used: training saw no values.")
        if gaps := {names[at]: rows for at, rows in points.gaps.items() if self.scale[at]}:
            rows = int(np.logical_or.reduce(list(gaps.values())).sum())
            wording = (
                "{count} with a missing or infinite value in {names}: scored on the values that "
                "are there."
            )
            ctx.count("gaps", Tally(rows, wording, names=tuple(gaps)))
        return points


class DetectOutlierAuto(Detector, key="detect_outlier_auto", title="Detect Outlier (Automatic)"):
    """Score each row with nothing to set and nothing to prepare. Start here.

    It takes numbers of any scale, text, dates and gaps as they come. Three views are combined:
    whether a row's values fit each other, how far it lies from ordinary rows, and how rare each
    value is. Where a category explains a number, as a product does its price, the number is judged
    within its category. A usual row gets about 0, and few get over 2.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("text", "date")

    seed: Seed | None = None
    """Replaces the process's seed for this step."""

    def fit(self, ctx: Context, rows: Rows) -> AutoModel:
        exa, basis = rows.table, rows.basis
        categories = categories_of(exa, basis, _MOST_CATEGORIES)
        points = numbered(exa, basis, categories).points(basis.names)
        centre, scale = np.array(parallel.each(centre_and_scale, points.columns), float).T
        if not scale.any():
            raise OddflowError(
                f"there are no values in {listed(basis.names)}. Check the steps before this."
            )
        features = _features(basis, categories, centre, scale)
        if len(features.sources) > _MOST_FEATURES:
            raise OddflowError(
                f"{len(features.sources):,} columns and common categories are past the limit of "
                f"{_MOST_FEATURES:,}. Select fewer, or use Detect Outlier (HBOS)."
            )
        rng = np.random.default_rng(ctx.seed)
        sample = points.matrix(rng.choice(points.n, min(points.n, SAMPLE_ROWS), replace=False))
        features = features.with_peers(points.columns, sample)
        for groups in features.peers:
            ctx.notice(
                f"{listed(basis.names[at] for at in groups.columns)}: judged against rows with "
                f'the same "{basis.names[groups.by]}".'
            )
        parallel.checkpoint()
        ensemble = Ensemble.fit(features.of(sample), rng)
        return AutoModel(
            basis=basis,
            categories=categories,
            usual=centre,
            scale=scale,
            peers=tuple(Peers(**groups._asdict()) for groups in features.peers),
            core_mean=ensemble.core.mean,
            core_variances=ensemble.core.eigenvalues,
            core_axes=ensemble.core.eigenvectors,
            half_whitening=ensemble.half_whitening,
            exemplars=ensemble.exemplars,
            counts=ensemble.counts,
            reach=ensemble.reach,
            view_centres=ensemble.scale.centre,
            view_spreads=ensemble.scale.spread,
        )


def _features(
    basis: Basis, categories: tuple[Categories, ...], centre: Floats, scale: Floats
) -> Features:
    dates = np.array([column.kind == "date" for column in basis.columns])
    tallies = {basis.names.index(known.name): (known.counts, known.rows) for known in categories}
    return Features(centre, scale, dates, tallies)
