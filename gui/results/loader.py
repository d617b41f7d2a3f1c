"""Importing the result views, and with them pyqtgraph, without holding up the window."""

import time
from importlib import import_module

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QObject, QTimer, Signal

from oddflow.gui.kit.worker import Worker

_SLICE_SECONDS = 0.01


class ViewLoader(QObject):
    """PySide makes each class when it is first named, and pyqtgraph names them all. Were that on
    the worker thread, the window could meet a half-made class and crash. So they are named here
    first, a few at a time."""

    loaded = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._started = False
        self._unnamed = ((m, name) for m in (QtCore, QtGui, QtWidgets) for name in dir(m))
        self._next_slice = QTimer(self, singleShot=True, interval=1)
        self._next_slice.timeout.connect(self._name_classes)
        self._worker = Worker(self)
        self._worker.done.connect(self.loaded)

    def start(self) -> None:
        if not self._started:
            self._started = True
            self._next_slice.start()

    def _name_classes(self) -> None:
        deadline = time.perf_counter() + _SLICE_SECONDS
        for module, name in self._unnamed:
            getattr(module, name)
            if time.perf_counter() > deadline:
                return self._next_slice.start()
        return self._worker.start(_import_views)


def _import_views() -> None:
    import_module("oddflow.gui.results.viewer")
    import_module("oddflow.gui.results.views").installed_views()
