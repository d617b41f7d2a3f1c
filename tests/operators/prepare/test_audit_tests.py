from datetime import date, time

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from oddflow import OddflowError, Table


def test_duplicates_are_marked_and_point_to_the_earlier_payment(step):
    rows = {
        "invoice": [*"ABCDEF"],
        "vendor": [*"aaaaba"],
        "amount": [100.1, 100.0, 100.0, 100.0, 100.0, None],
        "paid": [date(2026, 1, day) for day in (8, 1, 1, 16, 1, 1)],
    }
    table = Table(rows, {"invoice": "id"})
    found = step("find_duplicates", table, amount="amount", tolerance=0.1, time="paid").exa
    assert found["duplicate_kind"].to_list() == ["near", None, "exact", None, None, None]
    assert found["duplicate_of"].to_list() == ["C", None, "B", None, None, None]
    assert found.roles["duplicate"] == "ignore"


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (1, 12, 20)]), max_size=40))
def test_near_duplicates_are_those_that_comparing_every_pair_finds(step, rows):
    frame = pl.DataFrame(rows, dict.fromkeys("gat", pl.Int64), orient="row")
    found = step("find_duplicates", frame, amount="a", tolerance=2, time="t", window=3).exa
    assert found["duplicate"].to_list() == [
        any(
            h == g and abs(a - b) <= 2 and t - u <= 3 and (u, j) < (t, i)
            for j, (h, b, u) in enumerate(rows)
        )
        for i, (g, a, t) in enumerate(rows)
    ]


def test_a_column_of_the_same_name_is_not_overwritten(step):
    with pytest.raises(OddflowError, match="Choose another `name`"):
        step("find_duplicates", {"duplicate": [1, 2]})


def test_benford_finds_the_vendor_who_stays_under_a_limit_and_no_honest_one(step):
    rng = np.random.default_rng(0)
    amount = np.round(10 ** rng.uniform(1, 5, 30_050), 2)
    amount[:60] = rng.uniform(4000, 4999, 60)
    result = step(
        "benford_test",
        {"vendor": np.arange(30_050) // 300, "amount": amount},
        column="amount",
        by="vendor",
    )
    groups = result.groups.frame
    assert groups["fails"].to_list() == [True, *[False] * 99, None]
    assert (groups["vendor"][0], groups["overused_digit"][0]) == (0, 4)
    digits = np.array([int(str(value)[0]) for value in amount[:300]])
    expected = chisquare(np.bincount(digits)[1:], 300 * np.log10(1 + 1 / np.arange(1, 10)))
    assert groups["p_value"][0] == pytest.approx(expected.pvalue)
    assert result.exa["benford_excess"].arg_true().to_list() == np.flatnonzero(digits == 4).tolist()


def test_first_digits_are_those_that_are_written(step):
    amounts = [0.3, -3000.0, 3e-7, 1000.0, 0.001, 999.99, 9.0, 0.0, None, float("inf")]
    groups = step("benford_test", {"x": amounts}, column="x").groups.frame
    assert groups.select("amounts", pl.col("share_1", "share_3", "share_9") * 7).row(0) == (
        7,
        2,
        3,
        2,
    )


def test_benford_takes_a_table_with_no_rows(step):
    empty = pl.DataFrame(schema={"x": pl.Float64, "g": pl.String})
    assert len(step("benford_test", empty, column="x", by="g").groups) == 0


def test_a_time_of_day_has_a_window_in_days_too(step):
    rows = {"at": [time(9), time(9, 30), time(12)]}
    found = step("find_duplicates", rows, time="at", window=1 / 24).exa
    assert found["duplicate"].to_list() == [False, True, False]
