"""How well each detector finds what is wrong: `python -m benchmarks.quality FOLDER`.

FOLDER holds `adbench/*.npz` (rows `X`, labels `y`), `ledgers/nsl_kdd_2_percent.parquet`, and
`tables/`: Parquet files whose column `label` is 1 for an anomaly, listed in `index.tsv`. A measure
whose data is absent is left out. Every method learns from and scores the same unlabelled rows,
with its default settings. A figure is the mean over tables, with its standard error.
"""

import argparse
import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import oddflow
from benchmarks.faults import CLEAN, EVERYDAY, FURTHER, plant
from oddflow.engine.points import Bools, Floats

MOST_ROWS = 10_000
_PLANTED_ROWS, _PLANTED_COLUMNS = 700, 46
_CLEAN_SIZES, _CLEAN_TABLES = (200, 1000, 5000), 15
_MOST_INDICATORS = 12


class Case(NamedTuple):
    name: str
    table: pl.DataFrame
    anomalous: Bools
    wrong_columns: Sequence[tuple[str, ...]] = ()


class Found(NamedTuple):
    scores: Floats
    flags: Bools | None = None
    """From a method that decides by itself what stands out."""
    first_reasons: Callable[[], list[str]] | None = None


def encoded(table: pl.DataFrame) -> Floats:
    """For methods that need numbers: gaps get the median, and a column of their own, as does
    each common category."""
    columns = []
    for column in table:
        if column.dtype == pl.String:
            common = column.drop_nulls().value_counts().sort("count", column.name, descending=True)
            columns += [column.eq_missing(value) for value in common[:_MOST_INDICATORS, 0]]
        else:
            numbers = column.to_physical().cast(pl.Float64)
            numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
            columns.append(numbers.fill_null(numbers.median() or 0))
        columns += [column.is_null()] if column.null_count() else []
    return np.column_stack([column.cast(pl.Float64) for column in columns])


def as_it_comes(table: pl.DataFrame, key: str) -> Found:
    found = oddflow.operator(key)(exa=table)
    flagged = oddflow.operator("generate_outlier_flag", method="automatic")(
        exa=found.exa, mod=found.mod
    ).exa

    def first_reasons() -> list[str]:
        explain = oddflow.operator("explain_outliers", top=len(table) // 10)
        told = explain(exa=found.exa, mod=found.mod).exa.to_polars()
        reasons = dict(zip(told["row"], told["reason_1"], strict=True))
        return [reasons.get(row + 1, "") for row in range(len(table))]

    scores, flags = (np.asarray(flagged.result(role)) for role in ("score", "outlier"))
    return Found(scores, flags, first_reasons)


def on_numbers(table: pl.DataFrame, key: str, normalize: bool = True, **parameters: Any) -> Found:
    rows = encoded(table)
    exa = oddflow.operator("normalize")(exa=rows).exa if normalize else oddflow.Table(rows)
    inputs: dict[str, Any] = {"exa": exa}
    if key == "detect_outlier_clustering":
        clusters = oddflow.operator("k_means", k=8)(exa=exa)
        inputs = {"exa": clusters.exa, "mod": clusters.clu}
    return Found(oddflow.operator(key, **parameters)(**inputs).exa["score"].to_numpy())


def sklearn_forest(table: pl.DataFrame) -> Found:
    rows = encoded(table).clip(-1e38, 1e38)
    return Found(-IsolationForest(random_state=0).fit(rows).score_samples(rows))


def sklearn_knn(table: pl.DataFrame) -> Found:
    rows = encoded(table)
    rows = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    return Found(NearestNeighbors(n_neighbors=10).fit(rows).kneighbors()[0].mean(axis=1))


def pyod_engine(table: pl.DataFrame) -> Found:
    from pyod.utils.ad_engine import ADEngine

    return Found(np.asarray(ADEngine().investigate(encoded(table)).consensus["scores"]))


# Time Series is left out, as these rows have no order.
METHODS: dict[str, Callable[[pl.DataFrame], Found]] = {
    **{name: partial(as_it_comes, key=f"detect_outlier_{name}") for name in ("auto", "cells")},
    "sklearn_isolation_forest": sklearn_forest,
    "sklearn_knn": sklearn_knn,
    **({"pyod_adengine": pyod_engine} if find_spec("pyod") else {}),
}
OTHER_DETECTORS: dict[str, Callable[[pl.DataFrame], Found]] = {
    **{
        name: partial(on_numbers, key=f"detect_outlier_{name}", normalize=False)
        for name in ("isolation_forest", "hbos", "rpca", "univariate")
    },
    **{
        name: partial(on_numbers, key=f"detect_outlier_{name}")
        for name in ("knn", "lof", "cof", "loop", "inflo", "loci", "one_class_svm")
    },
    **{
        name: partial(on_numbers, key="detect_outlier_clustering", algorithm=name)
        for name in ("cblof", "ldcof", "cmgos")
    },
    "gaussian": partial(on_numbers, key="gaussian_detector"),
    "gaussian_multivariate": partial(on_numbers, key="gaussian_detector", multivariate=True),
}


def labelled(folder: Path, collection: str | None = None) -> Iterator[Case]:
    if (index := folder / "tables" / "index.tsv").exists():
        for entry in pl.read_csv(index, separator="\t", infer_schema=False).iter_rows(named=True):
            if collection in (None, entry["collection"]):
                yield _labelled(folder / "tables" / f"{entry['name']}.parquet")


def _labelled(file: Path) -> Case:
    table = pl.read_parquet(file)
    return Case(file.stem, table.drop("label"), table["label"].to_numpy() == 1)


def planted(folder: Path, kinds: Sequence[str]) -> Iterator[Case]:
    """In the normal rows of the tables that are as their publishers gave them."""
    for name, table, anomalous, _ in labelled(folder, "curated"):
        suits = len(table) >= _PLANTED_ROWS and table.width < _PLANTED_COLUMNS
        if suits and (faulty := plant(table.filter(~anomalous), kinds)):
            yield Case(name, faulty.table, faulty.wrong, faulty.columns)


def clean(_: Path) -> Iterator[Case]:
    for name, shape in CLEAN.items():
        for seed in range(_CLEAN_TABLES):
            rows = _CLEAN_SIZES[seed % len(_CLEAN_SIZES)]
            table = shape(np.random.default_rng(seed), rows)
            yield Case(f"{name} {seed}", table, np.zeros(rows, bool))


def adbench(folder: Path) -> Iterator[Case]:
    for file in sorted(folder.glob("adbench/*.npz")):
        with np.load(file) as data:
            rows, anomalous = data["X"].astype(np.float64), data["y"] == 1
        if len(rows) > MOST_ROWS:
            kept = np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False)
            rows, anomalous = rows[kept], anomalous[kept]
        yield Case(file.stem, pl.DataFrame(rows), anomalous)


