import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddflow
from oddflow import OddflowError, Table, operator

ROLES = {"serial": "id", "failed": "label"}


def train(frame):
    encoded = operator("nominal_to_numerical")(exa=Table(frame, ROLES)).exa
    prepared = operator("normalize")(exa=encoded).exa
    clusters = operator("k_means", k=2)(exa=prepared)
    return prepared, operator("detect_outlier_clustering")(exa=clusters.exa, mod=clusters.clu)


def scores(table, model, **parameters):
    return operator("apply_model", **parameters)(exa=table, mod=model).exa["score"].to_list()


def test_scores_are_distances_between_standardised_rows(readings):
    x = np.c_[readings["site"] == "north", readings["site"] == "south", readings["heat", "flow"]]
    z = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    scored = train(readings)[1].exa
    second = (scored["cluster"] == "cluster_1").to_numpy()
    centres = np.where(second[:, None], z[second].mean(axis=0), z[~second].mean(axis=0))
    expected = np.linalg.norm(z - centres, axis=1)
    np.testing.assert_allclose(scored["score"], expected, rtol=1e-12)


def test_raw_prepared_and_half_prepared_rows_all_score_as_in_training(readings):
    prepared, found = train(readings)
    half = operator("nominal_to_numerical")(exa=Table(readings, ROLES)).exa
    for table in (readings, half, prepared, found.exa):
        assert scores(table, found.mod) == found.exa["score"].to_list()


def test_a_table_from_another_fit_is_refused(readings):
    other, _ = train(readings.head(200))
    with pytest.raises(OddflowError, match="different fit"):
        scores(other, train(readings)[1].mod)


def test_a_model_of_raw_values_refuses_a_scaled_table(readings):
    raw = readings.select("heat", "flow")
    with pytest.raises(OddflowError, match="different fit of Normalize"):
        scores(operator("normalize")(exa=raw).exa, operator("gaussian_detector")(exa=raw).mod)


def test_prepare_false_takes_a_bare_frame_as_prepared(readings):
    prepared, found = train(readings)
    assert scores(prepared.to_polars(), found.mod, prepare=False) == found.exa["score"].to_list()


def test_a_model_asks_only_for_the_columns_that_it_depends_on(readings):
    scaled = operator("normalize")(exa=readings.select("heat", "flow")).exa
    found = operator("gaussian_detector")(
        exa=operator("select_attributes", drop=["heat"])(exa=scaled).exa
    )
    assert scores(readings.select("flow"), found.mod) == found.exa["score"].to_list()


def test_a_scored_table_leaves_in_original_units_and_an_unscored_one_as_it_stands(readings):
    prepared, found = train(readings)
    assert_frame_equal(found.exa.to_polars().drop("cluster", "score"), readings)
    assert found.exa.to_pandas()["serial"][7] == "00007"
    for frame in (prepared.to_polars(), found.exa.to_polars(original_values=False)):
        assert frame["heat"].std() == pytest.approx(1)


def test_columns_match_by_name_loosely_and_come_back_as_they_came(readings):
    found = train(readings)[1]
    today = readings.select(
        pl.col("flow").alias(" FLOW"),
        pl.lit("x").alias("extra"),
        pl.col("heat").alias("Heat"),
        "site",
    )
    applied = operator("apply_model")(exa=today, mod=found.mod).exa.to_polars()
    assert_frame_equal(applied, today.with_columns(found.exa["score"]))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda f: f.rename({"heat": "warmth"}), 'needs column "heat"'),
        (lambda f: f.with_columns(f["heat"].cast(str).scatter(4, "ERR")), '"heat".*"ERR" in row 5'),
        (lambda f: f.with_columns(HEAT="heat").rename({"heat": "Heat"}), "could be any of"),
    ],
)
def test_an_absent_retyped_or_ambiguous_column_is_named(readings, change, says):
    with pytest.raises(OddflowError, match=says):
        scores(change(readings), train(readings)[1].mod)


def test_rows_with_gaps_stay_in_place_unscored_and_out_of_the_fit(readings, caplog):
    clean = readings.select("heat", "flow")
    gaps = pl.DataFrame({"heat": [None, 1.0, np.nan], "flow": [1.0, np.inf, 1.0]})
    found = operator("gaussian_detector")(exa=pl.concat([gaps, clean])).exa
    assert found["score"][:3].to_list() == found["outlier"][:3].to_list() == [None] * 3
    assert found["score"][3:].equals(operator("gaussian_detector")(exa=clean).exa["score"])
    assert '3 rows with a missing or infinite value in "heat", "flow"' in caplog.text


def test_a_users_score_column_keeps_its_name_and_an_earlier_result_gives_way(readings, caplog):
    first = operator("gaussian_detector")(exa=readings.select("heat", score="flow")).exa
    assert first.roles == {"score_2": "score", "outlier": "outlier"}
    assert '"score_2"' in caplog.text
    second = operator("detect_outlier_knn")(exa=first).exa
    assert second.roles == {"previous_score": "ignore", "outlier": "ignore", "score_2": "score"}
    assert second["previous_score"].to_list() == first["score_2"].to_list()


def test_wild_scales_and_row_counters_get_hints(readings, caplog):
    operator("k_means")(
        exa=readings.select("flow", n=pl.int_range(300), cents=pl.col("heat") * 100)
    )
    assert '"n" counts the rows' in caplog.text
    assert '"cents" varies' in caplog.text


