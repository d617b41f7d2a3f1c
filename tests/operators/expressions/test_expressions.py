import math
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddflow
from oddflow.engine.context import Context
from oddflow.operators.expressions.functions import FUNCTIONS
from oddflow.operators.expressions.syntax import quoted

FRAME = pl.DataFrame(
    {
        "a": [1, 7, None],
        "b": [2.5, np.nan, -4.0],
        "big": [2**62 + 1, 2**62, 3],
        "flow rate": [10, 20, 30],
        "s": [" Ab ", "12.5", None],
        "on": [True, False, None],
        "t": [datetime(2024, 2, 29, 13, 5), datetime(2024, 3, 3), None],
        "utc": [datetime(2024, 2, 29, 13, 5, tzinfo=UTC)] * 3,
        "d": [date(2024, 2, 27)] * 3,
        "written": ["31/01/2024", "01/02/2024", None],
    }
)


def values(text, frame=FRAME, **parameters):
    operator = oddflow.operator("generate_attributes", attributes={"out": text}, **parameters)
    table = oddflow.Table(frame)
    result = operator(exa=table).exa
    assert operator.check(Context(), {"exa": table.schema})["exa"] == result.schema
    return result["out"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 < a < 5", [True, False, None]),
        ("b > -50", [True, None, True]),
        ("sqrt(b) > 1", [True, None, None]),
        ("big * 4", [2.0**64, 2.0**64, 12]),
        (f"big == {2**62 + 1}", [True, False, False]),
        ("-a ** 2 + 7 // 2 + -7 % 4", [3, -45, None]),
        ("a / 0", [math.inf, math.inf, None]),
        ("9 ** 9 ** 9", [math.inf] * 3),
        ("`flow rate` / A  # a comment", [10, 20 / 7, None]),
        ("a\n  + on", [2, 7, None]),
        ("'hi' if a > 3 else 'lo'", ["lo", "hi", None]),
        ("a if on else None", [1, None, None]),
        ("a if on else 0.5", [1, 0.5, None]),
        ("a > 3 or b < 0", [False, True, True]),
        ("not on and true", [False, True, None]),
        ("a in [1, 2.0, -3]", [True, False, None]),
        ("s not in ('12.5', 'x')", [True, False, None]),
        ("'A' in s", [True, False, None]),
        ("b is None", [False, True, False]),
        ("a != None", [True, True, False]),
        ("missing(a, b)", [False, True, True]),
        ("missing()", [False, True, True]),
        ("coalesce(b, a, 0)", [2.5, 7, -4]),
        ("mean(a, b)", [1.75, 7, -4]),
        ("sum(a, on)", [2, 7, None]),
        ("max(0, b)", [2.5, 0, 0]),
        ("median(a, b, 100)", [2.5, 53.5, 48]),
        ("std(a, 3, 5)", [2, 2, 2**0.5]),
        ("count(a, b, s)", [3, 2, 1]),
        ("min()", [1, 0, -4]),
        ("round(b)", [3, None, -4]),
        ("round(1250, -2) + round(0.126, 2)", [1300.13] * 3),
        ("clip(b, 0, a)", [1, None, 0]),
        ("log(exp(2)) + log2(8) + LOG10(100) + pow(2, 3)", [15] * 3),
        ("number(s)", [None, 12.5, None]),
        ("text(a * 2) + '`x`'", ["2`x`", "14`x`", None]),
        ("concat(a, '-', trim(s))", ["1-Ab", "7-12.5", "-"]),
        ("substring(upper(s), 1, 2)", ["AB", "2.", None]),
        (r"matches(s, '\d+\.\d')", [False, True, None]),
        ("replace(s, '.', '$0')", [" Ab ", "12$05", None]),
        ("hour(t) * 60 + minute(t)", [785, 0, None]),
        ("weekday(t)", [4, 7, None]),
        ("hour(d)", [0, 0, 0]),
        ("month(written)", [1, 2, None]),
        ("t >= '2024-03-01'", [False, True, None]),
        ("utc == '2024-02-29 13:05'", [True] * 3),
        ("written < '2024-02-01'", [True, False, None]),
        ("s < 'a'", [True, True, None]),
        ("floor(t - d)", [2, 5, None]),
        ("lag(s)", [None, " Ab ", "12.5"]),
        ("diff(`flow rate`, 2)", [None, None, 20]),
    ],
)
def test_an_expression_means_what_it_says(text, expected):
    assert values(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + flowrate", r"character 5, flowrate: there is no such column. .*`flow rate`"),
        ("'é' + sqr(a)", r"character 7, sqr: .*Did you mean `sqrt`"),
        ("1 + s * 2", "character 5, s: this is text, not a number"),
        ("a == '1'", "mixes a number with text"),
        ("a and on", "not true or false"),
        ("a = 1", "Use =="),
        ("a - mean(a)", "not down a column"),
        ("count(s)", "not down a column"),
        ('"s" == "north"', "in quotes, this is text. The column is s"),
        ('missing("flow rate")', "The column is `flow rate`"),
        ('s in ("north")', "square brackets"),
        ("a <> 1", "Use !="),
        ("on AND on", "in lower case"),
        ("IF(on, 1, 0)", "a if condition else b"),
        ("a == NULL", "A gap is None"),
        ("a > 1,5", "with a point"),
        ("t > 2024-03-01", "in quotes"),
        ("len(s)", "Did you mean `length`"),
        ("if(a, 1, 0)", "a if condition else b"),
        ("on && on", "Use `and`"),
        ("flow rate", "backticks"),
        ("a ^ 2", r"Use \*\*"),
        ("", "at the end"),
        ("pow(a)", r"write it as pow\(number, number\)"),
        ("rolling_mean(a, b)", "ROWS must be written out"),
        ("rolling_mean(a, 0)", "at least 1 row"),
        ("matches(s, '(')", "not a regular expression"),
        ("s.lower()", "not allowed"),
        ("open('notes.txt')", "no such function"),
        ("[x for x in s]", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("f'{a}'", "not allowed"),
        ("s[0]", "not allowed"),
        ("abs(*a)", "not allowed"),
        pytest.param("-" * 5000 + "a", "nested over 200", id="deep"),
        pytest.param("+".join("a" * 300), "nested over 200", id="chain"),
        pytest.param("a " * 20_000, "over 20,000 characters", id="long"),
    ],
)
def test_a_mistake_is_found_before_the_run_and_placed(text, message):
    operator = oddflow.operator("generate_attributes", attributes={"out": text})
    with pytest.raises(oddflow.OddflowError, match=message):
        operator.check(Context(), {"exa": oddflow.Table(FRAME).schema})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_takes_the_arguments_that_it_declares(name):
    examples = {"number": "b", "text": "s", "date": "t", "PATTERN": "'a'", "OLD": "'a'"}
    examples |= {"NEW": "'b'", "value": "s", "alike": "a"}
    function = FUNCTIONS[name]
    wanted = function.arguments(len(function.signature.split(", ")) + function.across)
    assert len(values(f"{name}({', '.join(examples.get(kind, '2') for kind in wanted)})")) == 3


