import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from oddflow import Table
from oddflow.engine.running.events import Started
from oddflow.gui.results.charts.cloud import EVERYTHING, Cloud
from oddflow.operators.scoring.distribution import BINS


def drag_threshold(bench, to, release=True):
    histogram = bench.tables.plots.view("Scores")
    start, end = (bench.pixel(histogram.plot, x, 0.5) for x in (histogram.threshold, to))
    bench.drag(histogram.plot, start, end, release)
    return end


def flags(bench, step="flag"):
    return bench.document.result((step,), "exa")["outlier"].sum()


def test_dragging_the_line_recounts_at_once_and_commits_one_undoable_edit(bench):
    histogram, document = bench.chart("Scores", "flag"), bench.document
    before, fitted = document.text, document.result(("detect",), "mod")
    started = []
    document.heard.connect(lambda news: isinstance(news, Started) and started.append(news.step))
    assert histogram.count.text().startswith("30 rows (10%) above")
    end = drag_threshold(bench, 20, release=False)
    assert histogram.count.text().startswith("3 rows (1%) above")
    assert document.text == before
    bench.release(histogram.plot, end)
    assert flags(bench) == 3
    assert document.result(("flag",), "mod").threshold == pytest.approx(20, rel=0.05)
    assert started == [("flag",)]
    assert document.result(("detect",), "mod") is fitted
    assert document.problems(("flag",)) == []
    assert document.undo_stack.count() == 1
    document.undo_stack.undo()
    bench.settle()
    assert document.text == before
    assert histogram.count.text().startswith("30 rows")


def test_on_a_detector_dragging_only_explores_until_the_threshold_is_kept(bench):
    histogram, before = bench.chart("Scores", "detect"), bench.document.text
    scores = bench.document.result(("detect",), "exa")["score"]
    drag_threshold(bench, scores.quantile(0.8))
    above = (scores > histogram.threshold).sum()
    assert 40 < above < 80
    assert histogram.count.text().startswith(f"{above} rows")
    assert bench.document.text == before
    bench.click(histogram.keep)
    (added,) = bench.panel.step
    assert flags(bench, added) == above
    assert bench.document.result((added,), "mod").scores_like(
        bench.document.result(("detect",), "mod")
    )


def test_arrow_keys_move_the_threshold_a_row_at_a_time(bench):
    histogram = bench.chart("Scores", "flag")
    for key, count in ((Qt.Key.Key_Left, 31), (Qt.Key.Key_Right, 30), (Qt.Key.Key_Right, 29)):
        QTest.keyClick(histogram, key)
        bench.settle()
        assert flags(bench) == count


def test_a_threshold_that_is_set_during_a_run_is_applied_after_it(bench):
    histogram = bench.chart("Scores", "flag")
    for _ in range(3):
        QTest.keyClick(histogram, Qt.Key.Key_Left)
    bench.settle()
    assert flags(bench) == 33


@pytest.fixture
def scatter(bench):
    scatter = bench.chart("Scatter", "flag")
    scatter.choose("load", "heat")
    bench.settle()
    return scatter


def test_clicking_a_point_selects_its_row_even_if_filtered_away(bench, scatter):
    bench.type_filter("E00")
    bench.click(scatter.plot.viewport(), bench.pixel(scatter.plot, 25, 450))
    assert bench.tables.grid.selected_rows().tolist() == [100]
    assert bench.tables.link.causes[0].column in ("heat", "load")


def test_clicking_a_row_rings_its_point(bench, scatter, engines):
    grid = bench.tables.grid
    bench.click(grid.viewport(), grid.visualRect(grid.model().index(4, 1)).center())
    row = engines.filter(serial=bench.texts(grid, "serial")[4])
    x, y = scatter.plot.ringed.getData()
    assert x == pytest.approx(scatter.plot.x_axis.place(row["load"].to_numpy()))
    assert y == pytest.approx(scatter.plot.y_axis.place(row["heat"].to_numpy()))


def test_a_box_lists_the_rows_inside_until_it_is_forgotten(bench, scatter):
    plot, grid = scatter.plot, bench.tables.grid
    bench.drag(plot, bench.pixel(plot, 52, 360), bench.pixel(plot, 75, 335) + QPoint(0, 5))
    assert bench.texts(grid, "serial") == ["E200"]
    assert grid.selected_rows().tolist() == [200]
    bench.click(bench.tables.widen)
    assert grid.model().rowCount() == 300


