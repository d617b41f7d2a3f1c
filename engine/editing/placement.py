"""Where boxes go when the file does not say: left to right along the wires, without overlaps."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from oddflow.engine.checking.plan import Source
from oddflow.engine.editing.step_ports import ports_of
from oddflow.engine.process import graph
from oddflow.engine.process.document import INPUTS, Process

Point = tuple[float, float]

BOX_WIDTH = 190
HEADER_HEIGHT = 52
PORT_HEIGHT = 20
FOOTER_HEIGHT = 38
GAP = 40
COLUMN_PITCH = BOX_WIDTH + 60
_ROOM_FOR_PORTS = 3  # most operators have no more, so their rows line up


class Area(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def bottom(self) -> float:
        return self.y + self.height

    def overlaps(self, other: "Area") -> bool:
        across = self.x < other.x + other.width and other.x < self.x + self.width
        return across and self.y < other.bottom and other.y < self.bottom


def box_height(port_rows: int) -> int:
    return HEADER_HEIGHT + PORT_HEIGHT * max(port_rows, 1) + FOOTER_HEIGHT


def positions(process: Process) -> dict[str, Point]:
    """Every box's top left corner, that of the process's inputs included."""
    names = [INPUTS] * bool(process.inputs) + list(process.steps)
    placed = {name: process.layout[name] for name in names if name in process.layout}
    if not placed:
        return tidy(process)
    if len(placed) < len(names):
        taken = [*note_areas(process), *(_area(process, n, at) for n, at in placed.items())]
        left = min(x for x, _ in placed.values())
        for name, feeders in _feeders(process).items():
            if name not in placed:
                beside = [
                    (placed[f][0] + COLUMN_PITCH, placed[f][1]) for f in feeders if f in placed
                ]
                wanted = max(beside, default=(left, max(area.bottom for area in taken) + GAP))
                taken.append(cleared(_area(process, name, wanted), taken))
                placed[name] = taken[-1][:2]
    return {name: placed[name] for name in names}


def tidy(process: Process) -> dict[str, Point]:
    """Parts that share no wire stand one above another."""
    areas: dict[str, Area] = {}
    bottom: float = -GAP
    for part in _parts(_feeders(process)):
        arranged = _arranged(process, part, bottom + GAP)
        bottom = max(area.bottom for area in arranged.values())
        areas |= arranged
    notes = note_areas(process)
    covered = any(note.overlaps(area) for note in notes for area in areas.values())
    top = max(note.bottom for note in notes) + GAP if covered else 0
    names = [INPUTS, *process.steps]
    return {name: (areas[name].x, areas[name].y + top) for name in names if name in areas}


def note_areas(process: Process) -> list[Area]:
    """Notes that were given no place of their own stand side by side."""
    areas: list[Area] = []
    for note in process.notes:
        area = Area(*note.at, *note.size)
        for other in areas:
            if other[:2] == area[:2]:
                area = area._replace(x=other.x + other.width + GAP)
        areas.append(area)
    return areas


def free_place(process: Process, wanted: Point) -> Point:
    """Where a new box goes: at `wanted`, or as far below it as is needed to cover nothing."""
    boxes = (_area(process, name, at) for name, at in positions(process).items())
    area = Area(*wanted, BOX_WIDTH, box_height(_ROOM_FOR_PORTS))
    return cleared(area, [*boxes, *note_areas(process)])[:2]


def making_room(process: Process, at: Point, consumer: str) -> dict[str, Point]:
    """New places for `consumer` and all that follows it, if they crowd a new box `at`."""
    placed = positions(process)
    shift = at[0] + COLUMN_PITCH - placed[consumer][0]
    if not GAP / 2 < shift < 2 * COLUMN_PITCH:
        return {}
    # Whatever stands further right moves too, or it would be run into.
    edge = placed[consumer][0] - GAP
    return {name: (x + shift, y) for name, (x, y) in placed.items() if x > edge}


def after(process: Process, name: str) -> tuple[Point, dict[str, Point]]:
    """A place in line after the box `name`, and new places for the boxes that must give way."""
    placed = positions(process)
    x, y = placed[name]
    wanted = x + COLUMN_PITCH, y
    if free_place(process, wanted) == wanted:
        return wanted, {}
    return wanted, {n: (at[0] + COLUMN_PITCH, at[1]) for n, at in placed.items() if at[0] > x + GAP}


def in_place_of(process: Process, old: str, new: dict[str, Point]) -> dict[str, Point]:
    """Places for all boxes when the `new` ones replace `old`. The rest give way, right or down."""
    others = positions(process)
    edge = others.pop(old)[0] + GAP
    needed = max((x + COLUMN_PITCH for x, _ in new.values()), default=edge)
    shift = max([0, *(needed - x for x, _ in others.values() if x > edge)])
    areas = {name: Area(*at, BOX_WIDTH, box_height(_ROOM_FOR_PORTS)) for name, at in new.items()}
    for name, (x, y) in sorted(others.items(), key=lambda item: item[1][1]):
        area = _area(process, name, (x + shift * (x > edge), y))
        areas[name] = area if x > edge else cleared(area, areas.values())
    return {name: area[:2] for name, area in areas.items()}


def cleared(area: Area, taken: Iterable[Area]) -> Area:
    """`area` moved down until it overlaps nothing."""
    for other in sorted(taken, key=lambda other: other.y):
        if area.overlaps(other):
            area = area._replace(y=other.bottom + GAP)
    return area


def _feeders(process: Process) -> dict[str, list[str]]:
    """For each box in running order, the earlier boxes that feed it. So cycles are cut."""
    feeders: dict[str, list[str]] = {INPUTS: []} if process.inputs else {}
    for name in graph.ordered(process)[0]:
        sources = (Source.of(wire).step for wire in process.steps[name].wires.values())
        feeders[name] = [source for source in sources if source in feeders]
    return feeders


def _parts(feeders: dict[str, list[str]]) -> list[dict[str, list[str]]]:
    members: dict[str, set[str]] = {}
    for name, sources in feeders.items():
        joined = {name}.union(*(members[source] for source in sources))
        members |= dict.fromkeys(joined, joined)
    parts: dict[int, dict[str, list[str]]] = {}
    for name, sources in feeders.items():
        parts.setdefault(id(members[name]), {})[name] = sources
    return list(parts.values())


def _arranged(process: Process, feeders: dict[str, list[str]], top: float) -> dict[str, Area]:
    """A column for each depth. A step stays level with what feeds it, if there is room."""
    columns: dict[int, list[str]] = {}
    for name, column in _columns(feeders).items():
        columns.setdefault(column, []).append(name)
    areas: dict[str, Area] = {}
    for column, names in sorted(columns.items()):
        # The nearest feeder counts, and of several the highest, so the main line runs straight.
        levels = {
            name: max((areas[f] for f in feeders[name]), key=lambda a: (a.x, -a.y)).y
            for name in names
            if feeders[name]
        }
        y = top
        for name in sorted(names, key=lambda name: levels.get(name, math.inf)):
            y = max(y, levels.get(name, top))
            areas[name] = _area(process, name, (column * COLUMN_PITCH, y))
            y = areas[name].bottom + GAP
    return areas


def _columns(feeders: dict[str, list[str]]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for name, sources in feeders.items():
        columns[name] = max((columns[source] + 1 for source in sources), default=0)
    # A source waits beside the first step that needs it, which keeps its wire short.
    for name in [name for name, sources in feeders.items() if not sources and name != INPUTS]:
        needed = (columns[other] for other, sources in feeders.items() if name in sources)
        columns[name] = min(needed, default=1) - 1
    return columns


def _area(process: Process, name: str, at: Point) -> Area:
    if name == INPUTS:
        rows = len(process.inputs)
    else:
        ports = ports_of(process.steps[name], process)
        rows = max(len(ports.inputs), len(ports.outputs))
    return Area(*at, BOX_WIDTH, box_height(max(rows, _ROOM_FOR_PORTS)))
