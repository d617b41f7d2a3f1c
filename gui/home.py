"""Where the editor keeps what is its own: settings, recovery files and copies of the examples."""

import os
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

_MOST_RECENT = 8


def folder() -> Path:
    usual = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("ODDFLOW_HOME") or Path(usual, "oddflow")).absolute()


def settings() -> QSettings:
    return QSettings(str(folder() / "editor.ini"), QSettings.Format.IniFormat)


def recent_files() -> list[Path]:
    """Latest first, without those that are gone."""
    files = map(Path, str(settings().value("recent", "")).splitlines())
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 - Path's can raise


def remember(file: Path) -> None:
    files = [file, *(other for other in recent_files() if other != file)]
    settings().setValue("recent", "\n".join(map(str, files[:_MOST_RECENT])))


def chosen_theme() -> str:
    return str(settings().value("theme", "system"))
