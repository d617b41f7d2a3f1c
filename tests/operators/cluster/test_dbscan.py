import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import oddflow


def dbscan(rows, **parameters):
    return oddflow.operator("dbscan", **parameters)(exa=rows)


def assert_agrees_with_scikit_learn(rows, epsilon, min_points):
    peer = DBSCAN(epsilon, min_samples=min_points).fit(rows)
    cores = peer.core_sample_indices_
    if not len(cores):
        with pytest.raises(oddflow.OddflowError, match="all are noise"):
            dbscan(rows, epsilon=epsilon, min_points=min_points)
        return
    names = np.array(dbscan(rows, epsilon=epsilon, min_points=min_points).exa["cluster"].to_list())
    assert ((names == "noise") == (peer.labels_ == -1)).all()
    assert adjusted_rand_score(names[cores], peer.labels_[cores]) == 1
    appearing = list(dict.fromkeys(names[names != "noise"]))
    assert appearing == [f"cluster_{number}" for number in range(len(appearing))]


@given(
    arrays(float, st.tuples(st.integers(1, 60), st.just(2)), elements=st.integers(0, 9)),
    st.sampled_from([0.5, 1, 2**0.5, 2]),
    st.integers(1, 6),
)
def test_repeated_rows_and_rows_exactly_epsilon_apart_agree_with_scikit_learn(rows, epsilon, least):
    assert_agrees_with_scikit_learn(rows, epsilon, least)


def test_clusters_that_span_many_pieces_of_work_agree_with_scikit_learn():
    rows, _ = make_moons(12_000, noise=0.04, random_state=0)
    assert_agrees_with_scikit_learn(rows, 0.15, 20)


def test_by_default_it_finds_curved_groups_and_assigns_new_rows():
    rows, truth = make_moons(1000, noise=0.04, random_state=0)
    table, model = dbscan(rows)
    assert adjusted_rand_score(truth, table["cluster"]) > 0.9

    new = oddflow.operator("apply_model")(exa=np.array([rows[0], [9, 9], [1e300, 0]]), mod=model)
    assert new.exa["cluster"].to_list() == [table["cluster"][0], "noise", "noise"]


@pytest.mark.parametrize("algorithm", ["cblof", "ldcof", "cmgos"])
def test_noise_is_never_large_however_much_of_it_there_is(algorithm):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.1, (40, 2)), rng.uniform(50, 900, (200, 2))])
    table, model = dbscan(rows, epsilon=1)
    found = oddflow.operator("detect_outlier_clustering", algorithm=algorithm)(exa=table, mod=model)

    assert found.mod.large.tolist() == [True, False]
    assert found.exa["score"][:40].max() < found.exa["score"][40:].min()


def test_an_epsilon_that_joins_too_many_pairs_is_refused():
    with pytest.raises(oddflow.OddflowError, match="Lower `epsilon`"):
        dbscan(np.random.default_rng(0).random((40_000, 1)), epsilon=2)


def test_without_noise_there_is_no_prototype_of_it():
    model = dbscan(np.repeat([[0.0], [4.0]], 5, axis=0)).clu
    listed = oddflow.operator("extract_cluster_prototypes")(clu=model).exa.to_polars()
    assert listed.rows() == [(0, 5, "cluster_0"), (4, 5, "cluster_1")]
