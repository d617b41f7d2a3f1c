"""The steps that choose, order and name rows and columns."""

import numpy as np
import polars as pl
import pytest

import oddflow

LABELLED = oddflow.Table({"row": range(1020), "y": [0] * 1000 + [1] * 20}, {"y": "label"})


def test_keep_leaves_columns_with_a_role_and_drop_takes_any(step, machines):
    kept = step("select_attributes", machines, keep=["wait", " Speed"]).exa
    assert kept.columns == ["serial", "speed", "wait"]
    assert step("select_attributes", kept, drop="serial").exa.columns == ["speed", "wait"]
    with pytest.raises(oddflow.OddflowError, match='Did you mean "speed"'):
        step("select_attributes", machines, keep="sped")


@pytest.mark.parametrize(
    ("parameters", "staying"),
    [
        ({"keep_pattern": "s.*d|ite", "keep": "wait"}, ["serial", "speed", "wait"]),
        ({"drop_pattern": "s.*"}, ["serial", "power", "wait"]),
        ({"drop_pattern": "s.*", "keep_roles": False}, ["power", "wait"]),
        ({"kinds": "text"}, ["serial", "site"]),
        ({"keep": ["gone", "wait"], "drop": "lost", "ignore_absent": True}, ["serial", "wait"]),
    ],
)
def test_columns_are_chosen_by_pattern_or_kind_as_shown(
    step, machines, scored, parameters, staying
):
    assert step("select_attributes", machines, **parameters).exa.columns == staying
    shown = step("select_attributes", scored, **parameters).exa.to_polars()
    assert shown.drop("score", strict=False).columns == staying


def test_names_can_be_swapped_but_not_doubled(step):
    result = step("rename", {"a": [1], "b": [2]}, names={"a": "b", "b": "a"}).exa
    assert result.frame.row(0, named=True) == {"b": 1, "a": 2}
    with pytest.raises(oddflow.OddflowError, match='two columns would be called "b"'):
        step("rename", result, names={"a": "b"})


def test_every_row_is_matched_or_unmatched(step, caplog):
    result = step("filter_examples", {"x": [1.0, 7, None, np.nan, 3]}, condition="0 < x < 5")
    assert result.exa["x"].to_list() == [1, 3]
    assert len(result.unmatched) == 3
    assert "2 rows with a gap" in caplog.text


def test_sorting_is_stable_and_puts_gaps_last(step):
    frame = {"x": [2.0, np.nan, 1, 2, None, 2], "k": list("bcaaca"), "row": range(6)}
    assert step("sort", frame, by="x", descending=True).exa["row"].to_list() == [0, 3, 5, 2, 1, 4]
    result = step("sort", frame, by=["x", "k"], reverse="x").exa
    assert result["row"].to_list() == [3, 5, 0, 2, 1, 4]


