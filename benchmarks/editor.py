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
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import oddflow
from benchmarks import editor_views
from benchmarks.editor_watch import Watch, wait
from benchmarks.timing import print_table
from oddflow.engine.editing import edit
from oddflow.gui.shell.application import launch

COLUMNS = 16

# `oddflow edit`, which says so and ends as soon as it has painted its window.
_FIRST_PAINT = """
import os, sys
from PySide6.QtCore import QTimer
from oddflow.cli import main
from oddflow.gui.shell.window import Window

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


def open_window() -> Watch:
    application = QApplication.instance() or QApplication()
    assert isinstance(application, QApplication)
    report = sys.excepthook
    watch = Watch(launch(application, None))
    sys.excepthook = report  # nobody is here to close a dialog
    watch.stall(lambda: None)
    return watch


def write_rows(folder: Path, rows: int) -> Path:
    folder.mkdir(exist_ok=True)
    table = oddflow.operator("generate_data", rows=rows, columns=COLUMNS, clusters=8)().exa
    table.to_polars().write_csv(folder / "rows.csv")
    return folder


def first_paint() -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", _FIRST_PAINT], stdout=subprocess.PIPE) as child:
        assert child.stdout and child.stdout.readline().strip() == b"painted"
        return time.perf_counter() - start


def big_table(watch: Watch, folder: Path, size: str) -> Iterator[Figure]:
    window, file = watch.window, folder / "process.yaml"
    document, bench = window.document, window.bench
    file.write_text(editor_views.SCORING + "outputs: {scored: detect.exa}", encoding="utf-8")

    def figure(doing: str, act: Callable[[], object]) -> Figure:
        return Figure(f"Worst stall {doing} {size}", watch.stall(act))

    yield figure("opening a process that reads", lambda: window.files.open(file))
    yield figure("previewing", lambda: bench.canvas.select(("read",)))
    yield figure("loading and showing", lambda: document.run([("read",)]))
    yield figure("running and showing", document.run)
    assert document.status(("detect",)).state == "done" and bench.results.viewer
    tables = bench.results.viewer.tables
    heading = tables.grid.horizontalHeader()
    yield figure("sorting", lambda: heading.sectionClicked.emit(heading.count() - 2))
    yield figure("plotting", lambda: tables.plots.open("Scatter"))


def stopping(watch: Watch) -> Iterator[Figure]:
    document = watch.window.document
    document.attempt("Set", edit.set_parameters, ("clusters",), {"k": 500})
    document.run()
    wait(lambda: document.status(("clusters",)).state == "running" or not document.running)
    deadline = time.perf_counter() + 0.5
    wait(lambda: time.perf_counter() > deadline)
    assert document.running, "the run ended before it could be stopped; use more rows"
    start = time.perf_counter()
    watch.window.menus.stop.trigger()
    wait(watch.idle)
    yield Figure("From Stop until the worker thread is idle", time.perf_counter() - start)


def dragging(watch: Watch, operators: int) -> Iterator[Figure]:
    window, lines = watch.window, ["oddflow: 1", "steps:"]
    for number in range(operators):
        follows = f"normalize, in: {{exa: s{number - 1}.exa}}"
        lines.append(f"  s{number}: {{op: {follows if number % 20 else 'generate_data'}}}")
    watch.stall(lambda: window.document.open("\n".join(lines)))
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
    drop = watch.stall(lambda: QTest.mouseRelease(screen, left, plain, place))
    assert window.document.text != before
    slow = statistics.quantiles(frames, n=20)[-1]
    yield Figure(f"Frame dragging among {operators} operators (95th percentile)", slow)
    yield Figure(f"Worst stall dropping among {operators} operators", drop)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--operators", type=int, default=200)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ODDFLOW_HOME"] = scratch
        launch_seconds = statistics.median(first_paint() for _ in range(5))
        sizes = (1000, max(options.rows // 10, 1000), options.rows)
        folders = [write_rows(Path(scratch, str(rows)), rows) for rows in sizes]
        watch = open_window()
        figures = chain(
            [Figure("To a painted window (median of 5)", launch_seconds)],
            big_table(watch, folders[-1], f"{options.rows:,} x {COLUMNS}"),
            stopping(watch),
            dragging(watch, options.operators),
        )
        print("| Measure | Milliseconds |\n|---|---|")
        for what, seconds in figures:
            print(f"| {what} | {seconds * 1000:,.0f} |", flush=True)
        print(f"\n{editor_views.__doc__}")
        print_table(editor_views.HEADINGS, editor_views.jobs(watch, folders))
        watch.window.files.close()
        watch.window.hide()


if __name__ == "__main__":
    main()
