"""A small description of a model's training rows, to hold new rows against."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np

from oddflow.engine.categories import Categories
from oddflow.engine.points import Floats, Ints, Points
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import NUMERIC, Column
from oddflow.engine.table import Table

QUANTILES = 33
_MOST_CATEGORIES = 1000


class Profile(Record, kind="profile"):
    """Of the columns that the model takes from a raw file, in that file's names and units."""

    rows: int
    numbers: Annotated[tuple[str, ...], Shape("numbers")]
    blanks: Annotated[Ints, Shape("numbers", least=0)]
    """The rows in which each is missing or infinite."""
    quantiles: Annotated[Floats, Shape("numbers", QUANTILES)]
    """In even steps. The least and the greatest are exact, and the others from a sample."""
    categories: tuple[Categories, ...]
    scores: Annotated[Floats, Shape(QUANTILES)]
    """Likewise, of the training rows' scores."""

    @classmethod
    def of(cls, table: Table, raw: Sequence[Column], scores: Floats) -> Self:
        """A raw column that `table` no longer holds in any form is left out."""
        own, names = table.in_original_units(), {column.name: column.name for column in raw}
        for fitted in table.history:
            names = {a: fitted.transform.new_names.get(b, b) for a, b in names.items()}
        kinds = {name: own.schema[now].kind for name, now in names.items() if now in own.schema}
        numbers = tuple(name for name, kind in kinds.items() if kind in NUMERIC)
        blanks, quantiles = np.empty(0, np.int64), np.empty((0, QUANTILES))
        if numbers:
            blanks, quantiles = _described(own.points([names[name] for name in numbers]))
        texts = (own[names[name]].alias(name) for name, kind in kinds.items() if kind == "text")
        return cls(
            rows=len(table),
            numbers=numbers,
            blanks=blanks,
            quantiles=quantiles,
            categories=tuple(Categories.of(text, _MOST_CATEGORIES) for text in texts),
            scores=_described(Points([scores]))[1][0],
        )


def _described(points: Points) -> tuple[Ints, Floats]:
    """Each column's number of gaps, and the quantiles of its other values; 0 if it has none."""
    blanks, quantiles = np.zeros(points.d, np.int64), np.zeros((points.d, QUANTILES))
    if not points.n:
        return blanks, quantiles
    ranks = np.linspace(0, points.glimpse.shape[1] - 1, QUANTILES).round().astype(np.int64)
    quantiles[:] = points.glimpse[:, ranks]
    quantiles[:, [0, -1]] = points.map_columns(lambda column: (column.min(), column.max()))
    for index in np.flatnonzero(~np.isfinite(quantiles).all(axis=1)):
        values = points.columns[index][np.isfinite(points.columns[index])]
        blanks[index], quantiles[index] = points.n - len(values), _described(Points([values]))[1][0]
    return blanks, quantiles
