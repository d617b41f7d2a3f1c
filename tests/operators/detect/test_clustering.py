import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import oddflow
from oddflow.engine.context import Context

SETTINGS = {
    "cblof": {},
    "ldcof": {"algorithm": "ldcof"},
    "reduction": {"algorithm": "cmgos"},
    "regularization": {"algorithm": "cmgos", "covariance_estimation": "regularization"},
    "mcd": {"algorithm": "cmgos", "covariance_estimation": "mcd", "iterations": 30},
}
every_algorithm = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
METRICS = {
    "euclidean": "euclidean",
    "squared_euclidean": "sqeuclidean",
    "manhattan": "cityblock",
    "chebyshev": "chebyshev",
}


def blobs(sizes, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(0, 30, (len(sizes), columns))
    return centres[groups] + rng.normal(size=(len(groups), columns)), groups


def by_group(rows, groups, **settings):
    frame = pl.DataFrame(rows).with_columns(group=groups)
    table, clusters = oddflow.operator("clusters_from_column", column="group")(exa=frame)
    return oddflow.operator("detect_outlier_clustering", **settings)(exa=table, mod=clusters)


def by_k_means(rows, k, **settings):
    table, clusters = oddflow.operator("k_means", k=k)(exa=rows)
    return oddflow.operator("detect_outlier_clustering", **settings)(exa=table, mod=clusters)


def applied(model, rows):
    return oddflow.operator("apply_model")(exa=rows, mod=model).exa["score"].to_numpy()


@pytest.mark.parametrize("measure", METRICS)
def test_cblof_and_ldcof_follow_their_formulas(measure):
    rows, groups = blobs([500, 430, 9, 4])
    centroids = [rows[groups == group].mean(axis=0) for group in (0, 1)]
    distances = cdist(rows, centroids, METRICS[measure])
    hosts = np.where(groups < 2, groups, distances.argmin(axis=1))
    to_host = distances[np.arange(len(rows)), hosts]
    radii = np.array([to_host[groups == group].mean() for group in (0, 1)])

    def scores(**settings):
        return by_group(rows, groups, measure=measure, **settings).exa["score"]

    assert_allclose(scores(), to_host)
    weighted = scores(use_cluster_size_as_weighting_factor=True)
    assert_allclose(weighted, to_host * np.bincount(groups)[groups])
    assert_allclose(scores(algorithm="ldcof"), to_host / radii[hosts])


@pytest.mark.parametrize(
    ("sizes", "settings", "large"),
    [
        ([50, 40, 10], {}, [50, 40]),
        ([50, 39, 11], {}, [50, 39, 11]),
        ([50, 39, 11], {"alpha": 0}, [50]),
        ([28, 10, 10], {"beta": 2.5}, [28]),
        ([70, 10, 10, 10], {"alpha": 75, "beta": 9}, [70, 10, 10, 10]),
        ([57, 2, 1], {"algorithm": "ldcof"}, [57, 2]),
        ([50, 9, 1], {"algorithm": "ldcof", "gamma_ldcof": 0.5}, [50]),
        ([57, 2, 1], {"algorithm": "ldcof", "divide_clusters_like_cblof": True}, [57]),
        ([20, 4, 3], {"algorithm": "cmgos", "gamma": 0}, [20, 4]),
        ([20, 4, 3], {"algorithm": "cmgos", "gamma": 0.5}, [20]),
    ],
)
def test_clusters_are_divided_into_large_and_small(sizes, settings, large):
    model = by_group(*blobs(sizes), **settings).mod
    assert sorted(model.sizes[model.large], reverse=True) == large


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({}, "alpha beta use_cluster_size_as_weighting_factor"),
        ({"algorithm": "LDCOF"}, "divide_clusters_like_cblof gamma_ldcof"),
        (
            {"algorithm": "ldcof", "divide_clusters_like_cblof": True},
            "alpha beta divide_clusters_like_cblof",
        ),
        (SETTINGS["reduction"], "limit_computations"),
        (
            SETTINGS["regularization"] | {"limit_computations": True},
            "limit_computations maximum lambda",
        ),
        (
            SETTINGS["mcd"] | {"limit_computations": True},
            "h_non_outlier_instances iterations threshold_for_fastmcd number_of_subsets",
        ),
    ],
)
def test_each_algorithm_has_just_its_own_parameters(settings, shown):
    shown += " algorithm measure parallelize_evaluation_process number_of_threads"
    if settings.get("algorithm") == "cmgos":
        shown += " probability_for_normal_class gamma covariance_estimation"
        shown += " times_to_remove_outlier seed"
    assert set(oddflow.operator("detect_outlier_clustering", **settings).settings) == set(
        shown.split()
    )


