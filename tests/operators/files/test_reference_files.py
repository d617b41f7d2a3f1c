import datetime as dt

import polars as pl
import pytest

from tests.reference import ROOT, needs_reference

pytestmark = needs_reference
FOLDER = ROOT / "cases" / "files"
EXPORTS = ROOT / "cases" / "reading"
SITES = {"site": ["São Paulo", "Logroño", "Tromsø"], "id": [1, 2, 3]}
UTC_TIMES = [dt.datetime(2024, 3, 31, hour, 30, tzinfo=dt.UTC) for hour in (0, 1)]


@pytest.mark.parametrize(
    ("name", "parameters", "columns", "notice"),
    [
        ("utf8_bom.csv", {}, SITES, ""),
        ("windows_1252.csv", {"encoding": "cp1252"}, SITES, ""),
        ("excel_utf16.txt", {}, SITES, ""),
        ("title_rows.csv", {}, {"id": [1, 2], "flow": [3.5, 3.25]}, "header_row"),
        ("total_row.csv", {}, {"amount": [10.5, 11.5, 12.5]}, "line 5"),
        ("no_header.csv", {"header": False}, {"column_2": [20.5, 21.5, 99.5]}, ""),
        ("late_na.csv", {}, {"value": [n + 0.5 for n in range(1, 121)] + [None]}, "1 missing"),
        ("error_cell.xlsx", {}, {"value": [1.5, None, 1.2345e-11]}, "C3"),
        ("decimal_comma.csv", {}, {"temp": [20.5, 21.75, 19], "flow": [1.25, 0.5, 2]}, ""),
        ("leading_zeros.csv", {}, {"account": ["00123", "0123", "45600"]}, '"card"'),
        ("mixed_offsets.csv", {}, {"time": UTC_TIMES}, ""),
        ("day_month_ambiguous.csv", {}, {"date": [f"03/0{n}/2024" for n in (1, 2, 4)]}, ""),
        ("inch_marks.csv", {}, {"part": ['5" pipe', "valve", '3" pipe', "pump"]}, ""),
        ("one_column.csv", {}, {"temperature": [20.5, 21.5, 99.5]}, "line 4"),
        ("duplicate_headers.csv", {}, {}, '"temp_2"'),
        ("run[1].csv", {}, {"value": [10.5, 11.5]}, ""),
    ],
)
def test_a_readable_file_gives_its_table(files, name, parameters, columns, notice):
    outcome = files.read(FOLDER / name, **parameters)
    assert {column: outcome[column] for column in columns} == columns
    assert notice in outcome.notices


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("windows_1252.csv", ["line 2", "`encoding`"]),
        ("no_header.csv", ["line 1", "`header`"]),
        ("late_text.xlsx", ["B123", "broken", "`missing_values`", "`types`"]),
        ("comma_ambiguous.csv", ["`decimal`"]),
        ("point_ambiguous.csv", ["`decimal`"]),
        ("short_row.csv", ["line 3"]),
        ("long_row.csv", ["line 3"]),
        ("header_only.csv", ["no data rows"]),
    ],
)
def test_a_doubtful_file_is_refused_by_name(files, name, words):
    refusal = str(files.refusal(FOLDER / name))
    assert all(word in refusal for word in [name, *words])


@pytest.mark.parametrize(
    ("name", "shape", "row", "cells", "notice"),
    [
        ("signed_currency.csv", (60, 3), 31, {"amount": -9500}, "$"),
        ("censored.csv", (200, 3), 2, {"ecoli": 1}, "<1"),
        ("yymmdd.csv", (40, 2), 40, {"time": dt.datetime(2024, 5, 17)}, "year first"),
        ("durations.csv", (100, 2), 41, {"wallclock": 95_000}, "durations"),
        ("spaces.dat", (25, 4), 2, {"name": "P1", "width": 1.7, "kind": "b"}, ""),
        ("total_other_language.csv", (20, 4), 20, {"district": "D19"}, "line 22"),
        ("stock_number.csv", (60, 2), 1, {"stock_number": "8465-01-333-4444"}, ""),
        ("short_rows.csv", (25, 4), 25, {"south": 60, "remark": None}, "fewer fields"),
        ("footer.csv", (20, 3), 20, {"year": 2019}, "notes on lines 23, 24, 25"),
        ("comments.csv", (4, 3), 4, {"ghi": 14.8}, "61 more"),
        ("repeated.csv", (20, 5), 1, {"charge": "theft", "charge_2": "noise"}, '"charge_2"'),
        ("utf16.csv", (20, 2), 2, {"site": "A", "v": 7}, ""),
    ],
)
def test_an_awkward_export_gives_its_table(files, name, shape, row, cells, notice):
    outcome = files.read(EXPORTS / name)
    assert outcome.frame.shape == shape
    assert {column: outcome[column][row - 1] for column in cells} == cells
    assert notice in outcome.notices


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("signed_currency.csv", 31),
        ("censored.csv", 89),
        ("durations.csv", 41),
        *((f"records.{suffix}", 8) for suffix in ("json", "arff", "zip")),
    ],
)
def test_detect_ranks_the_odd_row_of_an_export_first(cli, name, row):
    assert cli("detect", EXPORTS / name, "-o", "out.csv").code == 0
    assert pl.read_csv("out.csv")["score"].arg_max() == row - 1


def test_detect_takes_neither_a_stock_number_for_a_date_nor_a_filler_for_usual(cli):
    assert "date" not in cli("detect", EXPORTS / "stock_number.csv").out
    done = cli("detect", EXPORTS / "logger_sentinel.csv")
    assert "-7999" in done.err and "7,999" not in done.out
