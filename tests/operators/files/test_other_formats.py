"""JSON arrays, ARFF, zips, the quirks of Parquet, and what workbooks hold beside their values."""

import datetime as dt
import json
import zipfile
from decimal import Decimal

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from odf import opendocument
from odf import table as odf_table

import oddflow

RECORDS = [
    {"name": "a", "weight": 1.125},
    {"name": "b", "weight": None},
    {"name": "c", "weight": 3},
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, indent=1),
        json.dumps(RECORDS).replace("null", "NaN"),
        json.dumps({"count": 3, "results": RECORDS}),
        "\n".join(map(json.dumps, RECORDS)),
    ],
)
def test_json_records_are_a_table(files, content):
    assert files.read(files.save(content, "data.json")).frame.to_dicts() == RECORDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [('[{"a": 1},', "not valid"), ('{"a": {"0": 1}}', "records"), ('[{"a": 1}, 2]', "record 2")],
)
def test_other_json_is_refused(files, content, cause):
    assert cause in str(files.refusal(files.save(content, "data.json")))


def test_arff_keeps_its_declared_kinds(files):
    head = (
        "% a comment\n@RELATION r\n@ATTRIBUTE 'net weight' INTEGER\n@attribute class {0,1}\n"
        '@attribute note string\n@attribute day date "yyyy-MM-dd"\n@data\n'
    )
    rows = "1.125,1,'a, b',2024-01-31\n?,0,007,?\n{1 1, 2 x, 3 2024-02-01}\n"
    frame = files.read(files.save(head + rows, "data.arff")).frame
    assert frame.columns == ["net weight", "class", "note", "day"]
    days = dt.date(2024, 1, 31), dt.date(2024, 2, 1)
    assert frame.rows() == [
        (1.125, "1", "a, b", days[0]),
        (None, "0", "007", None),
        (0, "1", "x", days[1]),
    ]
    assert "as ARFF" in str(files.refusal(files.save(head + "1,7,a,?\n", "bad.arff")))


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_a_zip_is_read_as_the_one_table_that_it_holds(files, suffix):
    inner, path = files.folder / f"data.{suffix}", files.folder / "data.zip"
    oddflow.operator("write", path=inner)(exa=pl.DataFrame(RECORDS))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(inner, f"export/{inner.name}")
        archive.writestr("README.txt", "about")
        archive.writestr(f"__MACOSX/._{inner.name}", "")
    assert files.read(path).frame.to_dicts() == RECORDS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", "a\n1\n")
    assert "several tables" in str(files.refusal(path))


def parquet(files, columns, **settings):
    pq.write_table(pa.table(columns), files.folder / "data.parquet", **settings)
    return files.read(files.folder / "data.parquet")


def test_the_row_numbers_of_pandas_are_left_out_but_an_index_of_dates_is_not(files):
    assert parquet(files, {"v": [1], "__index_level_0__": [7]}).frame.columns == ["v"]
    assert parquet(files, {"v": [1], "__index_level_0__": [dt.date.max]}).frame.width == 2


def test_parquet_times_keep_their_instant(files):
    offset = pa.array([0], pa.timestamp("ms", "+05:30"))
    assert parquet(files, {"t": offset})["t"] == [dt.datetime(1970, 1, 1, tzinfo=dt.UTC)]
    ends = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)]
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert parquet(files, {"t": ends}, **old)["t"] == ends


def test_decimals_too_long_for_floats_stay_text(files):
    long, wide = ["12345678901234567890", "12345678901234567891"], pa.decimal128(38, 0)
    columns = {"key": pa.array(map(Decimal, long), wide), "n": pa.array([Decimal(1)] * 2, wide)}
    outcome = parquet(files, columns)
    assert (outcome["key"], outcome["n"]) == (long, [1, 1])
    assert '"key" as text' in outcome.notices


def test_xls_is_read(files):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for column, cells in enumerate([("name", "a", "b"), ("weight", 1.125, 1.2345e-11)]):
        for row, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(files.folder / "data.xls")
    assert files.read(files.folder / "data.xls").frame.rows() == [("a", 1.125), ("b", 1.2345e-11)]


def test_ods_is_read(files):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), odf_table.Table(name="data")
    for cells in [
        [{"valuetype": "string", "stringvalue": name} for name in ("v", "day", "took")],
        [
            {"valuetype": "float", "value": 1.125},
            {"valuetype": "date", "datevalue": "2024-01-31"},
            {"valuetype": "time", "timevalue": "PT26H30M00S"},
        ],
    ]:
        sheet.addElement(row := odf_table.TableRow())
        for cell in cells:
            row.addElement(odf_table.TableCell(**cell))
    book.spreadsheet.addElement(sheet)
    book.save(str(files.folder / "data.ods"))
    frame = files.read(files.folder / "data.ods").frame
    assert frame.rows() == [(1.125, dt.date(2024, 1, 31), 95_400)]


@pytest.mark.parametrize("is_1904", [False, True])
def test_times_and_durations_in_a_workbook_are_not_dates(files, is_1904):
    columns = {"[h]:mm": [0.5, 0.375], "[h]:mm:ss": [1.25, 70.5], "hh:mm": [0.5, 0.75]}
    with xlsxwriter.Workbook(files.folder / "data.xlsx", {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["shift", "uptime", "start", "born"])
        for column, (shown, days) in enumerate({**columns, "yyyy-mm-dd": [400, 500]}.items()):
            sheet.write_column(1, column, days, book.add_format({"num_format": shown}))
    outcome = files.read(files.folder / "data.xlsx")
    assert (outcome["shift"], outcome["uptime"]) == ([43_200, 32_400], [108_000, 6_091_200])
    assert outcome["start"] == ["12:00:00", "18:00:00"]
    assert outcome["born"][0].year == (1905 if is_1904 else 1901)


def test_formulas_that_were_never_calculated_are_blank_and_named(files):
    path = files.sheets(data=[["a", "b"], [1, "=A2*2"], [2, 5]])
    assert 'never calculated, so read as blank: "B2"' in files.read(path).notices
    for results, expected in [((0, 0), [None, None]), ((0, 4), [0, 4])]:
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["a", "b"])
            for row, result in enumerate(results, 1):
                sheet.write_number(row, 0, row)
                sheet.write_formula(row, 1, f"=A{row + 1}*4-4", value=result)
        assert files.read(path)["b"] == expected


def test_merged_cells_fill_their_rows_and_hidden_ones_are_mentioned(files):
    rows = [["site", "v", "w"], ["north", 1, 4], [None, 2, 5], ["south", 3, 6], [None, 7, 8]]
    book = openpyxl.load_workbook(path := files.sheets(data=rows))
    book.active.merge_cells("A2:A3")
    book.active.row_dimensions[4].hidden = book.active.column_dimensions["C"].hidden = True
    book.save(path)
    outcome = files.read(path)
    assert outcome["site"] == ["north", "north", "south", None]
    assert all(said in outcome.notices for said in ("A2:A3", "hidden row 4", 'hidden column "w"'))
