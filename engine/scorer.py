"""Scoring new rows. Apply Model, streams, services and the estimator all come through here."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.matching import absent_columns
from oddflow.engine.memory import Memory, State
from oddflow.engine.model import AnomalyModel, Assessment, ModelSpec
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey

_JUST_ABOVE = 1e-9


@dataclass(frozen=True)
class Counts:
    """None stands where the rows had no such column."""

    rows: int = 0
    unscored: int | None = None
    outliers: int | None = None
    new_outliers: int | None = None
    """Among rows that the model had not learned from; None if it was given no such rows."""

    @classmethod
    def of(cls, table: Table) -> Self:
        scores, flags, origin = table.result("score"), table.result("outlier"), table.origin
        unscored = None if scores is None else scores.null_count()
        if flags is None:
            return cls(len(table), unscored)
        flags = flags.cast(pl.Boolean, strict=False)
        new = int(flags.filter(origin.new_rows).sum()) if origin and origin.is_new else None
        return cls(len(table), unscored, int(flags.sum()), new)

    def __add__(self, other: "Counts") -> "Counts":
        def both(a: int | None, b: int | None) -> int | None:
            return b if a is None else a + (b or 0)

        return Counts(
            self.rows + other.rows,
            both(self.unscored, other.unscored),
            both(self.outliers, other.outliers),
            both(self.new_outliers, other.new_outliers),
        )


class BoundScorer:
    """A model bound to the columns of its input. It takes that input batch by batch.

    What it gives knows its `origin`, and so its reasons. Threads may share it; with a model that
    looks back, they take turns.
    """

    def __init__(self, model: AnomalyModel, schema: Schema, state: State | None = None) -> None:
        check_columns(model.spec, schema)
        self.model = model
        self.state: State = state or {}
        """What the model's windows keep of the batches so far."""
        self.counts = Counts()
        self._counting = threading.Lock()
        self._turn = nullcontext() if model.row_wise else threading.Lock()

    @classmethod
    def of_step(cls, ctx: Context, model: AnomalyModel, schema: Schema) -> "BoundScorer":
        """The same one for each batch of a stream."""
        if "scorer" not in ctx.lasting:
            ctx.lasting["scorer"] = cls(model, schema)
        scorer: BoundScorer = ctx.lasting["scorer"]
        return scorer if scorer.model is model else cls(model, schema)

    def __call__(self, table: Table, ctx: Context) -> Table:
        """`table` with scores, and with flags if the model has a threshold."""
        with self._turn:
            memory = Memory(self.state)
            scored = self.model.apply(table, replace(ctx, memory=memory))
            self.state = memory.after
        if ctx.on_survey:
            ctx.on_survey(Survey.of(self.model, scored, self.model.profile))
        scored = scored.with_origin(scored.origin and scored.origin.as_new(scored))
        with self._counting:
            self.counts += Counts.of(scored)
        return scored

    def plain_row(self, row: Mapping[str, Any], ctx: Context) -> dict[str, Any] | None:
        """The results of a row of ordinary numbers, in a tenth of the time that a table takes.
        None if the row or the model needs more care than that."""
        found = self.model.assess_row(row, ctx)
        if found is None:
            return None
        score, threshold = found
        results = {"score": score} | ({} if threshold is None else {"outlier": score > threshold})
        flags = None if threshold is None else int(score > threshold)
        with self._counting:
            self.counts += Counts(1, 0, flags, flags)
        return results

    def assess(self, table: Table, ctx: Context) -> Assessment:
        """The bare numbers. The rows are neither counted nor remembered.

        With no flag to tell it by, a row that is like nothing in training scores at least just
        above its threshold.
        """
        scores, thresholds = self.model.assess(table, replace(ctx, memory=Memory(self.state)))
        if thresholds is not None and (surprises := self.model.surprises(table)):
            lifted = np.maximum(scores, thresholds + _JUST_ABOVE * (1 + np.abs(thresholds)))
            scores = np.where(surprises.outliers(scores), lifted, scores)
        return Assessment(scores, thresholds)


def check_columns(model: ModelSpec, schema: Schema) -> None:
    """Raise if a raw table lacks what the model needs. A prepared one may have used it up."""
    is_raw = schema.complete and not any(column.derived for column in schema)
    if is_raw and (absent := [name for name in model.needs if not schema.find(name)]):
        raise absent_columns(absent, schema.drop(model.needs).names)
