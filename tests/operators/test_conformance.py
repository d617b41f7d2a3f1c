"""The shared checks, on every registered operator. Those with a body are tested in flow/."""

from typing import Annotated

import numpy as np
import polars as pl
import pytest

from oddflow import OddflowError, Table, operator
from oddflow.engine.checking.composite import Composite
from oddflow.engine.detector import Detector
from oddflow.engine.features import usual_values
from oddflow.engine.model import PointModel
from oddflow.engine.points import Floats
from oddflow.engine.record import Shape
from oddflow.engine.registry import operator_class, operator_keys
from oddflow.operators.prepare.sample import Sample
from oddflow.operators.prepare.set_role import SetRole
from oddflow.testing import check_operator, sample_table
from tests.operators.samples import NEEDS_CATEGORIES, NEEDS_SCORES, PARAMETERS

KEYS = [key for key in operator_keys() if not issubclass(operator_class(key), Composite)]
CLUSTERING = [
    {"algorithm": "ldcof"},
    {"algorithm": "cmgos"},
    {"algorithm": "cmgos", "covariance_estimation": "regularization"},
    {"algorithm": "cmgos", "covariance_estimation": "mcd"},
]
DETECTORS = [
    *(
        (key, {})
        for key in KEYS
        if operator_class(key).family == "detect" and key not in ("combine_scores", "check_rules")
    ),
    *(("detect_outlier_clustering", parameters) for parameters in CLUSTERING),
    ("gaussian_detector", {"multivariate": True}),
    ("detect_outlier_time_series", {"method": "z_score"}),
]
RANDOM = np.random.default_rng(0).normal(size=(60, 3))


@pytest.mark.parametrize("key", KEYS)
def test_every_operator_passes_the_shared_checks(key, workdir):
    table = sample_table()
    found = operator("gaussian_detector")(exa=table)
    if key in ("read", "read_database", "load_model"):
        operator("write", path="sample.csv")(exa=table)
        operator("write_database", **PARAMETERS["read_database"])(exa=table)
        operator("store_model", path="sample.oddmodel")(mod=found.mod)
    inputs = {}
    if key in NEEDS_SCORES:
        inputs = {"exa": found.exa}
    if key == "add_expected_values":
        inputs = {"exa": operator("detect_outlier_time_series")(exa=table).exa}
    if key == "generate_outlier_flag":
        inputs["mod"] = found.mod
    if key in NEEDS_CATEGORIES:
        inputs = {"exa": table.frame.select("a", kind=pl.col("c").round().cast(pl.String))}
    check_operator(operator(key, **PARAMETERS.get(key, {})), **inputs)


@pytest.mark.parametrize(("key", "parameters"), DETECTORS, ids=str)
def test_every_detector_passes_them_on_prepared_rows(key, parameters):
    scaled = operator("normalize")(exa=sample_table()).exa
    check_operator(operator(key, **parameters), exa=scaled, **clusters_for(key, scaled))


VARIANTS = [
    ("detect_outlier_hbos", {"bin_mode": "dynamic"}),
    ("detect_outlier_univariate", {"method": "histogram"}),
    ("detect_outlier_knn", {"k": 1}),
    ("detect_outlier_lof", {"measure": "squared_euclidean"}),
    ("detect_outlier_cof", {"measure": "manhattan"}),
]


@pytest.mark.parametrize(("key", "parameters"), DETECTORS + VARIANTS, ids=str)
@pytest.mark.parametrize("step", [1, 0.1])
def test_no_score_jumps_at_the_last_bit_even_among_ties_and_on_the_edges_of_bins(
    key, parameters, step
):
    rng = np.random.default_rng(3)
    rows, new = (rng.integers(0, 9, (n, 3)) * step + [0, 50, -3] for n in (256, 200))
    found = operator(key, **parameters)(exa=rows, **clusters_for(key, rows))
    both = np.vstack([rows, new])

    def scored(values):
        if not hasattr(found, "mod"):
            return scores(key, parameters, Table(values))
        return operator("apply_model")(exa=values, mod=found.mod).exa["score"]

    if key.endswith("loci"):
        both = np.unique(both, axis=0)
    nudged = np.nextafter(both, rng.choice([-np.inf, np.inf], both.shape))
    np.testing.assert_allclose(scored(nudged), scored(both), rtol=1e-6, atol=1e-6)


