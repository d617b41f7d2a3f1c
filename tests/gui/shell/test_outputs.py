"""The editor shows what a run would touch, and a copy leaves the original's outputs alone."""

import os
from pathlib import Path

import pytest
import yaml
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from oddflow.engine.editing.paths import rebase_paths

TRAINING = """
    steps:
      read: {op: read, path: readings.csv, roles: {serial: id}}
      detect: {op: detect_outlier_hbos, in: {exa: read.exa}}
      keep: {op: store_model, in: {mod: detect.mod}, path: pumps.oddmodel}
"""


def said(editor):
    return " ".join(label.text() for label in editor.findChildren(QLabel) if label.isVisible())


def test_save_as_then_run_leaves_the_originals_model(
    editor, process, readings, answers, workdir, qtbot, run
):
    Path("pumps.oddmodel").write_text("the original's")
    editor.files.open(process(TRAINING))
    editor.document.edit("Name", editor.document.text + "name: Trial\n")
    answers.given = [workdir / "trial" / "copy.yaml"]
    qtbot.keyClick(
        editor, "s", Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    )
    for _ in ("as saved", "after undo"):
        run(editor.document)
        Path("trial/pumps.oddmodel").unlink()
        editor.document.undo_stack.undo()
    assert Path("pumps.oddmodel").read_text() == "the original's"
    assert "Like the original" not in said(editor)


def test_a_copy_that_still_shares_an_output_says_so(
    editor, process, readings, answers, workdir, qtbot
):
    editor.files.open(process(TRAINING))
    answers.given = [workdir / "copy.yaml"]
    editor.menus.save_as.trigger()
    qtbot.waitUntil(lambda: f"this copy writes {workdir / 'pumps.oddmodel'}" in said(editor))


def test_inputs_stay_the_same_where_they_share_a_variable_or_a_database_with_outputs(tmp_path):
    text = """\
oddflow: 1
vars: {folder: data}
steps:
  read: {op: read, path: $folder/may.csv}
  save: {op: write, path: $folder/scored.csv}
  rows: {op: read_database, path: plant.db, table: readings}
  back: {op: write_database, path: plant.db, table: scores}
"""
    copy = yaml.safe_load(rebase_paths(text, tmp_path / "old", tmp_path / "new", own_outputs=True))
    assert copy["vars"] == {"folder": "../old/data"}
    paths = [step["path"] for step in copy["steps"].values()]
    assert paths == ["$folder/may.csv", "data/scored.csv", "../old/plant.db", "../old/plant.db"]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_an_opened_process_shows_its_tables_servers_and_real_targets(
    editor, process, readings, workdir, qtbot
):
    Path("pumps.oddmodel").symlink_to("precious.oddmodel")
    save = "  save: {op: write_database, in: {exa: detect.exa}, url: 'postgresql://me@127.0.0.1:9/plant', table: <b>scores, if_exists: replace}"
    editor.files.open(process(f"{TRAINING}    {save}"))
    lines = editor.bench.parameters.touches.lines
    qtbot.waitUntil(lines.isVisible)
    assert lines.textFormat() == Qt.TextFormat.PlainText
    assert lines.text().splitlines() == [
        "• reads readings.csv",
        f"• writes pumps.oddmodel, which is really {workdir.resolve()}/precious.oddmodel",
        '• replaces table "<b>scores" in postgresql://me@127.0.0.1:9/plant',
    ]
    editor.bench.canvas.select(("read",))
    assert not lines.isVisible()
