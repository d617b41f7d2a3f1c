"""The leading reasons for a few rows' scores, for Explain Outliers, the report and the editor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Condition, Explanation
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.files.cells import durations
from oddflow.operators.maths.statistics.combining import shares
from oddflow.operators.scoring.bare_threshold import BareThreshold
from oddflow.operators.scoring.wording import contrasted, verbatim

_LEAST_SHARE = 0.01
_LEAST_TOLD_SHARE = 0.2


class Cause(NamedTuple):
    """One cell's part in its row's score."""

    column: str
    value: object
    usual: object
    share: float
    comparison: str | None = None
    """What the value was compared with, as a clause to follow "where"."""
    peers: tuple[Condition, ...] = ()
    """The rows that it was compared with meet all of these. With none, they are all the rows."""
    occasion: str | None = None
    """When the usual value is usual: `on a Wednesday`."""
    remark: str | None = None
    """On the whole row: `like row 812, which you confirmed`."""
    format: str | None = None
    """How the column was written in its file."""

    @property
    def phrase(self) -> str:
        """`fare 120, usually 5`, or `country IT, where city Berlin has DE in 44 of 45 rows`."""
        return f"{verbatim(self.column)} {self.contrast}"

    @property
    def contrast(self) -> str:
        """The phrase without the column's name, for a layout that shows the name apart."""
        value, usual = contrasted(self._as_written(self.value), self._as_written(self.usual))
        if self.comparison:
            return f"{value}, where {self.comparison}"
        told = f"{value} {self.occasion}" if self.occasion else value
        return value if usual in ("", value) else f"{told}, usually {usual}"

    def _as_written(self, value: object) -> object:
        if durations.is_format(self.format) and isinstance(value, float):
            return durations.spelled(pl.Series([value]), self.format)[0] or value
        return value


def in_words(causes: Sequence[Cause]) -> str:
    """A row's leading cause, and any others that weigh enough to mention, on one line."""
    told = [*causes[:1], *(cause for cause in causes[1:] if cause.share >= _LEAST_TOLD_SHARE)]
    remarks = [cause.remark for cause in causes[:1] if cause.remark]
    return "; ".join([*(cause.phrase for cause in told), *remarks])


def has_reasons(scored: Table) -> bool:
    model = scored.origin and scored.origin.model
    return model is not None and not isinstance(model, BareThreshold)


def causes(scored: Table, rows: Ints, most: int) -> list[list[Cause]]:
    """For each of `rows`, the cells that weigh most in its score."""
    return _causes(scored, _explanation(scored, rows), len(rows), most)


def _causes(scored: Table, explanation: Explanation, rows: int, most: int) -> list[list[Cause]]:
    named = [(name, reason.series) for name, reason in explanation.items()]
    formats = {column.name: column.format for column in scored.schema}

    def cause(row: int, place: int, share: float) -> Cause:
        name, series = named[place]
        value, usual, comparison, peers, *words = (part[row] for part in series)
        conditions = () if peers is None else tuple(Condition(**each) for each in peers)
        found = Cause(name, value, usual, share, comparison, conditions, *words)
        return found._replace(format=formats.get(name))

    places, parts = _leading(explanation, rows, most)
    return [
        [cause(row, *pair) for pair in zip(own, its, strict=True) if pair[1] >= _LEAST_SHARE]
        for row, (own, its) in enumerate(zip(places.T.tolist(), parts.T.tolist(), strict=True))
    ]


def reason_columns(scored: Table, rows: Ints, most: int) -> pl.DataFrame:
    """`causes` as a table: for each its column, value, usual value and share. Values are numbers
    if every column of the model is, and otherwise text. Last, `why` says it in words."""
    explanation = _explanation(scored, rows)
    both = [r.value for r in explanation.values()], [r.usual for r in explanation.values()]
    numeric = all(column.dtype.is_numeric() for columns in both for column in columns)
    dtype = pl.Float64 if numeric else pl.String
    values, usuals = (
        pl.concat([pl.Series(dtype=dtype), *(column.cast(dtype) for column in columns)])
        for columns in both
    )
    result: dict[str, pl.Series] = {}
    leading = zip(*_leading(explanation, len(rows), most), strict=True)
    for number, (columns, parts) in enumerate(leading, 1):
        unused = np.flatnonzero(parts == 0)
        places = pl.Series(columns).scatter(unused, None)
        cells = places * len(rows) + pl.Series(np.arange(len(rows)))
        result[f"reason_{number}"] = pl.Series(list(explanation), dtype=pl.String).gather(places)
        result[f"value_{number}"] = values.gather(cells)
        result[f"usual_{number}"] = _without_rounding_noise(usuals.gather(cells))
        result[f"share_{number}"] = pl.Series(parts).scatter(unused, None)
    words = [in_words(own) or None for own in _causes(scored, explanation, len(rows), most)]
    return pl.DataFrame(result | {"why": pl.Series(words, dtype=pl.String)})


def _without_rounding_noise(values: pl.Series) -> pl.Series:
    """53.5, and not 53.49999999999999."""
    return values.round_sig_figs(12) if values.dtype.is_float() else values


def _explanation(scored: Table, rows: Ints) -> Explanation:
    if not (scored.origin and has_reasons(scored)):
        raise OddflowError(
            "These scores have no reasons: no model gave them, or their rows have changed since."
        )
    return scored.origin.explain(rows)


def _leading(explanation: Explanation, rows: int, most: int) -> tuple[Ints, Floats]:
    """Two (most, rows) arrays: places in `explanation`, weightiest first, and their shares. A
    share is 0 where a row has no further reason."""
    parts = shares(
        np.nan_to_num([*(r.term for r in explanation.values()), *np.zeros((most, rows))])
    )
    places = np.argsort(-parts, axis=0, kind="stable")[:most]
    return places, np.take_along_axis(parts, places, axis=0)
