from datetime import date, timedelta

import polars as pl
import pytest

import oddflow
from oddflow.engine.context import Context

pytestmark = pytest.mark.usefixtures("small_blocks")

DAYS = [date(2024, 1, 1) + timedelta(days) for days in range(400)]
TYPOS = {(3, 1): "12x5", (3, 0): "31/02/2024", (250, 0): "soon", (399, 1): "1..5"}


def rows_with_typos(day_format="%m/%d/%Y"):
    rows = [[day.strftime(day_format), str(place + 0.5)] for place, day in enumerate(DAYS)]
    for (row, column), text in TYPOS.items():
        rows[row][column] = text
    return rows


def read_leniently(path, **parameters):
    said = []
    read = oddflow.operator("read", path=path, unreadable="empty", **parameters)
    frame = read.execute(Context(on_problem=said.append), {}).exa.frame
    (notice,) = (problem for problem in said if problem.code == "unreadable")
    return frame, notice


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_unreadable_cells_stop_the_run_or_are_blanked_and_listed(files, form):
    path = files.grid(form, [["Export"], ["day", "load"], *rows_with_typos()])
    assert "is not a" in str(files.refusal(path))
    assert "missing" not in files.read(path, unreadable="empty").notices

    frame, notice = read_leniently(path)
    assert frame["day"].to_list() == [None if r in (3, 250) else d for r, d in enumerate(DAYS)]
    assert frame["load"].to_list() == [None if r in (3, 399) else r + 0.5 for r in range(400)]
    assert notice.count == 4
    assert notice.content.cells.rows() == [
        (3, path.name, 6, "day", "31/02/2024"),
        (3, path.name, 6, "load", "12x5"),
        (250, path.name, 253, "day", "soon"),
        (399, path.name, 402, "load", "1..5"),
    ]


def test_text_in_parquet_that_is_declared_otherwise_is_listed_too(tmp_path):
    path = tmp_path / "data.parquet"
    pl.DataFrame(rows_with_typos("%F"), ["day", "load"], orient="row").write_parquet(path)
    frame, notice = read_leniently(path, types={"day": "date", "load": "number"})
    assert frame.null_count().row(0) == (2, 2)
    assert notice.content.cells["line"].to_list() == [4, 4, 251, 400]


def test_a_sample_lists_the_rows_as_it_numbers_them(files):
    lines = [f"{row},{'x' if row % 5 == 4 else row}\n" for row in range(400)]
    frame, notice = read_leniently(files.save("".join(["n,v\n", *lines])), sample=100)
    drawn = notice.content.cells.drop_nulls("row")
    assert notice.count == 80
    assert drawn["row"].to_list() == frame["v"].is_null().arg_true().to_list()
    assert (frame["n"].gather(drawn["row"]) + 2).to_list() == drawn["line"].to_list()
