"""What the cells of a column mean."""

import datetime as dt

import polars as pl
import pytest

from oddflow import OddflowError
from oddflow.operators.files.cells.dates import to_dates

DAY = dt.date(2024, 1, 31)


def column(*cells, separator=";"):
    return f"k{separator}v\n" + "".join(f"r{separator}{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3"], [1, 2, -3]),
        (["1e-300", "1E+300", "-inf"], [1e-300, 1e300, float("-inf")]),
        (["28,7", "-22112248,96"], [28.7, -22112248.96]),
        (["1.234,5", "987", "12.500"], [1234.5, 987, 12500]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1\u00a0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1.5", "−2.5", "(3.5)", "4.5-"], [1.5, -2.5, -3.5, -4.5]),
        (["1.5", "n/a", "NaN", "?", "", "NULL", "#DIV/0!"], [1.5] + [None] * 6),
        (["", "NaN"], [None, None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["NA", "DE", ""], ["NA", "DE", None]),
        (["NA"], ["NA"]),
        (["007", "12", "A1"], ["007", "12", "A1"]),
        (["4111111111111111", "5"], ["4111111111111111", "5"]),
        (["007.5", "012.5", "013"], [7.5, 12.5, 13]),
        (["10.0.0.1", "192.168.100.200"], ["10.0.0.1", "192.168.100.200"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["$1,234.50", "-$2", "($3.5)"], [1234.5, -2, -3.5]),
        (["12,5 %", "7%"], [12.5, 7]),
        (
            ["+ $40.00", "- $9,500.00", "$-3.5", "$ (2.5)", "$ -", "$1.5-"],
            [40, -9500, -3.5, -2.5, 0, -1.5],
        ),
        (["EUR 1.234,50", "-EUR 2,00"], [1234.5, -2]),
        (["R$ 1,50", "R$ 2"], [1.5, 2]),
        (["1 200,50 kr", "–3,00 kr"], [1200.5, -3]),
        (["CHF 1'200.-", "CHF 3.50"], [1200, 3.5]),
        (["+ 1.5", "- 2.5"], [1.5, -2.5]),
        (["1.50 CR", "2.50 DR", "0.00"], [1.5, -2.5, 0]),
        (["$1.50", "$2.50CR", "$4.00"], [1.5, -2.5, 4]),
        (["1.50", "2.50 Dr", "4.00"], [1.5, -2.5, 4]),
        (["25.00-", "30.00+"], [-25, 30]),
        (["1.200,50 C", "30,00 D"], [1200.5, -30]),
        (["12,50 S", "30,00 H"], [-12.5, 30]),
        (["20.50 C", "21.25 C"], [20.5, 21.25]),
        (["1200円", "300円"], [1200, 300]),
        (["١٢٫٥", "٣٤"], [12.5, 34]),
        (["１２３", "４５"], [123, 45]),
        (["\u200e‐12.5", "\u200e13.5"], [-12.5, 13.5]),
        (["..", "..", ":", "1.5", "#NV", "#WERT!"], [None, None, None, 1.5, None, None]),
        (["18-64", "65+", "65+"], ["18-64", "65+", "65+"]),
        (["31JAN2024"], [DAY]),
        (["2024年1月31日"], [DAY]),
        (["31/Jan/2024:10:00:00"], [dt.datetime(2024, 1, 31, 10)]),
        (["<1", "<1", "< 1", "24", ">2,400.5"], [1, 1, 1, 24, 2400.5]),
        (["1,5", "2,5", "<0,5"], [1.5, 2.5, 0.5]),
        (["<30", ">30", "<30"], ["<30", ">30", "<30"]),
        (["12.5 kg", "7 kg", "n/a"], [12.5, 7, None]),
        (["21°C", "-3°C"], [21, -3]),
        (["4G", "5G"], ["4G", "5G"]),
        (["P0", "P1"], ["P0", "P1"]),
        (["1:30:00", "26:03:20", "-0:00:01.5", "n/a"], [5400, 93800, -1.5, None]),
        (["00:12:34", "00:01:00"], [754, 60]),
        (["59:10", "1:02:03"], [3550, 3723]),
        (["0 days 01:30:00", "1-02:00:00"], [5400, 93600]),
        (["08:30:00", "17:05:00"], ["08:30:00", "17:05:00"]),
        (["1005-00-111-2222", "8465-01-333-4444"], ["1005-00-111-2222", "8465-01-333-4444"]),
        (["New\u00a0York", "New York"], ["New York"] * 2),
        (["(1)", "(2)"], ["(1)", "(2)"]),
    ],
)
def test_cells_are_read_as_what_they_plainly_are(files, cells, values):
    assert files.read(column(*cells))["v"] == values


@pytest.mark.parametrize(("mark", "other"), [(".", ","), (",", ".")])
def test_a_mark_that_nothing_settles_is_refused(files, mark, other):
    content = column("987", f"1{mark}234")
    refusal = str(files.refusal(content))
    assert "line 3" in refusal and "`decimal`" in refusal
    assert files.read(content, decimal=mark)["v"] == [987, 1.234]
    assert files.read(content, decimal=other)["v"] == [987, 1234]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2k", "3.4k", "5.1k", "900 ", "2.2M"],
        ["12 kg", "500 g", "7 kg"],
        ["3 1/2", "4 1/4", "1/2"],
        ["1.5*", "2.5*", "3.5*"],
        ["5.1 ± 0.2", "6.0 ± 0.1", "4.2 ± 0.3"],
        ["1.5×10^3", "2.5×10^-2", "1.1×10^0"],
        ["12.5 (0.1)", "13.1 (0.2)", "14.0 (0.1)"],
        ["T", "T", "T", "0.00", "0.12"],
        ["1_000", "2_500", "30_000"],
        ["1h 30m", "2h 5m", "45m"],
        ["PT1H30M", "PT45M", "PT2H"],
        ["51°30'26N", "48°51'24N", "40°42'46N"],
        [*["guest"] * 9, "17", "25", "31", "48", "52"],
        ["XYZ 1.50", "XYZ 2.25", "XYZ 3.00"],
        [*map(str, range(500, 530)), *(f"C{number}" for number in range(10))],
    ],
)
def test_numbers_in_an_unknown_spelling_never_become_text_in_silence(files, cells):
    outcome = files.read(column(*cells))
    assert outcome["v"] == [cell.strip() for cell in cells]
    assert "look like numbers" in outcome.notices


