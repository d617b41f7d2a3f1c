"""The strip above the canvas: where in the nested bodies it is, and how far it is zoomed."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QToolButton

from oddflow.engine.errors import StepPath
from oddflow.gui.canvas.commands import Commands
from oddflow.gui.kit import widgets

_LONGEST_CRUMB = 200


class Bar(QFrame):
    crumb_clicked = Signal(object)
    """The path of the body to go to."""

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.crumbs: list[QToolButton] = []
        self._trail = widgets.row(gap=0)
        self.advice = widgets.Elided(kind="muted")
        self.advice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._zoom = QToolButton()
        self._zoom.setToolTip(commands.actual_size.toolTip())
        self._zoom.clicked.connect(commands.actual_size.trigger)
        self._zoom.setMinimumWidth(self.fontMetrics().horizontalAdvance("0000%") + 12)
        out, *others = map(
            _tool, (commands.zoom_out, commands.zoom_in, commands.fit, commands.tidy)
        )
        for button in (out, self._zoom, *others):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        row = widgets.row(self._trail, self.advice, out, self._zoom, *others, gap=0, grow=1)
        row.setContentsMargins(6, 0, 6, 0)
        self.setLayout(row)
        widgets.set_kind(self, "panel")

    def show_zoom(self, zoom: float) -> None:
        self._zoom.setText(f"{zoom:.0%}")

    def show_trail(self, title: str, at: StepPath) -> None:
        widgets.empty(self._trail)
        self.crumbs = []
        for depth, name in enumerate((title, *at)):
            if depth:
                self._trail.addWidget(widgets.label(" › ", "muted", wrap=False))
            words = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, _LONGEST_CRUMB)
            crumb = QToolButton()
            crumb.setText(widgets.caption(words))
            crumb.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            if depth == len(at):
                crumb.setStyleSheet("font-weight: 600")
            crumb.clicked.connect(partial(self._go, at[:depth]))
            self._trail.addWidget(crumb)
            self.crumbs.append(crumb)

    def _go(self, at: StepPath) -> None:
        self.crumb_clicked.emit(at)


def _tool(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    return button
