from itertools import combinations

import numpy as np
import pytest
from sklearn.covariance import MinCovDet

from oddflow.operators.maths.statistics.mcd import Search, least_determinant_rows


def tightest(rows, h, **search):
    return least_determinant_rows(rows.T, h, Search(**search), np.random.default_rng(0))


def log_determinant(rows):
    return np.linalg.slogdet(np.cov(rows.T)).logabsdet


@pytest.mark.parametrize("seed", range(3))
def test_few_subsets_are_all_tried(seed):
    rows = np.random.default_rng(seed).standard_t(2, (11, 2))
    best = min(combinations(range(11), 7), key=lambda subset: log_determinant(rows[list(subset)]))
    assert np.flatnonzero(tightest(rows, 7)).tolist() == list(best)


@pytest.mark.parametrize(("m", "search"), [(400, {}), (2000, {}), (2000, {"groups": 900})])
def test_the_search_ends_at_a_fixed_point_as_tight_as_scikit_learns(m, search):
    rows, h = np.random.default_rng(m).standard_t(4, (m, 4)), m * 3 // 4
    chosen = tightest(rows, h, starts=100, **search)

    gaps = rows - rows[chosen].mean(axis=0)
    distances = np.sum(gaps @ np.linalg.inv(np.cov(rows[chosen].T)) * gaps, axis=1)
    assert chosen.sum() == h
    assert distances[chosen].max() <= distances[~chosen].min()
    peer = MinCovDet(support_fraction=0.75, random_state=0).fit(rows).raw_support_
    assert log_determinant(rows[chosen]) < log_determinant(rows[peer]) + 0.002


@pytest.mark.parametrize("m", [200, 2000])
def test_an_exact_fit_among_tied_rows_is_found(m):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(3, size=(m, 2)), np.arange(m) % 10 == 0]).astype(float)
    chosen = tightest(rows, m * 3 // 4)
    assert chosen.sum() == m * 3 // 4
    assert not rows[chosen, 2].any()
