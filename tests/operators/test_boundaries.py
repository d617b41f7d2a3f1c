"""Rules that only an input right at their edge tells from their near misses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oddflow import OddflowError, Table, operator


def clustered(rows, groups, **settings):
    frame = {"group": groups, **{f"x{place}": x for place, x in enumerate(np.transpose(rows))}}
    table, clusters = operator("clusters_from_column", column="group")(exa=frame)
    return operator("detect_outlier_clustering", **settings)(exa=table, mod=clusters).mod


def test_a_cluster_exactly_beta_times_smaller_is_small():
    groups = np.repeat(["a", "b", "c"], [50, 10, 10])
    model = clustered(np.arange(70.0)[:, None], groups, beta=5)
    assert model.sizes[model.large].tolist() == [50]


def test_mcd_never_rests_on_fewer_rows_than_its_breakdown_point_allows():
    rows = np.random.default_rng(0).normal(size=(12, 3))

    def mean(h):
        settings = {"covariance_estimation": "mcd", "h_non_outlier_instances": h}
        return clustered(rows, ["a"] * 12, algorithm="cmgos", **settings).means.tolist()

    assert mean(1) == mean((12 + 3 + 1) // 2) != mean(9)


def test_a_covariance_is_not_widened_when_no_row_was_removed():
    rows = np.random.default_rng(0).uniform(size=(200, 2))
    model = clustered(rows, ["a"] * 200, algorithm="cmgos", times_to_remove_outlier=2)
    assert_allclose(model.covariances[0], np.cov(rows.T))


def test_components_that_hold_exactly_the_share_asked_for_suffice():
    rows = np.array([[3, 1], [3, -1], [-3, 1], [-3, -1]])
    assert operator("pca", variance=0.9)(exa=rows).exa.columns == ["pc_1"]
    assert operator("pca", variance=0.91)(exa=rows).exa.columns == ["pc_1", "pc_2"]


@pytest.mark.parametrize("anomaly", [-1, 2])
def test_a_label_of_1_on_most_rows_means_normal(anomaly):
    table = Table({"score": [1, 2, 3, 9], "y": [1, 1, 1, anomaly]}, {"y": "label"})
    per = operator("evaluate", score_column="score")(exa=table).per
    assert (per.anomalies, per.auc) == (1, 1)


def test_the_same_formula_on_unscaled_values_does_not_pass_for_the_models_own():
    raw = {"x": np.arange(30.0) + 100}
    square = operator("generate_attributes", attributes={"y": "x * x"})
    model = operator("gaussian_detector")(
        exa=square(exa=operator("normalize")(exa=raw).exa).exa
    ).mod
    with pytest.raises(OddflowError, match="different fit of Generate Attributes"):
        operator("apply_model")(exa=square(exa=raw).exa, mod=model)
