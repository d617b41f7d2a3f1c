"""Works out the reasons for the current row, off the GUI thread, and tells the link."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.table import Table
from oddflow.gui.kit.widgets import plain
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.link import Link
from oddflow.operators.scoring.reasons import Cause, causes

_MOST_CAUSES = 5
_TELLING_SHARE = 0.1
_PAINTING_MILLISECONDS = 30


class Explainer(QObject):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._link = link
        self._worker = Worker(self)
        self._worker.done.connect(self._tell)
        self._worker.failed.connect(self._refuse)
        # The grid paints its rows first. Both jobs are mostly Python, so side by side they fight
        # for the interpreter's lock, and painting takes several times as long.
        self._job: Callable[[], list[Cause]] = list
        self._painted = QTimer(self, singleShot=True, interval=_PAINTING_MILLISECONDS)
        self._painted.timeout.connect(self._start)

    def explain(self) -> None:
        self._worker.abandon()
        self._painted.stop()
        table, row = self._link.result, self._link.current
        if (scores := table.result("score")) is None or row is None:
            self._tell([], "Select a row to see why it scored as it did.")
        elif scores[row] is None:
            self._tell([], "This row has no score, most likely because a value is missing.")
        else:
            self._link.causes, self._link.excuse = [], ""
            self._job = partial(_telling_causes, table, row)
            self._painted.start()

    def _start(self) -> None:
        self._worker.start(self._job)
        self._job = list  # lets go of the table

    def _refuse(self, error: OddflowError) -> None:
        self._tell([], plain(str(error)))

    def _tell(self, found: list[Cause], excuse: str = "No column stands out.") -> None:
        self._link.causes, self._link.excuse = found, "" if found else excuse
        self._link.explained.emit()


def _telling_causes(table: Table, row: int) -> list[Cause]:
    with parallel.working():
        (found,) = causes(table, np.array([row]), _MOST_CAUSES)
    return [*found[:1], *(cause for cause in found[1:] if cause.share >= _TELLING_SHARE)]
