import numpy as np
import polars as pl
import pytest
import yaml

import oddflow
from tests.reference import reference_paths

FAMILIES = ["hbos", "rpca", "univariate", "time_series"]
CASES = [case for family in FAMILIES for case in reference_paths(f"cases/detectors/{family}_*")]


@pytest.mark.parametrize("folder", CASES)
def test_scores_match_the_recorded_or_corrected_ones(folder):
    case = yaml.safe_load((folder / "case.yaml").read_text())
    detector = oddflow.operator(case["operator"], **case["parameters"])
    scores = detector(exa=pl.read_csv(folder / "input.csv")).exa["score"].to_numpy()
    expected = np.genfromtxt(folder / "expected.csv", delimiter=",", names=True)["score"]
    np.testing.assert_allclose(scores, expected, **case["tolerance"])
