import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import oddflow
from oddflow import OddflowError, operator


def flag(**parameters):
    return operator("generate_outlier_flag", **parameters)


def scored(scores, labels=None):
    if labels is None:
        return oddflow.Table({"s": scores}, {"s": "score"})
    return oddflow.Table({"s": scores, "y": labels}, {"s": "score", "y": "label"})


SCORES = np.random.default_rng(0).exponential(size=500)


@pytest.mark.parametrize(
    ("parameters", "threshold"),
    [
        ({"contamination_threshold": 0.1}, np.quantile(SCORES, 0.9, method="weibull")),
        ({"method": "manual", "manual_threshold": SCORES[3]}, SCORES[3]),
        ({"method": "z_score", "zscore_threshold": 2}, SCORES.mean() + 2 * SCORES.std(ddof=1)),
        ({"method": "top_n", "top_n": 7}, np.sort(SCORES)[-8:-6].mean()),
    ],
)
def test_rows_strictly_above_the_threshold_are_flagged(parameters, threshold):
    exa, mod = flag(**parameters)(exa=scored(SCORES))
    assert mod.threshold == pytest.approx(threshold)
    assert exa["outlier"].to_list() == (threshold < SCORES).tolist()


def test_changing_the_share_changes_the_flags_and_not_the_scores(detected):
    for share, count in ((0.1, 60), (0.01, 6)):
        exa = flag(contamination_threshold=share)(exa=detected.exa, mod=detected.mod).exa
        assert exa["outlier"].sum() == count
        assert exa["score"].equals(detected.exa["score"])


def test_rows_tied_at_the_cut_are_all_flagged_and_the_real_count_is_told(caplog):
    found = operator("detect_outlier_knn", k=13)(exa=pl.DataFrame({"x": [1] * 37 + [-1] * 13}))
    exa = flag(contamination_threshold=0.2)(exa=found.exa).exa
    assert exa["outlier"].to_list() == [False] * 37 + [True] * 13
    assert "13 rows flagged where 10 were asked for: 13 rows tie" in caplog.text


def test_a_tie_is_spared_when_that_comes_closer(caplog):
    exa = flag(method="top_n", top_n=2)(exa=scored([9.0] + [5.0] * 10)).exa
    assert exa["outlier"].sum() == 1
    assert "10 rows tie at the score 5, and are all spared" in caplog.text


def test_no_threshold_has_a_better_f1_than_the_one_chosen():
    labels = SCORES + np.random.default_rng(1).normal(size=500) > 3
    exa = flag(method="best_f1")(exa=scored(SCORES, labels)).exa
    best = max(f1_score(labels, cut <= SCORES) for cut in np.sort(SCORES)[-120:])
    assert f1_score(labels, exa["outlier"]) == pytest.approx(best)


def test_the_false_alarm_rate_holds_for_new_normal_rows():
    rng, calibrate = (
        np.random.default_rng(2),
        flag(method="false_alarm_rate", false_alarm_rate=0.05),
    )
    cuts = [
        calibrate(exa=scored([0.0]), val=scored(rng.random(39))).mod.threshold for _ in range(300)
    ]
    # A uniform score passes a cut with chance 1 − cut. The plain 95% quantile would give 0.072.
    assert 1 - np.mean(cuts) == pytest.approx(0.05, abs=0.006)


def test_a_clean_day_flags_nothing_and_anomalies_at_val_do_not_raise_the_cut():
    val = scored([*np.linspace(0, 1, 200), 50.0, 60.0], [0] * 200 + [1, 1])
    exa, mod = flag(method="false_alarm_rate")(exa=scored([0.2, 0.5, 0.9]), val=val)
    assert not exa["outlier"].any()
    assert 0.99 < mod.threshold < 1


def test_too_few_rows_for_a_rate_are_refused_with_a_rate_that_works():
    inputs = {"exa": scored(SCORES), "val": scored(SCORES[:29])}
    with pytest.raises(OddflowError, match="needs 99 rows") as refusal:
        flag(method="false_alarm_rate")(**inputs)
    mod = flag(method="false_alarm_rate", **refusal.value.fixes[0].parameters)(**inputs).mod
    assert mod.threshold == SCORES[:29].max()


def test_raw_rows_at_val_are_scored_by_the_detector(engines, detected):
    raw = flag(method="best_f1")(exa=engines, mod=detected.mod, val=engines)
    assert raw.exa["outlier"].equals(engines["failed"])
    assert "previous_outlier" not in raw.exa.columns


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_row_without_a_score_keeps_an_empty_flag(gap, caplog):
    exa = flag(method="top_n", top_n=1)(exa=scored([1.0, gap, float("inf")])).exa
    assert exa["outlier"].to_list() == [False, None, True]
    assert "1 row with no score" in caplog.text


