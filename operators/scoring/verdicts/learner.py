"""Learning from verdicts, again and again, on one table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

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
from oddflow.operators.maths.ranking.thresholds import cut_for_count
from oddflow.operators.scoring.learning.classifier import Classifier, Evidence, space_of
from oddflow.operators.scoring.learning.novelty import ODD_ENOUGH, Ordinary, dismissed_keys
from oddflow.operators.scoring.learning.scales import Scale, cells_of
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
_PRESUMED_ROWS = 64
_JUDGED_ROWS = 500
_MISSED_SHARE = 0.03
_HIGHEST_CUT = 2
"""Below the floor of a wild row, so that it is flagged however sure the verdicts are."""


class Examples(NamedTuple):
    """Rows with a verdict."""

    evidence: Evidence
    real: Bools
    names: pl.Series
    fingerprints: Ints

    def take(self, rows: Ints) -> "Examples":
        return Examples(
            self.evidence.take(rows),
            self.real[rows],
            self.names.gather(rows),
            self.fingerprints[rows],
        )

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
        self._fingerprints = fingerprints(numbers, len(table))
        numbers = self._inputs.departures(numbers, table, detector.bands(table, ctx))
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
        self._is_odd = self.scores > np.quantile(self.scores[self._scored], _ORDINARY_SHARE)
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
        rng, learned = np.random.default_rng(self._seed), np.unique(examples.fingerprints)
        examples = examples if self.detector.is_steady else self._without_quiet_rows(examples)
        presumed = self._rows.take(self._presumed_normal(examples))
        classifier, chosen = Classifier.fit(
            self._space, examples.evidence, examples.real, presumed, rng
        )
        false_alarms = examples.evidence.take(np.flatnonzero(~examples.real))
        model = LearnedModel(
            detector=self.detector,
            inputs=self._inputs,
            classifier=classifier,
            names=tuple(examples.names.gather(chosen)),
            ordinary=self._ordinary,
            dismissed=dismissed_keys(self._ordinary.outside(false_alarms)),
            learned=learned,
            cut=0,
        )
        return model, np.where(self._scored, model.log_odds(self._rows, self._outside), np.nan)

    def with_threshold(self, model: LearnedModel, scores: Floats) -> LearnedModel:
        """Flags the rows that score as the confirmed ones do. It goes lower for as long as that
        gains more than it costs, to take in odd rows that are like a confirmed one, and the
        detector's alarms that are like no false one. The dismissed kinds stay below."""
        classifier = model.classifier
        foreseen = classifier.left_out[(classifier.weights > 0) & (classifier.left_out > 0)]
        cut = min(np.quantile(foreseen, _MISSED_SHARE), _HIGHEST_CUT) if len(foreseen) else 0
        step = int(self._alarms.sum()) * 2 // _JUDGED_ROWS + 1
        rows = worst_rows(np.where(scores > cut, np.nan, scores), _JUDGED_ROWS * step)[::step]
        evidence = self._rows.take(rows)
        kinds = classifier.kinds_of(evidence.cells)
        may_be_real = self._space.oddness(evidence) > ODD_ENOUGH
        stands = may_be_real & (kinds > 0) | self._alarms[rows] & (kinds == 0)
        first_dismissed = np.append(self._is_odd[rows] & (kinds < 0), True).argmax()
        gains = np.where(stands, 1, -1)[:first_dismissed]
        if count := int(np.append(0, gains.cumsum()).argmax()):
            cut = cut_for_count(scores[rows], count)
        threshold = float(cut) if self.detector.thresholds_by_group else None
        return model.model_copy(update={"cut": float(cut), "threshold": threshold})

    def _without_quiet_rows(self, examples: Examples) -> Examples:
        """A real incident's verdict also covers the ordinary rows in its span, which would teach
        that ordinary rows are real. They stay only if no confirmed row is odd."""
        is_quiet = examples.real & self._is_ordinary(examples)
        if is_quiet.sum() == examples.real.sum():
            return examples
        return examples.take(np.flatnonzero(~is_quiet))

    def _is_ordinary(self, examples: Examples) -> Bools:
        return np.less(self._space.oddness(examples.evidence), ndtri(_ORDINARY_SHARE))

    def _presumed_normal(self, examples: Examples) -> Ints:
        """Ordinary rows from all along the ranking, fewer as such rows are dismissed."""
        if not examples.real.any():  # nothing to hold in check
            return np.arange(0)
        count = max(_PRESUMED_ROWS - int((self._is_ordinary(examples) & ~examples.real).sum()), 0)
        ranked = self._ordinary_rows
        rows = np.unique(ranked[np.linspace(0, len(ranked) - 1, count).astype(np.int64)])
        unreviewed: Ints = rows[~np.isin(self._fingerprints[rows], examples.fingerprints)]
        return unreviewed

    @cached_property
    def _ordinary_rows(self) -> Ints:
        """By score."""
        return worst_rows(np.where(self._is_odd, np.nan, self.scores), len(self.scores))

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
        usual = self._scored & ~self._is_odd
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


def _names(table: Table, rows: Ints, otherwise: pl.Series) -> pl.Series:
    ids = table.result("id")
    if ids is None or ids.dtype.is_nested():
        return otherwise
    return (f"{verbatim(ids.name)} " + ids.gather(rows).cast(pl.String)).fill_null(otherwise)
