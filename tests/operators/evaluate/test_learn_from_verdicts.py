"""Learn from Verdicts, on synthetic tables with planted kinds of odd row."""

import numpy as np
import polars as pl
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import average_precision_score

from oddflow import Table, operator
from oddflow.operators.scoring.learning.classifier import _posterior_mode
from oddflow.testing import check_operator

DETECTORS = ["detect_outlier_auto", "detect_outlier_knn", "gaussian_detector"]
HARMLESS, FAULTS, OTHER = slice(0, 30), slice(30, 60), slice(60, 65)


def day(seed):
    """Harmless spikes in the first column, milder faults in the next two, and a few others."""
    values = np.random.default_rng(seed).normal(size=(2000, 6))
    values[HARMLESS, 0] += 12
    values[FAULTS, 1:3] += [3.5, -3.5]
    values[OTHER, 3] -= 9
    return pl.DataFrame(values)


def with_labels(table, real=(), false=()):
    verdicts = pl.Series("verdict", [None] * len(table), pl.String)
    verdicts = verdicts.scatter(list(real), "anomaly").scatter(list(false), "normal")
    return Table(table).with_columns([verdicts]).with_roles({"verdict": "label"})


def learned(rows, detector="detect_outlier_auto", **verdicts):
    found = operator(detector)(exa=rows)
    return operator("learn_from_verdicts")(exa=with_labels(found.exa, **verdicts), mod=found.mod)


def applied(model, rows):
    return operator("apply_model")(exa=rows, mod=model).exa


def flagging(result):
    return operator("generate_outlier_flag", method="automatic")(exa=result.exa, mod=result.mod).mod


def test_the_weights_are_those_of_scikit_learns_classifier():
    points = np.random.default_rng(0).normal(size=(40, 2))
    real, kernel = points.sum(axis=1) > 0.5, 9 * RBF(1)
    theirs = GaussianProcessClassifier(kernel, optimizer=None).fit(points, real).base_estimator_
    weights = _posterior_mode(kernel(points), np.zeros(40), real, np.ones(40))
    np.testing.assert_allclose(weights, real - theirs.pi_, atol=1e-5)


def test_with_no_verdicts_the_detector_passes_through():
    found = operator("detect_outlier_knn")(exa=day(0))
    result = operator("learn_from_verdicts")(exa=with_labels(found.exa), mod=found.mod)
    assert result.mod is found.mod
    assert result.exa["score"].equals(found.exa["score"])


@pytest.mark.parametrize("detector", DETECTORS)
def test_tomorrow_drops_a_dismissed_kind_and_catches_a_confirmed_one(detector):
    result = learned(day(0), detector, real=range(30, 36), false=range(6))
    flags = applied(flagging(result), day(1))["outlier"]
    assert flags[HARMLESS].sum() == 0
    assert flags[FAULTS].sum() >= 22
    assert flags[65:].mean() < 0.01


def test_a_dismissal_leaves_other_kinds_of_alarm_standing():
    found = operator("detect_outlier_knn")(exa=day(0))
    flagged = operator("generate_outlier_flag", method="top_n", top_n=40)(
        exa=found.exa, mod=found.mod
    )
    labelled = with_labels(flagged.exa, false=range(3))
    result = operator("learn_from_verdicts")(exa=labelled, mod=flagged.mod)
    flags = applied(result.mod, day(1))["outlier"]
    assert flags[HARMLESS].sum() <= 1
    assert flags[OTHER].all()


def test_confirmations_alone_do_not_flag_ordinary_rows():
    flags = applied(flagging(learned(day(0), real=range(50))), day(1))["outlier"]
    assert flags[:60].mean() > 0.9
    assert flags[65:].mean() < 0.02


@pytest.mark.parametrize("dismissals", [1, 30, 300, 2000])
@pytest.mark.parametrize("detector", DETECTORS)
def test_something_new_and_wild_surfaces_however_much_was_dismissed(detector, dismissals):
    today = day(0)
    worst = np.argsort(-operator(detector)(exa=today).exa["score"].to_numpy())
    model = flagging(learned(today, detector, false=worst[:dismissals]))
    tomorrow = day(1)
    tomorrow[100, 4], tomorrow[101, 0], tomorrow[102, 0] = 30, 1000, -30
    scored = applied(model, tomorrow)
    assert set(scored["score"].arg_sort(descending=True)[:3]) == {100, 101, 102}
    assert (scored["score"][100:103] > model.threshold).all()


def test_a_wild_row_is_flagged_however_sure_the_confirmed_kind_is():
    result = learned(day(0), real=range(30, 60), false=range(30))
    today = day(0)
    today[100, 4] = 30
    assert applied(result.mod, today)["score"][100] > flagging(result).threshold


def test_one_confirmed_row_brings_up_its_kind_and_few_others():
    flags = applied(flagging(learned(day(0), real=[60], false=[0])), day(1))["outlier"]
    assert flags[OTHER].all()
    assert flags[65:].mean() < 0.01


