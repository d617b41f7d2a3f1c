"""The automatic method of Detect Outlier (Time Series), on synthetic series."""

import logging
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow import OddflowError, Scorer, Table, operator
from oddflow.operators.scoring.reasons import causes, in_words
from oddflow.operators.scoring.series.bands import bands

MONDAY = datetime(2025, 5, 5)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def wave(rows, period=24, seed=0):
    return 50 + 20 * np.sin(2 * np.pi * np.arange(rows) / period) + noise(rows, seed)


def timed(values, step=HOUR, start=MONDAY, **more):
    times = pl.datetime_range(start, start + step * (len(values) - 1), step, eager=True)
    return pl.DataFrame({"time": times, "x": values, **more})


def table(frame):
    return Table(frame, {n: r for n, r in (("time", "time"), ("host", "group")) if n in frame})


def detect(frame):
    return operator("detect_outlier_time_series")(exa=table(frame))


def flagging(frame):
    found = detect(frame)
    return operator("generate_outlier_flag", method="automatic")(exa=found.exa, mod=found.mod)


def both_ways(frame, training):
    """The rows after `training`, in hindsight and as new rows."""
    forward = Scorer(flagging(frame[:training]).mod)(frame[training:])
    return flagging(frame).exa.take(slice(training, None)), forward


def why(scored, row):
    return in_words(causes(scored, np.array([row]), 3)[0])


def incidents(scored):
    """The rows at which they start."""
    found = operator("group_incidents")(exa=scored).exa
    return [scored["time"].index_of(start) for start in found["start"]]


def hosts(rows, names="abc"):
    return pl.concat(
        timed(wave(rows, seed=n) * (n + 1), host=[name] * rows) for n, name in enumerate(names)
    ).sort("time", maintain_order=True)


# What it finds


def changed(values, rows, to):
    values = values.copy()
    values[rows] = to
    return values


