"""CMGOS from given centroids, beside the same steps in plain NumPy and SciPy. MCD is timed on one
cluster with h at 75% of the rows, and must find rows as tight as MinCovDet's: a log-determinant at
most 0.01 higher.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.cluster.vq import vq
from scipy.stats import chi2
from sklearn.covariance import MinCovDet

from benchmarks.data import SHAPES, Options, frame_of
from benchmarks.timing import Cells, Check, Job, Skipped, agreement, compare, ran, time_peers, timed
from oddflow import operator
from oddflow.engine.points import Floats

PROBABILITY, GAMMA, SUPPORT = 0.975, 0.1, 0.75
POOLING = {"reduction": 0, "regularization": 0.1}

cmgos = partial(operator, "detect_outlier_clustering", algorithm="cmgos")


def jobs(options: Options) -> Iterator[Job]:
    for estimation, more in {"reduction": SHAPES, "regularization": []}.items():
        for name in ["synthetic", "cover", *more]:
            yield options.job(estimation, name, partial(reestimating, estimation))
    for most in (5000, 50_000):
        for name in ("synthetic", "cover"):
            yield options.job("mcd", name, searching, most)


def reestimating(estimation: str, rows: Floats) -> Cells:
    frame = frame_of(rows)
    clusters = operator("k_means", k=8)(exa=frame).clu
    ours = timed(lambda: cmgos(covariance_estimation=estimation)(exa=frame, mod=clusters).exa)
    try:
        peer = timed(partial(plain, rows, clusters.centroids, POOLING[estimation]))
    except np.linalg.LinAlgError as error:
        raise Skipped("the plain steps fail on a singular cluster") from error
    right = agreement(ours.result["score"], peer.result, "the peer")
    return compare(ours, {"NumPy + SciPy": peer}, right)


def plain(rows: Floats, centroids: Floats, pooling: float) -> Floats:
    labels, columns = vq(rows, centroids, check_finite=False)[0], rows.shape[1]
    sizes = np.bincount(labels)
    large = np.flatnonzero((sizes >= GAMMA * sizes.mean()) & (sizes > columns))
    limit = chi2.ppf(PROBABILITY, columns)
    places = [np.flatnonzero(labels == cluster) for cluster in large]
    members = [rows[at] for at in places]

    def gaussians(parts: list[Floats], factors: list[Any]) -> list[tuple[Floats, Floats]]:
        weights = np.array([len(part) - 1 for part in parts])[:, None, None]
        scatters = weights * [f * np.cov(part.T) for part, f in zip(parts, factors, strict=True)]
        blended = (1 - pooling) * scatters + pooling * scatters.sum(axis=0)
        blended /= (1 - pooling) * weights + pooling * weights.sum()
        return [(part.mean(axis=0), c) for part, c in zip(parts, blended, strict=True)]

    first = gaussians(members, [1] * len(members))
    inside = [mahalanobis(part, *g) <= limit for part, g in zip(members, first, strict=True)]
    factor = PROBABILITY / chi2.cdf(limit, columns + 2)
    kept = [part[mask] for part, mask in zip(members, inside, strict=True)]
    final = gaussians(kept, [1 if mask.all() else factor for mask in inside])
    guests = np.flatnonzero(~np.isin(labels, large))
    means = np.array([mean for mean, _ in first])
    hosts = vq(rows[guests], means)[0] if len(guests) else guests
    scores = np.empty(len(rows))
    for host, gaussian in enumerate(final):
        scores[places[host]] = mahalanobis(members[host], *gaussian)
        scores[guests[hosts == host]] = mahalanobis(rows[guests[hosts == host]], *gaussian)
    return scores / float(limit)


def mahalanobis(rows: Floats, mean: Floats, covariance: Floats) -> Any:
    """Squared."""
    whitened = (rows - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    return np.einsum("ij,ij->i", whitened, whitened)


def searching(rows: Floats) -> Cells:
    frame, h = frame_of(rows).with_columns(group=pl.lit("all")), int(SUPPORT * len(rows))

    def scores(**more: int) -> Any:
        one = operator("clusters_from_column", column="group")(exa=frame)
        detect = cmgos(covariance_estimation="mcd", h_non_outlier_instances=h, **more)
        return detect(exa=one.exa, mod=one.clu).exa["score"].to_numpy()

    def log_determinant(distances: Floats) -> float:
        return float(np.linalg.slogdet(np.cov(rows[np.argsort(distances)[:h]].T))[1])

    ours = timed(scores)
    peers = time_peers(rows, {"MinCovDet": MinCovDet(support_fraction=SUPPORT, random_state=0).fit})
    peer = ran(peers)["MinCovDet"].result
    theirs = log_determinant(mahalanobis(rows, peer.raw_location_, peer.raw_covariance_))
    gap = log_determinant(scores(times_to_remove_outlier=0)) - theirs
    return compare(ours, peers, Check(gap <= 0.01, f"log-determinant {gap:+.4f}"))
