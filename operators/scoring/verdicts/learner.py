"""Learning from verdicts, again and again, on one table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.basis import Basis
from oddflow.engine.categories import Categories
from oddflow.engine.context import Context, silent
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.labels import Labels
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.learning.classifier import Classifier, Evidence, space_of
from oddflow.operators.maths.learning.novelty import Ordinary, dismissed_keys
from oddflow.operators.maths.learning.scales import Scale, cells_of
from oddflow.operators.scoring.scores import read_scores, worst_rows
from oddflow.operators.scoring.verdicts.model import (
    Inputs,
    LearnedModel,
    evidence_of,
    fingerprints,
    view_scores,
)
from oddflow.operators.scoring.wording import verbatim

_MOST_CATEGORIES = 2000
_SAMPLE_ROWS = 32_768
_TOP_ROWS = 200
_ORDINARY_SHARE = 0.95
_MOST_ALARMS = 500
_MISSED_SHARE = 0.03
_MARGIN = 1e-6


class Examples(NamedTuple):
    """Rows with a verdict."""

    evidence: Evidence
    real: Bools
    names: pl.Series
    fingerprints: Ints

    def beside(self, other: "Examples") -> "Examples":
        return Examples(
            self.evidence.beside(other.evidence),
            np.append(self.real, other.real),
            pl.concat([self.names, other.names]),
            np.append(self.fingerprints, other.fingerprints),
        )


class Learner:
    """Does once whatever no verdict changes, so that each new one costs a single pass."""

    def __init__(self, ctx: Context, table: Table, detector: AnomalyModel) -> None:
        self.table, self.detector, self._seed = table, detector, ctx.seed
        origin = table.origin
        known = origin and origin.model and detector.scores_like(origin.model)
        self.scores = read_scores(table) if known else detector.score(table, ctx)
        self._scored = ~np.isnan(self.scores)
        if not self._scored.any():
            raise OddflowError("the model at `mod` gives no row a score. Wire its rows to `exa`.")
        basis = Basis.of(table, learned_columns(table.schema))
        text = (table[column.name] for column in basis.columns if column.kind == "text")
        categories = tuple(Categories.of(column, _MOST_CATEGORIES) for column in text)
        self._inputs = Inputs(basis=basis, categories=categories)

        numbers, views = self._inputs.numbers(table, ctx), view_scores(detector, table, self.scores)
        rng = np.random.default_rng(ctx.seed)
        sample = rng.choice(len(table), min(len(table), _SAMPLE_ROWS), replace=False)
        counts = {known.name: len(known.values) for known in categories}
        columns = parallel.each(
            lambda at: Scale.of(numbers[at][sample], counts.get(basis.names[at])),
            range(len(numbers)),
        )
        top = worst_rows(self.scores, _TOP_ROWS)
        top_cells = cells_of(columns, [column[top] for column in numbers], len(top))
        self._space = space_of(columns, parallel.each(Scale.of, views), top_cells)
        self._rows = evidence_of(self._space, numbers, views)
        self._fingerprints = fingerprints(numbers, len(table))
        self._ordinary = self._ordinary_range()
        self._outside = self._ordinary.outside(self._rows)

    def examples(self, labels: Labels) -> Examples:
        rows = np.flatnonzero(labels.known & self._scored)
        names = _names(self.table, rows, "row " + pl.Series(rows + 1).cast(pl.String))
        return Examples(
            self._rows.take(rows), labels.anomalous[rows], names, self._fingerprints[rows]
        )

    def past_examples(self, ctx: Context, past: Table, labels: Labels) -> Examples | None:
        """Of rows that are no longer in the table, if they hold all that the models need."""
        past, real = past.take(labels.known), labels.anomalous[labels.known]
        if not len(past) or not self.detector.row_wise:
            return None
        try:
            scores = self.detector.score(past, silent())
            numbers = self._inputs.numbers(past, silent())
        except OddflowError as error:
            ctx.notice(f"{counted(len(past), 'verdict')} at `past` cannot be learned from: {error}")
            return None
        rows = np.flatnonzero(~np.isnan(scores))
        evidence = evidence_of(self._space, numbers, view_scores(self.detector, past, scores))
        names = _names(past, rows, pl.repeat("an earlier row", len(rows), eager=True))
        return Examples(
            evidence.take(rows), real[rows], names, fingerprints(numbers, len(past))[rows]
        )

    def learn(self, examples: Examples) -> tuple[LearnedModel, Floats]:
        """The model, with no threshold yet, and its scores for the table."""
        rng = np.random.default_rng(self._seed)
        classifier, chosen = Classifier.fit(self._space, examples.evidence, examples.real, rng)
        false_alarms = examples.evidence.take(np.flatnonzero(~examples.real))
        model = LearnedModel(
            detector=self.detector,
            inputs=self._inputs,
            classifier=classifier,
            names=tuple(examples.names.gather(chosen)),
            ordinary=self._ordinary,
            dismissed=dismissed_keys(self._ordinary.outside(false_alarms)),
            learned=np.unique(examples.fingerprints),
            cut=0,
        )
        return model, np.where(self._scored, model.log_odds(self._rows, self._outside), np.nan)

    def with_threshold(self, model: LearnedModel, scores: Floats) -> LearnedModel:
        """Flags the rows that score as the confirmed ones do, and as many more as the detector
        has alarms that are like no false one. Those that are stay below.

        Even odds would not do: reviewed rows are no fair sample, so the odds of the rest run high.
        """
        classifier = model.classifier
        confirmed = classifier.left_out[classifier.weights > 0]
        sure = max(np.quantile(confirmed, _MISSED_SHARE), 0) if len(confirmed) else 0
        alarms = np.flatnonzero(self._alarms & (scores <= sure))
        drawn = alarms[:: len(alarms) // _MOST_ALARMS + 1]
        dismissed = classifier.kinds(self._rows.cells.take(drawn)) < 0
        cut = sure
        if standing := round(len(alarms) * np.mean(~dismissed)) if len(drawn) else 0:
            lower = _in_widest_gap(scores[scores <= sure], standing)
            cut = max(lower, scores[drawn[dismissed]].max(initial=-np.inf) + _MARGIN)
        threshold = float(cut) if self.detector.thresholds_by_group else None
        return model.model_copy(update={"cut": float(cut), "threshold": threshold})

    @cached_property
    def _alarms(self) -> Bools:
        detector = self.detector
        if not detector.thresholds_by_group:
            automatic = detector.automatic_threshold(self.scores[self._scored])
            detector = detector.following() or detector.with_threshold(automatic)
        thresholds = detector.thresholds_for(self.table, self.scores)
        if thresholds is None:
            thresholds = detector.assess(self.table, silent()).thresholds
        return np.greater(self.scores, np.inf if thresholds is None else thresholds)

    def _ordinary_range(self) -> Ordinary:
        usual = self.scores <= np.quantile(self.scores[self._scored], _ORDINARY_SHARE)
        cells, scales = self._rows.cells, self._space.columns
        # A model that looks back expects its columns to leave their range.
        watched = [at for at, s in enumerate(scales) if s.codes == 1 and self.detector.is_steady]
        numbers = {at: cells.sizes[at][usual & (cells.positions[at] >= 0)] for at in watched}
        return Ordinary.of(numbers | {len(scales): self._rows.views.sizes[0][usual]})


def learned_columns(schema: Schema) -> list[str]:
    """Not dates: tomorrow's are all new, so a verdict on one says nothing of them."""
    return [
        column.name
        for column in schema
        if column.role in ("regular", "group") and column.kind in ("number", "boolean", "text")
    ]


def _in_widest_gap(scores: Floats, count: int) -> float:
    """Below the top `count` scores, or up to half as many again, so that a kind is not split."""
    top = scores[worst_rows(scores, count + count // 2 + 2)]
    top = np.append(top, top[-1] - _MARGIN)[min(count, len(top)) - 1 :]
    widest = np.argmax(-np.diff(top))
    return float(top[widest : widest + 2].mean())


def _names(table: Table, rows: Ints, otherwise: pl.Series) -> pl.Series:
    ids = table.result("id")
    if ids is None or ids.dtype.is_nested():
        return otherwise
    return (f"{verbatim(ids.name)} " + ids.gather(rows).cast(pl.String)).fill_null(otherwise)
