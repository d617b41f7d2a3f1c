"""Synthetic payments."""

import numpy as np
import polars as pl

from oddflow import Table, operator
from oddflow.operators.scoring.findings import findings, identifying_columns


def flagged(frame, rows):
    found = operator("detect_outlier_auto")(exa=frame)
    flag = operator("generate_outlier_flag", method="top_n", top_n=rows)
    return flag(exa=found.exa, mod=found.mod).exa


def payments(rows=3000):
    amounts = np.random.default_rng(0).uniform(40, 60, rows).round(2)
    return pl.DataFrame({"currency": ["GBP"] * rows, "amount": amounts})


def test_many_rows_of_one_kind_are_one_finding_and_do_not_bury_another():
    frame = payments()
    for row, currency in enumerate(["USD"] * 9 + ["EUR"] * 4 + ["CZK"], 100):
        frame[row, "currency"] = currency
    frame[7, "amount"] = 43_000
    found = {str(finding): sorted(finding.rows) for finding in findings(flagged(frame, 15))}
    assert found == {
        "High amount in 1 row: 43,000": [7],
        "Unusual currency in 14 rows: USD (9), EUR (4), CZK": list(range(100, 114)),
    }


def test_a_value_that_dwarfs_the_other_high_ones_is_a_finding_of_its_own():
    frame = payments()
    frame[[1, 2, 3, 4, 5, 6], "amount"] = [900, 43_000, 1200, 2000, 0, -50]
    assert {str(finding) for finding in findings(flagged(frame, 6))} == {
        "High amount in 1 row: 43,000",
        "High amount in 3 rows: 900 to 2,000",
        "Zero amount in 1 row",
        "Negative amount in 1 row: -50",
    }


def test_without_an_id_a_row_is_known_by_its_date_and_its_most_varied_name():
    frame = payments().with_columns(
        shop=pl.format("shop {}", pl.int_range(3000) % 70),
        day=pl.date(2026, 1, 1),
        note=pl.format("a note that runs on and on, as notes do, about row {}", pl.int_range(3000)),
    )
    assert identifying_columns(Table(frame)) == ["day", "shop"]
    assert identifying_columns(Table(frame, {"note": "id"})) == ["note"]


def test_every_breach_counts_for_its_rule_and_buries_no_other_finding():
    frame = payments(12_000).with_columns(unsigned=pl.int_range(12_000) < 7000)
    frame[11_000, "currency"], frame[5, "amount"] = "USD", -900
    found = operator("detect_outlier_auto")(exa=Table(frame, {"unsigned": "ignore"}))
    found = operator("generate_outlier_flag", method="top_n", top_n=2)(exa=found.exa, mod=found.mod)
    rules = operator("check_rules", rules={"signed": "not unsigned", "no refund": "amount > 0"})
    scored = rules(exa=found.exa, mod=found.mod).exa
    assert [str(finding) for finding in findings(scored)] == [
        'Rule "signed" broken in 7,000 rows',
        'Rule "no refund" broken in 1 row',
        "Unusual currency in 1 row: USD",
    ]


def test_with_an_amount_the_finding_that_puts_most_at_risk_comes_first():
    frame = pl.DataFrame({"amount": [10, 20, -500, None, 30], "late": [1, 1, 0, 1, 0]})
    rules = operator("check_rules", rules={"on time": "late == 0", "paid": "amount > 0"})
    found = findings(
        rules(exa=operator("normalize", columns="amount")(exa=frame).exa).exa, "amount"
    )
    assert [(f.column, f.at_risk, list(f.rows)) for f in found] == [
        ('rule "paid"', 500, [2, 3]),
        ('rule "on time"', 30, [1, 0, 3]),
    ]
