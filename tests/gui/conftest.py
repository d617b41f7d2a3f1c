import gc
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QSettings, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication

from oddflow.gui.kit import dialogs, theme
from oddflow.gui.parameters.panel import ParameterPanel
from oddflow.gui.state.document import Document

PROCESS = """\
oddflow: 1
# Synthetic readings
vars: {groups: 3}
steps:
  read:
    op: read
    path: sensors.csv
    roles: {serial: id}
  clusters:
    op: k_means
    in: {exa: read.exa}
    k: 2  # one for each machine type
  detect:
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
outputs: {scored: detect.exa}
"""


@pytest.fixture(autouse=True)
def private_editor(qapp, tmp_path_factory, monkeypatch):
    """Settings, recovery files and example copies go to a folder of the test's own."""
    home = tmp_path_factory.mktemp("editor-home")
    monkeypatch.setenv("ODDFLOW_HOME", str(home))
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home))
    # However busy the machine, an edit returns with its full plan, and a form is built at once.
    monkeypatch.setattr(Document, "patience", None)
    monkeypatch.setattr(ParameterPanel, "slice_seconds", float("inf"))
    if not qapp.styleSheet() or theme.current().dark:
        theme.use("light")
    yield home
    gc.collect(0)


@pytest.fixture(autouse=True, scope="module")
def collected_on_this_thread():
    """As in the application: Qt crashes if one of its objects is collected on a worker thread.
    Nor may any be left for the threads of a later test, or for the interpreter's exit."""
    gc.disable()
    yield
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    gc.enable()


@pytest.fixture
def qtbot(qtbot):
    """Its waits end only a hang: the usual five seconds can pass on a busy machine."""
    for wait in ("waitUntil", "waitSignal"):
        setattr(qtbot, wait, partial(getattr(qtbot, wait), timeout=120_000))
    return qtbot


@pytest.fixture
def run(qtbot):
    """Run a document, and wait for the end."""

    def run(document, targets=None):
        document.run(targets)
        qtbot.waitUntil(lambda: not document.running)

    return run


@pytest.fixture
def answers(monkeypatch):
    """Stands in for the dialogs. Put answers in `.given`, in order; questions land in `.asked`."""
    script = SimpleNamespace(given=[], asked=[])

    def answer(parent, question, *details, **options):
        script.asked.append(f"{question} {details[0]}")
        return script.given.pop(0)

    monkeypatch.setattr(dialogs, "ask", answer)
    monkeypatch.setattr(dialogs, "ask_path", answer)
    return script


@pytest.fixture
def sensors(tmp_path):
    """Synthetic readings: two groups of rows, and the row S7 far from both."""
    rng = np.random.default_rng(3)
    points = rng.normal(size=(120, 2)) + np.repeat([[0, 0], [9, 9]], 60, axis=0)
    points[7] = 14, -6
    rows = (f"S{row},{heat:.4f},{load:.4f}\n" for row, (heat, load) in enumerate(points))
    (tmp_path / "sensors.csv").write_text("serial,heat,load\n" + "".join(rows))
    return tmp_path / "sensors.csv"


@pytest.fixture
def process_file(sensors):
    file = sensors.with_name("process.yaml")
    file.write_bytes(PROCESS.encode())
    return file


@pytest.fixture
def opened(process_file):
    document = Document(PROCESS, process_file)
    yield document
    document.stop()


@pytest.fixture
def shown(qtbot):
    """Put a widget on the screen, with the keyboard."""

    def shown(widget, size=(1366, 768)):
        widget.resize(*size)
        widget.show()
        widget.activateWindow()
        qtbot.waitUntil(widget.isActiveWindow)
        widgets.append(widget)
        return widget

    widgets = []
    yield shown
    for widget in widgets:
        widget.hide()
        widget.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def editor(shown, answers, workdir):
    from oddflow.gui.shell.window import Window

    window = shown(Window())
    yield window
    window.document.stop()
    window.files.close()


@pytest.fixture
def press(qtbot):
    """Click the one visible button with this caption."""

    def press(within, caption):
        QApplication.processEvents()
        buttons = within.findChildren(QAbstractButton)
        (button,) = (
            b for b in buttons if b.isVisible() and caption in (b.text(), b.accessibleName())
        )
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    return press


@pytest.fixture
def choose(qtbot):
    """Pick an entry of the menu that is open."""

    def choose(caption):
        menu = QApplication.activePopupWidget()
        (action,) = (action for action in menu.actions() if action.text().startswith(caption))
        qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())

    return choose
