"""A score column knows its model, and whether its rows were new to it. Synthetic data."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import OddflowError, Table, operator

TRAINING = """
    steps:
      old: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: ignore}}
      detect: {op: gaussian_detector, in: {exa: old.exa}, contamination: 0.01}
      keep: {op: write, in: {exa: detect.exa}, path: trained.csv}
      new: {op: read, path: today.csv, roles: {serial: id}}
      sites: {op: select_attributes, in: {exa: old.exa}, drop: [heat, flow]}
"""
SCORED = "      scored: {op: apply_model, in: {exa: new.exa, mod: detect.mod}}\n"
ROUTES = {
    "left of a join": SCORED + "      out: {op: join, in: {left: scored.exa, right: sites.exa}}",
    "right of a join": SCORED + "      out: {op: join, in: {left: sites.exa, right: scored.exa}}",
    "below the training rows": SCORED
    + "      out: {op: append, in: {exa: detect.exa, exa_2: scored.exa}, missing_columns: empty}",
    "filtered": SCORED
    + "      out: {op: filter_examples, in: {exa: scored.exa}, condition: outlier}",
    "rewritten": SCORED
    + "      out: {op: generate_attributes, in: {exa: scored.exa}, attributes: {heat: heat / 2}}",
    "in a subprocess": """\
      out:
        op: subprocess
        in: {rows: new.exa, model: detect.mod}
        body:
          inputs: {rows: exa, model: mod}
          steps: {scored: {op: apply_model, in: {exa: inputs.rows, mod: inputs.model}}}
          outputs: {exa: scored.exa}""",
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("faults", [0, 2])
def test_the_exit_code_counts_the_new_rows_wherever_they_have_been(
    process, readings, cli, route, faults
):
    flow = [50.0] * faults + [2.5] * (5 - faults)
    readings.head(5).select("serial", heat=640.0, flow=pl.Series(flow)).write_csv("today.csv")
    file = process(TRAINING + ROUTES[route] + "\n    outputs: {alerts: out.exa}\n")
    done = cli("run", file, "--fail-on-outliers", "--json")
    assert json.loads(done.out)["outliers"] == faults
    assert (done.code == 3) == bool(faults)


@pytest.fixture
def windowed():
    rng = np.random.default_rng(0)
    old, new = (pl.DataFrame({"x": rng.normal(size=200), "y": rng.normal(size=200)}) for _ in "ab")
    new[[50, 120], "x"] = 9.0
    derived = operator("generate_attributes", attributes={"jump": "x - rolling_mean(x, 5)"})(
        exa=old
    )
    model = operator("gaussian_detector", epsilon=1e-9)(exa=derived.exa).mod
    return model, operator("apply_model")(exa=new, mod=model).exa


def test_filtered_and_sorted_rows_keep_the_reasons_that_their_windows_gave(windowed):
    model, scored = windowed
    alerts = operator("filter_examples", condition="outlier")(exa=scored).exa
    explain = operator("explain_outliers", top=2)
    found = explain(exa=alerts.take(np.array([1, 0])), mod=model).exa.frame
    assert len(alerts) == 2
    assert_frame_equal(found.drop("row"), explain(exa=scored, mod=model).exa.frame.drop("row"))
    x = scored["x"].to_numpy()
    jumps = [
        row[f"value_{n}"]
        for row in found.rows(named=True)
        for n in (1, 2, 3)
        if row[f"reason_{n}"] == "jump"
    ]
    assert sorted(jumps) == pytest.approx(sorted(9 - x[at - 4 : at + 1].mean() for at in (50, 120)))


def test_a_score_forgets_its_model_only_when_one_of_its_inputs_is_rewritten(windowed):
    model, scored = windowed
    renamed = operator("rename", names={"x": "load"})(exa=scored).exa
    added = operator("generate_attributes", attributes={"z": "load * 2"})(exa=renamed).exa
    assert added.origin.model is model
    assert (
        operator("generate_attributes", attributes={"load": "z"})(exa=added).exa.origin.model
        is None
    )
    changed = operator("generate_attributes", attributes={"x": "x * 2"})(exa=scored).exa
    with pytest.raises(OddflowError, match="different fit"):
        operator("explain_outliers")(exa=changed, mod=model)


def test_a_new_model_keeps_a_profile_of_its_raw_training_rows(readings):
    frame = readings.select("site", "flow", "heat")
    frame[[3, 4], "heat"] = None
    table = operator("rename", names={"heat": "warmth"})(exa=Table(frame)).exa
    table = operator("normalize")(exa=operator("replace_missing_values")(exa=table).exa).exa
    profile = operator("detect_outlier_auto")(exa=table).mod.profile
    at = profile.numbers.index("heat")
    assert (profile.rows, profile.blanks[at]) == (300, 2)
    heat = frame["heat"].drop_nulls()
    assert profile.quantiles[at, [0, -1]].tolist() == [heat.min(), heat.max()]
    assert profile.quantiles[at, 8] == pytest.approx(heat.quantile(0.25), abs=0.2)
    assert [(c.name, c.counts.tolist()) for c in profile.categories] == [("site", [150, 150])]
