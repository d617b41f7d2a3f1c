"""Text files: their bytes, their separators, and what turns up only after the head."""

import csv
import datetime as dt
import gzip
import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow import OddflowError

TEXT = 'id,site,v\n1,São Paulo,20.5\n2,"Oslo, N",21.5\n'
ROWS = [(1, "São Paulo", 20.5), (2, "Oslo, N", 21.5)]


def separated_by(mark):
    return TEXT.replace(",", mark).replace(f"Oslo{mark}", "Oslo,")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r", 1),
        TEXT.rstrip(),
        TEXT + "\n  \n,,\n",
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n", ",\n", 1),
        TEXT.replace("5\n", "5,\n"),
        *map(separated_by, [";", "\t", "|", ", ", " ; "]),
        "sep=:\n" + separated_by(":"),
        "# From: plant, north\n" + separated_by(";"),
    ],
)
def test_any_usual_way_of_saving_gives_the_clean_table(files, content):
    frame = files.read(content).frame
    assert (frame.columns, frame.rows()) == (["id", "site", "v"], ROWS)


def test_a_name_is_taken_literally_in_any_case_and_may_be_gzipped(files):
    files.save("v\n0\n", "run1.csv")
    assert files.read(files.save(TEXT, "run[1].CSV")).frame.rows() == ROWS
    assert files.read(files.save(gzip.compress(TEXT.encode()), "a.b.csv.gz")).frame.rows() == ROWS
    cut = files.save(gzip.compress(TEXT.encode())[:-9], "cut.csv.gz")
    assert "cannot read it" in str(files.refusal(cut))


def test_separators_are_told_from_decimal_commas_and_prose(files):
    assert files.read("v\n20,5\n21\n")["v"] == [20.5, 21]
    assert files.read("a, cm;b\n1,5;2\n2,5;3\n").frame.rows() == [(1.5, 2), (2.5, 3)]
    assert files.read("a,b\n1,x;y\n2,z;w\n")["b"] == ["x;y", "z;w"]
    assert files.read("a   b\n1.5  2\n10.5 3\n").frame.rows() == [(1.5, 2), (10.5, 3)]
    assert files.read("a~b\n1~2\n", separator="~")["b"] == [2]


@pytest.mark.parametrize(("encoding", "line", "fix"), [("cp1252", 2, 0), ("utf-16-le", 1, 1)])
def test_another_encoding_is_never_guessed(files, encoding, line, fix):
    refusal = str(files.refusal(TEXT.encode(encoding)))
    assert all(word in refusal for word in (f"line {line}:", "`encoding`", "cp1252", "utf-16"))
    assert files.fixed(TEXT.encode(encoding), fix).frame.rows() == ROWS


