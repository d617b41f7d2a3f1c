"""Painting a step's box, with less detail from further away."""

from typing import Literal, NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath
from PySide6.QtWidgets import QStyleOptionGraphicsItem

from oddflow.engine.editing import placement
from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas import drawing
from oddflow.gui.canvas.box_look import BADGE_RADIUS, WIDTH, Look
from oddflow.gui.canvas.drawing import NO_BRUSH, NO_PEN, draw_line, pen, port_colour
from oddflow.gui.kit import icons, theme
from oddflow.gui.kit.theme import faded
from oddflow.gui.panels.problems import gravest_first

_BAND = 30
_CORNER = 8
_PADDING = 10
_PORT_RADIUS = 5
_NAME_AREA = QRectF(32, 0, WIDTH - 32 - _PADDING, _BAND)


class _TextSizes(NamedTuple):
    """From afar a box says less in larger letters, so that it can still be read. At any one
    zoom, all its words have the same size."""

    from_zoom: float
    text: int
    says: Literal["all", "less", "least"]


_TEXT_SIZES = (
    _TextSizes(0.8, 13, "all"),
    _TextSizes(0.62, 16, "less"),
    _TextSizes(0.22, 20, "least"),
)


class BoxPainting:
    def __init__(self, painter: QPainter, look: Look, selected: bool) -> None:
        self._painter, self._selected = painter, selected
        self.look, self.box = look, look.box
        self._is_idle = look.box.bypassed or bool(look.box.placeholder)

    def paint(self) -> None:
        painter = self._painter
        zoom = QStyleOptionGraphicsItem.levelOfDetailFromTransform(painter.worldTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_frame()
        if sizes := next((sizes for sizes in _TEXT_SIZES if zoom >= sizes.from_zoom), None):
            self._paint_name(sizes.text)
            self._paint_state(sizes)
            # From afar there is room for the caption or the ports, which matter to a new wire.
            if sizes.says == "least" and self.look.offered is None and self.box.caption:
                self._paint_large_caption(sizes.text)
            else:
                self._paint_caption(sizes.text)
                self._paint_labels(sizes.text)
        self._paint_ports(zoom)
        if self.look.problems:
            self._paint_badge()

    def _paint_frame(self) -> None:
        painter, colours, box = self._painter, theme.current(), self.box
        outline = QPainterPath()
        outline.addRoundedRect(self.look.frame, _CORNER, _CORNER)
        if self._selected:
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
        if self._selected:
            painter.strokePath(outline, pen(colours.accent, 2))

    def _paint_name(self, pixels: int) -> None:
        painter, colours, box = self._painter, theme.current(), self.box
        ink = colours.muted if self._is_idle else colours.on_accent
        icon = "help" if box.placeholder else "right" if box.name == INPUTS else box.family
        icons.draw(painter, icon, QRectF(9, 6, 18, 18), ink)
        draw_line(painter, _NAME_AREA, box.name, ink, pixels, bold=True)

    def _paint_large_caption(self, pixels: int) -> None:
        area = QRectF(_PADDING + 2, _BAND, WIDTH - 2 * _PADDING - 2, self.look.footer.top() - _BAND)
        lines = self.box.caption
        is_cut = drawing.width_of(lines[0], pixels) > area.width() and len(lines[-1].split()) > 1
        if len(lines) == 1 or (is_cut and self.box.family != "flow"):
            lines = tuple(drawing.wrapped(lines[-1], area.width(), pixels))
        drawing.draw_lines(self._painter, area, lines, theme.current().text, pixels)

    def _paint_caption(self, pixels: int) -> None:
        """Where both lines do not fit in one, the settings say more, unless it is a loop."""
        painter, colours, box = self._painter, theme.current(), self.box
        title = QRectF(
            _PADDING, _BAND + 3, WIDTH - 2 * _PADDING, placement.HEADER_HEIGHT - _BAND - 3
        )
        if box.has_body or box.file:
            icons.draw(
                painter, "group", QRectF(title.right() - 14, title.y() + 2, 14, 14), colours.muted
            )
            title.adjust(0, 0, -18, 0)
        words = ": ".join(box.caption)
        if drawing.width_of(words, pixels) > title.width() and box.family != "flow":
            words = box.caption[-1]
        draw_line(painter, title, words, colours.text, pixels)

    def _paint_state(self, sizes: _TextSizes) -> None:
        painter, colours, status, footer = (
            self._painter,
            theme.current(),
            self.look.status,
            self.look.footer,
        )
        icon, colour, headline, details = self.look.state()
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
            lines = drawing.wrapped(details or headline, area.width(), sizes.text)
            drawing.draw_lines(painter, area, lines, colour, sizes.text)

    def _paint_labels(self, pixels: int) -> None:
        painter, colours = self._painter, theme.current()
        inputs, outputs = self.box.sockets(False), self.box.sockets(True)
        for row in range(max(len(inputs), len(outputs))):
            top = placement.HEADER_HEIGHT + row * placement.PORT_HEIGHT
            free = QRectF(12, top, WIDTH - 24, placement.PORT_HEIGHT)
            if row < len(inputs):
                name = inputs[row].port
                width = min(drawing.width_of(name, pixels), free.width() / 2 - 4)
                area = QRectF(free.x(), top, width, free.height())
                draw_line(painter, area, name, colours.muted, pixels)
                free.setLeft(area.right() + 8)
            if row < len(outputs):
                name = outputs[row].port
                draw_line(painter, free, name, colours.muted, pixels, align=drawing.RIGHT)
                free.setRight(free.right() - drawing.width_of(name, pixels) - 6)
                if names := self.box.marks.get(name):
                    self._paint_mark(free, ", ".join(names), pixels)

    def _paint_mark(self, free: QRectF, names: str, pixels: int) -> None:
        """A tag beside a port that is an output of the process."""
        painter, colours = self._painter, theme.current()
        width = max(min(drawing.width_of(names, pixels) + 26, free.width()), 20)
        tag = QRectF(free.right() - width, free.center().y() - 9, width, 18)
        painter.setPen(NO_PEN)
        painter.setBrush(colours.selection)
        painter.drawRoundedRect(tag, 9, 9)
        icons.draw(painter, "export", QRectF(tag.x() + 5, tag.y() + 3, 12, 12), colours.text)
        draw_line(painter, tag.adjusted(19, 0, -6, 0), names, colours.text, pixels)

    def _paint_ports(self, zoom: float) -> None:
        painter, surface, offered = self._painter, theme.current().surface, self.look.offered
        for socket, centre in self.look.sockets.items():
            ports = self.box.ports
            port = (ports.outputs if socket.is_output else ports.inputs)[socket.port]
            colour = port_colour(port.type)
            painter.setPen(NO_PEN)
            if offered and socket in offered:
                painter.setBrush(faded(colour, 0.35))
                painter.drawEllipse(centre, 2 * _PORT_RADIUS, 2 * _PORT_RADIUS)
            elif offered is not None:
                colour = theme.current().border
            elif socket.is_output and socket.port == self.look.on_show:
                ring = _PORT_RADIUS + 3.5 / max(min(zoom, 1), 0.5)  # seen from afar too
                painter.setPen(pen(theme.current().accent, ring / 4))
                painter.setBrush(surface)
                painter.drawEllipse(centre, ring, ring)
                painter.setPen(NO_PEN)
            painter.setBrush(surface)
            painter.drawEllipse(centre, _PORT_RADIUS + 1.5, _PORT_RADIUS + 1.5)
            painter.setPen(pen(colour, 2))
            painter.setBrush(NO_BRUSH if port.optional else colour)
            painter.drawEllipse(centre, _PORT_RADIUS - 1, _PORT_RADIUS - 1)

    def _paint_badge(self) -> None:
        painter, colours, centre = self._painter, theme.current(), self.look.frame.topRight()
        worst = "notice" if self.look.next_to_do else gravest_first(self.look.problems)[0].severity
        colour, radius = colours.severity(worst), BADGE_RADIUS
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
