"""What is particular to sheets, JSON Lines and Parquet, and to many files as one table."""

import contextlib
import datetime as dt
import decimal
import gzip

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddflow

TABLE = [["a", "b"], [1, 2.5], [3, 4.5]]


def test_cells_keep_their_stored_values(files):
    noon = dt.datetime(2024, 1, 2, 12, 30)
    rows = [
        [1.2345e-11, 1.234, "007", noon, noon.date(), True],
        [1e300, 5.678, 8, noon, None, False],
    ]
    frame = files.read(files.sheets(data=[list("abcdef"), *rows])).frame
    rows[1][2] = "8"
    assert frame.rows() == [tuple(row) for row in rows]


def test_a_stored_number_is_never_taken_for_thousands(files):
    path = files.sheets(data=[["a", "b"], [1.234, "2,5"], [5.678, "3,5"]])
    assert files.read(path).frame.rows() == [(1.234, 2.5), (5.678, 3.5)]
    mixed = files.sheets(data=[["a"], [1.234], ["2,5"], ["3,5"]])
    assert "cell A3" in str(files.refusal(mixed))
    assert files.read(mixed, decimal=",")["a"] == [1.234, 2.5, 3.5]


def test_a_long_integer_is_a_code_only_if_stored_as_text_or_given_the_id_role(files):
    path = files.sheets(data=[["a", "b"], [4 * 10**15, "4" + "0" * 24]])
    assert files.read(path).frame.rows() == [(4e15, "4" + "0" * 24)]
    assert files.read(path, roles={"a": "id"})["a"] == ["4000000000000000"]


def test_text_that_could_be_thousands_is_in_doubt_in_a_sheet_too(files):
    assert "`decimal`" in str(files.refusal(files.sheets(data=[["a"], ["1.234"], [987]])))


def test_error_cells_are_missing_and_named(files):
    outcome = files.read(files.sheets(data=[[], [None, "v"], [None, 1.5], [None, "#DIV/0!"]]))
    assert outcome["v"] == [1.5, None] and "B4" in outcome.notices


def test_late_text_is_named_by_its_cell(files, small_blocks):
    rows = [[None, n, n + 0.5] for n in range(120)]
    path = files.sheets(data=[[None, "id", "v"], *rows, [None, 0, "broken"]])
    assert 'cell C122, column "v": "broken"' in str(files.refusal(path))


def test_the_one_sheet_with_a_table_is_read(files):
    outcome = files.read(files.sheets(notes=[["Read me"], ["Made by the plant"]], data=TABLE, x=[]))
    assert outcome["b"] == [2.5, 4.5] and '"notes"' in outcome.notices


def test_several_tables_need_a_choice(files):
    path = files.sheets(may=TABLE, june=TABLE[:2])
    assert "`sheet`" in str(files.refusal(path))
    assert files.fixed(path, 1)["a"] == files.read(path, sheet=2)["a"] == [1]
    assert 'Did you mean "june"' in str(files.refusal(path, sheet="jun"))


def test_a_stray_far_cell_is_refused_before_it_exhausts_memory(files):
    book = openpyxl.load_workbook(path := files.sheets(data=TABLE))
    book.active["XFD1048576"] = 1
    book.save(path)
    assert "XFD1048576" in str(files.refusal(path))


def test_json_lines_gather_late_keys_and_widen_types(files, small_blocks):
    lines = '{"a": 1, "t": "007", "ok": true}\n' * 300 + '\n{"z": "new", "a": 1.125}\n'
    frame = files.read(files.save(gzip.compress(lines.encode()), "data.jsonl.gz")).frame
    assert frame.columns == ["a", "t", "ok", "z"]
    assert (frame.row(0), frame.row(-1)) == ((1.0, "007", True, None), (1.125, None, None, "new"))


@pytest.mark.parametrize(
    ("late", "row"),
    [
        ('{"t": "1:2", "z": 5}', (None, "1:2", 5)),
        ('{"a": 1, "t": "\\u003a", "z": 5}', (1, ":", 5)),
        ('{"a": 1, "t": "", "z": null}', (1, None, None)),
        ('{"a": 1.5, "t": "x", "z": 5}', (1.5, "x", 5)),
    ],
)
def test_a_key_that_one_line_brings_far_into_a_run_is_found(files, late, row):
    lines = '{"a": 1, "t": "08:30"}\n' * 200
    assert files.read(files.save(f"{lines}{late}\n{lines}", "data.jsonl")).frame.row(200) == row


@pytest.mark.parametrize("line", ['{"a": ', "[1]", '{"a": "broken"}', '{"a": 1} {"a": 2}'])
def test_a_bad_json_line_is_named(files, line):
    path = files.save(f'{{"a": 1}}\n\n{line}\n{{"a": 2}}\n', "data.jsonl")
    assert "line 3" in str(files.refusal(path))