@pytest.mark.parametrize(
    ("word", "readings"), [("ND", ["12", "7"]), ("<LOQ", ["0.5"]), ("x", ["1.5", "2.5", "3.5"])]
)
def test_readings_outnumbered_by_a_word_are_never_a_category(files, word, readings):
    content = column(*[word] * 9, *readings)
    assert f'"{word}" is not a number' in str(files.refusal(content))
    assert files.fixed(content)["v"] == [None] * 9 + list(map(float, readings))


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.3", "1.2.4", "1.10.2"],
        ["10.0.0.1", "10.0.0.2", "10.0.1.7"],
        ["**114", "**873", "**52"],
    ],
)
def test_versions_addresses_and_masked_numbers_are_plain_text(files, cells):
    outcome = files.read(column(*cells))
    assert (outcome["v"], outcome.notices) == (cells, "")


def test_a_late_debit_changes_what_the_credits_before_it_mean(files, small_blocks):
    values = files.read(column(*["1.50", "2.50 CR"] * 150, "4.00 DR"))["v"]
    assert values[:2] == [1.5, 2.5] and values[-1] == -4


@pytest.mark.parametrize("spelling", ["%y.%m.%d", "%d.%m.%y", "%y-%m-%d %H:%M", "%d/%m/%y %H:%M"])
def test_a_year_of_two_digits_is_where_it_keeps_the_days_in_order(files, small_blocks, spelling):
    times = [dt.datetime(2024, 4, 8) + dt.timedelta(row // 8) for row in range(320)]
    frame = files.read(column(*(time.strftime(spelling) for time in times))).frame
    assert frame["v"].cast(pl.Datetime).to_list() == times


def test_a_year_that_may_be_first_is_asked_about(files):
    content = column("24.04.08", "24.04.09")
    assert files.fixed(content, 0)["v"][0] == dt.date(2024, 4, 8)
    assert files.fixed(content, 1)["v"][0] == dt.date(2008, 4, 24)


def test_a_filler_code_is_named_but_a_far_value_is_not(files):
    readings = ["20.5", "21.5", "19.5"]
    assert "is -7999 in 9 rows" in files.read(column(*readings, *["-7999.0"] * 9)).notices
    assert not files.read(column(*readings, *["-7345.0"] * 9)).notices
    assert not files.read(column("199", "599", "899", *["999"] * 9)).notices


def test_another_column_can_settle_the_mark(files):
    outcome = files.read("a;b\n1.234;2,5\n")
    assert outcome["a"] == [1234] and "like the other columns" in outcome.notices


def test_between_commas_a_point_is_decimal_but_a_quoted_comma_is_in_doubt(files):
    assert files.read(column("1.234", separator=","))["v"] == [1.234]
    assert "`decimal`" in str(files.refusal(column('"1,234"', separator=",")))


def test_two_decimal_marks_in_one_column_are_refused(files):
    assert 'line 4, column "v": "3,5"' in str(files.refusal(column("1.5", "2.5", "3,5")))


def test_text_among_numbers_is_refused_with_fixes_that_work(files):
    content = column("1.5", "broken", "2.5")
    assert '"data.csv", line 3, column "v": "broken"' in str(files.refusal(content))
    assert files.fixed(content, 0)["v"] == [1.5, None, 2.5]
    assert files.fixed(content, 1)["v"] == ["1.5", "broken", "2.5"]
    assert files.fixed(content, 2)["v"] == [1.5, 2.5]


def test_an_ignored_column_never_stops_the_run(files):
    assert files.read(column("1", "x", "2"), roles={"v": "ignore"})["v"] == ["1", "x", "2"]
    assert files.read(column("1.234"), roles={"v": "ignore"})["v"] == ["1.234"]


def test_missing_values_apply_to_numbers_and_text_but_not_to_ids(files):
    content = "id,a,b\n-999,-999.0,NA\n2,1.5,DE\n"
    outcome = files.read(content, missing_values=[-999, "NA"], roles={"id": "id"})
    assert outcome.frame.rows() == [("-999", None, None), ("2", 1.5, "DE")]
    assert '1 in "a"' in outcome.notices


def test_declared_types_win_over_guesses(files):
    assert files.read(column("007", "8"), types={"V": "number"})["v"] == [7, 8]
    assert files.read(column("1.50", "1e3"), roles={"v": "id"})["v"] == ["1.50", "1e3"]
    assert 'Did you mean "value"' in str(files.refusal("value\n1\n", types={"valeu": "text"}))


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31.1.2024"),
        *("31/01/24", "31 Jan 2024", "31-JAN-24", "January 31, 2024", "Wed, 31 Jan 2024"),
    ],
)
def test_usual_spellings_of_a_date_are_dates(files, cell):
    assert files.read(column(cell, "n/a"))["v"] == [DAY, None]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31T15:04", "2024-01-31 15:04:00.000", "1/31/2024 3:04 PM", "31.01.2024, 15:04"],
)
def test_times_can_stand_among_dates(files, cell):
    times = [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 15, 4)]
    assert files.read(column("2024-01-31", cell))["v"] == times


