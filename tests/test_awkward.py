"""Small inputs that have tripped other tools, each taken through the public interfaces."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from oddflow import operator
from oddflow.engine import parallel


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def clustered(rows, k, **settings):
    table, clusters = operator("k_means", k=k)(exa=rows)
    return operator("detect_outlier_clustering", **settings)(exa=table, mod=clusters)


def applied(model, rows):
    return operator("apply_model")(exa=rows, mod=model).exa


@pytest.fixture
def score_file(cli):
    """Stores a model, and scores a frame with it by way of a file and `oddflow apply`."""

    def score(model, frame):
        operator("store_model", path="m.oddmodel")(mod=model)
        frame.write_csv("new.csv")
        done = cli("apply", "m.oddmodel", "new.csv", "-o", "scored.csv")
        done.table = None if done.code else pl.read_csv("scored.csv")
        return done

    return score


@pytest.fixture
def abc():
    frame = pl.DataFrame(normal(60, 3) * [1, 10, 100], schema=["a", "b", "c"])
    return frame, clustered(operator("normalize")(exa=frame).exa, 2)


def test_columns_in_another_order_or_case_score_the_same(abc, score_file):
    frame, found = abc
    for new in (frame.select("c", "b", "a"), frame.rename({"a": "A"})):
        assert score_file(found.mod, new).table["score"].equals(found.exa["score"])


def test_a_word_among_numbers_or_a_renamed_column_stops_the_scoring(abc, score_file):
    frame, found = abc
    done = score_file(found.mod, frame.with_columns(frame["a"].cast(str).scatter(7, "ERR")))
    assert done.code == 1
    assert all(part in done.err for part in ('"a"', "line 9", '"ERR"'))
    done = score_file(found.mod, frame.rename({"a": "z"}))
    assert done.code
    assert '"a"' in done.err


def test_a_training_row_is_never_its_own_lof_neighbour():
    rows = np.array([[0, 0], [0, 1], [1, 1], [3, 0]])
    found = operator("detect_outlier_lof", k_min=2, k_max=2, measure="manhattan")(exa=rows)
    for table in (found.exa, applied(found.mod, rows)):
        assert table["score"].to_list() == pytest.approx([7 / 8, 4 / 3, 7 / 8, 2])


def test_more_clusters_than_distinct_rows_are_cut_down_with_a_notice(caplog):
    found = clustered({"x": [0] * 25 + [1, 1, 2, 2, 50]}, 8)
    assert len(found.clu.names) == 4
    assert "4 clusters" in caplog.text
    assert found.exa["score"].is_finite().all()
    assert found.exa["score"].arg_max() == 29


def test_one_row_of_a_large_or_a_small_cluster_scores_as_in_a_full_batch(score_file):
    frame = pl.DataFrame(normal(100, 2) + 30 * (np.arange(100) >= 95)[:, None], schema=["x", "y"])
    found = clustered(frame, 2)
    assert sorted(found.mod.sizes) == [5, 95]
    for row in (0, 99):
        assert score_file(found.mod, frame[row]).table["score"].item() == found.exa["score"][row]


@pytest.mark.parametrize("k", [1, 2])
def test_mcd_with_its_defaults_copes_when_most_values_are_equal(k):
    rows = {"x": [0.1] * 7 + [0.4285, 0.5, 0.957]}
    scores = clustered(rows, k, algorithm="cmgos", covariance_estimation="mcd").exa["score"]
    assert scores.is_finite().all()
    assert scores.arg_max() == 9


def test_seeded_k_means_writes_the_same_file_on_every_run_and_thread_count(workdir):
    rows = normal(1800, 2) + np.repeat([[0, 0], [9, 0], [0, 9]], [700, 500, 600], axis=0)
    files = set()
    for run in range(20):
        with parallel.at_most(1 + run % 2):
            table = operator("k_means", k=3, seed=5)(exa=rows).exa
            operator("write", path="clusters.csv")(exa=table)
        files.add((workdir / "clusters.csv").read_bytes())
    assert len(files) == 1
    assert sorted(table["cluster"].unique_counts()) == [500, 600, 700]


def test_a_blank_and_an_unseen_category_are_counted_and_lose_no_row(score_file):
    frame = pl.DataFrame({"amount": normal(80, 1)[:, 0], "kind": ["a", "b"] * 40})
    found = clustered(operator("nominal_to_numerical")(exa=frame).exa, 2)
    done = score_file(found.mod, pl.DataFrame({"amount": [None, 0, 0], "kind": ["a", "z", "a"]}))
    blank, unseen, usual = done.table["score"]
    assert blank is None
    assert unseen > usual
    assert '1 row with a missing or infinite value in "amount": left out' in done.err
    assert '1 row with a category of "kind" unseen in training ("z"): encoded as' in done.err


def test_a_stored_model_holds_nothing_that_belongs_to_one_version_of_a_library(abc, workdir):
    operator("store_model", path="m.oddmodel")(mod=abc[1].mod)
    with zipfile.ZipFile("m.oddmodel") as archive:
        for name in set(archive.namelist()) - {"model.json"}:
            assert np.load(archive.open(name), allow_pickle=False).dtype.kind in "biuf"
        assert b"sklearn" not in archive.read("model.json")


def test_decimal_commas_are_numbers_and_survive_export(workdir):
    Path("in.csv").write_text("t;v\n1;28,7\n2;-22112248,96\n")
    table = operator("read", path="in.csv")().exa
    operator("write", path="out.csv")(exa=table)
    assert table["v"].to_list() == [28.7, -22112248.96]
    assert Path("out.csv").read_text().split() == ["t,v", "1,28.7", "2,-22112248.96"]


def test_the_code_na_is_a_category_unless_declared_missing(workdir):
    Path("in.csv").write_text("country,v\nNA,1\nDE,2\nFR,\n")
    rows = operator("read", path="in.csv")().exa.frame.rows()
    assert rows == [("NA", 1), ("DE", 2), ("FR", None)]
    marked = operator("read", path="in.csv", missing_values=["NA"])().exa
    assert marked["country"].to_list() == [None, "DE", "FR"]


def test_a_moved_process_runs_without_a_display_and_leaves_nothing_if_it_fails(
    process, readings, workdir
):
    steps = """
        vars: {data: gone.csv}
        steps:
          read: {op: read, path: $data, roles: {serial: id, site: ignore, failed: label}}
          detect: {op: gaussian_detector, in: {exa: read.exa}}
          save: {op: write, in: {exa: detect.exa}, path: scored.csv}
    """
    moved = process(steps, "first/p.yaml").parent.rename(workdir / "moved here")
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {name: value for name, value in os.environ.items() if name not in displays}

    def run(data):
        command = [sys.executable, "-m", "oddflow", "run", moved / "p.yaml", f"--set=data={data}"]
        return subprocess.run(command, env=env, capture_output=True, check=False).returncode

    assert run("absent.csv") in (1, 2)
    assert os.listdir(moved) == ["p.yaml"]
    assert run("readings.csv") == 0
    assert pl.read_csv(moved / "scored.csv")["score"].arg_max() == 10
