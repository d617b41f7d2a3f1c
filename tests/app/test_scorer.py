"""Synthetic data."""

from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import oddflow
from oddflow import operator

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame({"host": RNG.choice(["a", "b", "c"], 90), "load": RNG.normal(50, 4, 90)})


def test_a_dict_gives_a_dict_and_a_frame_gives_a_table(workdir):
    model = operator("gaussian_detector", epsilon=1e-4)(exa=ROWS.select("load")).mod
    operator("store_model", path="m.oddmodel")(mod=model)
    scorer = oddflow.Scorer("m.oddmodel")
    expected = -norm.logpdf(90, ROWS["load"].mean(), ROWS["load"].std(ddof=0))
    assert scorer({"Load": 90, "note": "x"}) == {"score": pytest.approx(expected), "outlier": True}
    assert scorer({"load": None}) == {"score": None, "outlier": None}
    assert scorer(pl.DataFrame({"load": [50, 90]}))["outlier"].to_list() == [False, True]
    assert (scorer.counts.rows, scorer.counts.unscored, scorer.counts.outliers) == (4, 1, 2)
    with pytest.raises(oddflow.OddflowError, match='needs column "load"'):
        scorer({"lode": 1})


@pytest.mark.parametrize("preparing", ["normalize", "transform_to_normal", "pca"])
@pytest.mark.parametrize("detector", ["gaussian_detector", "detect_outlier_clustering"])
def test_a_row_gets_the_results_that_it_gets_in_a_frame(preparing, detector):
    rng = np.random.default_rng(1)
    rows = pl.DataFrame({"a": rng.lognormal(3, 1, 200), "b": rng.integers(90, size=200), "c": 7.0})
    table, inputs = operator(preparing)(exa=rows).exa, {}
    if detector == "detect_outlier_clustering":
        table, inputs["mod"] = operator("k_means", k=3)(exa=table)
    found = operator(detector)(exa=table, **inputs)
    model = operator("generate_outlier_flag")(exa=found.exa, mod=found.mod).mod
    odd = [{"a": None}, {"a": np.nan}, {"a": np.inf}, {"a": -5.0}, {"a": 1e9}, {"c": 7.001}]
    new = [*rows.head(60).to_dicts(), *(rows.row(0, named=True) | change for change in odd)]
    singly, together = oddflow.Scorer(model), oddflow.Scorer(model)
    expected = together(pl.DataFrame(new)).frame.select("score", "outlier").to_dicts()
    assert [singly(row) for row in new] == expected
    assert singly.counts == together.counts


@pytest.mark.parametrize("threshold", [None, 2.5])
def test_a_row_of_a_group_gets_the_results_that_it_gets_in_a_frame(process, threshold):
    rows = ROWS.with_columns(pl.col("load") * pl.when(host="c").then(1000).otherwise(1))
    file = process("""
        inputs: {exa: exa}
        steps:
          each:
            op: for_each_group
            in: {exa: inputs.exa}
            column: host
            body:
              inputs: {exa: exa}
              steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}, epsilon: 1.0e-300}}
              outputs: {mod: detect.mod}
        outputs: {mod: each.mod}
    """)
    model = oddflow.run(file, inputs={"exa": rows})["mod"].with_threshold(threshold)
    far_for_its_group = {"host": "a", "load": 150}
    new = [*rows.to_dicts(), far_for_its_group, *({"host": h, "load": 50} for h in ("z", None))]
    scorer = oddflow.Scorer(model)
    expected = scorer(pl.DataFrame(new)).frame.select("score", "outlier").to_dicts()
    assert [scorer(row) for row in new] == expected
    assert scorer(far_for_its_group)["outlier"]


def test_a_row_that_is_scaled_already_gets_a_warning(caplog):
    rows = pl.DataFrame(np.random.default_rng(1).normal(10, 1, (6, 50)), orient="col")
    scaled = operator("normalize")(exa=rows).exa
    oddflow.Scorer(operator("gaussian_detector")(exa=scaled).mod)(dict.fromkeys(rows.columns, 3.5))
    assert "already scaled" in caplog.text


def test_a_date_may_come_as_text():
    days = pl.date_range(date(2026, 1, 1), date(2026, 3, 31), eager=True)
    scorer = oddflow.Scorer(operator("detect_outlier_auto")(exa=ROWS.with_columns(day=days)).mod)
    row = {"host": "a", "load": 50}
    assert scorer(row | {"day": "2040-02-03"}) == scorer(row | {"day": date(2040, 2, 3)})


@given(cuts=st.lists(st.integers(1, 89), max_size=12))
def test_windows_reach_back_into_earlier_calls_however_the_rows_are_cut(cuts):
    formulas = {"level": "rolling_mean(lag(load), 4)", "step": "diff(level, 2)"}
    table = oddflow.Table(ROWS, {"host": "id"})
    derived = operator("generate_attributes", attributes=formulas, per=["host"])(exa=table).exa
    found = operator("gaussian_detector")(exa=derived)
    scorer, edges = oddflow.Scorer(found.mod), [0, *sorted(set(cuts)), 90]
    pieces = [scorer(ROWS[a:b])["score"] for a, b in pairwise(edges)]
    np.testing.assert_allclose(pl.concat(pieces), found.exa["score"], rtol=1e-10)


def test_apply_and_a_process_read_in_the_encoding_and_types_of_training(process, cli):
    lines = [f"{n:03},{'Köln' if n % 2 else '07'},{n % 7}" for n in range(60)]
    Path("old.csv").write_text("\n".join(["nr,Straße,load", *lines]), encoding="cp1252")
    Path("new.csv").write_text("nr,Straße,load\n007,07,3\n", encoding="cp1252")
    training = """
        steps:
          new: {op: read, path: new.csv}
          old: {op: read, path: old.csv, encoding: cp1252, roles: {nr: id}}
          detect: {op: detect_outlier_hbos, in: {exa: old.exa}}
          store: {op: store_model, in: {mod: detect.mod}, path: m.oddmodel}
          scored: {op: apply_model, in: {exa: new.exa, mod: detect.mod}}
        outputs: {scored: scored.exa}
    """
    in_process = oddflow.run(process(training))["scored"].to_polars()
    assert cli("apply", "m.oddmodel", "new.csv", "-o", "out.parquet").code == 0
    assert in_process.row(0)[:3] == ("007", "07", 3)
    assert pl.read_parquet("out.parquet").equals(in_process)

    Path("new.csv").write_text("nr,Straße,load\n007,Köln,3\n", encoding="utf-8")
    assert "looks like UTF-8" in cli("apply", "m.oddmodel", "new.csv", "-o", "out.parquet").err
    assert cli("apply", "m.oddmodel", "new.csv", "-o", "out.parquet", "--encoding=utf-8").code == 0
    assert pl.read_parquet("out.parquet")["Straße"].to_list() == ["Köln"]