def test_offsets_become_utc_and_cannot_mix_with_local_times(files):
    cells = ["2024-03-31T01:30:00+01:00", "2024-03-31 00:30:00 UTC", "2024-03-31T00:30Z"]
    assert set(files.read(column(*cells))["v"]) == {dt.datetime(2024, 3, 31, 0, 30, tzinfo=dt.UTC)}
    assert "line 3" in str(files.refusal(column(cells[0], "2024-03-31 01:30")))


def test_an_open_order_of_day_and_month_stays_text_until_a_date_is_needed(files):
    content = column("03/01/2024", "03/02/2024")
    outcome = files.read(content)
    assert outcome["v"] == ["03/01/2024", "03/02/2024"]
    with pytest.raises(OddflowError, match="date_format"):
        to_dates(outcome.frame["v"])
    assert files.fixed(content, 0, types={"v": "date"})["v"][0] == dt.date(2024, 1, 3)
    assert files.fixed(content, 1, types={"v": "date"})["v"][0] == dt.date(2024, 3, 1)


def test_text_whose_order_is_plain_can_be_made_dates():
    assert to_dates(pl.Series(["01/02/2024", " 31/01/2024", None])).to_list()[1:] == [DAY, None]
    with pytest.raises(OddflowError, match="soon"):
        to_dates(pl.Series(["2024-01-31", "soon"]))


@pytest.mark.parametrize("cells", [("31/01/2024", "01/31/2024"), ("2024-01-31", "2024-02-30")])
def test_an_impossible_date_is_refused(files, cells):
    assert "line 3" in str(files.refusal(column(*cells)))


def test_serial_numbers_are_pointed_out_and_can_be_declared_dates(files):
    content = column("45322", "45322.5", "45323")
    assert "spreadsheet dates" in files.read(content).notices
    assert files.read(content, types={"v": "date"})["v"][1] == dt.datetime(2024, 1, 31, 12)
    assert "line 2" in str(files.refusal(column("1e300"), types={"v": "date"}))


def test_accents_are_joined_to_their_letters_except_in_ids(files):
    frame = files.read("id,cafe\u0301\ne\u0301,e\u0301\n1e,x\n", roles={"id": "id"}).frame
    assert frame.row(0, named=True) == {"id": "e\u0301", "caf\u00e9": "\u00e9"}


def test_date_format_reads_any_other_spelling(files):
    assert files.read(column("20240131"), date_format="%Y%m%d")["v"] == [DAY]
    assert "date_format" in str(files.refusal(column("x"), date_format="%Y %H"))


def test_a_date_format_is_not_read_beside_its_opposite(files):
    refusal = files.refusal("v\n03/04/2024\n03/25/2024\n", date_format="%d/%m/%Y")
    assert '"03/25/2024" is not a date like %d/%m/%Y' in str(refusal)
