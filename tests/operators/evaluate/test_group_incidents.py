"""Group Incidents, on synthetic flags."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow import OddflowError, Table, operator

ROLES = {"at": "time", "host": "group", "score": "score", "outlier": "outlier"}


def hours(count):
    return [datetime(2026, 3, 1) + timedelta(hours=hour) for hour in range(count)]


def marks(pattern, **columns):
    """x is a flagged row."""
    return pl.DataFrame({"outlier": [mark == "x" for mark in pattern], **columns})


def incidents(frame, **parameters):
    table = Table(frame, {name: role for name, role in ROLES.items() if name in frame})
    return operator("group_incidents", **parameters)(exa=table).exa.frame


@pytest.mark.parametrize(
    ("pattern", "spans"),
    [
        ("", []),
        ("....", []),
        ("x", [(1, 1, 1)]),
        (".x..x.", [(2, 5, 2)]),
        (".x...x", [(2, 2, 1), (6, 6, 1)]),
        ("x" * 9 + "." * 6 + "x", [(1, 16, 10)]),
        ("x" * 9 + "." * 7 + "x", [(1, 9, 9), (17, 17, 1)]),
    ],
)
def test_a_longer_incident_outlasts_a_longer_gap(pattern, spans):
    assert incidents(marks(pattern)).select("start", "end", "count").rows() == spans


def test_a_given_gap_holds_for_every_incident():
    assert incidents(marks("xxxx.x"), max_gap=0)["count"].to_list() == [4, 1]
    assert incidents(marks("x.....x"), max_gap=5)["count"].to_list() == [2]


def test_interleaved_series_in_any_order_keep_their_own_incidents():
    at = hours(10)
    a = marks("....xx.x..", at=at, host=["a"] * 10, score=[0.0, 0, 0, 0, 5, 9, 0, 6, 0, 0])
    b = marks("..xxx....x", at=at, host=["b"] * 10, score=[0.0, 0, 7, 4, 4, 0, 0, 0, 0, 3])
    assert incidents(pl.concat([a, b]).sample(fraction=1, shuffle=True, seed=0)).rows() == [
        ("b", at[2], at[4], 7, at[2], 3, None),
        ("a", at[4], at[7], 9, at[5], 3, None),
        ("b", at[9], at[9], 3, at[9], 1, None),
    ]


@pytest.mark.parametrize(
    ("at", "counts"),
    [
        ([1, 2, 3, 90, 91, 92], [1, 1]),
        ([1, 1, 2, 2, 3, 3], [2]),
        ([5, 5, 5, 5, 5, 5], [2]),
        ([date(2026, 1, day) for day in (7, 8, 9, 12, 13, 14)], [2]),
        ([date(2026, month, 1) for month in range(1, 7)], [2]),
        (list("abcdef"), [2]),
        ([1, 2, 3, None, 5, 6], [1, 1]),
        ([None] * 6, [1, 1]),
    ],
    ids=["hole", "repeats", "one time", "weekend", "months", "text", "no time", "no times"],
)
def test_gaps_are_measured_in_time(at, counts):
    assert incidents(marks("..xx..", at=at))["count"].to_list() == counts


@given(st.text("x.", max_size=60), st.integers(0, 60))
def test_every_flag_is_counted_once_and_later_rows_move_no_start(pattern, cut):
    whole, early = incidents(marks(pattern)), incidents(marks(pattern[:cut]))
    assert whole["count"].sum() == pattern.count("x")
    assert early["start"].equals(whole["start"].head(len(early)))


def test_the_reason_is_that_of_the_peak():
    values = np.random.default_rng(0).normal(50, 1, (200, 2)).round(1)
    values[100:103, 1] = [70, 95, 80]
    frame = pl.DataFrame({"at": hours(200), "cpu": values[:, 0], "disk": values[:, 1]})
    scaled = operator("normalize")(exa=Table(frame, {"at": "time"})).exa
    found = operator("detect_outlier_knn")(exa=scaled)
    flagged = operator("generate_outlier_flag", method="top_n", top_n=3)(
        exa=found.exa, mod=found.mod
    )
    (incident,) = operator("group_incidents")(exa=flagged.exa).exa.frame.to_dicts()
    assert (incident["peak_at"], incident["peak"]) == (frame[101, "at"], found.exa["score"][101])
    assert incident["reason"].startswith("disk 95, usually ")


def test_rows_without_flags_are_refused():
    with pytest.raises(OddflowError, match="no flags"):
        incidents(pl.DataFrame({"score": [1.0]}))


def test_series_with_a_blank_in_different_columns_have_different_names():
    frame = marks("xxx", site=["a", None, None], rack=[None, "a", None])
    table = Table(frame, {"site": "group", "rack": "group", "outlier": "outlier"})
    names = operator("group_incidents")(exa=table).exa["series"].to_list()
    assert names == ["a, (blank)", "(blank), a", "(blank), (blank)"]
