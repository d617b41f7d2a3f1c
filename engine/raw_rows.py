"""The columns that a model takes from a file, as that file held them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, each_column
from oddflow.engine.schema import NUMERIC, Column
from oddflow.engine.table import Table

_FEW_ROWS = 1024


@dataclass(frozen=True)
class RawRows:
    """Columns by the names that they had in the training file."""

    length: int
    numbers: dict[str, Floats]
    texts: dict[str, pl.Series]
    dates: dict[str, pl.Series]

    @classmethod
    def of(cls, table: Table, raw: Sequence[Column], fits: Collection[str]) -> Self:
        """`table` may have been through the steps `fits`. A column whose raw values it no longer
        holds, as when it was prepared elsewhere, is left out."""
        names = {column.name: column.name for column in raw}
        rewritten: set[str] = set()
        for step in (fitted.transform for fitted in table.history if fitted.fit in fits):
            if step.new_names:
                names = {name: step.new_names.get(now, now) for name, now in names.items()}
            else:
                written = set(step.writes)
                rewritten |= {name for name, now in names.items() if now in written}
        own = table.in_original_units()
        numbers: dict[str, str] = {}
        others: dict[str, dict[str, pl.Series]] = {"text": {}, "date": {}}
        for wanted in raw:
            found = own.schema.find(names[wanted.name])
            if found is None or (found.derived and wanted.name in rewritten):
                continue
            if wanted.kind in others:
                others[wanted.kind][wanted.name] = own[found.name]
            elif wanted.kind in NUMERIC and (found.kind in NUMERIC or not own[found.name].count()):
                numbers[wanted.name] = found.name
        values = own.points(list(numbers.values())).columns if numbers else []
        return cls(len(table), dict(zip(numbers, values, strict=True)), *others.values())

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.texts, *self.dates]

    @cached_property
    def extremes(self) -> Floats:
        """(2, numbers): the least and the greatest of each, or NaN if it has a blank."""
        if self.length <= _FEW_ROWS:
            matrix = np.reshape(list(self.numbers.values()), (len(self.numbers), self.length))
            return np.array([matrix.min(1, initial=np.inf), matrix.max(1, initial=-np.inf)])
        pairs = each_column(lambda c: (c.min(), c.max()), self.numbers.values(), self.length)
        return np.reshape(pairs, (-1, 2)).T

    @cached_property
    def gaps(self) -> dict[str, Bools]:
        """For each column that has blank or infinite values, where they are."""
        whole = np.logical_or(np.isfinite(self.extremes).all(axis=0), self.length == 0)
        numbers = zip(self.numbers.items(), whole.tolist(), strict=True)
        others = (self.texts | self.dates).items()
        return {
            **{name: ~np.isfinite(values) for (name, values), is_whole in numbers if not is_whole},
            **{name: values.is_null().to_numpy() for name, values in others if values.has_nulls()},
        }

    def column(self, name: str) -> pl.Series:
        if name in self.numbers:
            return pl.Series(name, self.numbers[name], nan_to_null=True)
        return self.texts[name].cast(pl.String) if name in self.texts else self.dates[name]

    def any_of(self, cells: Collection[Bools]) -> Bools:
        """The rows in which any of these is true."""
        rows = np.zeros(self.length, bool)
        for column in cells:
            rows |= column
        return rows
