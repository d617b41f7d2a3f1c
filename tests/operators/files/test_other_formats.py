"""JSON arrays, ARFF, zips, the quirks of Parquet, and what workbooks hold beside their values."""

import bz2
import datetime as dt
import json
import lzma
import struct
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


def test_json_records_are_found_and_flattened_at_any_usual_depth(files):
    records = [{"size": {"width": 1.5, "depth": 2}, "tags": ["x"]}]
    outcome = files.read(files.save(json.dumps({"result": {"records": records}}), "data.json"))
    assert (outcome["size.width"], outcome["size.depth"]) == ([1.5], [2])
    assert '"tags" as text' in outcome.notices


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.csv.bz2", bz2.compress), ("a.csv.xz", lzma.compress), ("a.xls", bytes), ("a.log", bytes)],
)
def test_text_is_read_however_it_is_packed_or_named(files, name, pack):
    assert files.read(files.save(pack(b"a\tb\n1\t2.5\n"), name)).frame.rows() == [(1, 2.5)]


def test_a_zip_may_name_its_table_from_the_current_folder(files):
    with zipfile.ZipFile(files.folder / "data.zip", "w") as archive:
        archive.writestr("./data.csv", "a\n1\n")
    assert files.read(files.folder / "data.zip")["a"] == [1]


def test_parquet_types_that_polars_lacks_are_read_and_numbers_in_text_are_mentioned(files):
    india = dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=5.5)))
    table = {
        "big": pa.array([Decimal("1.1")], pa.decimal256(76, 38)),
        "event": [{"at": india}],
        "spelled": ["1.5"],
    }
    pq.write_table(pa.table(table), files.folder / "data.parquet")
    outcome = files.read(files.folder / "data.parquet")
    assert outcome.frame.rows() == [(1.1, {"at": india}, "1.5")]
    assert 'kept "spelled" as text' in outcome.notices


def test_xlsb_is_read(files):
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 2, 0, 1)) + record(145)
    for row, cells in enumerate([("name", "weight"), ("a", 1.125), ("b", 1.2345e-11)]):
        sheet += record(0, struct.pack("<I13x", row))
        for column, cell in enumerate(cells):
            kind, value = (6, wide(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            sheet += record(kind, struct.pack("<I4x", column) + value)
    book = record(156, bytes(8) + wide("rId1") + wide("data")) + record(144) + record(132)
    with zipfile.ZipFile(files.folder / "data.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))
        archive.writestr(
            "xl/_rels/workbook.bin.rels",
            '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>',
        )
    assert files.read(files.folder / "data.xlsb").frame.rows() == [("a", 1.125), ("b", 1.2345e-11)]


def merged_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    sheet.write(0, 0, "site")
    sheet.write_merge(1, 2, 0, 0, "north")
    for row, cell in enumerate(["flow", 1.5, 2.5]):
        sheet.write(row, 1, cell)
    sheet.row(2).hidden = sheet.col(1).hidden = True
    book.save(path)


def merged_ods(path):
    def cell(value, **more):
        if isinstance(value, str):
            return odf_table.TableCell(valuetype="string", stringvalue=value, **more)
        return odf_table.TableCell(valuetype="float", value=value)

    book, sheet = opendocument.OpenDocumentSpreadsheet(), odf_table.Table(name="data")
    for visibility in ("visible", "collapse"):
        sheet.addElement(odf_table.TableColumn(visibility=visibility))
    for visibility, *cells in [
        ("visible", cell("site"), cell("flow")),
        ("visible", cell("north", numberrowsspanned=2), cell(1.5)),
        ("filter", odf_table.CoveredTableCell(), cell(2.5)),
    ]:
        sheet.addElement(row := odf_table.TableRow(visibility=visibility))
        for one in cells:
            row.addElement(one)
    book.spreadsheet.addElement(sheet)
    book.save(str(path))


@pytest.mark.parametrize(("name", "save"), [("data.xls", merged_xls), ("data.ods", merged_ods)])
def test_merged_and_hidden_cells_are_known_in_other_workbooks_too(files, name, save):
    save(files.folder / name)
    outcome = files.read(files.folder / name)
    assert outcome.frame.rows() == [("north", 1.5), ("north", 2.5)]
    assert all(word in outcome.notices for word in ("A2:A3", "hidden row 3", 'column "flow"'))


def test_json_lines_may_have_the_constants_that_python_writes(files):
    lines = (json.dumps({"k": 1, "v": float(value)}) for value in ("1.5", "nan", "-inf"))
    assert files.read(files.save("\n".join(lines), "data.jsonl"))["v"] == [1.5, None, float("-inf")]


def test_a_sheet_of_nothing_but_uncalculated_formulas_says_why_it_is_empty(files):
    assert "never calculated" in str(files.refusal(files.sheets(data=[["a"], ["=1+1"], ["=2+2"]])))
