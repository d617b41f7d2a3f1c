import shutil

import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QLabel, QMenu

import oddflow
from oddflow import processes
from oddflow.engine.editing import edit
from tests.gui.user import CTRL, Key, User, counted_scores, finished

LOOP = """\
oddflow: 1
steps:
  read: {op: read, path: sensors.csv, roles: {serial: id}}
  loop:
    op: loop_parameters
    in: {exa: read.exa}
    grid: {clusters.k: [2, 3]}
    metric: sum_of_squares
    body:
      inputs: {exa: exa}
      steps:
        clusters: {op: k_means, in: {exa: inputs.exa}, k: 9}
        judge: {op: evaluate_clusters, in: {exa: clusters.exa, clu: clusters.clu}}
      outputs: {per: judge.per}
"""


@pytest.fixture
def user(editor, process_file):
    editor.files.open(process_file)
    return User(editor)


@pytest.fixture
def pumps(editor, tmp_path):
    """The tutorial's process, which like one built by hand names no outputs."""
    processes.copy_examples(tmp_path)
    file = tmp_path / "pumps.yaml"
    file.write_text(file.read_text().partition("outputs:")[0])
    editor.files.open(file)
    return User(editor)


def box(editor, name):
    return editor.bench.canvas.scene.boxes[name]


def click_box(user, name):
    middle = box(user.window, name).scene_frame().center()
    user.click(user.view.viewport(), user.view.mapFromScene(middle))


def test_run_shows_the_new_rows_and_a_click_shows_any_other_step(pumps, editor, qtbot):
    results = editor.bench.results
    click_box(pumps, "threshold")
    pumps.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    qtbot.waitUntil(lambda: results.summary.text().startswith("4 outliers"))
    click_box(pumps, "threshold")
    assert results.summary.text().startswith("No outliers")
    marked = {n: i.look.on_show for n, i in editor.bench.canvas.scene.boxes.items()}
    assert {name: port for name, port in marked.items() if port} == {"threshold": "exa"}
    assert counted_scores(results, qtbot).threshold == 3


def test_a_box_gives_its_key_settings_and_what_it_found(pumps, editor, qtbot):
    pumps.key(Key.Key_F5)
    finished(editor, qtbot)
    captions = [box(editor, name).box.caption[-1] for name in ("clusters", "detect", "threshold")]
    assert captions == ["k = 3", "CMGOS", "threshold = 3"]
    assert box(editor, "alerts").look.state().headline == "4 outliers"


def test_a_new_box_repeats_no_name_and_is_calm_until_it_is_wired(user, editor):
    user.add("normalize")
    look = box(editor, "normalize").look
    assert (look.box.caption, look.state().headline) == (("z score",), "Not wired yet")


def test_a_box_asks_calmly_for_a_setting_and_lists_the_columns_that_it_is_given(user, editor):
    click_box(user, "detect")
    user.add("sort")
    assert box(editor, "sort").look.state().headline == "Set “by”"
    editor.document.attempt("Set", edit.set_parameters, ("sort",), {"by": ["heat", "load"]})
    assert box(editor, "sort").box.caption == ("by heat, load",)


def test_problems_name_parameters_by_their_labels(user, editor):
    document = editor.document
    document.attempt("Set", edit.set_parameters, ("detect",), {"algorithm": "cblof", "gamma": 0.2})
    document.attempt("Set", edit.set_parameters, ("clusters",), {"k": "$unset"})
    document.attempt("Set", edit.set_variable, "unset", None)
    editor.bench.reveal(editor.bench.problems)
    words = " ".join(label.text() for label in editor.findChildren(QLabel) if label.isVisible())
    assert "“Gamma” has no effect" in words
    assert "`" not in words and "--set" not in words


def test_a_label_gets_its_role_before_anything_scales_it(user, editor, sensors, qtbot, press):
    label = pl.Series("label", (np.arange(120) == 7) * 1)
    pl.read_csv(sensors).with_columns(label).write_csv(sensors)
    editor.document.attempt("Delete", edit.remove_steps, (), ["clusters", "detect"])
    click_box(user, "read")
    user.add("normalize", "knn", "evaluate")
    press(editor.bench.parameters, "Make label the label")
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.result(("knn",), "exa")["label"].equals(label)
    assert editor.document.result(("evaluate",), "per")["auc"].to_list() == [1]


def test_every_figure_of_three_detectors_is_in_sight(editor, qtbot):
    editor.files.open_example(next(f for f in processes.examples() if "cancer" in f.name))
    finished(editor, qtbot)
    results = editor.bench.results
    qtbot.waitUntil(lambda: results.viewer is not None and results.viewer.isVisible())
    grid = results.viewer.currentWidget().widget().grid
    qtbot.waitUntil(grid.isVisible)
    last = grid.visualRect(grid.cells.index(0, 3))
    assert grid.viewport().visibleRegion().boundingRect().contains(last)


def test_flag_these_puts_its_step_in_line(pumps, editor, qtbot, press):
    document = editor.document
    document.attempt("Delete", edit.remove_steps, (), ["threshold"])
    document.attempt("Move", edit.move_steps, (), {"april": (0, 0)})
    editor.bench.canvas.select(("detect",))
    pumps.key(Key.Key_R)
    finished(editor, qtbot)
    press(counted_scores(editor.bench.results, qtbot), "Flag these")
    detect, flag, store = (box(editor, name).pos() for name in ("detect", "flag", "store"))
    assert flag.y() == detect.y() and detect.x() < flag.x() < store.x()


