"""On a real scheduler with worker processes, all on this machine."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddflow
from oddflow.engine import parallel
from oddflow.engine.checking.check import check
from oddflow.engine.process.document import load
from oddflow.engine.running.dask_cluster import connected
from oddflow.engine.running.events import Streamed
from oddflow.engine.running.runner import Runner

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

SCORING = """
    steps:
      old: {op: read, path: parts/0.parquet}
      few: {op: sample, in: {exa: old.exa}, rows: 200}
      detect: {op: detect_outlier_knn, in: {exa: few.exa}}
      new: {op: read, path: parts}
      scored: {op: apply_model, in: {exa: new.exa, mod: detect.mod}}
      save: {op: write, in: {exa: scored.exa}, path: scored.parquet}
"""
LOOPS = """
    steps:
      data: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}
      groups:
        op: for_each_group
        in: {exa: data.exa}
        column: site
        body:
          inputs: {exa: exa}
          steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
          outputs: {mod: detect.mod}
      loop:
        op: loop_parameters
        in: {exa: data.exa}
        grid: {detect.number_of_bins: [2, 5, 20]}
        body:
          inputs: {exa: exa}
          steps:
            detect: {op: detect_outlier_hbos, in: {exa: inputs.exa}}
            judge: {op: evaluate, in: {exa: detect.exa}}
          outputs: {per: judge.per}
    outputs: {grouped: groups.exa, trials: loop.results}
