import copy
import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import oddflow
from oddflow import OddflowError, operator


def labelled(scores, labels, **more):
    frame = pl.DataFrame({"s": scores, "y": labels, **more}, strict=False)
    return oddflow.Table(frame, {"s": "score", "y": "label"} | dict.fromkeys(more, "outlier"))


ROWS = st.lists(st.tuples(st.integers(-4, 4), st.booleans()), min_size=2, max_size=40).filter(
    lambda rows: len({label for _, label in rows}) == 2
)


@given(ROWS)
def test_metrics_and_curves_equal_scikit_learns_even_with_ties(rows):
    scores, labels = map(np.array, zip(*rows, strict=True))
    per, roc = operator("evaluate")(exa=labelled(scores, labels, flag=scores > 1))
    assert per.auc == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert per.average_precision == pytest.approx(metrics.average_precision_score(labels, scores))
    assert (per.precision, per.recall, per.f1) == pytest.approx(
        metrics.precision_recall_fscore_support(
            labels, scores > 1, average="binary", zero_division=0
        )[:3]
    )
    assert [per.true_negatives, per.false_positives, per.false_negatives, per.true_positives] == (
        metrics.confusion_matrix(labels, scores > 1).ravel().tolist()
    )
    false, true, cuts = metrics.roc_curve(labels, scores, drop_intermediate=False)
    np.testing.assert_allclose(roc["false_positive_rate"], false[1:])
    np.testing.assert_allclose(roc["true_positive_rate"], true[1:])
    np.testing.assert_allclose(roc["score"], cuts[1:])


@pytest.mark.parametrize("n", [1, 2, 3, 5, 6, 99])
def test_precision_at_n_is_the_mean_over_every_order_of_tied_rows(n):
    scores, labels = [3, 2, 2, 2, 1, 1], [1, 0, 1, 0, 1, 0]
    orders = itertools.permutations(zip(scores, labels, strict=True))
    tops = [sorted(order, key=lambda row: -row[0])[:n] for order in orders]
    expected = np.mean([[label for _, label in top] for top in tops])
    per = operator("evaluate", n=n)(exa=labelled(scores, labels)).per
    assert per.precision_at_n == pytest.approx(expected)


def test_rows_without_a_score_or_label_are_left_out_and_counted(caplog):
    table = labelled([9.0, None, float("nan"), 1.0, 5.0, float("inf")], [1, 1, 0, 0, None, 1])
    per = operator("evaluate")(exa=table).per
    assert (per.rows, per.anomalies, per.auc) == (3, 2, 1)
    assert "2 rows at `exa` with no score, 1 of them anomalous" in caplog.text
    assert '1 row with no "y"' in caplog.text


def test_without_flags_their_metrics_are_empty_not_zero():
    per = operator("evaluate")(exa=labelled([1, 2], [0, 1])).per
    assert (per.f1, per.true_positives) == (None, None)


def test_flags_are_not_credited_to_another_score_column(detected):
    assert operator("evaluate")(exa=detected.exa).per.f1 > 0.6
    assert operator("evaluate", score_column="noise")(exa=detected.exa).per.f1 is None


def test_detectors_are_compared_a_row_each(engines, detected):
    alone = operator("gaussian_detector")(exa=engines).exa
    per, roc = operator("evaluate", names=["joint", "alone"])(exa=detected.exa, exa_3=alone)
    assert per.detector == ["joint", "alone"]
    truth = engines["failed"]
    expected = [metrics.roc_auc_score(truth, table["score"]) for table in (detected.exa, alone)]
    assert per.auc == pytest.approx(expected)
    assert roc["detector"].unique(maintain_order=True).to_list() == ["joint", "alone"]


def test_comparing_on_different_rows_is_pointed_out(detected, caplog):
    operator("evaluate")(exa=detected.exa, exa_2=detected.exa.take(slice(300)))
    assert "different rows" in caplog.text


def test_performance_can_be_copied_and_has_no_made_up_attributes(detected):
    per = operator("evaluate")(exa=detected.exa).per
    assert copy.deepcopy(per).auc == per.auc
    assert not hasattr(per, "accuracy")


@pytest.mark.parametrize(
    ("table", "parameters", "message"),
    [
        (labelled([1, 2], [0, 0]), {}, "no scored anomalies"),
        (labelled([1, 2], [1, 1]), {}, "no scored normal rows"),
        (labelled([1, 2], [0, 1]), {"names": ["a", "b"]}, "1 different name"),
        (labelled([1, 2], [0, 1]).with_roles({"s": "regular"}), {}, "has no score"),
        (labelled([1, 2], [0, 1]).with_roles({"y": "regular"}), {}, "has no label"),
        (labelled(["a", "b"], [0, 1]), {}, "holds text"),
    ],
)
def test_what_cannot_be_measured_is_refused(table, parameters, message):
    with pytest.raises(OddflowError, match=message):
        operator("evaluate", **parameters)(exa=table)


def test_the_drawn_curve_is_bounded_yet_keeps_its_area():
    rng = np.random.default_rng(1)
    labels = rng.random(50_000) < 0.05
    per = operator("evaluate")(exa=labelled(rng.normal(size=50_000) + labels, labels)).per
    (ranking,) = per.curves.values()
    assert len(ranking.scores) < 1000
    assert metrics.auc(*ranking.roc_line) == pytest.approx(per.auc, abs=1e-3)