def test_points_take_the_colour_of_the_chosen_column(bench, scatter):
    assert scatter.colour.currentText() == "score"
    QTest.keyClicks(scatter.colour, "site")
    bench.settle()
    assert list(scatter.legend.entries) == ["north", "south", "other"]
    assert len({mark.symbol for mark in scatter.legend.entries.values()}) == 3


def test_a_crowd_is_thinned_keeping_lone_points_with_the_oddest_last():
    x, y, scores = np.random.default_rng(0).random((3, 200_000))
    x[7], y[7], scores[7] = 3, 3, 0
    table = Table(pl.DataFrame({"x": x, "y": y, "s": scores}), {"s": "score"})
    cloud = Cloud.of(table, "x", "y", "s")
    rows, held = cloud.drawn(EVERYTHING)
    assert len(rows) < 6000 < held == 200_000
    assert 7 in rows
    assert rows[-100:].tolist() == np.argsort(scores)[-100:].tolist()
    close_up = ((0.1, 0.12), (0.1, 0.12))
    assert set(cloud.drawn(close_up)[0]) == set(np.flatnonzero(cloud.within(close_up)))


@pytest.mark.parametrize(
    "scores", [[], [None], [2.0], [1.0, 1.0], [-1e308, 0.0, 5e-324, float("inf"), float("nan")]]
)
def test_awkward_scores_can_be_plotted_and_cut(bench, scores):
    view = bench.show("read")
    table = Table({"s": pl.Series(scores, dtype=pl.Float64)}, {"s": "score"})
    view.show_table(table, False, afresh=True)
    bench.settle()
    view.grab()
    histogram = bench.chart("Scores")
    for _ in scores:
        QTest.keyClick(histogram, Qt.Key.Key_Right)
    view.grab()
    assert histogram.count.text().startswith(("No row has a score", "0 rows"))
    scatter = bench.chart("Scatter")
    view.grab()
    assert len(scatter.drawing.rows) == (table["s"].is_finite().sum() or 0)


def test_the_scatter_is_walked_zoomed_and_boxed_from_the_keyboard(bench, scatter, engines):
    grid, visited = bench.tables.grid, []
    for _ in range(4):
        QTest.keyClick(scatter, Qt.Key.Key_Up)
        visited.append(grid.current_row)
    assert (engines["heat"][visited].diff().drop_nulls() > 0).all()
    for key in (Qt.Key.Key_Plus, Qt.Key.Key_Plus, Qt.Key.Key_Return):
        QTest.keyClick(scatter, key)
        bench.settle()
    assert visited[-1] in grid.cells.order
    assert 1 < grid.model().rowCount() < 150
    QTest.keyClick(scatter, Qt.Key.Key_F)
    bench.settle()
    assert grid.model().rowCount() == 300


def test_shift_moves_the_threshold_by_bars_and_enter_keeps_it(bench):
    histogram = bench.chart("Scores", "detect")
    start = histogram.line.value()
    for _ in range(3):
        QTest.keyClick(histogram, Qt.Key.Key_Left, Qt.KeyboardModifier.ShiftModifier)
    assert histogram.line.value() == pytest.approx(start - 3 / BINS, abs=0.005)
    threshold = histogram.threshold
    QTest.keyClick(histogram, Qt.Key.Key_Return)
    bench.settle()
    assert bench.document.result(bench.panel.step, "mod").threshold == threshold


def test_a_threshold_chosen_on_written_rows_goes_to_the_step_that_flagged_them(make_bench):
    bench = make_bench("  save: {op: write, in: {exa: flag.exa}, path: out.csv}\n")
    QTest.keyClick(bench.chart("Scores", "save"), Qt.Key.Key_Left)
    bench.settle()
    assert flags(bench) == 31
    assert len(bench.document.process.steps) == 5


def test_the_histogram_marks_a_gaussians_threshold(bench):
    histogram = bench.chart("Scores", "detect")
    assert histogram.threshold == -bench.document.result(("detect",), "mod").log_epsilon
