"""The conformance cases of k-Means, Detect Outlier (Clustering) and the Gaussian Detector."""

import math

import polars as pl
import pytest
import yaml
from numpy.testing import assert_allclose

import oddflow
from tests.reference import reference_paths

# These give a column that is constant in one cluster 1e-9 of the table's variance. Ours is the
# table's variance over the cluster's size, so rows that leave the constant score less.
OLD_FLOOR = {"cmgos_constant_after_removal", "cmgos_constant_column", "cmgos_identical_rows"}


def train(folder, case):
    frame = pl.read_csv(folder / "train.csv", infer_schema_length=None)
    inputs = {"exa": frame}
    if case["operator"] == "detect_outlier_clustering":
        grouped = oddflow.operator("clusters_from_column", column="cluster")(exa=frame)
        inputs = {"exa": grouped.exa, "mod": grouped.clu}
    if (folder / "validation.csv").exists():
        validation = pl.read_csv(folder / "validation.csv", infer_schema_length=None)
        inputs["val"] = oddflow.Table(validation, roles={"label": "label"})
    return oddflow.operator(case["operator"], **case["parameters"])(**inputs)


@pytest.mark.parametrize("folder", reference_paths("cases/core/*"))
def test_case_gives_its_expected_results(folder):
    case = yaml.safe_load((folder / "case.yaml").read_text())
    expected, tolerance = case.get("expected", {}), case["tolerance"]
    if "error" in expected:
        with pytest.raises(oddflow.OddflowError, match="fewer clusters or fewer attributes"):
            train(folder, case)
        return

    scored, model, *_ = train(folder, case)
    tables = {"train": scored}
    if (folder / "apply.csv").exists():
        new_rows = pl.read_csv(folder / "apply.csv", infer_schema_length=None)
        tables["apply"] = oddflow.operator("apply_model")(exa=new_rows, mod=model).exa

    for part, table in tables.items():
        for wanted in pl.read_csv(folder / f"expected_{part}.csv", infer_schema_length=None):
            got = table.to_polars()[wanted.name]
            if wanted.name == "score" and folder.name in OLD_FLOOR:
                leaves = wanted > 1000
                assert_allclose(got.filter(~leaves), wanted.filter(~leaves), **tolerance)
                assert (got < wanted).filter(leaves).all()
            elif wanted.name == "score":
                assert_allclose(got, wanted, **tolerance)
            else:
                assert got.to_list() == wanted.to_list()
    for name, wanted in expected.items():
        part = name.removeprefix("outliers_in_")
        got = tables[part]["outlier"].sum() if part in tables else getattr(model, name)
        assert_allclose(got, wanted, **tolerance)
    if "published" in case:
        assert float(f"{math.exp(model.log_epsilon):.2e}") == case["published"]["epsilon"]