@pytest.mark.parametrize("scores", [[0.1] * 7, [3.0], [1e308, 1.1e308, 1.2e308]])
def test_z_score_flags_nothing_among_equal_or_huge_scores(scores):
    assert not flag(method="z_score")(exa=scored(scores)).exa["outlier"].any()


def test_one_stored_model_prepares_scores_flags_and_explains(engines, detected, workdir):
    flagged = flag(method="top_n", top_n=12)(exa=detected.exa, mod=detected.mod)
    operator("store_model", path="all.oddmodel")(mod=flagged.mod)
    mod = operator("load_model", path="all.oddmodel")().mod
    applied = operator("apply_model")(exa=engines.take(slice(60)), mod=mod).exa
    assert applied["outlier"].arg_true().to_list() == [7, 57]
    assert applied["score"].equals(flagged.exa["score"][:60])
    assert set(operator("explain_outliers", top=5)(exa=engines, mod=mod).exa["reason_1"]) <= {
        "heat",
        "load",
    }


def test_a_second_threshold_replaces_the_first_in_the_model(detected):
    first = flag()(exa=detected.exa, mod=detected.mod)
    assert flag(method="top_n")(exa=first.exa, mod=first.mod).mod.scores_like(detected.mod)


def test_a_detector_that_did_not_make_the_scores_is_refused(detected):
    other = operator("gaussian_detector")(exa=detected.exa).mod
    with pytest.raises(OddflowError, match="were not made by the model"):
        flag()(exa=detected.exa, mod=other)


def test_without_a_detector_the_model_cuts_the_scores_that_a_table_has(engines, detected):
    exa, mod = flag()(exa=detected.exa)
    assert operator("apply_model")(exa=detected.exa, mod=mod).exa["outlier"].equals(exa["outlier"])
    with pytest.raises(OddflowError, match="no detector, and the table has no score"):
        operator("apply_model")(exa=engines, mod=mod)
    with pytest.raises(OddflowError, match="knows no reasons"):
        operator("explain_outliers")(exa=exa, mod=mod)


def test_a_column_of_the_users_own_is_found_again_in_new_rows():
    mod = flag(method="manual", score_column="risk")(exa={"risk": [0.0, 2.0]}).mod
    applied = operator("apply_model")(exa={"x": [1, 1], "Risk": [5, 1]}, mod=mod).exa
    assert applied["outlier"].to_list() == [True, False]


def test_a_table_with_no_scores_can_be_cut_only_by_hand():
    empty = scored(pl.Series(dtype=pl.Float64))
    assert flag(method="manual")(exa=empty).exa.columns == ["s", "outlier"]
    with pytest.raises(OddflowError, match="no row"):
        flag()(exa=empty)


@pytest.mark.parametrize("key", ["knn", "lof", "univariate", "isolation_forest"])
@pytest.mark.parametrize("draw", ["normal", "exponential", "uniform"])
def test_the_automatic_method_flags_nothing_in_a_clean_table(key, draw):
    values = getattr(np.random.default_rng(0), draw)(size=(1000, 3))
    found = operator(f"detect_outlier_{key}")(exa=pl.DataFrame(values))
    assert not flag(method="automatic")(exa=found.exa, mod=found.mod).exa["outlier"].any()


def test_the_automatic_method_flags_the_rows_that_stand_out():
    values = np.random.default_rng(0).normal(size=(1000, 3))
    values[[5, 6, 7], [0, 1, 2]] = 12, -15, 14
    found = operator("detect_outlier_knn")(exa=pl.DataFrame(values))
    exa = flag(method="automatic")(exa=found.exa, mod=found.mod).exa
    assert exa["outlier"].arg_true().to_list() == [5, 6, 7]


def test_the_automatic_method_needs_the_detector():
    with pytest.raises(OddflowError, match="Wire the detector's `mod`"):
        flag(method="automatic")(exa=scored(SCORES))


@pytest.mark.parametrize("key", ["knn", "univariate", "rpca"])
@pytest.mark.parametrize("draw", ["poisson", "exponential", "normal"])
def test_the_automatic_method_takes_no_step_between_rounded_values_for_a_gap(key, draw):
    values = getattr(np.random.default_rng(0), draw)(3, size=(6000, 2)).round(1).astype(float)
    found = operator(f"detect_outlier_{key}")(exa=pl.DataFrame(values))
    assert not flag(method="automatic")(exa=found.exa, mod=found.mod).exa["outlier"].any()
