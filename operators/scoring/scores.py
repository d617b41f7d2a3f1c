"""Finding a table's scores, and making sure that they are a given model's."""

from dataclasses import replace
from functools import reduce

import numpy as np

from oddflow.engine.context import Context, silent
from oddflow.engine.errors import InsertBefore, OddflowError
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.points import LARGEST, Bools, Floats, Ints
from oddflow.engine.schema import CONTENTS, NUMERIC, Column, Schema
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.table import Table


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


def oddest_rows(scored: Table, count: int) -> Ints:
    """As `worst_rows`, but new rows that are like nothing in training come first."""
    scores = read_scores(scored)
    surprising = scored.origin.surprising_rows if scored.origin else None
    if surprising is None:
        return worst_rows(scores, count)
    first = worst_rows(np.where(surprising, np.nan_to_num(scores, nan=LARGEST), np.nan), count)
    return np.append(first, worst_rows(np.where(surprising, np.nan, scores), count))[:count]


def scored_by(model: AnomalyModel, table: Table, ctx: Context, port: str = "exa") -> Table:
    """`table` with the scores of `model`, and with it as their origin."""
    if not table.schema.with_role("score"):
        return BoundScorer.of_step(ctx, model, table.schema)(table, ctx)
    origin = table.origin
    if origin and origin.model and model.scores_like(origin.model):
        return table
    # Scores that were read from a file, or whose rows were rewritten, have to prove themselves.
    again = model.apply(table, silent())
    if not np.allclose(read_scores(again), read_scores(table), 1e-6, 1e-12, equal_nan=True):
        raise OddflowError(
            f"the scores at `{port}` were not made by the model at `mod`, or the rows have changed "
            f"since. Take both from one step, or wire unscored rows to `{port}`.",
            code="other_model",
        )
    assert again.origin
    return table.with_origin(again.origin.as_new() if origin and origin.is_new else again.origin)


def planned_scores(model: ModelSpec, schema: Schema) -> Schema:
    """The columns that `scored_by` gives."""
    if schema.with_role("score"):
        return schema
    if model.adds is None or not schema.complete:
        return replace(schema, complete=False)
    return reduce(Schema.with_result, model.adds, schema)
