import datetime as dt

import pytest

from tests.reference import ROOT, needs_reference

pytestmark = needs_reference
FOLDER = ROOT / "cases" / "files"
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
