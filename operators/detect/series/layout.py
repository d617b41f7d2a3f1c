"""Finding the series in a table, by the roles `time` and `group`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.engine.context import Context
from oddflow.engine.errors import Tally, listed
from oddflow.engine.points import Floats, Ints
from oddflow.engine.schema import CONTENTS, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import time_as_numbers
from oddflow.operators.expressions.groups import AS_SHOWN, group_names
from oddflow.operators.expressions.windows import Timeline
from oddflow.operators.maths.series.rows import Series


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
    return key.translate(str.maketrans(AS_SHOWN))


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
            times = clock = time_as_numbers(table[time])
            if getattr(table[time].dtype, "time_zone", None):
                clock = time_as_numbers(table[time].dt.replace_time_zone(None))
            if not (is_timed := np.isfinite(times[rows])).all():
                rows, numbers = rows[is_timed], numbers[is_timed]
            wording = '{count} with no "{subject}": kept with an empty score.'
            ctx.count("gaps", Tally(len(table) - len(rows), wording, time))
        starts = np.flatnonzero(np.diff(numbers.astype(np.int64), prepend=-1))
        keys = group_names([table[name].gather(rows[starts]) for name in groups], len(starts))
        is_dated = bool(time and table[time].dtype.is_temporal())
        each = np.split(rows, starts[1:]) if len(rows) else []
        return cls(keys.to_list(), each, times, clock, is_dated)

    def series(self, number: int, columns: list[Floats], earlier: int = 0) -> Series:
        """Without a time, its rows follow `earlier` ones in even steps."""
        rows = self.rows[number]
        values = np.array([column[rows] for column in columns])
        if self.times is None or self.clock is None:
            counted = np.arange(float(earlier), earlier + len(rows))
            return Series(counted, counted, values, False)
        return Series(self.times[rows], self.clock[rows], values, self.is_dated)
