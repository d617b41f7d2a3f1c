"""The light and dark colours, by name. Views read `current()` as they paint, and follow `changed`.

Colour never carries a meaning alone: families, ports and states also have an icon or a label.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from oddflow.engine.errors import Severity

_ASSETS = Path(__file__).with_name("assets")


@dataclass(frozen=True)
class Theme:
    name: str
    background: QColor
    """Behind the canvas and between panels."""
    surface: QColor
    """Panels, boxes and fields."""
    hover: QColor
    """A surface under the pointer; also headers and alternate rows."""
    selection: QColor
    """Behind selected text or rows. `text` can be read on it."""
    border: QColor
    handle: QColor
    """Of a scroll bar, which may be the only sign that there is more."""
    text: QColor
    muted: QColor
    accent: QColor
    on_accent: QColor
    """Text on the accent colour, or on a family's."""
    error: QColor
    warning: QColor
    ok: QColor
    note: QColor
    families: Mapping[str, QColor]
    ports: Mapping[str, QColor]
    """By port type: exa, clu and mod."""
    categories: tuple[QColor, ...]
    """After Okabe and Ito, whose colours stay apart for colour-blind readers."""
    scores: tuple[QColor, ...]
    """Evenly spaced stops from ordinary to odd. Contrast with `surface` rises along them."""

    @property
    def dark(self) -> bool:
        return self.name == "dark"

    def severity(self, severity: Severity) -> QColor:
        return {"error": self.error, "warning": self.warning, "hint": self.accent}.get(
            severity, self.muted
        )


def faded(colour: QColor, opacity: float) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


def _colours(codes: str) -> tuple[QColor, ...]:
    return tuple(map(QColor, codes.split()))


def _named(**codes: str) -> dict[str, QColor]:
    return {name: QColor(code) for name, code in codes.items()}


LIGHT = Theme(
    "light",
    **_named(
        background="#f3f5f8",
        surface="#ffffff",
        hover="#eef1f5",
        selection="#dbe8fb",
        border="#d3d9e2",
        handle="#a3adbb",
        text="#1c2430",
        muted="#5d6878",
        accent="#1f66d0",
        on_accent="#ffffff",
        error="#c4302b",
        warning="#9a6200",
        ok="#12795a",
        note="#fff4c2",
    ),
    families=_named(
        data="#0072b2",
        prepare="#00866a",
        cluster="#a8497f",
        detect="#c9500a",
        evaluate="#937000",
        models="#6650c4",
        flow="#5d6878",
    ),
    ports=_named(exa="#0072b2", clu="#b8568f", mod="#c98500"),
    categories=_colours("#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #5c3a0a #5d6878"),
    scores=_colours("#b9c9dc #7f9bd0 #8a5fb8 #a82468 #6b0a1e"),
)

DARK = Theme(
    "dark",
    **_named(
        background="#15181e",
        surface="#1f242c",
        hover="#2a303a",
        selection="#27416a",
        border="#39414e",
        handle="#5f6a7b",
        text="#e4e8ee",
        muted="#9aa5b5",
        accent="#6aa5ff",
        on_accent="#10141a",
        error="#ff8078",
        warning="#eab54d",
        ok="#4fcba0",
        note="#4a4222",
    ),
    families=_named(
        data="#56b4e9",
        prepare="#3cc7a0",
        cluster="#e092c0",
        detect="#ff9552",
        evaluate="#dcc24a",
        models="#a999f5",
        flow="#9aa5b5",
    ),
    ports=_named(exa="#56b4e9", clu="#e092c0", mod="#f0b73f"),
    categories=_colours("#56b4e9 #e69f00 #22b88c #cc79a7 #3f83d6 #ec6f1c #f0e442 #dfe5ee"),
    scores=_colours("#626d80 #7866c0 #c05a9a #f88a55 #fbe45c"),
)


class _Switch(QObject):
    changed = Signal()
    theme = LIGHT


_switch = _Switch()
changed = _switch.changed


def current() -> Theme:
    return _switch.theme


def use(name: str) -> None:
    """Dress the application in "light" or "dark". Any other name follows the system."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    system = DARK if application.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    theme = _switch.theme = {"light": LIGHT, "dark": DARK}.get(name, system)
    colours = {key: value.name() for key, value in vars(theme).items() if isinstance(value, QColor)}
    sheet = Template((_ASSETS / "style.qss").read_text(encoding="utf-8"))
    if not application.styleSheet():
        application.setStyle("Fusion")
    application.setPalette(_palette(theme))
    application.setStyleSheet(sheet.substitute(colours, assets=_ASSETS.as_posix(), name=theme.name))
    changed.emit()


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(theme.surface, theme.surface)
    for colour, roles in (
        (theme.surface, (role.Window, role.Base, role.Button, role.ToolTipBase)),
        (theme.hover, (role.AlternateBase, role.Midlight, role.Light)),
        (theme.border, (role.Mid, role.Dark, role.Shadow)),
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (theme.text, (role.HighlightedText,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.selection, (role.Highlight,)),
        (theme.accent, (role.Accent, role.Link, role.LinkVisited)),
    ):
        for each in roles:
            palette.setColor(each, colour)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, theme.muted)
    return palette
