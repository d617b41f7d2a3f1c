"""A step as a box. It paints its own ports and badge, so that a large process has few items."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from oddflow.engine.errors import Problem, counted
from oddflow.engine.process import layout
from oddflow.engine.process.document import INPUTS
from oddflow.gui import icons, theme
from oddflow.gui.canvas import drawing
from oddflow.gui.canvas.diagram import Box, Socket
from oddflow.gui.canvas.drawing import NO_BRUSH, NO_PEN, draw_line, faded, pen, port_colour
from oddflow.gui.outcomes import StepStatus
from oddflow.gui.problems import gravest_first
from oddflow.gui.widgets import sentence

WIDTH = layout.BOX_WIDTH
_PORT_REACH = 16  # how near the pointer must come
_BAND = 30
_CORNER = 8
_PADDING = 10
_PORT_RADIUS = 5
_BADGE_RADIUS = 11
_FOOTER = layout.FOOTER_HEIGHT - 6


@dataclass(frozen=True)
class Look:
    """All that a box shows. It is painted again only when this changes."""

    box: Box
    status: StepStatus = field(default_factory=StepStatus)
    problems: tuple[Problem, ...] = ()
    offered: frozenset[Socket] | None = None
    """While a wire is being drawn, the sockets that would take it."""


class _TextSizes(NamedTuple):
    """From afar a box says less in larger letters, so that it can still be read."""

    from_zoom: float
    name: int
    text: int
    says: Literal["all", "less", "least"]


_TEXT_SIZES = (
    _TextSizes(0.8, 14, 12, "all"),
    _TextSizes(0.66, 18, 15, "less"),
    _TextSizes(0.56, 21, 17, "less"),
    _TextSizes(0.22, 25, 21, "least"),
)


class State(NamedTuple):
    """What the foot of a box says."""

    icon: str
    colour: QColor
    headline: str
    details: str = ""


class BoxItem(QGraphicsItem):
    def __init__(self, box: Box) -> None:
        super().__init__()
        self.look = Look(box)
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)  # the view handles the mouse
        self._measure()

    @property
    def box(self) -> Box:
        return self.look.box

    def show_as(self, **changes: Any) -> None:
        look = replace(self.look, **changes)
        if look != self.look:
            self.prepareGeometryChange()
            self.look = look
            self._measure()
            self.update()

    # Geometry

    def _measure(self) -> None:
        ports = self.box.ports
        height = layout.box_height(max(len(ports.inputs), len(ports.outputs)))
        self.frame = QRectF(0, 0, WIDTH, height)
        self.footer = QRectF(0, height - _FOOTER, WIDTH, _FOOTER)
        self.name_area = QRectF(32, 0, WIDTH - 32 - _PADDING, _BAND)
        self._bounds = self.frame.adjusted(-_PORT_REACH, -_BADGE_RADIUS - 2, _PORT_REACH, 6)
        self._sockets = {
            socket: QPointF(WIDTH * side, layout.HEADER_HEIGHT + (row + 0.5) * layout.PORT_HEIGHT)
            for side in (False, True)
            for row, socket in enumerate(self.box.sockets(side))
        }

    def boundingRect(self) -> QRectF:
        return self._bounds

    def scene_frame(self) -> QRectF:
        return self.frame.translated(self.pos())

    def socket_position(self, socket: Socket) -> QPointF:
        return self._sockets[socket] + self.pos()

    def socket_at(self, point: QPointF, with_labels: bool = False) -> Socket | None:
        local = point - self.pos()
        inward = WIDTH / 4 if with_labels else _PORT_REACH
        for socket, centre in self._sockets.items():
            depth = (local.x() - centre.x()) * (-1 if socket.is_output else 1)
            level = abs(local.y() - centre.y()) <= layout.PORT_HEIGHT / 2
            if level and -_PORT_REACH <= depth <= inward:
                return socket
        return None

    def badge_position(self) -> QPointF:
        return self.pos() + self.frame.topRight()

    def has_badge_at(self, point: QPointF) -> bool:
        offset = point - self.badge_position()
        return bool(self.look.problems) and max(abs(offset.x()), abs(offset.y())) <= _BADGE_RADIUS

    # Painting

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        zoom = QStyleOptionGraphicsItem.levelOfDetailFromTransform(painter.worldTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_frame(painter)
        if sizes := next((sizes for sizes in _TEXT_SIZES if zoom >= sizes.from_zoom), None):
            self._paint_name(painter, sizes.name)
            self._paint_state(painter, sizes)
            # From afar there is room for the title or the ports, which matter only when wiring.
            if sizes.says == "least" and self.look.offered is None:
                self._paint_large_title(painter, sizes.text)
            else:
                self._paint_title(painter, min(sizes.text, 16))
                self._paint_labels(painter, min(sizes.text, 18))
        self._paint_ports(painter)
        if self.look.problems:
            self._paint_badge(painter)

    def _paint_frame(self, painter: QPainter) -> None:
        colours, box = theme.current(), self.box
        outline = QPainterPath()
        outline.addRoundedRect(self.frame, _CORNER, _CORNER)
        if self.isSelected():
            painter.strokePath(outline, pen(faded(colours.accent, 0.28), 9))
        elif not self._is_idle:
            painter.fillPath(outline.translated(0, 2), QColor(0, 0, 0, 50 if colours.dark else 16))
        painter.fillPath(outline, colours.background if self._is_idle else colours.surface)
        edge = colours.muted if self._is_idle else colours.border
        if self.look.status.state == "failed":
            edge = colours.error
        painter.strokePath(outline, pen(edge, 1, dashed=self._is_idle))
        band = QPainterPath()
        band.addRect(0, 0, WIDTH, _BAND)
        family = colours.families[box.family]
        painter.fillPath(band & outline, faded(family, 0.2) if self._is_idle else family)
        if self.isSelected():
            painter.strokePath(outline, pen(colours.accent, 2))

    def _paint_name(self, painter: QPainter, pixels: int) -> None:
        colours, box = theme.current(), self.box
        ink = colours.muted if self._is_idle else colours.on_accent
        icon = "help" if box.placeholder else "right" if box.name == INPUTS else box.family
        icons.draw(painter, icon, QRectF(9, 6, 18, 18), ink)
        draw_line(painter, self.name_area, box.name, ink, pixels, bold=True)

    def _paint_large_title(self, painter: QPainter, pixels: int) -> None:
        area = QRectF(14, _BAND, WIDTH - 28, self.footer.top() - _BAND)
        drawing.draw_two_lines(painter, area, self.box.title, theme.current().text, pixels, pixels)

    def _paint_title(self, painter: QPainter, pixels: int) -> None:
        colours, box = theme.current(), self.box
        title = QRectF(_PADDING, _BAND + 3, WIDTH - 2 * _PADDING, layout.HEADER_HEIGHT - _BAND - 3)
        if box.has_body or box.file:
            icons.draw(
                painter, "group", QRectF(title.right() - 14, title.y() + 2, 14, 14), colours.muted
            )
            title.adjust(0, 0, -18, 0)
        words = box.title
        if box.subject and drawing.width_of(f"{words}: {box.subject}", pixels - 2) < title.width():
            words = f"{words}: {box.subject}"
        draw_line(painter, title, words, colours.muted, pixels)

    def _paint_state(self, painter: QPainter, sizes: _TextSizes) -> None:
        colours, status, footer = theme.current(), self.look.status, self.footer
        icon, colour, headline, details = self.state()
        rule = QRectF(1, footer.top(), WIDTH - 2, 1)
        painter.fillRect(rule, faded(colours.border, 0.6))
        if status.state == "running":
            bar = rule.adjusted(0, -1, 0, 1)
            painter.fillRect(bar, faded(colours.accent, 0.25))
            bar.setWidth(bar.width() * min(status.fraction or 0, 1))
            painter.fillRect(bar, colours.accent)
        area = footer.adjusted(_PADDING, 1, -_PADDING + 2, 0)
        if icon:
            side = sizes.text + 3
            icons.draw(
                painter, icon, QRectF(area.x(), area.center().y() - side / 2, side, side), colour
            )
            area.adjust(side + 5, 0, 0, 0)
        if sizes.says != "all":
            draw_line(painter, area, headline, colour, sizes.text)
        else:
            drawing.draw_two_lines(painter, area, details or headline, colour, sizes.text, 10)

    def state(self) -> State:
        colours, box, status = theme.current(), self.box, self.look.status
        errors = [problem for problem in self.look.problems if problem.severity == "error"]
        if box.name == INPUTS:
            return State("add", colours.accent, "Add an input")
        if box.bypassed:
            return State("bypass", colours.muted, "Bypassed")
        if box.placeholder:
            return State("error", colours.error, box.placeholder)
        if status.state == "running":
            share = "…" if status.fraction is None else f" {status.fraction:.0%}"
            return State("run", colours.accent, f"Running{share}")
        if status.state == "failed":
            return State("error", colours.error, "Failed", f"Failed: {status.message}")
        if errors:
            headline = counted(len(errors), "error")
            return State("", colours.error, headline, sentence(errors[0].message))
        if status.state == "done":
            rows = "Done" if status.rows is None else counted(status.rows, "row")
            return State("check", colours.ok, rows, f"{rows} · {_duration(status.seconds or 0)}")
        if status.state == "stale":
            return State("stale", colours.warning, "Stale", "Stale: run again")
        return State("", colours.muted, "Waiting", "Waiting to run")

    def _paint_labels(self, painter: QPainter, pixels: int) -> None:
        colours = theme.current()
        ink = colours.muted if self._is_idle else colours.text
        inputs, outputs = self.box.sockets(False), self.box.sockets(True)
        for row in range(max(len(inputs), len(outputs))):
            top = layout.HEADER_HEIGHT + row * layout.PORT_HEIGHT
            free = QRectF(12, top, WIDTH - 24, layout.PORT_HEIGHT)
            if row < len(inputs):
                name = inputs[row].port
                width = min(drawing.width_of(name, pixels), free.width() / 2 - 4)
                optional = self.box.ports.inputs[name].optional
                area = QRectF(free.x(), top, width, free.height())
                draw_line(painter, area, name, colours.muted if optional else ink, pixels)
                free.setLeft(area.right() + 8)
            if row < len(outputs):
                name = outputs[row].port
                draw_line(painter, free, name, ink, pixels, align=drawing.RIGHT)
                free.setRight(free.right() - drawing.width_of(name, pixels) - 6)
                if names := self.box.marks.get(name):
                    self._paint_mark(painter, free, ", ".join(names), min(pixels - 1, 13))

    def _paint_mark(self, painter: QPainter, free: QRectF, names: str, pixels: int) -> None:
        """A tag beside a port that is an output of the process."""
        colours = theme.current()
        width = max(min(drawing.width_of(names, pixels) + 26, free.width()), 20)
        tag = QRectF(free.right() - width, free.center().y() - 8, width, 16)
        painter.setPen(NO_PEN)
        painter.setBrush(colours.selection)
        painter.drawRoundedRect(tag, 8, 8)
        icons.draw(painter, "export", QRectF(tag.x() + 5, tag.y() + 2, 12, 12), colours.text)
        draw_line(painter, tag.adjusted(19, 0, -6, 0), names, colours.text, pixels)

    def _paint_ports(self, painter: QPainter) -> None:
        surface, offered = theme.current().surface, self.look.offered
        for socket, centre in self._sockets.items():
            ports = self.box.ports
            port = (ports.outputs if socket.is_output else ports.inputs)[socket.port]
            colour = port_colour(port.type)
            painter.setPen(NO_PEN)
            if offered and socket in offered:
                painter.setBrush(faded(colour, 0.35))
                painter.drawEllipse(centre, 2 * _PORT_RADIUS, 2 * _PORT_RADIUS)
            elif offered is not None:
                colour = theme.current().border
            painter.setBrush(surface)
            painter.drawEllipse(centre, _PORT_RADIUS + 1.5, _PORT_RADIUS + 1.5)
            painter.setPen(pen(colour, 2))
            painter.setBrush(NO_BRUSH if port.optional else colour)
            painter.drawEllipse(centre, _PORT_RADIUS - 1, _PORT_RADIUS - 1)

    def _paint_badge(self, painter: QPainter) -> None:
        colours, centre = theme.current(), self.frame.topRight()
        worst = gravest_first(self.look.problems)[0].severity
        colour, radius = colours.severity(worst), _BADGE_RADIUS
        painter.setPen(pen(colour, 1.5))
        painter.setBrush(colour if worst == "error" else colours.surface)
        painter.drawEllipse(centre, radius - 1, radius - 1)
        area = QRectF(centre.x() - 7, centre.y() - 7, 14, 14)
        sign = {"error": "!", "notice": "i"}.get(worst)
        if sign:
            ink = colours.on_accent if worst == "error" else colour
            draw_line(painter, area, sign, ink, 12, bold=True, align=Qt.AlignmentFlag.AlignCenter)
        else:
            icons.draw(painter, worst, area, colour)

    @property
    def _is_idle(self) -> bool:
        return self.box.bypassed or bool(self.box.placeholder)


def _duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds * 1000, 1):.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
