import os
import subprocess
import sys

import pytest

import oddflow
from oddflow import processes
from oddflow.engine.editing import edit
from oddflow.gui.shell.window import Window


def set_k(editor, k):
    editor.document.attempt("Set", edit.set_parameters, ("clusters",), {"k": k})


def replace_on_disk(file, old, new):
    """As most editors do: write another file, and put it in the first one's place."""
    file.with_suffix(".new").write_text(file.read_text().replace(old, new))
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\n", 3).rstrip() + "  # \u00a0é ",
        lambda text: text.replace("k_means", "unknown_operator").replace("serial: id", "a: b"),
        lambda text: text + "<<<<<<< HEAD\n",
    ],
    ids=["plain", "windows", "mixed", "invalid", "unreadable"],
)
def test_open_then_save_is_byte_for_byte_the_same(editor, process_file, spelling):
    written = spelling(process_file.read_text()).encode()
    process_file.write_bytes(written)
    editor.files.open(process_file)
    for step in editor.document.process.steps:
        editor.bench.canvas.select((step,))
    editor.bench.reveal(editor.bench.yaml_page)
    editor.bench.yaml.setFocus()
    before = process_file.stat().st_ino
    editor.menus.save.trigger()
    assert process_file.stat().st_ino != before
    assert process_file.read_bytes() == written


def test_a_file_that_does_not_parse_opens_at_its_line_in_the_yaml(editor, process_file, answers):
    broken = process_file.read_text().replace("    k: 2", "\tk: 2")
    process_file.write_text(broken)
    editor.files.open(process_file)
    pane = editor.bench.yaml
    assert (pane.toPlainText(), pane.textCursor().blockNumber() + 1) == (broken, 12)
    assert pane.hasFocus()
    assert not editor.bench.canvas.isVisible()
    pane.textCursor().deleteChar()
    pane.insertPlainText("    ")
    editor.finish_typing()
    assert editor.bench.canvas.isVisible()
    answers.given = ["Discard"]
    assert editor.close()
    assert process_file.read_text() == broken


def test_a_file_that_is_not_text_is_refused_and_the_work_stays(editor, process_file, answers):
    editor.files.open(process_file)
    process_file.with_name("odd.yaml").write_bytes(b"\xff\xfe")
    answers.given = ["OK"]
    editor.files.open(process_file.with_name("odd.yaml"))
    assert "not UTF-8" in answers.asked[0]
    assert editor.document.file == process_file


def test_unsaved_work_is_guarded(editor, process_file, answers):
    editor.files.open(process_file)
    set_k(editor, 7)
    assert editor.isWindowModified()
    answers.given = ["Cancel", "Cancel", "Save"]
    editor.menus.new.trigger()
    assert not editor.close()
    assert editor.close()
    assert "k: 7" in process_file.read_text()


def test_a_failed_save_keeps_the_window_open(editor, answers, process_file):
    editor.files.new()
    editor.document.attempt("Set", edit.set_key, "name", "Mine")
    answers.given = ["Save", process_file / "below a file.yaml", "OK"]
    assert not editor.close()
    assert "is not a folder" in answers.asked[-1]
    assert editor.files.modified


def test_save_as_keeps_paths_working_even_after_undo(editor, process_file, answers, workdir):
    editor.files.open(process_file)
    set_k(editor, 3)
    answers.given = [workdir / "deep" / "copy.yaml"]
    editor.menus.save_as.trigger()
    assert len(oddflow.run(workdir / "deep" / "copy.yaml")["scored"]) == 120
    assert not editor.files.modified
    editor.document.undo_stack.undo()
    assert editor.document.process.steps["read"].parameters["path"] == "../sensors.csv"
    assert editor.document.process.steps["clusters"].parameters["k"] == 2


def test_saving_an_example_never_overwrites_other_data(editor, answers, workdir):
    (workdir / "data").mkdir()
    (workdir / "data" / "engines.csv").write_text("mine")
    editor.files.open_example(processes.FOLDER / "engines.yaml")
    answers.given = [workdir / "engines.yaml", "OK"]
    assert not editor.files.save()
    assert (workdir / "data" / "engines.csv").read_text() == "mine"
    assert not (workdir / "engines.yaml").exists()


