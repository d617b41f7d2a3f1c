import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow import OddflowError, Table, operator
from oddflow.operators.scoring.findings import findings
from oddflow.operators.scoring.series.chronicle import is_over_time
from oddflow.processes import copy_examples
from oddflow.testing import check_operator, sample_table

RULES = {"within limit": "amount <= 150", "approved": "approver != clerk"}


@pytest.fixture
def payments():
    """Synthetic. Row 3 is over the limit, 5 is self-approved, 7 is both and 9 has a wild fee."""
    rng = np.random.default_rng(0)
    amount, fee = rng.uniform(50, 149, 200), rng.normal(5, 1, 200)
    amount[[3, 7]], fee[9] = 151, 40
    approver = np.where(np.isin(np.arange(200), [5, 7]), "ann", "bob")
    frame = pl.DataFrame({"amount": amount, "fee": fee, "approver": approver, "clerk": "ann"})
    return Table(frame, {"approver": "ignore", "clerk": "ignore"})


def flagged(table):
    return table["outlier"].arg_true().to_list()


def test_breaches_are_counted_flagged_and_named(payments):
    exa, mod = operator("check_rules", rules=RULES)(exa=payments)
    assert flagged(exa) == [3, 5, 7]
    assert exa["score"][[0, 3, 7]].to_list() == [0, 1, 2]
    top = operator("explain_outliers", top=3)(exa=exa, mod=mod).exa
    assert top["row"].to_list() == [8, 4, 6]
    assert top["why"][1] == 'rule "within limit" broken, where amount is 151'


@pytest.mark.parametrize("has_threshold", [True, False])
def test_rules_merge_with_a_detector_on_original_values_and_travel_in_its_model(
    payments, has_threshold, workdir
):
    found = operator("detect_outlier_knn")(exa=operator("normalize")(exa=payments).exa)
    if has_threshold:
        flag = operator("generate_outlier_flag", method="top_n", top_n=1)
        found = flag(exa=found.exa, mod=found.mod)
    exa, mod = operator("check_rules", rules=RULES)(exa=found.exa, mod=found.mod)
    assert flagged(exa) == [3, 5, 7, 9]
    assert exa.columns == [*payments.columns, "score", "outlier"]
    top = operator("explain_outliers", top=4)(exa=exa, mod=mod).exa
    assert (top["row"][0], top["row"][3], top["reason_1"][3]) == (8, 10, "fee")
    operator("store_model", path="m.oddmodel")(mod=mod)
    scorer, row = oddflow.Scorer("m.oddmodel"), payments.frame.row(0, named=True)
    assert not scorer(row)["outlier"]
    assert scorer(row | {"approver": "ann"})["outlier"]
    assert scorer(row | {"approver": "ann", "fee": None})["outlier"]


def test_a_rule_may_name_a_column_that_was_encoded_away():
    rows = pl.DataFrame({"x": np.arange(30.0) % 7, "site": [*"ab" * 14, "c", "c"]})
    found = operator("detect_outlier_knn")(exa=operator("nominal_to_numerical")(exa=rows).exa)
    rules = operator("check_rules", rules={"open": 'site != "a"'})
    exa, mod = rules(exa=found.exa, mod=found.mod)
    assert exa["outlier"][:28:2].all()
    assert operator("apply_model")(exa=rows, mod=mod).exa["score"].equals(exa["score"])


@pytest.mark.parametrize(("undecided", "rows"), [("breach", [1, 2]), ("pass", [2])])
def test_a_gap_is_a_breach_unless_it_is_let_pass(undecided, rows):
    rules = operator("check_rules", rules={"small": "x < 5"}, undecided=undecided)
    assert flagged(rules(exa={"x": [1, None, 9]}).exa) == rows


def test_a_model_replays_the_duplicate_search_and_remembers_group_statistics():
    old = pl.DataFrame({"vendor": [*"aabb"], "amount": [10, 12, 100, 120]})
    rules = {"once": "not duplicate", "usual": "amount < 3 * group_median(amount, vendor)"}
    mod = operator("check_rules", rules=rules)(exa=operator("find_duplicates")(exa=old).exa).mod
    new = pl.DataFrame({"vendor": [*"abb"], "amount": [100, 100, 100]})
    applied = operator("apply_model")(exa=new, mod=mod).exa
    top = operator("explain_outliers", top=2)(exa=applied, mod=mod).exa
    assert flagged(applied) == [0, 2]
    assert top["reason_1"].to_list() == ['rule "usual"', 'rule "once"']


def test_a_rule_with_a_window_carries_on_from_row_to_row():
    mod = operator("check_rules", rules={"rises": "diff(x) > 0"}, undecided="pass")(
        exa={"x": [1]}
    ).mod
    scorer = oddflow.Scorer(mod)
    assert [scorer({"x": x})["outlier"] for x in (5, 6, 4)] == [False, False, True]


