"""For Each Group with the Gaussian Detector, on synthetic machines of 100 rows each."""

import pickle
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import norm

import oddflow
from benchmarks import scripts
from benchmarks.data import Options, frame_of
from benchmarks.timing import (
    ODDFLOW,
    Cells,
    Check,
    Job,
    agreement,
    compare,
    launch,
    timed_command,
    timed_each,
)

ROWS, COLUMNS = 100, 4
PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: SOURCE}
  each:
    op: for_each_group
    in: {exa: read.exa}
    column: machine
    body:
      inputs: {exa: exa}
      steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
      outputs: {mod: detect.mod}
"""
WRITE = "  save: {op: write, in: {exa: each.exa}, path: ours.csv}"
STORE = "  save: {op: store_model, in: {mod: each.mod}, path: groups.oddmodel}"


def jobs(options: Options) -> Iterator[Job]:
    groups = options.rows(5000 * ROWS) // ROWS
    yield f"run, For Each Group, {groups:,} groups of {ROWS} x {COLUMNS}", partial(training, groups)
    yield f"apply, one row, a model of {groups:,} groups", partial(applying, groups)
    yield f"Scorer, one row, a model of {groups:,} groups", partial(serving, groups)


@cache
def csv(groups: int) -> str:
    rng, machine = np.random.default_rng(0), np.tile(np.arange(groups), ROWS)
    rows = rng.normal(rng.normal(0, 5, (groups, COLUMNS))[machine])
    frame = frame_of(rows).with_columns(machine="m" + pl.Series(machine).cast(pl.String))
    frame.write_csv(name := f"groups-{groups}.csv", float_precision=6)
    return name


def running(groups: int, last_step: str) -> list[str]:
    Path(f"groups-{groups}.yaml").write_text(PROCESS.replace("SOURCE", csv(groups)) + last_step)
    return [*ODDFLOW, "run", f"groups-{groups}.yaml"]


def script(name: str, source: str) -> list[str]:
    return [sys.executable, "-m", "benchmarks.scripts", name, source, "peer.csv"]


def written_alike() -> Check:
    return agreement(pl.read_csv("ours.csv")["score"], pl.read_csv("peer.csv")["score"], "SciPy")


def training(groups: int) -> Cells:
    sizes = (groups, 2)  # the second is to warm up with
    loops = {
        "pandas + SciPy on frames": "by_group_in_frames",
        "pandas + SciPy on arrays": "by_group",
    }
    peers = {n: timed_command(*(script(loop, csv(s)) for s in sizes)) for n, loop in loops.items()}
    return compare(timed_command(*(running(s, WRITE) for s in sizes)), peers, written_alike())


@cache
def stored(groups: int) -> pl.DataFrame:
    """Stores a model for each side, and gives a row to score."""
    launch(*running(groups, STORE))
    frame = pl.read_csv(csv(groups))
    parts = frame.partition_by("machine", as_dict=True, include_key=False)
    curves = {name: (p.to_numpy().mean(0), p.to_numpy().std(0)) for (name,), p in parts.items()}
    scripts.CURVES.write_bytes(pickle.dumps(curves))
    return frame.tail(1)


def applying(groups: int) -> Cells:
    stored(groups).write_csv("row.csv")
    ours = timed_command([*ODDFLOW, "apply", "groups.oddmodel", "row.csv", "-o", "ours.csv"])
    peer = timed_command(script("by_stored_group", "row.csv"))
    return compare(ours, {"pandas + SciPy": peer}, written_alike())


def serving(groups: int) -> Cells:
    row = stored(groups).row(0, named=True)
    *values, machine = row.values()
    scorer, curves = oddflow.Scorer("groups.oddmodel"), pickle.loads(scripts.CURVES.read_bytes())
    ours = timed_each(lambda: scorer(row)["score"])
    peer = timed_each(lambda: -norm.logpdf(values, *curves[machine]).sum())
    return compare(ours, {"SciPy": peer}, agreement([ours.result], [peer.result], "SciPy"))
