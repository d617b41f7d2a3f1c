"""Flags and ROC curves against RapidMiner's."""

import numpy as np
import polars as pl
import pytest
import yaml

import oddflow
from tests.reference import reference_paths


def run_case(folder):
    case = yaml.safe_load((folder / "case.yaml").read_text())
    operator = oddflow.operator(case["operator"], **case["parameters"])
    return (
        case,
        operator(exa=pl.read_csv(folder / "input.csv")),
        pl.read_csv(folder / "expected.csv"),
    )


@pytest.mark.parametrize("folder", reference_paths("cases/detectors/flag_*"))
def test_flags_match_the_reference(folder):
    _, result, expected = run_case(folder)
    assert result.exa["outlier"].to_list() == expected["outlier"].to_list()


@pytest.mark.parametrize("folder", reference_paths("cases/detectors/roc_*"))
def test_curves_and_auc_match_the_reference(folder):
    case, result, expected = run_case(folder)
    curves = result.roc.to_polars().select(expected.columns)
    np.testing.assert_allclose(curves, expected, **case["tolerance"])
    np.testing.assert_allclose(result.per.auc, case["expected_auc"], **case["tolerance"])
