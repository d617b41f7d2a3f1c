"""The whole job as a command, on synthetic data: read CSV, scale, k-Means with k=8, CBLOF, write
CSV. Ours must keep every value and find the planted outliers as well as the script does (ROC AUC,
less 0.01). Then start-up, and reading alone.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.data import Options, frame_of, mixture
from benchmarks.timing import (
    ODDFLOW,
    Cells,
    Check,
    Job,
    Skipped,
    Timing,
    compare,
    launch,
    timed,
    timed_command,
)
from oddflow import operator

PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: SOURCE}
  scaled: {op: normalize, in: {exa: read.exa}}
  clusters: {op: k_means, in: {exa: scaled.exa}, k: 8}
  detect: {op: detect_outlier_clustering, in: {exa: clusters.exa, mod: clusters.clu}}
  save: {op: write, in: {exa: detect.exa}, path: ours.csv}
"""
SMALL = 1000


def jobs(options: Options) -> Iterator[Job]:
    big = options.rows(1_000_000)
    yield f"run, {SMALL:,} x 16", partial(whole, SMALL, "pandas")
    yield f"first run, compiling, {SMALL:,} x 16", partial(whole, SMALL, "pandas", cold=True)
    yield f"run, {big:,} x 16, beside pandas", partial(whole, big, "pandas")
    yield f"run, {big:,} x 16, beside Polars", partial(whole, big, "Polars")
    yield "oddflow --help", starting
    yield f"read a clean CSV, {big:,} x 16", partial(reading, big)


@cache
def csv(count: int) -> str:
    """A million rows take 200 MB."""
    frame_of(mixture(count)[0]).write_csv(name := f"{count}.csv", float_precision=9)
    return name


def script(name: str, source: str, target: str) -> list[str]:
    if not find_spec("pyod"):
        raise Skipped("PyOD is not installed")
    return [sys.executable, "-m", "benchmarks.scripts", name, source, target]


def whole(count: int, library: str, cold: bool = False) -> Cells:
    name = f"with_{library.lower()}"
    peer = timed_command(script(name, csv(count), "peer.csv"), script(name, csv(SMALL), "peer.csv"))
    Path("job.yaml").write_text(PROCESS.replace("SOURCE", csv(count)))
    Path("ours.csv").unlink(missing_ok=True)
    command = [*ODDFLOW, "run", "job.yaml"]
    ours = first_run(command) if cold else timed_command(command)
    written, odd = pl.read_csv("ours.csv"), mixture(count)[1]
    mine, theirs = (
        roc_auc_score(odd, side["score"]) for side in (written, pl.read_csv("peer.csv"))
    )
    checks = [
        Check(mine >= theirs - 0.01, f"AUC {mine:.3f}, script {theirs:.3f}"),
        Check(written.drop("cluster", "score").equals(pl.read_csv(csv(count))), "values kept"),
    ]
    if cold:
        checks.append(Check("Compiling" in ours.result, "says it is compiling"))
    return compare(ours, {f"{library} + PyOD": peer}, *checks)


def first_run(command: list[str]) -> Timing:
    def without_kernels() -> Timing:
        with tempfile.TemporaryDirectory() as empty:
            return launch(str(shutil.which("env")), f"NUMBA_CACHE_DIR={empty}", *command)

    without_kernels()  # gives the compiler its bytecode, as installing does
    return without_kernels()


def starting() -> Cells:
    ours = timed_command([*ODDFLOW, "--help"])
    peer = timed_command([sys.executable, "-c", "import numpy"])
    listed = all(command in ours.result for command in ("run", "check", "apply"))
    return compare(ours, {"import numpy": peer}, Check(listed, "lists the commands"))


def reading(count: int) -> Cells:
    ours = timed(lambda: operator("read", path=csv(count))().exa.to_polars())
    peer = timed(lambda: pl.read_csv(csv(count)))
    same = Check(ours.result.equals(peer.result), "equal to Polars")
    return compare(ours, {"Polars": peer}, same)
