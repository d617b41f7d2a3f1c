"""All that a run would read and change, as `oddflow check` lists it."""

import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from oddflow.engine.touch import Touch
from oddflow.gui.kit import widgets

_MOST_FILES_READ = 8
"""A folder may have thousands of parts. What is changed, and every server, is always listed."""


class TouchList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.lines = widgets.label()
        self.lines.setAccessibleName("What a run touches")
        self.lines.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        title = widgets.label("A run of this process", "muted")
        self.setLayout(widgets.column(widgets.rule(), title, self.lines, gap=4))

    def show_touches(self, touches: Sequence[Touch], folder: Path) -> None:
        """Files inside `folder` go by their way from there."""
        files_read = [t for t in touches if not t.changes and isinstance(t.place, Path)]
        unlisted = set(files_read[_MOST_FILES_READ:])
        start = f" {folder}{os.sep}"
        lines = [str(touch).replace(start, " ", 1) for touch in touches if touch not in unlisted]
        lines += [f"reads {len(unlisted):,} more"] if unlisted else []
        self.lines.setText("\n".join(f"• {line}" for line in lines))
        self.setVisible(bool(touches))
