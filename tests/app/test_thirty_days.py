"""A month of a daily job on real data: New York's taxi passengers by the half hour, from the
Numenta Anomaly Benchmark. The faults are planted, in weeks where its publishers marked none."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from oddflow import Table, operator
from tests.reference import ROOT, needs_reference

FIRST_DAY = date(2014, 9, 15)
DEAD, SHIFTED, CUT, KILLED_EARLY, KILLED_LATE = 4, (11, 12), 17, 22, 26
RECOVERY = {13, 14}
"""The fall back is a change too, and a model that looks back takes a while to trust it."""
JOB = """
    steps:
      model: {op: load_model, path: m.oddmodel}
      today: {op: read, path: today.csv}
      scored: {op: apply_model, in: {exa: today.exa, mod: model.mod}, state: s.oddstate}
      file: {op: write, in: {exa: scored.exa}, path: scored.csv}
      table: {op: write_database, in: {exa: scored.exa}, path: all.db, table: scores, if_exists: append}"""
KILLS = {
    KILLED_EARLY: "import os; os.fsync = die",
    KILLED_LATE: "from oddflow.operators.data.databases.sqlite import Sqlite; Sqlite.apply = die",
}
"""While the files are written; and after they have changed, but before the database has."""


def run_until_killed(file, how):
    die = f"import os; die = lambda _: os.kill(os.getpid(), {signal.SIGKILL})"
    script = f"{die}; {how}; from oddflow.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, "run", file]).returncode


def with_a_rolling_mean(table):
    change = {"change": "value - rolling_mean(value, 4)"}
    prepared = operator("generate_attributes", attributes=change)(exa=table).exa
    return operator("detect_outlier_auto")(exa=prepared)


def as_a_series(table):
    return operator("detect_outlier_time_series")(exa=table)


@needs_reference
@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
@pytest.mark.parametrize("detect", [with_a_rolling_mean, as_a_series])
def test_each_day_exits_as_it_should_and_no_row_comes_twice(process, cli, detect):
    taxis = pl.read_parquet(ROOT / "data/series/nab/nyc_taxi.parquet").drop("label")
    summer = taxis.filter(pl.col("time") < FIRST_DAY)
    scored = detect(Table(summer, {"time": "time"}))
    flag = operator("generate_outlier_flag", method="automatic")
    model = flag(exa=scored.exa, mod=scored.mod).mod
    operator("store_model", path="m.oddmodel")(mod=model)
    file, days, reports = process(JOB), [], []

    for number in range(30):
        rows = taxis.filter(pl.col("time").dt.date() == FIRST_DAY + timedelta(number))
        if number == DEAD:
            rows = rows.with_columns(pl.col("value") + None)
        if number in SHIFTED:
            rows = rows.with_columns(pl.col("value") + 40_000)
        text = rows.write_csv()
        if number == CUT:
            Path("today.csv").write_text(text[: text.index("\n", len(text) // 2) + 8])
            assert cli("run", file, "--fail-on-outliers").code == 2  # the check finds it
        Path("today.csv").write_text(text)
        if number in KILLS:
            assert run_until_killed(file, KILLS[number]) == -signal.SIGKILL
        days.append(rows)
        reports.append(json.loads(cli("run", file, "--fail-on-outliers", "--json").out))

    alarms = {number for number, report in enumerate(reports) if report["exit_code"]}
    assert alarms - RECOVERY == {DEAD, *SHIFTED}
    assert {report["exit_code"] for report in reports} <= {0, 3, 4}
    assert reports[DEAD]["drift"][0]["kind"] == "blanks"
    with closing(sqlite3.connect("all.db")) as database:
        times, scores = zip(*database.execute("select time, score from scores"), strict=True)
    assert len(times) == len(set(times)) == 30 * 48
    at_once = operator("apply_model")(exa=pl.concat(days), mod=model).exa["score"]
    assert list(scores) == pytest.approx(at_once.to_list(), rel=1e-9)
