import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import adjusted_rand_score

import oddflow


def x_means(rows, **parameters):
    return oddflow.operator("x_means", **parameters)(exa=rows)


@pytest.mark.parametrize(("groups", "columns"), [(1, 2), (4, 2), (9, 2), (7, 12)])
def test_it_counts_groups_even_when_they_lie_on_an_even_grid(groups, columns):
    centres = np.zeros((groups, columns))
    centres[:, 0], centres[:, 1] = np.divmod(np.arange(groups), round(groups**0.5))
    rows, truth = make_blobs(80 * groups, centers=12 * centres, random_state=0)
    assert adjusted_rand_score(truth, x_means(rows, k_min=1).exa["cluster"]) == 1


def test_on_real_data_it_keeps_to_its_range_and_says_when_that_binds(caplog):
    scaled = oddflow.operator("normalize")(exa=load_breast_cancer().data).exa
    assert len(x_means(scaled, k_max=4).clu.names) == 4
    assert "4 clusters, the most that `k_max` allows" in caplog.text


@pytest.mark.parametrize(("values", "clusters"), [([1], 1), ([1] * 40, 1), ([1, 2, 5] * 20, 3)])
def test_repeated_rows_get_one_cluster_each(values, clusters):
    assert len(x_means(np.array(values, float)[:, None]).clu.names) == clusters


def test_an_empty_range_is_refused():
    with pytest.raises(oddflow.OddflowError, match="k_max"):
        x_means(np.eye(9), k_min=5, k_max=3)