@pytest.mark.parametrize(("text", "cause"), [("fee + 1", "not true or false"), ("fe > 1", '"fee"')])
def test_a_mistake_names_its_rule(payments, text, cause):
    with pytest.raises(OddflowError, match=f'in the rule "mine".*{cause}'):
        operator("check_rules", rules={"mine": text})(exa=payments)


def test_it_passes_the_shared_checks_with_a_detector():
    detector = operator("gaussian_detector")(exa=sample_table()).mod
    check_operator(operator("check_rules", rules={"small": "a < 7"}), mod=detector)


def test_a_broken_rule_stays_the_reason_of_a_row_that_is_like_nothing_in_training(payments):
    found = operator("detect_outlier_knn")(exa=payments)
    mod = operator("check_rules", rules=RULES)(exa=found.exa, mod=found.mod).mod
    new = payments.frame.head(1).with_columns(fee=1e6, approver=pl.lit("ann"))
    assert operator("explain_outliers")(exa=new, mod=mod).exa["reason_1"][0] == 'rule "approved"'


def test_an_automatic_flag_lets_no_breach_pass():
    exa, mod = operator("check_rules", rules={"small": "x < 50"})(exa={"x": np.arange(100)})
    flag = operator("generate_outlier_flag", method="automatic")
    assert flagged(flag(exa=exa, mod=mod).exa) == list(range(50, 100))


@pytest.mark.parametrize("batch", [1, 7])
def test_a_payment_that_repeats_one_of_an_earlier_batch_is_found(batch):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"day": np.arange(40) // 2, "amount": rng.integers(0, 12, 40)})
    marked = operator("find_duplicates", amount="amount", time="day", window=3)(exa=rows).exa
    scorer = oddflow.Scorer(
        operator("check_rules", rules={"once": "not duplicate"})(exa=marked).mod
    )
    found = pl.concat([scorer(part)["outlier"] for part in rows.iter_slices(batch)])
    assert found.to_list() == [
        any(a == b and day - before <= 3 for before, b in rows.rows()[:row])
        for row, (day, a) in enumerate(rows.rows())
    ]


def test_the_audit_example_finds_what_was_planted_in_its_ledger(workdir):
    copy_examples(workdir)
    result = oddflow.run("audit.yaml")
    rows = {finding.column: len(finding.rows) for finding in findings(result["payments"])}
    assert (rows['rule "within the limit"'], rows['rule "second pair of eyes"']) == (3, 5)
    assert rows['rule "paid once"'] == 13  # one is a coincidence
    assert result["payments"]["outlier"][[195, 2075]].all()  # the wrong account, and the wrong sign
    assert result["vendors"].frame.filter("fails")["vendor"].to_list() == ["Juniper Consulting"]
    assert not is_over_time(result["payments"])
    page = (workdir / "out" / "audit.html").read_text(encoding="utf-8")
    assert "duplicate_of is P" in page
    assert "broken in 13 rows" in page


def test_a_breach_is_flagged_in_a_group_that_has_no_detector(process, payments, workdir):
    payments.frame.with_columns(clerk=pl.Series(["ann", "cy"] * 100)).write_csv(workdir / "old.csv")
    text = """
        steps:
          old: {op: read, path: old.csv, roles: {approver: ignore}}
          each:
            op: for_each_group
            in: {exa: old.exa}
            column: clerk
            body:
              inputs: {exa: exa}
              steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
              outputs: {mod: detect.mod}
          rules: {op: check_rules, in: {exa: each.exa, mod: each.mod}, rules: {low: amount < 150}}
        outputs: {mod: rules.mod}
    """
    scorer = oddflow.Scorer(oddflow.run(process(text))["mod"])
    new = {"amount": [100.0, 160.0, 100.0], "fee": [5.0] * 3, "clerk": ["ann", "zoe", "zoe"]}
    assert scorer(pl.DataFrame(new))["outlier"].to_list() == [False, True, None]


def test_beside_a_series_detector_its_own_flags_stay():
    load = np.sin(np.arange(600) / 24 * 2 * np.pi) + np.random.default_rng(0).normal(0, 0.05, 600)
    load[402] += 1.5
    rows = Table({"load": load, "door": np.arange(600) == 100}, {"door": "ignore"})
    found = operator("detect_outlier_time_series")(exa=rows)
    own = operator("generate_outlier_flag", method="automatic")(exa=found.exa, mod=found.mod).exa
    exa, mod = operator("check_rules", rules={"shut": "not door"})(exa=found.exa, mod=found.mod)
    assert 402 in flagged(own)
    assert flagged(exa) == sorted({100, *flagged(own)})
    top = operator("explain_outliers", top=2)(exa=exa, mod=mod).exa
    assert top["reason_1"].to_list() == ['rule "shut"', "load"]
