"""Between a table and the view of cells, for the two detectors that have that view."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddflow.engine.basis import Basis, Rows, with_own_values
from oddflow.engine.categories import Categories
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Tally, listed, named
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.table import Table
from oddflow.operators.detect.categories import MixedModel, categories_of, numbered, unnumbered
from oddflow.operators.detect.cell_view.columns import Cells
from oddflow.operators.detect.cell_view.learning import learned
from oddflow.operators.detect.cell_view.reasons import Narrator
from oddflow.operators.detect.cell_view.spelling import Speller
from oddflow.operators.detect.cell_view.view import CellView, Measures, Verdicts

_MOST_COLUMNS = 2500
_MOST_CATEGORIES = 10_000


class Reading(NamedTuple):
    """A prepared table, as the views take it."""

    table: Table
    points: Points
    twins: Mapping[int, Ints]
    """By text column, the place of the category that each cell misspells, or −1."""


class Training:
    """The training rows, read once for all that learns from them."""

    def __init__(self, rows: Rows) -> None:
        self._basis = basis = rows.basis
        if len(basis.columns) > _MOST_COLUMNS:
            raise OddflowError(
                f"{len(basis.columns):,} columns are past the limit of {_MOST_COLUMNS:,}. Select "
                "fewer, or use Detect Outlier (HBOS)."
            )
        self.categories = categories_of(rows.table, basis, _MOST_CATEGORIES)
        points = numbered(rows.table, basis, self.categories).points(basis.names)
        if sum(gaps.all() for gaps in points.gaps.values()) == points.d:
            raise OddflowError(
                f"there are no values in {listed(basis.names)}. Check the steps before this."
            )
        self.reading = _reading(rows.table, points, _spellers(basis, self.categories))

    @cached_property
    def medians(self) -> Floats:
        """0 for a column without values."""

        def median(column: Floats) -> float:
            known = column[np.isfinite(column)]
            return np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0

        return np.array(self.reading.points.map_columns(median), np.float64)

    def cell_view(self, rng: np.random.Generator) -> CellView:
        dates = [at for at, column in enumerate(self._basis.columns) if column.kind == "date"]
        categories = _by_place(self._basis, self.categories)
        transforms = (fitted.transform for fitted in self._basis.preparation)
        written = {name for step in transforms if not step.row_wise for name in step.writes}
        windowed = [at for at, name in enumerate(self._basis.names) if name in written]
        _, points, twins = self.reading
        return learned(points, dates, windowed, categories, twins, rng)


class CellJudge:
    """A model's view of cells, applied to tables."""

    def __init__(self, model: MixedModel, view: CellView) -> None:
        self._model, self._view = model, view
        self._spellers = _spellers(model.basis, model.categories)

    def read(self, table: Table, ctx: Context) -> Reading:
        table = self._model.basis.prepare(table, ctx)
        points = self._model.numbers(table, ctx).points(self._model.basis.names)
        reading = _reading(table, points, self._spellers)
        self.notice_gaps(reading, ctx)
        return reading

    def notice_gaps(self, reading: Reading, ctx: Context) -> None:
        names = self._model.basis.names
        unused = [at for at, form in enumerate(self._view.forms) if form.nature == "empty"]
        notice_gaps(ctx, names, reading.points, unused)

    def measures(self, reading: Reading) -> Measures:
        return self._view.measures(reading.points, reading.twins)

    def verdicts(self, reading: Reading) -> Verdicts:
        _, points, twins = reading
        judge = partial(self._view.verdicts, usual=self._usual)
        blame, checks, expected = self._view.applied(judge, (3, points.d), points, twins)
        return Verdicts(blame, checks.astype(np.int64), expected)

    def explanation(self, reading: Reading, verdicts: Verdicts) -> Explanation:
        """In the user's own columns and units."""
        model, table = self._model, reading.table
        expected = np.where(np.isnan(verdicts.expected), self._usual[:, None], verdicts.expected)
        categories = {known.name: known for known in model.categories}
        reasons = {}
        for name, form, blame, numbers in zip(
            model.basis.names, self._view.forms, verdicts.blame, expected, strict=True
        ):
            numbers = form.scale.rounded(numbers) if form.scale else numbers
            usual = unnumbered(numbers, table[name], categories.get(name))
            reasons[name] = Reason(blame, table[name], usual)
        explanation = with_own_values(model.basis.trace_back(reasons), table)
        cells = Cells(self._view.forms, reading.points.matrix(), dict(reading.twins))
        return Narrator(model, self._view, cells).told(explanation, verdicts)

    @cached_property
    def _usual(self) -> Floats:
        """Each number's median, and the commonest of each category."""
        return np.where([form.nature == "text" for form in self._view.forms], 0, self._model.usual)


def notice_gaps(ctx: Context, names: list[str], points: Points, unused: list[int]) -> None:
    if unused:
        empty = [names[at] for at in unused]
        ctx.notice(f"{named('column', empty, 'is', 'are')} not used: training saw no values.")
    if gaps := {names[at]: rows for at, rows in points.gaps.items() if at not in unused}:
        rows = int(np.logical_or.reduce(list(gaps.values())).sum())
        wording = "{count} with a missing or infinite value in {names}: scored all the same."
        ctx.count("gaps", Tally(rows, wording, names=tuple(gaps)))


def _by_place(basis: Basis, categories: tuple[Categories, ...]) -> dict[int, Categories]:
    return {basis.names.index(known.name): known for known in categories}


def _spellers(basis: Basis, categories: tuple[Categories, ...]) -> dict[int, Speller]:
    return {at: Speller(known) for at, known in _by_place(basis, categories).items()}


def _reading(table: Table, points: Points, spellers: Mapping[int, Speller]) -> Reading:
    twins = {
        at: speller.twins(table[speller.column], points.columns[at])
        for at, speller in spellers.items()
    }
    return Reading(table, points, twins)
