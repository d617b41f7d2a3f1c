import numpy as np
import polars as pl
import pytest

import oddflow

KNN = "anomalydetection:k-NN Global Anomaly Score"
SELECT = "select_attributes"
SPECIAL = "include_special_attributes"


@pytest.fixture
def numbers(readings):
    return readings.select("heat", "flow")


def where(rmp, entry):
    return rmp.op("filter_examples", filters_list=[("filters_entry_key", entry)])


def subset(names, **more):
    return {"attribute_filter_type": "subset", "attributes": names, **more}


@pytest.mark.parametrize(
    ("kind", "settings", "column"),
    [
        ("k-NN Global Anomaly Score", {}, "outlier"),
        ("Local Outlier Factor (LOF)", {}, "outlier"),
        ("Connectivity-Based Outlier Factor (COF)", {}, "outlier"),
        ("Local Outlier Probablity (LoOP)", {}, "outlier"),
        ("Influenced Outlierness (INFLO)", {}, "outlier"),
        ("Local Correlation Integeral (LOCI)", {}, "outlier"),
        ("approximate Local Correlation Integral (aLOCI)", {}, "outlier"),
        ("One-Class LIBSVM Anomaly Score", {}, "outlier"),
        ("Histogram-based Outlier Score (HBOS)", {"number of bins": 20}, "score"),
        ("Robust Principal Component Analysis Anomaly Score (rPCA)", {}, "outlier"),
        ("rpca_based_anomaly", {"component_usage": "only use minor components"}, "prediction"),
        ("univariate_anomaly_detection", subset("flow", method="z-Score"), "prediction"),
        ("time_series_anomaly_detection", {"method": "z-Score"}, "score"),
        ("iforest", {"score_calculation": "normalized_score"}, "prediction"),
    ],
)
def test_each_detector_finds_a_fault_under_rapidminers_column_name(rmp, kind, settings, column):
    points = np.random.default_rng(0).normal(size=(80, 1)) * [1, 1] + np.arange(80)[:, None] % 2 * [
        0,
        0.3,
    ]
    points[50] = 0, 30
    result = rmp.result(
        pl.DataFrame(points, ["heat", "flow"]),
        rmp.op("normalize"),
        rmp.op(f"anomalydetection:{kind}", settings, name="Detect"),
        where(rmp, f"{column}.is_not_missing."),
        rmp.op("sort", attribute_name=column, sorting_direction="decreasing"),
    )
    assert result["flow"][0] == 30


def test_a_time_series_detector_keeps_rapidminers_default_method(rmp):
    line = pl.DataFrame({"flow": [*range(1, 20), 30.0]}, strict=False)
    scores = rmp.result(line, rmp.op("anomalydetection:time_series_anomaly_detection"))["score"]
    assert scores.null_count() == 12 and scores[-1] == pytest.approx((30 - 20) / 20)


def clustered(rmp, kind, settings=None):
    operators = [
        rmp.op("concurrency:k_means", k=2),
        rmp.op(f"anomalydetection:{kind}", settings, name="Detect"),
    ]
    wires = [
        "input 1 > k_means/example set",
        "k_means/clustered set > Detect/clustered set",
        "k_means/cluster model > Detect/cluster Model",
        "Detect/exa > result 1",
    ]
    return rmp.load(operators, wires)


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("cluster_based_anomaly", {}, {"use_cluster_size_as_weighting_factor": True}),
        (
            "cluster_based_anomaly",
            {"algorithm": "LDCOF", "alpha": "80.0"},
            {"algorithm": "ldcof", "divide_clusters_like_cblof": True, "alpha": 80},
        ),
        (
            "cluster_based_anomaly",
            {"algorithm": "LDCOF", "divide clusters like cblof": "true", "gamma_(ldcof)": 0.3},
            {"algorithm": "ldcof", "gamma_ldcof": 0.3},
        ),
        (
            "cluster_based_anomaly",
            {"algorithm": "CMGOS", "limit computations_": "true", "maximum_": 50, "maximum": 9},
            {"algorithm": "cmgos", "limit_computations": True, "maximum": 50},
        ),
        (
            "Local Density Cluster-Based Outlier Factor (LDCOF)",
            {
                "gamma": 0.3,
                "measure_types": "NumericalMeasures",
                "numerical_measure": "ManhattanDistance",
            },
            {"algorithm": "ldcof", "gamma_ldcof": 0.3, "measure": "manhattan"},
        ),
        (
            "Clustering-based Multivariate Gaussian Outlier Score (CMGOS)",
            {"covariance estimation": "Regularisation", "lambda": 0.5},
            {"algorithm": "cmgos", "covariance_estimation": "regularization", "lambda": 0.5},
        ),
    ],
)
def test_clustering_detectors_keep_the_meaning_of_their_settings(
    rmp, numbers, kind, settings, expected
):
    imported = clustered(rmp, kind, settings)
    assert imported.steps["Detect"].parameters == expected
    assert imported.run(numbers)["result_1"]["score"].is_finite().all()