@pytest.mark.parametrize("span", [5, 12])
def test_verdicts_on_whole_incidents_do_not_flag_ordinary_rows(span):
    hours, rng = np.arange(3000), np.random.default_rng(0)
    wave, level = 10 * np.sin(hours * np.pi / 12) + rng.normal(size=3000), rng.normal(size=3000)
    spikes, dips = (np.abs(hours % 480 - at) for at in (200, 402))
    frame = pl.DataFrame({"wave": wave + 25 * (spikes < 2), "level": level - 12 * (dips < 2)})
    real, false = (np.flatnonzero(near[:1000] < span) for near in (dips, spikes))
    model = flagging(learned(frame[:2000], "detect_outlier_time_series", real=real, false=false))
    flags = applied(model, frame[2000:])["outlier"].to_numpy()
    assert flags[dips[2000:] < 2].all()
    assert flags[dips[2000:] > 12].mean() < 0.01


def test_a_dismissed_category_stays_dismissed():
    def ledger(seed):
        rng = np.random.default_rng(seed)
        shops = np.r_[["rent"] * 10, ["casino"] * 10, rng.choice(list("abcdef"), 980)]
        return pl.DataFrame({"shop": shops, "amount": rng.lognormal(3, 0.3, 1000)})

    scores = applied(learned(ledger(0), real=[10, 11], false=[0, 1]).mod, ledger(1))["score"]
    assert scores[10:20].min() > max(scores[:10].max(), scores[20:].quantile(0.99))


def test_a_reason_names_the_confirmed_row_that_this_one_is_like():
    result = learned(day(0), real=[41], false=range(5))
    tomorrow = pl.concat([day(0)[41] * 1.05, day(0)[41], day(1)[OTHER]])
    top = operator("explain_outliers")(exa=tomorrow, mod=result.mod).exa.frame.sort("row")
    assert top["why"][0].endswith("; like row 42, which you confirmed")
    assert top["why"][1].endswith("; you confirmed these values")
    assert set(top["reason_1"][:2]) <= {"column_1", "column_2"}
    assert not top["why"][2:].str.contains("confirmed").any()


def test_a_fully_labelled_table_teaches_a_rule_that_no_detector_sees():
    def rows(seed):
        values = np.random.default_rng(seed).uniform(-1, 1, (4000, 4))
        return pl.DataFrame(values), (np.abs(values[:, :2] - 0.2) < 0.25).all(axis=1)

    (frame, real), (new, truth) = rows(0), rows(1)
    model = learned(frame, real=np.flatnonzero(real), false=np.flatnonzero(~real)).mod
    assert average_precision_score(truth, applied(model, new)["score"]) > 0.9


def test_verdicts_on_rows_that_are_gone_still_teach():
    found = operator("detect_outlier_auto")(exa=day(1))
    past = with_labels(day(0)[:36], real=range(30, 36), false=range(6))
    result = operator("learn_from_verdicts")(exa=with_labels(found.exa), mod=found.mod, past=past)
    scores = result.exa["score"]
    assert scores[FAULTS].min() > scores[HARMLESS].max()


@pytest.mark.parametrize(("label", "yes", "no"), [(None, 1, 0), ("fraud", "fraud", "fine")])
def test_labels_of_any_spelling_will_do(label, yes, no):
    found = operator("detect_outlier_auto")(exa=day(0))
    own = pl.Series("own", [no] * 2 + [None] * 28 + [yes] * 6 + [None] * 1964)
    table = found.exa.with_columns([own]).with_roles({"own": "label"})
    result = operator("learn_from_verdicts", outlier_label=label)(exa=table, mod=found.mod)
    assert result.exa["score"].equals(
        learned(day(0), real=range(30, 36), false=[0, 1]).exa["score"]
    )


def test_it_passes_the_shared_checks_with_text_gaps_and_preparation():
    kinds = pl.Series("kind", ["a", "b", None, "c"] * 75)
    frame = day(0)[:300].with_columns(kinds, flat=1.0, huge=pl.col("column_0") * 1e300)
    frame[3, 1] = None
    found = operator("detect_outlier_auto")(exa=operator("normalize")(exa=frame.drop("huge")).exa)
    for table in (found.exa, frame):
        labelled = with_labels(table, real=[3, 40, 42], false=[0, 1])
        check_operator(operator("learn_from_verdicts"), exa=labelled, mod=found.mod)


def evaluated(**inputs):
    per = operator("evaluate", label_column="truth")(**inputs).per
    return per["rows"].to_list(), " ".join(per.caveats)


def test_evaluate_leaves_out_the_learned_rows_or_says_that_they_are_in():
    truth = pl.Series("truth", np.arange(2000) // 30 == 1)
    found = operator("detect_outlier_auto")(
        exa=Table(day(0).with_columns(truth), {"truth": "ignore"})
    )
    labelled = with_labels(found.exa, real=range(30, 36), false=range(4))
    result = operator("learn_from_verdicts")(exa=labelled, mod=found.mod)
    flagged = operator("generate_outlier_flag")(exa=result.exa).exa

    rows, said = evaluated(exa=found.exa, exa_2=flagged)
    assert rows == [1990, 1990] and "10 rows that the ranking learned from: left out" in said
    (said,) = operator("evaluate")(exa=flagged).per.caveats
    assert "include 10 rows that the ranking learned from" in said
    rows, said = evaluated(exa=applied(result.mod, day(0).with_columns(truth)))
    assert rows == [2000] and "include 10 rows" in said
    assert evaluated(exa=applied(result.mod, day(1).with_columns(truth))) == ([2000], "")
