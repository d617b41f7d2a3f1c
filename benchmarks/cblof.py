"""CBLOF and LDCOF beside PyOD's CBLOF. A fit includes k-Means: ten starts for us, and PyOD's
default of one. To score, both sides first learn from a tenth of the rows. PyOD divides large
clusters from small by another rule, so our scores are checked against the plain formula.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from benchmarks.data import SHAPES, Options, frame_of
from benchmarks.kmeans import as_tight, sum_of_squares
from benchmarks.timing import Cells, Job, Skipped, agreement, compare, ran, time_peers, timed
from oddflow import operator
from oddflow.engine.points import Floats


def jobs(options: Options) -> Iterator[Job]:
    for doing, measure in {"fit": fitting, "score": scoring}.items():
        for algorithm, more in {"cblof": ["http", *SHAPES], "ldcof": []}.items():
            for name in ["synthetic", "cover", *more]:
                yield options.job(f"{algorithm} {doing}", name, partial(measure, algorithm, 8))
        for k in (2, 50):
            yield options.job(f"cblof {doing}, k={k}", "synthetic", partial(measure, "cblof", k))


def fitting(algorithm: str, k: int, rows: Floats) -> Cells:
    ours = timed(partial(fit, algorithm, k, frame_of(rows)))
    peers = time_peers(rows, {"PyOD": partial(pyod, k)})
    found = ours.result
    reference = sum_of_squares(rows, ran(peers)["PyOD"].result.cluster_centers_)
    right = agreement(found.exa["score"], formula(algorithm, found, rows, rows), "the formula")
    return compare(ours, peers, right, as_tight(rows, found.clu.centroids, reference))


def scoring(algorithm: str, k: int, rows: Floats) -> Cells:
    training, frame = rows[::10].copy(), frame_of(rows)
    found, peer = fit(algorithm, k, frame_of(training)), pyod(k, training)
    ours = timed(lambda: operator("apply_model")(exa=frame, mod=found.mod).exa["score"])
    right = agreement(ours.result, formula(algorithm, found, training, rows), "the formula")
    return compare(ours, time_peers(rows, {"PyOD": peer.decision_function}), right)


def fit(algorithm: str, k: int, table: Any) -> Any:
    clusters = operator("k_means", k=k)(exa=table)
    detect = operator("detect_outlier_clustering", algorithm=algorithm)
    return detect(exa=clusters.exa, mod=clusters.clu)


def pyod(k: int, rows: Floats) -> Any:
    try:
        from pyod.models.cblof import CBLOF

        # PyOD refuses clusters that neither alpha nor beta divides, as two often are.
        return CBLOF(n_clusters=k, alpha=0.9 if k > 2 else 0.5, random_state=0).fit(rows)
    except (ModuleNotFoundError, ValueError) as error:
        raise Skipped(str(error)) from error


def formula(algorithm: str, found: Any, training: Floats, rows: Floats) -> Any:
    """The distance to the mean of the row's own cluster, or else of the nearest large one."""
    trained, own = (vq(part, found.clu.centroids)[0] for part in (training, rows))
    large = np.flatnonzero(found.mod.large)
    members = [training[trained == cluster] for cluster in large]
    means = np.array([part.mean(axis=0) for part in members])
    hosts = np.where(np.isin(own, large), np.searchsorted(large, own), vq(rows, means)[0])
    distances = np.linalg.norm(rows - means[hosts], axis=1)
    if algorithm == "cblof":
        return distances
    radii = [np.linalg.norm(part - part.mean(axis=0), axis=1).mean() for part in members]
    return distances / np.array(radii)[hosts]
