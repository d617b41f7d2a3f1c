import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler, RobustScaler

import oddflow
from oddflow.engine import parallel

METHODS = ["z_score", "range", "robust"]
VALUES = np.random.default_rng(0).lognormal(size=(200, 3))


def scaled(values, **parameters):
    return oddflow.operator("normalize", **parameters)(exa=values).exa.frame.to_numpy()


def applied(model, data, **parameters):
    return oddflow.operator("apply_model", **parameters)(exa=data, mod=model).exa.frame


def test_each_method_matches_its_textbook_formula():
    assert scaled(VALUES) == pytest.approx((VALUES - VALUES.mean(0)) / VALUES.std(0, ddof=1))
    assert scaled(VALUES, method="robust") == pytest.approx(RobustScaler().fit_transform(VALUES))
    expected = MinMaxScaler((-1, 10)).fit_transform(VALUES)
    assert scaled(VALUES, method="range", min=-1, max=10) == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("factor", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_units_and_offsets_change_nothing(method, factor, offset):
    moved = scaled(VALUES * factor + offset, method=method)
    assert moved == pytest.approx(scaled(VALUES, method=method), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_gaps_stay_gaps_and_do_not_enter_the_fit(step, method):
    frame = pl.DataFrame({"x": [1.0, None, 2, np.inf, 6, np.nan], "empty": [None] * 6})
    result = step("normalize", frame, method=method).exa.frame
    assert result["x"][[0, 2, 4]].to_numpy() == pytest.approx(
        scaled([[1], [2], [6]], method=method).ravel()
    )
    assert not np.isfinite(result["x"][[1, 3, 5]].to_numpy()).any()
    assert result["empty"].null_count() == 6


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_column_stays_flat_even_with_rounding_noise(method):
    assert np.abs(scaled([[0.1, 0.3]] * 99 + [[0.1, 0.1 + 0.2]], method=method)).max() < 1e-15


def test_a_zero_interquartile_range_gives_way_to_the_deviation():
    values = np.array([5.0] * 9 + [5000.0])
    assert scaled(values[:, None], method="robust")[-1] == pytest.approx(4995 / values.std(ddof=1))


def test_chunks_and_threads_change_no_bit():
    values = np.random.default_rng(1).normal(1e6, 3, (150_000, 2))
    frame = pl.DataFrame(values)
    chunked = pl.concat([frame[:7], frame[7:70_001], frame[70_001:]], rechunk=False)
    with parallel.at_most(1):
        alone = scaled(frame)
    assert np.array_equal(scaled(chunked), alone)
    assert alone.std(0, ddof=1) == pytest.approx(1, rel=1e-12)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_finite_values_stay_finite_and_in_order(values):
    for method in METHODS:
        result = scaled(np.sort(values)[:, None], method=method).ravel()
        assert np.isfinite(result).all()
        assert (result[1:] >= result[:-1]).all()


def test_a_new_value_too_wild_to_scale_does_not_become_a_gap():
    model = oddflow.operator("normalize")(exa=VALUES * 1e-300).mod
    assert (applied(model, np.full((1, 3), 1e300)).to_numpy() == np.finfo(float).max).all()


def test_only_the_chosen_regular_numbers_are_scaled(step, machines):
    result = step("normalize", machines, columns=["SPEED"]).exa.frame
    assert result.drop("speed").equals(machines.frame.drop("speed"))
    assert result["speed"].std() == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
def test_data_that_looks_already_scaled_is_pointed_out(step, machines, caplog, method):
    fitted = step("normalize", machines, method=method)
    applied(fitted.mod, machines.frame)
    assert "already scaled" not in caplog.text
    assert applied(fitted.mod, fitted.exa.frame, prepare=False).equals(fitted.exa.frame)
    applied(fitted.mod, fitted.exa.frame)
    assert "already scaled" in caplog.text
    assert "prepare: false" in caplog.text


def test_an_empty_range_or_table_is_refused():
    with pytest.raises(oddflow.OddflowError, match="below"):
        scaled(VALUES, method="range", min=1, max=1)
    with pytest.raises(oddflow.OddflowError, match="no rows"):
        scaled(VALUES[:0])
