import numpy as np
import pytest

import oddflow

DATA = np.random.default_rng(0).lognormal(size=(203, 3))


def univariate(data, **parameters):
    found = oddflow.operator("detect_outlier_univariate", **parameters)(exa=data)
    return found.exa["score"].to_numpy()


def quantile(share):
    return np.quantile(DATA, share, axis=0, method="weibull")


def histogram_scores(column):
    first, third = np.quantile(column, [0.25, 0.75], method="weibull")
    bins = round(np.ptp(column) / (2 * (third - first) / np.cbrt(len(column))))
    places = np.digitize(column, np.histogram_bin_edges(column, bins)[1:-1], right=True)
    return len(column) / (np.bincount(places)[places] + 1)


ABOVE, BELOW = (DATA - quantile(0.95)).clip(0), (quantile(0.05) - DATA).clip(0)


@pytest.mark.parametrize(
    ("parameters", "terms"),
    [
        ({}, abs(DATA - quantile(0.5)) / (quantile(0.75) - quantile(0.25))),
        ({"method": "z_score"}, abs(DATA - DATA.mean(axis=0)) / DATA.std(axis=0, ddof=1)),
        ({"method": "histogram"}, np.apply_along_axis(histogram_scores, 0, DATA)),
        ({"method": "percentile_distance"}, ABOVE + BELOW),
        ({"method": "percentile_distance", "scoring_type": "only_top"}, ABOVE),
        ({"method": "percentile_distance", "scoring_type": "only_bottom"}, BELOW),
    ],
)
def test_scores_follow_the_formulas(parameters, terms):
    combined = {"average": terms.mean(1), "maximum": terms.max(1), "product": terms.prod(1) / 3}
    for method, expected in combined.items():
        scores = univariate(DATA, aggregation_method=method, **parameters)
        np.testing.assert_allclose(scores, expected, atol=1e-12)


def test_the_minimum_counts_in_the_first_bin_and_new_values_outside_in_none():
    found = oddflow.operator("detect_outlier_univariate", method="histogram")(
        exa={"x": [0.0, 0, 0, 1, 2, 3, 4, 8]}
    )
    assert found.exa["score"][0] == 8 / (7 + 1)  # Of two bins, the first holds 0 to 4.
    new = oddflow.operator("apply_model")(exa={"x": [-0.1, 8.1]}, mod=found.mod)
    assert new.exa["score"].to_list() == [8, 8]


def test_a_wild_value_that_calls_for_endless_bins_is_found():
    data = DATA.copy()
    data[5, 0] = 1e200
    assert univariate(data[:, :1], method="histogram")[5] == 203 / 2
