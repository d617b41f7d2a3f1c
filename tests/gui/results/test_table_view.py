from datetime import date

import polars as pl
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QTextDocument
from PySide6.QtTest import QTest

from oddflow.gui.results.decimals import Decimals

ONLY_READ = "oddflow: 1\nsteps:\n  read: {op: read, path: engines.parquet}\n"


def click_heading(bench, name):
    grid = bench.tables.grid
    header, place = grid.horizontalHeader(), [c.name for c in grid.cells.columns].index(name)
    bench.click(header.viewport(), QPoint(header.sectionViewportPosition(place) + 20, 8))


def test_a_scored_table_opens_worst_first_in_original_units(bench):
    view = bench.show("flag")
    scores = [float(text) for text in bench.texts(view.grid, "score")]
    assert scores == sorted(scores, reverse=True)
    assert [bench.texts(view.grid, name)[0] for name in ("serial", "noise")] == ["E041", "60.00"]
    assert view.grid.model().headerData(0, Qt.Orientation.Vertical) == "42"
    assert "30 outliers (10%)" in bench.panel.summary.text()


def test_the_switch_shows_prepared_values(bench, engines):
    view = bench.show("flag")
    bench.click(view.prepared)
    z = (60 - engines["noise"].mean()) / engines["noise"].std()
    assert float(bench.texts(view.grid, "noise")[0]) == pytest.approx(z, abs=1e-3)


def test_clicks_on_a_heading_sort_up_then_down_then_not_at_all_with_gaps_last(bench, engines):
    view = bench.show("read")
    for expected in (
        engines.sort("site", nulls_last=True, maintain_order=True),
        engines.sort("site", nulls_last=True, maintain_order=True, descending=True),
        engines,
    ):
        click_heading(bench, "site")
        assert bench.texts(view.grid, "serial") == expected["serial"].to_list()


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("SOUTH", pl.col("site") == "south"),
        ("450", pl.col("heat") == 450),
        (".*", pl.lit(False)),
        ("load > 70 and site == 'north'", (pl.col("load") > 70) & (pl.col("site") == "north")),
    ],
)
def test_the_filter_takes_text_or_a_condition_in_the_units_shown(bench, engines, query, kept):
    view = bench.show("flag")
    bench.type_filter(query)
    assert sorted(bench.texts(view.grid, "serial")) == engines.filter(kept)["serial"].to_list()


def test_a_faulty_condition_is_explained_and_the_rows_stay(bench):
    view = bench.show("flag")
    bench.type_filter("laod > 70")
    assert view.mistake.isVisible()
    assert '"load"' in view.mistake.text()
    assert view.grid.model().rowCount() == 300
    bench.type_filter("")
    assert not view.mistake.isVisible()


def test_only_outliers_lists_the_flagged_rows(bench):
    view = bench.show("flag")
    bench.click(view.only_outliers)
    assert bench.texts(view.grid, "outlier") == ["true"] * 30
    assert view.count.text() == "30 of 300 rows"


def test_selecting_a_row_shows_its_reasons_from_a_model_upstream(make_bench):
    bench = make_bench("  late: {op: filter_examples, in: {exa: flag.exa}, condition: failed}\n")
    view = bench.show("late")
    assert view.link.causes[0][:2] == ("noise", pytest.approx(60))
    QTest.keyClick(view.grid, Qt.Key.Key_Down)
    bench.settle()
    assert view.link.causes[0].column in ("heat", "load")


def test_scores_without_a_model_get_no_reasons_from_another(make_bench):
    bench = make_bench(
        "  own: {op: generate_outlier_flag, in: {exa: flag.exa}, score_column: load}\n"
    )
    view = bench.show("own")
    assert view.link.causes == []
    assert "no model" in view.link.excuse


def test_statistics_describe_each_column(bench, engines):
    view = bench.show("flag")
    bench.click(view.describe)
    names = bench.texts(view.statistics, "Column")

    def fact(column, heading):
        return bench.texts(view.statistics, heading)[names.index(column)]

    assert float(fact("heat", "Mean")) == pytest.approx(engines["heat"].mean(), rel=1e-5)
    assert float(fact("heat", "Deviation")) == pytest.approx(engines["heat"].std(), rel=1e-5)
    assert (fact("noise", "Greatest"), fact("site", "Missing")) == ("60", "100")
    assert fact("failed", "Role") == "label"
    assert fact("site", "Values") == "2 distinct, most often north (100)"


def test_users_text_stays_text_in_tooltips_and_on_the_clipboard(make_bench):
    bench = make_bench(frame=pl.DataFrame({"=a": ["<b>x</b>", "=1+1"]}), process=ONLY_READ)
    grid = bench.show("read").grid
    shown = QTextDocument()
    shown.setHtml(grid.model().index(0, 0).data(Qt.ItemDataRole.ToolTipRole))
    assert shown.toPlainText() == "<b>x</b>"
    for key in (Qt.Key.Key_A, Qt.Key.Key_C):
        QTest.keyClick(grid, key, Qt.KeyboardModifier.ControlModifier)
    assert QGuiApplication.clipboard().text().split() == ["'=a", "<b>x</b>", "'=1+1"]


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_every_kind_of_column_can_be_shown_sorted_searched_and_plotted(make_bench, rows):
    frame = pl.DataFrame(
        {
            "odd": [float("nan"), float("inf"), -1e308],
            "empty": pl.Series([None] * 3, dtype=pl.Float64),
            "day": [date(2024, 1, 1), None, date(2025, 1, 1)],
            "kind": pl.Series(["b", "a", None], dtype=pl.Categorical),
            "money": pl.Series([1, 2, 3]).cast(pl.Decimal(10, 2)),
            "list": [[1], [], None],
        }
    )
    keep = {0: "money < 0", 1: "money < 2", 3: "money > 0"}[rows]
    some = f"  some: {{op: filter_examples, in: {{exa: read.exa}}, condition: {keep}}}\n"
    bench = make_bench(some, frame, ONLY_READ)
    view = bench.show("some")
    for name in frame.columns:
        click_heading(bench, name)
        assert len(bench.texts(view.grid, name)) == rows
    for title in ("Boxes", "Parallel", "Correlation", "Scatter"):
        bench.chart(title).grab()
    bench.type_filter("2024")
    assert view.grid.model().rowCount() == min(rows, 1)
    bench.click(view.describe)
    assert bench.texts(view.statistics, "Column") == frame.columns


def test_decimals_line_up_but_never_hide_a_value():
    prices = Decimals.of(pl.Series([1.5, 20.25, 300.0]))
    assert [prices.written(v) for v in (1.5, 300.0, 0.001, 1e20)] == [
        "1.50",
        "300.00",
        "0.001",
        "1e+20",
    ]
    assert Decimals.of(pl.Series([1 / 3, 2 / 3])).written(1e-9) == "1e-09"
