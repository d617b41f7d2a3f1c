import polars as pl
import pytest

import oddflow
from tests.reference import ROOT, needs_reference

FOLDER = ROOT / "cases" / "top-rows"
FILES = ["daily_season", "yearly_season", "flatline", "unsorted", "zero_counts", "two_hosts"]


@needs_reference
@pytest.mark.parametrize("name", FILES)
def test_the_rows_that_an_analyst_would_pick_come_first(name):
    cases = pl.read_csv(FOLDER / "cases.tsv", separator="\t", quote_char=None)
    case = cases.row(by_predicate=pl.col("file") == f"{name}.csv", named=True)
    frame = pl.read_csv(FOLDER / case["file"], try_parse_dates=True)
    roles = {"time": "time"} | ({"host": "group"} if "host" in frame else {})
    scores = oddflow.operator("detect_outlier_time_series")(exa=oddflow.Table(frame, roles)).exa
    top = scores["score"].arg_sort(descending=True)[: case["within"]] + 1
    for rows in case["rows"].split():
        first, _, last = rows.partition("-")
        assert top.is_between(int(first), int(last or first)).any()
