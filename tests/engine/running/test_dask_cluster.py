"""On a real scheduler with worker processes, all on this machine."""

import os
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


def test_killing_a_worker_mid_job_loses_and_repeats_no_row(cluster, process, workdir):
    (workdir / "parts").mkdir()
    for number in range(8):
        values = np.random.default_rng(number).normal(size=(300_000, 3))
        pl.DataFrame(values, schema=["a", "b", "c"]).write_parquet(f"parts/{number}.parquet")
    file = process(SCORING)
    oddflow.run(file)
    expected = pl.read_parquet("scored.parquet")
    Path("scored.parquet").unlink()
    batches = []

    def kill_after_two(event):
        batches.extend([event] * isinstance(event, Streamed))
        if len(batches) == 2 and isinstance(event, Streamed):
            psutil.Process(next(iter(cluster.workers.values())).pid).kill()

    with connected(cluster.scheduler_address) as remote:
        Runner(kill_after_two, cluster=remote).run(check(load(file)))
    assert len(batches) > 6
    assert_frame_equal(pl.read_parquet("scored.parquet"), expected, check_exact=True)
