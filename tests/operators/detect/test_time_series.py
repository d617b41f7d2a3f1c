import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddflow

SERIES = 50 + np.random.default_rng(0).normal(size=(60, 2)).cumsum(axis=0)


def detect(data, ref=None, method="linear_regression", **parameters):
    detector = oddflow.operator("detect_outlier_time_series", method=method, **parameters)
    found = detector(exa=data, ref=ref)
    return found.exa["score"].to_numpy()


def window_by_window(method, training, test):
    scores = np.full(SERIES.shape, np.nan)
    for start in range(len(SERIES) - test, training - 1, -test):
        before, now = SERIES[start - training : start], SERIES[start : start + test]
        slope, level = np.polyfit(np.arange(-training, 0), before, 1)
        forecast = level + np.outer(np.arange(test), slope)
        if method == "linear_regression":
            scores[start : start + test] = (forecast - now) / forecast
        else:
            above = now - before.mean(axis=0) if method == "z_score" else now.std(axis=0, ddof=1)
            scores[start : start + test] = above / before.std(axis=0, ddof=1)
    return scores


@given(
    st.sampled_from(["linear_regression", "z_score", "standard_deviation"]),
    st.integers(2, 40),
    st.integers(1, 19),
    st.booleans(),
)
def test_scores_match_a_loop_over_the_windows(method, training, test, absolute):
    test += method == "standard_deviation"
    expected = window_by_window(method, training, test)
    sizes = {"training_size": training, "test_size": test}
    scores = detect(SERIES, method=method, use_absolutes_in_aggregation=absolute, **sizes)
    expected = np.mean(abs(expected) if absolute else expected, axis=1)
    np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_a_reference_table_replaces_the_training_window():
    history, today = SERIES[:50], SERIES[50:]
    expected = abs((today - history.mean(axis=0)) / history.std(axis=0, ddof=1)).mean(axis=1)
    np.testing.assert_allclose(detect(today, history, method="z_score"), expected)


@pytest.mark.parametrize("method", ["linear_regression", "z_score"])
def test_windows_follow_the_time_and_keep_within_a_group(method):
    frame = pl.DataFrame({"x": SERIES.T.ravel(), "t": [*range(60)] * 2, "host": ["a", "b"] * 60})
    frame = frame.with_columns(pl.col("host").sort())
    order = np.random.default_rng(0).permutation(120)
    scores = detect(oddflow.Table(frame[order], {"t": "time", "host": "group"}), method=method)
    alone = np.concatenate([detect({"x": column}, method=method) for column in SERIES.T])
    np.testing.assert_array_equal(scores, alone[order])


def test_a_spike_costs_no_digits_once_it_has_left_the_window():
    spiked = SERIES.copy()
    spiked[15] = 1e15
    after = detect(spiked, method="z_score")[28:]
    np.testing.assert_allclose(after, detect(SERIES, method="z_score")[28:], rtol=1e-12)


@pytest.mark.parametrize("method", ["z_score", "linear_regression"])
@pytest.mark.parametrize("level", [0.0, 0.1])
def test_a_flat_window_gives_finite_scores(method, level):
    scores = detect({"x": [level] * 20 + [1.0]}, method=method)
    assert (scores[12:20] == 0).all()
    assert 1 < scores[20] < np.inf


def test_a_gap_keeps_its_row_and_does_not_bend_the_trend():
    line = np.arange(10.0, 70, 2)
    line[20] = np.nan
    scores = detect({"x": line})
    assert np.flatnonzero(np.isnan(scores)).tolist() == [*range(12), 20]
    assert np.nanmax(scores) < 1e-12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "standard_deviation"}, "Raise `test_size`"),
        ({"ref": SERIES}, "Unplug `ref`"),
        ({"ref": SERIES, "method": "automatic"}, "Apply Model scores other rows"),
        ({"ref": SERIES[:1], "method": "z_score"}, "at least 2"),
        ({"training_size": 10**12}, "the table has 60"),
    ],
)
def test_impossible_windows_are_refused(arguments, message):
    with pytest.raises(oddflow.OddflowError, match=message):
        detect(SERIES, **arguments)
