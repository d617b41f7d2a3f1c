"""Each column in the two forms that checks work on: a number on an even scale, and a code."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np

from oddflow.engine.points import LARGEST, Bools, Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.operators.maths.floats import FLAT, FLOOR, SMALLEST

MOST_CODES = 1000

_BIN_SHARES = np.array([0.03, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.97])
_MOST_EXACT = 12
_EDGE = 2**0.5 - 1  # of the way between two values, where no round number lies
_SKEW_SHARES = np.array([0.05, 0.5, 0.95])
_SKEW_TOLERANCE = 0.1
_KNEES = 4.0 ** np.arange(-4, 3)
_MIRRORED_SHARES = 0.015, 0.15
_REPEATING_SHARE = 0.9
_ROUNDING = 1e-13  # of a value: what a few sums may lose
_FURTHEST = 1e50


class Bins(Record, kind="detect_outlier_cells.bins"):
    """Ranges that share out a column's values. A column with few values has a bin for each."""

    lows: Annotated[Floats, Shape("bins")]
    highs: Annotated[Floats, Shape("bins")]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From at least one finite value."""
        ordered = np.sort(values)
        starts = _changes(ordered)
        if len(starts) >= _MOST_EXACT:
            ends = np.searchsorted(starts, _BIN_SHARES * len(ordered)).clip(1, len(starts) - 1)
            # Cutting on both sides of a tie gives a common value a bin of its own.
            tied = starts[ends] - starts[ends - 1] > _BIN_SHARES[1] * len(ordered)
            starts = starts[np.union1d(ends, ends[tied] - 1)]
        return cls(lows=ordered[np.append(0, starts)], highs=ordered[np.append(starts, 0) - 1])

    @property
    def exact(self) -> bool:
        return bool(np.allclose(self.lows, self.highs, _ROUNDING, 0))

    @cached_property
    def _edges(self) -> list[float]:
        return list(self.highs[:-1] * (1 - _EDGE) + self.lows[1:] * _EDGE)

    def codes(self, values: Floats) -> Ints:
        # Several times as fast as a binary search, for so few edges.
        codes = np.zeros(len(values), np.int8)
        for edge in self._edges:
            codes += (values > edge).view(np.int8)
        return np.where(np.isfinite(values), codes, np.int64(len(self.lows) + 1))


class Scale(Record, kind="detect_outlier_cells.scale"):
    """(asinh(x/knee) − centre)/spread: even up to the knee, and logarithmic past it.

    The knee is the one that leaves the column least skewed. With none, x itself is used.
    """

    knee: float | None
    centre: float
    spread: float
    step: float
    """The grid that the values lie on, in their own units: 1 for counts, 0.01 for money."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From at least one finite value."""
        ordered = np.sort(values).clip(-LARGEST / 4, LARGEST / 4)
        step, knee = _step(ordered), _knee(ordered)
        bent = cls(knee=knee, centre=0, spread=1, step=step)._bent(ordered)
        centre = bent[len(bent) // 2]
        sizes = np.sort(np.abs(bent[bent != centre] - centre))
        spread = sizes[int(0.68 * len(sizes))] if len(sizes) else step
        return cls(knee=knee, centre=centre, spread=spread, step=step)

    def forward(self, values: Floats) -> Floats:
        """NaN for a value that is not finite."""
        with np.errstate(all="ignore"):
            even = ((self._bent(values) - self.centre) / self.spread).clip(-_FURTHEST, _FURTHEST)
            return np.where(np.isfinite(values), even, np.nan)

    def backward(self, even: Floats) -> Floats:
        with np.errstate(all="ignore"):
            bent = even * self.spread + self.centre
            return (np.sinh(bent) * self.knee if self.knee else bent).clip(-LARGEST, LARGEST)

    def steps(self, even: Floats) -> Floats:
        """How long a step of the grid is at these places on the scale."""
        slope = np.hypot(self.backward(even), self.knee) if self.knee else np.ones_like(even)
        return np.clip(self.step / slope / self.spread, FLAT, 1 / FLOOR)

    def rounded(self, values: Floats) -> Floats:
        """To the decimals of the column's own grid, so that no rounding error shows."""
        decimals = int(np.ceil(-np.log10(self.step) - FLAT))
        with np.errstate(all="ignore"):
            rounded = values.round(max(decimals, 0))
        return np.where(np.isfinite(rounded), rounded, values)

    def _bent(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh((values / self.knee).clip(-LARGEST, LARGEST)) if self.knee else values


class Form(Record, kind="detect_outlier_cells.form"):
    """How one column is read. Its codes are its bins or commonest categories, then one for any
    other category, then one for a blank."""

    nature: Literal["number", "text", "date", "empty"]
    common: int = 0
    """How many categories have a code of their own."""
    scale: Scale | None = None
    bins: Bins | None = None
    mirrored: bool = False
    """Its few negative values are as large as its positive ones, as refunds are."""

    @property
    def other(self) -> int:
        return len(self.bins.lows) if self.bins else self.common

    @property
    def levels(self) -> int:
        return self.other + 2

    @cached_property
    def categorical(self) -> bool:
        """Whether each code stands for one value."""
        return self.bins.exact if self.bins else self.nature == "text"

    def codes(self, values: Floats) -> Ints:
        if self.bins:
            return self.bins.codes(values)
        codes = np.where(values < 0, self.common, np.minimum(values, self.common))
        return np.fmin(codes, self.common + 1).astype(np.int64)


class Cells:
    """A block of rows. Each form of a column is worked out when a check first asks for it."""

    def __init__(self, forms: Sequence[Form], values: Floats, twins: dict[int, Ints]) -> None:
        self.forms = forms
        self.values = values
        """(columns, rows). Text is its place among the categories, and a date is its day."""
        self.twins = twins
        """By text column, the place of the category that each cell misspells, or −1."""
        self.rows = values.shape[1]
        self._even: dict[int, Floats] = {}
        self._codes: dict[int, Ints] = {}

    @cached_property
    def empty(self) -> Bools:
        """The rows that are blank throughout."""
        return np.asarray(np.isnan(self.values).all(axis=0))

    def with_values(self, columns: Ints, values: Floats) -> "Cells":
        """With one cell of each row replaced by a value that is spelt right."""
        changed = self.values.copy()
        changed[columns, np.arange(self.rows)] = values
        twins = {at: np.where(columns == at, -1, own) for at, own in self.twins.items()}
        return Cells(self.forms, changed, twins)

    def even(self, column: int) -> Floats:
        if column not in self._even:
            scale = self.forms[column].scale
            assert scale is not None
            self._even[column] = scale.forward(self.values[column])
        return self._even[column]

    def sizes(self, column: int) -> Floats:
        """`even`, but without the sign in a mirrored column."""
        form = self.forms[column]
        if form.scale and form.mirrored:
            return form.scale.forward(np.abs(self.values[column]))
        return self.even(column)

    def codes(self, column: int) -> Ints:
        if column not in self._codes:
            self._codes[column] = self.forms[column].codes(self.values[column])
        return self._codes[column]


def is_mirrored(values: Floats) -> bool:
    negative, positive = -values[values < 0], values[values > 0]
    fewest, most = _MIRRORED_SHARES
    if not max(fewest * len(values), 2) < len(negative) < most * len(positive):
        return False
    low, high = np.quantile(positive, [0.15, 0.85], method="nearest")
    return bool(low < np.quantile(negative, 0.5, method="nearest") < high)


def _changes(ordered: Floats) -> Ints:
    """Where each new value starts, but for the first. Rounding makes no new value."""
    halves = ordered / 2
    return np.flatnonzero(np.diff(halves) > _ROUNDING * np.abs(halves[1:])) + 1


def _step(ordered: Floats) -> float:
    """The least gap between values, or between those gaps. A few stray values have no say."""
    starts = np.append(0, _changes(ordered))
    counts = np.diff(starts, append=len(ordered))
    repeating = counts > 1
    if repeating.sum() > 1 and counts[repeating].sum() > _REPEATING_SHARE * len(ordered):
        starts = starts[repeating]
    gaps = np.sort(np.diff(ordered[starts]))
    if not len(gaps):
        return max(FLAT * abs(float(ordered[0])), SMALLEST) if ordered[0] else FLAT
    finer = np.diff(gaps)
    return float(finer[finer > FLAT**0.5 * gaps[0]].min(initial=gaps[0]))


def _knee(ordered: Floats) -> float | None:
    """The lowest of a few knees that leaves about the least skew, if it is clearly less."""
    sizes = np.sort(np.abs(ordered[ordered != 0]))
    if not len(sizes):
        return None
    marks = ordered[(_SKEW_SHARES * len(ordered)).astype(int)]
    if marks[0] == marks[1]:  # Mostly one value, such as 0: the shape is that of the others.
        others = ordered[ordered >= marks[1]][np.sum(ordered == marks[1]) - 1 :]
        marks = others[(_SKEW_SHARES * len(others)).astype(int)]
    with np.errstate(all="ignore"):
        knees = (sizes[len(sizes) // 2] * _KNEES).clip(max(-marks[0], SMALLEST), LARGEST)
        low, middle, high = np.column_stack([np.arcsinh(marks[:, None] / knees), marks])
        skews = np.nan_to_num(np.abs(high + low - 2 * middle) / (high - low), nan=1)
    if skews[-1] <= skews.min() + _SKEW_TOLERANCE + len(ordered) ** -0.5:
        return None
    return float(knees[np.argmax(skews <= skews.min() + _SKEW_TOLERANCE / 2)])
