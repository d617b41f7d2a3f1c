"""Choosing the checks that suit each column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.categories import Categories
from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.detect.cell_view.category_checks import (
    MOST_PAIRS,
    Combination,
    Common,
    outcomes,
)
from oddflow.operators.detect.cell_view.checks import Check, Family
from oddflow.operators.detect.cell_view.columns import (
    MOST_CODES,
    Bins,
    Cells,
    Form,
    Scale,
    is_mirrored,
)
from oddflow.operators.detect.cell_view.date_checks import Lag, Recent
from oddflow.operators.detect.cell_view.groups import (
    LEAST_ROWS,
    Groups,
    best_groupings,
    gain_for_codes,
    gain_for_numbers,
    grouped,
    norms,
)
from oddflow.operators.detect.cell_view.number_checks import Near, peers
from oddflow.operators.detect.cell_view.relations import NUMBER, Law, Regressions, Relation
from oddflow.operators.detect.cell_view.rules import Filled, Positive, Spelling, Whole, fractional
from oddflow.operators.detect.cell_view.view import CellView
from oddflow.operators.maths.floats import FLAT

SAMPLE_ROWS = 16_384

_WORTHWHILE = 0.85
_BROKEN = 10  # times an ordinary miss
_MOSTLY = 0.8
_EXACT = 0.01
_MOST_SOLVED = 2
_COMBINATIONS = 3
_MOST_CANDIDATES = 16
_ASSOCIATION_ROWS = 2048
_LEAST_ROWS_TO_RELATE = 20


def learned(
    points: Points,
    dates: Sequence[int],
    windowed: Sequence[int],
    categories: Mapping[int, Categories],
    twins: Mapping[int, Ints],
    rng: np.random.Generator,
) -> CellView:
    """Rules are counted on all rows. Peers and relations are learned from a sample.

    A blank says nothing in a `windowed` column, which has one while its window fills.
    """
    rows = rng.choice(points.n, min(points.n, SAMPLE_ROWS), replace=False)
    sample = points.matrix(rows)
    forms = tuple(form_of(sample[at], at in dates, categories.get(at)) for at in range(points.d))
    cells = Cells(forms, sample, {at: own[rows] for at, own in twins.items()})
    checks = list(checks_on_all_rows(points, forms, categories, twins))
    for own in parallel.each(Learner(cells).checks, range(points.d)):
        checks += own
    checks = [
        c for c in checks if c.column not in windowed or not isinstance(c, Filled | Combination)
    ]
    view = CellView(
        forms=forms,
        checks=tuple(checks),
        rows=points.n,
        sampled=len(rows),
        weights=np.ones(len(Family)),
    )
    return view.calibrated(cells)


def form_of(values: Floats, is_date: bool, categories: Categories | None) -> Form:
    """From a sample of the column."""
    known = values[np.isfinite(values)]
    if categories and categories.rows:
        return Form(nature="text", common=int(np.sum(categories.counts[:MOST_CODES] > 1)))
    if not len(known):
        return Form(nature="empty")
    if is_date:
        return Form(nature="date")
    scale = Scale.of(np.abs(known)) if (mirrored := is_mirrored(known)) else Scale.of(known)
    return Form(nature="number", scale=scale, bins=Bins.of(known), mirrored=mirrored)


def checks_on_all_rows(
    points: Points,
    forms: Sequence[Form],
    categories: Mapping[int, Categories],
    twins: Mapping[int, Ints],
) -> Iterator[Check]:
    """Those that need only counts."""
    rows, gaps = points.n, points.gaps
    empty = 0
    if len(gaps) == points.d:
        empty = int(np.logical_and.reduce([np.isnan(values) for values in points.columns]).sum())
    for column, (form, values) in enumerate(zip(forms, points.columns, strict=True)):
        parallel.checkpoint()
        missing = values[gaps.get(column, slice(0))]
        blanks = int(np.isnan(missing).sum())
        if blanks < rows:
            infinities = len(missing) - blanks
            yield Filled(
                column=column, rows=rows, blanks=blanks, infinities=infinities, empty_rows=empty
            )
        filled = rows - len(missing)
        if form.nature == "text":
            counts, misspelt = categories[column].counts, int(np.sum(twins[column] >= 0))
            yield Common(column=column, rows=filled, counts=counts)
            yield Spelling(column=column, rows=filled, misspelt=misspelt, counts=counts)
        elif form.bins:
            if form.categorical and not _is_count(form):
                counts = np.bincount(form.codes(values), minlength=form.levels)[: form.other]
                yield Common(column=column, rows=filled, counts=counts)
            if (
                form.scale
                and np.sum(values < 0) ** 2 < filled
                and np.sum(values > form.scale.step / 100) > 5
            ):
                yield Positive.of(column, values[np.isfinite(values)], form.scale.step)
            if np.ptp(np.rint(form.bins.lows) / 2) and fractional(form.bins.lows).mean() < 0.5:
                fractions = round(fractional(values).sum())
                if fractions**2 < filled:
                    yield Whole(column=column, rows=filled, fractions=fractions)


def _is_count(form: Form) -> bool:
    """Whether its values follow each other in steps, so that a rare one is just the next."""
    assert form.bins and form.scale
    return form.other > 2 and bool(
        np.ptp(form.bins.lows / 2) < form.scale.step / 2 * (form.other - 0.5)
    )


class Learner:
    """Learns from a sample how each column depends on the others."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._varying = [
            column
            for column, form in enumerate(cells.forms)
            if form.nature in ("number", "text") and np.ptp(cells.codes(column))
        ]
        laws = (Regressions.of(cells, law, self._varying) for law in get_args(Law))
        self._regressions = [regressions for regressions in laws if regressions]
        self._associations = self._associated()
        self._relations = parallel.each(
            lambda column: self._best(column, self._fitted(column)), range(len(cells.forms))
        )

    def checks(self, column: int) -> list[Check]:
        cells, form = self._cells, self._cells.forms[column]
        checks: list[Check] = []
        if form.nature == "number":
            checks.append(Near.of(cells, column))
        if form.nature == "date":
            checks += [Recent.of(cells, column), *self._lag(column)]
        if np.isfinite(cells.values[column]).sum() < _LEAST_ROWS_TO_RELATE:
            return checks
        candidates = self._candidates(column)
        if self._is_measured(column):
            related = self._related(column, candidates)
            # A relation follows a number past the ends of its ranges, where peers would not.
            others = [at for at in candidates if not related or cells.forms[at].categorical]
            best = best_groupings(cells, others, gain_for_numbers(cells.sizes(column)), 1)
            checks += [*(Near.of(cells, column, by) for _, by in best), *related]
        codes, levels = outcomes(cells, column)
        if np.ptp(codes):
            best = best_groupings(cells, candidates, gain_for_codes(codes, levels), _COMBINATIONS)
            small = (by for _, by in best if grouped(cells, by).number * levels <= MOST_PAIRS)
            checks += [Combination.of(cells, column, by) for by in small]
        return checks

    def _is_measured(self, column: int) -> bool:
        form = self._cells.forms[column]
        return form.nature == "number" and form.other > 2

    def _fitted(self, column: int) -> list[Relation]:
        """Under each law, the relation that predicts this column."""
        if not self._is_measured(column):
            return []
        found = (regressions.relation(column) for regressions in self._regressions)
        return [relation for relation in found if relation]

    def _best(self, column: int, relations: Sequence[Relation]) -> tuple[Relation | None, float]:
        """And the spread that it leaves. A later one must be clearly better than an earlier."""
        if not relations:
            return None, np.inf
        cells, even = self._cells, self._cells.even(column)
        best, least = None, _spread(even)
        for relation in relations:
            if (left := _spread(even - relation.predicted(cells, column))) < _WORTHWHILE * least:
                best, least = relation, left
        return best, least

    def _related(self, column: int, candidates: list[int]) -> list[Near]:
        cells, even = self._cells, self._cells.even(column)
        # A small part of a sum is hard to predict, but follows from the sum's own relation.
        own, _ = self._relations[column]
        solved = [
            relation.solved_for(column, other)
            for other, (relation, left) in enumerate(self._relations)
            if relation and left < _EXACT and column in relation.columns
        ]
        best, left = self._best(column, [*([own] if own else []), *solved[:_MOST_SOLVED]])
        if best is None:
            return []
        for at in np.unique(best.columns[best.codes != NUMBER]):
            groups = grouped(cells, (at,))
            if left > _WORTHWHILE * _spread(even - norms(even, groups)[0][groups.places]):
                return []  # The category says as much alone, and makes a plainer reason.
        best = self._scoped(best, column)
        predicted = best.predicted(cells, column)
        gain = gain_for_numbers(even - predicted)
        alike: Groups = peers(cells, (), Bins.of(predicted[np.isfinite(predicted)]), predicted)
        others = [
            by for gained, by in best_groupings(cells, candidates, gain, 1) if gained > gain(alike)
        ]
        return [Near.of(cells, column, by, best) for by in [(), *others[:1]]]

    def _scoped(self, relation: Relation, column: int) -> Relation:
        """Limited to a category's usual value, if it is the other values that break it: the amount
        billed is the amount spent, but only in the home currency."""
        cells = self._cells
        misses = np.abs(cells.even(column) - relation.predicted(cells, column))
        broken = misses > _BROKEN * np.nanquantile(misses, 0.75) + FLAT
        for at in self._varying:
            if cells.forms[at].nature == "text":
                others = (cells.codes(at) != 0) & ~np.isnan(misses)
                excused = np.sum(broken & others)
                if excused >= max(LEAST_ROWS, _MOSTLY * others.sum(), broken.sum() / 2):
                    return relation.model_copy(update={"scope": at})
        return relation

    def _lag(self, column: int) -> list[Check]:
        """Since the earlier date that it keeps closest to, if it keeps to any."""
        cells = self._cells

        def spread(days: Floats) -> float:
            return float(np.subtract(*np.nanquantile(days, [0.9, 0.1])))

        spreads = {}
        for other, form in enumerate(cells.forms):
            if form.nature == "date" and other != column:
                lags = cells.values[column] - cells.values[other]
                if np.isfinite(lags).sum() >= _LEAST_ROWS_TO_RELATE and np.sum(lags > 0) >= np.sum(
                    lags < 0
                ) + (other > column):
                    spreads[other] = spread(lags)
        since = min(spreads, key=spreads.__getitem__, default=None)
        if since is None or spreads[since] > spread(cells.values[column]) / 2:
            return []
        return [Lag.of(cells, column, since)]

    def _candidates(self, column: int) -> list[int]:
        """The columns that might tell most about this one."""
        others = [other for other in self._varying if other != column]
        closest = np.argsort(-self._associations[column, others], kind="stable")[:_MOST_CANDIDATES]
        return [others[at] for at in np.sort(closest)]

    def _associated(self) -> Floats:
        """How strongly each two columns' codes are correlated. A column of many categories may
        matter whatever the order of its codes, so it always counts as close."""
        cells = self._cells
        codes = np.array(
            [cells.codes(at)[:_ASSOCIATION_ROWS] for at in range(len(cells.forms))], float
        )
        codes -= codes.mean(axis=1, keepdims=True)
        codes /= np.maximum(np.linalg.norm(codes, axis=1, keepdims=True), 1e-9)
        many = np.array([form.common > 3 for form in cells.forms])
        associations: Floats = (np.abs(codes @ codes.T) + 0.3 * many).round(6)
        return associations


def _spread(misses: Floats) -> float:
    """Their mean size, but for the furthest 5%."""
    sizes = np.sort(np.abs(misses[~np.isnan(misses)]))
    return float(sizes[: int(0.95 * len(sizes))].mean()) if len(sizes) > LEAST_ROWS else np.inf
