"""Where the editor keeps what is its own: settings, recovery files and copies of the examples."""

import os
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

_RECENT = "recent.txt"
_MOST_RECENT = 8


def folder() -> Path:
    usual = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("ODDFLOW_HOME") or Path(usual, "oddflow")).absolute()


def settings() -> QSettings:
    return QSettings(str(folder() / "editor.ini"), QSettings.Format.IniFormat)


def recent_files() -> list[Path]:
    """Latest first, without those that are gone."""
    with suppress(OSError):
        lines = (folder() / _RECENT).read_bytes().splitlines()
        return [Path(os.fsdecode(line)) for line in lines if os.path.isfile(line)]  # noqa: PTH113
    return []


def remember(file: Path) -> None:
    # Not among the settings, which wait for the disk as they are written and so stall the window.
    files = [file, *(other for other in recent_files() if other != file)]
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        (folder() / _RECENT).write_bytes(b"\n".join(map(os.fsencode, files[:_MOST_RECENT])))


def chosen_theme() -> str:
    return str(settings().value("theme", "system"))
