"""Every operator and file format, on a synthetic table with three attributes, an id and a label.
Growth is from 100k to 1M rows. Each job has its own process; its memory is the
peak above that of the smallest run, inputs included, and counts as at least 10 MB.
"""

import logging
import multiprocessing
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import oddflow
from benchmarks.data import Options, mixture
from benchmarks.timing import Cells, Job, Skipped, duration, median, once
from oddflow import Table, operator
from oddflow.engine.model import ClusterModel
from oddflow.engine.registry import operator_keys
from oddflow.operators.files.writers.writing import SUFFIXES
from tests.operators.samples import NEEDS_CATEGORIES, NEEDS_SCORES, PARAMETERS

HEADINGS = ["1k", "100k", "1M", "Memory, MB", "Time growth", "Memory growth"]
LEAST_MEGABYTES = 10

_BODY = "body: {inputs: {exa: exa}, steps: {d: {op: gaussian_detector, in: {exa: inputs.exa}}"
_JUDGED = _BODY + ", e: {op: evaluate, in: {exa: d.exa}}}, outputs: {per: e.per}}"
COMPOSITES = {
    "subprocess": _JUDGED,
    "loop_parameters": "grid: {d.multivariate: [false, true]}, " + _JUDGED,
    "for_each_group": "column: odd, " + _BODY + "}, outputs: {mod: d.mod}}",
    "cross_validation": _BODY + "}, outputs: {mod: d.mod}}",
    "run_process": "path: inner.yaml",
}
# A model that keeps its training rows, so that its file grows with them.
_STORED = "detect_outlier_knn"


def jobs(options: Options) -> Iterator[Job]:
    sizes = [1000, options.rows(100_000), options.rows(1_000_000)]
    for key in operator_keys():
        for name, parameters in variants(key).items():
            if key == "detect_outlier_loci":
                name = "on 1,000 distinct rows, as it refuses many"
            yield f"{key} {name}".strip(), partial(apart, key, parameters, sizes)


def variants(key: str) -> dict[str, dict[str, Any]]:
    if key in ("read", "write"):
        return {suffix: {"path": f"rows{suffix}"} for suffix in SUFFIXES}
    if key == "detect_outlier_clustering":
        estimations = ("reduction", "regularization", "mcd")
        return {name: {"algorithm": name} for name in ("cblof", "ldcof")} | {
            f"cmgos {name}": {"algorithm": "cmgos", "covariance_estimation": name}
            for name in estimations
        }
    return {"": PARAMETERS.get(key, {})}


def apart(key: str, parameters: dict[str, Any], sizes: list[int]) -> Cells:
    # A fork server is small, and a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        seconds, peaks = pool.submit(measure, key, parameters, sizes).result()
    medium, large = (max(peak - peaks[0], LEAST_MEGABYTES) for peak in peaks[1:])
    growths = [seconds[2] / seconds[1], large / medium]
    figures = [*map(duration, seconds), f"{medium:,.0f}, {large:,.0f}"]
    return [*figures, *(f"{g:.1f}x" for g in growths)]


def measure(key: str, parameters: dict[str, Any], sizes: list[int]) -> tuple[list[float], ...]:
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    seconds: list[float] = []
    peaks = []
    for count in sizes:
        call = prepared(key, parameters, count)
        if not seconds:
            call()
        try:
            seconds.append(median(partial(once, call), enough_seconds=0.2).seconds)
        except oddflow.OddflowError as refusal:
            raise Skipped(f"at {count:,} rows it says: {refusal}") from None
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return seconds, peaks


def prepared(key: str, parameters: dict[str, Any], count: int) -> Callable[[], Any]:
    """An operator that needs more than it is given here fails the sweep."""
    rows, odd = mixture(count, 3)
    if key == "detect_outlier_loci":
        rows = rows[[place % 1000 for place in range(count)]]
    frame = pl.DataFrame(rows, schema=["a", "b", "c"]).with_columns(
        serial=pl.int_range(count).cast(pl.String).str.zfill(8), odd=pl.Series(odd).cast(pl.Int64)
    )
    if key in NEEDS_CATEGORIES:
        frame = frame.with_columns(pl.col("c").round().cast(pl.String))

    def table() -> Table:
        return Table(frame, {"serial": "id", "odd": "label"})

    if key == "loop_files":
        operator("write", path="files/rows.parquet")(exa=table())
        body = "{steps: {r: {op: read, path: $file}}, outputs: {exa: r.exa}}"
        loop = f"{{op: loop_files, path: files, body: {body}}}"
        Path("outer.yaml").write_text(f"oddflow: 1\nsteps: {{s: {loop}}}")
        return partial(oddflow.run, "outer.yaml")
    if key in COMPOSITES:
        start = "oddflow: 1\ninputs: {exa: exa}\nsteps:\n  s: {in: {exa: inputs.exa}, op: "
        Path("inner.yaml").write_text(start + "gaussian_detector}\noutputs: {exa: s.exa}")
        Path("outer.yaml").write_text(f"{start}{key}, {COMPOSITES[key]}}}")
        return lambda: oddflow.run("outer.yaml", inputs={"exa": table()})
    if key in ("read", "read_database"):
        Path(parameters["path"]).unlink(missing_ok=True)
        operator(key.replace("read", "write"), **parameters)(exa=table())
    if key == "generate_data":
        parameters = {"rows": count}
    if key == "load_model":
        operator("store_model", **parameters)(mod=operator(_STORED)(exa=table()).mod)

    step, given = operator(key, **parameters), {}
    ports = {name: port.type for name, port in step.ports.inputs.items() if not port.optional}
    if key in NEEDS_SCORES:
        found = operator("gaussian_detector")(exa=table())
        given = {name: getattr(found, name) for name in ("exa", "mod") if name in step.ports.inputs}
    for name, kind in ports.items():
        if issubclass(kind, ClusterModel):
            given[name] = operator("k_means", k=8)(exa=table()).clu
        elif kind is not Table and name not in given:
            detector = _STORED if key == "store_model" else "gaussian_detector"
            given[name] = operator(detector)(exa=table()).mod
    return lambda: step(**{name: table() for name in ports if name not in given}, **given)
