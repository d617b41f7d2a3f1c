"""The data rules, on awkward tables, for every statistical detector and the automatic one."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

import oddflow
from oddflow.engine import parallel
from oddflow.engine.storage.model_file import load_model, store_model

DETECTORS = {
    "auto": ("auto", {}),
    "hbos": ("hbos", {}),
    "hbos dynamic": ("hbos", {"bin_mode": "dynamic", "number_of_bins": 10}),
    "hbos ranked": ("hbos", {"ranked": True}),
    "rpca": ("rpca", {}),
    "rpca major": ("rpca", {"component_usage": "major", "cumulative_variance": 0.99}),
    "quartiles": ("univariate", {}),
    "z-score": ("univariate", {"method": "z_score", "aggregation_method": "product"}),
    "histogram": ("univariate", {"method": "histogram"}),
    "percentile": ("univariate", {"method": "percentile_distance"}),
}
every_detector = pytest.mark.parametrize("name", DETECTORS)


def detect(name, data):
    key, parameters = DETECTORS[name]
    return oddflow.operator(f"detect_outlier_{key}", **parameters)(exa=data)


def scores_of(result):
    return result.exa["score"].to_numpy()


def applied(model, data):
    return scores_of(oddflow.operator("apply_model")(exa=data, mod=model))


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@every_detector
def test_a_stored_model_repeats_every_bit_of_a_score_in_any_batch(name, tmp_path):
    data = normal(700, 12)
    data[::50, 3] = data[::75, 5] = np.nan
    found = detect(name, data)
    store_model(found.mod, tmp_path / "m.oddmodel")
    model = load_model(tmp_path / "m.oddmodel")
    for rows in (
        slice(None),
        slice(0, 0),
        slice(0, 1),
        slice(1, 2),
        slice(150, 151),
        slice(3, 300),
    ):
        np.testing.assert_array_equal(applied(model, data[rows]), scores_of(found)[rows])


@every_detector
def test_the_number_of_threads_changes_nothing(name):
    data = normal(20_000, 16)
    with parallel.at_most(1):
        alone = scores_of(detect(name, data))
    np.testing.assert_array_equal(scores_of(detect(name, data)), alone)


@every_detector
def test_a_large_offset_changes_nothing(name):
    data = np.round(normal(400, 3) * 2**16) / 2**16
    shifted = scores_of(detect(name, data + 2.0**24))
    np.testing.assert_allclose(shifted, scores_of(detect(name, data)), rtol=1e-5, atol=1e-5)


@every_detector
@pytest.mark.parametrize("data", [np.ones((1, 3)), np.full((30, 2), 0.1)], ids=["one", "equal"])
def test_equal_rows_score_alike_and_below_a_different_one(name, data):
    found = detect(name, data)
    (usual,) = set(scores_of(found))
    assert usual <= applied(found.mod, data[:1] + 1)[0] < np.inf
    if name != "rpca major":
        assert usual < applied(found.mod, data[:1] + 1)[0]


@every_detector
def test_the_wild_value_of_a_mostly_tied_column_comes_first(name):
    scores = scores_of(detect(name, np.array([[0.0] * 45 + [1, 1, 2, 2, 50]]).T))
    assert np.isfinite(scores).all()
    assert scores[-1] == scores.max() > scores[0]


@every_detector
def test_a_table_without_values_or_rows_is_refused(name):
    with pytest.raises(oddflow.OddflowError, match="no values"):
        detect(name, np.full((5, 2), np.nan))
    with pytest.raises(oddflow.OddflowError, match="no rows"):
        detect(name, np.empty((0, 2)))


@every_detector
def test_more_columns_than_rows_find_the_shifted_row_or_are_refused(name):
    data = normal(20, 60)
    data[4] += 8
    if name.startswith("rpca"):
        with pytest.raises(oddflow.OddflowError, match="fewer columns than rows"):
            detect(name, data)
    else:
        assert scores_of(detect(name, data)).argmax() == 4


@every_detector
@pytest.mark.parametrize("factor", [2.0**-996, 2.0**996], ids=["1e-300", "1e300"])
def test_extreme_magnitudes_keep_the_scores_or_are_refused(name, factor):
    data = normal(200, 3)
    if name.startswith("rpca"):
        with pytest.raises(oddflow.OddflowError, match=r"att1.*Normalize"):
            detect(name, data * factor)
    else:
        scores = scores_of(detect(name, data * factor)) / (factor if name == "percentile" else 1)
        np.testing.assert_allclose(scores, scores_of(detect(name, data)), atol=1e-9)


@every_detector
@pytest.mark.filterwarnings("error")
def test_the_largest_floats_in_new_rows_get_finite_top_scores_and_a_reason(name):
    found = detect(name, normal(200, 3) / 100)
    wild = np.array([[1.7e308, 0.01, 0.01], [-1.7e308, 1.7e308, -1.7e308]])
    scores = applied(found.mod, wild)
    assert np.isfinite(scores).all()
    assert scores[1] > scores_of(found).max()
    reasons = oddflow.operator("explain_outliers")(exa=wild[:1], mod=found.mod).exa
    assert reasons["reason_1"][0] == "att1"


@pytest.mark.parametrize("name", ["auto", "hbos", "rpca", "rpca major", "quartiles", "histogram"])
def test_a_corrupted_column_of_sixteen_is_the_first_reason(name):
    rng = np.random.default_rng(1)
    data = (normal(3100, 16) + normal(3100, 1, seed=2)) * np.geomspace(1, 1000, 16)
    train, planted, columns = data[:3000], data[3000:], rng.integers(16, size=100)
    planted[np.arange(100), columns] += rng.choice([-8, 8], 100) * train.std(axis=0)[columns]
    model = detect(name, oddflow.operator("normalize")(exa=train).exa).mod
    top = oddflow.operator("explain_outliers", top=100)(exa=planted, mod=model).exa.to_polars()
    expected = pl.Series([f"att{column + 1}" for column in columns])
    assert (top.sort("row")["reason_1"] == expected).mean() >= 0.95


@pytest.mark.parametrize(
    ("name", "field", "damage"),
    [
        ("auto", "exemplars", lambda array: array[:0]),
        ("auto", "counts", np.zeros_like),
        ("auto", "core_axes", lambda array: array[1:]),
        ("auto", "view_spreads", np.zeros_like),
        ("hbos", "sizes", lambda array: array + 1),
        ("hbos", "starts", np.negative),
        ("hbos", "counts", np.zeros_like),
        ("rpca", "scale", np.zeros_like),
        ("quartiles", "unit", np.zeros_like),
        ("histogram", "histograms", lambda histograms: histograms[1:]),
    ],
)
def test_a_model_whose_arrays_do_not_fit_is_refused(name, field, damage):
    model = detect(name, normal(50, 3)).mod
    fields = {field: getattr(model, field) for field in type(model).model_fields}
    type(model)(**fields)
    with pytest.raises(ValidationError):
        type(model)(**fields | {field: damage(fields[field])})
