"""Looking at earlier rows: which those are, and sums over them.

A running sum remembers the rounding of every value that has passed through it, so its results
depend on where a batch starts. Here each window is put together from its own values alone, out of
runs that double in length. That takes n log(rows) steps and gives the same bits in any batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from oddflow.engine.points import Floats
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import key_frame, meant


def series_columns(
    schema: Schema, per: Sequence[str] = (), order_by: Sequence[str] = ()
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns that windows keep within, and those that they follow: by name, or by role."""
    groups = meant(schema, per) if per else schema.with_role("group")
    times = meant(schema, order_by) if order_by else schema.with_role("time")
    return tuple(column.name for column in groups), tuple(column.name for column in times)


class Timeline(NamedTuple):
    """A table's rows, series after series and each in order. A row with no time is in none."""

    rows: pl.Series
    series: pl.Series
    """A number for the series of each of `rows`."""

    @classmethod
    def of(cls, table: Table, per: Sequence[str], order_by: Sequence[str]) -> Self:
        keys = key_frame(table, [*per, *order_by])
        groups, times = keys.columns[: len(per)], keys.columns[len(per) :]
        frame = pl.DataFrame([*keys, pl.int_range(len(table), eager=True).alias("row")])
        if keys.width:
            frame = frame.drop_nulls(times).sort(keys.columns, maintain_order=True)
        series = pl.struct(groups).rle_id() if groups else pl.col("row") * 0
        return cls(*frame.select("row", series.alias("series")))

    def along(
        self, compute: Callable[[pl.Series], pl.Series], values: pl.Series, reach: int
    ) -> pl.Series:
        """`compute` on the values in order. It is empty where the row `reach` places back is not
        of the same series."""
        found = compute(values.gather(self.rows))
        found = pl.select(pl.when(self.series == self.series.shift(reach)).then(found)).to_series()
        places = self.rows.clear(len(values)).scatter(self.rows, np.arange(len(self.rows)))
        return found.gather(places)

    def latest(self, count: int) -> pl.Series:
        """The last rows of each series."""
        return self.rows.filter(self.series.ne_missing(self.series.shift(-count)))


def rolling_sum(values: pl.Series, rows: int) -> pl.Series:
    return _of_windows(lambda runs: runs.total, values, rows)


def rolling_mean(values: pl.Series, rows: int) -> pl.Series:
    return _of_windows(lambda runs: runs.mean, values, rows)


def rolling_std(values: pl.Series, rows: int) -> pl.Series:
    return _of_windows(lambda runs: np.sqrt(runs.squares / (rows - 1)), values, rows)


class _Runs(NamedTuple):
    """For each place, of the `length` values that start there."""

    length: int
    total: Floats
    mean: Floats
    squares: Floats
    """Of the differences from the mean."""

    def followed_by(self, later: "_Runs") -> "_Runs":
        """Pooled as Chan, Golub and LeVeque (1979) do, so equal values have no spread at all."""
        length, count = self.length + later.length, len(later.total) - self.length
        first, second = slice(count), slice(self.length, None)
        step, share = later.mean[second] - self.mean[first], later.length / length
        return _Runs(
            length,
            self.total[first] + later.total[second],
            self.mean[first] + step * share,
            self.squares[first] + later.squares[second] + step * step * (self.length * share),
        )


def _of_windows(statistic: Callable[[_Runs], Floats], values: pl.Series, rows: int) -> pl.Series:
    numbers, result = values.to_numpy(), np.full(len(values), np.nan)
    block = max(2**14, 4 * rows)  # stays in the cache
    with np.errstate(all="ignore"):
        for end in range(rows - 1, len(values), block):
            part = numbers[end - rows + 1 : end + block]
            runs = single = _Runs(1, part, part, part * 0)
            for bit in f"{rows:b}"[1:]:
                runs = runs.followed_by(runs)
                runs = runs.followed_by(single) if bit == "1" else runs
            result[end : end + block] = statistic(runs)
    return pl.Series(result, nan_to_null=True)
