"""Append, Join and Aggregate."""

import numpy as np
import polars as pl
import pytest

import oddflow

LEFT = oddflow.Table({"id": ["3", "1", None, "9"], "x": [30, 10, 0, 90]}, {"id": "id"})
RIGHT = oddflow.Table({"ID": [1, 3, 5, None], "x": [1.5, 3.5, 5.5, 0], "y": list("abcd")})


@pytest.fixture
def join(step):
    def run(left, right, **parameters):
        return step("join", inputs={"left": left, "right": right}, **parameters).exa

    return run


@pytest.fixture
def append(step):
    def run(first, second, **parameters):
        return step("append", inputs={"exa": first, "exa_2": second}, **parameters).exa

    return run


def rescored(model, table):
    return oddflow.operator("apply_model")(exa=table, mod=model).exa


def test_append_matches_columns_by_name(append):
    result = append({"a": [1], "b": ["x"]}, {"B": ["y"], "a": [2.5]})
    assert result.frame.rows() == [(1, "x"), (2.5, "y")]


def test_a_label_stays_out_of_the_calculation_whichever_table_declared_it(append):
    labelled = oddflow.Table({"x": [2], "y": [1]}, {"y": "label"})
    assert append({"x": [1], "y": [0]}, labelled).roles == {"y": "label"}


def test_append_refuses_other_columns_unless_told_to_leave_gaps(append):
    with pytest.raises(oddflow.OddflowError, match='`exa` has no column "b"'):
        append({"a": [1]}, {"a": [2], "b": ["y"]})
    with pytest.raises(oddflow.OddflowError, match='"a" holds text at `exa_2` but numbers'):
        append({"a": [1]}, {"a": ["2"]})
    result = append({"a": [1]}, {"a": [2], "b": ["y"]}, missing_columns="empty")
    assert result.frame.rows() == [(1, None), (2, "y")]


def test_append_takes_a_table_that_was_renamed_or_given_a_source_column(step, append):
    renamed = step("rename", {"old": [2]}, names={"old": "a"}).exa
    assert append({"a": [1]}, renamed)["a"].to_list() == [1, 2]
    may, june = (
        step("generate_attributes", {"a": [1]}, attributes={"month": f"'{month}'"}).exa
        for month in ("may", "june")
    )
    assert append(may, june)["month"].to_list() == ["may", "june"]


def test_append_keeps_the_steps_that_all_tables_share(step, append):
    def generated(table, **attributes):
        return step("generate_attributes", table, attributes=attributes).exa

    celsius = {"heat": [20, 30, 25], "load": [1, 2, 9]}
    converted = generated({"heat": [50, 59], "load": [3, 4]}, heat="(heat - 32) / 1.8")
    both = append(*(generated(table, load="log(load)") for table in (celsius, converted)))
    found = step("gaussian_detector", both)
    raw = found.exa.to_polars().drop("score", "outlier", strict=False)
    assert raw.rows() == [(20, 1), (30, 2), (25, 9), (10, 3), (15, 4)]
    assert rescored(found.mod, raw)["score"].equals(found.exa["score"])


def test_tables_scaled_differently_are_not_appended(step, append, machines):
    with pytest.raises(oddflow.OddflowError, match="prepared differently"):
        append(step("normalize", machines).exa, machines)


def test_scored_tables_append_in_their_original_units(step, append, machines):
    found = step("detect_outlier_knn", step("pca", machines.select(["speed", "power"])).exa)
    raw = machines.frame["speed", "power"]
    for second in (found.exa, rescored(found.mod, raw)):
        assert append(found.exa, second).to_polars().drop("score").equals(pl.concat([raw, raw]))


@pytest.mark.parametrize(
    ("how", "ids", "ys"),
    [
        ("left", ["3", "1", None, "9"], ["b", "a", None, None]),
        ("inner", ["3", "1"], ["b", "a"]),
        ("right", ["3", "1", "5", None], ["b", "a", "c", "d"]),
        ("outer", ["3", "1", None, "9", "5", None], ["b", "a", None, None, "c", "d"]),
    ],
)
def test_each_kind_of_join_keeps_its_rows_in_the_left_tables_order(join, how, ids, ys):
    result = join(LEFT, RIGHT, how=how)
    assert result.columns == ["id", "x", "x_2", "y"]
    assert (result["id"].to_list(), result["y"].to_list()) == (ids, ys)


