"""Predicting a number from a few other columns: as a trend, a weighted sum or a product."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.operators.detect.cell_view.columns import Cells
from oddflow.operators.maths.floats import FLOOR

Law = Literal["trend", "sum", "product"]

NUMBER = -1
"""In place of a code: the term is the column's number."""

_ROUNDS = 5
_MOST_TERMS = 8
_LEAST_ROWS_PER_TERM = 15
_LEAST_KNOWN_SHARE = 0.75
_INDICATORS = 8
_LEAST_INDICATED_SHARE = 0.02
_LEAST_GAIN = 0.02
_FURTHEST = 1e50


class Relation(Record, kind="detect_outlier_cells.relation"):
    """A linear function of terms: numbers on the law's scale, and indicators of categories."""

    law: Law
    columns: Annotated[Ints, Shape("terms", least=0)]
    codes: Annotated[Ints, Shape("terms")]
    weights: Annotated[Floats, Shape("terms")]
    intercept: float
    scope: int | None = None
    """A text column. The relation holds only where that has its commonest value."""

    def predicted(self, cells: Cells, column: int) -> Floats:
        """On the even scale of `column`. NaN where a term is blank, and outside the scope."""
        result = np.full(cells.rows, self.intercept)
        if self.scope is not None:
            result[cells.codes(self.scope) != 0] = np.nan
        scale = cells.forms[column].scale
        assert scale is not None
        with np.errstate(all="ignore"):
            # Term by term, since a matrix product rounds differently in another batch.
            for source, code, weight in zip(self.columns, self.codes, self.weights, strict=True):
                result += weight * _term(cells, self.law, source, code)
            if self.law == "trend":
                return result
            return scale.forward(np.exp(result) if self.law == "product" else result)

    def solved_for(self, term: int, column: int) -> Self:
        """This relation for `column`, as one for the number `term` in it."""
        is_term = self.columns == term
        weight = self.weights[is_term][0]
        return type(self)(
            law=self.law,
            columns=np.where(is_term, column, self.columns),
            codes=self.codes,
            weights=np.where(is_term, 1, -self.weights) / weight,
            intercept=-self.intercept / weight,
        )


