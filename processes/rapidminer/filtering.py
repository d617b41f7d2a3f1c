"""Filter Examples, whose condition can be stated in several ways."""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.operators.columns import fully_matching
from oddflow.operators.expressions.syntax import quoted
from oddflow.processes.rapidminer.expression import (
    AND,
    NOT,
    OR,
    ORDER,
    Term,
    column_term,
    compared,
    text_term,
    translated,
)
from oddflow.processes.rapidminer.settings import fields, is_number
from oddflow.processes.rapidminer.translation import Translation
from oddflow.processes.rapidminer.variables import MACRO, Unsupported
from oddflow.processes.rapidminer.wire import Wire

_SIGNS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_TEXT_TESTS = ("contains", "starts_with", "ends_with", "matches")
_OPPOSITES = {
    "ne": "eq",
    "does_not_equal": "equals",
    "is_not_in": "is_in",
    "does_not_contain": "contains",
    "is_not_missing": "is_missing",
}
_TESTS = "|".join([*_SIGNS, *_TEXT_TESTS, *_OPPOSITES, *_OPPOSITES.values()])
_ENTRY = re.compile(rf"(?<!\\)\.({_TESTS})\.")
_OLD_TESTS = {"<=": "le", ">=": "ge", "!=": "ne", "<>": "ne", "=": "eq", "<": "lt", ">": "gt"}
_DATE_FORMATS = ("%m/%d/%Y", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d", "%Y-%m-%d %H:%M:%S")


def filter_examples(t: Translation) -> None:
    exa = t.take("exa")
    condition = _condition(t, exa)
    t.settings.ignore(
        "parameter_string", "parameter_expression", "filters_list", "filters_logic_and"
    )
    inverted = t.settings.flag("invert_filter")
    if inverted and not t.node.enabled:  # a bypassed step hands on its input at `exa` alone
        condition, inverted = f"not ({condition})", False
    parts = t.add("filter_examples", {"condition": condition, **exa.as_calculated}, exa=exa)
    kept, rest = ("unmatched", "exa") if inverted else ("exa", "unmatched")
    t.outputs |= {"exa": parts[kept], "unmatched": parts[rest]}


def _condition(t: Translation, exa: Wire) -> str:
    match kind := t.settings.word("condition_class", "custom_filters"):
        case "all":
            return "true"
        case "missing_attributes" | "no_missing_attributes":
            return "not " * kind.startswith("no_") + "missing()"
        case "missing_labels" | "no_missing_labels" if label := exa.holder("label"):
            return "not " * kind.startswith("no_") + f"missing({quoted(label)})"
        case "expression":
            return translated(t, t.settings.text("parameter_expression"), exa).text
        case "custom_filters":
            tests = [_entry(entry, exa) for _, entry in t.settings.pairs("filters_list")]
            return _together(tests, t.settings.flag("filters_logic_and", True))
        case "attribute_value_filter":
            text = t.settings.text("parameter_string")
            if "&&" in text and "||" in text:
                raise Unsupported(f'the filter "{text}" mixes && with ||. Write it as a condition.')
            tests = [_old_entry(entry, exa) for entry in re.split(r"&&|\|\|", text)]
            return _together(tests, "||" not in text)
    raise Unsupported(f'oddflow has nothing for the condition "{kind}" here.')


def _together(tests: list[Term], all_hold: bool) -> str:
    word, binds = (" and ", AND) if all_hold else (" or ", OR)
    return word.join(test.at(binds if len(tests) > 1 else OR) for test in tests) or "true"


def _entry(entry: str, exa: Wire) -> Term:
    """Such as `site.equals.north`."""
    parts = _ENTRY.split(entry, maxsplit=1)
    if len(parts) != 3:
        raise Unsupported(f'oddflow has nothing for the filter "{entry}".')
    column, test, value = (".".join(fields(part)) for part in parts)
    return _test(column_term(column, exa), test, value)


def _old_entry(entry: str, exa: Wire) -> Term:
    """Such as `site = north`. Text is also a pattern, ? is a gap, and equal is within 1e-6."""
    parts = re.split(f"({'|'.join(_OLD_TESTS)})", entry, maxsplit=1)
    if len(parts) != 3:
        raise Unsupported(f'oddflow has nothing for the filter "{entry}".')
    name, sign, value = (part.strip() for part in parts)
    column, test = column_term(name, exa), _OLD_TESTS[sign]
    if is_number(value) and not column.is_text:
        number = _quantity(value).text
        nearly = {
            **dict.fromkeys(("eq", "ne"), f"abs({column.text} - {number}) < 1e-6"),
            **{name: f"{column.text} {_SIGNS[name]} {number} + 1e-6" for name in ("le", "gt")},
            **{name: f"{column.text} {_SIGNS[name]} {number} - 1e-6" for name in ("lt", "ge")},
        }
        matching = Term(nearly[test], ORDER)
    elif test not in ("eq", "ne") or value == "?":
        return _test(column, test, value)
    else:
        matching = _test(column, "equals", value)
        if _is_pattern(value):
            matching = Term(f"{matching.text} or {_test(column, 'matches', value).text}", OR)
    return _opposite(column, matching) if test == "ne" else matching


def _is_pattern(text: str) -> bool:
    try:
        fully_matching(pl.Series([""]), text)
    except OddflowError:
        return False
    return bool(re.search(r"[.?*+|^$\[({\\]", MACRO.sub("", text)))


def _test(column: Term, test: str, value: str) -> Term:
    if test == "is_missing" or (test in ("eq", "equals") and value == "?"):
        return Term(f"missing({column.text})")
    if test in _OPPOSITES:
        return _opposite(column, _test(column, _OPPOSITES[test], value))
    if test in _SIGNS:
        return compared(column, _SIGNS[test], _quantity(value))
    # What RapidMiner stores as text, such as a code or true, may be read as another type here.
    values = fields(value, ";") if test == "is_in" else [value]
    is_word = test not in _TEXT_TESTS and not any(
        is_number(text) or text in ("true", "false") or MACRO.search(text) for text in values
    )
    text = column if column.is_text or is_word else Term(f"text({column.text})", is_text=True)
    if test == "equals":
        return compared(text, "==", text_term(value))
    if test == "is_in":
        return compared(text, "in", Term(f"[{', '.join(column.holding(v).text for v in values)}]"))
    return Term(f"{test}({text.text}, {text_term(value).text})")


def _opposite(column: Term, test: Term) -> Term:
    """In RapidMiner a gap differs from every value, where ours would leave the test undecided."""
    if column.flag and test.text.removeprefix("not ") == column.flag[0]:
        return Term(f"not {test.text}".removeprefix("not not "), NOT)
    if test.text.startswith("missing("):
        return Term(f"not {test.text}", NOT)
    equality = f"{column.text} == "
    if test.text.startswith(equality) and test.binds != OR:
        return Term(f"missing({column.text}) or {column.text} != {test.text[len(equality) :]}", OR)
    return Term(f"missing({column.text}) or not {test.at(NOT)}", OR)


def _quantity(value: str) -> Term:
    value = value.strip()
    if is_number(value):
        return Term(re.sub(r"^([-+]?)0+(?=\d)", r"\1", value))
    if MACRO.fullmatch(value):
        return Term(f"({value})")
    for written in _DATE_FORMATS:
        with suppress(ValueError):
            return Term(f'date("{datetime.strptime(value, written)}")')
    raise Unsupported(f'a filter compares with "{value}", which is not a number or a date.')