def test_join_counts_rows_that_are_lost_or_repeated(join, caplog):
    right = {"key": ["1", "1"], "x": [1, 2]}
    result = join(LEFT, right, how="inner", keys="id", right_keys="key", duplicates="drop")
    assert result.frame.rows() == [("1", 10), ("1", 10)]
    assert "3 rows of the left table without a match: left out" in caplog.text
    assert "repeat too: 1 more" in caplog.text


def test_joins_that_cannot_work_are_refused(join):
    with pytest.raises(oddflow.OddflowError, match="no id in common"):
        join(RIGHT, RIGHT)
    same = {"k": np.zeros(10_000)}
    with pytest.raises(oddflow.OddflowError, match="100,000,000 rows"):
        join(same, same, keys="k")


def test_keys_are_compared_in_their_original_values(step, join):
    scaled = step("normalize", {"k": [10, 20, 30]}).exa
    assert join(scaled, {"k": [20], "y": ["b"]}, keys="k")["y"].to_list() == [None, "b", None]


def test_two_scored_tables_join_with_one_score_and_their_original_values(join, machines, scored):
    result = join(scored, scored.take(np.arange(300)[::-1].copy()))
    assert (result.roles["score"], result.roles["score_2"]) == ("score", "ignore")
    assert result.to_polars()["power_2"].to_list() == machines["power"].to_list()


@pytest.mark.parametrize("shared_fit", [False, True])
def test_a_model_replays_the_preparation_of_both_sides(step, join, machines, shared_fit):
    source = step("normalize", machines).exa if shared_fit else machines
    left, right = (source.select(["serial", name]) for name in ("speed", "power"))
    left, right = step("normalize", left, method="range").exa, step("pca", right).exa
    found = step("gaussian_detector", join(left, right))
    assert rescored(found.mod, machines.frame)["score"].equals(found.exa["score"])


def test_one_sides_scaling_is_not_replayed_on_the_other_sides_raw_columns(step, join, machines):
    raw = machines.select(["serial", "speed", "power"])
    joined = join(step("pca", step("normalize", raw).exa, components=1).exa, raw)
    found = step("gaussian_detector", joined)
    assert rescored(found.mod, joined.frame)["score"].equals(found.exa["score"])
    with pytest.raises(oddflow.OddflowError, match='needs column "pc_1"'):
        rescored(found.mod, raw)


def test_aggregate_leaves_gaps_out_and_cannot_wrap_around(step):
    frame = {"k": ["b", None, "b", "b"], "x": [1.0, 5, np.nan, 4], "n": [2**62] * 4}
    statistics = dict.fromkeys(["mean", "median", "std", "max", "mode", "count", "distinct"], "x")
    result = step("aggregate", frame, by="k", sum="n", **statistics).exa
    assert result.roles == {"k": "id"}
    assert result.frame.row(0, named=True) == pytest.approx(
        {"k": "b", "rows": 3, "sum(n)": 3 * 2.0**62, "mean(x)": 2.5, "median(x)": 2.5}
        | {"std(x)": 4.5**0.5, "max(x)": 4, "mode(x)": 1, "count(x)": 2, "distinct(x)": 2}
    )
    assert result["k"].to_list() == ["b", None]
    assert step("aggregate", frame).exa.frame.rows() == [(4,)]


def test_a_scored_table_is_aggregated_in_its_original_units(step, machines, scored):
    result = step("aggregate", scored, by="site", mean="speed", count_rows=False).exa
    expected = machines.frame.group_by("site", maintain_order=True).agg(pl.col("speed").mean())
    assert result["mean(speed)"].to_list() == pytest.approx(expected["speed"].to_list())
    with pytest.raises(oddflow.OddflowError, match='"site" holds text'):
        step("aggregate", scored, mean="site")
