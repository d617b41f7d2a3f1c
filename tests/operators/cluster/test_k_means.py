import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import oddflow
from oddflow.engine import parallel


def k_means(rows, **parameters):
    return oddflow.operator("k_means", **parameters)(exa=rows)


def numbers(table):
    return table["cluster"].cast(pl.String).str.strip_prefix("cluster_").cast(int).to_numpy()


def with_remote_group(rows, columns=5):
    data, _ = make_blobs(rows, columns, centers=7, cluster_std=2.5, random_state=rows)
    data[rows // 2 : rows // 2 + 6] += 300
    return data


@given(
    arrays(float, st.tuples(st.integers(1, 70), st.integers(1, 3)), elements=st.integers(-3, 3)),
    st.integers(1, 9),
    st.booleans(),
)
def test_rows_with_many_ties_end_at_a_fixed_point_numbered_by_appearance(rows, k, spread):
    table, model = k_means(rows, k=k, max_runs=2, determine_good_start_values=spread)
    labels = numbers(table)

    assert list(dict.fromkeys(labels)) == list(range(min(k, len(np.unique(rows, axis=0)))))
    distances = cdist(rows, model.centroids, "sqeuclidean")
    assert_allclose(distances[np.arange(len(rows)), labels], distances.min(axis=1), atol=1e-12)
    assert_allclose(model.sum_of_squares, distances.min(axis=1).sum(), atol=1e-9)
    assert_array_equal(model.sizes, np.bincount(labels))
    means = [rows[labels == j].mean(axis=0) for j in range(len(model.names))]
    assert_allclose(model.centroids, means, atol=1e-12)
    assert_array_equal(numbers(oddflow.operator("apply_model")(exa=rows, mod=model).exa), labels)


@pytest.mark.parametrize("rows", [900, 3000, 20_000, 50_000])
def test_the_sum_of_squares_is_as_low_as_scikit_learns(rows):
    data = with_remote_group(rows)
    table, model = k_means(data, k=8)

    assert model.sum_of_squares < 1.005 * KMeans(8, n_init=5, random_state=0).fit(data).inertia_
    assert_array_equal(numbers(table), cdist(data, model.centroids).argmin(axis=1))
    assert 6 in model.sizes


@pytest.mark.parametrize(("rows", "columns"), [(700, 2), (9000, 4), (45_000, 2), (60_000, 20)])
@pytest.mark.parametrize("steps", [1, 3, 100])
def test_overlapping_clusters_end_with_every_row_at_its_nearest_centroid(rows, columns, steps):
    # Most rows are skipped in the later steps, and here many of them lie near a border.
    data = np.random.default_rng(rows).standard_t(3, (rows, columns))
    starts = {"max_runs": 1, "determine_good_start_values": False}
    table, model = k_means(data, k=11, max_optimization_steps=steps, **starts)

    distances = cdist(data, model.centroids, "sqeuclidean")
    assert_array_equal(numbers(table), distances.argmin(axis=1))
    assert_array_equal(model.sizes, np.bincount(distances.argmin(axis=1)))
    assert_allclose(model.sum_of_squares, distances.min(axis=1).sum(), rtol=1e-10)


def test_the_thread_count_changes_no_bit():
    data = with_remote_group(140_000, columns=20)
    with parallel.at_most(1):
        alone = k_means(data)
    shared = k_means(data)
    assert alone.clu == shared.clu
    assert alone.exa["cluster"].equals(shared.exa["cluster"])


def test_a_large_offset_changes_no_cluster():
    data = with_remote_group(6000)
    assert_array_equal(numbers(k_means(data).exa), numbers(k_means(data + 1e9).exa))


def test_rare_distinct_rows_get_their_own_clusters_in_a_large_table(caplog):
    data = np.repeat([0.1, 0.7, 0.1000001, 0.3], [30_000, 30_000, 1, 2])[:, None]
    model = k_means(data, k=8).clu

    assert model.centroids[:, 0].tolist() == [0.1, 0.7, 0.1000001, 0.3]
    assert model.sum_of_squares == 0
    assert "only 4 distinct rows" in caplog.text


def test_more_runs_and_more_steps_lower_the_sum_of_squares():
    data = np.random.default_rng(0).random((800, 2))

    def reached(**parameters):
        return k_means(data, k=20, **parameters).clu.sum_of_squares

    assert (
        reached(max_runs=1, max_optimization_steps=1) > reached(max_runs=1) > reached(max_runs=30)
    )


@pytest.mark.parametrize(("size", "seed", "tolerance"), [(800, None, 0.01), (3000, 3, 0.002)])
def test_a_very_remote_row_does_not_hide_which_run_is_best(size, seed, tolerance):
    data = np.random.default_rng(0).random((size, 2))
    far, very_far = (np.vstack([data, [[at, at]]]) for at in (1e3, 1e12))
    starts = {"k": 20, "max_runs": 30, "determine_good_start_values": False, "seed": seed}
    found, expected = (k_means(rows, **starts).clu.sum_of_squares for rows in (very_far, far))
    assert found == pytest.approx(expected, rel=tolerance)


def test_the_seed_chooses_the_starts():
    data = np.random.default_rng(0).random((300, 2))
    first, again, other = (k_means(data, k=9, max_runs=1, seed=seed).clu for seed in (1, 1, 2))
    assert first == again != other


def test_the_cluster_column_can_be_left_out():
    assert len(k_means(np.eye(6), add_cluster_attribute=False).exa.columns) == 6


def test_a_row_with_a_gap_keeps_its_place_and_gets_no_cluster():
    table, _ = k_means(pl.DataFrame({"x": [0.0, None, 9.0, np.inf, 0.5]}), k=2)
    assert table["cluster"].to_list() == ["cluster_0", None, "cluster_1", None, "cluster_0"]


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_values_that_cannot_be_squared_are_refused_by_name(scale):
    with pytest.raises(oddflow.OddflowError, match=r'column "x" .* Normalize'):
        k_means(pl.DataFrame({"x": np.arange(9) * scale}))


def test_prototypes_are_in_original_units():
    frame = pl.DataFrame({"size": [10.0, 12.0, 500.0, 504.0, 502.0], "y": [1.0, 1.2, 7, 7, 7]})
    clusters = k_means(oddflow.operator("normalize")(exa=frame).exa, k=2).clu
    listed = oddflow.operator("extract_cluster_prototypes")(clu=clusters).exa.to_polars()

    assert_allclose(listed["size", "y", "size_2"], [[11, 1.1, 2], [502, 7, 3]])
    assert listed["cluster"].to_list() == ["cluster_0", "cluster_1"]


@pytest.mark.parametrize(("rows", "columns"), [(2000, 10), (12_000, 3), (5000, 60)])
def test_over_several_seeds_it_is_as_tight_as_scikit_learn(rows, columns):
    rng = np.random.default_rng(columns)
    data = rng.normal(0, 3, (8, columns))[rng.integers(8, size=rows)]
    data += rng.normal(size=data.shape)
    data[::100] = rng.uniform(-12, 12, data[::100].shape)
    ours = [k_means(data, k=8, seed=s).clu.sum_of_squares for s in range(5)]
    theirs = [KMeans(8, n_init=10, random_state=s).fit(data).inertia_ for s in range(2)]
    assert np.mean(ours) <= 1.005 * np.mean(theirs)


@pytest.mark.parametrize(("rows", "offset"), [(30, 0), (1001, 0), (9000, 0), (700, 1e15)])
def test_wild_rows_and_offsets_cost_the_sum_of_squares_no_digits(rows, offset):
    starts = {"max_runs": 1, "determine_good_start_values": False}
    for seed in range(6):
        rng = np.random.default_rng(seed)
        data = rng.normal(size=(rows, 3)) + offset
        if not offset:
            data[:4] *= 10.0 ** rng.integers(3, 30, (4, 1))
        model = k_means(data, k=8, max_optimization_steps=1000, seed=seed, **starts).clu
        distances = cdist(data, model.centroids, "sqeuclidean")
        assert_allclose(model.sum_of_squares, distances.min(axis=1).sum(), rtol=1e-8)
        means = [data[distances.argmin(axis=1) == j].mean(axis=0) for j in range(8)]
        assert_allclose(model.centroids, means, rtol=1e-12, atol=1e-9)


def test_one_wild_value_does_not_hide_a_small_remote_cluster():
    data, _ = make_blobs(50_000, 5, centers=6, cluster_std=2.5, random_state=1)
    data[100:103] += 3000
    data[7, 0] = 1e9
    for seed in range(4):
        assert sorted(k_means(data, k=8, seed=seed).clu.sizes)[:2] == [1, 3]


def test_rows_that_the_sample_favours_count_no_more_than_others():
    # Setting the twenty far rows apart would gain a third as much as parting the two crowds.
    data = np.repeat([[-1.0, 0], [1, 0], [0, 40]], [50_000, 50_000, 20], axis=0)
    data += np.random.default_rng(0).normal(0, 0.05, data.shape)
    assert k_means(data, k=2).clu.sizes.min() >= 50_000


def test_two_models_give_the_same_table_their_own_clusters():
    data = np.random.default_rng(0).random((200, 2))
    table, _ = k_means(data, k=2, add_cluster_attribute=False)
    for model in k_means(data[:50], k=3).clu, k_means(data[50:], k=3).clu:
        found = oddflow.operator("apply_model")(exa=table, mod=model).exa
        assert_array_equal(numbers(found), cdist(data, model.centroids).argmin(axis=1))


@pytest.mark.parametrize("rows", [1, 31, 32, 33, 700])
def test_hundreds_of_clusters_and_rows_around_a_tile_are_assigned_alike(rows):
    data = np.random.default_rng(rows).normal(size=(rows, 2))
    table, model = k_means(data, k=257, max_runs=1)
    assert len(model.names) == min(rows, 257)
    assert_array_equal(numbers(table), cdist(data, model.centroids).argmin(axis=1))
