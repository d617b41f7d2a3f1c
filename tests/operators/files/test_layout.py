"""Where the table is, for CSV and sheets alike."""

import pytest

HEADER = ["site", "temp", "flow"]
ROWS = [["north", 20.5, 3], ["south", 21.5, 4], ["east", 19.25, 8]]
CLEAN = [tuple(row) for row in ROWS]

pytestmark = pytest.mark.parametrize("form", ["csv", "xlsx"])


@pytest.mark.parametrize(
    ("grid", "notice"),
    [
        ([["Plant export"], [], HEADER, *ROWS], "1 above the header"),
        ([["Plant export", None, None], [None] * 3, HEADER, *ROWS], "above the header"),
        ([["Exported", "2024-01-05"], ["Rows", 3], HEADER, *ROWS], "1, 2 above the header"),
        ([["Place", "Readings", None], HEADER, *ROWS], "above the header"),
        ([["site", "Readings", None], [None, "temp", "flow"], *ROWS], "above the header"),
        ([HEADER, [None, "°C", "m3/h"], *ROWS], "units on"),
        ([HEADER, ["[-]", "[deg]", "[litres]"], *ROWS], "units on"),
        ([HEADER, ROWS[0], [None] * 3, [], *ROWS[1:]], "3, 4"),
        ([HEADER, *ROWS, ["Total", 61.25, 15]], "totals on"),
        ([HEADER, *ROWS, [], ["Grand total", None, 15]], "totals on"),
        ([HEADER, *ROWS, [None, 61.25, 15]], "totals on"),
        ([HEADER, *ROWS, ["Summe", 61.25, 15], ["Average", 20.4, 5]], "5, 6"),
        (
            [HEADER, *ROWS[:2], ["West Total", 42, 7], ROWS[2], ["Subtotal", 19.25, 8]],
            "4, 6",
        ),
        ([HEADER, *ROWS, ["Yhteensä", 61.25, 15]], "totals on"),
        ([HEADER, ["Yhteensä", 61.25, 15], *ROWS], "totals on"),
        ([HEADER, *ROWS, ["Celkem", 61.25, 15], ["Průměr", 20.417, 5]], "5, 6"),
        ([HEADER, ROWS[0], HEADER, *ROWS[1:]], "repeated header on"),
        ([HEADER, ["5s", "15n", "10n"], *ROWS], "units on"),
        ([HEADER, *ROWS, ["1) provisional"], ["2) estimated"]], "5, 6"),
        ([HEADER, *ROWS, ["Total", 61.25, 15], [], ["Provisional"]], "notes on"),
        ([HEADER, *ROWS, ["Source: the plant", None, None], ["May 2024", None, None]], "5, 6"),
        ([HEADER, *ROWS, ["Figures for the east are estimates"], ["* rounded"]], "5, 6"),
        ([HEADER, *ROWS, [], ["Exported:", "2024-01-05"]], "notes on"),
        ([[None, *row] for row in [HEADER, *ROWS]], ""),
        ([[row[0], None, *row[1:], None] for row in [HEADER, *ROWS]], ""),
        ([[f" {cell} " for cell in row] for row in [HEADER, *ROWS]], ""),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_reported(files, form, grid, notice):
    outcome = files.read(files.grid(form, grid))
    assert (outcome.frame.columns, outcome.frame.rows()) == (HEADER, CLEAN)
    assert notice in outcome.notices


@pytest.mark.parametrize(
    "first",
    [ROWS[0], ["north", "n/a", 3], ["north", None, 3], [None, None, 3], ["north", None, None]],
)
def test_a_first_row_of_data_is_never_taken_for_names(files, form, first):
    path = files.grid(form, [first, *ROWS])
    assert "`header`" in str(files.refusal(path))
    frame = files.fixed(path).frame
    assert (frame.columns, frame.height) == (["column_1", "column_2", "column_3"], 4)


def test_numbers_can_be_declared_to_be_the_names(files, form):
    path = files.grid(form, [["site", 2023, 2024], *ROWS])
    assert files.fixed(path, 1).frame.columns == ["site", "2023", "2024"]


def test_header_row_overrides_the_search(files, form):
    path = files.grid(form, [["a", "b", "c"], ["x", "y", "z"], HEADER, *ROWS])
    assert "header_row" in str(files.refusal(path))
    assert files.read(path, header_row=3).frame.rows() == CLEAN
    assert "header_row" in str(files.refusal(path, header_row=50))


def test_a_column_with_values_but_no_name_is_kept(files, form):
    for header, names in [
        ([None, "temp", "flow"], ["column_1", "temp", "flow"]),
        (["site", None, "flow"], ["site", "column_2", "flow"]),
    ]:
        frame = files.read(files.grid(form, [header, *ROWS])).frame
        assert (frame.columns, frame.rows()) == (names, CLEAN)


def test_a_first_row_of_words_among_numbers_is_not_taken_for_units(files, form):
    path = files.grid(form, [["temp", "flow"], ["ERR", "ERR"], [1.5, 2], [2.5, 3]])
    assert '"ERR" is not a number' in str(files.refusal(path))
    assert files.fixed(path, 2)["temp"] == [1.5, 2.5]


def test_a_repeated_name_is_numbered(files, form):
    outcome = files.read(files.grid(form, [["site", "temp", "temp "], *ROWS]))
    assert (outcome.frame.columns, outcome.frame.rows()) == (["site", "temp", "temp_2"], CLEAN)
    assert '"temp_2"' in outcome.notices


@pytest.mark.parametrize("grid", [[], [HEADER], [HEADER, [None] * 3]])
def test_a_file_without_data_is_refused(files, form, grid):
    assert "no data rows" in str(files.refusal(files.grid(form, grid)))


def test_a_total_that_does_not_add_up_stops_until_it_is_settled(files, form):
    path = files.grid(form, [HEADER, *ROWS, ["Total", 5.5, 2]])
    assert " 5: " in str(files.refusal(path))
    assert files.fixed(path, 0).frame.rows() == CLEAN
    assert files.fixed(path, 1).frame.height == 4


def test_a_last_row_that_adds_up_by_chance_or_has_no_values_is_data(files, form):
    rows = [["a", 1], ["b", 1], ["c", 1], ["d", 3]]
    assert files.read(files.grid(form, [HEADER[:2], *rows])).frame.height == 4
    assert files.read(files.grid(form, [HEADER, *ROWS, ["far west", None, None]])).frame.height == 4


def test_a_company_called_total_is_data(files, form):
    rows = [ROWS[0], ROWS[1], ["Total", 5.5, 2], ROWS[2], ["Total", 6.5, 1]]
    assert files.read(files.grid(form, [HEADER, *rows])).frame.height == 5


def test_a_total_in_the_id_column_leaves_the_ids_numbers(files, form):
    path = files.grid(form, [["id", "v"], [1, 2.5], [2, 3.5], ["Total", 6]])
    assert files.read(path)["id"] == [1, 2]


def test_one_row_and_one_column_are_tables_too(files, form):
    assert files.read(files.grid(form, [HEADER, ROWS[0]])).frame.rows() == CLEAN[:1]
    assert files.read(files.grid(form, [["v"], [1], [2], [3]]))["v"] == [1, 2, 3]
    assert files.read(files.grid(form, [["name"], ["ann lee"], ["bo"]]))["name"] == [
        "ann lee",
        "bo",
    ]


def shops(count):
    return [[f"shop {n}", 100 + n * 7 % 13, 50.25 + n * 5 % 11] for n in range(count)]


def sum_of(label, rows):
    return [label, sum(row[1] for row in rows), sum(row[2] for row in rows)]


@pytest.mark.parametrize("count", [21, 301])
def test_subtotals_are_left_out_whatever_their_label(files, small_blocks, form, count):
    rows = shops(count)
    groups = [rows[start : start + 10] for start in range(0, count, 10)]
    grid = [row for group in groups for row in (*group, sum_of("Mezisoučet", group))]
    frame = files.read(files.grid(form, [HEADER, *grid, sum_of("Celkem", rows)])).frame
    assert frame.rows() == list(map(tuple, rows))


def test_a_total_on_top_of_a_long_file_stops_until_it_is_settled(files, small_blocks, form):
    path = files.grid(form, [HEADER, sum_of("World", shops(400)), *shops(400)])
    assert "sum of all the rows below" in str(files.refusal(path))
    assert files.fixed(path).frame.height == 400


def test_a_payment_that_settles_the_invoices_before_it_is_data(files, form):
    amounts = [120.55, 80.25, 200.8, 35.1, 47.2, 99.3, 12.4, 18.5]
    grid = [["entry", "amount", "in euros"], *(["x", amount, amount] for amount in amounts)]
    assert files.read(files.grid(form, grid))["amount"] == amounts


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("places", [(0, 5), (5, 8), (5, -1)])
def test_a_wild_row_that_occurs_twice_is_no_total(files, small_blocks, form, count, places):
    rows = shops(count)
    for place in places:
        rows[place] = ["wild", 123_456_789_012, 9.87654e14]
    assert files.read(files.grid(form, [HEADER, *rows])).frame.height == count
