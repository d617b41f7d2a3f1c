"""Check Drift, on synthetic readings."""

import numpy as np
import polars as pl
import pytest

from oddflow import Table, operator


def day(seed, rows=288):
    rng = np.random.default_rng(seed)
    columns = {
        "heat": rng.normal(50, 2, rows),
        "cost": rng.lognormal(3, 1, rows),
        "retries": rng.poisson(0.3, rows),
        "note": np.where(rng.random(rows) < 0.05, np.nan, rng.random(rows)),
        "team": pl.Series(["parks", "roads", "water", "waste"]).gather(rng.integers(0, 4, rows)),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def model():
    filled = operator("replace_missing_values")(exa=day(0, 3000)).exa
    scored = operator("detect_outlier_hbos")(exa=operator("nominal_to_numerical")(exa=filled).exa)
    flag = operator("generate_outlier_flag", contamination_threshold=0.01)
    return flag(exa=scored.exa, mod=scored.mod).mod


def findings(model, rows):
    return operator("check_drift")(exa=rows, mod=model).exa.frame


@pytest.mark.parametrize(("rows", "days"), [(1, 30), (20, 100), (288, 100), (1_000_000, 1)])
def test_at_most_one_ordinary_day_in_100_gets_a_finding(model, rows, days):
    found = sum(len(findings(model, day(seed + 1, rows))) > 0 for seed in range(days))
    assert found <= days // 100


SOME = pl.int_range(pl.len()) % 3 == 0


@pytest.mark.parametrize(
    ("change", "kind", "retrain", "words"),
    [
        (pl.col("heat") + None, "blanks", False, "all 288 rows, against none in training"),
        (pl.when(SOME).then(pl.col("note")), "blanks", False, "in training: mend the feed"),
        (pl.col("heat").first(), "frozen", False, "stuck at one value for all 288 rows"),
        (pl.col("heat") + 3, "shifted", True, "retrain if this is the new normal"),
        (pl.col("cost") * 100, "rescaled", True, "times what it was"),
        (pl.col("heat") * 3 - 100, "rescaled", True, "is spread differently"),
        (pl.col("team").replace("parks", "green"), "new_categories", True, '"parks" is gone'),
    ],
)
def test_a_change_is_named_with_its_column_and_its_cure(model, change, kind, retrain, words):
    found = findings(model, day(1).with_columns(change)).filter(pl.col("kind") != "alert_rate")
    assert found.select("kind", "column", "retrain").rows() == [
        (kind, change.meta.output_name(), retrain)
    ]
    assert words in found["message"].item()


def test_a_flood_of_alerts_is_found_though_each_column_looks_as_it_did():
    rng = np.random.default_rng(0)
    flow = rng.normal(size=2000)
    rows = pl.DataFrame({"flow": flow, "power": flow + rng.normal(0, 0.05, 2000)})
    scored = operator("gaussian_detector", multivariate=True)(exa=rows)
    model = operator("generate_outlier_flag")(exa=scored.exa, mod=scored.mod).mod
    unrelated = rows.head(288).with_columns(pl.col("power").reverse())
    assert findings(model, unrelated).select("kind", "retrain").rows() == [("alert_rate", True)]


def test_a_stream_finds_what_the_whole_table_does(process, cli, workdir, model):
    """The sensor sticks across the end of a batch."""
    stuck = pl.int_range(pl.len()).is_between(40_000, 110_000)
    rows = day(1, 150_000).with_columns(heat=pl.when(stuck).then(50.0).otherwise("heat"))
    (workdir / "parts").mkdir()
    for number, part in enumerate(rows.iter_slices(50_000)):
        part.write_parquet(f"parts/{number}.parquet")
    operator("store_model", path="m.oddmodel")(mod=model)
    (message,) = findings(model, rows)["message"]
    assert "70,001 of 150,000 rows" in message
    assert message in cli("apply", "m.oddmodel", "parts", "-o", "out.parquet").err


def test_machines_that_report_in_turn_can_freeze_too(model):
    stuck = day(1).with_columns(pl.exclude("team").first().over("team"))
    assert "stuck, and repeat the same 4 rows" in "".join(findings(model, stuck)["message"])
    assert "shifted" not in findings(model, stuck)["kind"]


def hours(start, count):
    rng = np.random.default_rng(start)
    at = start + np.arange(4 * count) // 4
    return pl.DataFrame({"at": at, "host": [*"abcd"] * count, "load": rng.normal(50, 2, len(at))})


@pytest.mark.parametrize(
    ("lost", "silent"),
    [
        (pl.lit(False), []),
        (pl.col("host") == "b", ["b"]),
        ((pl.col("host") == "b") & (pl.col("at") > 210), ["b"]),
        ((pl.col("host") == "b") & (pl.col("at") > 221), []),
        (pl.col("host") == "d", []),
        (pl.col("host") != "a", []),
    ],
    ids=["none", "all day", "from noon", "a little late", "retired", "a file of one series"],
)
def test_a_series_that_stops_is_named(lost, silent):
    past = hours(0, 200).filter((pl.col("host") != "d") | (pl.col("at") < 100))
    past = Table(past, {"at": "time", "host": "group"})
    model = operator("detect_outlier_time_series")(exa=past).mod
    found = findings(model, hours(200, 24).filter(~lost))
    assert found["message"].str.extract('the series "(.)" stopped').to_list() == silent


@pytest.mark.parametrize(("dropped", "kinds"), [([], ["shifted"]), (["load"], [])])
def test_a_shift_matters_unless_the_model_sees_only_changes(dropped, kinds):
    past = Table(hours(0, 200), {"at": "id", "host": "group"})
    past = operator("generate_attributes", attributes={"step": "diff(load)"})(exa=past).exa
    model = operator("gaussian_detector")(exa=past.drop(dropped)).mod
    higher = hours(200, 24).with_columns(pl.col("load") + 4)
    assert findings(model, higher)["kind"].to_list() == kinds