def test_a_change_on_disk_is_loaded_when_there_are_no_edits(editor, process_file, qtbot):
    editor.files.open(process_file)
    for old, new in (("k: 2", "k: 3"), ("k: 3", "k: 4")):
        replace_on_disk(process_file, old, new)
        qtbot.waitUntil(lambda: editor.document.text == process_file.read_text())
    assert not editor.files.modified


@pytest.mark.parametrize(("answer", "k"), [("Load theirs", 3), ("Keep mine", 7)])
def test_a_change_on_disk_never_replaces_edits_unasked(editor, process_file, press, answer, k):
    editor.files.open(process_file)
    set_k(editor, 7)
    replace_on_disk(process_file, "k: 2", "k: 3")
    editor.files.look_at_disk()
    assert "k: 7" in editor.document.text
    press(editor.banner, answer)
    assert editor.files.save()
    assert f"k: {k}" in process_file.read_text()


def test_saving_over_a_change_on_disk_asks_first(editor, process_file, answers):
    editor.files.open(process_file)
    set_k(editor, 7)
    replace_on_disk(process_file, "k: 2", "k: 3")
    answers.given = ["Cancel", "Overwrite"]
    assert not editor.files.save()
    assert "k: 3" in process_file.read_text()
    assert editor.files.save()
    assert "k: 7" in process_file.read_text()


def test_a_removed_file_counts_as_unsaved(editor, process_file, press):
    editor.files.open(process_file)
    process_file.unlink()
    editor.files.look_at_disk()
    assert editor.isWindowModified()
    press(editor.banner, "Save again")
    assert process_file.read_text() == editor.document.text


@pytest.mark.parametrize(
    ("ending", "code"),
    [("copies() and os._exit(9)", 9), ("signal.raise_signal(signal.SIGTERM)", 130)],
    ids=["crash", "termination"],
)
def test_edits_are_recovered_after(ending, code, process_file, shown, press, private_editor):
    program = f"""
import os, pathlib, signal, sys
from PySide6.QtCore import QTimer
from oddflow.gui.shell import application
from oddflow.gui.kit import home

def edit_and_end(caretaker):
    document = caretaker.parent().document
    document.edit("Type", document.text + "# precious")
    copies = lambda: list(home.folder().glob("recovery/*.json"))
    QTimer(caretaker, interval=20, timeout=lambda: {ending}).start()

application.Caretaker.warm_up = edit_and_end
sys.exit(application.main(pathlib.Path({str(process_file)!r})))
"""
    ended = subprocess.run([sys.executable, "-c", program], check=False, timeout=120)
    assert ended.returncode == code
    editor = shown(Window())
    press(editor.banner, "Recover")
    assert editor.document.text == process_file.read_text() + "# precious"
    assert editor.files.modified
    assert editor.files.save()
    assert os.listdir(private_editor / "recovery") == []


def test_the_edits_of_a_living_window_are_not_offered_for_recovery(editor, process_file, shown):
    editor.files.open(process_file)
    set_k(editor, 7)
    editor.files.keep_recovery_copy()
    assert shown(Window()).banner.layout().count() == 0


def test_a_rapidminer_process_opens_unsaved_beside_its_file(editor, workdir, sensors, qtbot):
    (workdir / "old.rmp").write_text(
        """<process version="9.10.001"><operator class="process" name="Process"><process>
        <operator class="read_csv" name="Read CSV">
          <parameter key="csv_file" value="sensors.csv"/>
          <parameter key="column_separators" value=","/>
        </operator>
        <connect from_op="Read CSV" from_port="output" to_port="result 1"/>
        </process></operator></process>"""
    )
    with qtbot.waitSignal(editor.document.opened):
        editor.files.open(workdir / "old.rmp")
    (step,) = editor.document.plan.steps.values()
    assert (editor.document.file, step.reads) == (None, [sensors])
    assert editor.bench.log.isVisible()
