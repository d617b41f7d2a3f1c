"""The One-Class SVM against scikit-learn. Synthetic data."""

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

import oddflow
from oddflow.engine.context import Context
from oddflow.engine.explanation import reasons_by_substitution
from oddflow.engine.points import Points
from oddflow.engine.storage.model_file import load_model, store_model

ROWS = np.random.default_rng(0).normal(size=(300, 3)) + np.array([1, 2, 3])


def svm(rows, **parameters):
    return oddflow.operator("detect_outlier_one_class_svm", **parameters)(exa=rows)


def scores(rows, **parameters):
    return svm(rows, **parameters).exa.to_polars()["score"].to_numpy()


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"nu": 0.1, "gamma": 0.7},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0.5},
    ],
)
def test_a_stored_model_gives_scikit_learns_decision_values_rescaled(parameters, tmp_path):
    store_model(svm(ROWS, epsilon=1e-7, **parameters).mod, tmp_path / "m.oddmodel")
    rows = np.vstack([ROWS, ROWS * 2])
    ours = load_model(tmp_path / "m.oddmodel").score(oddflow.Table(rows), Context())
    theirs = OneClassSVM(tol=1e-7, **parameters).fit(ROWS).decision_function(rows)
    peak = abs(theirs[:300].max())
    np.testing.assert_allclose(ours, (peak - theirs) / peak, atol=1e-4)


def test_a_score_does_not_depend_on_its_batch():
    model = svm(ROWS).mod
    alone = [model.score(oddflow.Table(row[None]), Context())[0] for row in ROWS[:20]]
    assert alone == list(scores(ROWS)[:20])


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_extreme_units_give_the_same_scores(unit):
    np.testing.assert_allclose(scores(ROWS * unit), scores(ROWS), atol=1e-3)


def test_a_large_offset_does_not_flatten_the_kernel():
    centred = ROWS - ROWS.mean(axis=0)
    np.testing.assert_allclose(scores(centred + np.array([1e9, 0, 0])), scores(centred), atol=1e-3)


def test_values_too_large_for_the_kernel_are_refused():
    with pytest.raises(oddflow.OddflowError, match="Add Normalize"):
        svm(ROWS * 1e300, kernel="poly", gamma=1)


@pytest.mark.parametrize("rows", [1, 40])
def test_equal_rows_score_one_and_a_different_row_more(rows):
    found = svm(np.full((rows, 2), 0.1))
    np.testing.assert_allclose(found.exa.to_polars()["score"], 1, atol=1e-5)
    assert found.mod.score(oddflow.Table(np.array([[0.1, 1]])), Context())[0] > 100


def test_a_large_table_is_fitted_on_a_sample_and_scored_whole(caplog):
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    assert np.mean(scores(rows, nu=0.05) > 1) == pytest.approx(0.05, abs=0.01)
    assert "a random 5,000 of the 6,000 rows" in caplog.text


def test_rows_that_all_lie_on_the_boundary_score_one():
    np.testing.assert_allclose(scores(np.array([[0.0], [1]])), 1, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_its_reasons_are_those_of_swapping_each_column_and_scoring_again(kernel):
    model = svm(ROWS, kernel=kernel).mod
    points = Points(np.vstack([ROWS[:20], [1e12, 4, 3]]).T.copy())
    expected = reasons_by_substitution(model.score_points, points, model.usual)
    np.testing.assert_allclose(model.reasons(points)[0][:, :20], expected[0][:, :20], atol=1e-9)
    np.testing.assert_allclose(model.reasons(points)[0][0, 20], expected[0][0, 20], rtol=1e-9)
