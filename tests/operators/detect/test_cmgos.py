import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import oddflow


def cmgos(rows, k=1, **settings):
    table, clusters = oddflow.operator("k_means", k=k)(exa=rows)
    detect = oddflow.operator("detect_outlier_clustering", algorithm="cmgos", **settings)
    return detect(exa=table, mod=clusters)


def textbook_scores(rows, mean, covariance, probability):
    gaps = rows - mean
    squares = np.sum(gaps * np.linalg.solve(covariance, gaps.T).T, axis=1)
    return squares / chi2.ppf(probability, rows.shape[1])


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_reduction_estimates_again_from_the_rows_that_score_at_most_one(rounds):
    rows = normal(400, 3) ** 3 @ normal(3, 3)
    expected = textbook_scores(rows, rows.mean(axis=0), np.cov(rows.T), 0.9)
    for _ in range(rounds):
        kept = rows[expected <= 1]
        covariance = np.cov(kept.T) * 0.9 / chi2.cdf(chi2.ppf(0.9, 3), 5)
        expected = textbook_scores(rows, kept.mean(axis=0), covariance, 0.9)

    found = cmgos(rows, probability_for_normal_class=0.9, times_to_remove_outlier=rounds)
    assert_allclose(found.exa["score"], expected)


@pytest.mark.parametrize("pooling", [0, 0.3, 1])
def test_regularization_blends_covariances_by_their_rows(pooling):
    groups = normal(200, 2), 3 * normal(50, 2, seed=1) + 100
    settings = {"covariance_estimation": "regularization", "times_to_remove_outlier": 0}
    model = cmgos(np.vstack(groups), k=2, lambda_=pooling, **settings).mod

    scatters = [(len(group) - 1) * np.cov(group.T) for group in groups]
    for group, scatter, covariance in zip(groups, scatters, model.covariances, strict=True):
        weight = (1 - pooling) * (len(group) - 1) + pooling * 248
        assert_allclose(covariance, ((1 - pooling) * scatter + pooling * sum(scatters)) / weight)


@pytest.mark.parametrize(
    "settings",
    [
        {"times_to_remove_outlier": 5},
        {"covariance_estimation": "mcd"},
        {"covariance_estimation": "mcd", "h_non_outlier_instances": 3750},
    ],
)
def test_on_clean_rows_the_stated_share_scores_above_one(settings):
    table, model, _ = cmgos(normal(5000, 2), **settings)
    assert (table["score"] > 1).mean() == pytest.approx(0.025, abs=0.005)
    assert_allclose(model.covariances[0], np.eye(2), atol=0.06)


def test_limited_computations_estimate_from_a_seeded_sample():
    rows = normal(3000, 2)

    def mean(**settings):
        return cmgos(rows, limit_computations=True, **settings).mod.means.tolist()

    assert mean(maximum=50, seed=1) == mean(maximum=50, seed=1) != mean(maximum=50, seed=2)
    assert mean(maximum=3000) == cmgos(rows).mod.means.tolist()
    assert np.isfinite(mean(maximum=1)).all()


@pytest.mark.parametrize("rows", [20, 300, 3000])
def test_mcd_is_not_masked_by_a_fifth_of_outliers(rows):
    data, bad = normal(rows, 3), rows // 5
    data[:bad] += 25
    robust = cmgos(data, covariance_estimation="mcd", h_non_outlier_instances=rows - bad)

    assert robust.exa["score"][:bad].min() > 20
    assert cmgos(data).exa["score"][:bad].median() < 1


def test_mcd_copes_when_most_values_are_equal():
    rows = np.array([0.1] * 7 + [0.4285, 0.5, 0.957])[:, None]
    scores = cmgos(rows, covariance_estimation="mcd", h_non_outlier_instances=0).exa["score"]
    assert scores.is_finite().all()
    assert scores.arg_max() == 9


def test_leaving_a_constant_or_an_exact_relation_is_highly_anomalous():
    free = normal(200, 2)
    model = cmgos(np.column_stack([free, free.sum(axis=1), np.full(200, 0.3)])).mod
    new = np.array([[1, 1, 2, 0.3], [1, 1, 2.1, 0.3], [1, 1, 2, 0.31]])
    keeps, *leaves = oddflow.operator("apply_model")(exa=new, mod=model).exa["score"]
    assert keeps < 1 < 1000 < min(leaves)


@pytest.mark.parametrize("settings", [{}, {"limit_computations": True, "maximum": 50}])
def test_a_column_constant_in_one_cluster_gets_the_tables_variance_over_its_size(settings):
    rows = np.vstack([normal(200, 2) * [1, 0], normal(100, 2, seed=1) + 20])
    model = cmgos(rows, k=2, **settings).mod
    new = np.array([[0.5, 0], [0.5, 3]])
    keeps, leaves = oddflow.operator("apply_model")(exa=new, mod=model).exa["score"]
    floor = rows[:, 1].var(ddof=1) / 200
    assert leaves - keeps == pytest.approx(3**2 / floor / chi2.ppf(0.975, 1))


@pytest.mark.parametrize("offset", [1e9, 1e15])
def test_a_large_offset_costs_the_covariance_no_digits(offset):
    rows = (8 * normal(500, 3)).round()
    rows[:, 2] = rows[:, 0] + rows[:, 1]
    rows[:5, 2] += 40
    assert_allclose(cmgos(rows + offset).mod.covariances, cmgos(rows).mod.covariances, rtol=1e-12)


@pytest.mark.parametrize("wild", [7.1, 1e12])
def test_outliers_that_hold_nearly_all_of_a_variance_leave_no_trace(wild):
    rows = np.column_stack([normal(500, 2).clip(-1, 1), np.full(500, 0.3)])
    rows[:3, 1:] = wild * (1 + normal(3, 2) / 10)
    found = cmgos(rows).mod.covariances[0]

    factor = 0.975 / chi2.cdf(chi2.ppf(0.975, 3), 5)
    assert_allclose(found[:2, :2], np.cov(rows[3:, :2].T) * factor)
    assert not found[2].any()
