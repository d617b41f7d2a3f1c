"""Commands on a running Dask cluster on loopback, beside the same command alone, on synthetic
data. The workers share this machine's cores, which a run alone already uses, so this shows what
Dask costs and projects nothing about more machines. Memory is the command's, without the workers.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.data import Options, frame_of, mixture
from benchmarks.streaming import applying, written_scores
from benchmarks.timing import ODDFLOW, Cells, Check, Job, Skipped, timed_command

HEADINGS = ["Alone", "One worker", "Two workers", "Two against one", "Quality"]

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
    for detector, full in {"cblof": 3_000_000, "detect_outlier_lof": 1_000_000}.items():
        count = options.rows(full)
        yield f"apply {detector}, {count:,} x 16", partial(scoring, detector, count)
    count = options.rows(50_000)
    yield f"Loop Parameters, 8 trials of LoOP, {count:,} x 16", partial(looping, count)


def scoring(detector: str, count: int) -> Cells:
    return measure(applying(detector, count, "parquet"), partial(written_scores, "parquet"))


def looping(count: int) -> Cells:
    def trials() -> pl.DataFrame:
        found = pl.read_csv("trials.csv")
        Path("trials.csv").unlink()
        return found

    rows, odd = mixture(count)
    frame_of(rows).with_columns(odd=odd).write_parquet("labelled.parquet")
    Path("loop.yaml").write_text(LOOP)
    return measure([*ODDFLOW, "run", "loop.yaml"], trials)


def measure(command: list[str], output: Callable[[], Any]) -> Cells:
    if not find_spec("distributed"):
        raise Skipped("Dask is not installed")
    from distributed import LocalCluster

    alone, expected = timed_command(command), output()
    spread, same = [], True
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster:
            spread.append(timed_command([*command, "--dask", cluster.scheduler_address]))
        same &= output().equals(expected)
    gain = f"{spread[0].seconds / spread[1].seconds:.2f}x"
    return [*map(str, [alone, *spread]), gain, str(Check(same, "equal to the run alone"))]
