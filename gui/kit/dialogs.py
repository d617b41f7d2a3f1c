"""Every question that the editor stops to ask."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QToolButton, QWidget

from oddflow.engine.errors import OddflowError, Severity
from oddflow.gui.kit import icons, widgets

Kinds = Mapping[str, Sequence[str]]
"""Suffixes, by what to call such files."""
_DIALOG_ARROWS = {"backButton": "left", "forwardButton": "right", "toParentButton": "up"}


def ask(
    parent: QWidget | None,
    question: str,
    explanation: str,
    answers: Sequence[str] = ("OK",),
    severity: Severity = "warning",
    details: str = "",
) -> str:
    """The first answer is the default, and Escape gives the last."""
    box = QMessageBox(parent)
    box.setWindowTitle("oddflow")
    box.setIconPixmap(icons.severity_icon(severity).pixmap(36))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(widgets.plain(f"{question}\n\n{explanation}"))
    box.setDetailedText(details)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.ActionRole) for answer in answers]
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(buttons[-1])
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return next((a for a, b in zip(answers, buttons, strict=True) if b is clicked), answers[-1])


def complain(parent: QWidget, headline: str, error: OddflowError) -> None:
    ask(parent, headline, widgets.sentence(str(error)), severity="error")


def ask_path(parent: QWidget, title: str, start: Path, kinds: Kinds, saving: bool) -> Path | None:
    dialog = file_dialog(parent, title, start, kinds, saving)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def file_dialog(
    parent: QWidget, title: str, start: Path, kinds: Kinds, saving: bool
) -> QFileDialog:
    """A name that is saved without a suffix gets the first of the chosen kind."""
    dialog = QFileDialog(parent, title, str(start if start.is_dir() else start.parent))
    filters = {f"{name} (*{' *'.join(ends)})": ends[0] for name, ends in kinds.items() if ends}
    dialog.setNameFilters([*filters, "All files (*)"])
    # Where the system has no dialog, Qt's own is small, and its arrows are black in any theme.
    dialog.resize(840, 520)
    for button in dialog.findChildren(QToolButton):
        if arrow := _DIALOG_ARROWS.get(button.objectName()):
            button.setIcon(icons.icon(arrow))
    if not start.is_dir():
        dialog.selectFile(start.name)
    if saving:
        usual = next(iter(filters.values()), "")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(usual)
        dialog.filterSelected.connect(
            lambda name: dialog.setDefaultSuffix(filters.get(name, usual))
        )
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return dialog
