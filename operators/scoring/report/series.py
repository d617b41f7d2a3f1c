"""The report's drawings of series. Places run from 0 to `WIDTH` across and to `HEIGHT` down."""

from typing import NamedTuple

import numpy as np

from oddflow.engine.points import Floats
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.reasons import causes, has_reasons
from oddflow.operators.scoring.scores import worst_rows
from oddflow.operators.scoring.series.chronicle import Chronicle, Strip, unbroken
from oddflow.operators.scoring.series.incidents import incident_table, worst_incidents
from oddflow.operators.scoring.wording import readable

WIDTH, HEIGHT = 800, 110
_MOST_SERIES = 24
_MOST_INCIDENTS = 30
_MOST_LANES = 48
_MOST_LANES_OF_ONE = 8
_TELLING_ROWS = 5


class Lane(NamedTuple):
    name: str
    line: str
    band: str
    ticks: list[tuple[float, str]]


class Drawing(NamedTuple):
    name: str
    period: str
    incidents: int
    lanes: list[Lane]
    shaded: list[tuple[float, float]]
    """The left edge and the width of each."""
    ticks: list[tuple[float, str]]


class SeriesSection(NamedTuple):
    incidents: int
    worst_incidents: list[dict[str, object]]
    series: int
    signals: int
    drawings: list[Drawing]
    """Of the worst series, worst first."""


def series_section(chronicle: Chronicle) -> SeriesSection:
    every, incidents = chronicle.worst_series(), chronicle.incidents
    shown = every[:_MOST_SERIES].tolist() if chronicle.signals else []
    lanes = min(_MOST_LANES // max(len(shown), 1), _MOST_LANES_OF_ONE)
    drawings = [_drawing(chronicle, series, lanes) for series in shown]
    if incidents is None:
        return SeriesSection(0, [], len(every), len(chronicle.signals), drawings)
    listed = incident_table(chronicle.scored, incidents)
    worst = worst_incidents(listed, _MOST_INCIDENTS).to_dicts()
    return SeriesSection(len(listed), worst, len(every), len(chronicle.signals), drawings)


def _drawing(chronicle: Chronicle, series: int, lanes: int) -> Drawing:
    span, peaks = chronicle.span(series), chronicle.incident_peaks(series)
    across, names = Axis(*span), chronicle.signals
    if len(names) > lanes and has_reasons(chronicle.scored):
        rows = peaks if len(peaks) else chronicle.rows(series)
        worst = rows[worst_rows(chronicle.scores[rows], _TELLING_ROWS)]
        blamed = [cause.column for own in causes(chronicle.scored, worst, 2) for cause in own]
        names = list(dict.fromkeys([*(name for name in blamed if name in names), *names]))
    edges = np.array(chronicle.shaded(series, span, WIDTH // 4)).reshape(-1, 2)
    edges = (WIDTH * across.place(edges)).round(1).tolist()
    return Drawing(
        chronicle.name(series),
        chronicle.clock.span(*chronicle.times[chronicle.rows(series)[[0, -1]]].tolist()),
        len(peaks),
        [_lane(strip, across) for strip in chronicle.strips(names[:lanes], series, span, WIDTH)],
        [(left - 2, round(right - left + 4, 1)) for left, right in edges],
        [(round(WIDTH * across.place(at), 1), s) for at, s in chronicle.clock.ticks(*span, 9)],
    )


def _lane(strip: Strip, across: Axis) -> Lane:
    def down(values: Floats) -> Floats:
        places: Floats = HEIGHT * (1 - np.clip(strip.axis.place(values), 0, 1))
        return places

    def path(times: Floats, values: Floats) -> str:
        x, y = (WIDTH * across.place(times)).tolist(), down(values).tolist()
        return "M" + " ".join(f"{a:.1f} {b:.0f}" for a, b in zip(x, y, strict=True))

    times, values = strip.line
    ticks = strip.axis.ticks(4)
    return Lane(
        strip.name,
        "".join(path(times[part], values[part]) for part in unbroken(values)),
        "".join(path(*outline) + "z" for outline in strip.band_outlines),
        list(zip(down(np.array(ticks)).round(1).tolist(), map(readable, ticks), strict=True)),
    )
