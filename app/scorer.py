"""Scoring from a service: load a model once, then call it with rows as they come."""

import threading
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, overload

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import AnomalyModel, Model
from oddflow.engine.schema import Schema, loose
from oddflow.engine.scorer import BoundScorer, Counts
from oddflow.engine.storage.model_file import load_model
from oddflow.engine.table import Table
from oddflow.operators.files.cells.dates import to_dates
from oddflow.operators.models.history import History


class Scorer:
    """Call it with a dict for one row and get a dict with `score` (and `outlier`); call it with a
    frame and get a `Table`. A rolling window reaches back into the rows of earlier calls.

    With `state`, it carries on from the history in that file, to which `save_state` writes."""

    def __init__(
        self, model: Model | str | PathLike[str], state: str | PathLike[str] | None = None
    ) -> None:
        loaded = model if isinstance(model, Model) else load_model(Path(model))
        if not isinstance(loaded, AnomalyModel):
            raise OddflowError(f"a Scorer takes a detector's model, not {loaded.noun}.")
        self.model = loaded
        columns = loaded.raw_columns
        self._bound = BoundScorer(loaded, Schema(tuple(columns)))
        self._date_formats = {loose(c.name): c.format for c in columns if c.kind == "date"}
        self._history = None if state is None else History(loaded, Path(state))
        self._turn = threading.Lock()

    @property
    def counts(self) -> Counts:
        """The `rows`, `unscored` and `outliers` of all calls so far."""
        return self._bound.counts

    @overload
    def __call__(self, rows: Mapping[str, Any]) -> dict[str, Any]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, rows: object) -> Table: ...
    def __call__(self, rows: Any) -> dict[str, Any] | Table:
        ctx = Context()
        with parallel.working():
            if not isinstance(rows, Mapping):
                return self._scored(Table(rows), ctx)
            if plain := self._bound.plain_row(rows, ctx):
                return plain
            scored = self._scored(self._one_row(rows), ctx)
        results = {role: scored.result(role) for role in self.model.adds or ()}
        return {role: values[0] for role, values in results.items() if values is not None}

    def save_state(self) -> None:
        """Write the history of all calls so far, whole or not at all."""
        if self._history is None:
            raise OddflowError("there is no file to save to. Give the Scorer a `state`.")
        with self._turn:
            self._history.save()

    def _scored(self, table: Table, ctx: Context) -> Table:
        if self._history is None or self.model.row_wise:
            return self._bound(table, ctx)
        with self._turn:
            # A sensor may well send the same reading twice.
            scored = self._history.score(table, ctx, may_repeat=False)
            self._bound.counts += Counts.of(scored)
        return scored

    def _one_row(self, row: Mapping[str, Any]) -> Table:
        """JSON has no dates, so they may come as text: in ISO's form, or as in training."""

        def column(name: str, value: Any) -> pl.Series:
            values = pl.Series(name, [value])
            if not (isinstance(value, str) and loose(name) in self._date_formats):
                return values
            is_iso = value[:4].isdigit() and value[4:5] == "-"
            return to_dates(values, None if is_iso else self._date_formats[loose(name)])

        return Table(pl.DataFrame([column(str(name), value) for name, value in row.items()]))