def test_cluster_quality_equals_scikit_learns_on_raw_or_prepared_rows(engines):
    scaled = operator("normalize")(exa=engines).exa
    found = operator("k_means", k=5)(exa=scaled)
    points, labels = scaled.frame["load", "heat", "noise"].to_numpy(), found.exa["cluster"]
    members = [points[(labels == name).to_numpy()] for name in labels.unique()]
    for table in (found.exa, engines):
        per = operator("evaluate_clusters")(exa=table, clu=found.clu).per
        assert per.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(points, labels))
        assert per.sum_of_squares == pytest.approx(
            sum(((m - m.mean(0)) ** 2).sum() for m in members)
        )
        assert (per.clusters, per.rows) == (5, 600)


def test_a_grouping_column_is_measured_on_the_other_columns():
    frame = pl.DataFrame({"kind": ["a", "a", "b", "b", "b"], "x": [0, 2, 10, 14, None]})
    clu = operator("clusters_from_column", column="kind")(exa=frame).clu
    per = operator("evaluate_clusters")(exa=frame, clu=clu).per
    assert (per.sum_of_squares, per.davies_bouldin, per.rows) == pytest.approx((10, 3 / 11, 4))


def test_noise_is_no_cluster_and_one_cluster_has_no_davies_bouldin(caplog):
    frame = pl.DataFrame({"x": [0.0, 0.1, 0.2, 50.0]})
    clu = operator("dbscan", epsilon=1, min_points=2)(exa=frame).clu
    per = operator("evaluate_clusters")(exa=frame, clu=clu).per
    assert (per.clusters, per.rows, per.davies_bouldin) == (1, 3, None)
    assert "1 row in no cluster" in caplog.text


def test_in_a_process_detectors_are_named_after_the_steps_wired_in(process, readings):
    file = process("""
        steps:
          rows: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}
          bell: {op: gaussian_detector, in: {exa: rows.exa}}
          near: {op: detect_outlier_knn, in: {exa: rows.exa}}
          judge: {op: evaluate, in: {exa_3: near.exa, exa: bell.exa}}
          twice: {op: evaluate, in: {exa: bell.exa, exa_2: bell.exa}}
        outputs: {per: judge.per, twice: twice.per}
    """)
    results = oddflow.run(file)
    assert results["per"].detector == ["bell", "near"]
    assert results["twice"].detector == ["detector 1", "detector 2"]


def test_any_number_of_detectors_are_compared_combined_and_appended(process, readings):
    sizes = range(2, 13)
    steps = "".join(
        f"\n          k{k}: {{op: detect_outlier_knn, in: {{exa: rows.exa}}, k: {k}}}"
        for k in sizes
    )
    tables = ", ".join(f"exa_{k}: k{k}.exa" for k in reversed(sizes))
    models = ", ".join(f"mod_{k - 1}: k{k}.mod" for k in sizes)
    file = process(f"""
        steps:
          rows: {{op: read, path: readings.csv, roles: {{serial: id, site: ignore, failed: label}}}}
          joint: {{op: combine_scores, in: {{exa: rows.exa, {models}}}}}
          judge: {{op: evaluate, in: {{exa: joint.exa, {tables}}}}}
          all: {{op: append, in: {{exa: joint.exa, {tables}}}}}{steps}
        outputs: {{per: judge.per, mod: joint.mod, all: all.exa, one: joint.exa}}
    """)
    results = oddflow.run(file)
    assert results["per"].detector == ["joint", *(f"k{k}" for k in sizes)]
    assert len(results["mod"].members) == 11
    assert len(results["all"]) == 12 * len(results["one"])


def test_a_series_is_also_measured_in_incidents_and_one_flag_earns_no_other_rows():
    truth = "..xxxx......xx.........x" + "xx..............xxx....."
    flags = "....x..x..........xx...." + "x.......x.......?.x....."
    frame = pl.DataFrame(
        {
            "at": [*range(24)] * 2,
            "host": [*"a" * 24, *"b" * 24],
            "y": [mark == "x" for mark in truth],
            "flag": [{"x": True, ".": False}.get(mark) for mark in flags],
        }
    ).with_columns(s=pl.col("flag").cast(float))
    roles = {"at": "time", "host": "group", "y": "label", "flag": "outlier", "s": "score"}
    table = oddflow.Table(frame.sample(fraction=1, shuffle=True, seed=0), roles)
    per = operator("evaluate")(exa=table).per
    assert (per.incidents, per.incidents_caught, per.false_incidents) == (5, 3, 2)
    assert (per.delay, per.recall) == (pytest.approx((2 + 0 + 2) / 3), pytest.approx(3 / 11))


def test_a_table_without_times_gets_incidents_only_if_asked():
    table = labelled([0, 1, 0], [0, 1, 0], flag=[False] * 3)
    assert "incidents" not in operator("evaluate")(exa=table).per.columns
    per = operator("evaluate", incidents=True)(exa=table).per
    assert (per.incidents, per.incidents_caught, per.false_incidents, per.delay) == (1, 0, 0, None)