def test_parquet_keeps_its_types_unless_told_otherwise(files):
    path = files.folder / "a[1].parquet"
    stored = {"id": [7], "t": ["12"], "gap": [float("nan")], "cost": [decimal.Decimal("1.5")]}
    pl.DataFrame(stored).write_parquet(path)
    assert files.read(path).frame.rows() == [(7, "12", None, 1.5)]
    told = files.read(path, roles={"id": "id"}, types={"t": "number"})
    assert told.frame.rows() == [("7", 12, None, 1.5)]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
class TestParts:
    def save(self, files, name, **columns):
        path = files.save("", f"parts/{name}")
        getattr(pl.DataFrame(columns), f"write_{path.suffix[1:]}")(path)

    def test_a_folder_or_a_pattern_is_one_table_in_natural_order(self, files, suffix):
        self.save(files, f"part-10.{suffix}", a=[2.5], b=["z"])
        self.save(files, f"part-2.{suffix}", B=["y"], a=[2])
        self.save(files, f"part-1.{suffix}", a=[1], b=["x"])
        for passed_over in ("_SUCCESS", f".hidden.{suffix}", "README.md"):
            files.save("?", f"parts/{passed_over}")
        for path in ("parts", f"parts/*.{suffix}", f"**/part-*.{suffix}"):
            assert files.read(files.folder / path).frame.rows() == [(1, "x"), (2, "y"), (2.5, "z")]

    @pytest.mark.parametrize("other", [{"c": [2]}, {"a": [2], "c": [4]}, {"a": [1], "b": ["x"]}])
    def test_a_part_that_disagrees_is_named(self, files, suffix, other):
        self.save(files, f"1.{suffix}", a=[1], b=[2])
        self.save(files, f"2.{suffix}", **other)
        assert str(files.refusal(files.folder / "parts")).startswith(f'"2.{suffix}"')

    def test_columns_that_some_parts_lack_are_blank_there(self, files, suffix):
        self.save(files, f"1.{suffix}", a=[1], b=[2])
        self.save(files, f"2.{suffix}", a=[3])
        self.save(files, f"3.{suffix}", c=["x"], b=[4], a=[5])
        files.save("{}", "parts/about.json")
        outcome = files.read(files.folder / "parts")
        assert outcome.frame.rows() == [(1, 2, None), (3, None, None), (5, 4, "x")]
        assert f'"2.{suffix}" lacks "b", "c"' in outcome.notices

    def test_the_values_in_the_names_of_partitions_are_columns(self, files, suffix):
        self.save(files, f"year=2023/site=New%20York/0.{suffix}", a=[1, 2])
        self.save(files, f"year=2024/site=__HIVE_DEFAULT_PARTITION__/0.{suffix}", a=[3])
        for path in ("parts", f"parts/**/*.{suffix}"):
            frame = files.read(files.folder / path).frame
            assert frame.columns == ["a", "year", "site"]
            assert frame.rows() == [(1, 2023, "New York"), (2, 2023, "New York"), (3, 2024, None)]
        assert files.read(files.folder / "parts/year=2024").frame.columns == ["a", "site"]

    def test_a_part_without_rows_is_no_fault(self, files, suffix):
        for name, values in enumerate([[], [1], []]):
            self.save(files, f"{name}.{suffix}", a=pl.Series(values, dtype=pl.Int64))
        assert files.read(files.folder / "parts")["a"] == [1]


def test_a_path_that_leads_nowhere_says_so(files):
    files.save("a\n1\n", "sensors.csv")
    assert 'Did you mean "sensors.csv"' in str(files.refusal(files.folder / "sensor.csv"))
    assert "no table file matches" in str(files.refusal(files.folder / "*.parquet"))
    assert '".sav"' in str(files.refusal(files.save("", "survey.sav")))


PIECES = [
    *'",;\t\n\r -.e#\0',
    "\ufeff",
    "1",
    "007",
    "1.234",
    "a",
    "n/a",
    "Total",
    "3/1/24",
    "{",
    "}",
]


@given(
    st.binary(max_size=60) | st.lists(st.sampled_from(PIECES)).map("".join),
    st.sampled_from(["csv", "csv", "csv.gz", "jsonl", "parquet", "xlsx"]),
)
def test_any_bytes_give_a_table_or_a_refusal(files, content, suffix):
    with contextlib.suppress(oddflow.OddflowError):
        assert files.read(files.save(content, f"data.{suffix}")).frame.height


@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl", "parquet", "xlsx"])
@settings(max_examples=20)
@given(place=st.floats(0, 1, exclude_max=True), junk=st.binary(min_size=1, max_size=3))
def test_a_damaged_file_gives_a_table_or_a_refusal(files, suffix, place, junk):
    path = files.folder / f"data.{suffix}"
    oddflow.operator("write", path=path)(exa={"a": [1.5, 2.5], "b": ["x", "y"]})
    content = bytearray(path.read_bytes())
    start = int(place * len(content))
    content[start : start + len(junk)] = junk
    with contextlib.suppress(oddflow.OddflowError):
        assert files.read(files.save(bytes(content), path.name)).frame.height
