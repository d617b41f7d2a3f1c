"""Copies of unsaved work, which outlive a crash."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from PySide6.QtCore import QLockFile

from oddflow.engine.storage.safe_write import replacing
from oddflow.gui.kit import home


@dataclass(frozen=True)
class Work:
    text: str
    saved: str | None
    """The text as last opened or saved."""
    file: str | None
    folder: str


class Slot:
    """One window's copy. It is locked for as long as that window's program lives."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or _folder() / f"{uuid.uuid4().hex}.json"
        self._lock = QLockFile(str(self.path.with_suffix(".lock")))
        self._lock.setStaleLockTime(0)  # stale when its program is gone, never by age

    def claim(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def keep(self, work: Work) -> None:
        """Raises `OddflowError` if it cannot."""
        with replacing(self.path) as partial:
            self.claim()
            partial.chmod(0o600)
            partial.write_text(json.dumps(asdict(work)), encoding="utf-8")

    def clear(self) -> None:
        with suppress(OSError):
            self.path.unlink()
        self.release()


def abandoned() -> Iterator[tuple[Slot, Work]]:
    """What editors that are no longer running left unsaved. Each slot comes claimed."""
    for slot in map(Slot, sorted(_folder().glob("*.json"))):
        with suppress(OSError, ValueError, TypeError):
            if slot.claim():
                yield slot, Work(**json.loads(slot.path.read_text(encoding="utf-8")))


def _folder() -> Path:
    return home.folder() / "recovery"
