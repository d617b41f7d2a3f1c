"""Isolation Forest against scikit-learn and a plain walk of its trees. Synthetic data."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.storage.model_file import load_model, store_model

ROWS = np.random.default_rng(0).standard_t(5, size=(700, 4))


def forest(rows, **parameters):
    return oddflow.operator("detect_outlier_isolation_forest", **parameters)(exa=rows)


def scores(rows, **parameters):
    return forest(rows, **parameters).exa.to_polars()["score"].to_numpy()


@pytest.mark.parametrize(
    "rows", [ROWS, ROWS[:30], np.round(ROWS), np.hstack([ROWS[:, :1], np.zeros((700, 9))])]
)
def test_many_trees_agree_with_scikit_learn(rows):
    theirs = -IsolationForest(n_estimators=300, random_state=0).fit(rows).score_samples(rows)
    ours = scores(rows, number_of_trees=2000)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99
    assert abs(ours - theirs).mean() < 0.008


def test_scores_are_those_of_a_plain_walk():
    model = forest(ROWS, number_of_trees=3).mod
    new = np.vstack([ROWS[:50] * 3, np.zeros(4), -np.zeros(4)])

    def path(row, tree, node=1):
        while node < 256:
            node = 2 * node + (row[model.columns[tree, node]] > model.thresholds[tree, node])
        return model.paths[tree, node - 256]

    expected = [2 ** -np.mean([path(row, tree) for tree in range(3)]) for row in new]
    np.testing.assert_allclose(model.score(oddflow.Table(new), Context()), expected)


def test_only_the_seed_changes_the_scores():
    with parallel.at_most(1):
        alone = scores(ROWS, seed=1)
    np.testing.assert_array_equal(scores(ROWS, seed=1), alone)
    assert (scores(ROWS, seed=2) != alone).any()


def test_a_score_does_not_depend_on_its_batch():
    model = forest(ROWS).mod
    alone = [model.score(oddflow.Table(row[None]), Context())[0] for row in ROWS[250:270]]
    assert alone == list(scores(ROWS)[250:270])


@pytest.mark.parametrize("rows", [ROWS * 1e-300, ROWS * 1e307, ROWS + np.array([1e9, 0, 0, 0])])
def test_units_and_offsets_do_not_matter(rows):
    np.testing.assert_allclose(scores(rows), scores(ROWS), atol=2e-3)


@pytest.mark.parametrize("rows", [1, 2, 300])
def test_equal_rows_score_one_half(rows):
    np.testing.assert_allclose(scores(np.ones((rows, 2))), 0.5)


@pytest.mark.parametrize(
    "change", [{"columns": np.full((100, 256), 4)}, {"paths": np.ones((100, 128))}]
)
def test_an_altered_model_is_refused(change, tmp_path):
    store_model(forest(ROWS).mod.model_copy(update=change), tmp_path / "m.oddmodel")
    with pytest.raises(oddflow.OddflowError, match="damaged"):
        load_model(tmp_path / "m.oddmodel")