FAULTS = {
    "spike": changed(wave(1500), 1200, 65),
    "dip": changed(wave(1500), 1206, 50),
    "level shift": wave(1500) + 12 * (np.arange(1500) >= 1200),
    "odd shape": changed(wave(1500), slice(1200, 1224), wave(24, period=8)),
    "stuck": changed(50 + noise(1500), slice(1200, 1230), 50.1),
    "under a trend": changed(wave(1500), 1200, 65) + np.arange(1500) / 2,
    "in a random walk": noise(1500).cumsum() + 15 * (np.arange(1500) == 1200),
    "in sparse counts": changed(np.random.default_rng(0).poisson(0.1, 1500), 1200, 9),
    "in a constant": changed(np.full(1500, 0.25), 1200, 0.3),
    "blank": changed(wave(1500), 1200, np.nan),
    "infinity": changed(wave(1500), 1200, np.inf),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_scores_highest_and_is_the_one_incident(fault):
    for scored in both_ways(timed(FAULTS[fault]), 900):
        assert 300 <= scored["score"].arg_max() < 340
        (start,) = incidents(scored)
        assert 300 <= start < 315


def test_a_broken_relation_is_found_and_told():
    load = 50 + 10 * noise(1500)
    heat = changed(2 * load + noise(1500, 1), 1200, 90)
    load[1200] = 55
    for scored in both_ways(timed(load, heat=heat), 900):
        assert scored["score"].arg_max() == 300
        usual = {c.column: c.usual for c in causes(scored, np.array([300]), 2)[0]}
        assert usual == pytest.approx({"x": 45, "heat": 110}, abs=3)
        assert "given the other columns, usually" in why(scored, 300)


def test_a_weekday_is_held_against_its_own_kind():
    sales = np.tile([50, 51, 52, 55, 60, 8, 3], 30) + noise(210) / 10
    for scored in both_ways(timed(changed(sales, 177, 3), DAY), 140):
        assert scored["score"].arg_max() == 37
        assert why(scored, 37).startswith("x 3 on a Wednesday, usually 5")
        assert causes(scored, np.array([37]), 1)[0][0].usual == pytest.approx(52, abs=0.3)


def test_daily_and_weekly_seasons_hold_together():
    hours = np.arange(24 * 7 * 8)
    busy = (hours % 24 >= 8) & (hours % 24 < 18) & (hours // 24 % 7 < 5)
    sunday_noon = 24 * (7 * 6 + 6) + 12
    values = changed(10 + 40 * busy + noise(len(hours)), sunday_noon, 50)
    for scored in both_ways(timed(values), 24 * 7 * 5):
        row = sunday_noon - 24 * 7 * 5
        assert scored["score"].arg_max() == row and len(incidents(scored)) == 1
        assert why(scored, row).startswith("x 50 on a Sunday at 12:00, usually ")


def test_a_stuck_value_is_told_as_such():
    scored = detect(timed(FAULTS["stuck"])).exa
    assert why(scored, 1229) == "x 50.1, where it stays the same for 30 rows"


def test_a_blank_is_told_as_such_and_a_run_of_them_does_not_excuse_itself():
    for scored in both_ways(timed(changed(wave(1500), slice(1200, 1290), np.nan)), 900):
        assert scored["outlier"][300:340].all()
        assert why(scored, 300).startswith("x missing at 00:00, usually ")


def test_a_spike_does_not_hide_itself_in_a_short_series():
    assert incidents(flagging(timed(changed(10 + noise(14), 9, 30))).exa) == [9]


def test_a_wild_value_hides_no_other():
    for scored in both_ways(timed(changed(FAULTS["dip"], 100, -1e12)), 900):
        assert incidents(scored) == [306]


@pytest.mark.parametrize(
    "change", [12 * (np.arange(6000) >= 2000), np.minimum(np.arange(6000), 2000) / 20]
)
def test_after_a_lasting_change_a_spike_is_found_again(change):
    values = wave(6000) + change + 15 * (np.arange(6000) == 5500)
    starts = incidents(Scorer(flagging(timed(values)[:1500]).mod)(timed(values)[1500:]))
    assert starts[-1] == 4000 and all(500 <= start < 700 for start in starts[:-1])
    assert len(starts) <= 2


def test_the_band_holds_ordinary_values_and_follows_rows_and_units():
    frame = timed(FAULTS["spike"])
    truth = 50 + 20 * np.sin(2 * np.pi * np.arange(1500) / 24)
    found = operator("detect_outlier_time_series")(exa=operator("normalize")(exa=table(frame)).exa)
    expected, low, high = bands(found.exa)["x"]
    inside = (low <= frame["x"].to_numpy()) & (frame["x"].to_numpy() <= high)
    assert np.abs(expected - truth).mean() < 0.7 and (high - low).mean() < 9
    assert inside.mean() > 0.98 and not inside[1200]
    assert bands(found.exa.take(np.array([1200, 3])))["x"].low.tolist() == [low[1200], low[3]]


def test_expected_values_can_be_added_to_new_rows():
    frame, add = timed(FAULTS["under a trend"]), operator("add_expected_values")
    added = add(exa=Scorer(detect(frame[:900]).mod)(frame[900:])).exa.frame
    assert added.columns[-3:] == ["x_expected", "x_low", "x_high"]
    assert added[300, "x_expected"] == pytest.approx(650, abs=2)
    assert added[300, "x_low"] < 650 < added[300, "x_high"] < added[300, "x"]
    with pytest.raises(OddflowError, match="no expected values"):
        add(exa=operator("gaussian_detector")(exa=table(frame)).exa)


# What it leaves alone

QUIET = {
    "noise": lambda rows: noise(rows),
    "season": lambda rows: wave(rows),
    "season and trend": lambda rows: wave(rows) + np.arange(rows) / 20,
    "random walk": lambda rows: noise(rows).cumsum(),
    "counts": lambda rows: np.random.default_rng(0).poisson(wave(rows) / 5 - 5),
    "sparse counts": lambda rows: np.random.default_rng(0).poisson(0.02, rows),
    "constant": lambda rows: np.full(rows, 0.1),
    "counter": lambda rows: np.arange(rows) * 3,
}


@pytest.mark.parametrize("kind", QUIET)
def test_a_quiet_series_raises_neither_flags_nor_drift(kind):
    frame = timed(QUIET[kind](20_000))
    assert [incidents(scored) for scored in both_ways(frame, 3000)] == [[], []]
    model = flagging(frame[:3000]).mod
    assert not len(operator("check_drift")(exa=frame[3000:], mod=model).exa)


def test_uneven_steps_and_gaps_shift_no_season():
    rng = np.random.default_rng(0)
    minutes = np.arange(6000) * 15 + rng.uniform(-4, 4, 6000)
    frame = pl.DataFrame(
        {
            "time": [MONDAY + timedelta(minutes=minute) for minute in minutes],
            "x": changed(50 + 20 * np.sin(2 * np.pi * minutes / 1440) + noise(6000), 5016, 45),
        }
    )
    kept = changed(changed(rng.random(6000) > 0.2, slice(4000, 4130), False), 5016, True)
    for scored in both_ways(frame.filter(kept), 2400):
        assert scored["x"][scored["score"].arg_max()] == 45 and len(incidents(scored)) == 1


@pytest.mark.parametrize("start", [datetime(2025, 2, 10), datetime(2025, 9, 8)])
@pytest.mark.parametrize("is_zoned", [True, False])
def test_a_clock_change_raises_nothing(start, is_zoned):
    local = timed(noise(1500), start=start)["time"].dt.replace_time_zone("UTC")
    local = local.dt.convert_time_zone("Europe/Berlin")
    values = 10 + 40 * local.dt.hour().is_between(8, 17).to_numpy() + noise(1500)
    times = local if is_zoned else local.dt.replace_time_zone(None)
    frame = pl.DataFrame({"time": times, "x": values})
    assert [incidents(scored) for scored in both_ways(frame, 900)] == [[], []]


def test_a_series_that_is_worked_on_in_pieces_has_no_seam():
    spiked = changed(wave(140_000), [60_000, 138_000], 75)
    scored = flagging(timed(spiked, timedelta(minutes=1))).exa
    assert incidents(scored) == [60_000, 138_000]
    assert causes(scored, np.array([60_000]), 1)[0][0].usual == pytest.approx(50, abs=2)


# Many series, in any order


def test_each_series_scores_as_it_would_alone_whatever_the_order():
    frame = hosts(300).sample(fraction=1, shuffle=True, seed=0)
    scored = detect(frame).exa.frame
    assert scored.drop("score").equals(frame)
    for (_,), own in scored.sort("time").group_by("host"):
        assert own["score"].equals(detect(own.select("time", "x")).exa["score"])


def test_it_works_in_for_each_group(tmp_path):
    frame = hosts(400)
    frame[1101, "x"] = 0
    frame[:900].write_parquet(tmp_path / "history.parquet")
    (tmp_path / "each.yaml").write_text("""
oddflow: 1
steps:
  history: {op: read, path: history.parquet, roles: {time: time}}
  each:
    op: for_each_group
    column: host
    in: {exa: history.exa}
    body:
      inputs: {exa: exa}
      steps: {detect: {op: detect_outlier_time_series, in: {exa: inputs.exa}}}
      outputs: {mod: detect.mod}
  flag: {op: generate_outlier_flag, method: automatic, in: {exa: each.exa, mod: each.mod}}
outputs: {rows: flag.exa, model: flag.mod}
""")
    outputs, by_role = oddflow.run(tmp_path / "each.yaml"), flagging(frame[:900])
    assert outputs["rows"].frame.equals(by_role.exa.frame)
    new, same = (Scorer(model)(frame[900:]) for model in (outputs["model"], by_role.mod))
    assert new.frame.equals(same.frame) and new["outlier"][201]
    assert why(new, 201) == why(same, 201)
    np.testing.assert_array_equal(bands(new)["x"], bands(same)["x"])


def test_rows_without_a_time_and_series_too_short_get_no_score():
    frame = pl.concat([hosts(50, "a"), hosts(3, "b")])
    frame[10, "time"] = None
    assert detect(frame).exa["score"].is_null().arg_true().to_list() == [10, 50, 51, 52]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (table(hosts(5)), 'the longest has 5. Check that "host" should have the role'),
        (Table(hosts(50), {"time": "time", "host": "time"}), "all have the role `time`"),
        (Table(hosts(50), {"time": "ignore", "host": "time"}), "must hold dates or numbers"),
        (Table(np.full((10, 1), np.nan)), "there are no values"),
        (Table(np.zeros((10, 501))), "at most 500 columns"),
    ],
)
def test_what_cannot_be_a_series_is_refused(data, message):
    with pytest.raises(OddflowError, match=message):
        operator("detect_outlier_time_series")(exa=data)


