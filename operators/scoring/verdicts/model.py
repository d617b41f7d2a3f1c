"""A detector's model together with what verdicts taught it."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.basis import Basis
from oddflow.engine.categories import Categories
from oddflow.engine.context import Context, silent
from oddflow.engine.explanation import Bands, Explanation
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.engine.table import Table
from oddflow.engine.watching.attendance import Attendance, Attending
from oddflow.engine.watching.raw_rows import RawRows
from oddflow.operators.maths.statistics.combining import shares
from oddflow.operators.scoring.learning.classifier import Classifier, Evidence, Space
from oddflow.operators.scoring.learning.novelty import Ordinary, Outside, floors
from oddflow.operators.scoring.learning.scales import cells_of

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Inputs(Record, kind="learn_from_verdicts.inputs"):
    """The columns that verdicts generalise over."""

    basis: Basis
    categories: tuple[Categories, ...]

    def numbers(self, table: Table, ctx: Context) -> list[Floats]:
        """Text as places among its categories."""
        table, text = self.basis.prepare(table, ctx), {c.name: c for c in self.categories}
        return [
            (text[name].places(table[name]) if name in text else table[name]).cast(float).to_numpy()
            for name in self.basis.names
        ]

    def departures(self, numbers: list[Floats], table: Table, bands: Bands) -> list[Floats]:
        """`numbers`, but measured from what was expected wherever the detector has `bands`. In a
        series, a kind of alarm is a kind of departure, whatever the level at the time."""
        columns, shown = dict(zip(self.basis.names, numbers, strict=True)), table.shown()
        for name in columns.keys() & bands.keys() & set(shown.columns):
            expected, low, high = bands[name]
            with np.errstate(all="ignore"):
                columns[name] = (shown[name].cast(float).to_numpy() - expected) / (high - low)
        return list(columns.values())


class LearnedModel(AnomalyModel, kind="learn_from_verdicts"):
    """Its score is the log-odds that a row is real."""

    detector: AnomalyModel
    inputs: Inputs
    classifier: Classifier
    names: Annotated[tuple[str, ...], Shape("examples")]
    """What to call each of the classifier's examples."""
    ordinary: Ordinary
    dismissed: Annotated[Floats, Shape("dismissed")]
    """The `dismissed_keys` of every false alarm."""
    learned: Annotated[Ints, Shape("learned")]
    """The `fingerprints` of every row that had a label."""
    cut: float
    """The automatic threshold."""

    def dimensions(self) -> dict[str, int]:
        return {"examples": len(self.classifier.weights)}

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        codes = {known.name: len(known.values) + 2 for known in self.inputs.categories}
        wanted = [codes.get(name, 1) for name in self.inputs.basis.names]
        fits = wanted == [scale.codes for scale in self.classifier.space.columns]
        if not fits or self.ordinary.columns.max(initial=0) > len(wanted):
            raise ValueError("what was learned does not fit the columns")
        return self

    @property
    def row_wise(self) -> bool:
        return self.detector.row_wise and super().row_wise

    @property
    def streams(self) -> bool:
        return self.detector.streams and super().streams

    @property
    def is_steady(self) -> bool:
        return self.detector.is_steady

    def raw_rows(self, table: Table) -> RawRows:
        return self.detector.raw_rows(table)

    def attendance(self, table: Table) -> Attendance | None:
        return self.detector.attendance(table) if isinstance(self.detector, Attending) else None

    def bands(self, table: Table, ctx: Context) -> Bands:
        return self.detector.bands(table, ctx)

    def automatic_threshold(self, scores: Floats) -> float:
        return self.cut

    def score(self, table: Table, ctx: Context) -> Floats:
        scores = self.detector.score(table, ctx)
        rows = self._evidence(table, scores, ctx)
        log_odds = self.log_odds(rows, self.ordinary.outside(rows))
        return np.where(np.isnan(scores), np.nan, log_odds)

    def log_odds(self, rows: Evidence, outside: Outside) -> Floats:
        least = floors(outside, self.dismissed, self.classifier.space.oddness(rows))
        return np.maximum(self.classifier.log_odds(rows), least)

    def learned_from(self, table: Table) -> Bools:
        """The rows whose values are those of a row that had a label."""
        return np.isin(fingerprints(self.inputs.numbers(table, silent()), len(table)), self.learned)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        return self.explain_rows(table, np.arange(len(table)), ctx)

    def explain_rows(self, table: Table, rows: Ints, ctx: Context) -> Explanation:
        """The detector's reasons, shifted to the columns through which the verdicts raised a row,
        with a remark on a row that is like a confirmed one."""
        if self.row_wise:
            table, rows = table.take(rows), np.arange(len(rows))
        reasons = self.detector.explain_rows(table, rows, ctx)
        evidence = self._evidence(table, self.detector.score(table, ctx), ctx).take(rows)
        classifier, none = self.classifier, np.zeros(len(rows))
        prior = classifier.space.prior(evidence)
        lift = np.maximum(classifier.log_odds(evidence) - prior, 0)
        taught = lift / (lift + np.maximum(classifier.space.oddness(evidence), 1))

        lifts = dict(zip(self.inputs.basis.names, classifier.lifts(evidence.cells), strict=True))
        raised = shares(np.array([none, *(np.maximum(lifts.get(n, none), 0) for n in reasons)]))
        own = shares(np.nan_to_num([none, *(reason.term for reason in reasons.values())]))
        terms, like = (1 - taught) * own + taught * raised, self._confirmed_like(evidence)
        return {
            name: reason._replace(term=term, remark=like)
            for (name, reason), term in zip(reasons.items(), terms[1:], strict=True)
        }

    def _confirmed_like(self, rows: Evidence) -> pl.Series:
        """In words, for the rows that are of a confirmed row's kind."""
        kinds = self.classifier.kinds_of(rows.cells)
        nearest = np.abs(kinds) - 1
        words = "like " + pl.Series(self.names).gather(nearest) + ", which you confirmed"
        theirs = self.classifier.examples.take(nearest)
        is_itself = np.equal(theirs, rows.cells).all(axis=(0, 1))
        words = words.scatter(np.flatnonzero(is_itself), "you confirmed these values")
        return words.scatter(np.flatnonzero(kinds <= 0), None)

    def _evidence(self, table: Table, scores: Floats, ctx: Context) -> Evidence:
        views = view_scores(self.detector, table, scores)
        numbers, bands = self.inputs.numbers(table, silent()), self.detector.bands(table, ctx)
        return evidence_of(
            self.classifier.space, self.inputs.departures(numbers, table, bands), views
        )


def view_scores(detector: AnomalyModel, table: Table, scores: Floats) -> list[Floats]:
    views = getattr(detector, "views", None) if detector.row_wise else None
    return [scores, *(views(table, silent()).values() if callable(views) else ())]


def evidence_of(space: Space, numbers: list[Floats], views: list[Floats]) -> Evidence:
    rows = len(views[0])
    return Evidence(cells_of(space.columns, numbers, rows), cells_of(space.views, views, rows))


def fingerprints(numbers: list[Floats], rows: int) -> Ints:
    """A hash of each row that is the same on any computer."""
    hashes = np.zeros(rows, np.uint64)
    for column in numbers:
        hashes = (
            hashes ^ np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        ) * _SCRAMBLE
        hashes ^= hashes >> np.uint64(32)
    return hashes.view(np.int64)
