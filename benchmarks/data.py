"""The tables that are timed: synthetic mixtures, and real sets from ADBench (Han et al. 2022)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Cells, Job, Skipped
from oddflow.engine.points import Bools, Floats

SHAPES = ["3 columns", "100 columns", "duplicates", "sorted"]

_REAL = {"cover": (286_048, 10), "http": (567_498, 3), "shuttle": (49_097, 9), "mnist": (7603, 100)}
_SYNTHETIC = {
    "synthetic": (1_000_000, 16),
    "3 columns": (1_000_000, 3),
    "100 columns": (100_000, 100),
    "duplicates": (250_000, 16),
    "sorted": (250_000, 16),
}
_CLUSTER_SHARES = np.array([30, 22, 16, 12, 9, 6, 3, 2]) / 100


@dataclass(frozen=True)
class Options:
    scale: float
    data: Path
    only: str

    def wants(self, name: str) -> bool:
        return bool(re.search(self.only, name, re.IGNORECASE))

    def rows(self, full: int) -> int:
        return max(round(full * self.scale), min(full, 1000))

    def job(
        self, what: str, name: str, measure: Callable[[Floats], Cells], most: int = 1_000_000
    ) -> Job:
        """`measure` on up to `most` rows of a named set, which is loaded only if the job runs."""
        count, columns = (_REAL | _SYNTHETIC)[name]
        count = self.rows(min(count, most))
        load = partial(self._real if name in _REAL else _synthetic, name, count)
        label = name if name in _REAL or name == "synthetic" else f"synthetic ({name})"
        return f"{what}: {label}, {count:,} x {columns}", lambda: measure(_standardised(load()))

    def _real(self, name: str, count: int) -> Floats:
        if not (files := list(self.data.glob(f"*_{name}.npz"))):
            raise Skipped(f"{name} is not in the folder given by --data")
        with np.load(files[0]) as stored:
            rows: Floats = stored["X"].astype(np.float64)
        return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]


def mixture(count: int, columns: int = 16, seed: int = 0) -> tuple[Floats, Bools]:
    """Eight Gaussian clusters of uneven size and spread, the same for every seed, and which rows
    are among the 1% of scattered outliers."""
    fixed, rng = np.random.default_rng(columns), np.random.default_rng(seed)
    centres, spreads = fixed.normal(0, 3, (8, columns)), fixed.uniform(0.5, 1.5, (8, columns))
    cluster = rng.choice(8, count, p=_CLUSTER_SHARES)
    rows = centres[cluster] + spreads[cluster] * rng.standard_normal((count, columns))
    odd = rng.random(count) < 0.01
    rows[odd] = rng.uniform(-12, 12, (odd.sum(), columns))
    return rows, odd


def frame_of(rows: Floats) -> pl.DataFrame:
    """With a buffer for each column, as if read from a file."""
    return pl.DataFrame({f"x{place}": column.copy() for place, column in enumerate(rows.T)})


def _synthetic(name: str, count: int) -> Floats:
    rows, _ = mixture(count, _SYNTHETIC[name][1])
    if name == "duplicates":
        return rows[np.random.default_rng(0).integers(max(count // 50, 500), size=count)]
    return rows[np.argsort(rows[:, 0])] if name == "sorted" else rows


def _standardised(rows: Floats) -> Floats:
    spread = rows.std(axis=0)
    return np.ascontiguousarray((rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1))
