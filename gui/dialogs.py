"""Every question that the editor stops to ask."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from oddflow.engine.errors import OddflowError, Severity
from oddflow.gui import icons, widgets

Kinds = Mapping[str, Sequence[str]]
"""Suffixes, by what to call such files."""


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
    box.setText(f"{question}\n\n{explanation}")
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
    dialog = QFileDialog(parent, title, str(start if start.is_dir() else start.parent))
    kinds = {name: suffixes for name, suffixes in kinds.items() if suffixes}
    patterns = [f"{name} (*{' *'.join(suffixes)})" for name, suffixes in kinds.items()]
    dialog.setNameFilters([*patterns, "All files (*)"])
    dialog.resize(840, 520)  # for Qt's own, where the system has none
    if not start.is_dir():
        dialog.selectFile(start.name)
    if saving:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(next((suffixes[0] for suffixes in kinds.values()), ""))
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen
