import logging
import threading

import numpy as np

from oddflow import operator
from oddflow.operators.detect.warm_up import warm_up
from oddflow.operators.maths.simd import compiled


def signatures():
    return sum(len(dispatcher.signatures) for dispatcher in compiled._dispatchers)


def test_after_warming_up_the_usual_detectors_need_no_other_kernel(caplog):
    with caplog.at_level(logging.INFO, "oddflow"):
        warm_up(threading.Event())
    assert all("Compiling" in record.message for record in caplog.records)
    ready, rows = signatures(), np.random.default_rng(1).normal(size=(5000, 5))
    operator("detect_outlier_clustering")(exa=rows, mod=operator("k_means")(exa=rows).clu)
    for name in ("knn", "lof", "isolation_forest"):
        operator(f"detect_outlier_{name}")(exa=rows)
    assert signatures() == ready
