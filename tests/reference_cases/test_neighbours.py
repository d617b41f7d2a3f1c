"""The neighbour detectors against RapidMiner's scores, corrected where those are wrong."""

import numpy as np
import polars as pl
import pytest
import yaml

import oddflow
from tests.reference import reference_paths

CASES = [
    case
    for pattern in ("knn*", "lof*", "cof*", "loop*", "inflo*", "loci*")
    for case in reference_paths(f"cases/detectors/{pattern}")
]


@pytest.mark.parametrize("folder", CASES)
def test_scores_match_the_reference(folder):
    case = yaml.safe_load((folder / "case.yaml").read_text())
    detect = oddflow.operator(case["operator"], **case["parameters"])
    scores = detect(exa=pl.read_csv(folder / "input.csv")).exa.to_polars()["score"]
    expected = pl.read_csv(folder / "expected.csv")["score"]
    np.testing.assert_allclose(scores, expected, **case["tolerance"])
