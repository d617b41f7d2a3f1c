"""What verdicts gain, beside coniferest and boosting: `python -m benchmarks.verdicts FOLDER`.

FOLDER holds Parquet tables with a column `label`, which is 1 for an anomaly. The labels stand in
for the analyst. With `--speed`, it times the editor's work after a verdict instead.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import silent
from oddflow.engine.labels import Labels
from oddflow.engine.points import Bools, Floats
from oddflow.operators.scoring.verdicts.learner import Learner

Ranker = Callable[[Floats], Floats]
"""From each row's verdict (1, 0, or NaN if unreviewed) to scores in which higher is odder."""
Method = Callable[[pl.DataFrame], Ranker]

LEAST_ROWS, REVIEWS, AT_A_TIME, LABELLED_SHARE = 500, 50, 5, 0.1


def fixed(table: pl.DataFrame) -> Ranker:
    scores = oddflow.operator("detect_outlier_auto")(exa=table).exa["score"].to_numpy()
    return lambda _: scores


def learning(table: pl.DataFrame) -> Ranker:
    learner = Learner(silent(), *oddflow.operator("detect_outlier_auto")(exa=table))

    def rank(verdicts: Floats) -> Floats:
        labels = Labels(verdicts == 1, ~np.isnan(verdicts))
        return learner.learn(learner.examples(labels))[1] if labels.known.any() else learner.scores

    return rank


def pine_forest(table: pl.DataFrame) -> Ranker:
    from coniferest.pineforest import PineForest

    return _forest(PineForest(random_seed=0, n_jobs=1), table)


def active_forest(table: pl.DataFrame) -> Ranker:
    from coniferest.aadforest import AADForest

    return _forest(AADForest(random_seed=0, n_jobs=1), table)


def boosting(table: pl.DataFrame) -> Ranker:
    rows = _numbered(table).to_numpy()
    text = [c.dtype == pl.String and c.n_unique() < 255 for c in table]

    def rank(verdicts: Floats) -> Floats:
        known = ~np.isnan(verdicts)
        used = ~np.isnan(rows[known]).all(axis=0)
        model = HistGradientBoostingClassifier(
            random_state=0, categorical_features=np.array(text)[used]
        )
        model.fit(rows[known][:, used], verdicts[known])
        return np.asarray(model.decision_function(rows[:, used]))

    return rank


def _forest(forest: object, table: pl.DataFrame) -> Ranker:
    """coniferest takes numbers alone, and calls an anomaly −1."""
    numbers = _numbered(table)
    rows = np.ascontiguousarray(numbers.fill_null(strategy="mean").fill_null(0).to_numpy())
    forest.fit(rows)  # type: ignore[attr-defined]

    def rank(verdicts: Floats) -> Floats:
        if (known := ~np.isnan(verdicts)).any():
            forest.fit_known(rows, rows[known], np.where(verdicts[known], -1, 1))  # type: ignore[attr-defined]
        return -np.asarray(forest.score_samples(rows))  # type: ignore[attr-defined]

    return rank


def _numbered(table: pl.DataFrame) -> pl.DataFrame:
    columns = (c.rank("dense") if c.dtype == pl.String else c.to_physical() for c in table)
    return pl.DataFrame(column.cast(pl.Float64).fill_nan(None) for column in columns)


def found_in_review(rank: Ranker, real: Bools) -> list[float]:
    """Review the top unseen rows, a few at a time. The share found of what could have been."""
    verdicts = np.full(len(real), np.nan)
    for _ in range(REVIEWS // AT_A_TIME):
        unseen_first = np.where(np.isnan(verdicts), -rank(verdicts), np.inf)
        top = np.argsort(unseen_first, kind="stable")[:AT_A_TIME]
        verdicts[top] = real[top]
    return [float(np.nansum(verdicts)) / min(REVIEWS, int(real.sum()))]


def with_some_labels(rank: Ranker, real: Bools) -> list[float]:
    """Label a random share of each class, and measure on the rest."""
    rng, verdicts = np.random.default_rng(0), np.full(len(real), np.nan)
    for rows in (np.flatnonzero(real), np.flatnonzero(~real)):
        drawn = rng.choice(rows, int(np.ceil(LABELLED_SHARE * len(rows))), replace=False)
        verdicts[drawn] = real[drawn]
    rest = np.isnan(verdicts)
    truth, scores = real[rest], rank(verdicts)[rest]
    return [roc_auc_score(truth, scores), average_precision_score(truth, scores)]


def compare(
    files: list[Path],
    measure: Callable[[Ranker, Bools], list[float]],
    headings: list[str],
    methods: Mapping[str, Method],
) -> None:
    print(f"\n| Method | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}")
    for name, method in methods.items():
        results = []
        for table in map(pl.read_parquet, files):
            with parallel.working():
                results.append(measure(method(table.drop("label")), table["label"].to_numpy() == 1))
        means = (f"{mean:.3f}" for mean in np.mean(results, axis=0))
        print(f"| {name} | {' | '.join(means)} |", flush=True)


def time_verdicts(rows: int, columns: int = 16) -> None:
    """From the key to the new order: saving the verdict, learning, scoring and sorting."""
    from oddflow.gui.results.arrangement import Arrangement, Sorting
    from oddflow.gui.results.review.session import Ledger, Reranker, kept_in_place
    from oddflow.operators.evaluate.learn_from_verdicts import LearnFromVerdicts
    from oddflow.operators.scoring.verdicts.file import Mark

    values = np.random.default_rng(0).standard_t(5, (rows, columns))
    scored, model = oddflow.operator("detect_outlier_auto")(exa=values)
    by_score, seconds = Arrangement(Sorting("score", True)), []
    order = by_score.listing(scored).order
    with TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder, "verdicts.csv"), scored)
        ranker = Reranker(silent(), scored, model, LearnFromVerdicts())
        for turn in range(REVIEWS):
            started = time.perf_counter()
            ledger.record(order[turn : turn + 1], [Mark("false alarm" if turn % 3 else "real")])
            ranked = ranker.ranked(ledger.file, by_score)
            order = kept_in_place(order[: turn + 1], ranked.listing.order, ranked.judged)
            seconds.append(time.perf_counter() - started)
    last = 1000 * np.median(seconds[-5:])
    print(f"| {rows:,} x {columns} | {1000 * np.median(seconds):.0f} ms | {last:.0f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    if given.speed:
        print(f"| Rows | Median verdict | Near the {REVIEWS}th |\n|---|---|---|")
        time_verdicts(100_000)
        return time_verdicts(1_000_000)
    if not given.folder:
        parser.error("give a folder of tables, or --speed.")
    files = sorted(given.folder.glob("*.parquet"))
    files = [f for f in files if pl.scan_parquet(f).select(pl.len()).collect().item() >= LEAST_ROWS]
    print(f"{len(files)} tables of {LEAST_ROWS} rows or more.")
    ours = {"Fixed ranking": fixed, "Learn from Verdicts": learning}
    forests = {"coniferest PineForest": pine_forest, "coniferest AADForest": active_forest}
    with_forests = ours if given.no_peers else ours | forests
    compare(files, found_in_review, [f"Found in {REVIEWS} reviews"], with_forests)
    with_trees = ours if given.no_peers else ours | {"Gradient boosting": boosting}
    return compare(files, with_some_labels, ["AUC", "Average precision"], with_trees)


if __name__ == "__main__":
    main()
