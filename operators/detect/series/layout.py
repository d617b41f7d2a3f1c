"""Finding the series in a table, by the roles `time` and `group`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import Tally, listed
from oddflow.engine.points import Floats, Ints
from oddflow.engine.schema import CONTENTS, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text
from oddflow.operators.expressions.windows import Timeline
from oddflow.operators.maths.series.rows import Series

_SEPARATOR = "\x1f"


def check_time(ctx: Context, exa: Schema) -> None:
    """For `plan`."""
    times = exa.with_role("time")
    if len(times) > 1:
        ctx.error(
            f"{listed(column.name for column in times)} all have the role `time`. Give it to one, "
            "or join them into one with Generate Attributes."
        )
    elif times and times[0].kind not in ("date", "number"):
        ctx.error(
            f'the time, column "{times[0].name}", holds {CONTENTS[times[0].kind]}. It must hold '
            "dates or numbers: set `date_format` where it is read."
        )


def series_name(key: str) -> str:
    return " / ".join(part or "(blank)" for part in key.split(_SEPARATOR))


@dataclass(frozen=True)
class Layout:
    """A table's rows, series after series and each oldest first."""

    keys: list[str]
    """The values of each series' group columns, as one text."""
    rows: list[Ints]
    times: Floats | None
    clock: Floats | None
    """As the local clock showed the times. Both are in the order of the table."""
    is_dated: bool

    @classmethod
    def of(cls, table: Table, groups: list[str], time: str | None, ctx: Context) -> Self:
        timeline = Timeline.of(table, groups, [time] if time else [])
        rows, numbers = timeline.rows.to_numpy().astype(np.int64), timeline.series.to_numpy()
        times = clock = None
        if time:
            times, clock = _as_numbers(table[time])
            if not (is_timed := np.isfinite(times[rows])).all():
                rows, numbers = rows[is_timed], numbers[is_timed]
            wording = '{count} with no "{subject}": kept with an empty score.'
            ctx.count("gaps", Tally(len(table) - len(rows), wording, time))
        starts = np.flatnonzero(np.diff(numbers.astype(np.int64), prepend=-1))
        parts = [as_text(table[name].gather(rows[starts])).fill_null("") for name in groups]
        keys = [_SEPARATOR.join(own) for own in zip(*parts, strict=True)] if groups else [""]
        is_dated = bool(time and table[time].dtype.is_temporal())
        each = np.split(rows, starts[1:]) if len(rows) else []
        return cls(keys[: len(each)], each, times, clock, is_dated)

    def series(self, number: int, columns: list[Floats], earlier: int = 0) -> Series:
        """Without a time, its rows follow `earlier` ones in even steps."""
        rows = self.rows[number]
        values = np.array([column[rows] for column in columns])
        if self.times is None or self.clock is None:
            counted = np.arange(float(earlier), earlier + len(rows))
            return Series(counted, counted, values, False)
        return Series(self.times[rows], self.clock[rows], values, self.is_dated)


def _as_numbers(times: pl.Series) -> tuple[Floats, Floats]:
    def numbers(values: pl.Series) -> Floats:
        if values.dtype in (pl.Date, pl.Datetime):
            values = values.dt.epoch("us")
        elif values.dtype.is_temporal():
            values = values.cast(pl.Duration("ns")).dt.total_microseconds()
        return values.cast(pl.Float64).to_numpy()

    found = numbers(times)
    is_zoned = getattr(times.dtype, "time_zone", None)
    return found, numbers(times.dt.replace_time_zone(None)) if is_zoned else found
