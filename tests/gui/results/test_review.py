"""Reviewing rows in the window, with real keys."""

import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import Qt

import oddflow
from oddflow.gui.results.review.reviewer import Reviewer
from oddflow.gui.results.review.session import Ledger
from oddflow.operators.scoring.verdicts.file import Mark
from tests.gui.user import CTRL, Key, User, finished

PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: day.csv, roles: {serial: id}}
  detect: {op: detect_outlier_knn, in: {exa: read.exa}}
  flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}}
  store: {op: store_model, in: {mod: flag.mod}, path: day.oddmodel}
outputs: {scored: flag.exa}
"""
VERDICTS = Path("day.verdicts.csv")


class Analyst(User):
    """Knows that the first 20 synthetic rows are harmless spikes, and the next 20 are faults."""

    def __init__(self, window, qtbot):
        super().__init__(window)
        self.qtbot = qtbot

    def start(self, at=None):
        self.window.files.open(Path("day.yaml"))
        self.key(Key.Key_F5)
        finished(self.window, self.qtbot)
        results = self.window.bench.results
        if at:
            results.show_step((at,))
        self.qtbot.waitUntil(
            lambda: bool(results.viewer) and results.viewer.reviewer.start.isVisible()
        )
        self.reviewer, self.grid = results.viewer.reviewer, results.viewer.tables.grid
        self.click(self.reviewer.start)
        self.qtbot.waitUntil(lambda: "reviewed" in self.progress and not self.reviewer.busy)

    def judge(self, rows):
        for _ in range(rows):
            self.type("r" if 20 <= self.grid.current_row < 40 else "f")

    def settle(self):
        self.qtbot.waitUntil(lambda: not self.reviewer.busy)

    @property
    def progress(self):
        return self.reviewer.bar.progress.text()

    @property
    def order(self):
        return self.grid.cells.order.tolist()


@pytest.fixture
def analyst(editor, qtbot, monkeypatch):
    values = np.random.default_rng(0).normal(size=(600, 4))
    values[:20, 0] += np.linspace(8, 40, 20)
    values[20:40, 1:3] += [5, -5]
    pl.DataFrame(values).with_row_index("serial").write_csv("day.csv")
    Path("day.yaml").write_text(PROCESS)
    monkeypatch.setattr(Reviewer, "patience", None)
    analyst = Analyst(editor, qtbot)
    analyst.start()
    return analyst


def saved():
    return pl.read_csv(VERDICTS)


def test_verdicts_outlast_the_window_and_rank_the_same_headless(analyst):
    seen = []
    for _ in range(20):
        seen.append(analyst.grid.current_row)
        analyst.judge(1)
    real = sum(20 <= row < 40 for row in seen)
    assert real >= 12  # where the detector alone lists the spikes first
    assert analyst.progress == f"20 reviewed, {real} real"
    assert analyst.order[:20] == seen == saved()["serial"].to_list()
    waiting = analyst.order[20:]
    beside = analyst.grid.cells.headerData(0, Qt.Orientation.Vertical, Qt.ItemDataRole.DisplayRole)
    assert beside.split() == ["false", str(seen[0] + 1)]
    summary = analyst.window.bench.results.summary.text()

    analyst.key(Key.Key_S, CTRL)
    scored = oddflow.run("day.yaml")["scored"].frame.sort("score", descending=True)
    assert scored["verdict"].count() == 20
    assert summary.startswith(f"{scored['outlier'].sum()} outliers")
    assert scored.filter(pl.col("verdict").is_null())["serial"].cast(int).to_list() == waiting
    applied = oddflow.Scorer("day.oddmodel")(pl.read_csv("day.csv"))
    assert applied["outlier"][20:40].all()

    text = analyst.window.document.text
    analyst.reviewer.bar.progress.clear()
    analyst.start()
    assert analyst.window.document.text == text
    assert analyst.progress == f"20 reviewed, {real} real"
    assert analyst.order[20:] == waiting
    assert analyst.grid.current_row == waiting[0]


def test_undo_takes_a_verdict_back_and_returns_to_its_row(analyst):
    analyst.type("f")
    second = analyst.grid.current_row
    analyst.type("u")
    analyst.key(Key.Key_Z, CTRL)
    analyst.settle()
    assert saved()["verdict"].to_list() == ["false alarm"]
    assert (analyst.grid.current_row, analyst.progress) == (second, "1 reviewed, 0 real")
    analyst.window.document.undo_stack.redo()
    assert saved()["verdict"].to_list() == ["false alarm", "unsure"]


def test_one_key_judges_every_selected_row_and_keeps_its_note(analyst):
    for _ in range(2):
        analyst.key(Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    top = analyst.order[:3]
    analyst.type("n")
    analyst.enter("fuel run")
    analyst.settle()
    analyst.type("f")
    assert saved()["serial", "verdict", "note"].rows() == [
        (row, "false alarm", "fuel run") for row in top
    ]
    assert analyst.grid.currentIndex().row() == 3


def test_a_late_ranking_never_changes_the_row_under_the_cursor(analyst, monkeypatch):
    monkeypatch.setattr(Reviewer, "patience", 0)
    before = analyst.order
    analyst.type("f")
    analyst.settle()
    assert analyst.grid.current_row == before[1]
    assert analyst.order[:2] == before[:2]
    assert analyst.order[2:] != before[2:]


def test_a_verdict_that_cannot_be_saved_is_not_shown_as_given(analyst):
    row = analyst.grid.current_row
    VERDICTS.write_text("serial,verdict\n1,rael\n")
    analyst.type("r")
    assert "rael" in analyst.window.bench.results.news.text()
    assert analyst.grid.current_row == row
    assert VERDICTS.read_text() == "serial,verdict\n1,rael\n"


def test_incidents_take_verdicts(editor, qtbot):
    load = np.random.default_rng(0).normal(size=300)
    load[[50, 51, 200]] = 30, 40, 50
    pl.DataFrame({"load": load}).with_row_index("at").write_csv("day.csv")
    Path("day.yaml").write_text("""\
oddflow: 1
steps:
  read: {op: read, path: day.csv, roles: {at: time}}
  detect: {op: detect_outlier_knn, in: {exa: read.exa}}
  flag: {op: generate_outlier_flag, in: {exa: detect.exa}, method: top_n, top_n: 3}
  incidents: {op: group_incidents, in: {exa: flag.exa}}
outputs: {incidents: incidents.exa}
""")
    analyst = Analyst(editor, qtbot)
    analyst.start(at="incidents")
    analyst.type("r")
    analyst.settle()
    analyst.type("f")
    analyst.key(Key.Key_S, CTRL)
    incidents = oddflow.run("day.yaml")["incidents"].frame
    assert incidents["start", "verdict"].rows() == [(50, "anomaly"), (200, "normal")]


def test_two_editors_at_once_lose_no_verdict(workdir):
    table = oddflow.Table(pl.DataFrame({"a": np.arange(40)}))

    def review(rows):
        ledger = Ledger(VERDICTS, table)
        for row in rows:
            for _ in range(10):  # on a busy machine, one may be told to try again
                with suppress(oddflow.OddflowError):
                    ledger.record(np.array([row]), [Mark("real")])
                    break

    editors = [threading.Thread(target=review, args=[range(n, 40, 2)]) for n in (0, 1)]
    for editor in editors:
        editor.start()
    for editor in editors:
        editor.join()
    assert sorted(saved()["a"]) == list(range(40))