"""


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster:
        yield cluster


def test_loops_on_a_cluster_equal_the_local_run(cluster, process, readings, cli):
    file = process(LOOPS)
    assert cli("run", file, "--out", "here").code == 0
    assert cli("run", file, "--out", "there", "--dask", cluster.scheduler_address).code == 0
    for name in ("grouped.csv", "trials.csv"):
        assert Path("there", name).read_text() == Path("here", name).read_text()


def test_series_are_learned_and_carried_on_by_the_workers(cluster, process, cli):
    hour, host = np.divmod(np.arange(900), 3)
    load = np.sin(hour / 4) + host + np.random.default_rng(0).normal(0, 0.1, 900)
    rows = pl.DataFrame({"hour": hour, "host": host, "load": load})
    rows.head(600).write_parquet("old.parquet")
    rows.tail(300).write_parquet("new.parquet")
    file = process("""
        steps:
          old: {op: read, path: old.parquet, roles: {hour: time, host: group}}
          detect: {op: detect_outlier_time_series, in: {exa: old.exa}}
          new: {op: read, path: new.parquet}
          scored: {op: apply_model, in: {exa: new.exa, mod: detect.mod}}
        outputs: {learned: detect.exa, scored: scored.exa}
    """)
    assert cli("run", file, "--out", "here").code == 0
    with (
        distributed.Client(cluster, set_as_default=False) as client,
        distributed.get_task_stream(client) as tasks,
    ):
        assert cli("run", file, "--out", "there", "--dask", cluster.scheduler_address).code == 0
    assert len(tasks.data) >= 6
    for name in ("learned.csv", "scored.csv"):
        assert Path("there", name).read_text() == Path("here", name).read_text()


def test_a_body_finds_its_files_though_the_workers_stand_in_another_folder(
    cluster, process, readings, cli
):
    process("""
        steps:
          loop:
            op: loop_parameters
            grid: {detect.number_of_bins: [2, 5]}
            body:
              steps:
                data: {op: read, path: readings.csv, roles: {serial: id, failed: label}}
                detect: {op: detect_outlier_hbos, in: {exa: data.exa}}
                judge: {op: evaluate, in: {exa: detect.exa}}
              outputs: {per: judge.per}
        outputs: {trials: loop.results}
    """)
    done = cli("run", "p.yaml", "--dask", cluster.scheduler_address)
    assert done.code == 0, done.err


@pytest.mark.skipif(os.name == "nt", reason="signals a process group, as a terminal does")
def test_ctrl_c_as_a_local_cluster_starts_leaves_no_traceback_file_or_worker(
    process, readings, workdir
):
    (workdir / "scratch").mkdir()
    command = psutil.Popen(
        [sys.executable, "-m", "oddflow", "run", process(LOOPS), "--dask", "local"],
        env=os.environ | {"TMPDIR": str(workdir / "scratch")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(command.children()) < 2 and command.poll() is None:
        time.sleep(0.05)
    os.killpg(command.pid, signal.SIGINT)
    _, messages = command.communicate(timeout=120)  # which a surviving worker would hold open
    assert (command.returncode, "Traceback" in messages) == (130, False), messages
    assert not list((workdir / "scratch").iterdir())


def test_cancelling_stops_the_work_on_the_workers(cluster, workdir):
    def endless(flag):
        try:
            flag.write_text("running")
            for _ in range(600):
                parallel.checkpoint()
                time.sleep(0.1)
        except Exception:
            flag.write_text("stopped")
            raise

    def interrupt_once_running():
        if flag.exists():
            raise KeyboardInterrupt

    flag = workdir / "flag"
    with (
        connected(cluster.scheduler_address) as remote,
        parallel.working(interrupt_once_running),
        pytest.raises(KeyboardInterrupt),
    ):
        list(remote.map(endless, [flag]))
    for _ in range(200):
        if flag.read_text() == "stopped":
            return
        time.sleep(0.1)
    pytest.fail("the worker went on")


@pytest.fixture
def days(workdir):
    """Stores a model, and gives three days for it: the last has a shift, gaps and a wild value."""
    rng = np.random.default_rng(0)
    old, *new = (
        pl.DataFrame({"a": rng.normal(size=900), "b": rng.normal(size=900), "note": "=x"})
        for _ in range(4)
    )
    model = oddflow.operator("gaussian_detector")(exa=old.drop("note")).mod
    oddflow.operator("store_model", path="m.oddmodel")(mod=model)
    (workdir / "days").mkdir()
    odd = (new[2]["a"] + 3).scatter([4, 5], None).scatter(7, 1e6)
    return [new[0], new[1].with_columns(new[1]["a"].scatter(0, None)), new[2].with_columns(odd)]


def both_ways(cli, cluster, output, *options):
    """What was printed and written without the cluster, and with it."""
    for dask in ((), ("--dask", cluster.scheduler_address)):
        done = cli("apply", "m.oddmodel", "days", "-o", output, *options, *dask)
        yield done, oddflow.operator("read", path=output)().exa.frame
        shutil.rmtree(output) if Path(output).is_dir() else Path(output).unlink()
        assert sorted(path.name for path in Path().iterdir()) == ["days", "m.oddmodel"]


@pytest.mark.parametrize(
    ("form", "output", "options"),
    [
        ("parquet", "scored/", ()),
        ("csv", "scored.csv", ("--reasons",)),
        ("parquet", "scored.csv.gz", ("--only-outliers",)),
    ],
)
def test_workers_read_and_write_their_own_parts(cluster, cli, days, form, output, options):
    for number, day in enumerate(days):
        getattr(day, f"write_{form}")(f"days/{number}.{form}")
    (here, expected), (there, found) = both_ways(cli, cluster, output, *options)
    assert_frame_equal(found, expected, check_exact=True)
    assert there.out == here.out and " 1808 " in there.out  # the row of the wild value
    assert "pass through this machine" not in there.err
    for finding in ("3 rows with a missing", "like nothing in training", 'column "a"'):
        assert finding in there.err


@pytest.mark.parametrize(
    ("output", "last", "says"),
    [
        ("scored.parquet", pl.col("b"), "only text files and folders"),
        ("scored/", pl.col("b").alias("more"), "the parts differ"),
    ],
)
def test_rows_travel_when_workers_cannot_work_alone(cluster, cli, days, output, last, says):
    for number, day in enumerate([*days[:2], days[2].with_columns(last)]):
        day.write_parquet(f"days/{number}.parquet")
    (_, expected), (there, found) = both_ways(cli, cluster, output)
    assert_frame_equal(found, expected, check_exact=True)
    assert says in there.err


@pytest.mark.parametrize("output", ["scored/", "scored.csv"])
def test_a_part_that_fails_on_a_worker_leaves_no_output(cluster, cli, days, output):
    for number, day in enumerate(days):
        text = day["a"].cast(pl.String)
        day.with_columns(text.scatter(800, "oops") if number == 2 else text).write_parquet(
            f"days/{number}.parquet"
        )
    done = cli("apply", "m.oddmodel", "days", "-o", output, "--dask", cluster.scheduler_address)
    assert done.code and '"2.parquet", column "a"' in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["days", "m.oddmodel"]


@pytest.mark.parametrize("output", ["scored.parquet", "scored/"])
def test_killing_a_worker_mid_job_loses_and_repeats_no_row(cluster, process, workdir, output):
    (workdir / "parts").mkdir()
    for number in range(8):
        values = np.random.default_rng(number).normal(size=(140_000, 3))
        pl.DataFrame(values, schema=["a", "b", "c"]).write_parquet(f"parts/{number}.parquet")
    file = process(SCORING.replace("scored.parquet", output))
    oddflow.run(file)
    read = oddflow.operator("read", path=output)
    expected = read().exa.frame
    Path(output).rename("earlier")
    batches = []

    def kill_after_two(event):
        batches.extend([event] * isinstance(event, Streamed))
        if len(batches) == 2 and isinstance(event, Streamed):
            psutil.Process(next(iter(cluster.workers.values())).pid).kill()

    cluster.wait_for_workers(2)
    with connected(cluster.scheduler_address) as remote:
        Runner(kill_after_two, cluster=remote).run(check(load(file)))
    assert len(batches) > 6
    assert_frame_equal(read().exa.frame, expected, check_exact=True)
