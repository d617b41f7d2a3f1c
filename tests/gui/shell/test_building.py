"""Growing a process in the window, and working on it from the keyboard."""

import polars as pl
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from oddflow.engine.editing import edit
from oddflow.gui.canvas.chooser import Chooser
from tests.gui.user import CTRL, Key, User, counted_scores, finished


@pytest.fixture
def building(editor, sensors):
    """A user with a selected Read of a table that has two text columns."""
    pl.read_csv(sensors).with_columns(site=pl.lit("north")).write_csv(sensors)
    file = sensors.with_name("start.yaml")
    file.write_text("oddflow: 1\nsteps:\n  read: {op: read, path: sensors.csv}\n")
    editor.files.open(file)
    user = User(editor)
    user.key(Key.Key_Right)
    return user


def test_role_fixes_go_into_the_read_and_add_no_steps(building, editor, press):
    building.add("normalize", "kmeans")
    for fix in ("Make serial the id", "Ignore site"):
        press(editor.bench.parameters, fix)
    steps = editor.document.process.steps
    assert list(steps) == ["read", "normalize", "k_means"]
    assert steps["read"].parameters["roles"] == {"serial": "id", "site": "ignore"}
    assert not editor.document.all_problems


def test_fixes_share_one_new_step_and_leave_other_branches_alone(building, editor, press):
    building.add("sort")
    building.key(Key.Key_Left)
    building.add("kmeans")
    for fix in ("Make serial the id", "Ignore site"):
        press(editor.bench.parameters, fix)
    steps = editor.document.process.steps
    assert set(steps) == {"read", "sort", "set_role", "k_means"}
    assert "roles" not in steps["read"].parameters
    assert steps["set_role"].parameters["roles"] == {"serial": "id", "site": "ignore"}


def test_a_growing_process_stays_in_view(building, editor):
    building.add("normalize", "pca", "sort")
    view, boxes = building.view, editor.bench.canvas.scene.boxes.values()
    assert all(view.visible_area().contains(box.scene_frame()) for box in boxes)


def test_a_new_loop_is_built_from_the_inside_and_its_grid_picked(building, editor, press, qtbot):
    user, panel, document = building, editor.bench.parameters, editor.document
    user.add("optimize")
    user.key(Key.Key_Return)
    assert "grid" in panel.rows
    assert "output" in editor.bench.canvas.bar.advice.text()
    user.key(Key.Key_Right)
    user.add("kmeans")
    for fix in ("Make serial the id", "Ignore site"):
        press(panel, fix)
    assert "k" in panel.rows
    assert user.view.hasFocus()
    user.add("distance performance")
    inside = ("loop_parameters",)
    document.attempt("Mark", edit.set_output, inside, "per", "evaluate_clusters.per")
    user.key(Key.Key_Escape)
    user.key(Key.Key_Escape)

    setting, values = panel.rows["grid"].field.entries[0].cells
    assert setting.options[0] == "k_means.k"
    user.click(setting)
    user.key(Key.Key_Down)
    user.click(values)
    user.enter("2, 3")
    user.click(panel.rows["metric"].field)
    user.key(Key.Key_A, CTRL)
    user.type("davies_bouldin")
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    assert document.result(inside, "results")["k_means.k"].to_list() == [2, 3]


def test_a_threshold_reaches_the_model_that_is_already_stored(editor, process_file, press, qtbot):
    editor.files.open(process_file)
    user, bench, document = User(editor), editor.bench, editor.document
    bench.canvas.select(("detect",))
    user.add("store")
    user.click(bench.parameters.rows["path"].field)
    user.type("m.oddmodel")
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    results = bench.results
    counted_scores(results, qtbot)
    press(bench.results, "Flag these")
    assert document.process.steps["store_model"].wires == {"mod": "flag.mod"}
    assert document.process.outputs == {"scored": "flag.exa"}
    assert bench.canvas.selected == [("flag",)]


