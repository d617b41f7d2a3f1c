import pytest
from sklearn.metrics import roc_auc_score

import oddflow


def generated(**parameters):
    return oddflow.operator("generate_data", **parameters)().exa


@pytest.mark.parametrize("columns", [1, 2, 16])
def test_the_planted_outliers_are_labelled_and_can_be_found(columns):
    table = generated(rows=2000, columns=columns, outlier_share=0.01)
    assert (table.frame.shape, table.roles) == ((2000, columns + 1), {"label": "label"})
    assert table["label"].sum() == 20
    scores = oddflow.operator("detect_outlier_knn")(exa=table).exa["score"]
    assert roc_auc_score(table["label"], scores) > 0.99


def test_the_seed_decides_the_values():
    assert generated().frame.equals(generated().frame)
    assert not generated().frame.equals(generated(seed=1).frame)


def test_more_values_than_the_limit_are_refused():
    with pytest.raises(oddflow.OddflowError, match="limit"):
        generated(rows=10**10)
