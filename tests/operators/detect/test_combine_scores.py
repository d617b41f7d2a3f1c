import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine.storage.model_file import load_model, store_model


@pytest.fixture
def data():
    values = np.random.default_rng(0).normal(size=(500, 3)) * [1, 100, 1e4]
    return pl.DataFrame(values, schema=["a", "b", "c"])


@pytest.fixture
def members(data):
    scaled = oddflow.operator("normalize")(exa=data).exa
    ranged = oddflow.operator("normalize", method="range")(exa=data.select("a", "b")).exa
    return [
        oddflow.operator("detect_outlier_rpca")(exa=scaled),
        oddflow.operator("detect_outlier_univariate")(exa=ranged),
        oddflow.operator("detect_outlier_hbos")(exa=data),
    ]


def combined(data, members, **parameters):
    models = {f"mod_{number}": member.mod for number, member in enumerate(members, 1)}
    return oddflow.operator("combine_scores", **parameters)(exa=data, **models)


def applied(model, data):
    return oddflow.operator("apply_model")(exa=data, mod=model).exa["score"].to_numpy()


@pytest.mark.parametrize(("method", "merge"), [("average", np.mean), ("maximum", np.max)])
def test_each_member_is_measured_against_its_own_training_scores(data, members, method, merge):
    scores = np.array([member.exa["score"] for member in members])
    low, middle, high = np.quantile(scores, [0.1, 0.5, 0.9], axis=1, keepdims=True)
    expected = merge(np.arcsinh((scores - middle) / (high - low) * 2.563), axis=0)
    found = combined(data, members, aggregation_method=method)
    np.testing.assert_allclose(found.exa["score"], expected, atol=1e-9)


def test_a_stored_combination_prepares_raw_rows_for_each_member(data, members, tmp_path):
    found = combined(data, members)
    store_model(found.mod, tmp_path / "m.oddmodel")
    model = load_model(tmp_path / "m.oddmodel")
    np.testing.assert_array_equal(applied(model, data), found.exa["score"])
    assert applied(model, data[9:10].select("c", "a", "b"))[0] == found.exa["score"][9]


def test_scores_beyond_the_training_range_keep_their_order_and_name_the_column(data, members):
    found = combined(data, members)
    new = pl.DataFrame({"a": 0.0, "b": [1e3, 1e4, 1e8, 1e20], "c": 0.0})
    scores = applied(found.mod, new)
    assert scores[0] > found.exa["score"].max()
    assert (np.diff(scores) > 0).all()
    top = oddflow.operator("explain_outliers")(exa=new, mod=found.mod).exa
    assert set(top["reason_1"]) == {"b"}


def test_a_row_that_one_member_cannot_score_has_no_score(data, members):
    data[3, "c"] = None
    assert combined(data, members).exa["score"].is_null().arg_true().to_list() == [3]
    with pytest.raises(oddflow.OddflowError, match="no row has a score"):
        combined(data[3:4], members)


def test_a_member_whose_scores_are_nearly_all_tied_still_counts():
    data = {"x": [0.0] * 98 + [1, 5]}
    member = oddflow.operator("detect_outlier_univariate")(exa=data)
    scores = combined(data, [member, member]).exa["score"]
    assert 0 == scores[0] < scores[98] < scores[99] < 10
