"""A column of times as plain numbers, and round moments to label them with."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Floats
from oddflow.operators.columns import time_as_numbers
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.wording import readable

_DAY = 86_400
_UNITS = {  # seconds, the round multiples, and the format of a label
    "ms": (1e-3, (1, 10, 100, 500), "%H:%M:%S%.3f"),
    "s": (1, (1, 5, 15, 30), "%H:%M:%S"),
    "m": (60, (1, 2, 5, 15, 30), "%H:%M"),
    "h": (3600, (1, 2, 3, 6, 12), "%H:%M"),
    "d": (_DAY, (1, 2), "%-d %b"),
    "w": (7 * _DAY, (1, 2), "%-d %b"),
    "mo": (30 * _DAY, (1, 2, 3, 6), "%b %Y"),
    "y": (365 * _DAY, (1, 2, 5, 10, 20, 50, 100, 1000, 10_000), "%Y"),
}


class TimeAxis(NamedTuple):
    is_dated: bool = False
    """If so, the numbers are seconds since 1970."""
    zone: str | None = None
    has_days: bool = True
    """False for times of day, which stand on the first day of 1970."""

    @classmethod
    def of(cls, times: pl.Series) -> tuple["TimeAxis", Floats]:
        numbers = time_as_numbers(times)
        if not times.dtype.is_temporal():
            return cls(), numbers
        zone = getattr(times.dtype, "time_zone", None)
        return cls(True, zone, times.dtype != pl.Time), numbers / 1e6

    def ticks(self, start: float, end: float, most: int) -> list[tuple[float, str]]:
        """Times from `start` to `end`, each with its label."""
        if not self.is_dated:
            return [(tick, readable(tick, 12)) for tick in Axis(start, end).ticks(most)]
        step, form = next(
            (f"{count}{unit}", form)
            for unit, (seconds, counts, form) in _UNITS.items()
            for count in counts
            if count * seconds * most >= end - start or count == 10_000
        )
        evenly = self._moments(np.linspace(start, end, 4 * most))
        moments = evenly.dt.truncate(step).unique(maintain_order=True)
        labels = moments.dt.to_string(form if self.has_days or "%H" in form else "%H:%M")
        if self.has_days and "%H" in form:
            is_midnight = moments == moments.dt.truncate("1d")
            labels = moments.dt.to_string("%-d %b").zip_with(is_midnight, labels)
        places = (moments.dt.epoch("us") / 1e6).to_list()
        return [(at, label) for at, label in zip(places, labels, strict=True) if at >= start]

    def span(self, start: float, end: float) -> str:
        """Such as "3 May 2025 to 9 May 2025", with the hours if it is short."""
        if not self.is_dated:
            return f"{readable(start, 6)} to {readable(end, 6)}"
        form = "%-d %b %Y" + " %H:%M" * (end - start < 3 * _DAY)
        form = form if self.has_days else "%H:%M"
        return " to ".join(self._moments(np.array([start, end])).dt.to_string(form))

    def _moments(self, seconds: Floats) -> pl.Series:
        return pl.Series(np.round(seconds * 1e6).astype(np.int64)).cast(
            pl.Datetime("us", self.zone)
        )
