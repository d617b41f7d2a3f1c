import polars as pl
import pytest

import oddflow

MACHINES = pl.DataFrame({"type": [7, 3, 7, None, 3, 3], "heat": [1.0, 20, 3, 9, 22, None]})


def grouped(frame=MACHINES):
    return oddflow.operator("clusters_from_column", column="Type")(exa=frame)


def test_the_column_takes_the_cluster_role_and_none_is_added():
    table, model = grouped()
    assert table.to_polars().equals(MACHINES)
    assert table.roles == {"type": "cluster"}
    listed = oddflow.operator("extract_cluster_prototypes")(clu=model).exa.to_polars()
    assert listed.rows() == [(2.0, 2, "7"), (21.0, 3, "3")]


def test_new_rows_are_scored_by_their_own_group_however_its_number_is_written(caplog):
    table, clusters = grouped()
    model = oddflow.operator("detect_outlier_clustering")(exa=table, mod=clusters).mod
    new = pl.DataFrame({"heat": [20.0, 20, 20, 20], "type": [7.0, 3.0, 5.0, None]})

    scored = oddflow.operator("apply_model")(exa=new, mod=model).exa
    assert scored["score"].to_list() == [18, 1, 1, None]
    assert 'training never saw ("5")' in caplog.text


@pytest.mark.parametrize("algorithm", ["cblof", "ldcof", "cmgos"])
def test_a_detector_can_learn_from_a_table_with_other_groups(algorithm):
    frame = pl.DataFrame({"type": [3, 3, 3, 5, 5, 5, 5], "heat": [1.0, 2, 3, 9, 9, 9, 9]})
    detect = oddflow.operator("detect_outlier_clustering", algorithm=algorithm)
    found = detect(exa=grouped(frame).exa, mod=grouped().clu)

    assert found.mod.large.tolist() == [False, True]
    assert found.exa["score"][:3].max() < found.exa["score"][3:].min()


def test_a_column_without_values_is_refused():
    with pytest.raises(oddflow.OddflowError, match="no values to group by"):
        grouped(MACHINES.with_columns(type=pl.lit(None, pl.String)))
