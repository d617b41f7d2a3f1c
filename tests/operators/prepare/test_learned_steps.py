"""Replace Missing Values, Transform to Normal, PCA, and the steps that drop columns."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.decomposition import PCA

import oddflow

RNG = np.random.default_rng(5)
SKEWED = RNG.gamma(2, 3, 2000)
MIXED = RNG.normal(size=(400, 4)) @ RNG.normal(size=(4, 4)) + 5
GAPPY = pl.DataFrame(
    {
        "x": [1.0, np.nan, 2, np.inf, 9],
        "n": [1, 2, None, 4, 7],
        "kind": ["b", None, "b", "a", None],
        "on": [True, None, True, False, True],
    }
)
FAMILIES = ["log", "square_root", "box_cox", "yeo_johnson"]


def applied(model, data):
    return oddflow.operator("apply_model")(exa=data, mod=model).exa.frame


def bent(values, method):
    fitted = oddflow.operator("transform_to_normal", method=method)(exa={"x": values})
    return fitted.exa["x"].to_numpy(), fitted.mod


@pytest.mark.parametrize(
    ("method", "x", "n"), [("median", 2, 3), ("mean", 4, 3.5), ("minimum", 1, 1), ("maximum", 9, 7)]
)
def test_every_kind_of_gap_is_filled_from_the_finite_values(step, caplog, method, x, n):
    result = step("replace_missing_values", GAPPY, method=method).exa.frame
    assert result["x"].to_list() == pytest.approx([1, x, 2, x, 9])
    assert result["n"][2] == pytest.approx(n)
    assert result.row(1)[2:] == ("b", True)
    assert "6 gaps" in caplog.text


def test_a_given_value_fills_the_columns_that_can_hold_it(step):
    assert step("replace_missing_values", GAPPY, method="value").exa.frame.row(1) == (0, 2, "0", 0)
    result = step("replace_missing_values", GAPPY, method="value", value="No").exa.frame
    assert (result["kind"][1], result["n"][2]) == ("No", None)
    with pytest.raises(oddflow.OddflowError, match='"n" holds numbers, and cannot take "No"'):
        step("replace_missing_values", GAPPY, method="value", value="No", columns="n")


def test_new_rows_are_filled_where_training_had_no_gap(step):
    model = step("replace_missing_values", {"x": [100, 300, 800], "k": list("aab")}).mod
    assert applied(model, {"x": [None], "k": [None]}).row(0) == (300, "a")
    narrow = pl.DataFrame({"x": pl.Series([None], dtype=pl.Int8), "k": ["b"]})
    assert applied(model, narrow).row(0) == (300, "b")


def test_the_power_transforms_match_scipy():
    assert bent(SKEWED, "log")[0] == pytest.approx(np.log(SKEWED))
    assert bent(SKEWED, "square_root")[0] == pytest.approx(np.sqrt(SKEWED))
    assert bent(SKEWED, "box_cox")[0] == pytest.approx(stats.boxcox(SKEWED)[0], rel=1e-4)
    expected = stats.yeojohnson(SKEWED - 3)[0]
    assert bent(SKEWED - 3, "yeo_johnson")[0] == pytest.approx(expected, rel=1e-4)


def test_the_logarithm_of_counts_adds_one():
    assert bent([0, 1, 5, 90], "log")[0] == pytest.approx(np.log1p([0, 1, 5, 90]))


def test_best_straightens_skewed_columns_and_leaves_the_others(step):
    rng = np.random.default_rng(1)
    frame = {
        "normal": rng.normal(size=2000),
        "lognormal": rng.lognormal(size=2000),
        "left": 50 - SKEWED,
        "signed": SKEWED - 5,
        "flag": rng.integers(2, size=2000),
        "constant": np.ones(2000),
    }
    fitted = step("transform_to_normal", frame)
    methods = fitted.mod.methods
    assert [methods[name] for name in ("normal", "flag", "constant")] == ["none"] * 3
    assert methods["lognormal"] == "log"
    assert all(abs(fitted.exa[name].skew()) < 0.45 for name in ("lognormal", "left", "signed"))


@pytest.mark.parametrize("method", [*FAMILIES, "best"])
@pytest.mark.parametrize(
    "values",
    [SKEWED, SKEWED - 5, SKEWED + 1e9, SKEWED * 1e12, SKEWED * 1e-12, SKEWED * 1e290, -SKEWED],
)
def test_no_unit_or_offset_flattens_a_column(method, values):
    result, _ = bent(values, method)
    assert np.isfinite(result).all()
    assert stats.spearmanr(result, values).statistic > 0.9999


@pytest.mark.parametrize("method", FAMILIES)
@pytest.mark.parametrize("values", [SKEWED, 1 / RNG.normal(10, 1.5, 500), 40 - SKEWED])
def test_values_outside_the_fitted_domain_are_finite_and_odd(method, values):
    result, model = bent(values, method)
    new = applied(model, {"x": [-1e300, -1e4, 1e13, 1e300, None, np.inf]})["x"].to_numpy()
    assert np.isfinite(new).tolist() == [True] * 4 + [False] * 2
    assert new[0] <= new[1] < result.min() - 3 * result.std()
    assert new[3] >= new[2] > result.max() + 3 * result.std()


def test_pca_matches_scikit_learn(step):
    fitted, expected = step("pca", MIXED, components=3), PCA(3).fit(MIXED)
    assert fitted.exa.columns == ["pc_1", "pc_2", "pc_3"]
    assert fitted.exa.frame.to_numpy() == pytest.approx(expected.transform(MIXED))
    assert fitted.mod.variance_shares == pytest.approx(expected.explained_variance_ratio_)
    assert len(step("pca", MIXED, variance=0.9).exa.columns) == PCA(0.9).fit(MIXED).n_components_


def test_uncentred_pca_is_the_singular_value_decomposition(step):
    left, singular, _ = np.linalg.svd(MIXED, full_matrices=False)
    result = step("pca", MIXED, components=2, centre=False).exa.frame.to_numpy()
    assert np.abs(result) == pytest.approx(np.abs(left * singular)[:, :2])


def test_pca_keeps_rows_with_gaps_and_gives_a_row_the_same_bits_alone(step, machines):
    fitted = step("pca", machines, components=2)
    assert fitted.exa.frame.row(11)[2:] == (None, None)
    assert applied(fitted.mod, machines.frame[5]).equals(fitted.exa.frame[5])
    with pytest.raises(oddflow.OddflowError, match="more than the 3 columns"):
        step("pca", machines, components=4)


def test_constant_and_empty_columns_are_useless(step):
    frame = {
        "a": [1, 2, 3],
        "b": [4.0, 4, None],
        "c": [None] * 3,
        "d": list("xxx"),
        "e": list("xyz"),
    }
    assert step("remove_useless_attributes", frame).exa.columns == ["a", "e"]
    assert step("remove_useless_attributes", frame, id_like=True).exa.columns == ["a"]
    assert step("remove_useless_attributes", frame, min_deviation=1).exa.columns == ["e"]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_column_goes_when_it_repeats_an_earlier_one_that_stays(step, gaps):
    a, b = np.random.default_rng(2).normal(size=(2, 300))
    near = np.where(gaps & (b > 1), np.nan, a + 0.3 * b)
    frame = pl.DataFrame({"a": a, "near": near, "b": b, "flat": 0 * a, "minus": 1e9 - b})
    known = ~np.isnan(near)
    actual = np.corrcoef(a[known], near[known])[0, 1]

    def staying(**parameters):
        return step("remove_correlated_attributes", frame, **parameters).exa.columns

    assert staying(correlation=actual - 1e-6) == ["a", "b", "flat"]
    assert staying(correlation=actual + 1e-6, absolute=False) == frame.columns
