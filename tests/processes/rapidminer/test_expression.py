import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

ROW = pl.DataFrame({"a": [7.0], "b c": [-2.5], "t": ["North"], "in": [3], "day": ["2024-03-05"]})


def generating(rmp, **formulas):
    return rmp.op("generate_attributes", function_descriptions=list(formulas.items()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + [b c] * 2", 2),
        ("a - (in - 1)", 5),
        ("-in^2", -9),
        ("2^3^2", 512),
        ("-a % in", -1),
        ("round([b c])", -2),
        ("log(100) + ln(e) + ld(8)", 6),
        ("avg(a, in) * PI", 5 * math.pi),
        ('if (a > 5 && !(t == "South"), 1, 0) + 1', 2),
        ("if(if(a > 9, true, false), 1, if(a < 0 || in == 03, 2, 3))", 2),
        ("a > 1 == in > 1", True),
        ('t + "_" + in', "North_3"),
        ('upper(cut(t, 1, 2)) + suffix(t, 2) + "$a \\"x\\""', 'ORth$a "x"'),
        ('finds(t, "or.") && !matches(t, "or.")', True),
        ("date_get(day, DATE_UNIT_MONTH)", 2),
        ("if(a > 1, MISSING_NUMERIC, 1)", None),
        ("eval(%{n}) * %{n}", 16),
        ('%{word} + "%{n}"', "hot4"),
    ],
)
def test_an_expression_keeps_its_value(rmp, text, expected):
    result = rmp.result(ROW, generating(rmp, x=text), macros={"n": 4, "word": "hot"})
    assert result["x"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    ["rand()", "a +", "(a", "a b", '"open', "__import__(t)", "(" * 5000, "a" + " % a" * 60, "!"],
    ids=lambda text: text[:12],
)
def test_an_expression_that_cannot_be_translated_leaves_a_placeholder(rmp, text):
    step = rmp.chain(generating(rmp, x=text)).steps["generate_attributes"]
    assert step.op == "unsupported"
    assert step.parameters["settings"]["function_descriptions"] == [["x", text]]


def _combined(parts):
    (left, a), sign, (right, b) = parts
    value = {"+": a + b, "-": a - b, "*": a * b}[sign]
    return f"-({left}) {sign} ({right})" if sign == "*" else f"{left} {sign} ({right})", (
        -value if sign == "*" else value
    )


@given(
    st.recursive(
        st.sampled_from([("a", 7), ("[b c]", -2.5), ("2", 2)]),
        lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner).map(_combined),
        max_leaves=8,
    )
)
def test_brackets_are_kept_wherever_they_matter(rmp, formula):
    text, value = formula
    assert rmp.result(ROW, generating(rmp, x=text))["x"][0] == pytest.approx(value)


TABLE = pl.DataFrame({"n": [1, 2, 3, 4], "x.y": [0.5, 1.5, None, 9], "site": ["a", "b", "a", None]})


def custom(*entries, **more):
    return {"filters_list": [("filters_entry_key", entry) for entry in entries], **more}


def old(text):
    return {"condition_class": "attribute_value_filter", "parameter_string": text}


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        (custom(r"x\.y.gt.0.5"), [2, 4]),
        (custom(r"x\.y.gt.0\.5", invert_filter="true"), [1, 3]),
        (custom("site.does_not_equal.a"), [2, 4]),
        (custom("site.does_not_equal.a", "n.lt.3"), [2]),
        (custom("site.is_missing.", "n.eq.1", filters_logic_and="false"), [1, 4]),
        (custom("n.is_in.1;3"), [1, 3]),
        (custom("n.does_not_equal.2"), [1, 3, 4]),
        (custom("site.is_not_in.b;c"), [1, 3, 4]),
        (custom("site.matches.[ab]"), [1, 2, 3]),
        (custom("site.equals.?"), [4]),
        (custom("site.does_not_equal.?"), [1, 2, 3]),
        (custom(r"x\.y.ne.?"), [1, 2, 4]),
        (custom(), [1, 2, 3, 4]),
        (old("site=a && n >1"), [3]),
        (old("site = ? || n<=1"), [1, 4]),
        ({"condition_class": "no_missing_attributes"}, [1, 2]),
        ({"condition_class": "expression", "parameter_expression": "n % 2 == 0"}, [2, 4]),
    ],
)
def test_a_filter_keeps_the_rows_that_rapidminer_would(rmp, settings, rows):
    assert rmp.result(TABLE, rmp.op("filter_examples", settings))["n"].to_list() == rows


def test_a_filter_that_mixes_and_with_or_is_not_guessed_at(rmp):
    imported = rmp.chain(rmp.op("filter_examples", old("n>1 && n<4 || site=a")))
    assert imported.steps["filter_examples"].op == "unsupported"


def test_without_standard_constants_e_is_a_column(rmp):
    step = rmp.op(
        "generate_attributes", function_descriptions=[("x", "e*2")], use_standard_constants="false"
    )
    assert rmp.result(pl.DataFrame({"e": [4], "f": [1]}), step)["x"][0] == 8
