"""Breaking a long tidy layout into lines, as text is broken, to suit the window. Free of Qt."""

from collections.abc import Mapping

from oddflow.engine.editing.placement import COLUMN_PITCH, GAP, Area, Point

_READABLE_ZOOM = 0.66
_WORTH_A_BREAK = 1.15


def wrapped(boxes: Mapping[str, Area], room: Point) -> dict[str, Point]:
    """The fewest lines with which `boxes` can be read in `room`, or come nearest to it."""
    best, columns = boxes, 1 + max(map(_column, boxes.values()), default=0)
    for per_line in range(columns - 1, 2, -1):
        if _zoom(best, room) >= _READABLE_ZOOM:
            break
        broken = _broken(boxes, per_line)
        if _zoom(broken, room) > max(_zoom(best, room), _WORTH_A_BREAK * _zoom(boxes, room)):
            best = broken
    return {name: (area.x, area.y) for name, area in best.items()}


def _broken(boxes: Mapping[str, Area], per_line: int) -> dict[str, Area]:
    lines: dict[int, dict[str, Area]] = {}
    for name, area in boxes.items():
        lines.setdefault(_column(area) // per_line, {})[name] = area
    placed, top = dict(boxes), min(area.y for area in boxes.values())
    for number, line in sorted(lines.items()):
        left, down = number * per_line * COLUMN_PITCH, top - min(a.y for a in line.values())
        placed |= {name: a._replace(x=a.x - left, y=a.y + down) for name, a in line.items()}
        top = max(placed[name].bottom for name in line) + GAP
    return placed


def _column(area: Area) -> int:
    return round(area.x / COLUMN_PITCH)


def _zoom(boxes: Mapping[str, Area], room: Point) -> float:
    areas = boxes.values()
    width = max(a.x + a.width for a in areas) - min(a.x for a in areas)
    height = max(a.bottom for a in areas) - min(a.y for a in areas)
    return min(room[0] / (width + 2 * GAP), room[1] / (height + GAP))