def test_frames_arrays_and_tables_are_taken_alike_and_never_shared():
    array = np.random.default_rng(0).normal(size=(50, 2))
    pandas = pd.DataFrame(array.copy(), columns=["att1", "att2"])
    tables = [
        Table(array),
        Table(pandas),
        Table(pl.DataFrame(array.copy(), schema=["att1", "att2"])),
    ]
    expected = array.copy()
    array[0, 0] = pandas.iloc[0, 0] = tables[2].to_polars()[0, "att1"] = 99.0
    for table in tables:
        np.testing.assert_array_equal(table.to_polars().to_numpy(), expected)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: operator("k_mean"),
        lambda: operator("k_means", k=0),
        lambda: operator("k_means")(),
        lambda: operator("k_means")(exa=[1, 2, 3]),
        lambda: operator("k_means")(data=np.eye(3)),
        lambda: operator("apply_model")(exa=np.eye(3), mod="model.oddmodel"),
        lambda: Table(np.eye(3), roles={"att9": "id"}),
        lambda: Table(np.eye(3), roles={"att1": "key"}),
        lambda: oddflow.run("absent.yaml"),
    ],
)
def test_a_users_mistake_raises_oddflow_error(mistake):
    with pytest.raises(OddflowError):
        mistake()


def test_another_fit_is_refused_under_a_new_name_too(readings):
    raw = readings.select("heat", "flow")
    model = operator("gaussian_detector")(exa=operator("normalize")(exa=raw).exa).mod
    other = operator("normalize", columns=["temp"])(exa=raw.rename({"heat": "temp"})).exa
    with pytest.raises(OddflowError, match='"temp" went through a different fit of Normalize'):
        scores(operator("rename", names={"temp": "heat"})(exa=other).exa, model)


def test_a_dropped_column_does_not_stand_in_the_way_of_later_steps(readings):
    raw = readings.select("heat", "flow")
    table = operator("generate_attributes", attributes={"both": "heat + flow"})(exa=raw).exa
    table = operator("select_attributes", drop=["both"])(exa=table).exa
    found = operator("gaussian_detector")(exa=operator("pca", components=2)(exa=table).exa)
    assert scores(raw, found.mod) == found.exa["score"].to_list()


def test_a_renamed_score_keeps_its_name_past_a_second_detector(readings):
    first = operator("detect_outlier_knn")(exa=readings.select("heat", "flow")).exa
    renamed = operator("rename", names={"score": "knn"})(exa=first).exa
    both = operator("gaussian_detector")(exa=renamed).exa
    assert both.roles == {"knn": "ignore", "score": "score", "outlier": "outlier"}
    assert both["knn"].to_list() == first["score"].to_list()


def test_a_name_that_polars_takes_for_a_pattern_is_refused(readings):
    with pytest.raises(OddflowError, match="must not both start"):
        Table(readings.rename({"heat": "^h.*$"}))
    with pytest.raises(OddflowError, match="must not both start"):
        operator("rename", names={"heat": "^h.*$"})(exa=readings)


@pytest.mark.parametrize(("name", "becomes"), [("", "column_1"), ("*", "*"), ("índex", "índex")])
def test_an_odd_column_name_changes_no_score(readings, name, becomes):
    def scored(frame):
        return operator("gaussian_detector")(exa=operator("normalize")(exa=frame).exa).exa

    raw = readings.select("heat", "flow")
    expected = scored(raw).to_polars().rename({"heat": becomes})
    assert_frame_equal(scored(raw.rename({"heat": name})).to_polars(), expected)


def test_masked_values_are_gaps_and_complex_ones_are_refused():
    values = np.ma.masked_equal([[1, 2], [-999, 3], [2, 5], [4, 4]], -999)
    found = operator("gaussian_detector")(exa=values).exa
    assert found["score"].is_null().to_list() == [False, True, False, False]
    with pytest.raises(OddflowError, match="complex"):
        Table(np.ones((3, 2)) * 1j)


def test_a_prepared_column_may_be_overwritten_before_training(readings):
    raw = readings.select("heat", "flow")
    scaled = operator("normalize", columns=["heat"])(exa=raw).exa
    derived = operator("generate_attributes", attributes={"heat": "flow + 1"})(exa=scaled).exa
    found = operator("gaussian_detector")(exa=derived)
    assert scores(raw, found.mod) == found.exa["score"].to_list()


def test_flags_without_their_scores_still_leave_in_original_units(readings):
    raw = readings.select("heat", "flow")
    found = operator("gaussian_detector")(exa=operator("normalize")(exa=raw).exa).exa
    flagged = operator("select_attributes", drop=["score"])(exa=found).exa
    assert_frame_equal(flagged.to_polars().drop("outlier"), raw)


def test_a_path_or_all_of_a_steps_outputs_given_as_an_input_is_refused_with_the_way_out():
    normalize = oddflow.operator("normalize")
    scaled = normalize(exa=np.eye(3))
    with pytest.raises(oddflow.OddflowError, match=r"Choose from `\.exa`, `\.mod`"):
        normalize(exa=scaled)
    with pytest.raises(oddflow.OddflowError, match="the operator `read`"):
        normalize(exa="rows.csv")
    with pytest.raises(oddflow.OddflowError, match="the operator `load_model`"):
        oddflow.operator("apply_model")(exa=scaled.exa, mod="rows.oddmodel")
