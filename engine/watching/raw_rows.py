"""The columns that a model takes from a file, as that file held them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.points import Bools, Floats, Ints, each_column
from oddflow.engine.schema import NUMERIC, Column
from oddflow.engine.table import Table
from oddflow.engine.watching.chunked import Chunked
from oddflow.engine.watching.habits import Standstill

_FEW_ROWS = 1024


@dataclass(frozen=True)
class RawRows:
    """Columns by the names that they had in the training file."""

    length: int
    numbers: dict[str, Chunked]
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
        values = map(Chunked, own.chunks(list(numbers.values())))
        return cls(len(table), dict(zip(numbers, values, strict=True)), *others.values())

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.texts, *self.dates]

    @cached_property
    def extremes(self) -> Floats:
        """(2, numbers): the least and the greatest of each, or NaN if it has a blank."""
        if self.length <= _FEW_ROWS:
            matrix = self.at(np.arange(self.length))
            return np.array([matrix.min(1, initial=np.inf), matrix.max(1, initial=-np.inf)])
        pairs = each_column(Chunked.extremes, self.numbers.values(), self.length)
        return np.reshape(pairs, (-1, 2)).T

    def at(self, rows: Ints) -> Floats:
        """(numbers, *rows.shape): the numbers of some rows."""
        values = np.array([column.at(rows) for column in self.numbers.values()])
        return values.reshape(len(self.numbers), *rows.shape)

    @cached_property
    def standstills(self) -> list[Standstill]:
        """One for each of the numbers. There are rows."""
        if self.length <= _FEW_ROWS:
            return [Standstill.among(column.whole) for column in self.numbers.values()]
        outlines = each_column(Chunked.outline, self.numbers.values(), self.length)
        self.__dict__["extremes"] = np.reshape([ends for ends, _ in outlines], (-1, 2)).T
        return [runs for _, runs in outlines]

    def joint_standstill(self, moving: Bools) -> Standstill:
        """Of the rows that are the same in all the `moving` numbers."""
        columns = list(compress(self.numbers.values(), moving))
        runs = list(compress(self.standstills, moving))
        together = np.full(self.length - 1, min((own.longest for own in runs), default=1) > 1)
        for column in columns:
            if not np.count_nonzero(together):
                break
            together &= column.repeats()
        # A list is equal to one that holds the very same NaN, and a blank is no standstill.
        ends = ([own.first + 0 for own in runs], [own.last + 0 for own in runs])
        return Standstill.of(together, *ends)

    @cached_property
    def gaps(self) -> dict[str, Bools]:
        """For each column that has blank or infinite values, where they are."""
        whole = np.logical_or(np.isfinite(self.extremes).all(axis=0), self.length == 0)
        numbers = zip(self.numbers.items(), whole.tolist(), strict=True)
        others = (self.texts | self.dates).items()
        return {
            **{
                name: ~np.isfinite(values.whole)
                for (name, values), is_whole in numbers
                if not is_whole
            },
            **{name: values.is_null().to_numpy() for name, values in others if values.has_nulls()},
        }

    def column(self, name: str) -> pl.Series:
        if name in self.numbers:
            return pl.Series(name, self.numbers[name].whole, nan_to_null=True)
        return self.texts[name].cast(pl.String) if name in self.texts else self.dates[name]

    def any_of(self, cells: Collection[Bools]) -> Bools:
        """The rows in which any of these is true."""
        rows = np.zeros(self.length, bool)
        for column in cells:
            rows |= column
        return rows
