"""LOCI against its formula, written out radius by radius. Synthetic data."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import oddflow


def loci(rows, **parameters):
    found = oddflow.operator("detect_outlier_loci", **parameters)(exa=rows)
    return found.exa.to_polars()["score"].to_numpy()


TIED = 1 + 1e-10


def by_formula(distances, alpha, n_min):
    def best(p):
        for d in np.unique(distances[p]):
            for outer, inner in (d, d * alpha), (d / alpha, d):
                counts = (distances <= inner * TIED).sum(axis=1)
                ball = counts[distances[p] <= outer * TIED]
                if len(ball) >= n_min and ball.std() > 0:
                    yield (ball.mean() - counts[p]) / ball.std()

    return [max([0, *best(p)]) for p in range(len(distances))]


@pytest.mark.parametrize("alpha", [0.3, 0.5, 1])
@pytest.mark.parametrize(("measure", "metric"), [("euclidean",) * 2, ("manhattan", "cityblock")])
def test_scores_follow_the_formula_with_ties_and_duplicates(alpha, measure, metric):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.integers(4, size=(35, 2)), 3 * rng.normal(size=(15, 2))])
    expected = by_formula(cdist(rows, rows, metric), alpha, 8)
    np.testing.assert_allclose(
        loci(rows, alpha=alpha, n_min=8, measure=measure), expected, atol=1e-11
    )


@pytest.mark.parametrize("unit", [1, 2.0**-1000, 2.0**1000])
def test_a_table_of_several_tasks_scores_alike_in_any_order_and_unit(unit):
    rows = np.vstack([np.random.default_rng(0).normal(size=(250, 2)), [[12, 12]]])
    scores = loci(rows)
    assert scores.argmax() == 250
    assert scores[250] > 3
    np.testing.assert_allclose(loci(rows[::-1] * unit)[::-1], scores)


def test_a_row_with_a_gap_keeps_its_place():
    rows = np.random.default_rng(0).normal(size=(40, 2))
    scores = loci(np.vstack([[[np.nan, 0]], rows]))
    np.testing.assert_array_equal(scores, [np.nan, *loci(rows)])


def test_too_many_rows_are_refused_with_an_alternative():
    with pytest.raises(oddflow.OddflowError, match=r"2,500 distinct rows.*LOF"):
        loci(np.random.default_rng(0).normal(size=(2501, 2)))


def test_too_few_rows_are_pointed_out(caplog):
    assert not loci(np.array([[0.0], [1], [9]])).any()
    assert "Lower `n_min`" in caplog.text


def test_equal_rows_score_one():
    assert list(loci(np.ones((3, 2)))) == [1, 1, 1]
