import gc

import pytest
from PySide6.QtCore import QSettings

from oddflow.gui import theme
from oddflow.gui.document import Document


@pytest.fixture(autouse=True)
def private_editor(qapp, tmp_path_factory, monkeypatch):
    """Settings, recovery files and example copies go to a folder of the test's own."""
    home = tmp_path_factory.mktemp("editor-home")
    monkeypatch.setenv("ODDFLOW_HOME", str(home))
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home))
    # However busy the machine, an edit returns with its full plan.
    monkeypatch.setattr(Document, "patience", None)
    if not qapp.styleSheet() or theme.current().dark:
        theme.use("light")
    # As in the application, Qt objects are never collected on a worker thread.
    gc.disable()
    yield home
    gc.collect(0)
    gc.enable()


@pytest.fixture
def run(qtbot):
    """Run a document, and wait for the end."""

    def run(document, targets=None):
        document.run(targets)
        qtbot.waitUntil(lambda: not document.running, timeout=120_000)

    return run
