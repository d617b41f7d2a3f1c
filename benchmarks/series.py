"""The detector for time series, beside STUMPY: `python -m benchmarks.series FOLDER`.

FOLDER has a subfolder of Parquet files for each family of series. Each file has the columns `time`
and `label`, which is 1 for an anomaly. "Forward" trains on the first 30% and applies the model to
the rest. Each figure is the mean of the families' means. With `--speed`, it times synthetic series.
"""

import argparse
import logging
import os
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import oddflow
from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints

TRAINING_SHARE = 0.3
_THRESHOLDS = 250
_STUMPY_WINDOW = 100


def detect(rows: pl.DataFrame) -> tuple[oddflow.Table, oddflow.Scorer]:
    """The flagged rows, and a scorer for later ones."""
    roles = {"time": "time"} | ({"host": "group"} if "host" in rows.columns else {})
    found = oddflow.operator("detect_outlier_time_series")(exa=oddflow.Table(rows, roles))  # type: ignore[arg-type]
    flag = oddflow.operator("generate_outlier_flag", method="automatic")
    flagged = flag(exa=found.exa, mod=found.mod)
    return flagged.exa, oddflow.Scorer(flagged.mod)


def stumpy_scores(values: Floats, width: int) -> Floats:
    """The matrix profile, at the middle of each window, summed over the columns."""
    import stumpy

    profiles = sum(stumpy.stump(column, width)[:, 0].astype(float) for column in values)
    return np.pad(profiles, (width // 2, width - 1 - width // 2), "edge")


def period(values: Floats) -> int:
    """As the TSB-AD benchmark finds it."""
    spectrum = np.fft.rfft(values - values.mean(), 1 << (2 * len(values) - 1).bit_length())
    lags = np.fft.irfft(spectrum * spectrum.conj())[3 : min(400, len(values) - 1) + 1]
    peaks = np.flatnonzero((lags[1:-1] > lags[:-2]) & (lags[1:-1] > lags[2:])) + 1
    best = peaks[lags[peaks].argmax()] if len(peaks) else 0
    return int(best) + 3 if 3 <= best <= 300 else 125


def events(labels: Bools) -> tuple[Ints, Ints]:
    """The first and last row of each."""
    edges = np.diff(labels.astype(int), prepend=0, append=0)
    return np.flatnonzero(edges == 1), np.flatnonzero(edges == -1) - 1


def vus_pr(labels: Bools, scores: Floats, widest: int) -> float:
    """The volume under the range-based precision-recall surface (Paparrizos and others, 2022),
    with buffers of up to `widest` rows. A row without a score is the least odd."""
    rows, known = len(labels), np.isfinite(scores)
    scores = np.where(known, scores, scores[known].min())
    cuts = np.sort(-scores)[np.linspace(0, rows - 1, _THRESHOLDS).astype(int)]
    level = np.searchsorted(cuts, -scores)

    def reached(levels: Ints, weights: Floats | Bools | None = None) -> Floats:
        return np.cumsum(np.bincount(levels, weights, _THRESHOLDS), dtype=float)

    starts, ends = events(labels)
    flagged, hits = reached(level), reached(level, labels)
    first = np.array([level[a : b + 1].min() for a, b in zip(starts, ends, strict=True)])
    areas = []
    for width in range(widest + 1):
        half = width // 2
        steps = np.arange(1, half + 1)
        buffer = np.concatenate([ends[:, None] + steps, starts[:, None] - steps]).ravel()
        credit = np.tile(np.sqrt(1 - steps / max(width, 1)), 2 * len(starts))
        inside = (buffer >= 0) & (buffer < rows)
        credits = np.bincount(buffer[inside], credit[inside], rows).clip(max=1)
        near = reached(level, credits * ~labels)
        for edge in (starts - half, ends + half):
            first = np.minimum(first, level[edge.clip(0, rows - 1)])
        apart = np.flatnonzero(np.append(True, ends[:-1] + half < starts[1:] - half))
        caught = reached(np.minimum.reduceat(first, apart)) / len(apart)
        recall = np.minimum((hits + near) / (labels.sum() + near / 2), 1) * caught
        areas.append(np.diff(recall, prepend=0) @ ((hits + near) / flagged))
    return float(np.mean(areas))


def measures(table: pl.DataFrame, with_stumpy: bool) -> Iterator[tuple[str, float]]:
    rows, labels = table.drop("label"), table["label"].to_numpy() == 1
    numbers = rows.drop("time").cast(pl.Float64).fill_nan(None)
    values = numbers.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy().T
    if labels.any():
        widest = period(values[0])
        yield "VUS-PR, whole series", vus_pr(labels, detect(rows)[0]["score"].to_numpy(), widest)
        if with_stumpy:
            scores = stumpy_scores(values, max(widest, 4))
            yield "VUS-PR, whole series, STUMPY", vus_pr(labels, scores, widest)
    cut = int(TRAINING_SHARE * len(rows))
    if (labels := labels[cut:]).any():
        scored = detect(rows[:cut])[1](rows[cut:])
        flags = scored["outlier"].fill_null(False).to_numpy()
        yield "VUS-PR, forward", vus_pr(labels, scored["score"].to_numpy(), period(values[0, cut:]))
        caught = [flags[a : b + 1].any() for a, b in zip(*events(labels), strict=True)]
        yield "Events caught, forward", float(np.mean(caught))
        if not labels.all():
            yield "Normal rows flagged, forward", float(flags[~labels].mean())


def print_quality(folder: Path, with_stumpy: bool) -> None:
    found: dict[str, dict[str, list[float]]] = {}
    for file in sorted(folder.glob("*/*.parquet")):
        for name, value in measures(pl.read_parquet(file), with_stumpy):
            found.setdefault(name, {}).setdefault(file.parent.name, []).append(value)
    families = sorted({family for own in found.values() for family in own})
    print("| Measure | Mean |", " | ".join(families), "|")
    print("|---" * (len(families) + 2) + "|")
    for name, own in found.items():
        means = [np.mean(own.get(family, np.nan)) for family in families]
        form = ".3f" if name.startswith("VUS") else ".1%" if name.startswith("Events") else ".2%"
        print(f"| {name} |", " | ".join(format(m, form) for m in (np.nanmean(means), *means)), "|")


def synthetic(rows: int, hosts: int = 1) -> pl.DataFrame:
    """A daily wave with noise, read every five minutes."""
    steps, host = np.divmod(np.arange(rows), hosts)
    values = np.sin(2 * np.pi * steps / 288) + np.random.default_rng(0).normal(0, 0.1, rows)
    times = pl.Series(steps * 300_000_000).cast(pl.Datetime)
    return pl.DataFrame({"time": times, "value": values, **({"host": host} if hosts > 1 else {})})


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def print_speed(scale: float, with_stumpy: bool) -> None:
    rows = synthetic(20_000)
    table, detector = oddflow.Table(rows, {"time": "time"}), "detect_outlier_time_series"
    detect(rows)[1](rows)
    with parallel.at_most(1):
        ours = seconds(lambda: oddflow.operator(detector)(exa=table), 21)
    print(f"20,000 rows, one thread: {ours * 1000:.1f} ms.")
    if with_stumpy:
        values = rows["value"].to_numpy()[None].copy()
        stumpy_scores(values[:, :1000], _STUMPY_WINDOW)
        theirs = seconds(lambda: stumpy_scores(values, _STUMPY_WINDOW), 3)
        print(f"STUMPY: {theirs * 1000:.0f} ms, or {theirs / ours:.1f} times as long.")
    print("\n| Rows | Series | Train and flag | Apply to 10% more | Peak memory so far |")
    print("|---" * 5 + "|")
    for count, hosts in ((10**6, 1), (10**6, 1000), (10**7, 1), (10**7, 10_000)):
        print(_scaling_row(int(count * scale), max(int(hosts * scale), 1)), flush=True)


def _scaling_row(count: int, hosts: int) -> str:
    rows, scorers = synthetic(count + count // 10, hosts), []
    training = seconds(lambda: scorers.append(detect(rows[:count])[1]))
    applying = seconds(lambda: scorers[0](rows[count:]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"| {count:,} | {hosts:,} | {training:.1f} s | {applying:.1f} s | {peak:.1f} GB |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.series", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows of --speed")
    parser.add_argument("--no-stumpy", action="store_true", help="its scores take some minutes")
    given = parser.parse_args()
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    if given.speed:
        os.environ["NUMBA_NUM_THREADS"] = "1"  # STUMPY's
        print_speed(given.scale, not given.no_stumpy)
    elif given.folder:
        print_quality(given.folder, not given.no_stumpy)
    else:
        parser.error("give a FOLDER or --speed.")


if __name__ == "__main__":
    main()
