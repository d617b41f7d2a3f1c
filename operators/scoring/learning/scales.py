"""Every cell on the same two scales, whatever its column holds.

A cell's *size* is how far it lies from its column's middle: asinh of a z-score, or for a category
or a blank the size of a number as rare. Its *position* is where it stands among the column's knots,
which are quantiles, or else a negative whole number for a blank or a category. A function of one
column is then a short table, with a slot for each knot and each such code.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator
from scipy.special import ndtr, ndtri

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.operators.maths.floats import SMALLEST

Singles = NDArray[np.float32]

_LEVELS = ndtr(np.linspace(-4, 4, 97))
_BLANK, _FIRST_CATEGORY = -1, -3
"""Between the two is the code of a category that training never saw."""
_FURTHEST = 1e100
_CATEGORY_WEIGHT = 0.7


class Cells(NamedTuple):
    """Both arrays are (columns, rows). Single precision halves what a review keeps in memory."""

    positions: Singles
    sizes: Singles

    def take(self, rows: Ints) -> "Cells":
        return Cells(self.positions.take(rows, axis=1), self.sizes.take(rows, axis=1))

    def beside(self, other: "Cells") -> "Cells":
        return Cells(
            np.hstack([self.positions, other.positions]), np.hstack([self.sizes, other.sizes])
        )


class Scale(Record, kind="learn_from_verdicts.scale"):
    """One column. Its slots are the codes, from the lowest, and then the knots."""

    centre: float
    spread: float
    codes: int
    sizes: Annotated[Floats, Shape("slots")]
    ranks: Annotated[Floats, Shape("slots", least=0)]
    """From 0 to 1, for the knots."""
    shares: Annotated[Floats, Shape("slots", least=0)]
    """Of the training rows, those nearest to each slot."""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if not 0 < self.codes < len(self.sizes) or self.spread <= 0:
            raise ValueError("a column's scale is not whole")
        return self

    @classmethod
    def of(cls, sample: Floats, categories: int | None = None) -> Self:
        """A column of `categories` holds their places, and −1 for any other."""
        known = np.sort(sample[np.isfinite(sample)].clip(-_FURTHEST, _FURTHEST))
        if categories is not None or not len(known):
            known = np.zeros(1)
        centre = float(known[len(known) // 2])
        spread = max(float(known.std()), 1e-9 * abs(centre), SMALLEST) if np.ptp(known) else 1.0
        sizes = _sizes(known, centre, spread)
        knots = np.unique(sizes[(_LEVELS * len(sizes)).astype(np.int64)])
        ranks = (sizes.searchsorted(knots) + sizes.searchsorted(knots, "right")) / (2 * len(sizes))
        codes = 1 if categories is None else categories + 2
        none = np.zeros(codes)
        scale = cls(
            centre=centre,
            spread=spread,
            codes=codes,
            sizes=np.append(none, knots),
            ranks=np.append(none, ranks),
            shares=np.zeros(codes + len(knots)),
        )
        slots = scale.cells(sample).positions.round().astype(np.int64) + codes
        shares = np.bincount(slots, minlength=len(scale.sizes)) / len(sample)
        rare = np.maximum(shares[:codes], 1 / len(sample))
        code_sizes = _CATEGORY_WEIGHT * np.arcsinh(np.sqrt((1 - rare) / rare))
        measured = {"sizes": np.append(code_sizes, knots), "shares": shares}
        return cls.model_validate(dict(scale) | measured)

    def cells(self, values: Floats) -> Cells:
        """Of this one column, so both arrays are flat."""
        blank = np.isnan(values)
        if self.codes > 1:
            positions = np.where(blank, _BLANK, _FIRST_CATEGORY - values)
            sizes = self.sizes[positions.astype(np.int64) + self.codes]
            return Cells(positions.astype(np.float32), sizes.astype(np.float32))
        numbers, knots = _sizes(values, self.centre, self.spread), self.sizes[1:]
        places = np.interp(numbers, knots, np.arange(len(knots))).astype(np.float32)
        places[blank], numbers[blank] = _BLANK, self.sizes[0]
        return Cells(places, numbers)

    def at(self, positions: Singles, table: Floats) -> Floats:
        """`table`, which has a row for each slot, read at these positions."""
        whole = np.floor(positions)
        slots = whole.astype(np.int64) + self.codes
        part = (positions - whole).reshape(-1, *[1] * (table.ndim - 1))
        values: Floats = table[slots] + part * (table[(slots + 1) % len(table)] - table[slots])
        return values

    @cached_property
    def normal_scores(self) -> Floats:
        """For each slot: the Gaussian value of a knot's rank, and 0 for a code."""
        scores: Floats = ndtri(self.ranks[self.codes :].clip(1e-9, 1 - 1e-9))
        return np.append(np.zeros(self.codes), scores)


def cells_of(scales: Sequence[Scale], columns: Sequence[Floats], rows: int) -> Cells:
    cells = Cells(*np.empty((2, len(scales), rows), np.float32))

    def fill(at: int) -> None:
        cells.positions[at], cells.sizes[at] = scales[at].cells(columns[at])

    parallel.each(fill, range(len(scales)))
    return cells


def _sizes(values: Floats, centre: float, spread: float) -> Singles:
    with np.errstate(over="ignore"):
        z_scores = ((values - centre) / spread).clip(-_FURTHEST, _FURTHEST)
    sizes: Singles = np.arcsinh(z_scores).astype(np.float32)
    return sizes
