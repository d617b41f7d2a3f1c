import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddflow

small_integers = st.lists(st.integers(0, 30), min_size=2, max_size=80).filter(
    lambda values: len(set(values)) > 1
)


def hbos(data, **parameters):
    return oddflow.operator("detect_outlier_hbos", **parameters)(exa=data)


def applied(model, data):
    return oddflow.operator("apply_model")(exa=data, mod=model).exa["score"].to_numpy()


def test_fixed_bins_match_numpy_histograms():
    data = np.random.default_rng(0).lognormal(size=(900, 4))
    ratios = []
    for column in data.T:
        counts, edges = np.histogram(column, 30)
        ratios.append(counts.max() / counts[np.digitize(column, edges[1:-1])])
    np.testing.assert_allclose(hbos(data).exa["score"], np.log10(ratios).sum(axis=0), atol=1e-12)
    np.testing.assert_allclose(hbos(data, log_scale=False).exa["score"], np.prod(ratios, axis=0))


@given(small_integers, st.integers(1, 12))
def test_a_value_on_an_edge_is_counted_and_scored_in_the_upper_bin(values, bins):
    values = np.array(values)
    places = np.minimum((values - values.min()) * bins // np.ptp(values), bins - 1)
    counts = np.bincount(places)
    scores = hbos({"x": values / 10}, number_of_bins=bins, log_scale=False).exa["score"]
    np.testing.assert_allclose(scores, counts.max() / counts[places])


@given(small_integers, st.integers(1, 12))
def test_dynamic_bins_match_a_walk_over_the_sorted_values(values, bins):
    quota, starts, counts = max(len(values) // bins, 1), [], []
    for value in sorted(set(values)):
        repeats = values.count(value)
        if not starts or (value < max(values) and (counts[-1] >= quota or repeats > quota)):
            starts.append(value)
            counts.append(0)
        counts[-1] += repeats
    heights = counts / np.diff([*starts, max(values)])
    found = hbos({"x": values}, number_of_bins=bins, bin_mode="dynamic", log_scale=False)
    expected = heights.max() / heights[np.digitize(values, starts[1:])]
    np.testing.assert_allclose(found.exa["score"], expected)


def test_equal_bins_are_ranked_from_left_to_right():
    found = hbos({"x": [0, 0, 1, 1, 1, 3, 3]}, number_of_bins=4, ranked=True)
    assert found.exa["score"].to_list() == [2, 2, 1, 1, 1, 3, 3]


@pytest.mark.parametrize("parameters", [{}, {"ranked": True}, {"log_scale": False}])
def test_new_values_in_no_occupied_bin_score_higher_the_further_out(parameters):
    found = hbos({"x": [0.0] * 20 + [0.5, 1.5, 10]}, number_of_bins=10, **parameters)
    for outwards in ([2.1, 3, 5], [8.9, 7, 6], [10.01, 11, 1e9], [-0.01, -5, -1e9]):
        scores = applied(found.mod, {"x": [float(value) for value in outwards]})
        assert found.exa["score"].max() < scores[0] < scores[1] < scores[2]


@pytest.mark.parametrize("mode", ["fixed", "dynamic"])
def test_text_gets_a_bin_for_each_value_and_an_unseen_value_is_oddest(mode, caplog):
    kinds = ["a"] * 8 + ["b"] * 2 + ["c", None]
    found = hbos({"kind": kinds, "x": [1] * 12}, bin_mode=mode, log_scale=False)
    np.testing.assert_allclose(found.exa["score"].to_numpy(), [1] * 8 + [4, 4, 8, np.nan])

    new = pl.DataFrame({"kind": ["z", "b"], "x": [1, 1]}).cast({"kind": pl.Categorical})
    top = oddflow.operator("explain_outliers")(exa=new, mod=found.mod).exa
    assert top["score"][0] > 8
    assert (top["reason_1"][0], top["value_1"][0], top["usual_1"][0]) == ("kind", "z", "a")
    assert '1 row with a value of "kind" that training never saw' in caplog.text


def test_no_bins_and_a_range_past_the_floats_are_refused():
    with pytest.raises(oddflow.OddflowError, match="number_of_bins"):
        hbos({"x": [1]}, number_of_bins=0)
    with pytest.raises(oddflow.OddflowError, match='column "x" runs from'):
        hbos({"x": [-1e308, 1e308]})


@pytest.mark.parametrize(
    ("bins", "columns"), [(255, 1), (256, 1), (257, 1), (129, 2), (65_536, 1), (32_769, 2)]
)
def test_bin_numbers_do_not_wrap_around_at_a_power_of_two(bins, columns):
    places = np.random.default_rng(0).integers(bins, size=(2000, columns))
    places[0], places[1:9] = 0, bins - 1
    counts = [np.bincount(column)[column] for column in places.T]
    expected = sum(np.log10(count.max() / count) for count in counts)

    found = hbos(places, number_of_bins=bins)
    np.testing.assert_allclose(found.exa["score"], expected, atol=1e-12)
    np.testing.assert_array_equal(applied(found.mod, places), found.exa["score"])
