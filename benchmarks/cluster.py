"""Commands on a running Dask cluster on loopback, on synthetic data: two workers beside one, each
with one thread. They share this machine's cores and disk with the scheduler and the command, so
this measures nothing about more machines. Memory and CPU time are the command's alone.
"""

import logging
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.data import Options, frame_of, mixture
from benchmarks.streaming import applying
from benchmarks.timing import ODDFLOW, Cells, Check, Job, Skipped, compare, timed_command

LOOP = """\
oddflow: 1
steps:
  read: {op: read, path: labelled.parquet, roles: {odd: label}}
  loop:
    op: loop_parameters
    in: {exa: read.exa}
    grid: {detect.k: [5, 10, 15, 20, 25, 30, 35, 40]}
    body:
      inputs: {exa: exa}
      steps:
        detect: {op: detect_outlier_loop, in: {exa: inputs.exa}}
        judge: {op: evaluate, in: {exa: detect.exa}}
      outputs: {per: judge.per}
  save: {op: write, in: {exa: loop.results}, path: trials.csv}
"""


def jobs(options: Options) -> Iterator[Job]:
    yield from scoring_jobs(options)
    count = options.rows(50_000)
    yield f"Dask, Loop Parameters, 8 trials of LoOP, {count:,} x 16", partial(looping, count)


def scoring_jobs(options: Options) -> Iterator[Job]:
    for detector, full in {"detect_outlier_lof": 2_000_000, "cblof": 20_000_000}.items():
        count = options.rows(full)
        yield f"Dask, apply {detector}, {count:,} x 16", partial(scoring, detector, count)


def scoring(detector: str, count: int) -> Cells:
    def scores() -> pl.DataFrame:
        found = pl.read_parquet("scored/*.parquet", columns=["score"])
        shutil.rmtree("scored")
        return found

    warm_up = applying(detector, 1000, "parquet", "warm/")
    return measure(applying(detector, count, "parquet", "scored/"), warm_up, scores)


def looping(count: int) -> Cells:
    def trials() -> pl.DataFrame:
        found = pl.read_csv("trials.csv")
        Path("trials.csv").unlink()
        return found

    rows, odd = mixture(count)
    frame_of(rows).with_columns(odd=odd).write_parquet("labelled.parquet")
    Path("loop.yaml").write_text(LOOP)
    command = [*ODDFLOW, "run", "loop.yaml"]
    return measure(command, command, trials)


def measure(command: list[str], warm_up: list[str], output: Callable[[], Any]) -> Cells:
    if not find_spec("distributed"):
        raise Skipped("Dask is not installed")
    from distributed import LocalCluster

    alone, expected = timed_command(command, warm_up), output()
    spread, same = [], True
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            env={"POLARS_MAX_THREADS": "1"},
        ) as cluster:
            dask = ["--dask", cluster.scheduler_address]
            spread.append(timed_command([*command, *dask], [*warm_up, *dask]))
        same &= output().equals(expected)
    one, two = spread
    right = Check(same, "equal to the run without Dask")
    *cells, _ = compare(two, {"one worker": one}, right)
    return [*cells, f"without Dask {alone}; the command's CPU time {two.cpu_seconds:.2f} s"]
