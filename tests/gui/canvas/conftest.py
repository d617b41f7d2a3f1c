import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMenu

from oddflow.gui.canvas.canvas import Canvas
from oddflow.gui.canvas.chooser import Chooser
from oddflow.gui.canvas.diagram import Socket
from oddflow.gui.canvas.fields import Field
from oddflow.gui.panels.palette import OPERATOR_MIME
from oddflow.gui.state.document import Document

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CHAIN = """\
oddflow: 1
steps:
  data: {op: read, path: data.csv}  # synthetic
  scaled:
    op: normalize
    in: {exa: data.exa}
  # three machine types
  clusters:
    op: k_means
    in: {exa: scaled.exa}
    k: 3
  detect:
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
outputs: {scored: detect.exa}
"""


class User:
    """Works a canvas with mouse and key events. Places are points of the scene."""

    def __init__(self, qtbot, document):
        self.qtbot, self.document = qtbot, document
        self.canvas = Canvas(document)
        self.scene, self.view = self.canvas.scene, self.canvas.view
        self.messages = []
        self.canvas.message.connect(self.messages.append)
        qtbot.addWidget(self.canvas, before_close_func=lambda _: document.stop())
        self.canvas.resize(1400, 900)
        self.canvas.show()
        self.focus()

    def focus(self):
        self.canvas.activateWindow()
        self.view.setFocus()
        self.qtbot.waitUntil(self.view.hasFocus)

    # What is on show

    @property
    def steps(self):
        return self.document.process.inside(self.canvas.at).steps

    def wires(self, step):
        return dict(self.steps[step].wires)

    def box(self, name):
        return self.scene.boxes[name].pos() + QPointF(90, 15)

    def output(self, wire):
        name, port = wire.split(".")
        return self.scene.boxes[name].socket_position(Socket(name, port, True))

    def input(self, wire):
        name, port = wire.split(".")
        return self.scene.boxes[name].socket_position(Socket(name, port, False))

    def wire(self, into):
        return self.scene.wires[Socket(*into.split("."), False)]

    def shown(self, kind):
        return next((child for child in self.canvas.findChildren(kind) if child.isVisible()), None)

    # The mouse

    def _mouse(self, act, point, button=LEFT, keys=PLAIN):
        act(self.view.viewport(), button, keys, self.view.mapFromScene(point))

    def click(self, point, keys=PLAIN):
        self._mouse(self.qtbot.mouseClick, point, keys=keys)

    def double_click(self, point):
        self.click(point)
        self._mouse(self.qtbot.mouseDClick, point)
        self.release(point)

    def hold(self, start, end, button=LEFT):
        self._mouse(self.qtbot.mousePress, start, button)
        for spot in [self.view.mapFromScene(point) for point in ((start + end) / 2, end)]:
            self.qtbot.mouseMove(self.view.viewport(), spot)

    def release(self, point, button=LEFT):
        self._mouse(self.qtbot.mouseRelease, point, button)

    def drag(self, start, end):
        self.hold(start, end)
        self.release(end)

    def right_click(self, point):
        spot = self.view.mapFromScene(point)
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, spot, self.view.on_screen(point))
        QApplication.sendEvent(self.view.viewport(), event)

    def pick(self, *words):
        """Click through the open menu."""
        menu = self.shown(QMenu)
        for word in words:
            action = next(a for a in menu.actions() if a.iconText().startswith(word))
            self.qtbot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
            # In PySide 6.9 and older, `action.menu()` lets the menu die with its wrapper.
            if inner := [m for m in menu.findChildren(QMenu) if m.menuAction() is action]:
                (menu,) = inner
                self.qtbot.waitUntil(menu.isVisible)
        self._refocus()

    def carry(self, thing, point, drop=True):
        """Drag an operator's key, or a file, in from outside."""
        data = QMimeData()
        if isinstance(thing, str):
            data.setData(OPERATOR_MIME, thing.encode())
        else:
            data.setUrls([QUrl.fromLocalFile(thing)])
        spot = self.view.mapFromScene(point)
        for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent)[: 2 + drop]:
            event = kind(spot, Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.view.viewport(), event)

    # The keyboard

    def press(self, *keys):
        for key in keys:
            self.qtbot.keySequence(self.shown(QMenu) or self.view, key)

    def search(self, words):
        field = self.shown(Chooser).field
        self.qtbot.keyClicks(field, words)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self._refocus()

    def type(self, words, end="Return"):
        field = self.shown(Field)
        self.qtbot.keyClicks(field, words)
        self.qtbot.keySequence(field, end)

    def _refocus(self):
        if not (self.shown(Field) or self.shown(Chooser)):
            self.qtbot.wait(1)
            self.focus()


@pytest.fixture
def open_canvas(qtbot, tmp_path):
    rows = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0], [8], [16]], 30, axis=0)
    np.savetxt(tmp_path / "data.csv", rows, delimiter=",", header="a,b", comments="")
    return lambda text=None: User(qtbot, Document(text, tmp_path / "process.yaml"))


@pytest.fixture
def user(open_canvas):
    return open_canvas(CHAIN)
