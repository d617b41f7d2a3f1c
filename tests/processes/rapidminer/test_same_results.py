"""Where oddflow's own habits differ, an import computes as RapidMiner does, or says so.

The expected values are worked out from RapidMiner's rules, not recorded from it.
"""

from datetime import date

import numpy as np
import polars as pl
import pytest

GAPPY = pl.DataFrame({"n": [1, 2, 3], "x": [9.0, None, 1.0]})


def generated(rmp, text, data=GAPPY, macros=None, **more):
    step = rmp.op("generate_attributes", function_descriptions=[("y", text)], **more)
    return rmp.result(data, step, macros=macros)["y"].to_list()


def filtering(rmp, text, kind="attribute_value_filter"):
    key = "parameter_expression" if kind == "expression" else "parameter_string"
    return rmp.op("filter_examples", {"condition_class": kind, key: text})


def role(rmp, column, target, **more):
    return rmp.op(
        "set_role", name=f"{column} {target}", attribute_name=column, target_role=target, **more
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if(x > 5, 1, 0)", [1, 0, 0]),
        ("if(x <= 5, 1, 0)", [0, 0, 1]),
        ("x == 1", [False, False, True]),
        ("x != 1", [True, True, False]),
        ("round(-1.25 * n, 1)", [-1.2, -2.5, -3.7]),
        ("str(n / 3)", ["0.333", "0.667", "1"]),
    ],
)
def test_gaps_and_rounding_in_expressions(rmp, text, expected):
    assert generated(rmp, text) == expected


def test_a_negated_comparison_keeps_a_row_with_a_gap(rmp):
    assert rmp.result(GAPPY, filtering(rmp, "!(x > 5)", "expression"))["n"].to_list() == [2, 3]


def test_a_macro_is_text_unless_it_is_evaluated_or_the_operator_is_old(rmp):
    macros = {"a": 2024, "b": 1}
    assert generated(rmp, "%{a}+%{b}", macros=macros)[0] == "20241"
    assert generated(rmp, "eval(%{a}) + parse(%{b})", macros=macros)[0] == 2025
    assert generated(rmp, "%{a}+%{b}", macros=macros, version="5.3.015")[0] == 2025
    assert generated(rmp, "n > %{b}", macros=macros) == [False, True, True]


def test_near_numbers_share_a_category_and_categories_sort_as_text(rmp):
    data = pl.DataFrame({"n": [1, 2, 3, 4], "x": [9.0, 100, 10.0001, 10.0002]})
    to_text = rmp.op("numerical_to_polynominal", attribute_filter_type="single", attribute="x")
    result = rmp.result(data, to_text, rmp.op("sort", attribute_name="x"))
    assert result["x"].to_list() == ["10", "10", "100", "9"]


def test_the_interquartile_range_is_scaled_to_a_standard_deviation(rmp):
    data = pl.DataFrame({"x": np.arange(1, 1000), "z": 1})
    scale = rmp.op("normalize", method="interquartile range")
    result = rmp.result(data, scale, filtering(rmp, "x > 1"))
    assert len(result) == 129
    assert result["x"][-1] == pytest.approx(499 / (500 / 1.349))


def test_dbscan_takes_only_rows_closer_than_epsilon(rmp):
    data = pl.DataFrame({"x": [0, 0, 0, 1, 2, 3, 4, 5], "z": 0})
    assert (rmp.result(data, rmp.op("dbscan", min_points=3))["cluster"] == "noise").sum() == 5


@pytest.mark.parametrize(("version", "filler"), [("5.2.001", 2), ("5.2.000", 5 / 3)])
def test_the_average_is_rounded_in_a_column_of_integers(rmp, version, filler):
    data = pl.DataFrame({"n": [1, 2, 2, None], "x": [1.5, 2, 2, None], "z": 1})
    result = rmp.result(data, rmp.op("replace_missing_values", version=version))
    assert result.row(3) == pytest.approx((filler, 5.5 / 3, 1))


@pytest.mark.parametrize(("method", "day"), [("minimum", 3), ("maximum", 9)])
def test_minimum_and_maximum_fill_dates(rmp, method, day):
    data = pl.DataFrame({"n": [1, 2, 3], "day": [date(2024, 1, 9), None, date(2024, 1, 3)]})
    result = rmp.result(data, rmp.op("replace_missing_values", default=method))
    assert result["day"][1] == date(2024, 1, day)


@pytest.mark.parametrize("target", ["label", "id", "weight"])
@pytest.mark.parametrize(("version", "left"), [("5.3.014", "regular"), ("5.3.013", "ignore")])
def test_a_column_that_loses_its_role_becomes_regular(rmp, target, version, left):
    imported = rmp.chain(role(rmp, "n", target), role(rmp, "x", target, version=version))
    assert imported.run(GAPPY)["result_1"].schema["n"].role == left


