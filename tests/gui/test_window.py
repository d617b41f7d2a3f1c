import os
import subprocess
import sys

import polars as pl
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QContextMenuEvent, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from oddflow import processes
from oddflow.engine import registry
from oddflow.engine.process import edit
from oddflow.engine.process.document import load
from oddflow.gui import application, theme
from oddflow.gui.canvas.chooser import Chooser
from oddflow.gui.canvas.diagram import Socket
from oddflow.gui.window import Window
from oddflow.operators.cluster.k_means import KMeans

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
    histogram = results.viewer.tables.histogram
    qtbot.waitUntil(lambda: histogram.ranked is not None)
    return histogram


def test_a_process_built_by_hand_gives_the_same_scores_headless(
    editor, sensors, answers, press, qtbot
):
    user, bench, document = User(editor), editor.bench, editor.document
    canvas, steps = user.view.viewport(), lambda: list(document.process.steps)
    editor.resize(1900, 1000)
    with qtbot.waitSignal(editor.operators_loaded):
        editor.load_operators()
    press(editor.start, "New process")

    user.click(canvas, QPoint(130, 120), QTest.mouseDClick)
    user.enter("read")
    user.click(bench.parameters.rows["path"].field)
    user.enter("sensors.csv")
    column, _ = bench.parameters.rows["roles"].field.entries[0].cells
    user.click(column)
    user.type("serial")
    user.key(Key.Key_Escape)
    user.key(Key.Key_Tab)
    user.type("i")

    user.drag(user.port("read", "exa", True), QPoint(320, 120))
    user.enter("kmeans")
    user.click(bench.parameters.rows["k"].field)
    user.key(Key.Key_A, CTRL)
    user.type("2")

    user.click(bench.operators.search)
    user.enter("outlier clustering")
    user.click(canvas, QPoint(900, 330), QTest.mouseDClick)
    user.enter("apply")
    read, clusters, detect, apply = steps()
    user.drag(user.port(read, "exa", True), user.port(apply, "exa", False))
    user.drag(user.port(detect, "mod", True), user.port(apply, "mod", False))
    user.drag(user.port(apply, "exa", True), QPoint(1100, 200))
    user.enter("write")
    user.click(bench.parameters.rows["path"].field)
    user.type("scores.parquet")  # Run takes what is typed, without Enter

    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    user.click(canvas, user.port(apply, "exa", True))
    assert (bench.results.step, bench.results.port) == ((apply,), "exa")
    answers.given = [sensors.with_name("built.yaml")]
    user.key(Key.Key_S, CTRL)

    saved = load(sensors.with_name("built.yaml"))
    assert [step.op for step in saved.steps.values()] == [
        *("read", "k_means", "detect_outlier_clustering", "apply_model", "write")
    ]
    assert saved.steps[read].parameters == {"path": "sensors.csv", "roles": {"serial": "id"}}
    assert saved.steps[clusters].parameters == {"k": 2}
    sensors.with_name("scores.parquet").unlink()
    subprocess.run([sys.executable, "-m", "oddflow", "run", saved.file], check=True)
    scores = pl.read_parquet(sensors.with_name("scores.parquet"))["score"]
    assert scores.to_list() == document.result((apply,), "exa")["score"].to_list()
    assert scores.arg_max() == 7


def test_undo_reaches_the_document_from_a_field_and_from_the_yaml(editor, process_file):
    user, document = User(editor), editor.document
    editor.files.open(process_file)
    original = document.text
    editor.bench.canvas.select(("clusters",))
    user.key(Key.Key_3, CTRL)
    user.enter("7")
    assert document.process.steps["clusters"].parameters == {"k": 7}
    user.key(Key.Key_Z, CTRL)
    assert document.text == original
    user.key(Key.Key_7, CTRL)
    user.type("#")
    user.key(Key.Key_Z, CTRL)
    assert editor.bench.yaml.toPlainText() == document.text == original


def test_asking_for_a_hidden_panel_makes_room_for_it(editor, process_file):
    user, bench = User(editor), editor.bench
    editor.files.open(process_file)
    user.key(Key.Key_F8)
    assert (bench.canvas.isVisible(), bench.tabs.isVisible()) == (True, False)
    user.click(user.view.viewport(), user.port("detect", "exa", True))
    assert bench.results.isVisible()
    user.key(Key.Key_F9)
    assert (bench.canvas.isVisible(), bench.tabs.isVisible()) == (False, True)
    user.key(Key.Key_1, CTRL)
    assert bench.operators.search.hasFocus()
    assert editor.menus.perspectives["both"].isChecked()


def test_no_two_commands_share_a_shortcut(editor):
    keys = [
        k.toString() for a in editor.findChildren(QAction) for k in a.shortcuts() if k.toString()
    ]
    assert "Ctrl+S" in keys
    assert len(keys) == len(set(keys))


def test_after_a_run_the_output_is_shown_or_else_the_problems(editor, process_file, qtbot):
    bench, document = editor.bench, editor.document
    editor.files.open(process_file)
    editor.menus.run.trigger()
    finished(editor, qtbot)
    assert (bench.tabs.currentWidget(), bench.results.step) == (bench.results, ("detect",))
    document.attempt("Set", edit.set_parameters, ("clusters",), {"k": 0})
    editor.menus.run.trigger()
    finished(editor, qtbot)
    assert bench.tabs.currentWidget() is bench.problems
    assert "1 step done, 2 not run" in editor.statusBar().currentMessage()


