"""The two detectors that judge cells, on synthetic tables with planted errors."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from oddflow import Table, operator
from oddflow.testing import check_operator

ROWS, ROW = 1200, 7
COUNTRIES = {"Berlin": "DE", "Hamburg": "DE", "Paris": "FR", "Rome": "IT", "Madrid": "ES"}


@pytest.fixture(params=["cells", "auto"])
def detector(request):
    return operator(f"detect_outlier_{request.param}")


def orders(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    city, plan = rng.choice(list(COUNTRIES), rows), rng.integers(3, size=rows)
    quantity, price = rng.integers(1, 30, rows), rng.lognormal(3, 0.7, rows).round(2)
    shipping = rng.uniform(3, 20, rows).round(2)
    ordered = [date(2025, 1, 1) + timedelta(int(day)) for day in rng.integers(365, size=rows)]
    city[ROW], plan[ROW], quantity[ROW], price[ROW], shipping[ROW] = "Berlin", 0, 12, 20.5, 9.5
    ordered[ROW], total = date(2025, 6, 1), (quantity * price).round(2)
    waits = rng.integers(1, 10, rows)
    return pl.DataFrame(
        {
            "city": city,
            "country": [COUNTRIES[name] for name in city],
            "plan": np.array(["basic", "plus", "premium"])[plan],
            "fee": (np.array([10, 100, 1000])[plan] * rng.normal(1, 0.05, rows)).round(2),
            "quantity": quantity.astype(float),
            "price": price,
            "total": total,
            "shipping": shipping,
            "due": (total + shipping).round(2),
            "weight": rng.lognormal(5, 0.3, rows).round(1),
            "parcels": rng.integers(20, 90, rows).astype(float),
            "ordered": ordered,
            "shipped": [day + timedelta(int(n)) for day, n in zip(ordered, waits, strict=True)],
        }
    )


def judged(detector, table):
    """Every row with its score and flag, and why if it is flagged."""
    found = detector(exa=table)
    flagged = operator("generate_outlier_flag", method="automatic")(exa=found.exa, mod=found.mod)
    return operator("add_reasons")(exa=flagged.exa).exa.to_polars()


def flagged_rows(result):
    return result["outlier"].arg_true().to_list()


@pytest.mark.parametrize(
    ("column", "value", "why"),
    [
        ("due", 552.5, "due 552.5, where total + shipping gives 255.5"),
        ("price", 205.0, "price 205, where total ÷ quantity gives 20.5"),
        ("quantity", 120.0, "quantity 120, where total ÷ price gives 12"),
        ("fee", 100.0, "fee 100, where rows with plan basic have about 9.99"),
        ("weight", 150_000.0, "weight 150,000, usually 1"),
        ("weight", 0.15, "weight 0.15, "),
        ("weight", 0.0, "weight 0, usually 147.9"),
        ("weight", -150.0, "weight -150, usually 1"),
        ("shipping", -9.5, "shipping -9.5, where due − total gives 9.5"),
        ("parcels", 0.0, "parcels 0, where 1,199 of 1,200 rows are above 0"),
        ("weight", None, "weight missing, where 1,199 of 1,200 rows have a value"),
        ("weight", np.inf, "weight inf, where 1,199 of 1,200 rows have a finite value"),
        ("parcels", 45.5, "parcels 45.5, where 1,199 of 1,200 rows have a whole number"),
        ("city", "Berlni", "rows spell it Berlin"),
        ("city", "berlin ", "rows spell it Berlin"),
        ("country", "IT", "rows with city Berlin have DE"),
        ("plan", "n/a", "plan n/a, where 1 of 1,200 rows has that"),
        ("shipped", date(2025, 5, 30), "shipped 2025-05-30, where it usually comes 5 days after"),
        ("shipped", date(2026, 6, 3), "shipped 2026-06-03, where it usually comes 5 days after"),
        ("ordered", date(1970, 1, 1), "ordered 1970-01-01"),
    ],
)
def test_one_wrong_cell_alone_stands_out_and_says_why(detector, column, value, why):
    table = orders()
    table[ROW, column] = value
    result = judged(detector, table)
    assert flagged_rows(result) == [ROW]
    assert result[ROW, "why"].startswith(column)
    assert why in result[ROW, "why"]


def test_the_peers_in_a_reason_are_those_in_the_table(detector):
    table = orders()
    table[ROW, "country"] = "IT"
    berlin = (table["city"] == "Berlin").sum()
    why = f"country IT, where {berlin - 1} of {berlin} rows with city Berlin have DE"
    assert judged(detector, table)[ROW, "why"] == why


@pytest.mark.parametrize("rows", [40, 300, 20_000])
def test_nothing_stands_out_in_a_clean_table(detector, rows):
    assert not flagged_rows(judged(detector, orders(rows, seed=rows)))


def test_a_score_of_two_is_reached_by_about_one_new_row_in_a_hundred(detector):
    model = detector(exa=orders(5000)).mod
    scores = operator("apply_model")(exa=orders(10_000, seed=1), mod=model).exa["score"]
    assert 0.003 < (scores > 2).mean() < 0.03


def test_swapped_cells_are_both_named(detector):
    table = orders()
    table[ROW, "weight"], table[ROW, "fee"] = table[ROW, "fee"], table[ROW, "weight"]
    why = judged(detector, table)[ROW, "why"]
    assert "weight" in why and "fee" in why


def test_a_row_that_is_a_little_odd_in_many_columns_stands_out(detector):
    values = np.random.default_rng(0).normal(size=(ROWS, 10))
    values[ROW] = [3.5, -3.5] * 5
    assert flagged_rows(judged(detector, values)) == [ROW]


@pytest.mark.parametrize("rows", [1500, 40_000])
def test_like_errors_do_not_hide_each_other(detector, rows):
    values = np.random.default_rng(0).normal(50, 1, (rows, 4))
    values[:12, 0] += 16
    values[12:24, 1] -= 16
    assert flagged_rows(judged(detector, values)) == list(range(24))


def test_every_broken_total_stands_out_even_if_one_row_in_a_hundred_has_one(detector):
    table = orders(30_000).select("quantity", "price", "total")
    wrong = pl.int_range(pl.len()) % 100 == 0
    table = table.with_columns(total=pl.when(wrong).then(pl.col("total") * 2).otherwise("total"))
    assert flagged_rows(judged(detector, table)) == list(range(0, 30_000, 100))


def payments(rows=2000):
    rng = np.random.default_rng(0)
    spent = rng.lognormal(4, 0.8, rows).round(2)
    vendor = rng.choice(["north", "south", "east", "west"], rows)
    return pl.DataFrame({"vendor": vendor, "currency": "GBP", "spent": spent, "billed": spent})


def test_a_relation_that_holds_only_in_the_home_currency_is_held_only_there(detector):
    table, abroad = payments(), list(range(100, 125))
    table[abroad[:15], "currency"], table[abroad[15:], "currency"] = "EUR", "USD"
    table[abroad, "billed"] = (table[abroad, "spent"] * np.repeat([0.88, 0.8], [15, 10])).round(2)
    table[ROW, "billed"] += 30
    assert flagged_rows(judged(detector, table)) == [ROW]


def test_refunds_are_judged_by_their_size(detector):
    table = payments().select("vendor", "spent")
    table[list(range(100, 180)), "spent"] *= -1
    table[ROW, "spent"] = -90_000
    assert flagged_rows(judged(detector, table)) == [ROW]


def test_a_vendor_who_always_bills_too_much_does_not_excuse_itself(detector):
    table, own = payments(), list(range(100, 112))
    table[own, "vendor"] = "shell"
    table[own, "billed"] = (table[own, "spent"] * 1.2).round(2)
    assert flagged_rows(judged(detector, table)) == own


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["H0R0", "K020", "L100"], "H0T0"),
        (["REAJX", "REAKX", "REAYQ", "RJADC"], "REALQ"),
        (["DE", "FR", "IT"], "DK"),
    ],
)
def test_a_code_that_differs_by_a_letter_is_no_misspelling(common, rare):
    found = operator("detect_outlier_cells")(exa={"code": common * 100 + [rare]})
    told = operator("explain_outliers", top=1)(exa=found.exa, mod=found.mod).exa
    assert told["why"][0] == f"code {rare}, where 1 of {100 * len(common) + 1} rows has that"


def test_a_misspelling_that_training_never_saw_is_named(detector):
    model, today = detector(exa=orders()).mod, orders(50, seed=1)
    today[ROW, "city"] = "Brelin"
    scored = operator("apply_model")(exa=today, mod=model).exa
    told = operator("explain_outliers", top=1)(exa=scored, mod=model).exa
    assert told["why"][0].endswith("rows spell it Berlin")


def test_a_blank_is_odd_only_where_its_peers_have_a_value(detector):
    table = orders().with_columns(fee=pl.when(pl.col("plan") != "premium").then("fee"))
    table[ROW, "fee"] = None
    result = judged(detector, table)
    assert flagged_rows(result) == [ROW]
    assert result[ROW, "why"].endswith("rows with plan basic have a value")


def test_the_blanks_of_a_window_that_is_filling_are_not_odd(detector):
    table = pl.DataFrame({"value": np.random.default_rng(0).normal(size=ROWS)})
    change = operator("generate_attributes", attributes={"change": "value - lag(value, 1)"})
    assert not flagged_rows(judged(detector, change(exa=table).exa))


def test_the_shared_checks_hold_for_text_dates_blanks_and_relations(detector):
    table = orders(300)
    table[3, "city"], table[4, "price"], table[5, "shipped"] = "Rmoe", None, None
    check_operator(detector, exa=Table(table.with_columns(paid=pl.col("due") > 100, fixed=1.5)))