@pytest.mark.parametrize("marked", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("given", ["utf-8", "cp1252"])
def test_a_byte_order_mark_says_the_encoding(files, marked, given):
    assert files.read(f"\ufeff{TEXT}".encode(marked), encoding=given).frame.rows() == ROWS


def test_utf8_read_as_an_old_encoding_is_remarked_on(files):
    assert "looks like UTF-8" in files.read("a,b\n1,é\n", encoding="cp1252").notices
    assert not files.read("a,b\n1,é\n".encode("cp1252"), encoding="cp1252").notices


@pytest.mark.parametrize(
    "content",
    [
        "site   v    kind\nYork   1.5  a \nHull   20   b\n",
        "A survey\n\n  site  v  kind\n  York  1.5  a\n  Hull  20  b\n",
        "site v kind\nYork 1.5 a\nHull 20 b\n",
        "# a note\n" * 300 + "# site;v;kind\nYork;1,5;a\nHull;20;b\n",
        '# one, "two\n#\n\nsite,v,kind\nYork,1.5,a\n# restarted\nHull,20,b\n',
        "#site v kind\n#- m -\nYork 1.5 a\nHull 20 b\n",
    ],
)
def test_aligned_columns_and_comments_give_the_clean_table(files, small_blocks, content):
    frame = files.read(content).frame
    assert frame.to_dict(as_series=False) == {
        "site": ["York", "Hull"],
        "v": [1.5, 20],
        "kind": ["a", "b"],
    }


def test_aligned_text_may_hold_single_spaces(files):
    frame = files.read("home town   v\nNew York    1.5\nHull        2\n").frame
    assert frame.to_dict(as_series=False) == {"home town": ["New York", "Hull"], "v": [1.5, 2]}
    assert files.read("room name\nRoom 1\nRoom 2\n").frame.width == 1
    assert files.read("#,v\n#1,2\n#2,3\n")["#"] == ["#1", "#2"]


@pytest.mark.parametrize("rows", [8, 400])
def test_a_habit_of_short_rows_is_told_from_a_line_that_was_cut_off(files, small_blocks, rows):
    content = "n;a;b;remark\n" + "".join(f"{n};1;2{'' if n % 4 else ';ok'}\n" for n in range(rows))
    outcome = files.read(f"{content}\nSource: us\n")
    assert outcome["remark"] == ["ok", None, None, None] * (rows // 4)
    assert "fewer fields" in outcome.notices and f"notes on line {rows + 3}" in outcome.notices
    assert "cut off" in str(files.refusal(f"{content}{rows};1"))


@pytest.mark.parametrize("end", ["Yor", "York,1", "New York"])
def test_a_line_that_was_cut_off_is_no_footer(files, end):
    assert "line 4" in str(files.refusal(f"site,a,b\nHull,1,2\nBath,3,4\n{end}"))


def test_rows_of_only_separators_are_counted_but_blank_lines_are_not(files):
    assert "2 rows had no value" in files.read("a,b\n1,2\n,\n\n,\n").notices
    assert "had no value" not in files.read("a,b\n1,2\n\n3,4\n\n").notices
    assert "1 row had no value" in files.read("a\n1\n\n3\n\n").notices


def test_an_unknown_encoding_is_named(files):
    assert '"rot13"' in str(files.refusal(TEXT, encoding="rot13"))


@pytest.mark.parametrize("header", ["0,1,2", ",0,1", "0,1,label", "2023,2024,2025"])
def test_counted_columns_above_fractions_are_names(files, header):
    assert files.read(f"{header}\n1.5,2.5,3.5\n").frame.rows() == [(1.5, 2.5, 3.5)]
    assert "`header`" in str(files.refusal("0,1,2\n3,4,5\n"))


def test_too_many_columns_are_refused(files):
    assert "limit is 16,384" in str(files.refusal("a," * 20_000 + "\n" + "1," * 20_000))


def test_a_clean_file_loads_no_slow_library(files):
    script = (
        f"import sys, oddflow; oddflow.operator('read', path={str(files.save(TEXT))!r})();"
        "print({'clevercsv', 'fastexcel', 'pyarrow', 'psutil', 'xlsxwriter'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def late(row, usual="{n},x,{n}", at=None):
    """300 usual rows and another, on line `at`: by default 302, the last."""
    lines = ["a,t,v", *(usual.format(n=n) for n in range(1, 301))]
    lines.insert((at or 302) - 1, row)
    return "\n".join(lines) + "\n"


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("at", [3, 250, 302])
class TestWhereverItIs:
    @pytest.mark.parametrize(
        ("cell", "value", "first"),
        [
            ("2.75", 2.75, 1.0),
            ("n/a", None, 1),
            ("NaN", None, 1),
            ("", None, 1),
            ("007", "007", "1"),
            ("1234567890123456789", "1234567890123456789", "1"),
            ('"2,5"', 2.5, 1.0),
        ],
    )
    def test_an_odd_value_among_integers_is_read_rightly(self, files, at, cell, value, first):
        values = files.read(late(f"0,x,{cell}", at=at))["v"]
        assert (values[at - 2], values[0], type(values[0])) == (value, first, type(first))

    @pytest.mark.parametrize(
        ("row", "cause"),
        [
            ("0,x", "2 fields"),
            ("0,x,2,5", "4 fields"),
            ("0,x,2,", "4 fields"),
            ('0,"x,2', "quote"),
            ('0,"x"y,2', "quote"),
            ("0,x,broken", '"broken"'),
        ],
    )
    def test_a_bad_row_is_named_and_can_be_left_out(self, files, at, row, cause):
        refusal = str(files.refusal(late(row, at=at)))
        assert f"line {at}" in refusal and cause in refusal
        assert files.read(late(row, at=at), skip_rows=at)["v"] == list(range(1, 301))

    def test_a_bad_byte_is_named(self, files, at):
        assert f"line {at}:" in str(files.refusal(late("0,é,0", at=at).encode("cp1252")))

    def test_inch_marks_are_text(self, files, at):
        assert files.read(late('0,5" pipe,0\n0,3" pipe,0', at=at))["t"][at - 1] == '3" pipe'

    def test_one_value_settles_the_decimal_mark_of_all(self, files, at):
        content = "a;t;v" + late("0;x;2,5", "{n};x;{n}.000", at)[5:]
        assert files.read(content)["v"][0] == 1000

    def test_one_value_settles_the_order_of_all_dates(self, files, at):
        values = files.read(late("0,x,01/13/2024", "{n},x,03/01/2024", at))["v"]
        assert values[0] == dt.date(2024, 3, 1)

    def test_one_value_gives_a_blank_column_its_type(self, files, at):
        assert files.read(late("0,x,word", "{n},x,", at))["v"][at - 2] == "word"
        assert files.read(late("0,x,1.5", "{n},x,NA", at))["v"][0] is None
        assert files.read(late("0,x,DE", "{n},x,NA", at))["v"][0] == "NA"

    def test_a_value_in_a_column_without_a_name_is_kept(self, files, at):
        content = late("0,x,0,7", "{n},x,{n},", at).replace("v", "v,", 1)
        assert files.read(content)["column_4"][at - 2] == 7


def test_totals_are_found_across_blocks(files, small_blocks):
    outcome = files.read(late(f"Total,,{sum(range(301))}") + "\n" * 2000)
    assert outcome["a"] == list(range(1, 301)) and "line 302" in outcome.notices


def test_lines_are_counted_through_quoted_line_breaks(files, small_blocks):
    assert "line 602," in str(files.refusal(late("0,x,broken", '{n},"x\ny",{n}')))


@settings(max_examples=15)
@given(
    st.lists(st.text('ab ,;"\n\r^x', max_size=6), min_size=1, max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_well_quoted_text_is_split_as_the_csv_module_wrote_it(
    files, small_blocks, texts, quoting
):
    rows = [(f"x{texts[n % len(texts)]}x", n) for n in range(250)]
    out = io.StringIO()
    csv.writer(out, quoting=quoting).writerows([("t", "n"), *rows])
    assert files.read(out.getvalue()).frame.rows() == rows


def test_lines_that_are_each_in_quotes_are_not_taken_for_decimals(files):
    with pytest.raises(OddflowError, match="each whole line is in quotes"):
        files.read('"a,b"\n"1,2"\n"3,4"\n')
    assert files.read('"Heat, C"\n"1,2"\n"3,4"\n', separator=";")["Heat, C"] == [1.2, 3.4]


PARTS = [(f"p{n}", 100 + n, n + 0.5) for n in range(300)]


def parts(line, header):
    return header + "".join(line.format(*part) for part in PARTS)


@pytest.mark.parametrize(
    "content",
    [
        *(parts(mark.join(["{}"] * 3) + "\n", f"name{mark}a{mark}b\n") for mark in "~^:\x01"),
        "; a note\n" * 200 + parts("{},{},{}\n", "name,a,b\n"),
        parts("{},{},{}\n", "name,a,b\n") + "\x1a",
        parts("{},{},{}\n", "name,a,b\n").replace("p250,", "#restart\n# again, once, more\np250,"),
        parts(" {} | {} | {}\n", " name | a | b\n------+---+---\n") + "(300 rows)\n",
        parts("{:7}{:<6}{}\n", "name   a     b\n") + "\nSource: the office of weights\n",
    ],
    ids=lambda content: ascii(content[:12] + content[-12:]),
)
def test_rare_separators_rulers_and_notes_give_the_clean_table(files, small_blocks, content):
    assert files.read(content).frame.rows() == PARTS


def test_an_empty_cell_among_aligned_columns_is_placed_by_its_position(files, small_blocks):
    content = parts("{:7}{:<6}{}\n", "name   a     b\n")
    content = content.replace(" 103 ", " " * 5).replace(" 390 ", " " * 5)
    expected = [(name, None if a in (103, 390) else a, b) for name, a, b in PARTS]
    assert files.read(content).frame.rows() == expected


def test_short_rows_that_start_with_a_hash_are_data(files):
    assert files.read("tag,n,remark\n#fun,1,a\n#joy,2\n#sun,3\n#run,4,b\n")["n"] == [1, 2, 3, 4]
