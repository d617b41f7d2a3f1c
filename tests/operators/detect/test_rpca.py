import numpy as np
import pytest
from scipy.stats import chi2

import oddflow


def rpca(data, **parameters):
    return oddflow.operator("detect_outlier_rpca", **parameters)(exa=data).exa["score"].to_numpy()


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(5, 5))).Q
    return rng.normal(size=(400, 5)) * [3, 2.8, 1, 0.3, 0.1] @ rotation


@pytest.mark.parametrize(
    ("parameters", "chosen"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"component_usage": "major", "cumulative_variance": 0.8}, [3, 4]),
        ({"component_usage": "major", "major_components": "fixed"}, [4]),
        ({"component_usage": "minor"}, [0, 1]),
        ({"component_usage": "minor", "minor_components": "fixed"}, [0]),
        ({"component_usage": "major_and_minor", "cumulative_variance": 0.3}, [0, 1, 4]),
        ({"component_usage": "major_and_minor", "cumulative_variance": 1}, [0, 1, 2, 3, 4]),
    ],
)
def test_scores_follow_the_formula(data, parameters, chosen):
    centred = data - data.mean(axis=0)
    distances = np.sum(centred @ np.linalg.inv(np.cov(data.T)) * centred, axis=1)
    variances, axes = np.linalg.eigh(np.cov(data[np.argsort(distances)[:390]].T))
    terms = (centred @ axes) ** 2 / variances
    expected = terms[:, chosen].sum(axis=1) / chi2.ppf(0.975, len(chosen))
    np.testing.assert_allclose(rpca(data, **parameters), expected, rtol=1e-8)


def test_all_components_ignore_the_scale_of_the_columns(data):
    np.testing.assert_allclose(rpca(data * [1e-9, 1e-3, 1, 1e6, 1e12]), rpca(data), rtol=1e-8)


def test_major_components_are_the_same_in_tiny_units(data):
    major = {"component_usage": "major"}
    np.testing.assert_allclose(rpca(data * 1e-9, **major), rpca(data, **major), rtol=1e-8)


def test_only_the_row_that_breaks_an_exact_relation_pays_for_it(data):
    data[:, 4] = data[:, 0] + data[:, 1]
    data[7, 4] += 1
    scores = rpca(data)
    assert scores.argmax() == 7
    assert np.mean(scores > 1) < 0.08


def test_an_empty_selection_is_refused(data):
    with pytest.raises(oddflow.OddflowError, match="eigenvalue_threshold_max"):
        rpca(data * 100, component_usage="minor")
