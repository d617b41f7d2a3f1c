from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from oddflow import OddflowError, operator

ROWS = np.random.default_rng(0).normal(size=(30, 2))


@pytest.mark.parametrize(("measure", "theirs"), [("euclidean",) * 2, ("manhattan", "cityblock")])
def test_the_medoids_are_the_best_of_all_choices_of_rows(measure, theirs):
    apart = cdist(ROWS, ROWS, theirs)
    best = min(combinations(range(30), 3), key=lambda rows: apart[list(rows)].min(axis=0).sum())
    medoids = operator("k_medoids", k=3, measure=measure)(exa=ROWS).clu.centroids
    assert sorted(medoids.tolist()) == sorted(ROWS[list(best)].tolist())


def test_medoids_of_a_long_table_are_rows_at_the_middle_of_their_clusters():
    rows = np.random.default_rng(1).normal(size=(20_000, 2)) + np.arange(20_000)[:, None] % 2 * 20
    medoids = operator("k_medoids", k=2, max_runs=2)(exa=rows).clu.centroids
    np.testing.assert_allclose(medoids, [[0, 0], [20, 20]], atol=0.06)
    assert all(medoid in rows.tolist() for medoid in medoids.tolist())


@pytest.mark.parametrize("method", ["ward", "average", "complete", "single"])
def test_the_cut_of_the_tree_is_scipys(method):
    tree = linkage(ROWS, method)
    for settings, expected in (
        ({"k": 4}, fcluster(tree, 4, "maxclust")),
        ({"distance": 0.7}, fcluster(tree, 0.7, "distance")),
    ):
        found = operator("agglomerative_clustering", linkage=method, **settings)(exa=ROWS).exa
        assert adjusted_rand_score(found["cluster"], expected) == 1


def test_a_tree_of_too_many_rows_is_refused():
    with pytest.raises(OddflowError, match="past the limit of 10,000"):
        operator("agglomerative_clustering")(exa=np.ones((10_001, 1)))


@pytest.mark.parametrize("key", ["k_medoids", "agglomerative_clustering"])
def test_their_clusters_feed_the_detector_and_equal_rows_stay_together(key):
    rows = np.vstack([ROWS, ROWS + 20, [[9, -9]]])
    clusters = operator(key, k=2)(exa=rows)
    found = operator("detect_outlier_clustering")(exa=clusters.exa, mod=clusters.clu)
    assert found.exa["score"].arg_max() == 60
    assert operator(key)(exa=np.array([[1.0], [1], [2]])).clu.sizes.tolist() == [2, 1]
