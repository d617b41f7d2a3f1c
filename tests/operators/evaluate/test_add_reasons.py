"""Add Reasons, on synthetic readings."""

import polars as pl
import pytest

from oddflow import OddflowError, Table, operator


@pytest.fixture
def flagged(readings):
    table = Table(readings, {"serial": "id", "failed": "label", "site": "ignore"})
    scored = operator("detect_outlier_knn")(exa=operator("normalize")(exa=table).exa)
    return operator("generate_outlier_flag", method="top_n", top_n=3)(
        exa=scored.exa, mod=scored.mod
    )


def test_flagged_rows_get_the_reasons_that_explain_outliers_gives_and_others_none(
    flagged, readings
):
    result = operator("add_reasons")(exa=flagged.exa).exa.to_polars()
    assert result.columns[:9] == [*readings.columns, "score", "outlier", "why", "reason_1"]
    assert result.select(readings.columns).equals(readings)
    assert result["why"].is_not_null().equals(result["outlier"], check_names=False)
    top = operator("explain_outliers", top=3)(exa=flagged.exa, mod=flagged.mod).exa.frame
    assert result.filter("outlier").equals(top.sort("row").select(result.columns))
    assert (result[10, "reason_1"], result[10, "value_1"]) == ("flow", 9.5)


def test_a_batch_without_outliers_has_the_same_columns(flagged):
    some, none = (operator("add_reasons")(exa=flagged.exa.take(slice(n))).exa for n in (20, 0))
    assert some.frame.schema == none.frame.schema


def test_a_new_row_without_a_score_names_its_gap(flagged):
    new = pl.DataFrame({"heat": [600.0, None], "flow": 2.0})
    scored = operator("apply_model")(exa=new, mod=flagged.mod).exa
    assert operator("add_reasons")(exa=scored).exa["reason_1"].to_list() == [None, "heat"]


def test_scores_of_no_model_are_refused():
    with pytest.raises(OddflowError, match="no reasons"):
        operator("add_reasons")(exa=Table(pl.DataFrame({"s": [1.0]}), {"s": "score"}))