def test_a_role_that_is_moved_within_one_operator_is_not_lost(rmp):
    swap = role(rmp, "n", "id", set_additional_roles=[("x", "label")])
    table = rmp.chain(role(rmp, "n", "label"), swap).run(GAPPY)["result_1"]
    assert table.roles == {"n": "id", "x": "label"}


def test_steps_after_an_isolation_forest_still_pick_the_oddest_rows(rmp):
    points = np.random.default_rng(0).normal(size=(200, 2))
    points[50] = 0, 30
    data, forest = pl.DataFrame(points, ["a", "b"]), rmp.op("anomalydetection:iforest")
    assert rmp.result(data, forest, rmp.op("sort", attribute_name="prediction"))["b"][0] == 30
    assert rmp.result(data, forest, filtering(rmp, "prediction < 3"))["b"].to_list() == [30]
    flag = rmp.op(
        "anomalydetection:generate_anomaly_flag",
        define_score_column="true",
        score_column="prediction",
    )
    assert rmp.result(data, forest, flag)["outlier"][50]
    applied = rmp.load(
        [forest, rmp.op("apply_model"), rmp.op("sort", attribute_name="prediction")],
        [
            "input 1 > iforest/exa",
            "input 2 > apply_model/unlabelled data",
            "iforest/mod > apply_model/model",
            "apply_model/labelled data > sort/example set input",
            "sort/example set output > result 1",
        ],
    )
    assert applied.run(data)["result_1"]["b"][0] == 30


@pytest.mark.parametrize(("version", "columns"), [("5.2.008", 2), ("5.3.000", 4)])
def test_old_nominal_to_numerical_gives_integers(rmp, version, columns):
    data = pl.DataFrame({"n": [1, 2, 3], "site": [*"abc"]})
    assert rmp.result(data, rmp.op("nominal_to_numerical", version=version)).width == columns


def test_numbers_with_many_gaps_are_useless(rmp):
    step = rmp.op("remove_useless_attributes", nominal_useless_above=0.3)
    assert rmp.result(GAPPY, step).columns == ["n"]


def test_aggregate_uses_weights_and_gives_a_group_of_one_no_deviation(rmp):
    data = pl.DataFrame({"g": [*"aab"], "x": [0, 10, 4], "w": [1, 9, 2]})
    wanted = [("x", "average"), ("x", "sum"), ("x", "standard_deviation")]
    step = rmp.op("aggregate", aggregation_attributes=wanted, group_by_attributes="g")
    result = rmp.result(data, role(rmp, "w", "weight"), step)
    assert result.select("mean(x)", "sum(x)").rows() == [(9, 90), (4, 8)]
    assert result["std(x)"][1] == 0


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("t = a.c", [1, 2]),
        ("t != a.c", [3, 4]),
        ("t = abc?", [1, 3]),
        ("t = (x", [4]),
        ("x = 0.3", [1, 2]),
        ("x != 0.3", [3, 4]),
        ("x > 0.3", [3]),
    ],
)
def test_the_old_filter_takes_patterns_and_nearly_equal_numbers(rmp, text, rows):
    data = {"n": [1, 2, 3, 4], "t": ["abc", "a.c", "ab", "(x"], "x": [0.3, 0.3000001, 0.4, None]}
    assert rmp.result(pl.DataFrame(data), filtering(rmp, text))["n"].to_list() == rows


@pytest.mark.parametrize(
    ("kind", "version", "key", "value"),
    [
        ("fast_k_means", "8.1.000", "k", 2),
        ("fast_k_means", "9.1.000", "k", 5),
        ("x_means", "8.1.000", "determine_good_start_values", False),
        ("x_means", "9.7.000", "k_min", 3),
    ],
)
def test_defaults_follow_the_version(rmp, kind, version, key, value):
    step = rmp.chain(rmp.op(kind, version=version)).steps[kind]
    assert step.parameters.get(key, 5) == value


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("generate_attributes", {"function_descriptions": [("y", "-x^2")]}, "squares -x"),
        ("normalize", {"method": "range transformation"}, "a constant column"),
        ("normalize", {"method": "interquartile range"}, "equal quartiles"),
        ("remove_correlated_attributes", {}, "text columns stay"),
        ("replace_missing_values", {"default": "value", "replenishment_value": 1}, "dates keep"),
        ("read_csv", {}, "no escape character"),
        (
            "read_csv",
            {
                "date_format": "dd.MM.yy",
                "data_set_meta_data_information": [("0", "day.true.date.attribute")],
            },
            "two-digit years",
        ),
    ],
)
def test_a_difference_that_stays_names_its_step(rmp, kind, settings, words):
    step = rmp.op(kind, settings)
    imported = rmp.load([step], []) if kind == "read_csv" else rmp.chain(step)
    assert any(f'"{kind}"' in line and words in line for line in imported.summary.splitlines())


def test_unfolding_a_form_is_no_difference(rmp):
    step = rmp.op("anomalydetection:rpca_based_anomaly", show_advanced_settings="true")
    assert "show_advanced_settings" not in rmp.chain(step).summary
