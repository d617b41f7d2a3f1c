import numpy as np
import pytest
from scipy.spatial.distance import pdist

import oddflow
from oddflow.operators.prepare.distance_table import DistanceTable

METRICS = {"euclidean": "euclidean", "squared_euclidean": "sqeuclidean"}
METRICS |= {"manhattan": "cityblock", "chebyshev": "chebyshev"}


@pytest.mark.parametrize("measure", METRICS)
def test_the_distances_match_scipy(measure):
    values = np.random.default_rng(0).normal(size=(30, 3))
    result = DistanceTable(measure=measure)(exa=values).exa
    assert result["distance"].to_numpy() == pytest.approx(pdist(values, METRICS[measure]))
    assert result.frame.row(-1)[:2] == (29, 30)


def test_pairs_go_by_their_ids_and_a_gap_leaves_them_empty():
    table = oddflow.Table({"name": list("abc"), "x": [1, None, 4]}, {"name": "id"})
    expected = [("a", "b", None), ("a", "c", 3), ("b", "c", None)]
    assert DistanceTable()(exa=table).exa.frame.rows() == expected


def test_too_many_rows_are_refused():
    with pytest.raises(oddflow.OddflowError, match="at most 5,000"):
        DistanceTable()(exa=np.zeros((5001, 1)))