def test_the_shared_checks_catch_a_score_that_jumps():
    class Lookup(PointModel, kind="test.lookup"):
        known: Annotated[Floats, Shape("rows")]

        def score_points(self, points):
            return 1.0 - np.isin(points.columns[0], self.known)

    class Remembers(Detector):
        """Knows its training rows bit for bit."""

        def fit(self, ctx, rows):
            points = rows.points
            return Lookup(basis=rows.basis, usual=usual_values(points), known=points.columns[0])

    with pytest.raises(AssertionError, match="last bit"):
        check_operator(Remembers())


def test_the_shared_checks_catch_a_wrong_plan_and_a_false_claim():
    class Misplanned(SetRole):
        """Plans nothing of what it does."""

        def plan(self, ctx, exa):
            return {"exa": exa}

    class NotRowWise(Sample):
        """Looks across rows."""

        row_wise = True

    with pytest.raises(AssertionError, match="was planned as"):
        check_operator(Misplanned(roles={"a": "ignore"}))
    with pytest.raises(AssertionError, match="not row-wise"):
        check_operator(NotRowWise(rows=1))


def clusters_for(key, table):
    return {"mod": operator("k_means", k=2)(exa=table).clu} if key.endswith("clustering") else {}


def scores(key, parameters, table):
    return operator(key, **parameters)(exa=table, **clusters_for(key, table)).exa["score"]


@pytest.mark.parametrize(("key", "parameters"), DETECTORS, ids=str)
@pytest.mark.parametrize(
    "values",
    [RANDOM[:0], RANDOM[:1], RANDOM[:, :1], RANDOM * 0 + 0.1, RANDOM * np.nan, RANDOM.T],
    ids=["no rows", "one row", "one column", "all equal", "all missing", "wide"],
)
def test_a_degenerate_table_gives_finite_scores_or_a_clear_error(key, parameters, values):
    try:
        found = scores(key, parameters, Table(values))
    except OddflowError:
        assert values.shape != (60, 1), "one column is an ordinary table"
        return
    assert len(found) == len(values)
    assert found.drop_nulls().is_finite().all()
    assert not found.has_nulls() or key.endswith("time_series") or np.isnan(values).all()


@pytest.mark.parametrize(("key", "parameters"), DETECTORS, ids=str)
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_magnitudes_rank_as_ordinary_ones_or_are_refused(key, parameters, scale):
    values = RANDOM + 50
    values[40] = [65, 30, 70]
    scaled = operator("normalize")(exa=values * scale).exa
    np.testing.assert_allclose(scaled.frame, operator("normalize")(exa=values).exa.frame, atol=1e-9)
    try:
        found = scores(key, parameters, Table(values * scale))
    except OddflowError as error:
        assert "Normalize" in str(error)
    else:
        assert found.arg_max() == scores(key, parameters, Table(values)).arg_max()


@pytest.mark.parametrize(("key", "parameters"), DETECTORS, ids=str)
def test_adding_a_large_constant_to_a_column_changes_no_score(key, parameters):
    if key.endswith("svm"):
        parameters = {"gamma": 0.3}  # scikit-learn's default depends on the columns' means
    values = np.round(RANDOM * 1024) / 1024  # exact after the shift too
    if key.endswith(("auto", "cells")):
        values[:, 1] += 2.0**20  # Their signs and products give zero a meaning, so both avoid it.
    shifted = scores(key, parameters, Table(values + np.array([0, 2.0**30, 0])))
    np.testing.assert_allclose(
        shifted, scores(key, parameters, Table(values)), rtol=1e-4, atol=1e-5
    )
