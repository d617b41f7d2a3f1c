import numpy as np
import polars as pl
import pytest

from oddflow import OddflowError, Table, operator
from oddflow.operators.detect.gaussian_models import GaussianModel


def explain(exa, mod, top=12):
    return operator("explain_outliers", top=top)(exa=exa, mod=mod).exa.to_polars()


def test_the_top_rows_come_worst_first_in_original_units(engines, detected):
    top = explain(detected.exa, detected.mod)
    assert top["score"].to_list() == detected.exa["score"].sort(descending=True)[:12].to_list()
    assert top.select(engines.columns).equals(engines.frame[top["row"] - 1])
    for row in top.iter_rows(named=True):
        assert row["value_1"] == pytest.approx(row[row["reason_1"]])
        assert row["share_1"] >= row["share_2"] >= row["share_3"]
        assert row["share_1"] + row["share_2"] + row["share_3"] == pytest.approx(1)


def test_a_broken_correlation_is_named_with_the_value_that_would_fit(detected):
    for row in explain(detected.exa, detected.mod).iter_rows(named=True):
        fitting = {"heat": 300 + 2 * row["load"], "load": (row["heat"] - 300) / 2}
        assert row["usual_1"] == pytest.approx(fitting[row["reason_1"]], abs=4)


def test_shares_are_the_terms_of_the_log_density(engines):
    found = operator("gaussian_detector")(exa=engines)
    (row,) = explain(found.exa, found.mod, top=1).to_dicts()
    squares = {
        name: (row[name] - engines[name].mean()) ** 2 / engines[name].var(ddof=0)
        for name in ("load", "heat", "noise")
    }
    for n in "123":
        assert row[f"share_{n}"] == pytest.approx(
            squares[row[f"reason_{n}"]] / sum(squares.values())
        )
        assert row[f"usual_{n}"] == pytest.approx(engines[row[f"reason_{n}"]].mean())


def test_raw_rows_get_the_reasons_that_they_got_in_training(engines, detected):
    assert explain(engines, detected.mod).equals(explain(detected.exa, detected.mod))


@pytest.mark.parametrize("algorithm", ["cblof", "ldcof", "cmgos", "gaussian", "multivariate"])
def test_one_corrupted_column_of_sixteen_is_the_first_reason(algorithm):
    rng = np.random.default_rng(3)
    centres, scales = rng.normal(0, 2, (3, 16)), 10.0 ** rng.integers(-2, 4, 16)
    clean, planted = (
        centres[rng.integers(3, size=n)] + rng.normal(size=(n, 16)) for n in (2000, 200)
    )
    columns = rng.integers(16, size=200)
    planted[np.arange(200), columns] += rng.choice([-6, 6], 200) * clean.std(axis=0)[columns]
    scaled = operator("normalize")(exa=clean * scales).exa
    if algorithm in ("gaussian", "multivariate"):
        mod = operator("gaussian_detector", multivariate=algorithm == "multivariate")(
            exa=scaled
        ).mod
    else:
        exa, clu = operator("k_means", k=3)(exa=scaled)
        mod = operator("detect_outlier_clustering", algorithm=algorithm)(exa=exa, mod=clu).mod
    top = explain(planted * scales, mod, top=200).sort("row")
    assert (top["reason_1"] == pl.Series([f"att{column + 1}" for column in columns])).mean() >= 0.95


def test_an_encoded_column_is_named_by_its_source():
    noise = np.random.default_rng(0).random(200)
    frame = pl.DataFrame({"site": ["north"] * 199 + ["moon"], "x": noise})
    found = operator("gaussian_detector")(exa=operator("nominal_to_numerical")(exa=frame).exa)
    top = explain(found.exa, found.mod, top=1)
    assert top["row", "reason_1", "value_1", "usual_1"].row(0) == (200, "site", "moon", "north")


@pytest.mark.parametrize("raw", [False, True])
def test_windows_see_their_real_neighbours_though_only_top_rows_are_explained(raw, monkeypatch):
    level = np.linspace(0, 100, 400) + np.random.default_rng(0).normal(0, 0.1, 400)
    level[250:] += 9
    table = Table({"level": level})
    steps = operator("generate_attributes", attributes={"jump": "diff(level)"})(exa=table).exa
    found = operator("gaussian_detector")(exa=steps)
    explained, reasons = [], GaussianModel.reasons
    monkeypatch.setattr(
        GaussianModel, "reasons", lambda self, p: explained.append(p.n) or reasons(self, p)
    )
    top = explain(table if raw else found.exa, found.mod, top=3)
    assert top["row", "reason_1"].row(0) == (251, "jump")
    assert top["value_1"][0] == pytest.approx(level[250] - level[249])
    assert explained == [3]


def test_ties_keep_their_order_and_unscored_rows_and_absent_reasons_are_left_out():
    found = operator("gaussian_detector")(exa={"x": [0.0, -3.0, None, 3.0]})
    top = explain(found.exa, found.mod)
    assert top["row"].to_list() == [2, 4, 1]
    assert top["reason_1"].to_list() == ["x", "x", None]
    assert top["reason_2"].null_count() == top["share_3"].null_count() == 3


def test_a_table_with_no_rows_gives_the_columns_and_no_rows(engines, detected):
    top = explain(engines.take(slice(0)), detected.mod)
    assert (top.height, top.columns) == (0, explain(engines, detected.mod).columns)


def test_the_users_own_columns_keep_their_names(caplog):
    table = Table({"row": [7, 8, 9], "x": [0.0, 1.0, 9.0]}, {"row": "id"})
    top = explain(table, operator("gaussian_detector")(exa=table).mod, top=1)
    assert top["row", "row_2"].row(0) == (9, 3)
    assert 'the new one is "row_2"' in caplog.text


def test_another_detectors_scores_are_not_explained(detected):
    with pytest.raises(OddflowError, match="were not made by the model"):
        explain(detected.exa, operator("gaussian_detector")(exa=detected.exa).mod)