@every_algorithm
def test_no_bit_of_a_score_depends_on_the_batch(settings):
    rows, _ = blobs([950, 700, 20], columns=7)
    table, model, _ = by_k_means(rows, 3, **settings)
    for batch in [slice(0, 1), slice(5, 8), slice(1400, 1433), slice(None, None, -1)]:
        assert_array_equal(applied(model, rows[batch]), table["score"].to_numpy()[batch])


@every_algorithm
def test_the_thread_count_changes_no_bit(settings):
    rows, groups = blobs([30_000, 9000, 30], columns=8)
    alone = by_group(rows, groups, parallelize_evaluation_process=False, **settings)
    assert_array_equal(alone.exa["score"], by_group(rows, groups, **settings).exa["score"])


@every_algorithm
def test_a_large_offset_changes_scores_only_by_rounding(settings):
    rows, groups = blobs([300, 200, 5])
    shifted = by_group(rows + np.array([1e9, 0, -1e9]), groups, **settings)
    assert_allclose(shifted.exa["score"], by_group(rows, groups, **settings).exa["score"], 1e-4)


@every_algorithm
def test_equal_rows_score_zero_and_any_other_row_scores_finitely_more(settings):
    table, model, _ = by_k_means(np.full((30, 2), 0.1), 3, **settings)
    assert set(table["score"]) == {0}
    near, far, absurd = applied(model, np.array([[0.2, 0.1], [9, 0.1], [1e300, -1.7e308]]))
    assert 0 < near < far < absurd < np.inf


FEW_DISTINCT = np.array([0.0] * 25 + [1, 1, 2, 2, 50])[:, None]


@pytest.mark.parametrize("algorithm", ["cblof", "cmgos"])
def test_more_clusters_than_distinct_rows_still_rank_the_remote_row_first(algorithm):
    assert by_k_means(FEW_DISTINCT, 8, algorithm=algorithm).exa["score"].arg_max() == 29


def test_a_lone_row_that_counts_as_a_large_cluster_is_pointed_out(caplog):
    assert by_k_means(FEW_DISTINCT, 8, algorithm="ldcof").exa["score"][29] == 0
    assert "a single row" in caplog.text


@every_algorithm
def test_rows_with_gaps_get_empty_scores_and_leave_the_fit_alone(settings):
    rows, _ = blobs([60, 50])
    scores = by_k_means(np.vstack([[0, np.nan, 0], rows]), 2, **settings).exa["score"]
    table, model, _ = by_k_means(rows, 2, **settings)

    assert scores.to_list() == [None, *table["score"]]
    assert np.isnan(applied(model, np.full((2, 3), np.nan))).all()
    assert len(applied(model, rows[:0])) == 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (6, 40)])
def test_too_few_rows_for_a_covariance_stop_only_cmgos(shape):
    rows = np.random.default_rng(0).random(shape)
    assert by_k_means(rows, 2, algorithm="ldcof").exa["score"].is_finite().all()
    with pytest.raises(oddflow.OddflowError, match="fewer clusters or fewer attributes"):
        by_k_means(rows, 2, algorithm="cmgos")


@every_algorithm
def test_a_corrupted_column_is_the_first_reason(settings):
    rng = np.random.default_rng(1)
    rows, _ = blobs([900, 700], columns=16)
    planted, culprits = rows[:200].copy(), rng.integers(16, size=200)
    planted[np.arange(200), culprits] += rng.choice([-6, 6], 200)

    reasons = by_k_means(rows, 2, **settings).mod.explain(oddflow.Table(planted), Context())
    assert np.mean(np.argmax([r.term for r in reasons.values()], axis=0) == culprits) >= 0.95


@pytest.mark.parametrize(
    "altered",
    [
        {"large": np.zeros(2, bool)},
        {"large": np.ones(3, bool)},
        {"centroids": np.zeros((2, 2))},
        {"radii": np.zeros(2)},
    ],
)
def test_a_model_with_impossible_arrays_cannot_be_built(altered):
    model = by_group(*blobs([20, 20]), algorithm="ldcof").mod
    with pytest.raises(ValueError, match=next(iter(altered))):
        type(model)(**dict(model) | altered)


def test_declaring_the_operators_loads_no_heavy_library():
    code = """
import sys, oddflow
for key in "k_means x_means dbscan detect_outlier_clustering gaussian_detector".split():
    oddflow.operator(key)
print(*{"numba", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_clusters_may_stand_on_other_columns_with_other_gaps():
    frame = pl.DataFrame(
        {"a": [0.0, 1, None, 10, 11, 12, np.inf, 2], "b": [1.0, None, 3, 4, 5, 9, 7, 2]}
    )
    clusters = oddflow.operator("k_means", k=2)(exa=frame.select("a")).clu
    table = oddflow.operator("set_role", roles={"a": "ignore"})(exa=frame).exa
    found = oddflow.operator("detect_outlier_clustering")(exa=table, mod=clusters).exa
    assert found["score"].to_list() == [0.5, None, None, 2, 1, 3, None, 0.5]
