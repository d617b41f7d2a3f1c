"""`oddflow detect`, on synthetic files."""

from pathlib import Path

import numpy as np
import polars as pl


def sales(rows=400):
    rng = np.random.default_rng(0)
    store = rng.integers(3, size=rows)
    amount = (rng.normal(50, 3, rows) * 10.0**store).round(2)
    return pl.DataFrame({"store_id": store + 11, "amount": amount, "refunds": np.zeros(rows, int)})


def test_a_clean_file_has_nothing_that_stands_out(cli):
    sales().write_csv("sales.csv")
    done = cli("detect", "sales.csv", "-o", "out.csv")
    assert "Nothing stands out" in done.out
    assert not pl.read_csv("out.csv")["outlier"].any()


def test_an_amount_is_judged_by_its_numeric_store_code(cli):
    frame = sales()
    row = int((frame["store_id"] == 11).arg_max())
    frame[row, "amount"] = 500
    frame.write_csv("sales.csv")
    done = cli("detect", "sales.csv", "-o", "out.csv", "--report", "r.html")
    written = pl.read_csv("out.csv")
    assert 'Taken as categories, not amounts: "store_id"' in done.out
    assert written.select(frame.columns).equals(frame)
    assert "1 of 400 rows stands out" in done.out
    assert written["outlier"].arg_true().to_list() == [row]
    assert written["why"].is_not_null().equals(written["outlier"])
    assert "where rows with store_id 11 have about" in written[row, "why"]
    assert "What stands out" in Path("r.html").read_text(encoding="utf-8")


def test_every_unreadable_cell_is_listed_in_one_pass(cli):
    frame = sales().with_columns(pl.col("amount").cast(pl.String))
    frame[10, "amount"], frame[300, "amount"] = "12x5", "5O.1"
    frame.write_csv("sales.csv")
    done = cli("detect", "sales.csv")
    listed = [line.split() for line in done.out.splitlines()]
    assert done.code == 0 and "Nothing stands out" not in done.out
    assert ["12", "amount", "12x5"] in listed and ["302", "amount", "5O.1"] in listed


def test_a_saved_model_notices_a_counter_that_was_always_zero(cli):
    sales().write_csv("sales.csv")
    cli("detect", "sales.csv", "--save-model", "m.oddmodel")
    today = sales(40)
    for refunds, code in ((0, 0), (5000, 3)):
        today[5, "refunds"] = refunds
        today.write_csv("today.csv")
        assert cli("apply", "m.oddmodel", "today.csv", "--fail-on-outliers").code == code


def test_a_fraction_among_whole_numbers_is_neither_high_nor_low(cli):
    parcels = np.append(45.5, np.random.default_rng(0).integers(20, 90, 600))
    pl.DataFrame({"parcels": parcels}).write_csv("parcels.csv")
    assert "Unusual parcels in 1 row: 45.5" in cli("detect", "parcels.csv").out
