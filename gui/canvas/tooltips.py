"""What hovering tells. Tooltips are rich text, so every word from a process is escaped."""

from collections.abc import Iterable
from html import escape

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from oddflow.engine.errors import Problem, counted
from oddflow.engine.model import ModelSpec
from oddflow.engine.schema import Schema
from oddflow.gui.canvas.box_item import BoxItem
from oddflow.gui.canvas.diagram import Socket
from oddflow.gui.canvas.scene import Scene
from oddflow.gui.kit import theme
from oddflow.gui.kit.widgets import plain, sentence

_MOST_COLUMNS = 20
_MOST_PROBLEMS = 5


def at(scene: Scene, point: QPointF) -> str:
    """Empty where there is nothing to tell."""
    item = scene.box_at(point)
    if item is None:
        return ""
    if item.has_badge_at(point):
        return _page([*_problems(item.look.problems), _muted("Click for the fixes.")])
    socket = item.socket_at(point, with_labels=True)
    return _page(_port(scene, socket) if socket else _box(item))


def _box(item: BoxItem) -> list[str]:
    box = item.box
    lines = [
        f"<b>{escape(box.name)}</b> {_muted(box.title)}",
        *(escape(line) for line in box.caption if line not in box.title),
        escape(plain(box.summary)),
    ]
    if box.has_body or box.file:
        lines.append(_muted("Double-click to open it."))
    return [*lines, *_problems(item.look.problems)]


def _port(scene: Scene, socket: Socket) -> list[str]:
    diagram, document = scene.diagram, scene.document
    port, spec = diagram.port(socket), diagram.spec(socket)
    wire = diagram.wires.get(socket)
    source = wire.source if wire else socket
    made = document.current_spec(diagram.path(source.box), source.port)
    if source.is_output and made is not None:
        spec = made
    kind = port.type.noun + ", optional" * port.optional
    lines = [f"<b>{escape(port.name)}</b> {_muted(kind)}", escape(plain(port.help))]
    if socket.is_output and (names := diagram.boxes[socket.box].marks.get(socket.port)):
        lines.append(escape(f"Output of the process: {', '.join(names)}"))
    if isinstance(spec, Schema) and source.is_output:
        lines.append(_columns(spec))
    elif isinstance(spec, ModelSpec) and spec.needs:
        needs = ", ".join(spec.needs[:_MOST_COLUMNS]) + ", …" * (len(spec.needs) > _MOST_COLUMNS)
        lines.append(_muted(f"Needs the columns {needs}"))
    return lines


def _columns(schema: Schema) -> str:
    # In a wide table, the columns that have a role are those worth the room.
    shown = sorted(schema, key=lambda column: column.role == "regular")[:_MOST_COLUMNS]
    rows = "".join(
        f"<tr><td>{escape(column.name[:60])}&nbsp;&nbsp;</td><td>{_muted(column.kind)}&nbsp;&nbsp;"
        f"</td><td>{'' if column.role == 'regular' else f'<b>{column.role}</b>'}</td></tr>"
        for column in schema
        if column in shown
    )
    rest = len(schema.columns) - len(shown)
    remarks = [f"and {counted(rest, 'more column')}"] * bool(rest)
    if not schema.complete:
        remarks.append("The run may add columns." if rows else "The run will tell its columns.")
    return f"<table style='white-space:pre'>{rows}</table>" + "<br>".join(map(_muted, remarks))


def _problems(problems: tuple[Problem, ...]) -> list[str]:
    colour = theme.current().severity
    return [_coloured(sentence(p.message), colour(p.severity)) for p in problems[:_MOST_PROBLEMS]]


def _muted(words: str) -> str:
    return _coloured(words, theme.current().muted)


def _coloured(words: str, colour: QColor) -> str:
    return f"<span style='color:{colour.name()}'>{escape(words)}</span>"


def _page(lines: Iterable[str]) -> str:
    return "<qt>" + "".join(f"<div style='margin:2px'>{line}</div>" for line in lines if line)
