"""Driving the whole window with real mouse and key events."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from oddflow.gui.canvas.diagram import Socket

Key, LEFT = Qt.Key, Qt.MouseButton.LeftButton
PLAIN, CTRL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier


class User:
    """Acts on the window as a whole, so Qt decides which widget or shortcut gets each event."""

    def __init__(self, window):
        self.window, self.view = window, window.bench.canvas.view

    def key(self, key, modifier=PLAIN):
        QTest.keyClick(self.window.windowHandle(), key, modifier)
        QApplication.processEvents()

    def type(self, text):
        for letter in text:
            self.key(letter)

    def enter(self, text):
        self.type(text)
        self.key(Key.Key_Return)

    def add(self, *searches):
        for search in searches:
            self.key(Key.Key_A)
            self.enter(search)

    def click(self, widget, point=None, how=QTest.mouseClick):
        point = widget.mapTo(self.window, point or widget.rect().center())
        how(self.window.windowHandle(), LEFT, PLAIN, point)
        QApplication.processEvents()

    def port(self, step, name, is_output):
        box = self.window.bench.canvas.scene.boxes[step]
        return self.view.mapFromScene(box.socket_position(Socket(step, name, is_output)))

    def drag(self, start, end):
        canvas = self.view.viewport()
        self.click(canvas, start, QTest.mousePress)
        for point in ((start + end) / 2, end):
            QTest.mouseMove(self.window.windowHandle(), canvas.mapTo(self.window, point))
        self.click(canvas, end, QTest.mouseRelease)


def finished(editor, qtbot):
    qtbot.waitUntil(lambda: not editor.document.running)
    return {editor.document.status(step.path).state for step in editor.document.plan.steps.values()}


def counted_scores(results, qtbot):
    qtbot.waitUntil(lambda: results.viewer is not None)
    histogram = results.viewer.tables.plots.open("Scores")
    qtbot.waitUntil(lambda: histogram.ranked is not None)
    return histogram
