"""How well each detector finds labelled anomalies: `python -m benchmarks.quality FOLDER`.

FOLDER holds ADBench's `.npz` files, each with rows `X` and labels `y`. Every method learns from
and scores the same unlabelled rows, with its default settings.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import oddflow
from oddflow.engine.points import Bools, Floats

Method = Callable[[Floats], Floats]

MOST_ROWS = 10_000
_WARM_UP_ROWS = 500


class Outcome(NamedTuple):
    auc: float
    average_precision: float
    seconds: float


def ours(rows: Floats, key: str, normalize: bool = True, **parameters: Any) -> Floats:
    table = oddflow.operator("normalize")(exa=rows).exa if normalize else oddflow.Table(rows)
    inputs: dict[str, Any] = {"exa": table}
    if key == "detect_outlier_clustering":
        clusters = oddflow.operator("k_means", k=8)(exa=table)
        inputs = {"exa": clusters.exa, "mod": clusters.clu}
    scores: Floats = oddflow.operator(key, **parameters)(**inputs).exa["score"].to_numpy()
    return scores


def pyod_engine(rows: Floats) -> Floats:
    from pyod.utils.ad_engine import ADEngine

    return np.asarray(ADEngine().investigate(rows).consensus["scores"])


def pyod_forest(rows: Floats) -> Floats:
    from pyod.models.iforest import IForest

    return np.asarray(IForest(random_state=0).fit(rows).decision_scores_)


# Time Series is left out, as these rows have no order.
METHODS: dict[str, Method] = {
    **{
        name: partial(ours, key=f"detect_outlier_{name}", normalize=False)
        for name in ("auto", "isolation_forest", "hbos", "rpca", "univariate")
    },
    **{
        name: partial(ours, key=f"detect_outlier_{name}")
        for name in ("knn", "lof", "cof", "loop", "inflo", "loci", "one_class_svm")
    },
    **{
        name: partial(ours, key="detect_outlier_clustering", algorithm=name)
        for name in ("cblof", "ldcof", "cmgos")
    },
    "gaussian": partial(ours, key="gaussian_detector"),
    "gaussian_multivariate": partial(ours, key="gaussian_detector", multivariate=True),
    "pyod_adengine": pyod_engine,
    "pyod_isolation_forest": pyod_forest,
}


def load(file: Path) -> tuple[Floats, Bools]:
    with np.load(file) as data:
        rows, anomalous = data["X"].astype(np.float64), data["y"] == 1
    if len(rows) <= MOST_ROWS:
        return rows, anomalous
    kept = np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False)
    return rows[kept], anomalous[kept]


def outcomes(method: Method, sets: Mapping[str, tuple[Floats, Bools]]) -> dict[str, Outcome]:
    """By data set, leaving out those that the method refuses."""
    method(np.random.default_rng(0).normal(size=(_WARM_UP_ROWS, 4)))
    found = {}
    for name, (rows, anomalous) in sets.items():
        start = time.perf_counter()
        try:
            scores = method(rows)
        except oddflow.OddflowError:
            continue
        seconds = time.perf_counter() - start
        precision = average_precision_score(anomalous, scores)
        found[name] = Outcome(roc_auc_score(anomalous, scores), precision, seconds)
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS, metavar="METHOD")
    parser.add_argument("--each", action="store_true", help="add a row for each data set")
    options = parser.parse_args(arguments)
    sets = {file.stem: load(file) for file in sorted(options.folder.glob("*.npz"))}
    if not sets:
        parser.error(f"{options.folder} holds no .npz files")

    print("| Method | Data sets | Mean ROC AUC | Mean average precision | Mean seconds |")
    print("|---|---|---|---|---|")
    for name in options.only:
        found = outcomes(METHODS[name], sets)
        mean = Outcome(*np.mean(list(found.values()), axis=0)) if found else None
        for covered, outcome in {
            **(found if options.each else {}),
            f"{len(found)} of {len(sets)}": mean,
        }.items():
            figures = " | ".join(f"{figure:.3f}" for figure in outcome) if outcome else "| |"
            print(f"| {name} | {covered} | {figures} |", flush=True)


if __name__ == "__main__":
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    main()
