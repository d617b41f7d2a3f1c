"""k-NN and LOF with 20 neighbours. LOF keeps tied neighbours where scikit-learn picks among them,
so on data with ties it is checked on a sample with a little noise added.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.data import Options
from benchmarks.detectors import scored
from benchmarks.timing import Cells, Job, agreement, compare, ran, time_peers
from oddflow import operator
from oddflow.engine.points import Floats

K = 20
LIBRARIES = {"scikit-learn": "sklearn", "intelex": "sklearnex"}


def jobs(options: Options) -> Iterator[Job]:
    # Both make the same search, so they share the tables out between them.
    tables = {
        "knn": ["cover", "mnist", "3 columns", "100 columns", "duplicates"],
        "lof": ["synthetic", "cover", "shuttle", "mnist", "100 columns", "sorted"],
    }
    for method, names in tables.items():
        for name in names:
            most = 20_000 if name == "100 columns" else 50_000
            yield options.job(method, name, partial(measure, method), most)


def measure(method: str, rows: Floats) -> Cells:
    key = f"detect_outlier_{method}"
    peer, parameters = (knn, {"k": K}) if method == "knn" else (lof, {"k_min": K, "k_max": K})
    ours = scored(key, rows, **parameters)
    peers = time_peers(rows, {name: partial(peer, home) for name, home in LIBRARIES.items()})
    right = agreement(ours.result, ran(peers)["scikit-learn"].result, "scikit-learn")
    if method == "lof" and len(np.unique(rows[:, 0])) < len(rows):
        untied = np.random.default_rng(0).normal(rows[:: max(len(rows) // 5000, 1)], 0.01)
        scores = operator(key, **parameters)(exa=untied).exa["score"]
        right = agreement(scores, lof("sklearn", untied), "scikit-learn on an untied sample")
    return compare(ours, peers, right)


def knn(library: str, rows: Floats) -> Any:
    search = import_module(f"{library}.neighbors").NearestNeighbors(n_neighbors=K, n_jobs=-1)
    return search.fit(rows).kneighbors()[0].mean(axis=1)


def lof(library: str, rows: Floats) -> Any:
    model = import_module(f"{library}.neighbors").LocalOutlierFactor(n_neighbors=K, n_jobs=-1)
    return -model.fit(rows).negative_outlier_factor_
