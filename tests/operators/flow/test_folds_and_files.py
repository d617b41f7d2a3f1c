import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddflow
from oddflow import OddflowError

VALIDATION = """
    vars: {shuffle: false, train_on: all}
    steps:
      data: {op: read, path: rows.csv, roles: {%s}}
      folds:
        op: cross_validation
        in: {exa: data.exa}
        folds: 4
        shuffle: $shuffle
        train_on: $train_on
        body:
          inputs: {exa: exa}
          steps:
            detect: {op: detect_outlier_knn, in: {exa: inputs.exa}, k: 1}
            flag:
              op: generate_outlier_flag
              in: {exa: detect.exa, mod: detect.mod}
              method: manual
              manual_threshold: 0.05
          outputs: {mod: flag.mod}
    outputs: {exa: folds.exa, per: folds.per, by_fold: folds.by_fold, mod: folds.mod}
"""
FILES = """
    steps:
      each:
        op: loop_files
        path: days
        body:
          steps:
            rows: {op: read, path: $file}
            scaled: {op: normalize, in: {exa: rows.exa}}
            detect: {op: detect_outlier_knn, in: {exa: scaled.exa}, k: 1}
          outputs: {exa: detect.exa}
    outputs: {exa: each.exa}
"""


@pytest.fixture
def rows(workdir):
    odd = np.arange(80) % 10 == 0
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=80) + 3 * odd, "odd": odd * 1})
    frame.write_csv(workdir / "rows.csv")
    return frame


@pytest.mark.parametrize("train_on", ["all", "normal"])
def test_each_row_is_scored_by_a_model_that_never_saw_it(process, rows, train_on):
    result = oddflow.run(process(VALIDATION % "odd: label"), {"train_on": train_on})
    x, odd, fold = rows["x"].to_numpy(), rows["odd"].to_numpy(), np.arange(80) // 20
    seen = (fold[:, None] != fold) & ((odd == 0) | (train_on == "all"))
    expected = np.where(seen, np.abs(x[:, None] - x), np.inf).min(axis=1)
    np.testing.assert_allclose(result["exa"]["score"], expected)
    aucs = [roc_auc_score(odd[fold == n], expected[fold == n]) for n in range(4)]
    assert result["by_fold"].auc == pytest.approx(aucs)
    assert result["per"].auc == pytest.approx(np.mean(aucs))
    assert (result["per"].rows, result["per"].flagged) == (80, (expected > 0.05).sum())


def test_random_folds_share_the_anomalies_and_keep_the_order_of_the_rows(process, rows):
    result = oddflow.run(process(VALIDATION % "odd: label"), {"shuffle": True})
    assert result["by_fold"].anomalies == [2] * 4
    assert result["exa"]["x"].equals(rows["x"])


def test_without_labels_it_tells_how_many_new_rows_would_be_flagged(process, rows):
    result = oddflow.run(process(VALIDATION % "odd: ignore"))
    assert result["per"].share_flagged == pytest.approx(result["exa"]["outlier"].mean())


def test_each_file_gets_its_own_run(process, workdir):
    (workdir / "days").mkdir()
    for name, text in {"10": "x\n0\n50\n100\n", "9$a": "x\n1\n2\n3\n"}.items():
        (workdir / "days" / f"{name}.csv").write_text(text)
    table = oddflow.run(file := process(FILES))["exa"].to_polars()
    assert table["file"].to_list() == ["9$a.csv"] * 3 + ["10.csv"] * 3
    assert table["x"].to_list() == [1, 2, 3, 0, 50, 100]
    assert table["score"].to_list() == pytest.approx([1] * 6)
    (workdir / "days" / "11.csv").write_text("x\nnorth\nsouth\n")
    with pytest.raises(OddflowError, match=r'11\.csv.*column "x" is text'):
        oddflow.run(file)


def test_a_missing_folder_is_named(process):
    assert any("days" in problem.message for problem in oddflow.check(process(FILES)))


def test_rows_with_a_time_are_held_out_in_stretches_of_it(process, workdir):
    day = np.random.default_rng(0).permutation(80)
    pl.DataFrame({"day": day, "x": day}).write_csv(workdir / "rows.csv")
    scores = oddflow.run(process(VALIDATION % "day: time"), {"shuffle": True})["exa"]["score"]
    others = day[:, None] // 20 != day // 20
    assert scores.to_list() == np.where(others, abs(day[:, None] - day), 99).min(axis=1).tolist()


def test_files_of_one_name_are_told_apart_by_their_folders(process, workdir):
    for site in ("north", "south"):
        (workdir / "days" / site).mkdir(parents=True)
        (workdir / "days" / site / "1.csv").write_text("x\n1\n2\n")
    table = oddflow.run(process(FILES.replace("path: days", "path: days/*/*.csv")))["exa"]
    assert set(table["file"]) == {"north/1.csv", "south/1.csv"}
