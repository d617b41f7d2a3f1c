"""Choosing a column for a chart."""

from collections.abc import Mapping

from PySide6.QtWidgets import QBoxLayout, QComboBox

from oddflow.gui.results.parts import Line, bar


class Choice(QComboBox):
    """The chart picks a column that suits the current row, until the user picks one."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.is_fixed = False
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(3)
        self.activated.connect(self._fix)

    def offer(
        self, names: list[str], default: object, first: Mapping[str, object] | None = None
    ) -> None:
        """The user's choice stays, if it is on offer again. `first` are entries of other kinds."""
        chosen = self.currentData()
        self.clear()
        for title, meaning in (*(first or {}).items(), *zip(names, names, strict=True)):
            self.addItem(title, meaning)
        self.is_fixed = self.is_fixed and self._place_of(chosen) is not None
        self.choose(chosen if self.is_fixed else default)
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 400))

    def choose(self, meaning: object) -> None:
        self.setCurrentIndex(self._place_of(meaning) or 0)

    def _place_of(self, meaning: object) -> int | None:
        return next((at for at in range(self.count()) if self.itemData(at) == meaning), None)

    def _fix(self) -> None:
        self.is_fixed = True


def choices_bar(*choices: Choice) -> QBoxLayout:
    line = bar()
    for choice in choices:
        line.addWidget(Line(choice.accessibleName(), "muted"))
        line.addWidget(choice, 1)
    return line
