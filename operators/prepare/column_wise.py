"""What the transforms that treat each column by itself have in common."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import Annotated, Any, Self

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.explanation import Explanation
from oddflow.engine.points import Floats
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Shape
from oddflow.engine.table import Table

_BLOCK_ROWS = 2**16
_SHARED_ROWS = 2**12


class ColumnWise(Transform):
    """Every array or tuple field has one entry for each of `columns`."""

    columns: Annotated[tuple[str, ...], Shape("d")]

    @property
    def reads(self) -> tuple[str, ...]:
        return self.columns

    @property
    def writes(self) -> tuple[str, ...]:
        return self.columns

    def only(self, columns: Collection[str]) -> Self:
        return self.narrowed([place for place, name in enumerate(self.columns) if name in columns])

    def narrowed(self, places: list[int]) -> Self:
        def part(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(value[place] for place in places)
            return value[places] if isinstance(value, np.ndarray) else value

        if len(places) == len(self.columns):
            return self
        return type(self)(**{name: part(value) for name, value in self})


class Invertible(ColumnWise):
    """Maps each column's numbers to others, one to one. Gaps stay gaps."""

    @abstractmethod
    def forward(self, place: int, values: Floats, out: Floats) -> None:
        """Write the result for some `values` of the column at `place` into `out`."""

    @abstractmethod
    def backward(self, place: int, values: Floats) -> Floats: ...

    def transform(self, table: Table, ctx: Context) -> Table:
        results = np.empty((len(self.columns), len(table)))  # one allocation faults in fewer pages

        def mapped(place: int) -> pl.Series:
            source, result = table[self.columns[place]], results[place]
            spans = parallel.spans(len(table), _BLOCK_ROWS)
            for rows, block in zip(spans, blocks(source), strict=True):
                self.forward(place, block, result[rows])
            return pl.Series(source.name, result, nan_to_null=source.has_nulls())

        places = range(len(self.columns))
        return table.with_columns(parallel.each(mapped, places, len(table) >= _SHARED_ROWS))

    def transform_numbers(self, matrix: Floats, ctx: Context) -> Floats:
        results = np.empty_like(matrix)
        for place, (values, result) in enumerate(zip(matrix, results, strict=True)):
            self.forward(place, values, result)
        return results

    def trace_back(self, explanation: Explanation) -> Explanation:
        def undone(place: int, values: pl.Series) -> pl.Series:
            with np.errstate(all="ignore"):
                restored = self.backward(place, numbers(values))
            return pl.Series(values.name, restored, nan_to_null=True)

        return explanation | {
            name: reason._replace(
                value=undone(place, reason.value), usual=undone(place, reason.usual)
            )
            for place, name in enumerate(self.columns)
            if (reason := explanation.get(name))
        }


def numbers(values: pl.Series) -> Floats:
    """A numeric column as float64, with NaN for what is missing."""
    return (values if values.dtype == pl.Float64 else values.cast(pl.Float64)).to_numpy()


def blocks(values: pl.Series) -> Iterator[Floats]:
    """A column's numbers in cache-sized pieces, which are the same however it is chunked."""
    for start in range(0, len(values), _BLOCK_ROWS):
        parallel.checkpoint()
        yield numbers(values.slice(start, _BLOCK_ROWS))
