"""`oddflow apply` on a folder of synthetic parts with a model that scales and runs CBLOF, beside a
Polars + PyOD script that takes a part at a time. Every score is checked, in order, against the
same model applied in memory. Memory should be the same at both sizes.
"""

import os
import pickle
import shutil
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import scripts
from benchmarks.cblof import fit
from benchmarks.data import Options, frame_of, mixture
from benchmarks.job import script
from benchmarks.timing import ODDFLOW, Cells, Job, agreement, compare, timed_command
from oddflow import operator

PART_ROWS = 250_000
LEAST_PARTS = 8  # so that a small table, too, warms up every worker
TRAINING_ROWS = 20_000


def jobs(options: Options) -> Iterator[Job]:
    for form, full in [("parquet", 5_000_000), ("parquet", 20_000_000), ("csv", 3_000_000)]:
        yield f"{form}, {options.rows(full):,} x 16", partial(measure, options.rows(full), form)


@cache
def parts(count: int, form: str) -> str:
    (folder := Path(f"{form}-{count}")).mkdir()
    size = min(PART_ROWS, -(-count // LEAST_PARTS))
    for number, start in enumerate(range(0, count, size)):
        frame = frame_of(mixture(min(size, count - start), seed=number + 1)[0])
        getattr(frame, f"write_{form}")(folder / f"{number:04}.{form}")
    return folder.name


@cache
def model(detector: str) -> Any:
    """Also stored, under the detector's name."""
    scaled = operator("normalize")(exa=frame_of(mixture(TRAINING_ROWS)[0])).exa
    found = fit("cblof", 8, scaled) if detector == "cblof" else operator(detector)(exa=scaled)
    return operator("store_model", path=f"{detector}.oddmodel")(mod=found.mod).mod


def applying(detector: str, count: int, form: str, target: str = "") -> list[str]:
    model(detector)
    source = parts(count, form)
    return [*ODDFLOW, "apply", f"{detector}.oddmodel", source, "-o", target or f"ours.{form}"]


def written_scores(form: str) -> Any:
    """Removes the output, so that no later check can pass on it."""
    scores = getattr(pl, f"read_{form}")(f"ours.{form}", columns=["score"])["score"]
    Path(f"ours.{form}").unlink()
    return scores


def measure(count: int, form: str) -> Cells:
    commands = [script("in_chunks", parts(size, form), "peer") for size in (count, 1000)]
    scripts.MODEL.write_bytes(pickle.dumps(scripts.fitted(mixture(TRAINING_ROWS)[0])))
    os.sync()  # so that neither side waits for the disk to take what came before
    peer = timed_command(*commands)
    shutil.rmtree("peer")
    ours = timed_command(applying("cblof", count, form), applying("cblof", 1000, form))
    whole = getattr(pl, f"read_{form}")(f"{parts(count, form)}/*.{form}")
    expected = operator("apply_model")(exa=whole, mod=model("cblof")).exa["score"]
    right = agreement(written_scores(form), expected, "the run in memory", tolerance=0)
    return compare(ours, {"Polars + PyOD": peer}, right)