# Carrying on


def in_batches(model, frame, cuts):
    scorer = Scorer(model)
    return pl.concat(scorer(frame[a:b]).frame for a, b in pairwise([0, *cuts, len(frame)]))


def awkward(rows):
    """Two hosts from the start and one from the middle, with blanks, gaps and repeated times."""
    rng = np.random.default_rng(0)
    frame = hosts(rows).with_columns(y=pl.col("x") // 9 + rng.poisson(1, 3 * rows))
    frame = frame.filter((pl.col("host") != "c") | (pl.int_range(pl.len()) > rows))
    repeats = frame.sample(fraction=0.05, seed=0)
    frame = pl.concat([frame, repeats, repeats.with_columns(pl.col("x") + 1)])
    frame = frame.filter(rng.random(len(frame)) > 0.05).sort("time", maintain_order=True)
    values = frame["x"].to_numpy() * np.where(rng.random(len(frame)) < 0.002, 3, 1)
    return frame.with_columns(x=changed(values, rng.random(len(frame)) < 0.01, np.nan))


@pytest.mark.parametrize("columns", [("time", "host", "x", "y"), ("time", "host", "x"), ("x",)])
def test_cutting_the_rows_differently_changes_no_score_and_no_flag(columns, tmp_path):
    frame = awkward(7000).select(columns)
    operator("store_model", path=str(tmp_path / "m.oddmodel"))(mod=flagging(frame[:600]).mod)
    new = frame[600:]
    cuts = sorted({*np.random.default_rng(0).integers(1, len(new), 30), *range(15_000, 15_060)})
    whole = in_batches(tmp_path / "m.oddmodel", new, [])
    assert whole["outlier"].any()
    assert whole.equals(in_batches(tmp_path / "m.oddmodel", new, cuts))


def test_applying_looks_only_backwards_even_on_the_training_rows():
    frame = timed(wave(600))
    model, spoiled = detect(frame).mod, timed(changed(wave(600), slice(400, None), 0))
    assert Scorer(model)(frame)["score"][:400].equals(Scorer(model)(spoiled)["score"][:400])


def test_the_first_new_row_is_judged_by_the_end_of_training():
    frame = timed(changed(wave(600) + np.arange(600), 500, 543))
    scored = Scorer(flagging(frame[:500]).mod)(frame[500:])
    assert incidents(scored) == [0]
    assert causes(scored, np.array([0]), 1)[0][0].usual == pytest.approx(532.7, abs=2)


@pytest.mark.parametrize("rows", [1, 24])
def test_a_day_that_comes_twice_counts_once(rows):
    frame = timed(wave(700))
    model = flagging(frame[:500]).mod
    once, twice = Scorer(model), Scorer(model)
    day, later = frame[500 : 500 + rows], frame[500 + rows :]
    first = once(day).frame
    assert twice(day).frame.equals(first) and twice(day).frame.equals(first)
    assert twice(later).frame.equals(once(later).frame)


def test_a_new_series_is_reported_once_and_then_learned(caplog):
    scorer = Scorer(flagging(hosts(200, "a")).mod)
    new = timed(changed(wave(400), 300, 70), start=MONDAY + 200 * HOUR, host=["z"] * 400)
    with caplog.at_level(logging.WARNING, "oddflow"):
        first, later = scorer(new[:24]), scorer(new[24:])
    assert sum('not seen before ("z")' in message for message in caplog.messages) == 1
    assert first["score"].null_count() == 8 and not later["score"].has_nulls()
    assert incidents(first) == [] and incidents(later) == [276]
