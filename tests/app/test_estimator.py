import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone, is_outlier_detector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from oddflow import OddflowError
from oddflow.estimator import ProcessEstimator

X = np.random.default_rng(0).normal(50, 4, size=(400, 3))
PROCESS = """
    inputs: {rows: exa}
    steps: {detect: {op: %s, in: {exa: inputs.rows}}}
    outputs: {model: detect.mod}
"""


def test_a_process_is_an_outlier_estimator_in_a_pipeline(process):
    estimator = ProcessEstimator(process(PROCESS % "gaussian_detector"), {"detect.epsilon": 1e-6})
    pipeline = clone(make_pipeline(StandardScaler(), estimator)).fit(X)
    new = np.array([[50, 50, 50], [50, 90, 50]])
    log_density = norm.logpdf((new - X.mean(axis=0)) / X.std(axis=0)).sum(axis=1)
    assert is_outlier_detector(estimator)
    np.testing.assert_allclose(pipeline.score_samples(new), log_density)
    np.testing.assert_allclose(pipeline.decision_function(new), log_density - np.log(1e-6))
    assert pipeline.predict(new).tolist() == [1, -1]


def test_contamination_cuts_a_model_that_has_no_threshold(process):
    estimator = ProcessEstimator(process(PROCESS % "detect_outlier_knn"), contamination=0.1)
    assert (estimator.fit_predict(X) == -1).sum() == 40
    with pytest.raises(OddflowError, match="1 row cannot be scored"):
        estimator.predict(np.array([[np.nan, 1, 1]]))


GROUPED = """
    inputs: {rows: exa}
    steps:
      each:
        op: for_each_group
        in: {exa: inputs.rows}
        column: att1
        body:
          inputs: {exa: exa}
          steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}, contamination: 0.05}}
          outputs: {mod: detect.mod}
    outputs: {model: each.mod}
"""


def test_the_decision_of_a_grouped_model_is_measured_from_each_groups_threshold(process):
    group = np.arange(400) % 2
    rows = np.column_stack([group, X[:, 0] * 1000.0**group])
    decisions = ProcessEstimator(process(GROUPED)).fit(rows).decision_function(rows)
    for own in (group == 0, group == 1):
        furthest = np.argsort(-np.abs(X[own, 0] - X[own, 0].mean()))[:10]
        assert set(np.flatnonzero(decisions[own] < 0)) == set(furthest)


def test_scikit_learns_own_checks_pass(process):
    steps = PROCESS.replace(
        "{detect: {op: %s, in: {exa: inputs.rows}}}",
        "{filled: {op: replace_missing_values, in: {exa: inputs.rows}}, detect: {op: detect_outlier_knn, in: {exa: filled.exa}}}",
    )
    check_estimator(ProcessEstimator(str(process(steps))), on_skip=None)
