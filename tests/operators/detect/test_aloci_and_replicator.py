import numpy as np
import pytest

from oddflow import operator


def test_aloci_is_the_ratio_of_box_counts_when_there_is_one_grid():
    rows = np.random.default_rng(0).normal(size=(300, 2)).round(1)  # with duplicates
    aloci = operator(
        "detect_outlier_aloci", level_difference=3, tree_depth=5, number_of_grids=1, seed=7
    )
    places = (rows - rows.min(0)) / np.ptp(rows, axis=0).max() / 2
    places += np.random.default_rng(7).random(2) / 2
    expected = np.zeros(300)
    for level in (3, 4, 5):
        small, large = (np.floor(places * 2**n) @ [1, 1j] for n in (level, level - 3))
        counts = (small[:, None] == small).sum(axis=1)
        for row in range(300):
            around = counts[large == large[row]]
            if len(around) >= 20 and around.std():
                expected[row] = max(expected[row], (around.mean() - counts[row]) / around.std())
    np.testing.assert_allclose(aloci(exa=rows).exa["score"], expected, atol=1e-9)


def test_aloci_finds_a_row_beside_an_even_cluster():
    rows = np.random.default_rng(0).uniform(size=(5000, 2))
    rows[9] = 1.6, 0.5
    assert operator("detect_outlier_aloci")(exa=rows).exa["score"].arg_max() == 9


def test_the_replicator_finds_the_row_off_a_curve_and_blames_its_column():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1000)
    rows = {"x": x, "twice": 2 * x, "cube": x**3, "square": x**2 + rng.normal(0, 0.01, 1000)}
    rows["square"][np.abs(x).argmin()] = 0.6  # ordinary on its own
    exa, mod = operator("detect_outlier_replicator", bottleneck=1)(exa=rows)
    top = operator("explain_outliers", top=1)(exa=exa, mod=mod).exa
    assert (top["row"].item() - 1, top["reason_1"].item()) == (np.abs(x).argmin(), "square")
    assert top["usual_1"].item() == pytest.approx(0, abs=0.2)
