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

FORMAT_1, FORMAT_2 = (Path(__file__).parent / "stored" / f"format_{n}" for n in (1, 2))
APPLIED_TO = {FORMAT_1: "rows.csv", FORMAT_2: "new.csv"}
SCORES = {folder: pl.read_csv(folder / "scores.csv") for folder in APPLIED_TO}
each_model = pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder, scores in SCORES.items() for name in scores.columns],
    ids=lambda part: Path(part).name,
)
# These draw at random or stop at a tolerance, so a library's new release may move them. The
# automatic ones may learn better than they did.
MAY_MOVE = {"forest", "one_class_svm", "replicator", "auto", "cells", "learned", "series"}


def scores(model, folder):
    rows = operator("read", path=folder / APPLIED_TO[folder])().exa
    return operator("apply_model")(exa=rows, mod=model).exa["score"]


@each_model
def test_a_stored_model_still_gives_its_scores(folder, name):
    model = operator("load_model", path=folder / f"{name}.oddmodel")().mod
    np.testing.assert_allclose(scores(model, folder), SCORES[folder][name], rtol=1e-9, atol=1e-9)


@each_model
def test_a_model_that_has_been_used_can_still_travel_to_a_cluster(folder, name):
    model = operator("load_model", path=folder / f"{name}.oddmodel")().mod
    before = scores(model, folder)
    assert scores(pickle.loads(pickle.dumps(model)), folder).equals(before)


@pytest.mark.parametrize("folder", SCORES, ids=lambda folder: folder.name)
def test_a_stored_process_still_runs_and_gives_its_scores(folder):
    models = oddflow.run(folder / "process.yaml")
    assert list(models) == SCORES[folder].columns
    for name in models.keys() - MAY_MOVE:
        found = scores(models[name], folder)
        np.testing.assert_allclose(found, SCORES[folder][name], rtol=1e-6, atol=1e-6)


def test_a_stored_cmgos_model_keeps_its_floor_for_a_constant_column_even_if_stored_again(tmp_path):
    rows = pl.read_csv(FORMAT_1 / "constant" / "rows.csv")
    model = operator("load_model", path=FORMAT_1 / "constant" / "cmgos.oddmodel")().mod
    operator("store_model", path=tmp_path / "again.oddmodel")(mod=model)
    for kept in (model, operator("load_model", path=tmp_path / "again.oddmodel")().mod):
        found = operator("apply_model")(exa=rows.drop("expected"), mod=kept).exa["score"]
        np.testing.assert_allclose(found, rows["expected"], rtol=1e-9)
