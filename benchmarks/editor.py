"""How quickly the editor answers: `python -m benchmarks.editor`.

It opens real windows, so give it a display (`xvfb-run -s "-screen 0 1920x1080x24"` will do). The
data is synthetic. A stall is the longest time for which the window did not handle events.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import oddflow
from oddflow.engine.process import edit
from oddflow.gui.application import launch
from oddflow.gui.window import Window
from oddflow.gui.worker import Worker

COLUMNS = 16
STALL_TARGET = 0.1
_PULSE_MILLISECONDS = 4
_QUIET_SECONDS = 0.3

_PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: rows.csv, roles: {label: label}}
  scaled: {op: normalize, in: {exa: read.exa}}
  clusters: {op: k_means, in: {exa: scaled.exa}, k: 8}
  detect: {op: detect_outlier_clustering, in: {exa: clusters.exa, mod: clusters.clu}}
outputs: {scored: detect.exa}
"""

# `oddflow edit`, which says so and ends as soon as it has painted its window.
_FIRST_PAINT = """
import os, sys
from PySide6.QtCore import QTimer
from oddflow.cli import main
from oddflow.gui.window import Window

def leave():
    print("painted", flush=True)
    os._exit(0)

Window.paintEvent = lambda *_: QTimer.singleShot(0, leave)
sys.argv = ["oddflow", "edit"]
main()
"""


class Figure(NamedTuple):
    what: str
    seconds: float
    target: float


def measure(rows: int = 1_000_000, operators: int = 200) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ODDFLOW_HOME"] = scratch
        launches = [first_paint() for _ in range(5)]
        yield Figure("To a painted window (median of 5)", statistics.median(launches), 1.5)

        table = oddflow.operator("generate_data", rows=rows, columns=COLUMNS, clusters=8)().exa
        table.to_polars().write_csv(Path(scratch, "rows.csv"))
        Path(scratch, "process.yaml").write_text(_PROCESS, encoding="utf-8")
        application = QApplication.instance() or QApplication()
        assert isinstance(application, QApplication)
        report = sys.excepthook
        window = launch(application, None)
        sys.excepthook = report  # nobody is here to close a dialog
        stall(window, lambda: None)

        yield from big_table(window, Path(scratch, "process.yaml"), f"{rows:,} x {COLUMNS}")
        yield from stopping(window)
        yield from dragging(window, operators)
        window.files.close()
        window.hide()


def first_paint() -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", _FIRST_PAINT], stdout=subprocess.PIPE) as child:
        assert child.stdout and child.stdout.readline().strip() == b"painted"
        return time.perf_counter() - start


def big_table(window: Window, file: Path, size: str) -> Iterator[Figure]:
    document, bench = window.document, window.bench

    def figure(doing: str, act: Callable[[], object]) -> Figure:
        return Figure(f"Worst stall {doing} {size}", stall(window, act), STALL_TARGET)

    yield figure("opening a process that reads", lambda: window.files.open(file))
    yield figure("previewing", lambda: bench.canvas.select(("read",)))
    yield figure("loading and showing", lambda: document.run([("read",)]))
    yield figure("running and showing", document.run)
    assert document.status(("detect",)).state == "done" and bench.results.viewer
    tables = bench.results.viewer.tables
    heading = tables.grid.horizontalHeader()
    yield figure("sorting", lambda: heading.sectionClicked.emit(heading.count() - 2))
    yield figure("plotting", lambda: tables.plots.setCurrentWidget(tables.scatter))


def stopping(window: Window) -> Iterator[Figure]:
    document = window.document
    document.attempt("Set", edit.set_parameters, ("clusters",), {"k": 500})
    document.run()
    _wait(lambda: document.status(("clusters",)).state == "running" or not document.running)
    deadline = time.perf_counter() + 0.5
    _wait(lambda: time.perf_counter() > deadline)
    assert document.running, "the run ended before it could be stopped; use more rows"
    start = time.perf_counter()
    window.menus.stop.trigger()
    _wait(lambda: _idle(window))
    yield Figure("From Stop until the worker thread is idle", time.perf_counter() - start, 1)


def dragging(window: Window, operators: int) -> Iterator[Figure]:
    lines = ["oddflow: 1", "steps:"]
    for number in range(operators):
        follows = f"normalize, in: {{exa: s{number - 1}.exa}}"
        lines.append(f"  s{number}: {{op: {follows if number % 20 else 'generate_data'}}}")
    stall(window, lambda: window.document.open("\n".join(lines)))
    canvas, screen = window.bench.canvas, window.windowHandle()
    box = canvas.scene.boxes[f"s{operators // 2 + 10}"]
    grip = canvas.view.viewport().mapTo(
        window, canvas.view.mapFromScene(box.scene_frame().center())
    )
    left, plain = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    before, frames = window.document.text, []
    QTest.mousePress(screen, left, plain, grip)
    for move in range(1, 101):
        start = time.perf_counter()
        QTest.mouseMove(screen, place := grip + QPoint(move, move // 2))
        QApplication.processEvents()
        frames.append(time.perf_counter() - start)
    drop = stall(window, lambda: QTest.mouseRelease(screen, left, plain, place))
    assert window.document.text != before
    slow = statistics.quantiles(frames, n=20)[-1]
    yield Figure(f"Frame dragging among {operators} operators (95th percentile)", slow, 1 / 60)
    yield Figure(f"Worst stall dropping among {operators} operators", drop, STALL_TARGET)


def stall(window: Window, act: Callable[[], object]) -> float:
    """The longest gap in a fast timer's pulse, from `act` until all that it started has ended."""
    beats = [time.perf_counter()]
    last_busy = beats[0]

    def settled() -> bool:
        nonlocal last_busy
        beats.append(time.perf_counter())
        if len(beats) == 2 or not _idle(window):
            last_busy = beats[-1]
        return beats[-1] - last_busy > _QUIET_SECONDS

    act()
    _wait(settled)
    return max(later - earlier for earlier, later in pairwise(beats))


def _idle(window: Window) -> bool:
    busy = any(worker.busy for worker in window.findChildren(Worker))
    return not (busy or window.document.running)


def _wait(condition: Callable[[], bool]) -> None:
    loop = QEventLoop()
    pulse = QTimer(interval=_PULSE_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
    pulse.timeout.connect(lambda: condition() and loop.quit())
    pulse.start()
    loop.exec()
    pulse.stop()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--operators", type=int, default=200)
    options = parser.parse_args(arguments)
    print("| Measure | Milliseconds | Target | Met |\n|---|---|---|---|")
    for what, seconds, target in measure(options.rows, options.operators):
        met = "yes" if seconds <= target else "no"
        print(f"| {what} | {seconds * 1000:,.0f} | {target * 1000:,.0f} | {met} |", flush=True)


if __name__ == "__main__":
    main()
