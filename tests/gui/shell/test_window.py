import os
import subprocess
import sys

import polars as pl
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from oddflow import processes
from oddflow.engine import registry
from oddflow.engine.editing import edit
from oddflow.engine.process.document import load
from oddflow.gui.kit import theme
from oddflow.gui.shell import application
from oddflow.gui.shell.window import Window
from oddflow.operators.cluster.k_means import KMeans
from tests.gui.user import CTRL, LEFT, PLAIN, Key, User, counted_scores, finished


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
        QApplication.sendEvent(editor.start, QDragEnterEvent(QPoint(9, 9), *details))
        QApplication.sendEvent(editor.start, QDropEvent(QPointF(9, 9), *details))
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.result(("explain",), "exa")["serial"][0] == "S7"
    assert 'Set aside "serial"' in editor.bench.log.toPlainText()


def test_dropped_data_that_cannot_be_read_opens_with_its_fix(editor, workdir, qtbot, press):
    rows = "".join(f"S{row},{row % 7}.5\n" for row in range(40))
    (workdir / "ragged.csv").write_text(f"serial,b\n{rows}S40,2,3\nS41,4\n")
    with qtbot.waitSignal(editor.document.opened):
        editor.files.open(workdir / "ragged.csv")
    assert "done" not in finished(editor, qtbot)
    with qtbot.waitSignal(editor.document.opened):
        press(editor.bench.problems, "Leave out line 42")
    assert finished(editor, qtbot) == {"done"}
    assert editor.document.result(("read",), "exa").roles == {"serial": "id"}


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


def test_the_palette_gives_its_room_to_the_canvas_until_it_is_asked_for(editor, process_file):
    editor.files.open(process_file)
    user, bench = User(editor), editor.bench
    user.key(Key.Key_1, CTRL)
    width = bench.canvas.width()
    user.key(Key.Key_B, CTRL)
    assert bench.canvas.width() > width + 200
    assert bench.canvas.view.hasFocus()
    user.key(Key.Key_1, CTRL)
    assert bench.canvas.width() == width
    assert bench.operators.search.hasFocus()


def test_one_fix_after_another_is_applied_with_tab_and_enter(editor, process_file):
    process_file.write_text(process_file.read_text().replace("k: 2", "k: 2\n    x: 1\n    y: 1"))
    editor.files.open(process_file)
    user = User(editor)
    user.key(Key.Key_5, CTRL)
    for _ in range(2):
        user.key(Key.Key_Tab)
        user.key(Key.Key_Return)
    assert editor.document.process.steps["clusters"].parameters == {"k": 2}


def test_every_qt_class_is_made_before_another_thread_imports_the_plots():
    script = """
import os
from PySide6 import QtCore, QtGui, QtWidgets
from oddflow.gui.results import loader

def count_unmade(_):
    os._exit(any(set(dir(qt)) - vars(qt).keys() for qt in (QtCore, QtGui, QtWidgets)))

loader.import_module = count_unmade
application = QtWidgets.QApplication()
loader.ViewLoader(application).start()
application.exec()
"""
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=environment, timeout=120).returncode == 0
    )
