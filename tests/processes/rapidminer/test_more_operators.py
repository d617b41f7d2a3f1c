import numpy as np
import polars as pl
import pytest

import oddflow

LONG = pl.DataFrame({"day": [1, 1, 2], "site": ["n", "s", "n"], "x": [1, 5, 9]})
ONE = {"attribute_filter_type": "single"}


@pytest.mark.parametrize(
    ("kind", "settings", "column", "values"),
    [
        ("map", {"value_mappings": [("n", "north"), ("s", "?")]}, "site", ["north", None, "north"]),
        (
            "map",
            ONE
            | {
                "attribute": "x",
                "replace_what": 5,
                "replace_by": 0,
                "add_default_mapping": "true",
                "default_value": 1,
            },
            "x",
            [1, 0, 1],
        ),
        ("replace", {"replace_what": "(n)", "replace_by": r"\$$1$1"}, "site", ["$nn", "s", "$nn"]),
        ("discretize_by_bins", {"range_name_type": "short"}, "x", ["range1", "range1", "range2"]),
        (
            "discretize_by_user_specification",
            {"classes": [("high", "Infinity"), ("low", "1.0")]},
            "x",
            ["low", "high", "high"],
        ),
        (
            "blending:pivot",
            {
                "group_by_attributes": "day",
                "column_grouping_attribute": "site",
                "aggregation_attributes": [("x", "sum")],
            },
            "x_s",
            [5, None],
        ),
        (
            "de_pivot",
            {"attribute_name": [("v", "day|x")], "index_attribute": "i"},
            "v",
            [1, 1, 1, 5, 2, 9],
        ),
        ("transpose", {}, "row_2", ["1", "s", "5"]),
        ("nominal_to_binominal", {"transform_binominal": "true"}, "site=s", [0, 1, 0]),
    ],
)
def test_an_operator_gives_what_rapidminers_would(rmp, kind, settings, column, values):
    imported = rmp.chain(rmp.op(kind, settings))
    assert "no setting like" not in imported.summary
    assert imported.run(LONG)["result_1"].to_polars()[column].to_list() == values


def test_a_correlation_matrix_and_a_typed_table_reach_the_results(rmp):
    typed = rmp.op(
        "utility:create_exampleset",
        generator_type="comma separated text",
        input_csv_text="a,b\n1,4\n2,2",
    )
    wires = [
        "create_exampleset/output > correlation_matrix/example set",
        "correlation_matrix/matrix > result 1",
    ]
    result = rmp.load([typed, rmp.op("concurrency:correlation_matrix")], wires).run(LONG)
    assert result["result_1"]["b"].to_list() == pytest.approx([-1, 1])


def test_a_flattened_tree_has_its_linkage_and_its_distribution(rmp):
    kinds = ("agglomerative_clustering", "flatten_clustering", "item_distribution_performance")
    steps = [rmp.op(kind, name=name) for kind, name in zip(kinds, "abc", strict=True)]
    wires = [
        *(
            "input 1 > a/example set",
            "a/cluster model > b/hierarchical",
            "a/example set > b/example set",
        ),
        *(
            "b/flat > c/cluster model",
            "b/example set > result 1",
            "c/performance vector > result 2",
        ),
    ]
    result = rmp.load(steps, wires).run(pl.DataFrame({"x": [0, 2, 4, 6, 9, 12], "z": 0}))
    assert result["result_1"]["cluster"].str.tail(1).to_list() == [*"000012"]
    assert result["result_2"].frame.item() == pytest.approx(18 / 36)


def test_a_detector_is_cross_validated(rmp):
    forest = rmp.op("anomalydetection:iforest", score_calculation="normalized_score")
    training = rmp.canvas([forest], ["training set > iforest/exa", "iforest/mod > model"])
    testing = rmp.canvas([rmp.op("apply_model"), rmp.op("anomalydetection:Generate ROC")], [])
    steps = [
        rmp.op("set_role", attribute_name="odd", target_role="label"),
        rmp.op(
            "concurrency:cross_validation", name="cv", number_of_folds=2, inside=training + testing
        ),
    ]
    wires = [
        "input 1 > set_role/exa",
        "set_role/exa > cv/example set",
        "cv/performance 1 > result 1",
    ]
    odd = np.arange(100) % 25 == 0
    data = pl.DataFrame({"x": np.random.default_rng(0).normal(size=100) + 50 * odd, "odd": odd})
    assert rmp.load(steps, wires).run(data)["result_1"].auc > 0.95


def test_a_loop_over_files_reads_each_and_knows_its_name(rmp, workdir):
    inner = [
        rmp.op("read_csv", column_separators=","),
        rmp.op("generate_attributes", name="g", function_descriptions=[("from", "%{file_name}")]),
    ]
    inside = rmp.canvas(
        inner, ["file object > read_csv/file", "read_csv/output > g/exa", "g/exa > output 1"]
    )
    loop = rmp.op(
        "concurrency:loop_files", directory="C:\\days", filter_by_glob="a*", inside=inside
    )
    wires = ["loop_files/output 1 > append/example set 1", "append/merged set > result 1"]
    rmp.load([loop, rmp.op("append")], wires)
    (workdir / "in").mkdir()
    for name in ("a1", "a2", "b"):
        LONG.head(1).write_csv(workdir / "in" / f"{name}.csv")
    result = oddflow.run(workdir / "new.yaml", {"days": "in"})["result_1"]
    assert result["from"].to_list() == ["a1.csv", "a2.csv"]


def test_execute_process_runs_the_imported_process(rmp, process):
    process(
        'steps: {t: {op: create_table, text: "a\\n7"}}\noutputs: {result_1: t.exa}', "other.yaml"
    )
    step = rmp.op("productivity:execute_process", process_location="../Other")
    imported = rmp.load([step], ["execute_process/result 1 > result 1"])
    assert imported.run(LONG, other="other.yaml")["result_1"]["a"].item() == 7


def test_k_medoids_keeps_a_wild_row_from_dragging_its_centre(rmp):
    step = rmp.op("k_medoids", k=1)
    imported = rmp.load([step], ["input 1 > k_medoids/exa", "k_medoids/cluster model > result 1"])
    model = imported.run(pl.DataFrame({"x": [1, 2, 3, 4, 900], "z": 0}))["result_1"]
    assert model.centroids.tolist() == [[3, 0]]


def test_the_replicator_network_scores_a_wild_row_highest(rmp):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), ["a", "b"])
    data[7, "a"] = 50
    step = rmp.op("anomalydetection:Replicator Neural Network (RNN)")
    assert rmp.result(data, step)["score"].arg_max() == 7