class Regressions:
    """The terms that one law offers in a sample, from which each column's relation is chosen."""

    def __init__(self, cells: Cells, law: Law, terms: Sequence[tuple[int, int]]) -> None:
        self._law = law
        self._columns, self._codes = np.array(terms).T
        x = np.array([_term(cells, law, *term) for term in terms])
        low, self._centres, high = np.array([_marks(row[~np.isnan(row)]) for row in x]).T
        self._units = np.where(high > low, high - low, 1)
        with np.errstate(over="ignore"):
            self._x = ((x - self._centres[:, None]) / self._units[:, None]).clip(
                -_FURTHEST, _FURTHEST
            )
        # A row with a wild value is scaled down as a whole, which keeps any relation in it.
        known = np.vstack([np.ones(cells.rows), np.nan_to_num(self._x)])
        known /= np.abs(known).max(axis=0)
        gram = known @ known.T
        self._gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / gram[0, 0])

    @classmethod
    def of(cls, cells: Cells, law: Law, columns: Sequence[int]) -> Self | None:
        terms = []
        for column in columns:
            form = cells.forms[column]
            if form.nature == "number":
                if np.isfinite(_term(cells, law, column, NUMBER)).mean() >= _LEAST_KNOWN_SHARE:
                    terms.append((column, NUMBER))
            elif law == "trend":
                shares = (
                    np.bincount(cells.codes(column))[: min(form.common, _INDICATORS)] / cells.rows
                )
                terms += [(column, int(c)) for c in np.flatnonzero(shares > _LEAST_INDICATED_SHARE)]
        return cls(cells, law, terms) if len(terms) > 1 else None

    def relation(self, column: int) -> Relation | None:
        """By forward selection, then a fit that gives up on the rows that it misses by far."""
        if column not in self._columns:
            return None
        target = int(np.argmax(self._columns == column))
        terms = self._selected(target)
        weights = self._robust(target, terms)
        if weights is None:
            return None
        x, y = self._x[terms], self._x[target]
        noise = np.nanmedian(np.abs(y - weights[0] - weights[1:] @ x))
        needed = np.abs(weights[1:]) > max(noise / 2, FLOOR**0.5)
        if not needed.all() and (weights := self._robust(target, terms := terms[needed])) is None:
            return None
        slopes = weights[1:] * self._units[target] / self._units[terms]
        offset = self._centres[target] + weights[0] * self._units[target]
        intercept = offset - slopes @ self._centres[terms]
        columns, codes = self._columns[terms], self._codes[terms]
        is_grouping = codes[0] != NUMBER and not np.ptp(columns)  # Peers say that better.
        if is_grouping or not np.isfinite(intercept):
            return None
        return Relation(
            law=self._law, columns=columns, codes=codes, weights=slopes, intercept=intercept
        )

    def _selected(self, target: int) -> Ints:
        """Each step adds the term that explains most of what is left (orthogonal least squares)."""
        gram, rows = self._gram, self._x.shape[1]
        shared, lengths = gram[target].copy(), gram.diagonal().copy()
        least = FLOOR * lengths + FLOOR
        chosen: list[int] = []
        axes = np.zeros((0, len(gram)))
        for _ in range(min(_MOST_TERMS, rows // _LEAST_ROWS_PER_TERM)):
            gains = np.where(lengths > least, shared**2 / np.maximum(lengths, least), 0)
            gains[target] = 0
            best = int(np.argmax(gains >= gains.max() * (1 - FLOOR**0.5)))
            if gains[best] <= max(_LEAST_GAIN, 10 / rows) * lengths[target] + least[target]:
                break
            axis = (gram[best] - axes[:, best] @ axes) / np.sqrt(lengths[best])
            shared, lengths = shared - axis[target] * axis, lengths - axis**2
            axes = np.vstack([axes, axis])
            chosen.append(best)
        return np.array(chosen, np.int64)

    def _robust(self, target: int, terms: Ints) -> Floats | None:
        """The intercept and the weights, by reweighted least squares."""
        data = self._x[[*terms, target]]
        data = data[:, ~np.isnan(data).any(axis=0)]
        if not len(terms) or data.shape[1] < _LEAST_ROWS_PER_TERM * len(terms):
            return None
        data = np.vstack([np.ones(data.shape[1]), data])
        data /= np.abs(data).max(axis=0)
        x, y, trust = data[:-1], data[-1], np.ones(data.shape[1])
        for _ in range(_ROUNDS):
            weighted = x * trust
            weights = np.linalg.solve(weighted @ x.T + FLOOR * np.eye(len(x)), weighted @ y)
            misses = np.abs(y - weights @ x)
            rank = int(0.8 * len(y))
            usual = np.partition(misses, rank)[rank] + FLOOR
            trust = 1 / (1 + (misses / (2 * usual)) ** 2) ** 2
        return weights


def _term(cells: Cells, law: Law, column: int, code: int) -> Floats:
    if code != NUMBER:
        return np.asarray(cells.codes(column) == code, np.float64)
    if law == "trend":
        return cells.even(column)
    with np.errstate(all="ignore"):
        values = cells.values[column]
        # Too near zero to be told from it by rounding, a value has no logarithm.
        terms = np.log(np.where(values > 1e-300, values, np.nan)) if law == "product" else values
        return np.where(np.isfinite(terms), terms, np.nan)


def _marks(values: Floats) -> Floats:
    """The median, between values that few lie beyond."""
    ranks = (np.array([0.02, 0.5, 0.98]) * len(values)).astype(int)
    marks: Floats = np.partition(values, ranks)[ranks].clip(-_FURTHEST, _FURTHEST)
    return marks
