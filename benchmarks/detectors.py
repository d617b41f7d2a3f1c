"""Gaussian, HBOS and Isolation Forest: fit, and score the same rows. HBOS has PyOD's ten bins;
PyOD smooths their heights, so our scores are checked against the plain formula. Our forest must
follow a forest of 1,000 trees as closely as scikit-learn's 100 trees do, less 0.03 for chance.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn.ensemble import IsolationForest

from benchmarks.data import SHAPES, Options, frame_of
from benchmarks.timing import Cells, Check, Job, Timing, agreement, compare, ran, time_peers, timed
from oddflow import operator
from oddflow.engine.points import Floats

BINS = 10


def jobs(options: Options) -> Iterator[Job]:
    # A Gaussian does the same work whatever the values are, so only the shape varies for it.
    for what, measure, shapes in [
        ("gaussian per-feature", partial(gaussian, False), SHAPES[:2]),
        ("gaussian multivariate", partial(gaussian, True), SHAPES[:2]),
        ("hbos", hbos, SHAPES),
    ]:
        for name in ["synthetic", "cover", "shuttle", *shapes]:
            yield options.job(what, name, measure)
    for name in ["synthetic", "cover", "shuttle", *SHAPES]:
        yield options.job("isolation forest", name, forest, 100_000 if name in SHAPES else 10**6)


def scored(key: str, rows: Floats, **parameters: Any) -> Timing:
    frame = frame_of(rows)
    return timed(lambda: operator(key, **parameters)(exa=frame).exa["score"].to_numpy())


def gaussian(multivariate: bool, rows: Floats) -> Cells:
    def scipy(rows: Floats) -> Any:
        if multivariate:
            normal = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, ddof=0))
            return -normal.logpdf(rows)
        return -stats.norm.logpdf(rows, rows.mean(axis=0), rows.std(axis=0)).sum(axis=1)

    ours = scored("gaussian_detector", rows, multivariate=multivariate)
    peer = timed(partial(scipy, rows))
    right = agreement(ours.result, peer.result, "the peer")
    return compare(ours, {"SciPy": peer}, right)


def hbos(rows: Floats) -> Cells:
    def pyod(rows: Floats) -> Any:
        from pyod.models.hbos import HBOS

        return HBOS(n_bins=BINS).fit(rows).decision_scores_

    def rarity(column: Floats) -> Any:
        # A value within rounding of an edge belongs to the bin above it.
        places = (column - column.min()) / (np.ptp(column) or 1) * BINS + 1e-12
        bins = np.minimum(places.astype(int), BINS - 1)
        counts = np.bincount(bins)
        return np.log10(counts.max() / counts[bins])

    ours = scored("detect_outlier_hbos", rows, number_of_bins=BINS)
    right = agreement(ours.result, sum(map(rarity, rows.T)), "the formula")
    # PyOD works a column at a time.
    return compare(ours, time_peers(np.asfortranarray(rows), {"PyOD": pyod}), right)


def forest(rows: Floats) -> Cells:
    def scikit_learn(rows: Floats) -> Any:
        from joblib import parallel_config

        with parallel_config("threading", n_jobs=-1):  # its scoring ignores its own n_jobs
            return -IsolationForest(random_state=0, n_jobs=1).fit(rows).score_samples(rows)

    def isotree(rows: Floats) -> Any:
        from isotree import IsolationForest

        model = IsolationForest(ntrees=100, sample_size=256, ndim=1, missing_action="fail")
        return model.fit(rows).predict(rows)

    ours = scored("detect_outlier_isolation_forest", rows)
    peers = time_peers(rows.astype(np.float32), {"scikit-learn": scikit_learn})
    peers |= time_peers(rows, {"isotree": isotree})
    some = slice(None, None, max(len(rows) // 5000, 1))
    steady = (
        -IsolationForest(n_estimators=1000, random_state=1)
        .fit(rows[some])
        .score_samples(rows[some])
    )
    mine, theirs = (
        np.corrcoef(side.result[some], steady)[0, 1] for side in (ours, ran(peers)["scikit-learn"])
    )
    right = Check(mine >= theirs - 0.03, f"correlation {mine:.3f}, scikit-learn {theirs:.3f}")
    return compare(ours, peers, right)
