"""What users stored with a released format must keep opening, with the same scores.

If a test here fails, so do users' files: raise the format version and migrate, but keep these.
"""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow import operator

FORMAT_1 = Path(__file__).parent / "stored" / "format_1"
SCORES = pl.read_csv(FORMAT_1 / "scores.csv")


def scores(model):
    rows = operator("read", path=FORMAT_1 / "rows.csv")().exa
    return operator("apply_model")(exa=rows, mod=model).exa["score"]


@pytest.mark.parametrize("name", SCORES.columns)
def test_a_stored_model_still_gives_its_scores(name):
    model = operator("load_model", path=FORMAT_1 / f"{name}.oddmodel")().mod
    np.testing.assert_allclose(scores(model), SCORES[name], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", SCORES.columns)
def test_a_model_that_has_been_used_can_still_travel_to_a_cluster(name):
    model = operator("load_model", path=FORMAT_1 / f"{name}.oddmodel")().mod
    before = scores(model)
    assert scores(pickle.loads(pickle.dumps(model))).equals(before)


def test_a_stored_process_still_runs_and_gives_its_scores():
    models = oddflow.run(FORMAT_1 / "process.yaml")
    assert list(models) == SCORES.columns
    # These draw at random or stop at a tolerance, so a library's new release may move them.
    for name in models.keys() - {"auto", "forest", "one_class_svm"}:
        np.testing.assert_allclose(scores(models[name]), SCORES[name], rtol=1e-6, atol=1e-6)


def test_a_stored_cmgos_model_keeps_its_floor_for_a_constant_column_even_if_stored_again(tmp_path):
    rows = pl.read_csv(FORMAT_1 / "constant" / "rows.csv")
    model = operator("load_model", path=FORMAT_1 / "constant" / "cmgos.oddmodel")().mod
    operator("store_model", path=tmp_path / "again.oddmodel")(mod=model)
    for kept in (model, operator("load_model", path=tmp_path / "again.oddmodel")().mod):
        found = operator("apply_model")(exa=rows.drop("expected"), mod=kept).exa["score"]
        np.testing.assert_allclose(found, rows["expected"], rtol=1e-9)
