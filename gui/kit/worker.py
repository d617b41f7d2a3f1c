"""Work that must not hold up the window."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from oddflow.engine.errors import OddflowError

_NICENESS = 10


def _give_way() -> None:
    """When a run fills every core, the window's thread still goes first. Threads started from
    this one inherit that. Only on Linux does each thread have a niceness of its own."""
    if sys.platform == "linux":
        os.nice(_NICENESS)


class Worker(QObject):
    """Does one job at a time on its own thread. Only the latest job's outcome is announced.

    Both signals come on the GUI thread. So does `sys.excepthook`, for any exception but a
    user's mistake.
    """

    done = Signal(object)
    failed = Signal(object)
    """An `OddflowError`."""
    busy_changed = Signal(bool)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "oddflow-editor", initializer=_give_way)
        self._latest: Future[Any] | None = None
        self._ended.connect(self._announce, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def start(self, job: Callable[[], object], patience: float | None = 0) -> None:
        """A job that ends within `patience` seconds is announced before this returns."""
        self.abandon()
        future = self._latest = self._thread.submit(job)
        self.busy_changed.emit(True)
        if patience != 0 and wait([future], patience).done:
            self._announce(future)
        else:
            future.add_done_callback(self._pass_on)

    def abandon(self) -> None:
        future, self._latest = self._latest, None
        if future:
            future.cancel()
            self.busy_changed.emit(False)

    def _pass_on(self, future: Future[Any]) -> None:
        with suppress(RuntimeError):  # the window was closed meanwhile
            self._ended.emit(future)

    def _announce(self, future: Future[Any]) -> None:
        if future is not self._latest:
            return
        self._latest = None
        self.busy_changed.emit(False)
        try:
            result = future.result()
        except OddflowError as error:
            self.failed.emit(error)
        except Exception:
            sys.excepthook(*sys.exc_info())
        else:
            self.done.emit(result)