def test_a_sample_has_its_exact_size_and_depends_on_the_seed_alone(step):
    def drawn(**parameters):
        return step("sample", LABELLED, **parameters).exa["row"].to_list()

    assert drawn(rows=50) == drawn(rows=50) == sorted(set(drawn(rows=50))) != drawn(rows=50, seed=1)
    assert (len(drawn(share=0.25)), len(drawn(rows=5000))) == (255, 1020)
    with pytest.raises(oddflow.OddflowError, match="both set"):
        drawn(rows=1, share=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_a_stratified_sample_keeps_the_proportions(step, seed):
    assert step("sample", LABELLED, share=0.1, stratify="y", seed=seed).exa["y"].sum() == 2


def test_shares_divide_the_rows_and_each_label_exactly(step):
    parts = step("split_data", LABELLED)
    assert [(len(part), part["y"].sum()) for part in parts] == [(612, 12), (204, 4), (204, 4)]
    assert sorted(row for part in parts for row in part["row"]) == list(range(1020))
    in_time = step("split_data", LABELLED, train=0.75, val=0, shuffle=False)
    assert (in_time.train["row"].max(), len(in_time.val), in_time.test["row"].min()) == (
        764,
        0,
        765,
    )


def test_the_anomaly_split_trains_on_known_normal_rows_only(step):
    labels = ["ok"] * 1000 + ["bad"] * 20 + [None] * 4
    table = oddflow.Table({"row": range(1024), "y": labels}, {"y": "label"})
    parts = step("split_data", table, method="anomaly")
    counts = [[part["y"].to_list().count(y) for y in ("ok", "bad", None)] for part in parts]
    assert counts == [[600, 0, 0], [200, 10, 2], [200, 10, 2]]


def test_impossible_splits_are_refused(step):
    with pytest.raises(oddflow.OddflowError, match="more than 1"):
        step("split_data", LABELLED, train=0.8, val=0.3)
    with pytest.raises(oddflow.OddflowError, match="no label"):
        step("split_data", LABELLED.frame, method="anomaly")


def test_duplicates_are_judged_by_the_regular_columns(step):
    frame = {"id": range(6), "x": [0.0, np.nan, -0.0, None, 2, 0], "k": list("aaaaab")}
    table = oddflow.Table(frame, {"id": "id"})
    result = step("remove_duplicates", table)
    assert (result.exa["id"].to_list(), result.duplicates["id"].to_list()) == ([0, 1, 4, 5], [2, 3])
    assert step("remove_duplicates", table, columns="k", keep="last").exa["id"].to_list() == [4, 5]


def test_a_generated_id_leaves_the_users_own_alone(step):
    result = step("generate_id", {"id": ["a", "b"]}, start=10).exa
    assert (result.frame.rows(), result.roles) == ([(10, "a"), (11, "b")], {"id_2": "id"})


def test_a_scored_table_is_filtered_and_sorted_by_what_it_shows(step, machines, scored):
    condition = "speed > 950 and site == 'north'"
    expected = machines.frame.filter(pl.col("speed") > 950, site="north").sort("power")
    matching = step("filter_examples", scored, condition=condition).exa
    result = step("sort", matching, by=["site", "power"]).exa
    assert result.to_polars().drop("score").equals(expected)
    assert result.history == scored.history
    prepared = step("filter_examples", scored, condition="speed > 950", original_values=False)
    assert not len(prepared.exa)


def test_a_scored_tables_columns_go_by_the_names_that_it_shows(step, machines, scored):
    result = step("select_attributes", scored, keep=["site", "power"]).exa.to_polars()
    assert result.drop("score").equals(machines.frame.select("serial", "site", "power"))
    result = step("rename", scored, names={"site": "plant", "speed": "rpm"}).exa.to_polars()
    assert result["plant", "rpm"].rows() == machines.frame["site", "speed"].rows()


def test_original_values_follow_their_rows_through_a_sample(step, machines, scored):
    result = step("sample", scored, rows=30, stratify="site").exa.to_polars().drop("score")
    assert result.equals(machines.frame.filter(pl.col("serial").is_in(result["serial"].implode())))


def test_ids_read_as_text_are_sorted_by_their_value(step):
    ids = step("sort", {"id": ["10", None, "9", "007"]}, by="id").exa["id"]
    assert ids.to_list() == ["007", "9", "10", None]
    assert step("sort", {"id": ["9", "10", "x"]}, by="id").exa["id"].to_list() == ["10", "9", "x"]


def test_a_choice_among_prepared_columns_leaves_them_prepared(step, scored):
    result = step("select_attributes", scored, keep_pattern="site=.*", original_values=False).exa
    assert result["site=north"].equals(scored["site=north"])


def test_a_mostly_blank_column_of_alarms_is_not_useless(step):
    frame = {"alarm": [None, None, "E1"], "site": ["a"] * 3, "on": [True, None, True]}
    assert step("remove_useless_attributes", frame).exa.columns == ["alarm"]


def test_the_size_of_a_set_is_rounded_to_the_nearest_row(step):
    assert list(map(len, step("split_data", {"x": range(10)}, train=0.58, val=0.2))) == [6, 2, 2]


def test_dropping_the_score_leaves_the_original_values(step, machines, scored):
    assert step("select_attributes", scored, drop="score").exa.to_polars().equals(machines.frame)
    prepared = step("select_attributes", scored, drop="score", original_values=False).exa
    assert prepared.to_polars().equals(scored.frame.drop("score"))
