"""Line icons. They are drawn when painted, so they are sharp at any scale and follow the theme."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import QByteArray, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from oddflow.engine.errors import Severity
from oddflow.gui.kit import theme

Ink = Callable[[theme.Theme], QColor]
_DISABLED_OPACITY = 0.35


def _ring(x: float, y: float, r: float) -> str:
    return f"M{x - r} {y}a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0 {-2 * r} 0"


def _box(x: float, y: float, width: float, height: float) -> str:
    across, down = width - 4, height - 4
    return f"M{x + 2} {y}h{across}q2 0 2 2v{down}q0 2-2 2h{-across}q-2 0-2-2v{-down}q0-2 2-2z"


def _dots(*places: tuple[float, float]) -> str:
    return "".join(_ring(x, y, 0.7) for x, y in places)


_PAGE = "M14 3H7q-2 0-2 2v14q0 2 2 2h10q2 0 2-2V8zM14 3v5h5"
_LENS = _ring(10.5, 10.5, 6.5) + "M15.5 15.5L20 20"
_DISC = _ring(12, 12, 9)

# SVG paths on a grid of 24.
_PATHS = {
    # Operator families
    "data": "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
    "prepare": "M4 7h8M18 7h2M4 17h2M12 17h8" + _ring(15, 7, 3) + _ring(9, 17, 3),
    "cluster": _ring(12, 6.5, 3.5) + _ring(6, 17, 3.5) + _ring(18, 17, 3.5),
    "detect": _ring(17, 7, 4.5) + _dots((17, 7), (4.5, 14), (5, 19.5), (10, 15), (10.5, 20)),
    "evaluate": "M4 4v16h16M7.5 16.5C8 9 11 6.5 20 6",
    "models": "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
    "flow": _box(3, 3, 8, 8) + _box(13, 13, 8, 8) + "M7 11v3q0 3 3 3h3",
    # Problems and states
    "error": _DISC + "M9 9l6 6M15 9l-6 6",
    "warning": "M12 3.5L22 20H2zM12 10v4M12 17v.1",
    "hint": "M9 17c0-3-3-4-3-8a6 6 0 0 1 12 0c0 4-3 5-3 8zM10 21h4",
    "notice": _DISC + "M12 11v5M12 8v.1",
    "check": "M5 12.5l5 5 9-10",
    "stale": _DISC + "M12 7v5l3 2",
    "bypass": "M3 17h3c0-12 12-12 12 0h3" + _dots((12, 17)),
    "help": _DISC + "M9.5 9.5c0-3.5 5-3.5 5 0 0 2-2.5 2-2.5 4M12 17v.1",
    # Commands
    "home": "M4 11l8-7 8 7v9h-5v-6H9v6H4z",
    "file": _PAGE,
    "new": _PAGE + "M12 11v6M9 14h6",
    "open": "M3 7q0-2 2-2h4l2 3h8q2 0 2 2v7q0 2-2 2H5q-2 0-2-2z",
    "save": "M6 4h10l4 4v10q0 2-2 2H6q-2 0-2-2V6q0-2 2-2zM8 4v4h6M8 20v-7h8v7",
    "export": "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M4 16v2q0 2 2 2h12q2 0 2-2v-2",
    "undo": "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-3",
    "redo": "M16 5l4 4-4 4M20 9H10a5 5 0 0 0 0 10h3",
    "reset": "M4 4v5h5M4.5 9A8 8 0 1 1 4.3 14",
    "run": "M7 4.5v15L19 12z",
    "run_to": "M5 5v14l10-7zM19 5v14",
    "stop": _box(5.5, 5.5, 13, 13),
    "cut": _ring(6.5, 17.5, 3) + _ring(17.5, 17.5, 3) + "M8.5 15L17 3.5M15.5 15L7 3.5",
    "copy": _box(9, 9, 12, 12) + "M5 15q-2 0-2-2V5q0-2 2-2h8q2 0 2 2",
    "paste": "M8 5H7q-2 0-2 2v12q0 2 2 2h10q2 0 2-2V7q0-2-2-2h-1M8.5 3h7v4h-7z",
    "delete": "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
    "rename": "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
    "swap": "M16 4l4 4-4 4M20 8H5M8 12l-4 4 4 4M4 16h15",
    "group": "M3 8V3h5M16 3h5v5M21 16v5h-5M8 21H3v-5" + _box(8, 8, 8, 8),
    "note": "M4 4h16v10l-6 6H4zM20 14h-6v6M8 9h8",
    "add": "M12 5v14M5 12h14",
    "close": "M6 6l12 12M18 6L6 18",
    "search": _LENS,
    "zoom_in": _LENS + "M8 10.5h5M10.5 8v5",
    "zoom_out": _LENS + "M8 10.5h5",
    "fit": "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
    "tidy": _box(2, 9, 7, 6) + _box(15, 3, 7, 6) + _box(15, 15, 7, 6) + "M9 12h3M15 6h-3v12h3",
    "right": "M9 6l6 6-6 6",
    "left": "M15 6l-6 6 6 6",
    "up": "M6 15l6-6 6 6",
    "down": "M6 9l6 6 6-6",
    "variable": "M12 3v18M16.5 7.5C15 5 7.5 5 7.5 9c0 4 9 2 9 6 0 4-7.5 4-9 1.5",
    "pin": "M8 3h8M9.5 3v6L6 14h12l-3.5-5V3M12 14v7",
    "sidebar": _box(3, 4, 18, 16) + "M9.5 4v16",
    "theme": "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
    # Views
    "table": _box(3, 4, 18, 16) + "M3 9.5h18M3 15h18M9 4v16",
    "image": _box(3, 4, 18, 16) + "M3 17l6-6 8 9M14 16l3-3 4 4" + _dots((16, 8.5)),
}


def icon(name: str, ink: Ink = lambda colours: colours.text) -> QIcon:
    """`ink` picks the colour from whichever theme is current when the icon is painted."""
    return QIcon(_Drawing(_PATHS[name], ink))


def muted_icon(name: str) -> QIcon:
    return icon(name, lambda colours: colours.muted)


def family_icon(family: str) -> QIcon:
    return icon(family, lambda colours: colours.families[family])


def severity_icon(severity: Severity) -> QIcon:
    return icon(severity, lambda colours: colours.severity(severity))


def draw(painter: QPainter, name: str, area: QRectF, colour: QColor) -> None:
    """Paint an icon straight onto a scene or a widget."""
    _renderer(_PATHS[name], colour.name()).render(painter, area)


class _Drawing(QIconEngine):
    def __init__(self, path: str, ink: Ink) -> None:
        super().__init__()
        self._path, self._ink = path, ink

    def clone(self) -> QIconEngine:
        return _Drawing(self._path, self._ink)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        colours, disabled = theme.current(), mode == QIcon.Mode.Disabled
        side = min(rect.width(), rect.height())
        square = QRectF(0, 0, side, side)
        square.moveCenter(QRectF(rect).center())
        painter.save()
        painter.setOpacity(painter.opacity() * (_DISABLED_OPACITY if disabled else 1))
        colour = colours.text if disabled else self._ink(colours)
        _renderer(self._path, colour.name()).render(painter, square)
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        if not pixmap.isNull():  # item views ask for one of no size
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                self.paint(painter, pixmap.rect(), mode, state)
        return pixmap


@lru_cache(maxsize=512)
def _renderer(path: str, colour: str) -> QSvgRenderer:
    svg = (
        f'<svg viewBox="0 0 24 24"><path d="{path}" fill="none" stroke="{colour}" '
        'stroke-width="1.9" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    return QSvgRenderer(QByteArray(svg.encode()))
