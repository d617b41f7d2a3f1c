"""k-Means with ten starts, labelling every row. A peer counts if its sum of squares (SS) is at
most 0.5% above scikit-learn's, and ours must be too, also as a mean over five seeds. faiss is
given float32; tuned, it uses k-means++ and 4,096 rows for each centre.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from benchmarks.data import SHAPES, Options, frame_of
from benchmarks.timing import Cells, Check, Job, compare, ran, time_peers, timed
from oddflow import operator
from oddflow.engine.points import Floats

GATE = 0.005
STARTS = 10
SEEDS = range(1, 6)


def jobs(options: Options) -> Iterator[Job]:
    for name in ["synthetic", "cover", "http", "shuttle", "mnist", *SHAPES]:
        yield options.job("k=8", name, partial(measure, k=8), 250_000 if name in SHAPES else 10**6)
    yield options.job("k=8", "cover", partial(measure, k=8), most=3000)
    yield options.job("k=2", "synthetic", partial(measure, k=2), most=250_000)
    yield options.job("k=50", "synthetic", partial(measure, k=50), most=25_000)


def measure(rows: Floats, k: int) -> Cells:
    frame = frame_of(rows)

    def centroids(**seed: int) -> Any:
        return operator("k_means", k=k, max_runs=STARTS, **seed)(exa=frame).clu.centroids

    ours = timed(centroids)
    libraries = {"scikit-learn": "sklearn", "intelex": "sklearnex"}
    peers = time_peers(rows, {name: partial(lloyd, home, k) for name, home in libraries.items()})
    variants = {"faiss": partial(faiss, k, False), "faiss tuned": partial(faiss, k, True)}
    peers |= time_peers(rows.astype(np.float32), variants)
    squares = {name: sum_of_squares(rows, peer.result) for name, peer in ran(peers).items()}
    for name, found in squares.items():
        if (excess := found / squares["scikit-learn"] - 1) > GATE:
            peers[name] = f"{peers[name]} (out: SS {excess:+.1%})"
    reference = squares["scikit-learn"]
    usual = np.mean([sum_of_squares(rows, centroids(seed=seed)) for seed in SEEDS]) / reference - 1
    steady = Check(bool(usual <= GATE), f"mean {usual:+.2%}")
    return compare(ours, peers, as_tight(rows, ours.result, reference), steady)


def sum_of_squares(rows: Floats, centroids: Floats) -> float:
    return float(np.square(vq(rows, centroids.astype(np.float64))[1]).sum())


def as_tight(rows: Floats, centroids: Floats, reference: float) -> Check:
    excess = sum_of_squares(rows, centroids) / reference - 1
    return Check(excess <= GATE, f"SS {excess:+.2%}")


def lloyd(library: str, k: int, rows: Floats) -> Any:
    model = import_module(f"{library}.cluster").KMeans(k, n_init=STARTS, random_state=0)
    return model.fit(rows).cluster_centers_


def faiss(k: int, tuned: bool, rows: Any) -> Any:
    library = import_module("faiss")
    seeding = library.ClusteringInitMethod_KMEANS_PLUS_PLUS
    tuning = {"init_method": seeding, "max_points_per_centroid": 4096} if tuned else {}
    model = library.Kmeans(rows.shape[1], k, nredo=STARTS, min_points_per_centroid=1, **tuning)
    model.train(rows)
    model.assign(rows)
    return model.centroids
