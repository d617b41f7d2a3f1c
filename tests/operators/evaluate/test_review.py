"""Review, and the verdict file behind it."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from oddflow import OddflowError, Table, operator
from oddflow.operators.scoring.verdicts.file import Mark, VerdictFile
from oddflow.operators.scoring.verdicts.identity import Identity

pytestmark = pytest.mark.usefixtures("workdir")
FILE = Path("verdicts.csv")


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "serial": [f"{number:04d}" for number in range(30)],
            "who": ['=HYPERLINK("x")', "Zoë, Ltd\nParis", "", None, "007", *"abcde" * 5],
            "load": [*rng.normal(size=28), np.nan, None],
            "count": rng.integers(10**15, size=30),
            "on": [True, False, None] * 10,
            "day": [date(2024, 1, 1) + timedelta(9 * n) for n in range(30)],
            "at": [datetime(2024, 3, 1) + timedelta(hours=7 * n) for n in range(30)],
        }
    )


def mark(table, marks):
    file = VerdictFile.read(FILE, Identity.of(table))
    file.with_marks(np.array(list(marks)), [Mark(*said) for said in marks.values()]).write()


def labels(table, key="serial", path=FILE):
    joined = operator("review", path=path)(exa=table).exa
    return {k: v for k, v in zip(joined[key], joined.result("label"), strict=True) if v}


def test_without_a_file_every_row_is_unreviewed(rows):
    joined = operator("review")(exa=rows).exa
    assert joined.roles == {"verdict": "label", "verdict_note": "ignore"}
    assert joined["verdict"].null_count() == 30
    assert not FILE.exists()


def test_an_unsure_row_has_a_note_but_no_label(rows):
    table = Table(rows, {"serial": "id"})
    mark(
        table, {5: ("real", "leak"), 6: ("false alarm",), 7: ("unsure", "ask Ann"), 8: ("unsure",)}
    )
    joined = operator("review")(exa=table).exa.frame[5:10]
    assert joined["verdict"].to_list() == ["anomaly", "normal", None, None, None]
    assert joined["verdict_note"].to_list() == ["leak", None, "unsure: ask Ann", "unsure", None]


def test_every_kind_of_cell_finds_its_row_again_after_a_shuffle(rows):
    mark(Table(rows), dict.fromkeys(range(30), ("real",)))
    assert len(labels(rows.sample(fraction=1, shuffle=True, seed=1))) == 30
    assert ",=HYPERLINK" not in FILE.read_text(encoding="utf-8").replace('"', "")


def test_a_verdict_follows_its_id_when_the_values_change(rows):
    mark(Table(rows, {"serial": "id"}), {6: ("real",)})
    changed = rows.with_columns(load=pl.col("load") + 1).reverse()
    assert labels(Table(changed, {"serial": "id"})) == {"0006": "anomaly"}
    assert labels(changed) == {}


def test_an_id_that_rows_share_does_not_spread_a_verdict(rows):
    table = Table(rows, {"who": "id"})
    mark(table, {5: ("real",)})
    assert labels(table) == {"0005": "anomaly"}
    assert labels(table.take(np.arange(6, 30))) == {}


def test_a_verdict_survives_preparation_and_retraining():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), ["a", "b"])

    def scored(rows):
        return operator("detect_outlier_knn")(exa=operator("normalize")(exa=rows).exa).exa

    mark(scored(frame), {40: ("real",)})
    joined = operator("review")(exa=scored(frame[30:])).exa
    assert joined["verdict"].is_not_null().arg_true().to_list() == [10]
    assert joined.origin.model is not None


def test_a_verdict_whose_row_is_gone_is_kept_and_listed(rows):
    table = Table(rows, {"serial": "id"})
    mark(table, {5: ("false alarm",)})
    later = table.take(slice(10, None))
    mark(later, {0: ("real",)})
    past = operator("review")(exa=later).past
    assert past.frame.equals(rows[5].with_columns(verdict=pl.lit("normal")))
    assert labels(table) == {"0005": "normal", "0010": "anomaly"}


def test_changing_a_verdict_changes_only_its_line(rows):
    table = Table(rows[5:], {"serial": "id"})
    mark(table, {0: ("real",), 1: ("real",), 2: ("real",)})
    before = FILE.read_text().splitlines()
    mark(table, {1: ("false alarm",), 2: ()})
    assert FILE.read_text().splitlines() == [*before[:2], before[2].replace("real", "false alarm")]


def test_a_new_column_in_the_table_loses_no_verdict(rows):
    mark(Table(rows.drop("count")), {5: ("real",)})
    mark(Table(rows), {6: ("real",)})
    assert labels(rows) == {"0005": "anomaly", "0006": "anomaly"}


def test_a_file_that_a_spreadsheet_saved_still_matches():
    frame = pl.DataFrame(
        {
            "code": ["007", "007", "é"],
            "load": [1234.56789012345, 1234.56789712345, 1.23456789e-5],
            "day": [date(2024, 2, 1), date(2024, 2, 1), date(2024, 2, 13)],
        }
    )
    FILE.write_text(
        "Verdict;note;code;load;day;owner\r\nReal;;7;1234,56789;01.02.2024;Ann\r\n"
        "FALSE ALARM;;é;1,23E-05;13.02.2024;Bo\r\n",
        encoding="cp1252",
        newline="",
    )
    assert operator("review")(exa=frame).exa["verdict"].to_list() == ["anomaly", None, "normal"]
    mark(Table(frame), {1: ("real",)})
    assert pl.read_csv(FILE, separator=";")["owner"].to_list() == ["Ann", "Bo", None]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_written_rows_with_a_column_filled_in_are_a_verdict_file(rows, name):
    rows = rows.drop("count")
    filled = ["yes", "no", "no", "yes", "yes", *[None] * 25]
    written = rows.with_columns(score=1.0, outlier=True, checked=pl.Series(filled))
    operator("write", path=name)(exa=written)
    found = labels(rows.reverse(), path=name)
    assert sorted(key for key in found if found[key] == "anomaly") == ["0000", "0003", "0004"]
    assert len(found) == 5


def test_a_file_of_ids_and_verdicts_is_enough(rows):
    FILE.write_text("serial,verdict\n0003,1\n4,0\n0003,normal\n")
    assert labels(Table(rows, {"serial": "id"})) == {"0003": "normal", "0004": "normal"}


def test_columns_of_the_data_called_verdict_and_note_stay_data():
    frame = pl.DataFrame({"verdict": ["guilty", "free"], "note": ["a", "b"]})
    mark(Table(frame), {1: ("real", "odd")})
    assert operator("review")(exa=frame).exa.frame.row(1) == ("free", "b", "anomaly", "odd")


def test_an_incident_keeps_its_verdict_as_it_grows_and_labels_its_rows():
    def readings(a, b):
        frame = pl.DataFrame({"site": 7, "pump": ["a", "b"] * 40, "at": np.arange(80) // 2})
        at, is_a = pl.col("at"), pl.col("pump") == "a"
        flagged = frame.with_columns(odd=pl.when(is_a).then(at.is_in(a)).otherwise(at.is_in(b)))
        return Table(flagged, {"site": "group", "pump": "group", "at": "time", "odd": "outlier"})

    today, later = readings([10, 11, 12], [10, 12]), readings([*range(9, 16), 35], [10, 12])
    mark(operator("group_incidents")(exa=today).exa, {0: ("real",)})
    assert labels(operator("group_incidents")(exa=later).exa, "start") == {9: "anomaly"}
    joined = operator("review")(exa=today).exa
    assert joined["verdict"].is_not_null().arg_true().to_list() == [20, 22, 24]


def test_rows_with_their_own_start_and_end_are_not_incidents():
    trips = Table(pl.DataFrame({"start": [1, 2, 3], "end": [9, 8, 7]}), {"start": "time"})
    mark(trips, {0: ("real",)})
    assert labels(trips, "start") == {1: "anomaly"}
    assert labels(trips.take(slice(1, None)), "start") == {}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("serial,verdict\n0001,real\n0002,rael\n", '"rael" in line 3'),
        ("other,verdict\n1,real\n", "none of the table's columns"),
        ("serial,remark\n0001,hm\n", "Name it `verdict`"),
        ("serial,verdict\n<<<<<<< HEAD\n0001,real\n", "merge conflict"),
        ("serial,verdict\n0001,real,extra\n", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused(rows, text, said):
    FILE.write_text(text)
    with pytest.raises(OddflowError, match=said):
        operator("review")(exa=rows)
