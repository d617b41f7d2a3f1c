"""The paths around the kernels, each beside what a user would write in its place, on synthetic
data. PostgreSQL's rows need a server: `bash .ci/postgres python -m benchmarks paths`.
"""

import sys
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import polars as pl
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import oddflow
from benchmarks import cluster, databases, groups, job, scripts, streaming
from benchmarks.data import Options, frame_of, mixture
from benchmarks.timing import (
    ODDFLOW,
    Cells,
    Check,
    Job,
    Skipped,
    agreement,
    compare,
    timed,
    timed_command,
    timed_each,
)
from oddflow import operator
from oddflow.engine.points import Bools

MIN_POINTS = 5


def jobs(options: Options) -> Iterator[Job]:
    rows = options.rows
    yield "Scorer, one row of 16, Normalize and CBLOF", one_row
    yield "Scorer, one row of 16, the automatic detector", one_row_automatic
    yield from groups.jobs(options)
    yield f"detect -o, {rows(1_000_000):,} mixed rows", partial(detecting, rows(1_000_000))
    for count in (job.SMALL, rows(1_000_000)):
        yield f"run, the CBLOF job, {count:,} x 16", partial(job.whole, count, "pandas")
    count = rows(20_000_000)
    yield f"apply, streaming, {count:,} x 16", partial(streaming.measure, count, "parquet")
    for epsilon in (0.3, 0.6):
        name = f"DBSCAN, {rows(100_000):,} x 3, epsilon {epsilon}"
        yield name, partial(clustering, rows(100_000), epsilon)
    count = rows(5000)
    yield f"explain 20 rows of an SVM on {count:,} x 100", partial(explaining, count)
    yield from databases.jobs(options)
    yield from cluster.scoring_jobs(options)


def one_row() -> Cells:
    if not find_spec("pyod"):
        raise Skipped("PyOD is not installed")
    rows = mixture(streaming.TRAINING_ROWS)[0]
    scorer, frame = oddflow.Scorer(streaming.model("cblof")), frame_of(rows[:1])
    (scaler, detector), row = scripts.fitted(rows), frame.row(0, named=True)
    ours = timed_each(lambda: scorer(row)["score"])
    peer = timed_each(lambda: detector.decision_function(scaler.transform(rows[:1])))
    right = agreement([ours.result], scorer(frame)["score"], "the row in a frame", tolerance=0)
    return compare(ours, {"StandardScaler + PyOD": peer}, right)


def one_row_automatic() -> Cells:
    rows = mixture(5000)[0]
    scorer = oddflow.Scorer(operator("detect_outlier_auto")(exa=frame_of(rows)).mod)
    forest, row = IsolationForest(random_state=0).fit(rows), frame_of(rows).row(0, named=True)
    ours = timed_each(lambda: scorer(row)["score"], calls=10)
    peer = timed_each(lambda: forest.score_samples(rows[:1]), calls=10)
    right = agreement([ours.result], scorer(frame_of(rows))["score"][:1], "the row in a frame")
    return compare(ours, {"Isolation Forest": peer}, right)


@cache
def orders(count: int) -> tuple[str, Bools]:
    """An id, six numbers and three categories, and which rows were planted."""
    (rows, odd), rng = mixture(count, 6), np.random.default_rng(1)
    kinds = {"country": 12, "channel": 3, "product": 200}
    categories = (
        pl.Series(name, [f"{name} {n}" for n in range(most)]).gather(rng.integers(most, size=count))
        for name, most in kinds.items()
    )
    frame = frame_of(rows).with_columns(*categories).with_row_index("order_id", 1)
    frame.write_csv(name := f"orders-{count}.csv", float_precision=3)
    return name, odd


def detecting(count: int) -> Cells:
    (source, odd), small = orders(count), orders(min(count, 30_000))[0]
    ours = timed_command(*([*ODDFLOW, "detect", f, "-o", "ours.csv"] for f in (source, small)))
    script = [sys.executable, "-m", "benchmarks.scripts", "with_forest"]
    peer = timed_command(*([*script, file, "peer.csv"] for file in (source, small)))
    mine, theirs = (roc_auc_score(odd, pl.read_csv(f)["score"]) for f in ("ours.csv", "peer.csv"))
    right = Check(mine >= theirs - 0.01, f"AUC {mine:.3f}, script {theirs:.3f}")
    return compare(ours, {"pandas + Isolation Forest": peer}, right)


def clustering(count: int, epsilon: float) -> Cells:
    """A border row may join either of two clusters, so only the core rows' are compared."""
    rows = mixture(count, 3)[0]
    frame, step = frame_of(rows), operator("dbscan", epsilon=epsilon, min_points=MIN_POINTS)
    ours = timed(lambda: step(exa=frame).exa["cluster"])
    peer = timed(lambda: DBSCAN(epsilon, min_samples=MIN_POINTS, n_jobs=-1).fit(rows))
    labels, cores = peer.result.labels_, peer.result.core_sample_indices_
    same = adjusted_rand_score(labels[cores], ours.result.gather(cores)) == 1
    same &= np.array_equal(ours.result == "noise", labels == -1)
    return compare(ours, {"scikit-learn": peer}, Check(same, "the same cores and noise"))


def explaining(count: int) -> Cells:
    frame = frame_of(mixture(count, 100)[0])
    fit = timed(lambda: operator("detect_outlier_one_class_svm")(exa=frame))
    step = operator("explain_outliers", top=20)
    ours = timed(lambda: step(exa=fit.result.exa, mod=fit.result.mod).exa)
    explained = ours.result["row"].n_unique()
    return compare(ours, {"our own fit": fit}, Check(explained == 20, f"{explained} rows"))
