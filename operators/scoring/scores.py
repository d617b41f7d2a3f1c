"""Finding a table's scores, and making sure that they are a given model's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from oddflow.engine.context import Context, silent
from oddflow.engine.errors import InsertBefore, OddflowError
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.points import LARGEST, Bools, Floats, Ints
from oddflow.engine.preparation import prepared
from oddflow.engine.schema import CONTENTS, NUMERIC, Column, Schema
from oddflow.engine.table import Table

_CHECKED_ROWS = 64


def find_score(schema: Schema, name: str | None = None, port: str = "exa") -> Column | None:
    """The column `name`, or else the one with the score role. None if only the run can tell."""
    if name:
        column = schema.expect(name, "score_column")
    else:
        column = next(iter(schema.with_role("score")), None)
    if column and column.kind not in NUMERIC:
        raise OddflowError(
            f'the score, column "{column.name}", holds {CONTENTS[column.kind]}. Choose another.'
        )
    if column or not schema.complete:
        return column
    raise OddflowError(
        f"the table at `{port}` has no score. Put a detector or Apply Model before this step, or "
        "say which column holds the score.",
        InsertBefore("Add Detect Outlier (Automatic)", "detect_outlier_auto", port=port),
    )


def read_scores(table: Table, name: str | None = None) -> Floats:
    """Finite scores, with NaN where a row has none."""
    column = find_score(table.schema, name)
    assert column is not None
    scores: Floats = table[column.name].cast(float).to_numpy()
    return np.clip(scores, -LARGEST, LARGEST) if np.isinf(scores).any() else scores


def read_flags(table: Table) -> Bools | None:
    flags = table.result("outlier")
    return None if flags is None else flags.cast(bool).fill_null(False).to_numpy()


def require_both_classes(anomalous: Bools, port: str) -> None:
    """`anomalous` is of the rows that have a score and a label."""
    if anomalous.all() or not anomalous.any():
        raise OddflowError(
            f"the table at `{port}` has no scored "
            f"{'normal rows' if anomalous.any() else 'anomalies'}, and measuring needs both "
            "classes. Check its labels and `outlier_label`."
        )


def without_gaps(scores: Floats) -> Floats:
    gaps = np.isnan(scores)
    return scores[~gaps] if gaps.any() else scores


def worst_rows(scores: Floats, count: int) -> Ints:
    """The rows with the highest scores, worst first. Ties keep the order of the table."""
    known = without_gaps(scores)
    lowest = np.partition(known, -count)[-count] if count < len(known) else -np.inf
    above = np.flatnonzero(scores > lowest)
    rows = np.append(above, np.flatnonzero(scores == lowest)[: count - len(above)])
    return rows[np.argsort(-scores[rows], kind="stable")]


def scored_by(model: AnomalyModel, table: Table, ctx: Context, port: str = "exa") -> Table:
    """`table` with the scores of `model`. Those that it has already are checked on a sample."""
    if not table.schema.with_role("score"):
        return model.apply(table, ctx)
    scores = read_scores(table)
    spaced = np.arange(0, len(table), len(table) // _CHECKED_ROWS + 1)
    Excerpt.of(model, table, np.union1d(spaced, worst_rows(scores, _CHECKED_ROWS)), port)
    return table


def planned_scores(model: ModelSpec, schema: Schema) -> Schema:
    """The columns that `scored_by` gives."""
    if schema.with_role("score"):
        return schema
    if model.adds is None or not schema.complete:
        return replace(schema, complete=False)
    return reduce(Schema.with_result, model.adds, schema)


class Excerpt(NamedTuple):
    """As little of a scored table as a model needs to give some of its rows their scores."""

    table: Table
    rows: Ints
    """Where those rows stand in `table`."""

    @classmethod
    def of(cls, model: AnomalyModel, table: Table, rows: Ints, port: str = "exa") -> "Excerpt":
        """Raises if the model does not give the rows the scores that they have."""
        scores = read_scores(table)[rows]
        for excerpt, found in cls._tries(model, table, rows):
            if np.allclose(found, scores, rtol=1e-6, atol=1e-12, equal_nan=True):
                return excerpt
        raise OddflowError(
            f"the scores at `{port}` were not made by the model at `mod`, or the rows have changed "
            f"since. Take both from one step, or wire unscored rows to `{port}`."
        )

    @classmethod
    def _tries(
        cls, model: AnomalyModel, table: Table, rows: Ints
    ) -> Iterator[tuple["Excerpt", Floats]]:
        def scored(excerpt: Excerpt) -> tuple[Excerpt, Floats]:
            return excerpt, model.score(excerpt.table, silent())[excerpt.rows]

        if model.row_wise:
            yield scored(cls(table.take(rows), np.arange(len(rows))))
            return
        # Past its windows a row usually stands alone, but not for a time-series detector.
        with suppress(OddflowError):
            yield scored(cls(_past_windows(model, table).take(rows), np.arange(len(rows))))
        yield scored(cls(table, rows))


def _past_windows(model: AnomalyModel, table: Table) -> Table:
    for basis in model.bases:
        steps = basis.preparation
        if windows := [at for at, fitted in enumerate(steps) if not fitted.transform.row_wise]:
            table = prepared(table, steps[: windows[-1] + 1], (), silent())
    return table
