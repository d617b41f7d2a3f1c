import numpy as np
import polars as pl
import pytest

import oddflow


def applied(model, frame):
    return oddflow.operator("apply_model")(exa=frame, mod=model).exa.frame


def test_one_hot_columns_stand_where_their_source_stood(step):
    frame = pl.DataFrame({"a": [1, 2, 3], "kind": ["y", None, "x"], "b": [4, 5, 6]})
    result = step("nominal_to_numerical", frame).exa.frame
    assert result.columns == ["a", "kind=(blank)", "kind=x", "kind=y", "b"]
    assert result.rows() == [(1, 0, 0, 1, 4), (2, 1, 0, 0, 5), (3, 0, 1, 0, 6)]


def test_a_category_spelled_like_a_blank_stays_apart_from_blanks(step):
    result = step("nominal_to_numerical", pl.DataFrame({"k": ["(blank)", "", None, "blank"]})).exa
    assert result.frame.sum().row(0) == (2, 1, 1)


def test_frequency_is_the_share_of_training_rows_and_unseen_values_are_counted(step, caplog):
    frame = pl.DataFrame({"kind": list("aaab")}, schema={"kind": pl.Categorical})
    model = step("nominal_to_numerical", frame, method="frequency").mod
    result = applied(model, pl.DataFrame({"kind": ["a", "b", "z", None]}))
    assert result["kind"].to_list() == [0.75, 0.25, 0, 0]
    assert '2 rows with a category of "kind" unseen in training ("z", "(blank)")' in caplog.text


def test_integers_follow_first_appearance_and_put_an_unseen_value_far_off(step):
    fitted = step("nominal_to_numerical", {"kind": ["y", None, "x", "y"]}, method="integer")
    assert fitted.exa["kind"].to_list() == [0, 1, 2, 0]
    assert applied(fitted.mod, {"kind": ["x", "z"]})["kind"].to_list() == [2, 6]


def test_numeric_codes_match_whether_read_as_whole_numbers_or_not(step):
    model = step("nominal_to_numerical", pl.DataFrame({"code": [1, 2]}), columns="code").mod
    assert applied(model, pl.DataFrame({"code": [2.0]})).row(0) == (0, 1)


def test_unseen_categories_can_be_all_zeros(step):
    model = step("nominal_to_numerical", pl.DataFrame({"k": ["a", "b"]}), unseen="zeros").mod
    assert applied(model, pl.DataFrame({"k": ["z"]})).row(0) == (0, 0)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    "detector",
    ["gaussian_detector", "detect_outlier_knn", "detect_outlier_isolation_forest"],
)
def test_an_unseen_category_never_looks_more_normal_than_a_known_one(step, detector, scaled):
    amounts = np.random.default_rng(0).normal(size=200)
    frame = pl.DataFrame({"amount": amounts, "kind": ["a"] * 150 + ["b"] * 47 + ["c"] * 3})
    table = step("nominal_to_numerical", frame).exa
    model = step(detector, step("normalize", table).exa if scaled else table).mod
    scores = applied(model, pl.DataFrame({"amount": [0.0] * 4, "kind": list("abcz")}))["score"]
    assert scores[3] == scores.max()


@pytest.mark.parametrize("method", ["one_hot", "frequency"])
def test_an_id_like_column_is_refused_with_fixes(step, method):
    frame = pl.DataFrame({"ticket": [f"t{number}" for number in range(5000)]})
    with pytest.raises(oddflow.OddflowError, match=r'"ticket" has 5,000 .* like an id') as caught:
        step("nominal_to_numerical", frame, method=method)
    assert caught.value.fixes[0].parameters == {"roles": {"ticket": "id"}}


def test_too_many_categories_for_one_hot_point_to_frequency(step):
    frame = pl.DataFrame({"town": [f"t{number % 600}" for number in range(5000)]})
    with pytest.raises(oddflow.OddflowError, match="by frequency"):
        step("nominal_to_numerical", frame)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float32, pl.Float64, pl.Decimal(10, 2)])
def test_a_code_is_one_category_whatever_type_holds_it(dtype):
    codes = pl.DataFrame({"code": [-0.0, 0.0, 70.0]}).cast(dtype)
    encoded = oddflow.operator("nominal_to_numerical", columns=["code"])(exa=codes).exa
    assert encoded.columns == ["code=0", "code=70"]
