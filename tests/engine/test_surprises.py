"""Unknown is not normal, for every detector and through every way in. Synthetic data."""

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow import Table, operator
from oddflow.estimator import ProcessEstimator

ORDINARY = {"heat": 50.0, "flow": 2.0, "errors": 0.0}


@pytest.fixture(scope="module")
def training():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"heat": rng.normal(50, 2, 500), "flow": rng.normal(2, 0.1, 500), "errors": np.zeros(500)}
    )


def deaf(key, rows, **parameters):
    """A detector whose threshold no score reaches."""
    scored = operator(key, **parameters)(exa=rows)
    flag = operator("generate_outlier_flag", method="manual", manual_threshold=1e308)
    return flag(exa=scored.exa, mod=scored.mod).mod


def applied(model, rows, **parameters):
    return operator("apply_model", **parameters)(exa=pl.DataFrame(rows), mod=model).exa


def leading_reasons(scored, model):
    top = operator("explain_outliers", top=len(scored))(exa=scored, mod=model).exa.frame
    return top.sort("row").filter("outlier")


@pytest.mark.parametrize("key", ["isolation_forest", "hbos", "knn", "auto"])
def test_a_far_value_and_a_moved_constant_are_flagged_with_their_reasons(training, key):
    model = deaf(f"detect_outlier_{key}", training)
    changes = [{}, {"heat": 1e9}, {"errors": 5000.0}, {"heat": 58.0}, {"flow": -40.0}]
    scored = applied(model, [ORDINARY | change for change in changes])
    assert scored["outlier"].to_list() == [False, True, True, False, True]
    reasons = leading_reasons(scored, model)
    assert reasons["reason_1"].to_list() == ["heat", "errors", "flow"]
    assert reasons["value_1"].to_list() == [1e9, 5000, -40]
    assert reasons["usual_1"].to_list() == pytest.approx(
        [50, 0, 2], rel=0.2, abs=1e-6
    )  # k-NN names neighbours


def test_the_score_stays_as_the_detector_gave_it(training):
    model = deaf("detect_outlier_isolation_forest", training)
    rows = [ORDINARY | {"heat": heat} for heat in (1e9, training["heat"].max() + 1)]
    far, near = applied(model, rows)["score"]
    assert far == near


@pytest.mark.parametrize(
    "change", [{"heat": None}, {"heat": np.inf}, {"flow": np.nan}, dict.fromkeys(ORDINARY)]
)
def test_a_gap_that_training_never_had_is_not_filled_into_an_ordinary_row(training, change):
    filled = operator("replace_missing_values")(exa=training).exa
    for model in (deaf("detect_outlier_auto", training), deaf("detect_outlier_knn", filled)):
        scorer = oddflow.Scorer(model)
        assert (scorer(ORDINARY)["outlier"], scorer(ORDINARY | change)["outlier"]) == (False, True)
        scored = applied(model, [ORDINARY, ORDINARY | change])
        assert leading_reasons(scored, model)["reason_1"].item() in change


def test_a_usual_blank_is_no_surprise_but_does_not_hide_a_far_value(training):
    gappy = training.with_columns(training["flow"].clone().scatter(range(0, 500, 10), None))
    rows = [ORDINARY, ORDINARY | {"flow": None}, ORDINARY | {"flow": None, "heat": 1e9}]
    flags = [applied(deaf(f"detect_outlier_{key}", gappy), rows) for key in ("auto", "knn")]
    assert [f["outlier"].to_list() for f in flags] == [[False, False, True], [False, None, True]]


def test_text_that_was_constant_or_never_blank_is_watched(training):
    model = deaf("detect_outlier_auto", training.with_columns(unit=pl.lit("C")))
    scored = applied(model, [ORDINARY | {"unit": unit} for unit in ("C", "F", None)])
    assert scored["outlier"].to_list() == [False, True, True]
    assert leading_reasons(scored, model)["usual_1"].to_list() == ["C", "C"]