def test_the_first_cluster_of_rapidminers_dbscan_is_our_noise(rmp, numbers):
    steps = [rmp.op("normalize"), rmp.op("dbscan"), where(rmp, "cluster.equals.cluster_0")]
    assert rmp.result(numbers, *steps)["cluster"].to_list() == ["noise"]


@pytest.mark.parametrize("selection", [subset("outlier"), {}])
def test_a_normalised_score_stays_normalised(rmp, numbers, selection):
    settings = {**selection, SPECIAL: "true", "method": "range transformation"}
    result = rmp.result(numbers, rmp.op(KNN), rmp.op("normalize", settings))
    assert (result["score"].min(), result["score"].max()) == pytest.approx((0, 1))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("k_means", {"k": 2, "determine_good_start_values": False}), ("concurrency:k_means", {})],
)
def test_a_silent_file_means_rapidminers_defaults(rmp, kind, expected):
    assert rmp.chain(rmp.op(kind)).steps["k_means"].parameters == expected


def test_steps_after_a_detector_calculate_with_the_normalised_values(rmp, numbers):
    result = rmp.result(numbers, rmp.op("normalize"), rmp.op(KNN), where(rmp, "heat.lt.0"))
    assert result["heat"].to_list() == numbers.filter(pl.col("heat") < 640)["heat"].to_list()


def test_a_stale_name_in_a_selection_does_not_undo_the_preparation(rmp, readings):
    steps = [rmp.op("nominal_to_numerical"), rmp.op("normalize"), rmp.op(KNN)]
    drop = rmp.op(SELECT, subset("gone", invert_selection="true"))
    data = readings.select("site", "heat")
    assert len(rmp.result(data, *steps, drop, where(rmp, "heat.lt.0"))) == 150


def test_a_renamed_score_outlives_the_next_detector(rmp, numbers):
    rename = rmp.op("rename", old_name="outlier", new_name="near")
    result = rmp.result(numbers, rmp.op(KNN, k=1), rename, rmp.op(KNN, k=30, name="Again"))
    assert (result["near"] < result["score"]).all()


def test_the_flag_can_be_filtered_by_its_text(rmp, numbers):
    flag = rmp.op("anomalydetection:generate_anomaly_flag", contamination_threshold=0.01)
    for test, rows in [("equals.Outlier", 3), ("does_not_equal.Outlier", 297)]:
        assert (
            len(rmp.result(numbers, rmp.op(KNN), flag, where(rmp, f"outlier_flag.{test}"))) == rows
        )


def test_removing_outliers_keeps_text_columns_and_rows_with_gaps(rmp, readings):
    data = readings.select("site", "heat", "flow")
    data[3, "heat"] = None
    detect = rmp.op("detect_outlier_distances", number_of_outliers=1)
    result = rmp.result(data, rmp.op("normalize"), detect, where(rmp, "outlier.equals.false"))
    assert result.select(data.columns).equals(data.filter(pl.col("flow") != 9.5))


def test_generate_roc_gives_the_auc(rmp, readings):
    operators = [
        rmp.op("set_role", attribute_name="failed", target_role="label"),
        rmp.op(KNN, name="Detect"),
        rmp.op("anomalydetection:Generate ROC", {"label value for outliers": "1"}, name="ROC"),
    ]
    wires = ["input 1 > set_role/exa", "set_role/exa > Detect/exa", "Detect/exa > ROC/example set"]
    imported = rmp.load(operators, [*wires, "ROC/auc > result 1"])
    assert imported.run(readings.select("flow", "failed"))["result_1"]["auc"][0] == 1


@pytest.mark.parametrize(
    ("kind", "settings", "columns"),
    [
        (SELECT, subset("|flow|gone"), "serial flow"),
        (SELECT, subset("flow", **{SPECIAL: "true"}), "flow"),
        (SELECT, subset("serial|heat", invert_selection="true"), "serial site flow failed"),
        (SELECT, {"attribute_filter_type": "value_type", "value_type": "nominal"}, "serial site"),
        (
            SELECT,
            {"attribute_filter_type": "regular_expression", "regular_expression": "f.*"},
            "serial flow failed",
        ),
        (
            f"blending:{SELECT}",
            {
                "type": "exclude attributes",
                "attribute_filter_type": "a subset",
                "select_subset": "serial\u241eheat",
                "also_apply_to_special_attributes_(id,_label..)": "true",
            },
            "site flow failed",
        ),
    ],
)
@pytest.mark.parametrize("described", [False, True])
def test_a_selection_is_the_same_whether_or_not_the_columns_are_known(
    rmp, readings, kind, settings, columns, described
):
    types = ["polynominal", "binominal", "real", "real", "integer"]
    about = [
        (str(n), f"{name}.true.{types[n]}.attribute") for n, name in enumerate(readings.columns)
    ]
    operators = [
        rmp.op("read_csv", column_separators=",", data_set_meta_data_information=about * described),
        rmp.op("set_role", attribute_name="serial", target_role="id"),
        rmp.op(kind, settings),
    ]
    wires = [
        "read_csv/output > set_role/exa",
        f"set_role/exa > {SELECT}/exa",
        f"{SELECT}/exa > result 1",
    ]
    assert rmp.load(operators, wires).run(readings)["result_1"].columns == columns.split()


