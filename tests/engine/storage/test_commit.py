"""A run changes all of its outputs, or none."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import oddflow
from oddflow.engine.storage.commit import committing
from oddflow.plugin import replacing

WRITERS = """
    steps:
      data: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}
      detect: {op: detect_outlier_hbos, in: {exa: data.exa}}
      keep: {op: store_model, in: {mod: detect.mod}, path: m.oddmodel}
      file: {op: write, in: {exa: detect.exa}, path: new/scores.csv}
      parts: {op: write, in: {exa: detect.exa}, path: parts/}
      report: {op: write_report, in: {exa: detect.exa}, path: report.html}
      inner:
        op: subprocess
        in: {exa: detect.exa}
        body:
          inputs: {exa: exa}
          steps: {save: {op: write, in: {exa: inputs.exa}, path: inner.csv}}
      again: {op: read, path: readings.csv}
      streamed: {op: write, in: {exa: again.exa}, path: copy.parquet}
      today: {op: read, path: today.csv}
      scored: {op: apply_model, in: {exa: today.exa, mod: detect.mod}}
      alerts: {op: write, in: {exa: scored.exa}, path: alerts.jsonl}
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def spoil_today(readings):
    """With a fault that checking cannot see, and that the last step to run meets."""
    readings.reverse().write_csv("readings.csv")
    Path("today.csv").write_text(readings.write_csv() + "1,north,inf,2,0\n")


@pytest.mark.parametrize("ran_before", [True, False])
def test_a_late_failure_changes_no_kind_of_output(process, readings, cli, workdir, ran_before):
    file = process(WRITERS)
    readings.write_csv("today.csv")
    if ran_before:
        assert len(json.loads(cli("run", file, "--json").out)["written"]) == 7
    spoil_today(readings)
    before = contents(workdir)
    done = cli("run", file, "--json")
    assert (done.code, json.loads(done.out)["written"]) == (1, [])
    assert 'step "alerts"' in done.err
    assert contents(workdir) == before


def test_a_file_that_cannot_be_moved_into_place_takes_the_others_back(
    process, readings, workdir, monkeypatch
):
    file = process(WRITERS)
    readings.write_csv("today.csv")
    oddflow.run(file)
    Path("inner.csv").unlink()
    readings.reverse().write_csv("readings.csv")
    before, move = contents(workdir), Path.replace

    def held_open(partial, target):
        if target.name == "alerts.jsonl":
            raise PermissionError(13, "It is open in another program")
        return move(partial, target)

    monkeypatch.setattr(Path, "replace", held_open)
    with pytest.raises(oddflow.OddflowError, match=r"alerts.jsonl.*Nothing was written"):
        oddflow.run(file)
    assert contents(workdir) == before


def test_a_plugins_file_waits_for_the_run_and_is_written_at_once_outside_one(workdir):
    def write(name):
        with replacing(workdir / name) as partial:
            partial.write_text("new")
        return (workdir / name).exists()

    with committing():
        assert not write("in_a_run.txt")
    assert write("alone.txt")
    assert sorted(os.listdir()) == ["alone.txt", "in_a_run.txt"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_stop_during_the_commit_comes_too_late_and_the_run_says_done(process, readings):
    file = process("""
        steps:
          data: {op: read, path: readings.csv}
          a: {op: write, in: {exa: data.exa}, path: a.csv}
          b: {op: write, in: {exa: data.exa}, path: b.csv}
    """)
    script = (
        "import os, time, pathlib; from oddflow.cli import main; move = pathlib.Path.replace;"
        "pathlib.Path.replace = lambda *paths: (move(*paths), time.sleep(0.1),"
        f" os.kill(os.getpid(), {signal.SIGTERM}), time.sleep(0.1)); main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "run", file]).returncode == 0
    assert sorted(os.listdir()) == ["a.csv", "b.csv", "p.yaml", "readings.csv"]
