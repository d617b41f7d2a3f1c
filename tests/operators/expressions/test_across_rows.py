from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddflow
from oddflow import Table, operator
from oddflow.testing import check_operator

ROLES = {"at": "time", "host": "group"}
READINGS = pl.DataFrame({"at": [3, 1, 2, 1, None], "host": [*"aaabb"], "x": [30, 10, 25, 7, 9]})
LEDGER = pl.DataFrame({"vendor": [*"aaab", None], "amount": [10.0, 20, 90, 5, None]})


def generated(text, rows, **parameters):
    return operator("generate_attributes", attributes={"y": text}, **parameters)(exa=rows)


def test_windows_follow_the_time_and_group_roles_and_leave_rows_where_they_are():
    table = Table(READINGS, ROLES)
    assert generated("diff(x)", table).exa["y"].to_list() == [5, None, 15, None, None]
    assert generated("lag(x, -1)", table).exa["y"].to_list() == [None, 25, 30, None, None]
    assert operator("filter_examples", condition="diff(x) > 9")(exa=table).exa["x"].item() == 25


def test_per_and_order_by_win_over_the_roles():
    table = Table(READINGS, ROLES)
    assert generated("diff(x)", table, order_by="x").exa["y"].to_list() == [5, None, 15, None, 2]
    assert generated("diff(x)", table, per="at").exa["y"].to_list() == [None, None, None, -3, None]


@pytest.mark.parametrize("statistic", ["sum", "mean", "std"])
@pytest.mark.parametrize("rows", [2, 7, 100])
def test_a_wild_value_leaves_no_trace_once_it_is_out_of_the_window(statistic, rows):
    x = np.random.default_rng(0).normal(50, 1, 40_000)
    x[3] = 1e30
    found = generated(f"rolling_{statistic}(x, {rows})", {"x": x}).exa["y"]
    windows = np.lib.stride_tricks.sliding_window_view(x, rows)
    expected = windows.std(1, ddof=1) if statistic == "std" else getattr(windows, statistic)(1)
    np.testing.assert_allclose(found[rows - 1 :], expected, rtol=1e-11)


@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, 119), max_size=8))
def test_windows_give_the_same_bits_however_the_days_are_cut(cuts):
    rng = np.random.default_rng(1)
    x = rng.normal(size=120) * np.where(np.arange(120) == 11, 1e17, 1)
    rows = pl.DataFrame({"at": np.arange(120) // 2, "host": rng.choice([*"abc"], 120), "x": x})
    formula = "rolling_std(x, 5) + rolling_mean(diff(x), 6) + rolling_sum(x, 3)"
    derived = generated(f"{formula} + rolling_median(x, 4)", Table(rows, ROLES)).exa
    found = operator("detect_outlier_univariate")(exa=derived.drop(["x"]))
    scorer, edges = oddflow.Scorer(found.mod), [0, *sorted(cuts), 120]
    pieces = [scorer(rows[a:b])["score"] for a, b in pairwise(edges)]
    assert pl.concat(pieces).equals(found.exa["score"])


@pytest.mark.parametrize(
    ("text", "training", "new"),
    [
        ("group_median(amount, vendor)", [20, 20, 20, 5, None], [5, 15]),
        ("group_mean(amount, vendor)", [40, 40, 40, 5, None], [5, 31.25]),
        ("group_count(vendor)", [3, 3, 3, 1, 1], [1, 0]),
        ("group_count()", [5] * 5, [5, 5]),
        ("group_sum(amount, vendor) / group_sum(amount)", [0.96] * 3 + [0.04, 0], [0.04, 0]),
        ("group_max(amount, vendor, amount > 15)", [10, 90, 90, 5, None], [90, 90]),
        ("group_max(group_count(vendor))", [3] * 5, [3, 3]),
    ],
)
def test_a_model_remembers_statistics_by_group(text, training, new):
    exa, mod = generated(text, LEDGER)
    assert exa["y"].to_list() == training
    today = pl.DataFrame({"vendor": ["b", "z"], "amount": [1000.0, 2000.0]})
    assert operator("apply_model")(exa=today, mod=mod).exa["y"].to_list() == new


def test_a_new_group_is_counted(caplog):
    mod = generated("group_min(amount, vendor)", LEDGER).mod
    operator("apply_model")(exa={"vendor": ["z", "a"], "amount": [1, 2]}, mod=mod)
    assert "1 row of a group that training never saw" in caplog.text


def test_statistics_of_a_derived_column_are_stored_and_do_not_depend_on_the_batch():
    formulas = {"size": "abs(a)", "relative": "size / group_std(size, odd)"}
    check_operator(operator("generate_attributes", attributes=formulas))
