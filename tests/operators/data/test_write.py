import datetime as dt
import subprocess
import sys
import textwrap
import threading

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import Cancelled
from oddflow.operators.files.writers import folder_writer

SUFFIXES = ["csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx"]
FORMULAS = ["=1+1", "+SUM(A1)", "-x", "@x", "'=quoted", "http://example.com", "<r>x</r>", "-12"]


def write(path, table, **parameters):
    oddflow.operator("write", path=path, **parameters)(exa=table)
    return path


def read(path):
    return oddflow.operator("read", path=path)().exa.frame


WORDS = st.text("ab é,;\t\n\"'=+-@", max_size=5).map(lambda middle: f"{middle.lstrip()}q")
ROW = st.tuples(
    st.integers(-(10**14), 10**14),
    st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.125, None]),
    WORDS,
    st.booleans(),
    st.dates(dt.date(1850, 1, 1)),
    st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2100, 1, 1)).map(
        lambda time: time.replace(second=1, microsecond=0)
    ),
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=15)
@given(rows=st.lists(ROW, min_size=1, max_size=5))
def test_a_table_survives_writing_and_reading(tmp_path, suffix, rows):
    frame = pl.DataFrame(rows, ["*", "^x.*", "^a, (text", "=ok", "^d.*", "time"], orient="row")
    back = read(write(tmp_path / f"out.{suffix}", frame))
    assert (back.columns, back.rows()) == (frame.columns, rows)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_batches_make_the_same_table_as_one_write(tmp_path, suffix):
    frame = pl.DataFrame({"v": [0.1 + 0.2, 1.125, None, 4.0], "t": ["=a", "b", "c", None]})
    path = tmp_path / "new" / f"out.{suffix}"
    with oddflow.operator("write", path=path).sink(Context()) as put:
        for batch in (frame[:0], frame[:1], frame[1:]):
            put(oddflow.Table(batch))
        assert not path.exists()
    assert read(path).equals(frame)


def test_formulas_are_disarmed_in_csv_and_counted(tmp_path, caplog):
    frame = pl.DataFrame({"=t": FORMULAS, "v": [-1.5] * len(FORMULAS)})
    lines = write(tmp_path / "out.csv", frame).read_text().splitlines()
    assert lines[:2] == ["'=t,v", "'=1+1,-1.5"] and lines[-1] == "-12,-1.5"
    assert "6 texts" in caplog.text
    assert read(tmp_path / "out.csv").equals(frame)
    plain = write(tmp_path / "out.csv", frame, spreadsheet_safe=False)
    assert plain.read_text() == frame.write_csv()


def test_text_stays_text_in_a_sheet(tmp_path):
    sheet = openpyxl.load_workbook(write(tmp_path / "out.xlsx", {"=t": FORMULAS})).active
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]]
    assert cells == [(text, "s", None) for text in ["=t", *FORMULAS]]


def test_what_a_cell_cannot_hold_exactly_is_written_so_that_nothing_is_lost(tmp_path):
    noon = dt.datetime(2024, 1, 2, 12, tzinfo=dt.UTC)
    frame = pl.DataFrame({"n": [2**62 + 1], "v": [float("inf")], "t": [noon]})
    frame = frame.with_columns(pl.col("t").dt.convert_time_zone("Asia/Tokyo"))
    back = read(write(tmp_path / "out.xlsx", frame))
    assert back.rows() == [(str(2**62 + 1), float("inf"), noon.replace(tzinfo=None))]


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("out.yaml", {"v": [1]}, "must end in"),
        ("out.xlsx", {"v": pl.zeros(1_048_576, eager=True)}, "1,048,575 rows"),
        ("out.xlsx", {"t": ["x" * 40_000]}, "32,767"),
        ("out.csv", {"v": [[1, 2]]}, '"v"'),
        ("out.jsonl", {"v": [float("inf")]}, "infinity"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, table, cause):
    with pytest.raises(oddflow.OddflowError, match=cause):
        write(tmp_path / name, table)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    path = write(tmp_path / "out.csv", {"v": [1]})
    with (
        pytest.raises(KeyboardInterrupt),
        oddflow.operator("write", path=path).sink(Context()) as put,
    ):
        put(oddflow.Table({"v": [2]}))
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["v\n1\n"]


