import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.panel import ResultsPanel
from oddflow.gui.state.document import Document

PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: engines.parquet, roles: {serial: id, failed: label, site: ignore}}
  scaled: {op: normalize, in: {exa: read.exa}}
  detect: {op: gaussian_detector, in: {exa: scaled.exa, val: read.exa}, multivariate: true}
  flag:
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    contamination_threshold: 0.1  # generous
"""
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def engines():
    """Synthetic. Three engines failed, of which the one in row 42 makes by far the most noise."""
    rng, rows = np.random.default_rng(0), 300
    load, noise = rng.uniform(20, 80, rows).round(1), rng.normal(5, 1, rows).round(2)
    heat = (300 + 2 * load + rng.normal(0, 3, rows)).round(1)
    noise[41], heat[[100, 200]], load[[100, 200]] = 60, (450, 340), (25, 60)
    return pl.DataFrame(
        {
            "serial": [f"E{row:03}" for row in range(rows)],
            "load": load,
            "heat": heat,
            "noise": noise,
            "site": ["north", "south", None] * 100,
            "failed": np.isin(np.arange(rows), [41, 100, 200]),
        }
    )


class Bench:
    """A results panel over a process, and a user's hands."""

    def __init__(self, qtbot, folder, frame, more_steps, process):
        frame.write_parquet(folder / "engines.parquet")
        self._qtbot = qtbot
        self.document = Document(process + more_steps, folder / "process.yaml")
        self.panel = ResultsPanel(self.document)
        qtbot.addWidget(self.panel, before_close_func=lambda _: self.document.stop())
        self.panel.resize(1200, 480)
        self.panel.show()

    @property
    def tables(self):
        return self.panel.viewer.tables

    def settle(self):
        def idle():
            QApplication.processEvents()
            working = any(worker.busy for worker in self.panel.findChildren(Worker))
            due = any(t.isActive() and t.isSingleShot() for t in self.panel.findChildren(QTimer))
            return not (self.document.running or working or due)

        self._qtbot.waitUntil(idle)

    def show(self, step, port="exa"):
        """Run, and return the view."""
        self.document.run()
        self.settle()
        self.panel.show_port((step,), port)
        self.settle()
        view = self.panel.viewer.currentWidget()
        return view if view is self.tables else view.widget()

    def chart(self, title, step=None):
        """Open a tab beside the rows, of `step` or of the table on show."""
        plots = (self.show(step) if step else self.tables).plots
        self.open_tab(plots, title)
        return plots.view(title)

    def click(self, widget, at=None):
        # A check box takes clicks only on its box and words.
        QTest.mouseClick(widget, LEFT, pos=at or widget.rect().center())
        self.settle()

    def open_tab(self, book, title):
        bar = book.tabBar() if hasattr(book, "tabBar") else book
        (place,) = (at for at in range(bar.count()) if bar.tabText(at) == title)
        self.click(bar, bar.tabRect(place).center())

    def type_filter(self, text):
        self.tables.filter.clear()
        QTest.keyClicks(self.tables.filter, text)
        QTest.keyClick(self.tables.filter, Qt.Key.Key_Return)
        self.settle()

    @staticmethod
    def pixel(plot, x, y):
        """Where the values `x` and `y` are drawn."""
        place = QPointF(plot.x_axis.place(x), plot.y_axis.place(y))
        return plot.mapFromScene(plot.view.mapViewToScene(place))

    def drag(self, plot, start, end, release=True):
        # pyqtgraph drops moves that come too close together.
        for at in (start, start):
            QTest.mouseMove(plot.viewport(), at)
            QTest.qWait(15)
        QTest.mousePress(plot.viewport(), LEFT, pos=start)
        for at in ((start + end) / 2, end):
            QTest.qWait(15)
            QTest.mouseMove(plot.viewport(), at)
        if release:
            self.release(plot, end)

    def release(self, plot, at):
        QTest.mouseRelease(plot.viewport(), LEFT, pos=at)
        self.settle()

    @staticmethod
    def texts(grid, name):
        """A column as the grid shows it."""
        cells = grid.model()
        names = [cells.headerData(c, Qt.Orientation.Horizontal) for c in range(cells.columnCount())]
        return [cells.index(row, names.index(name)).data() for row in range(cells.rowCount())]


@pytest.fixture
def make_bench(qtbot, tmp_path, engines):
    def make(more_steps="", frame=engines, process=PROCESS):
        return Bench(qtbot, tmp_path, frame, more_steps, process)

    return make


@pytest.fixture
def bench(make_bench):
    return make_bench()