def test_an_inverted_selection_spares_its_columns(rmp, numbers):
    result = rmp.result(numbers, rmp.op("normalize", subset("heat", invert_selection="true")))
    assert result["heat"].equals(numbers["heat"])
    assert result["flow"].std() == pytest.approx(1)


def test_gaps_are_filled_column_by_column(rmp):
    data = pl.DataFrame({"a": [1, None, 2, 9], "b": [1, 2, None, 9]})
    result = rmp.result(data, rmp.op("replace_missing_values", columns=[("b", "zero")]))
    assert (result["a"][1], result["b"][2]) == (4, 0)


def test_encoded_and_aggregated_columns_are_found_by_rapidminers_names(rmp, readings):
    result = rmp.result(
        readings.select("site", "heat"),
        rmp.op("nominal_to_numerical"),
        rmp.op(
            "aggregate",
            group_by_attributes="site = north",
            aggregation_attributes=[("heat", "average")],
        ),
        rmp.op("blending:sort", sort_by=[("average(heat)", "descending")]),
        rmp.op("rename", old_name="average(heat)", new_name="usual"),
    )
    assert result["usual"].to_list() == pytest.approx([680, 600], abs=2)


def test_clusters_can_be_joined_back_by_the_ids_that_rapidminer_makes_up(rmp, numbers):
    operators = [rmp.op("generate_id"), rmp.op("k_means"), rmp.op("concurrency:join")]
    wires = [
        "input 1 > generate_id/exa",
        "generate_id/original > k_means/example set",
        "generate_id/exa > join/left",
        "k_means/clustered set > join/right",
        "join/join > result 1",
    ]
    joined = rmp.load(operators, wires).run(numbers)["result_1"]
    assert joined.columns == ["id", "heat", "flow", "cluster"]
    assert joined["cluster"].to_list() == ["cluster_0", "cluster_1"] * 150


def test_a_model_takes_separately_normalised_rows_as_they_come(rmp, numbers):
    operators = [
        rmp.op("split_data", partitions=[("ratio", 0.7), ("ratio", 0.3)]),
        rmp.op("normalize", name="Train"),
        rmp.op("normalize", name="Test"),
        rmp.op("k_means"),
        rmp.op("apply_model"),
    ]
    wires = [
        "input 1 > split_data/example set",
        "split_data/partition 1 > Train/exa",
        "split_data/partition 2 > Test/exa",
        "Train/exa > k_means/example set",
        "k_means/cluster model > apply_model/model",
        "Test/exa > apply_model/unlabelled data",
        "apply_model/labelled data > result 1",
    ]
    result = rmp.load(operators, wires).run(numbers)["result_1"]
    assert (len(result), result["cluster"].n_unique()) == (90, 2)


def test_parsed_numbers_can_be_added_across(rmp):
    data = pl.DataFrame({"a": ["1,5", "none"], "b": [1, 2]})
    parse = rmp.op("parse_numbers", subset("a", decimal_character=","))
    result = rmp.result(data, parse, rmp.op("generate_aggregation", attribute_name="all"))
    assert result["all"].to_list() == [2.5, 2]


def test_a_file_without_a_header_gets_the_described_names_types_and_roles(rmp, workdir):
    (workdir / "codes.csv").write_text("7;1,5;x;3\n8;2,5;y;4\n")
    about = [
        "key.true.integer.id",
        r"a\.b.true.real.attribute",
        "c.false.7.attribute",
        "d.true.7.attribute",
    ]
    reader = rmp.op(
        "read_csv",
        csv_file="codes.csv",
        first_row_as_names="false",
        decimal_character=",",
        data_set_meta_data_information=[(str(n), entry) for n, entry in enumerate(about)],
    )
    rmp.load([reader], ["read_csv/output > result 1"])
    table = oddflow.run("new.yaml")["result_1"]
    assert table.to_polars().row(0, named=True) == {"key": "7", "a.b": 1.5, "d": "3"}
    assert table.roles == {"key": "id"}


def test_a_header_of_numbers_and_grouped_digits_are_read_as_the_reader_says(rmp, workdir):
    (workdir / "sales.csv").write_text("2023;2024\n1,250;7\n2,500;8\n")
    reader = rmp.op("read_csv", csv_file="sales.csv", grouped_digits="true")
    rmp.load([reader], ["read_csv/output > result 1"])
    assert oddflow.run("new.yaml")["result_1"]["2023"].to_list() == [1250, 2500]


def test_a_stratified_sample_without_a_known_label_says_so(rmp):
    assert "not stratified" in rmp.chain(rmp.op("sample_stratified")).summary
