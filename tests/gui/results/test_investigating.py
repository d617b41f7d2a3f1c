import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from scipy.stats import spearmanr

from oddflow import Table
from oddflow.engine.editing import edit
from oddflow.engine.explanation import Condition
from oddflow.gui.results.evidence import Evidence
from oddflow.operators.scoring.reasons import Cause

LEFT = Qt.MouseButton.LeftButton
NO_ID = """\
oddflow: 1
steps:
  read: {op: read, path: engines.parquet, roles: {serial: ignore, site: ignore, failed: ignore}}
  detect: {op: gaussian_detector, in: {exa: read.exa}}
"""


def listed(bench):
    return sorted(bench.tables.grid.cells.order.tolist())


def select_first(bench, rows):
    for _ in range(rows - 1):
        QTest.keyClick(bench.tables.grid, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    bench.settle()


def click_kind(bench, title):
    kinds = bench.tables.kinds
    (item,) = kinds.findItems(title, Qt.MatchFlag.MatchStartsWith)
    kinds.scrollToItem(item)
    bench.click(kinds.viewport(), kinds.visualItemRect(item).center())


def test_a_scored_table_opens_on_the_record_of_its_worst_row(bench, engines):
    view = bench.show("flag")
    assert view.plots.title == "Why"
    evidence = view.plots.view("Why").record.evidence
    first, *rest = evidence.entries
    assert (evidence.row, first.column, first.value, first.shape.place) == (41, "noise", "60", 1)
    assert first.shape.counts.sum() == 270
    assert {entry.column for entry in rest} >= set(engines.columns) - {"noise"}
    flags = bench.document.result(("flag",), "exa")["outlier"]
    assert not flags.gather(evidence.neighbours).any()
    assert engines["load"][evidence.neighbours[0]] == pytest.approx(engines["load"][41], abs=2)


def test_a_value_is_set_among_the_peers_that_its_reason_names():
    rows = {"city": ["Bonn"] * 5 + ["Rome"] * 20, "fare": [90.0, 4, 5, 6, 7] + [90.0] * 20}
    flags = {"s": [9.0] + [1.0] * 24, "o": [True] + [False] * 24}
    table = Table(pl.DataFrame(rows | flags), {"s": "score", "o": "outlier"})
    evidence = Evidence.of(
        table, 0, [Cause("fare", 90.0, 5.5, 1, "", (Condition("city", "Bonn"),))]
    )
    fare, city = evidence.entries
    assert (fare.peers, fare.shape.counts.sum()) == ("4 ordinary rows with city Bonn", 4)
    assert tuple(city.shape) == (4, 24, [("Rome", 20)])
    assert fare.neighbours == ["4", "5", "6"]


def test_a_click_on_a_category_of_the_record_lists_the_rows_that_share_it(bench, engines):
    record = bench.chart("Why", "flag").record
    QTest.keyClick(bench.tables.grid, Qt.Key.Key_Down)
    bench.settle()
    place = [entry.column for entry in record.evidence.entries].index("site")
    bench.click(record, QPoint(30, int(record.tops[place]) + 5))
    assert listed(bench) == np.flatnonzero(engines["site"].eq_missing("south")).tolist()
    assert bench.tables.link.current == 100


def test_the_guilty_cell_is_marked_and_scrolled_into_sight(make_bench, engines):
    more = {f"gauge_{n}": np.random.default_rng(n).normal(size=300) for n in range(12)}
    bench = make_bench(frame=pl.DataFrame(more).hstack(engines))
    grid = bench.show("flag").grid
    names = [column.name for column in grid.cells.columns]
    assert [name for at, name in enumerate(names) if grid.cells.wash(0, at)] == ["noise"]
    assert (
        grid.viewport().rect().contains(grid.visualRect(grid.cells.index(0, names.index("noise"))))
    )


def test_the_id_and_the_score_stay_at_the_edge_and_still_sort(make_bench, engines):
    more = {f"gauge_{n}": np.random.default_rng(n).normal(size=300) for n in range(12)}
    bench = make_bench(frame=pl.DataFrame(more).hstack(engines))
    grid = bench.show("flag").grid
    assert grid.columnViewportPosition(grid.cells.score_column) < 0
    starts = map(grid.columnViewportPosition, range(grid.cells.columnCount()))
    assert grid.columnWidth(0) + grid.columnWidth(1) in starts  # no column is cut in half
    for name, x in (("score", grid.columnWidth(0) + 20), ("serial", 20)):
        grid.horizontalScrollBar().setValue(400)
        bench.click(grid.horizontalHeader().viewport(), QPoint(x, 10))
        assert bench.tables.arrangement.sorting == (name, False)


def test_without_flags_the_oddest_rows_have_their_cells_marked(make_bench):
    bench = make_bench(process=NO_ID)
    cells = bench.show("detect").grid.cells
    bench.click(bench.tables.grid.viewport(), QPoint(20, 3 * bench.tables.grid.rowHeight(0)))
    assert [c.name for at, c in enumerate(cells.columns) if cells.wash(0, at)] == ["noise"]


def test_new_rows_are_set_among_those_of_the_cluster_that_judged_them(make_bench):
    rng = np.random.default_rng(1)
    load, heat = (rng.normal(np.repeat([10, 50], [40, 80])) for _ in range(2))
    heat[3] = 18
    process = """\
oddflow: 1
steps:
  read: {op: read, path: engines.parquet}
  clusters: {op: k_means, in: {exa: read.exa}, k: 2}
  detect: {op: detect_outlier_clustering, in: {exa: clusters.exa, mod: clusters.clu}}
  flag:
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    method: manual
    manual_threshold: 6
  apply: {op: apply_model, in: {exa: read.exa, mod: flag.mod}}
  alerts: {op: filter_examples, in: {exa: apply.exa}, condition: outlier}
"""
    bench = make_bench(frame=pl.DataFrame({"load": load, "heat": heat}), process=process)
    evidence = bench.chart("Why", "apply").record.evidence
    assert (evidence.row, evidence.peers) == (3, "39 ordinary rows of cluster_0")
    evidence = bench.chart("Why", "alerts").record.evidence
    assert (evidence.row, evidence.peers) == (0, "39 ordinary rows of cluster_0")
    assert evidence.entries[0].value == "18"


def test_a_kind_of_outlier_is_a_filter_until_it_is_clicked_again(bench):
    bench.show("flag")
    click_kind(bench, "High noise in 1 row: 60")
    assert listed(bench) == [41]
    click_kind(bench, "High noise in 1 row: 60")
    assert len(listed(bench)) == 300


def test_the_scatter_turns_to_the_columns_that_explain_the_row(bench):
    scatter = bench.chart("Scatter", "flag")
    assert scatter.up.currentText() == "noise"
    QTest.keyClick(bench.tables.grid, Qt.Key.Key_Down)
    bench.settle()
    assert {scatter.across.currentText(), scatter.up.currentText()} == {"load", "heat"}


def test_the_projection_sets_a_far_row_apart_and_the_filter_fades_the_rest(bench):
    scatter = bench.chart("Scatter", "flag")
    QTest.keyClicks(scatter.across, "All")
    bench.type_filter("north")
    assert scatter.up.currentText() == "All columns, 2"
    assert np.abs(scatter.drawing.cloud.y - np.median(scatter.drawing.cloud.y)).argmax() == 41
    assert (len(scatter.drawing.rows), len(scatter.drawing.unlisted)) == (100, 200)


def test_the_legend_names_every_cluster(make_bench):
    bench = make_bench("  many: {op: k_means, in: {exa: scaled.exa}, k: 12}\n")
    legend = bench.chart("Scatter", "many").legend
    assert list(legend.entries) == [f"cluster_{number}" for number in range(12)]
    assert all(legend.rect().toRectF().contains(area) for area in legend.areas())


def test_boxes_hold_each_categorys_quartiles_and_a_click_lists_one(bench, engines):
    boxes = bench.chart("Boxes", "flag")
    assert (boxes.measure.currentText(), boxes.category.currentText()) == ("noise", "site")
    north = next(box for box in boxes.drawn.boxes if box.value == "north")
    values = engines.filter(site="north")["noise"].to_numpy()
    assert north.marks[1:4] == pytest.approx(np.percentile(values, [25, 50, 75]))
    bench.click(boxes.plot.viewport(), bench.pixel(boxes.plot, 20, boxes.drawn.y[0]))
    assert listed(bench) == list(range(0, 300, 3))


def test_dragging_along_a_parallel_axis_filters_and_a_click_picks(bench):
    drawing = bench.chart("Parallel", "flag").drawing
    heat = drawing.lines.names.index("heat")
    place = drawing.lines.places[drawing.lines.rows.tolist().index(100)]
    bench.click(drawing, ((drawing.point(0, place[0]) + drawing.point(1, place[1])) / 2).toPoint())
    assert bench.tables.grid.current_row == 100
    assert heat == 1
    QTest.mousePress(drawing, LEFT, pos=drawing.point(2, 0.8).toPoint())
    QTest.mouseRelease(drawing, LEFT, pos=drawing.point(2, 1).toPoint() - QPoint(0, 4))
    bench.settle()
    assert listed(bench) == [41]


def test_correlations_are_of_the_listed_rows_and_lead_to_the_scatter(bench, engines):
    matrix = bench.chart("Correlation", "flag").matrix
    bench.type_filter("load > 60")
    expected = spearmanr(engines.filter(pl.col("load") > 60).select(matrix.names)).statistic
    assert matrix.values == pytest.approx(expected)
    bench.click(matrix, matrix.cell(1, 0).center().toPoint())
    scatter = bench.tables.plots.view("Scatter")
    assert scatter.isVisible()
    assert (scatter.across.currentText(), scatter.up.currentText()) == ("load", "heat")


def kept(bench):
    bench.click(bench.tables.keep)
    step = bench.document.process.steps[bench.panel.step[-1]]
    return step.parameters["condition"], bench.document.result(bench.panel.step, "exa")["serial"]


def test_a_box_and_a_filter_become_one_step(bench):
    scatter = bench.chart("Scatter", "flag")
    scatter.choose("load", "heat")
    bench.click(bench.tables.only_outliers)
    bench.drag(scatter.plot, bench.pixel(scatter.plot, 22, 455), bench.pixel(scatter.plot, 70, 335))
    serials = bench.texts(bench.tables.grid, "serial")
    condition, rows = kept(bench)
    assert condition.startswith("outlier and ") and "<= heat <=" in condition
    assert rows.to_list() == sorted(serials)
    assert bench.document.undo_stack.count() == 1


def test_selected_rows_are_kept_by_their_ids(bench):
    bench.show("flag")
    select_first(bench, 3)
    assert kept(bench)[0] == 'serial in ["E041", "E100", "E200"]'


def test_rows_without_ids_are_numbered_before_they_are_kept(make_bench):
    bench = make_bench(process=NO_ID)
    bench.show("detect")
    bench.type_filter("E04")
    assert kept(bench)[1].to_list() == [f"E04{digit}" for digit in range(10)]


def test_a_pinned_result_is_compared_with_the_next_run(bench):
    document, before = bench.document, bench.show("flag").link.result
    bench.click(bench.panel.pin)
    fewer = {"contamination_threshold": 0.01}
    document.edit("", edit.set_parameters(document.text, ("flag",), fewer))
    grid = bench.show("flag").grid
    assert bench.texts(grid, "pinned score") == bench.texts(grid, "score")
    click_kind(bench, "No longer flagged: 27 rows")
    assert listed(bench) == sorted({*np.flatnonzero(before["outlier"])} - {41, 100, 200})
    bench.click(bench.panel.pin)
    assert "pinned score" not in [column.name for column in grid.cells.columns]


def test_pinned_rows_are_matched_by_id_and_pinned_metrics_stand_beside_the_new(make_bench):
    bench = make_bench(
        "  sorted: {op: sort, in: {exa: flag.exa}, by: [load]}\n"
        "  judge: {op: evaluate, in: {exa: flag.exa}}\n"
        "  other: {op: evaluate, in: {exa: detect.exa}}\n"
    )
    bench.show("flag")
    bench.click(bench.panel.pin)
    grid = bench.show("sorted").grid
    assert bench.texts(grid, "pinned score") == bench.texts(grid, "score")
    bench.click(bench.panel.pin)
    bench.show("judge", "per")
    bench.click(bench.panel.pin)
    assert list(bench.show("other", "per").legend.entries) == ["detect", "flag (pinned)"]