def test_the_deepest_allowed_expression_runs():
    assert values("+".join("a" * 200))[0] == 200
    assert values("abs(" * 150 + "a" + ")" * 150)[0] == 1
    assert values("".join(f"{n} if a == {n} else " for n in range(190)) + "0")[1] == 7


@pytest.mark.parametrize("statistic", ["mean", "sum", "min", "max", "median", "std"])
def test_rolling_windows_keep_within_their_groups_and_match_pandas(statistic):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "machine": rng.choice(["p", "q"], 60)})
    frame.loc[20, "x"] = np.nan
    expected = frame.groupby("machine")["x"].transform(lambda x: x.rolling(4).agg(statistic))
    result = values(f"rolling_{statistic}(x, 4)", frame, per="machine")
    assert np.array(result, float) == pytest.approx(expected.to_numpy(), nan_ok=True)


def test_windows_follow_order_by_and_leave_the_rows_where_they_are():
    frame = {"x": [30, 10, 25, 20], "time": [3, 1, 2, 2], "machine": list("ppqp")}
    assert values("diff(x)", frame, order_by="time") == [10, None, 15, -5]
    assert values("diff(x)", frame, order_by="time", per="machine") == [10, None, None, 10]


def test_a_rolling_deviation_survives_a_large_offset_and_a_spike():
    x = np.random.default_rng(0).normal(size=500) + 1e9
    x[10] = 1e18
    assert values("rolling_std(x, 5)", {"x": x})[-1] == pytest.approx(x[-5:].std(ddof=1), rel=1e-4)


def test_unclear_text_dates_need_a_format():
    frame = {"day": ["01/02/2024"]}
    with pytest.raises(oddflow.OddflowError, match="date_format"):
        values("month(day)", frame)
    assert values("month(day)", frame, date_format="%m/%d/%Y") == [1]


def test_a_date_written_year_first_compares_with_text_dates_in_any_format():
    frame = {"day": ["03/02/2024", "01/03/2023"]}
    assert values("day > '2024-02-15'", frame, date_format="%m/%d/%Y") == [True, False]
    assert values("day > '2024-02-15'", frame, date_format="%d/%m/%Y") == [False, False]


def test_a_single_precision_column_equals_the_number_that_it_shows():
    assert values("x <= 0.1", {"x": np.array([0.1, 0.2], np.float32)}) == [True, False]


def test_only_steps_without_windows_can_run_in_batches():
    assert oddflow.operator("filter_examples", condition="a > 1").row_wise
    assert not oddflow.operator("filter_examples", condition="a > lag(a)").row_wise
    assert not oddflow.operator("generate_attributes", attributes={"d": "diff(a)"}).row_wise


@given(st.text(min_size=1).filter(lambda name: name != "out"))
def test_any_column_name_can_be_quoted(name):
    assert values(f"{quoted(name)} + 1", {name: [1]}) == [2]


@given(
    st.recursive(
        st.sampled_from([*map(quoted, FRAME.columns), "0", "-1.5", "'x'", "None", "True"]),
        lambda inner: st.one_of(
            st.builds(
                "({} {} {})".format,
                inner,
                st.sampled_from(["+", "-", "//", "**", "<", "==", "and", "in", "is"]),
                inner,
            ),
            st.builds("({} if {} else {})".format, inner, inner, inner),
            st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), inner),
        ),
        max_leaves=4,
    )
)
def test_any_expression_gives_a_column_or_a_plain_error(text):
    try:
        assert len(values(text)) == 3
    except oddflow.OddflowError as error:
        assert "at character" in str(error)
