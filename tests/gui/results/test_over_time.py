from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: engines.parquet, roles: {at: time, host: group}}
  detect: {op: detect_outlier_time_series, in: {exa: read.exa}}
  flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}, method: automatic}
"""
HOURS = 2400
START = datetime(2025, 3, 1)
EARLY, WORST, OTHER_HOST = 2 * 500 + 1, 2 * 1700 + 1, 2 * 900
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def servers():
    """Synthetic: hosts a and b by turns. Host b has two spikes, and a has one."""
    rng, hours = np.random.default_rng(0), np.arange(HOURS).repeat(2)
    load = 50 + 10 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(size=2 * HOURS)
    load[[EARLY, WORST, OTHER_HOST]] = 110, 400, 120
    at = [START + timedelta(hours=hour) for hour in hours.tolist()]
    return pl.DataFrame({"at": at, "host": ["a", "b"] * HOURS, "load": load})


@pytest.fixture
def bench(make_bench, servers):
    return make_bench(frame=servers, process=PROCESS)


@pytest.fixture
def view(bench):
    return bench.show("flag").plots.view("Time")


def point(view, row):
    return QPoint(round(view.lanes.x_of(view.chronicle.times[row]).item()), 40)


def test_a_series_opens_on_its_worst_host_with_every_spike_drawn(bench, view):
    assert (bench.tables.plots.title, view.choice.currentText()) == ("Time", "b")
    load, score = view.lanes.picture.strips
    assert (load.name, score.name) == ("load", "score")
    assert len(load.times) < HOURS / 2
    assert sorted(load.most)[-2:] == [110, 400]
    assert np.nanmedian(load.band.expected) == pytest.approx(50, abs=3)
    assert len(view.lanes.picture.shaded) == 2


def test_a_click_finds_the_odd_row_and_the_grid_turns_the_series(bench, view):
    bench.click(view.lanes, point(view, EARLY) + QPoint(3, 0))
    assert bench.tables.link.current == EARLY
    QTest.keyClick(view, Qt.Key.Key_Right)
    bench.settle()
    assert bench.tables.link.current == WORST
    bench.tables.link.pick.emit(OTHER_HOST)
    bench.settle()
    assert view.choice.currentText() == "a"
    assert np.nanmax(view.lanes.picture.strips[0].most) == 120


def test_a_drag_zooms_in_and_lists_that_stretch_of_that_host(bench, view):
    QTest.mousePress(view.lanes, LEFT, pos=point(view, EARLY - 200))
    QTest.mouseRelease(view.lanes, LEFT, pos=point(view, EARLY + 200))
    bench.settle()
    rows = np.sort(bench.tables.grid.cells.order)
    assert (rows % 2 == 1).all()
    assert rows[[0, -1]] == pytest.approx([EARLY - 200, EARLY + 200], abs=12)
    assert np.nanmax(view.lanes.picture.strips[0].most) == 110
    QTest.mouseDClick(view.lanes, LEFT)
    bench.settle()
    assert len(bench.tables.grid.cells.order) == 2 * HOURS


def test_the_wheel_zooms_about_the_pointer(bench, view):
    at, before = QPointF(point(view, WORST)), view.lanes.span
    time = view.lanes.time_at(at.x())
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    turn = QWheelEvent(at, at, QPoint(), QPoint(0, 960), *keys, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(view.lanes, turn)
    bench.settle()
    assert np.ptp(view.lanes.span) < np.ptp(before) / 5
    assert view.lanes.time_at(at.x()) == pytest.approx(time, abs=1)
    assert not view.lanes.grab().isNull()
