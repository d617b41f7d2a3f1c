"""Each result view, on synthetic rows of 16 columns: the time until it is shown (the median of
three), and its worst stall at any size. Growth is from 100k to 1M rows.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from benchmarks.editor_watch import Response, Watch
from benchmarks.timing import Cells, Job, duration
from oddflow.gui.results.charts.scatter import Scatter
from oddflow.gui.shell.workbench import Workbench

HEADINGS = ["1k", "100k", "1M", "Time growth", "Worst stall"]
_REPEATS = 3
SCORING = """\
oddflow: 1
steps:
  read: {op: read, path: rows.csv, roles: {label: label}}
  scaled: {op: normalize, in: {exa: read.exa}}
  clusters: {op: k_means, in: {exa: scaled.exa}, k: 8}
  detect: {op: detect_outlier_clustering, in: {exa: clusters.exa, mod: clusters.clu}}
"""
_PROCESS = (
    SCORING
    + """\
  flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}}
  gaussian: {op: gaussian_detector, in: {exa: read.exa, val: read.exa}}
  judge: {op: evaluate, in: {exa: flag.exa, exa_2: gaussian.exa}}
  both: {op: combine_scores, in: {exa: read.exa, mod_1: detect.mod, mod_2: gaussian.mod}}
  numbered: {op: generate_id, in: {exa: flag.exa}, name: moment}
  series: {op: set_role, in: {exa: numbered.exa}, roles: {moment: time}}
  narrow: {op: select_attributes, in: {exa: read.exa}, keep: [att1, att2]}
  knn: {op: detect_outlier_knn, in: {exa: narrow.exa}}
"""
)


class View(NamedTuple):
    name: str
    act: Callable[[], object]
    before: Sequence[Callable[[], object]] = ()
    """Done first, untimed."""


def jobs(watch: Watch, folders: Sequence[Path]) -> Iterator[Job]:
    """Each folder holds a rows.csv, smallest first."""
    window = watch.window
    responses: dict[str, list[list[Response]]] = {}
    for folder in folders:
        watch.response(partial(window.document.open, _PROCESS, folder=folder))
        watch.response(window.document.run)
        states = {window.document.status((name,)).state for name in window.document.plan.steps}
        assert states == {"done"}, window.document.all_problems
        for view in views(window.bench):
            repeats = [_timed(watch, view) for _ in range(_REPEATS)]
            responses.setdefault(view.name, []).append(repeats)
    return ((name, partial(_cells, by_size)) for name, by_size in responses.items())


def views(bench: Workbench) -> list[View]:
    assert bench.results.viewer
    tables = bench.results.viewer.tables
    grid = tables.grid
    scatter, histogram, over_time = map(tables.plots.view, ("Scatter", "Scores", "Time"))

    def port(step: str, name: str) -> Callable[[], None]:
        return partial(bench.results.show_port, (step,), name)

    def filter_by(query: str) -> None:
        tables.filter.setText(query)
        tables.filter.returnPressed.emit()

    def key(widget: QWidget, pressed: Qt.Key) -> Callable[[], None]:
        return partial(QTest.keyClick, widget, pressed)

    def tab(title: str) -> Callable[[], object]:
        return partial(tables.plots.open, title)

    def first_kind() -> None:
        tables.kinds.itemClicked.emit(tables.kinds.item(0))

    ranked = [port("flag", "exa")]
    plotted = [*ranked, tab("Scatter")]
    counted = [*ranked, tab("Scores")]
    sort = partial(grid.heading_clicked.emit, "att1")
    return [
        View("Preview", partial(bench.canvas.select, ("read",))),
        View("Table without scores, with its scatter", port("read", "exa")),
        View("Ranked table, with its kinds and evidence", ranked[0]),
        View("Sorting by a column", sort, ranked),
        View("Filtering by a value", partial(filter_by, "1"), ranked),
        View("Filtering by a condition", partial(filter_by, "att1 > att2"), ranked),
        View("Filtering by a kind of outlier", first_kind, ranked),
        View("Scrolling to the end", grid.scrollToBottom, ranked),
        View("Selecting every row", grid.selectAll, plotted),
        View("Statistics", tables.describe.click, ranked),
        View("Histogram", tab("Scores"), ranked),
        View("Threshold: edit, flag and show", key(histogram, Qt.Key.Key_Left), counted),
        View("Evidence for a row", key(grid, Qt.Key.Key_Down), ranked),
        View("Scatter", plotted[1], ranked),
        View("Zooming the scatter", key(scatter, Qt.Key.Key_Plus), plotted),
        View("Projection of all columns", partial(scatter.choose, 0, 1), plotted),
        *(View(title, tab(title), ranked) for title in ("Boxes", "Parallel", "Correlation")),
        View("A series over time", port("series", "exa")),
        View("Zooming in time", key(over_time, Qt.Key.Key_Plus), [port("series", "exa")]),
        View("Agreement of two detectors", tab("Agreement"), [port("both", "exa")]),
        View("Beside a pinned result", port("gaussian", "exa"), [*ranked, bench.results.pin.click]),
        View("Clusters", port("clusters", "clu")),
        View("Gaussian curves", port("gaussian", "mod")),
        View("Fields of a model that keeps its rows", port("knn", "mod")),
        View("Performance of two detectors", port("judge", "per")),
        View("Table of the ROC curves", port("judge", "roc")),
    ]


def _timed(watch: Watch, view: View) -> Response:
    bench = watch.window.bench
    assert bench.results.viewer
    tables = bench.results.viewer.tables

    def start_afresh() -> None:
        bench.canvas.scene.select()
        tables.describe.setChecked(False)
        if isinstance(scatter := tables.plots.view("Scatter"), Scatter):
            scatter.across.is_fixed = scatter.up.is_fixed = False
        tables.plots.forget_choice()
        if bench.results.pin.isChecked():
            bench.results.pin.click()
        bench.results.show_port(("scaled",), "mod")

    for step in (start_afresh, *view.before):
        watch.response(step)
    return watch.response(view.act)


def _cells(by_size: list[list[Response]]) -> Cells:
    seconds = [statistics.median(each.seconds for each in repeats) for repeats in by_size]
    stall = max(each.stall for repeats in by_size for each in repeats)
    growth = seconds[2] / seconds[1]
    return [*map(duration, seconds), f"{growth:.1f}x", duration(stall)]
