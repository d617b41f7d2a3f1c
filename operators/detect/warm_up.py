"""Compiling the kernels ahead of the first run, by running their operators on a tiny table."""

import threading
from contextlib import suppress
from typing import Any

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.errors import Cancelled
from oddflow.engine.registry import operator_class

_DETECTORS = ("knn", "lof", "auto", "isolation_forest", "loop", "inflo", "cof", "loci")


def warm_up(stop: threading.Event) -> None:
    """The likeliest come first. Once compiled, they load in a moment."""

    def checkpoint() -> None:
        if stop.is_set():
            raise Cancelled

    rows = np.random.default_rng(0).normal(size=(128, 2))

    def run(key: str, parameters: dict[str, Any], **inputs: Any) -> Any:
        return operator_class(key)(**parameters)(**{"exa": rows} | inputs)

    with suppress(Cancelled), parallel.working(checkpoint):
        clusters = run("k_means", {}).clu
        for algorithm in ("cblof", "cmgos"):
            run("detect_outlier_clustering", {"algorithm": algorithm}, mod=clusters)
        run("k_means", {}, exa=np.tile(rows, (40, 1)))  # enough to be sampled
        for name in _DETECTORS:
            run(f"detect_outlier_{name}", {})
