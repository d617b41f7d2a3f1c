"""A strip across the window, for news that needs an answer but should not interrupt."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QWidget

from oddflow.gui.kit import icons, widgets

Answers = Mapping[str, Callable[[], object]]


class Banner(QWidget):
    """Holds one message for each topic."""

    def __init__(self) -> None:
        super().__init__()
        self._strips: dict[str, QWidget] = {}
        self._layout = widgets.column(gap=0)
        self.setLayout(self._layout)

    def say(self, topic: str, message: str, answers: Answers) -> None:
        self.withdraw(topic)
        buttons = [
            widgets.button(text, partial(self._answer, topic, act)) for text, act in answers.items()
        ]
        sign = widgets.Picture(icons.severity_icon("warning"), 18)
        line = widgets.row(sign, widgets.label(message), *buttons, grow=1)
        line.setContentsMargins(widgets.MARGIN, 6, widgets.MARGIN, 6)
        self._strips[topic] = widgets.panel(line, "banner")
        self._layout.addWidget(self._strips[topic])

    def withdraw(self, topic: str) -> None:
        if strip := self._strips.pop(topic, None):
            widgets.discard(strip)

    def _answer(self, topic: str, act: Callable[[], object]) -> None:
        self.withdraw(topic)
        act()
