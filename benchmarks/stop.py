"""From Stop to the end of the run, for the slowest operators on synthetic data. Each is stopped
at several moments after it starts, and the longest wait counts.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import polars as pl

from benchmarks.data import Options, frame_of, mixture
from benchmarks.timing import Cells, Job, Skipped, duration
from oddflow import Table
from oddflow.engine.checking.check import check
from oddflow.engine.errors import Cancelled
from oddflow.engine.ports import spec_of
from oddflow.engine.process.document import load
from oddflow.engine.running.events import Event, Started
from oddflow.engine.running.runner import Runner

HEADINGS = ["Stopped after", "Longest wait"]
MOMENTS = (0.05, 0.3, 1, 2.5)

_CLUSTERED = "detect_outlier_clustering, algorithm: cmgos, covariance_estimation: mcd"
STEPS = [
    "k_means, k: 200",
    "x_means",
    "dbscan",
    _CLUSTERED,
    *(f"detect_outlier_{name}" for name in ("auto", "knn", "lof", "cof", "loci", "one_class_svm")),
    "detect_outlier_isolation_forest, number_of_trees: 1000",
    "detect_outlier_time_series",
    "transform_to_normal",
    *(f"write, path: rows.{form}" for form in ("xlsx", "csv.gz")),
    "write_database, path: rows.db, table: rows, if_exists: replace",
]


def jobs(options: Options) -> Iterator[Job]:
    for step in STEPS:
        count = options.rows(2500 if "loci" in step else 1_000_000)
        yield f"{step}; {count:,} x 16", partial(measure, step, count)


@cache
def rows(count: int) -> pl.DataFrame:
    return frame_of(mixture(count)[0])


def measure(step: str, count: int) -> Cells:
    lines = ["oddflow: 1", "inputs: {exa: exa}", "steps:"]
    wires = "exa: inputs.exa"
    if step == _CLUSTERED:
        lines.append("  clusters: {op: k_means, in: {exa: inputs.exa}}")
        wires += ", mod: clusters.clu"
    Path("stop.yaml").write_text("\n".join([*lines, f"  slow: {{op: {step}, in: {{{wires}}}}}"]))
    frame = rows(count)
    wait_after(3600, Table(frame.head(500)))  # loads the kernels
    waits = {}
    for moment in MOMENTS:
        if (wait := wait_after(moment, Table(frame))) is None:
            break
        waits[moment] = wait
    if not waits:
        raise Skipped("it ended before it could be stopped")
    longest = max(waits.values())
    return [f"{', '.join(map(str, waits))} s", duration(longest)]


def wait_after(moment: float, table: Table) -> float | None:
    """Counted from when Stop was due, as a step that holds the GIL delays the timer too."""
    stop, due = threading.Event(), []
    timer = threading.Timer(moment, stop.set)

    def listen(event: Event) -> None:
        if event == Started(("slow",)):
            due.append(time.perf_counter() + moment)
            timer.start()

    plan = check(load(Path("stop.yaml")), inputs={"exa": spec_of(table)})
    try:
        with suppress(Cancelled):
            Runner(listen, stop=stop).run(plan, inputs={"exa": table})
    finally:
        timer.cancel()
    wait = time.perf_counter() - due[0]
    return wait if wait > 0 else None
