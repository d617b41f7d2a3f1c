"""k-NN, LOF, COF, LoOP and INFLO against their formulas, written out row by row. Synthetic data."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.storage.model_file import load_model, store_model

METHODS = ["knn", "lof", "cof", "loop", "inflo"]
METRICS = {
    "euclidean": "euclidean",
    "squared_euclidean": "sqeuclidean",
    "manhattan": "cityblock",
    "chebyshev": "chebyshev",
}
TIED = 1 + 1e-10
every_method = pytest.mark.parametrize("method", METHODS)


def detect(method, rows, k=5, **parameters):
    sizes = {"k_min": max(k - 2, 1), "k_max": k} if method == "lof" else {"k": k}
    return oddflow.operator(f"detect_outlier_{method}", **sizes | parameters)(exa=rows)


def scores(found):
    return found.exa.to_polars()["score"].to_numpy()


def applied(model, rows):
    return model.score(oddflow.Table(rows), Context())


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def lattice(rows, columns, values, seed=0):
    return np.random.default_rng(seed).integers(values, size=(rows, columns)).astype(float)


def by_formula(method, train, new, k, measure):
    """Scores of the training rows, then of rows that are not among them."""
    n = len(train)
    distances = cdist(np.vstack([train, new]), train, METRICS[measure])
    distances[range(n), range(n)] = np.inf
    if method == "knn":
        return np.sort(distances)[:, : min(k, n - 1)].mean(axis=1)
    distinct = np.unique(train, axis=0)
    to_distinct = cdist(np.vstack([train, new]), distinct, METRICS[measure])
    ranked = np.sort(np.where(to_distinct == 0, np.inf, to_distinct))

    def neighbourhoods(k):
        radii = ranked[:, min(k, len(distinct) - 1) - 1]
        return radii, distances <= radii[:, None] * TIED

    def mean(values, members):
        return np.where(members, values, 0).sum(axis=1) / members.sum(axis=1)

    def lof(k):
        radii, members = neighbourhoods(k)
        density = 1 / mean(np.maximum(distances, radii[:n]), members)
        return mean(density[:n], members) / density

    def chain(p):
        left, links, steps = list(np.flatnonzero(members[p])), distances[p].copy(), []
        while left:
            joined = min(o for o in left if links[o] <= links[left].min() * TIED)
            copies = [o for o in left if (train[o] == train[joined]).all()]
            steps += [links[joined]] * len(copies)
            left = [o for o in left if o not in copies]
            links = np.minimum(links, distances[joined])
        m = len(steps)
        return sum(e * 2 * (m - i) / (m * (m + 1)) for i, e in enumerate(steps))

    radii, members = neighbourhoods(k)
    if method == "lof":
        return np.max([lof(size) for size in range(max(k - 2, 1), k + 1)], axis=0)
    if method == "cof":
        chains = np.array([chain(p) for p in range(len(distances))])
        return chains / mean(chains[:n], members)
    if method == "inflo":
        return radii * mean(1 / radii[:n], members | (distances <= radii[:n] * TIED))
    sigma = np.sqrt(mean(distances**2, members))
    factors = sigma / mean(sigma[:n], members) - 1
    spread = 3 * max(np.sqrt(np.mean(factors[:n] ** 2)), math.sqrt(1e-9))
    return np.array([max(0, math.erf(f / spread / math.sqrt(2))) for f in factors])


def assert_follows_formula(method, train, new, k=5, measure="euclidean"):
    found = detect(method, train, k, measure=measure)
    ours = np.concatenate([scores(found), applied(found.mod, new)])
    expected = by_formula(method, train, new, k, measure)
    np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-10)


TABLES = {
    "smooth": normal(300, 3),
    "ties and duplicates": lattice(300, 3, 6),
    "decimal ties": lattice(300, 3, 9) / 10,
    "one column": normal(150, 1),
    "more columns than rows": normal(20, 70),
    "tight clusters far apart": normal(300, 2) + 1e9 * lattice(300, 1, 3),
    "a fill value": np.where(lattice(300, 1, 3) * np.array([1, 0]), 1e30, normal(300, 2)),
    "nearly tied": lattice(300, 3, 4) + 1e-7 * normal(300, 3),
    "many scales": normal(300, 2) * 10.0 ** (lattice(300, 1, 4) * 3),
}


@every_method
@pytest.mark.parametrize("table", TABLES)
def test_training_and_new_rows_follow_the_formula(method, table):
    train = TABLES[table]
    new = train[:20] + 0.5 + lattice(20, train.shape[1], 2) * 3
    distances = np.sort(cdist(new, train))
    assert_follows_formula(method, train, new[distances[:, 0] > 1e-5 * distances[:, 5]])


@every_method
def test_a_row_that_leaves_a_training_row_fades_from_its_score_to_that_of_a_new_row(method):
    train = TABLES["smooth"]
    found = detect(method, train)
    odd = scores(found).argmax()
    path = train[odd] + np.geomspace(1e-12, 1e-4, 400)[:, None]
    along = applied(found.mod, path)
    assert along[0] == scores(found)[odd]
    assert along[-1] == pytest.approx(by_formula(method, train, path[-1:], 5, "euclidean")[-1])
    assert np.abs(np.diff(along)).max() < 0.1 * np.ptp(along)


@every_method
@pytest.mark.parametrize("measure", ["squared_euclidean", "manhattan", "chebyshev"])
def test_every_measure_follows_the_formula(method, measure):
    train = np.vstack([lattice(100, 3, 5), 3 * normal(100, 3)])
    assert_follows_formula(method, train, lattice(30, 3, 9) + 0.5, measure=measure)


@settings(max_examples=60)
@given(
    train=arrays(
        float, st.tuples(st.integers(2, 80), st.integers(1, 3)), elements=st.integers(0, 6)
    ),
    k=st.integers(1, 90),
    method=st.sampled_from(METHODS),
    measure=st.sampled_from(list(METRICS)),
)
def test_any_small_lattice_follows_the_formula(train, k, method, measure):
    train[0] = -1
    assert_follows_formula(method, train, train[:5] + 0.5, k, measure)


@pytest.mark.parametrize("columns", [2, 12, 60])
def test_larger_tables_match_scikit_learn(columns):
    train, new = normal(2500, columns) + 6 * lattice(2500, 1, 3), 4 * normal(200, columns, seed=1)
    theirs = LocalOutlierFactor(n_neighbors=20, novelty=True).fit(train)
    found = detect("lof", train, k_min=20, k_max=20)
    np.testing.assert_allclose(scores(found), -theirs.negative_outlier_factor_, rtol=1e-8)
    np.testing.assert_allclose(applied(found.mod, new), -theirs.score_samples(new), rtol=1e-8)
    kth = NearestNeighbors(n_neighbors=50).fit(train).kneighbors()[0][:, -1]
    ours = scores(detect("knn", train, 50, kth_distance_only=True))
    np.testing.assert_allclose(ours, kth, rtol=1e-8)


def test_ties_too_many_to_keep_are_searched_again(monkeypatch):
    monkeypatch.setattr("oddflow.operators.maths.neighbours.search._KEPT_PAIRS", 0)
    train = lattice(600, 12, 2)
    assert_follows_formula("lof", train, train[:20] * 3 - 1, measure="chebyshev")


def test_cof_refuses_more_ties_than_it_can_link():
    with pytest.raises(oddflow.OddflowError, match=r"too many for COF.*LOF"):
        detect("cof", lattice(2200, 30, 2), measure="chebyshev")


def test_a_training_row_is_never_its_own_neighbour():
    rows = np.array([[0.0, 0], [0, 1], [1, 1], [3, 0]])
    found = detect("lof", rows, k_min=2, k_max=2, measure="manhattan")
    np.testing.assert_allclose(scores(found), [0.875, 4 / 3, 0.875, 2])
    np.testing.assert_array_equal(
        applied(found.mod, np.where(rows, rows, -0.0)[::-1]), scores(found)[::-1]
    )


def test_knn_counts_duplicates_as_rows_so_a_tied_minority_is_flagged():
    rows = np.array([1.0] * 37 + [-1.0] * 13)[:, None]
    found = detect("knn", rows, 13)
    np.testing.assert_allclose(scores(found), [0] * 37 + [2 / 13] * 13)
    flagged = oddflow.operator("generate_outlier_flag", contamination_threshold=0.2)(exa=found.exa)
    assert flagged.exa.to_polars()["outlier"].to_list() == [False] * 37 + [True] * 13


@every_method
def test_a_score_depends_on_neither_batch_nor_threads(method):
    train, new = lattice(2500, 4, 9) / 10, lattice(1500, 4, 20, seed=1) / 20
    found = detect(method, train)
    together = applied(found.mod, new)
    with parallel.at_most(1):
        np.testing.assert_array_equal(scores(detect(method, train)), scores(found))
        np.testing.assert_array_equal(applied(found.mod, new[::-3]), together[::-3])
    assert [applied(found.mod, row[None])[0] for row in new[:15]] == list(together[:15])


@every_method
def test_a_large_offset_changes_nothing(method):
    rows = np.round(normal(400, 3) * 1024) / 1024
    shifted = rows + np.array([1e9, 0, 0])
    np.testing.assert_allclose(scores(detect(method, shifted)), scores(detect(method, rows)))


@every_method
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_extreme_units_give_the_same_result(method, unit):
    rows = normal(200, 3)
    expected = scores(detect(method, rows)) * (unit if method == "knn" else 1)
    ours = scores(detect(method, rows * unit))
    np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-12 * (method == "loop"))
    with pytest.raises(oddflow.OddflowError, match=r"too (small|large)"):
        detect(method, rows * unit, measure="squared_euclidean")


@every_method
def test_one_huge_value_is_the_oddest_in_training_and_later(method):
    rows = np.vstack([normal(200, 3), [[1e300, 0, 0]]])
    trained, later = scores(detect(method, rows)), applied(detect(method, rows[:-1]).mod, rows)
    for found in trained, later:
        assert np.isfinite(found).all()
        assert found.argmax() == 200


@every_method
@pytest.mark.parametrize("rows", [1, 30])
def test_equal_rows_score_one_and_a_different_row_no_less(method, rows):
    found = detect(method, np.full((rows, 2), 0.1))
    assert list(scores(found)) == [1] * rows
    (other,) = applied(found.mod, np.array([[0.1, 0.2]]))
    assert other == 1 if method == "loop" else 100 < other < np.inf


def test_a_lowered_k_is_reported(caplog):
    detect("cof", normal(4, 2), k=10**9)
    assert "k is lowered to 3" in caplog.text


def test_impossible_sizes_of_k_are_refused():
    with pytest.raises(oddflow.OddflowError, match="limit of 2,000"):
        detect("knn", normal(3000, 2), k=2500)
    with pytest.raises(oddflow.OddflowError, match="above `k_max`"):
        detect("lof", normal(30, 2), k_min=9, k_max=3)


@every_method
def test_a_stored_model_scores_alike(method, tmp_path):
    model, new = detect(method, lattice(200, 3, 6)).mod, lattice(60, 3, 9, seed=1)
    store_model(model, tmp_path / "m.oddmodel")
    loaded = load_model(tmp_path / "m.oddmodel")
    np.testing.assert_array_equal(applied(loaded, new), applied(model, new))


@pytest.mark.parametrize(
    "change",
    [
        {"k": 500},
        {"k": 1},
        {"counts": np.zeros(100, int)},
        {"locations": np.full((100, 2), np.nan)},
        {"densities": np.ones((99, 3))},
    ],
)
def test_an_altered_model_is_refused(change, tmp_path):
    model = detect("lof", normal(100, 2)).mod
    store_model(model.model_copy(update=change), tmp_path / "m.oddmodel")
    with pytest.raises(oddflow.OddflowError, match="damaged"):
        load_model(tmp_path / "m.oddmodel")


@pytest.mark.parametrize("method", [*METHODS, "isolation_forest", "one_class_svm"])
def test_a_corrupted_column_is_the_first_reason(method):
    rows, planted = normal(1500, 16), np.arange(64)
    rows[planted, planted % 16] += np.where(planted % 32 < 16, 8, -8)
    frame = pl.DataFrame(rows)
    model = oddflow.operator(f"detect_outlier_{method}")(exa=frame).mod
    reasons = model.explain(oddflow.Table(frame.head(64)), Context())
    first = np.argmax([reasons[name].term for name in frame.columns], axis=0)
    assert np.mean(first == planted % 16) >= 0.95


def test_reasons_give_the_neighbours_mean_as_the_usual_value():
    frame = pl.DataFrame({"a": [0.0, 1, 2, 50], "b": [5.0, 5, 5, 5]})
    rows = pl.DataFrame({"a": [50.0, 0.25], "b": [5.0, 9]})
    reasons = detect("knn", frame, 2).mod.explain(oddflow.Table(rows), Context())
    assert reasons["a"].usual.to_list() == [1.5, 0.5]
    assert reasons["b"].term[0] == 0
    assert reasons["b"].term[1] > reasons["a"].term[1]
