"""The leading reasons for a few rows' scores, for Explain Outliers, the report and the editor."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import silent
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.scoring.scores import Excerpt


class Cause(NamedTuple):
    """One column's part in one row's score."""

    column: str
    value: object
    usual: object
    share: float


class LeadingReasons(NamedTuple):
    """Each row's weightiest columns, in the user's own names and units."""

    names: list[str]
    values: list[pl.Series]
    usuals: list[pl.Series]
    """Like `values`, one for each name, with an item for each row."""
    columns: Ints
    """(reasons, rows): places in `names`, weightiest first."""
    shares: Floats
    """(reasons, rows): 0 where a row has no further reason."""

    @classmethod
    def of(cls, model: AnomalyModel, scored: Table, rows: Ints, most: int) -> "LeadingReasons":
        """Raises if `model` did not give `scored` its scores."""
        excerpt = Excerpt.of(model, scored, rows)
        explanation = model.explain(excerpt.table, silent())
        terms = np.nan_to_num([reason.term[excerpt.rows] for reason in explanation.values()])
        # Against the largest first, as the sum of the terms may overflow.
        largest = terms.max(axis=0)
        terms /= np.where(largest > 0, largest, 1)
        terms /= np.maximum(terms.sum(axis=0), 1)
        columns = np.argsort(-terms, axis=0, kind="stable")[:most]
        return cls(
            list(explanation),
            [reason.value.gather(excerpt.rows) for reason in explanation.values()],
            [reason.usual.gather(excerpt.rows) for reason in explanation.values()],
            columns,
            np.take_along_axis(terms, columns, axis=0),
        )

    def of_row(self, row: int) -> list[Cause]:
        return [
            Cause(self.names[at], self.values[at][row], self.usuals[at][row], share)
            for at, share in zip(self.columns[:, row], self.shares[:, row].tolist(), strict=True)
            if share > 0
        ]

    def frame(self, reasons: int) -> pl.DataFrame:
        """For each reason its column, value, usual value and share. Values are numbers if every
        column of the model is, and otherwise text."""
        numeric = all(column.dtype.is_numeric() for column in (*self.values, *self.usuals))
        values, usuals = (
            pl.concat([column.cast(pl.Float64 if numeric else pl.String) for column in columns])
            for columns in (self.values, self.usuals)
        )
        rows = self.shares.shape[1]
        lacking = ((0, reasons - len(self.shares)), (0, 0))
        result: dict[str, pl.Series] = {}
        for number, (columns, shares) in enumerate(
            zip(np.pad(self.columns, lacking), np.pad(self.shares, lacking), strict=True), 1
        ):
            unused = np.flatnonzero(shares == 0)
            places = pl.Series(columns).scatter(unused, None)
            cells = places * rows + pl.Series(np.arange(rows))
            result[f"reason_{number}"] = pl.Series(self.names).gather(places)
            result[f"value_{number}"] = values.gather(cells)
            result[f"usual_{number}"] = usuals.gather(cells)
            result[f"share_{number}"] = pl.Series(shares).scatter(unused, None)
        return pl.DataFrame(result)