def test_a_run_moves_on_from_a_result_that_it_left_unchanged(building, editor, qtbot):
    building.key(Key.Key_Return)
    building.key(Key.Key_F5)
    finished(editor, qtbot)
    assert editor.bench.results.step == ("read",)
    building.add("normalize")
    building.key(Key.Key_F5)
    finished(editor, qtbot)
    assert editor.bench.results.step == ("normalize",)


def test_pasted_paths_lead_to_the_same_files_from_another_folder(building, editor, sensors):
    building.key(Key.Key_C, CTRL)
    other = sensors.parent / "deeper" / "other.yaml"
    other.parent.mkdir()
    other.write_text(edit.new_process())
    editor.files.open(other)
    building.key(Key.Key_V, CTRL)
    assert editor.document.process.steps["read"].parameters == {"path": "../sensors.csv"}


def test_a_threshold_chosen_on_new_rows_changes_the_model_that_scored_them(
    editor, process_file, press, qtbot
):
    editor.files.open(process_file)
    user, results, document = User(editor), editor.bench.results, editor.document
    editor.bench.canvas.select(("detect",))
    user.add("outlier flag", "apply")
    steps = list(document.process.steps)
    assert document.process.steps["flag"].wires["mod"] == "detect.mod"
    user.key(Key.Key_Return)
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    histogram = counted_scores(results, qtbot)
    histogram.setFocus()
    user.key(Key.Key_Left)
    chosen = histogram.threshold
    with qtbot.waitSignal(document.running_changed):
        press(results, "Flag these")
    assert finished(editor, qtbot) == {"done"}
    assert list(document.process.steps) == steps
    assert document.result(("apply_model",), "mod").threshold == chosen


def test_a_detector_for_each_group_is_built_on_the_canvas(building, editor, press, choose, qtbot):
    user, panel = building, editor.bench.parameters
    user.add("for each")
    user.click(panel.rows["column"].field)
    user.type("site")
    user.key(Key.Key_Escape)
    user.key(Key.Key_2, CTRL)
    user.key(Key.Key_Return)
    user.key(Key.Key_Right)
    user.add("knn")
    press(panel, "Make serial the id")
    port = user.port("knn", "mod", True)
    right_click = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, port, port)
    QApplication.sendEvent(user.view.viewport(), right_click)
    choose("Mark as Output")
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.result(("for_each_group",), "exa")["score"].arg_max() == 7


def test_results_are_reached_and_sorted_from_the_keyboard(editor, process_file, qtbot):
    editor.files.open(process_file)
    user, results = User(editor), editor.bench.results
    user.key(Key.Key_F5)
    counted_scores(results, qtbot)
    grid = results.viewer.tables.grid
    qtbot.waitUntil(lambda: grid.current_row == 7)
    user.key(Key.Key_4, CTRL)
    assert grid.hasFocus()
    user.key(Key.Key_End)
    load = editor.document.result(("detect",), "exa")["load"]
    for first in (load.arg_min(), load.arg_max()):
        user.key(Key.Key_Return)
        qtbot.waitUntil(lambda row=first: grid.cells.order[0] == row)


def test_a_problem_is_reached_and_fixed_from_the_keyboard(editor, process_file):
    process_file.write_text(process_file.read_text().replace("k: 2", "wrong: 2"))
    editor.files.open(process_file)
    user = User(editor)
    user.key(Key.Key_6, CTRL)
    user.key(Key.Key_5, CTRL)
    assert QApplication.focusWidget().text() == "clusters"
    user.key(Key.Key_Tab)
    user.key(Key.Key_Space)
    assert "wrong" not in editor.document.text


def test_the_search_is_no_window_that_could_take_keys_away_with_it(building, editor):
    leaving = (
        lambda: building.key(Key.Key_Escape),
        lambda: building.click(building.view.viewport(), QPoint(5, 5)),
        editor.finish_typing,
    )
    for leave in leaving:
        building.key(Key.Key_A)
        field = QApplication.focusWidget()
        assert field.placeholderText().startswith("Add")
        assert field.window() is editor
        leave()
        assert building.view.hasFocus()
        assert not any(chooser.isVisible() for chooser in editor.findChildren(Chooser))