def test_a_listed_problem_leads_to_its_field(editor, process_file, press):
    process_file.write_text(process_file.read_text().replace("k: 2", "k: many"))
    editor.files.open(process_file)
    press(editor.bench.problems, "clusters")
    assert editor.bench.canvas.selected == [("clusters",)]
    assert QApplication.focusWidget().text() == "many"


def test_dropping_data_on_the_start_view_ranks_and_explains_it(editor, sensors, qtbot):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(sensors))])
    details = Qt.DropAction.CopyAction, data, LEFT, PLAIN
    with qtbot.waitSignal(editor.document.opened):
        QApplication.sendEvent(editor.start, QDragEnterEvent(QPointF(9, 9), *details))
        QApplication.sendEvent(editor.start, QDropEvent(QPointF(9, 9), *details))
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.result(("explain",), "exa")["serial"][0] == "S7"
    assert 'Set aside "serial"' in editor.bench.log.toPlainText()


def test_dropped_data_that_cannot_be_read_opens_with_its_fix(editor, workdir, qtbot, press):
    (workdir / "ragged.csv").write_text("a,b\n" + "1,2\n3,5\n" * 20 + "1,2,3\n4,4\n")
    with qtbot.waitSignal(editor.document.opened):
        editor.files.open(workdir / "ragged.csv")
    assert "done" not in finished(editor, qtbot)
    press(editor.bench.problems, "Leave out line 42")
    editor.menus.run.trigger()
    assert finished(editor, qtbot) == {"done"}


def test_an_example_runs_at_once_and_is_saved_with_its_data(editor, answers, workdir, press, qtbot):
    original = processes.FOLDER / "engines.yaml"
    press(editor.start, load(original).name)
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.file is None
    answers.given = [workdir / "mine" / "engines.yaml"]
    editor.menus.save.trigger()
    assert editor.document.file.read_bytes() == original.read_bytes()
    assert editor.document.plan.steps["engines"].reads == [workdir / "mine/data/engines.csv"]
    assert editor.document.plan.errors == []


def test_a_broken_plugin_is_logged_and_stops_nothing(editor, qtbot, monkeypatch):
    broken = registry.BrokenPlugin('operator "odd" cannot be loaded.')
    monkeypatch.setattr(registry, "load_all", lambda: ({"k_means": KMeans}, [broken]))
    with qtbot.waitSignal(editor.operators_loaded):
        editor.load_operators()
    assert '"odd" cannot be loaded' in editor.bench.log.toPlainText()
    assert editor.bench.operators.tree.topLevelItem(0).child(0).text(0) == KMeans.title


@pytest.mark.parametrize("method", ["plan", "run"])
def test_an_internal_error_shows_a_dialog_and_keeps_the_work(
    editor, process_file, answers, qtbot, monkeypatch, private_editor, method
):
    editor.files.open(process_file)
    monkeypatch.setattr(sys, "excepthook", application.Caretaker(editor).report)
    monkeypatch.setattr(KMeans, method, lambda *_, **__: 1 / 0)
    answers.given = ["OK", "OK"]
    editor.document.attempt("Set", edit.set_parameters, ("clusters",), {"k": 7})
    editor.document.run()
    finished(editor, qtbot)
    qtbot.waitUntil(lambda: bool(answers.asked))
    assert "ZeroDivisionError" in answers.asked[0]
    assert editor.document.plan.steps["clusters"].operator.k == 7
    (copy,) = private_editor.glob("recovery/*.json")
    assert "k: 7" in copy.read_text()


def test_the_layout_the_theme_and_the_files_are_remembered(editor, process_file, shown, press):
    editor.files.open(process_file)
    editor.bench.setSizes([900, 465])
    (dark,) = (action for action in editor.findChildren(QAction) if action.text() == "&Dark")
    dark.trigger()
    assert theme.current().dark
    assert editor.close()
    again = shown(Window())
    press(again.start, "process.yaml")
    QApplication.processEvents()
    assert again.document.file == process_file
    assert again.bench.sizes() == editor.bench.sizes()
    assert "&Dark" in [a.text() for a in again.findChildren(QAction) if a.isChecked()]


def test_the_window_fits_a_small_screen(editor, process_file, qtbot):
    editor.files.open(process_file)
    editor.menus.run.trigger()
    counted_scores(editor.bench.results, qtbot)
    QApplication.processEvents()
    assert editor.minimumSizeHint().width() <= 1280
    assert editor.minimumSizeHint().height() <= 680


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_without_a_display_the_command_says_so():
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    bare = {name: value for name, value in os.environ.items() if name not in screens}
    command = [sys.executable, "-m", "oddflow", "edit"]
    done = subprocess.run(command, env=bare, capture_output=True, text=True, check=False)
    assert done.returncode in (1, 2)
    assert "needs a display" in done.stderr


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
    press(results, "Flag these")
    assert document.process.steps["store_model"].wires == {"mod": "generate_outlier_flag.mod"}
    assert document.process.outputs == {"scored": "generate_outlier_flag.exa"}
    assert bench.canvas.selected == [("generate_outlier_flag",)]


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
    assert document.process.steps["generate_outlier_flag"].wires["mod"] == "detect.mod"
    user.key(Key.Key_Return)
    user.key(Key.Key_F5)
    assert finished(editor, qtbot) == {"done"}
    histogram = counted_scores(results, qtbot)
    histogram.setFocus()
    user.key(Key.Key_Left)
    chosen = histogram.threshold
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