FULL_DISK = """
import resource, sys, numpy, oddflow
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for path in sys.argv[1:]:
    try:
        oddflow.operator("write", path=path)(exa=numpy.random.default_rng(0).random((5000, 2)))
    except oddflow.OddflowError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_the_earlier_file_and_a_plain_message(tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in SUFFIXES]
    for path in paths:
        path.write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-B", "-c", FULL_DISK, *paths], capture_output=True, text=True
    )
    assert (done.stdout.count("earlier file is unchanged"), done.stderr) == (len(paths), "")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"] * len(paths)


def test_a_folder_of_parts_appears_whole_and_replaces_only_its_own_kind(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_writer, "PART_ROWS", 2)
    folder = tmp_path / "scores"
    for rows, parts in [(5, 3), (2, 1)]:
        write(f"{folder}/", {"v": list(range(rows))})
        assert read(folder)["v"].to_list() == list(range(rows))
        assert len(list(folder.iterdir())) == parts + 1 and (folder / "_SUCCESS").exists()
    sink = oddflow.operator("write", path=f"{folder}/").sink(Context())
    with pytest.raises(KeyboardInterrupt), sink as put:
        put(oddflow.Table({"v": [7, 8, 9]}))
        raise KeyboardInterrupt
    assert read(folder)["v"].to_list() == [0, 1] and list(tmp_path.iterdir()) == [folder]
    (folder / "notes.txt").touch()
    with pytest.raises(oddflow.OddflowError, match="not an earlier output"):
        write(f"{folder}/", {"v": [1]})


def test_stop_is_heard_while_a_workbook_is_being_zipped(tmp_path, monkeypatch):
    zipping, released = threading.Event(), threading.Event()

    def close(book):
        zipping.set()
        released.wait(30)

    def stop():
        if zipping.is_set():
            raise Cancelled

    monkeypatch.setattr("xlsxwriter.Workbook.close", close)
    with pytest.raises(Cancelled), parallel.working(stop):
        write(tmp_path / "out.xlsx", pl.DataFrame({"a": [1, 2]}))
    released.set()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "cells",
    [["1:33:27", "26:03:20", "0:00:05"], ["00:12:34.50", "00:01:00.25"], ["59:10", "3:05"]],
)
def test_durations_are_written_back_as_they_came(tmp_path, cells):
    (tmp_path / "in.csv").write_text("\n".join(["took", *cells]))
    table = oddflow.operator("read", path=tmp_path / "in.csv")().exa
    scaled = oddflow.operator("normalize")(exa=table).exa
    scored = oddflow.operator("detect_outlier_hbos")(exa=scaled).exa
    out = write(tmp_path / "out.csv", scored)
    assert pl.read_csv(out, infer_schema=False)["took"].to_list() == cells
    assert pl.read_csv(write(out, scaled)).equals(scaled.frame)
    for suffix in SUFFIXES:
        assert read(write(tmp_path / f"out.{suffix}", table)).equals(table.frame)


SHEETS = """
    oddflow: 1
    steps:
      rows: {op: generate_data}
      few: {op: sample, in: {exa: rows.exa}, rows: 3}
      all: {op: write, in: {exa: rows.exa}, path: out.xlsx, sheet: All}
      top: {op: write, in: {exa: few.exa}, path: out.xlsx, sheet: %s}
"""


def test_steps_that_name_their_sheets_share_a_workbook(tmp_path):
    def run(second):
        (tmp_path / "p.yaml").write_text(textwrap.dedent(SHEETS % second))
        oddflow.run(tmp_path / "p.yaml")
        return openpyxl.load_workbook(tmp_path / "out.xlsx")

    assert run("Top")["Top"].max_row == 4
    assert run("Few").sheetnames == ["All", "Few"]
    for second, cause in [("ALL", "overwritten"), ("null", "overwritten"), ("a/b", "called")]:
        with pytest.raises(oddflow.OddflowError, match=cause):
            run(second)
