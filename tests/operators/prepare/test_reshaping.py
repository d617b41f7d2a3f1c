import numpy as np
import pandas as pd
import polars as pl
import pytest

from oddflow import OddflowError, Table, operator

LONG = pl.DataFrame({"day": [2, 1, 2, 2, None], "kind": [*"baabb"], "x": [1.0, 2, 3, 5, 7]})


def applied(mod, rows):
    return operator("apply_model")(exa=rows, mod=mod).exa


def test_pivot_gives_a_row_for_each_group_and_a_column_for_each_value(step):
    wide = step("pivot", LONG, by="day", across="kind", values="x").exa
    assert wide.frame.to_dict(as_series=False) == {
        "day": [2, 1, None],
        "x_a": [3, 2, None],
        "x_b": [3, None, 7],
    }
    assert wide.roles == {"day": "id"}
    counts = step("pivot", LONG, by="kind", across="day", fill=0).exa
    assert counts.frame.select("rows_1", "rows_2", "rows_missing").rows() == [(0, 2, 1), (1, 1, 0)]
    assert step("pivot", LONG, across="kind").exa.frame.rows() == [(2, 3)]
    assert len(step("pivot", LONG.clear(), by="day", across="kind").exa) == 0


def test_pivot_refuses_a_column_for_each_id(step):
    with pytest.raises(OddflowError, match="past the limit"):
        step("pivot", {"id": np.arange(20_000)}, across="id")


def test_de_pivot_gives_a_row_for_each_cell(step):
    wide = Table({"day": [1, 2], "a": [1, None], "b": [0.5, 4]}, {"day": "id"})
    long = step("de_pivot", wide).exa
    assert long.frame.rows() == [(1, "a", 1), (1, "b", 0.5), (2, "a", None), (2, "b", 4)]
    assert long.roles == {"day": "id"}
    long = step("de_pivot", wide, pattern="[ab]", keep_gaps=False, numbered=True).exa
    assert long["name"].to_list() == [1, 2, 2]
    with pytest.raises(OddflowError, match="differ in kind"):
        step("de_pivot", LONG, columns=["kind", "x"])


def test_transpose_names_columns_by_ids(step):
    table = Table({"n": ["p", "q"], "a": [1, 2], "b": [0.5, None]}, {"n": "id"})
    assert step("transpose", table).exa.frame.to_dict(as_series=False) == {
        "id": ["a", "b"],
        "p": [1, 0.5],
        "q": [2, None],
    }
    with pytest.raises(OddflowError, match="ids repeat"):
        step("transpose", Table(LONG, {"kind": "id"}))


@pytest.mark.parametrize("method", ["equal_width", "equal_frequency"])
def test_discretize_makes_the_ranges_that_pandas_does(step, method):
    x = np.random.default_rng(0).lognormal(size=200)
    found = step("discretize", {"x": x}, method=method, bins=4, names=[*"abcd"])
    cut = pd.cut if method == "equal_width" else pd.qcut
    assert found.exa["x"].to_list() == list(cut(x, 4, labels=[*"abcd"]))
    assert applied(found.mod, {"x": [-9.0, None, 1e9]})["x"].to_list() == ["a", None, "d"]


def test_a_range_includes_its_upper_end(step):
    found = step("discretize", {"x": [1, 10, 11]}, method="limits", limits=[10, 1]).exa
    assert found["x"].to_list() == ["(-inf, 1]", "(1, 10]", "(10, inf)"]


def test_map_swaps_whole_values_and_keeps_numbers_numbers(step):
    found = step("map", {"site": ["N", "NE", None]}, values={"N": "north", "": "unknown"})
    assert found.exa["site"].to_list() == ["north", "NE", "unknown"]
    assert applied(found.mod, {"site": ["N"]})["site"].item() == "north"
    numbers = step("map", {"x": [-999, 7, None]}, columns="x", values={-999.0: ""}, otherwise="1")
    assert numbers.exa["x"].to_list() == [None, 1, None]


def test_map_changes_what_a_scored_table_shows(step, scored):
    mapped = step("map", scored, columns="site", values={"north": "N"}).exa
    assert set(mapped.to_polars()["site"]) == {"N", "south", "east"}


def test_replace_takes_groups_and_is_replayed(step):
    found = step("replace", {"t": ["Acme LTD", "b"]}, pattern=r"(?i)(\w+) ltd|b", replacement=r"\1")
    assert found.exa["t"].to_list() == ["Acme", None]
    assert applied(found.mod, {"t": ["Zed Ltd"]})["t"].item() == "Zed"
    assert step("replace", {"t": ["USD5"]}, pattern="USD", replacement="$").exa["t"].item() == "$5"
    with pytest.raises(OddflowError, match="not a regular expression"):
        step("replace", LONG, pattern="(")


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_the_correlation_matrix_is_that_of_pandas(step, machines, method):
    frame = machines.frame.select("speed", "power", "wait")
    frame = frame if method == "pearson" else frame.drop_nulls()
    matrix = step("correlation_matrix", frame, method=method).matrix
    np.testing.assert_allclose(matrix.frame.drop("column"), frame.to_pandas().corr(method))


def test_a_typed_table_has_its_types():
    table = operator("create_table", text="site, limit\nnorth,5\nsouth,\n")().exa
    assert table.frame.to_dict(as_series=False) == {"site": ["north", "south"], "limit": [5, None]}
    with pytest.raises(OddflowError, match="is no table"):
        operator("create_table", text="a\n1,2")()


def test_a_duration_can_name_a_column_and_a_list_is_refused(step):
    waits = pl.DataFrame({"wait": [3_600_000_000]}).cast(pl.Duration("us"))
    assert step("pivot", waits, across="wait").exa.columns == ["rows_1h"]
    with pytest.raises(OddflowError, match='"x" holds lists'):
        step("transpose", {"x": [[1, 2]]})
