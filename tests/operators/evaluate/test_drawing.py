"""The axis and the wording that the report and the editor share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.operators.maths.ranking.axes import Axis, roundest
from oddflow.operators.scoring.wording import contrasted, percent, readable

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(NUMBERS, min_size=1, max_size=60))
def test_any_values_fit_the_axis_in_order(values):
    values = np.sort(values)
    axis = Axis.of(values)
    places = axis.place(values)
    assert 0 <= places[0] <= places[-1] <= 1
    assert (np.diff(places) >= 0).all()
    assert axis.counts(values, 10).sum() == len(values)
    assert len(axis.ticks(8)) <= 10


def test_one_far_value_does_not_squeeze_the_rest_into_one_bar():
    values = np.append(np.random.default_rng(0).normal(50, 1, 1000), 1e6)
    axis = Axis.of(values)
    assert np.count_nonzero(axis.counts(values, 80)) > 10
    assert axis.value(axis.place(1234.0)) == pytest.approx(1234)


@given(NUMBERS, NUMBERS)
def test_the_roundest_number_stays_within_its_bounds(a, b):
    low, high = sorted((a, b))
    assert low <= roundest(low, high) < high or low == high


def test_numbers_are_short_but_never_misleading():
    assert roundest(1.234, 1.391) == 1.3
    assert [readable(v) for v in (101325.7, 2.5, 1e-7, -0.0)] == ["101,326", "2.5", "1e-07", "0"]
    assert contrasted(1000.02, 1000.0) == ("1,000.02", "1,000")
    assert [percent(p) for p in (0, 1e-6, 0.05, 0.9999, 1)] == [
        "0%",
        "0.0001%",
        "5%",
        "99%",
        "100%",
    ]
