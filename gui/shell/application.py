"""Starting the editor, and looking after the program while it runs."""

import gc
import os
import signal
import sys
import threading
import traceback
from functools import partial
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QApplication

from oddflow.engine.errors import OddflowError
from oddflow.gui.kit import dialogs, home, theme
from oddflow.gui.kit.worker import Worker
from oddflow.gui.shell.window import Window

_INTERRUPTED = 130
_SWITCH_SECONDS = 0.0005
_COLLECT_MILLISECONDS = 100


def main(file: Path | None) -> int:
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        # Qt would abort the program.
        raise OddflowError("the editor needs a display, and there is none. Use `oddflow run`.")
    application = QApplication(["oddflow"])
    window = launch(application, file)
    for number in (signal.SIGINT, signal.SIGTERM):
        # Python handles a signal at its next chance, which the caretaker's timer provides.
        signal.signal(number, lambda *_: application.exit(_INTERRUPTED))
    code = application.exec()
    if code == _INTERRUPTED:
        window.document.stop()
        window.files.keep_recovery_copy()
    return code


def launch(application: QApplication, file: Path | None) -> Window:
    """Show a window. What the first paint does not need is left until after it."""
    application.setApplicationName("oddflow")
    theme.use(home.chosen_theme())
    window = Window()
    caretaker = Caretaker(window)
    application.styleHints().colorSchemeChanged.connect(caretaker.follow_system_colours)
    application.aboutToQuit.connect(caretaker.quitting.set)
    sys.excepthook = caretaker.report
    # Painting takes the interpreter's lock hundreds of times, and by default a busy thread keeps
    # it for 5 ms each time.
    sys.setswitchinterval(_SWITCH_SECONDS)
    if file:
        window.files.open(file)
    window.show()
    QTimer.singleShot(0, caretaker, caretaker.warm_up)
    return window


class Caretaker(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._reporting = False
        self._compiler = Worker(self)
        self.quitting = threading.Event()
        self._compiler.done.connect(self._freeze)

    def warm_up(self) -> None:
        # Python collects garbage on whichever thread happens to allocate, and Qt crashes if that
        # deletes one of its objects. So collect on this thread only.
        gc.disable()
        self._freeze()
        collector = QTimer(self, interval=_COLLECT_MILLISECONDS)
        collector.timeout.connect(self._collect)
        collector.start()
        # So that the first run and its results need not wait for the plots or the kernels.
        views = self._window.bench.results.loader
        self._window.operators_loaded.connect(views.start)
        views.loaded.connect(self._compile)
        self._window.load_operators()

    def follow_system_colours(self) -> None:
        theme.use(home.chosen_theme())

    def report(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """An exception that nothing caught. The work is put somewhere safe, and goes on."""
        details = "".join(traceback.format_exception(kind, error, trace))
        print(details, file=sys.stderr)
        self._window.bench.log.add(details)
        if not self._reporting:  # one raised while painting would be raised again by the dialog
            self._reporting = True
            self._window.files.keep_recovery_copy()
            QTimer.singleShot(0, self, partial(self._apologise, error, details))

    def _apologise(self, error: BaseException, details: str) -> None:
        advice = (
            f"{type(error).__name__}: {str(error)[:300]}\n\nYour process is still open, and a "
            "recovery copy holds any unsaved edits. Please report the details."
        )
        headline = "Something went wrong inside oddflow."
        dialogs.ask(self._window, headline, advice, severity="error", details=details)
        self._reporting = False

    def _compile(self) -> None:
        self._compiler.start(partial(_load_kernels, self.quitting))

    def _freeze(self) -> None:
        gc.freeze()  # looking through the libraries that are loaded would stall each collection

    def _collect(self) -> None:
        counts, limits = gc.get_count(), gc.get_threshold()
        due = [age for age in range(3) if counts[age] > limits[age]]
        if due:
            gc.collect(max(due))


def _load_kernels(stop: threading.Event) -> None:
    from oddflow.operators.detect.warm_up import warm_up

    warm_up(stop)
