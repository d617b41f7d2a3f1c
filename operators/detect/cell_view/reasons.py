"""Saying what a cell was compared with, in the user's names and units."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.errors import counted
from oddflow.engine.explanation import PEERS, Condition, Explanation
from oddflow.operators.detect.categories import MixedModel
from oddflow.operators.detect.cell_view.category_checks import Combination, Common
from oddflow.operators.detect.cell_view.checks import Check
from oddflow.operators.detect.cell_view.columns import Cells
from oddflow.operators.detect.cell_view.date_checks import Lag
from oddflow.operators.detect.cell_view.groups import By, grouped
from oddflow.operators.detect.cell_view.number_checks import Near
from oddflow.operators.detect.cell_view.relations import Relation
from oddflow.operators.detect.cell_view.rules import Filled, Positive, Spelling, Whole
from oddflow.operators.detect.cell_view.view import CellView, Verdicts
from oddflow.operators.scoring.wording import contrasted, readable, verbatim

_TOLD_COLUMNS = 5
_MOST_NAMED = 3
_EXACT = 0.001
_SPANS = {"day": 1, "hour": 24, "minute": 24 * 60, "second": 24 * 60 * 60}


class Comparison(NamedTuple):
    clause: str | None = None
    peers: tuple[Condition, ...] = ()


class Narrator:
    """Words the verdicts on one block of rows."""

    def __init__(self, model: MixedModel, view: CellView, cells: Cells) -> None:
        self._view, self._cells = view, cells
        self._columns = model.basis.columns
        self._categories = {known.name: known.values for known in model.categories}
        # What preparation has rewritten is no longer in the user's units, and cannot be quoted.
        self._prepared = {n for fitted in model.basis.preparation for n in fitted.transform.writes}
        self._rows = "row" if view.sampled == view.rows else "sampled row"

    def told(self, explanation: Explanation, verdicts: Verdicts) -> Explanation:
        """`explanation`, with a comparison for the few cells that weigh most in each row."""
        leading = np.argsort(-verdicts.blame, axis=0, kind="stable")[:_TOLD_COLUMNS]
        explanation = dict(explanation)
        for at in np.unique(leading):
            name = self._columns[at].name
            if (reason := explanation.get(name)) is None:
                continue
            rows = np.flatnonzero((leading == at).any(axis=0) & (verdicts.checks[at] >= 0))
            places: dict[Comparison, int] = {Comparison(): 0}
            chosen = np.zeros(self._cells.rows, np.int64)
            cells = rows.tolist(), reason.value.gather(rows), reason.usual.gather(rows)
            for row, value, usual in zip(*cells, strict=True):
                check = self._view.checks[verdicts.checks[at, row]]
                comparison = self._comparison(check, row, contrasted(value, usual)[1])
                chosen[row] = places.setdefault(comparison, len(places))
            clauses = pl.Series([each.clause for each in places], dtype=pl.String)
            peers = _as_series([each.peers for each in places])
            # A fraction among whole numbers is neither high nor low.
            whole = [k for k, check in enumerate(self._view.checks) if isinstance(check, Whole)]
            fractions = np.flatnonzero(np.isin(verdicts.checks[at], whole))
            explanation[name] = reason._replace(
                usual=reason.usual.clone().scatter(fractions, None),
                comparison=clauses.gather(chosen),
                peers=peers.gather(chosen),
            )
        return explanation

    def _comparison(self, check: Check, row: int, usual: str) -> Comparison:
        match check:
            case Filled():
                return self._filled(check, row)
            case Near() if check.relation and usual:
                return Comparison(self._predicted(check.relation, usual))
            case Near() if check.by and usual:
                who, peers = self._peers(check.by, row)
                size = counted(int(check.sizes[self._group(check.by, row)]), self._rows)
                return Comparison(f"rows {who} have about {usual} ({size})", peers)
            case Combination():
                return self._combination(check, row, usual)
            case Lag():
                return Comparison(self._lag(check))
            case _ if self._columns[check.column].name in self._prepared:
                return Comparison()
            case _:
                return Comparison(self._alone(check, row, usual))

    def _filled(self, check: Filled, row: int) -> Comparison:
        if np.isfinite(self._cells.values[check.column, row]):
            return Comparison()
        if self._cells.empty[row]:
            return Comparison(
                f"{_share(check.rows - check.empty_rows, check.rows)} have some value"
            )
        filled = check.rows - check.blanks - check.infinities
        finite = "finite " if np.isinf(self._cells.values[check.column, row]) else ""
        return Comparison(f"{_share(filled, check.rows)} have a {finite}value")

    def _alone(self, check: Check, row: int, usual: str) -> str | None:
        """For the checks that look at no other column."""
        match check:
            case Whole():
                return f"{_share(check.rows - check.fractions, check.rows)} have a whole number"
            case Positive():
                return f"{_share(check.positives, check.rows)} are above 0, usually about {usual}"
            case Spelling():
                twin = self._cells.twins[check.column][row]
                return f"{counted(int(check.counts[twin]), 'row')} spell it {usual}"
            case Common() if self._columns[check.column].kind == "text":
                place = self._cells.values[check.column, row]
                if place >= 0:
                    count = int(check.counts[int(place)])
                    verb = "has" if count == 1 else "have"
                    return f"{_share(count, check.rows)} {verb} that"
                if place < 0 and check.counts.sum() == check.rows:
                    return f"none of {counted(check.rows, 'row')} had that"
        return None

    def _combination(self, check: Combination, row: int, usual: str) -> Comparison:
        counts = check.table[self._group(check.by, row)]
        if not counts.any():
            return Comparison()
        who, peers = self._peers(check.by, row)
        form, code = self._view.forms[check.column], int(counts.argmax())
        if 2 * counts[code] <= counts.sum() and form.categorical:
            own = counts[self._cells.codes(check.column)[row]]
            share = _share(own, counts.sum(), self._rows)
            return Comparison(f"{share} {who} {'has' if own == 1 else 'have'} that", peers)
        if code == len(counts) - 1:
            usual = "a blank"
        elif not form.categorical:
            usual = "a value"
        elif code == form.other:
            usual = "a rare value"
        return Comparison(
            f"{_share(counts[code], counts.sum(), self._rows)} {who} have {usual}", peers
        )

    def _predicted(self, relation: Relation, usual: str) -> str:
        names = [self._columns[at].name for at in relation.columns]
        if self._prepared.intersection(names):
            return f"the other columns suggest about {usual}"
        if formula := _formula(relation, names):
            return f"{formula} gives {usual}"
        *first, last = names = list(dict.fromkeys(names))
        if len(names) > _MOST_NAMED:
            first, last = (
                names[: _MOST_NAMED - 1],
                counted(len(names) - _MOST_NAMED + 1, "other column"),
            )
        who = f"{', '.join(first)} and {last} suggest" if first else f"{last} suggests"
        return f"{who} about {usual}"

    def _lag(self, check: Lag) -> str:
        days, since = check.scale.backward(np.zeros(1))[0], self._columns[check.since].name
        for unit, daily in _SPANS.items():
            if days * daily >= 1:
                return f"it usually comes {counted(round(days * daily), unit)} after {since}"
        return f"it is usually the same as {since}"

    def _group(self, by: By, row: int) -> int:
        return int(grouped(self._cells, by, slice(row, row + 1)).places[0])

    def _peers(self, by: By, row: int) -> tuple[str, tuple[Condition, ...]]:
        if self._prepared.intersection(self._columns[at].name for at in by):
            return "like it", ()
        words, conditions = zip(*(self._condition(at, row) for at in by), strict=True)
        return "with " + " and ".join(words), conditions

    def _condition(self, at: int, row: int) -> tuple[str, Condition]:
        column, form = self._columns[at], self._view.forms[at]
        name, code = column.name, self._cells.codes(at)[row]
        if code >= form.other:
            return f"no {name}", Condition(name)
        if not form.bins:
            value = self._categories[name][code]
            return f"{name} {verbatim(value)}", Condition(name, value)
        low, high = float(form.bins.lows[code]), float(form.bins.highs[code])
        if column.kind == "boolean":
            return f"{name} {verbatim(bool(low))}", Condition(name, verbatim(bool(low)))
        if form.categorical or low == high:
            return f"{name} {readable(low)}", Condition(name, low=low, high=high)
        if code == 0:
            return f"{name} up to {readable(high)}", Condition(name, high=high)
        if code == form.other - 1:
            return f"{name} from {readable(low)}", Condition(name, low=low)
        return f"{name} {readable(low)} to {readable(high)}", Condition(name, low=low, high=high)


def _as_series(peers: Sequence[tuple[Condition, ...]]) -> pl.Series:
    """By way of JSON, which Polars reads many times as fast as nested Python values."""
    texts = [json.dumps([condition._asdict() for condition in own]) for own in peers]
    return pl.Series(texts).str.json_decode(PEERS)


def _share(count: int, rows: int, noun: str = "row") -> str:
    return (
        f"all {counted(rows, noun)}"
        if count == rows
        else f"{count:,} of {counted(int(rows), noun)}"
    )


def _formula(relation: Relation, names: Sequence[str]) -> str | None:
    """`quantity × price` or `gross − tax`, if the relation is as plain as that."""
    weights = relation.weights
    plain = np.allclose(np.abs(weights), 1, atol=_EXACT) and abs(relation.intercept) < 5 * _EXACT
    if relation.law == "trend" or not plain or len(names) < 2 or weights.max() < 0:
        return None
    more, less = (" × ", " ÷ ") if relation.law == "product" else (" + ", " − ")
    terms = sorted(zip(weights < 0, relation.columns, names, strict=True))
    return "".join((less if falls else more) + name for falls, _, name in terms).removeprefix(more)