def nsl_kdd(folder: Path) -> Iterator[Case]:
    return map(_labelled, folder.glob("ledgers/nsl_kdd_2_percent.parquet"))


class Measure(NamedTuple):
    cases: Callable[[Path], Iterator[Case]]
    targets: dict[str, float | None]
    """The figures to show, with the automatic detector's target for each."""


_ON_ERRORS = ("AP", "F1 of the flags", "column named first")
MEASURES = {
    "planted": Measure(
        partial(planted, kinds=EVERYDAY), dict(zip(_ON_ERRORS, (0.72, 0.6, 0.9), strict=True))
    ),
    "further": Measure(partial(planted, kinds=FURTHER), dict.fromkeys(_ON_ERRORS)),
    "clean": Measure(clean, {"no flag": 0.95}),
    "labelled": Measure(labelled, {"AUC": 0.71, "AP": 0.195}),
    "adbench": Measure(adbench, {"AUC": 0.825, "AP": None, "seconds": None}),
    "nsl_kdd": Measure(nsl_kdd, {"AP": 0.45}),
}


def figures(method: Callable[[pl.DataFrame], Found], case: Case) -> dict[str, float]:
    start = time.perf_counter()
    found, wrong = method(case.table), case.anomalous
    result = {"seconds": time.perf_counter() - start}
    if wrong.any():
        result["AUC"] = roc_auc_score(wrong, found.scores)
        result["AP"] = average_precision_score(wrong, found.scores)
    if found.flags is not None:
        result["no flag"] = not found.flags.any()
        result["F1 of the flags"] = f1_score(wrong, found.flags, zero_division=0)
    if found.first_reasons and case.wrong_columns:
        pairs = zip(found.first_reasons(), case.wrong_columns, strict=True)
        result["column named first"] = float(np.mean([a in b for a, b in pairs if a and b]))
    return result


def summary(values: Sequence[float], cases: int) -> str:
    if not values:
        return ""
    error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{error}" + (f" ({len(values)} tables)" * (len(values) < cases))


def main(arguments: list[str] | None = None) -> None:
    every = METHODS | OTHER_DETECTORS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=every, default=METHODS, metavar="METHOD")
    parser.add_argument("--all", action="store_true", help="add every other detector")
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--each", action="store_true", help="add a row for each table")
    options = parser.parse_args(arguments)
    methods = list(every if options.all else options.only)

    def row(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    row("Measure", "Target", *methods)
    row(*["---"] * (len(methods) + 2))
    for name in options.measures:
        cases = list(MEASURES[name].cases(options.folder))
        found: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for method in methods:
            for case in cases:
                with suppress(oddflow.OddflowError):  # A detector may refuse a large table.
                    for figure, value in figures(every[method], case).items():
                        found[figure, method][case.name] = value
        for figure, target in MEASURES[name].targets.items() if cases else ():
            means = [summary(list(found[figure, m].values()), len(cases)) for m in methods]
            row(f"{name} ({len(cases)}): {figure}", target or "", *means)
            for case in cases if options.each else ():
                own = (found[figure, method].get(case.name, np.nan) for method in methods)
                row(f"{case.name}: {figure}", "", *(f"{value:.3f}" for value in own))


if __name__ == "__main__":
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    main()