def test_the_selected_step_stays_in_sight(pumps, editor):
    def in_sight():
        return pumps.view.visible_area().contains(box(editor, "report").scene_frame())

    editor.document.attempt("Move", edit.move_steps, (), {"report": (4000, 3000)})
    pumps.key(Key.Key_F8)
    editor.bench.canvas.select(("report",))
    pumps.view.zoom_by(1 / pumps.view.zoom)
    corner = pumps.view.visible_area().bottomRight() - QPointF(20, 20)
    pumps.view.pan_by(box(editor, "report").scene_frame().bottomRight() - corner)
    pumps.key(Key.Key_F7)
    assert in_sight()
    pumps.key(Key.Key_T)
    pumps.key(Key.Key_Z, CTRL)
    assert in_sight()


def test_a_loops_body_shows_the_values_tried_and_the_round_on_show(editor, process_file, qtbot):
    process_file.write_text(LOOP)
    editor.files.open(process_file)
    User(editor).key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    bench = editor.bench
    bench.canvas.select(("loop", "clusters"))
    assert box(editor, "clusters").box.caption[-1] == "k = 2, 3"
    assert not bench.parameters.rows["k"].field.isVisible()
    assert bench.results.title.text() == "loop / clusters, for clusters.k = 3"
    assert bench.canvas.bar.advice.text().endswith("clusters.k = 3")


def test_a_data_file_opens_on_its_answer(editor, sensors, qtbot):
    editor.files.open(sensors)
    results = editor.bench.results
    qtbot.waitUntil(lambda: results.viewer is not None and bool(results.viewer.tables.link.causes))
    assert results.viewer.tables.link.current == 7
    assert not editor.bench.parameters.isVisible()


@pytest.mark.parametrize("roles", [{"serial": "id"}, {"serial": "id", "bad": "label"}])
def test_compare_detectors_marks_the_winner_or_shows_where_they_differ(
    user, editor, sensors, qtbot, roles
):
    bad = pl.Series("bad", np.isin(np.arange(120), [7, 8]) * 1)
    pl.read_csv(sensors).with_columns(bad, site=pl.Series(["a", "b"] * 60)).write_csv(sensors)
    document, results = editor.document, editor.bench.results
    document.attempt("Delete", edit.remove_steps, (), ["clusters", "detect"])
    document.attempt("Set", edit.set_parameters, ("read",), {"roles": roles})
    editor.menus.compare.trigger()
    assert finished(editor, qtbot) == {"done"}
    qtbot.waitUntil(lambda: results.viewer is not None and results.viewer.isVisible())
    if "bad" in roles:
        per = document.result(("detectors",), "per")
        view = results.viewer.currentWidget().widget()
        assert per.detector[np.argmax(per.average_precision)] in view.verdict.text()
        assert view.grid.horizontalScrollBar().maximum() == 0
        return
    view = results.viewer.tables.plots.view("Agreement")
    qtbot.waitUntil(lambda: view.isVisible() and view.tops is not None)
    row, column = map(view.tops.names.index, ("knn", "hbos"))
    user.click(view.matrix, view.matrix.cell(row, column).center().toPoint())
    knn, hbos = (
        set(
            np.argsort(
                -document.result(("detectors", name), "exa")["score"].to_numpy(), kind="stable"
            )[:10]
        )
        for name in ("knn", "hbos")
    )
    qtbot.waitUntil(lambda: set(results.viewer.tables.grid.cells.order) == knn - hbos)


def test_a_copy_with_its_data_runs_where_the_original_is_gone(
    pumps, editor, answers, tmp_path, qtbot
):
    answers.given = [copy := tmp_path / "for Ann"]
    editor.menus.hand_over.trigger()
    qtbot.waitUntil(lambda: "with its data" in editor.statusBar().currentMessage())
    shutil.rmtree(tmp_path / "data")
    oddflow.run(copy / "pumps.yaml")
    assert (copy / "out" / "pumps.html").exists()


def test_help_has_the_tutorial_the_operator_and_the_keys(user, editor):
    (menu,) = (m for m in editor.findChildren(QMenu) if m.title() == "&Help")
    editor.bench.canvas.select(("clusters",))
    pages = {}
    for action in menu.actions():
        if action.iconText() in ("Tutorial", "This Operator", "Keys"):
            action.trigger()
            pages[action.iconText()] = editor.menus.manual.toPlainText()
    assert "Choose a threshold" in pages["Tutorial"]
    assert pages["This Operator"].startswith("k-Means") and "Max runs" in pages["This Operator"]
    assert "Run to Here" in pages["Keys"] and "Ctrl+S" in pages["Keys"]


def test_a_detector_is_found_by_its_short_name(user, editor):
    click_box(user, "clusters")
    user.add("clustering")
    assert editor.document.process.steps["clustering"].op == "detect_outlier_clustering"


def test_the_search_finds_an_expressions_functions(user, editor):
    editor.bench.canvas.select(("read",))
    user.add("rolling_median")
    assert editor.document.process.steps["generate_attributes"].wires == {"exa": "read.exa"}