def test_heavy_tails_and_counters_stay_inside_their_fences():
    def rows(seed, count, start):
        rng = np.random.default_rng(seed)
        return {
            "amount": rng.lognormal(3, 1.5, count),
            "wait": rng.exponential(4, count),
            "noise": rng.standard_t(5, count),
            "meter": start + np.cumsum(rng.uniform(0, 2, count)),
        }

    model = deaf("detect_outlier_hbos", pl.DataFrame(rows(0, 2000, 0)))
    assert not applied(model, rows(1, 50_000, 2000))["outlier"].any()


def test_fences_are_in_the_raw_units_however_the_rows_were_prepared(training):
    renamed = operator("rename", names={"heat": "warmth"})(exa=training).exa
    scaled = operator("normalize")(exa=renamed)
    model = deaf("detect_outlier_isolation_forest", scaled.exa)
    rows = [ORDINARY, ORDINARY | {"heat": 1e9}]
    prepared = applied(scaled.mod, rows)
    for table in (Table(pl.DataFrame(rows)), prepared):
        scored = operator("apply_model")(exa=table, mod=model).exa
        assert scored["outlier"].to_list() == [False, True]
        assert leading_reasons(scored, model)["reason_1"].item() == "warmth"
    assert not applied(model, prepared.frame.head(1), prepare=False)["outlier"].any()


def test_a_threshold_set_after_scoring_flags_them_too(training):
    model = operator("detect_outlier_isolation_forest")(exa=training).mod
    scored = applied(model, [ORDINARY | {"heat": 1e9}, ORDINARY]).take(np.array([1, 0]))
    flag = operator("generate_outlier_flag", method="manual", manual_threshold=2)
    assert flag(exa=scored).exa["outlier"].to_list() == [False, True]


FOREST = """
      detect: {op: detect_outlier_isolation_forest, in: {exa: inputs.exa}}
      flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}, method: manual, manual_threshold: 2}
"""


def test_the_estimator_calls_them_outliers(training, process):
    file = process(f"\n    inputs: {{exa: exa}}\n    steps:{FOREST}    outputs: {{mod: flag.mod}}")
    estimator = ProcessEstimator(file).fit(training)
    assert estimator.predict(pl.DataFrame([ORDINARY, ORDINARY | {"heat": 1e9}])).tolist() == [1, -1]


def test_each_group_has_its_own_fences(training, process):
    file = process(f"""
    inputs: {{exa: exa}}
    steps:
      each:
        op: for_each_group
        in: {{exa: inputs.exa}}
        column: pump
        body:
          inputs: {{exa: exa}}
          steps:{FOREST.replace("      ", " " * 12)}
          outputs: {{mod: flag.mod}}
    outputs: {{mod: each.mod}}""")
    hot = training.with_columns(pl.col("heat") + 1000, pump=2)
    model = oddflow.run(file, inputs={"exa": training.with_columns(pump=1).vstack(hot)})["mod"]
    scored = applied(model, [ORDINARY | {"pump": pump} for pump in (1, 2, 3)])
    assert scored["outlier"].to_list() == [False, True, None]
    assert leading_reasons(scored, model)["usual_1"].item() == pytest.approx(1050, abs=2)


@pytest.mark.parametrize("gaps", [False, True])
def test_a_profile_is_the_same_however_the_table_is_chunked(gaps):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"a": rng.normal(size=9000).round(1), "b": rng.integers(9, size=9000)})
    rows = pl.concat([rows[:2990], *[rows[0]] * 25, rows[2990:]], rechunk=True)
    rows = rows.with_columns(rows["a"].scatter([5, 8000], None)) if gaps else rows
    whole, chunked = (
        operator("gaussian_detector")(exa=operator("normalize")(exa=table).exa).mod.profile
        for table in (rows, pl.concat(rows.iter_slices(3000), rechunk=False))
    )
    assert chunked == whole
    assert (whole.standstill, whole.blanks.tolist()) == (25, [2 * gaps, 0])
    assert whole.quantiles[0, [0, -1]].tolist() == [rows["a"].min(), rows["a"].max()]
