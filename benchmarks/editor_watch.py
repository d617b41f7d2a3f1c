"""Timing an editor window from within, by the gaps in a fast timer's pulse."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QEventLoop, Qt, QTimer
from shiboken6 import isValid

from oddflow.gui.kit.worker import Worker
from oddflow.gui.shell.window import Window

_PULSE_MILLISECONDS = 2


class Response(NamedTuple):
    seconds: float
    """Until all that was started had ended and was painted."""
    stall: float
    """The longest time for which the window did not handle events."""


class Watch:
    def __init__(self, window: Window) -> None:
        self.window = window
        self._workers: list[Worker] = []
        self._pauses: list[QTimer] = []

    def idle(self) -> bool:
        if self.window.document.running or self._is_busy():
            return False
        # Views come and go, but looking for their parts at every pulse would slow the work.
        self._workers = self.window.findChildren(Worker)
        self._pauses = [t for t in self.window.bench.findChildren(QTimer) if t.isSingleShot()]
        return not self._is_busy()

    def _is_busy(self) -> bool:
        pauses = filter(isValid, self._pauses)
        return any(worker.busy for worker in self._workers) or any(p.isActive() for p in pauses)

    def response(self, act: Callable[[], object], quiet_seconds: float = 0.04) -> Response:
        beats = [time.perf_counter()]
        last_busy = 0

        def settled() -> bool:
            nonlocal last_busy
            beats.append(time.perf_counter())
            if len(beats) == 2 or not self.idle():
                last_busy = len(beats) - 1
            return len(beats) > last_busy + 2 and beats[-1] - beats[last_busy] > quiet_seconds

        act()
        wait(settled)
        # One more beat hands over the last result, and another paints it.
        shown = beats[last_busy + 2] - beats[0]
        return Response(shown, max(later - earlier for earlier, later in pairwise(beats)))

    def stall(self, act: Callable[[], object]) -> float:
        return self.response(act, quiet_seconds=0.3).stall


def wait(condition: Callable[[], bool]) -> None:
    loop = QEventLoop()
    pulse = QTimer(interval=_PULSE_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
    pulse.timeout.connect(lambda: condition() and loop.quit())
    pulse.start()
    loop.exec()
    pulse.stop()
