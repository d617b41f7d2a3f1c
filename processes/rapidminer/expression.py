"""From RapidMiner's expression language to ours."""

import json
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from oddflow.engine.errors import OddflowError
from oddflow.operators.expressions.syntax import MOST_CHARACTERS, Expression, quoted
from oddflow.processes.rapidminer.settings import is_number
from oddflow.processes.rapidminer.translation import Translation
from oddflow.processes.rapidminer.variables import MACRO, Unsupported
from oddflow.processes.rapidminer.wire import Wire

_TOKEN = re.compile(
    r"""(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)? | "(?:\\.|[^"\\])*"
    | \[(?:\\.|[^\]\\])*\] | [%\#]\{[^{}]+\} | \w+ | && | \|\| | [=!<>]= | \S""",
    re.VERBOSE,
)

# How tightly each form binds.
CHOICE, OR, AND, NOT, EQUALITY, ORDER, SUM, PRODUCT, SIGN, POWER, ATOM = range(11)

_OPERATORS = {
    "||": ("or", OR),
    "&&": ("and", AND),
    **{sign: (sign, EQUALITY) for sign in ("==", "!=")},
    **{sign: (sign, ORDER) for sign in ("<", "<=", ">", ">=")},
    **{sign: (sign, SUM) for sign in "+-"},
    **{sign: (sign, PRODUCT) for sign in "*/%"},
    "^": ("**", POWER),
}
_CONSTANTS = {
    **dict.fromkeys(("true", "TRUE"), "true"),
    **dict.fromkeys(("false", "FALSE"), "false"),
    **dict.fromkeys(("NaN", "MISSING_NUMERIC", "MISSING_NOMINAL", "MISSING_DATE"), "None"),
    "INFINITY": "1e999",
}
_STANDARD_CONSTANTS = {"e": repr(math.e), "pi": repr(math.pi), "PI": repr(math.pi)}
_SAME_NAME = "abs sqrt exp floor ceil sin cos tan sinh cosh tanh asin acos atan atan2 pow"
_SAME_NAME += " min max sum missing lower upper trim length contains matches replace concat"
_RENAMED = {
    **{name: name for name in _SAME_NAME.split()},
    "log": "log10",
    "ln": "log",
    "ld": "log2",
    "sgn": "sign",
    "avg": "mean",
    "parse": "number",
    "starts": "starts_with",
    "ends": "ends_with",
    "cut": "substring",
}
_FORMULAS = {
    ("round", 1): "floor({0} + 0.5)",  # as in Java, where -2.5 becomes -2
    ("round", 2): "(floor({0} * 10 ** {1} + 0.5) / 10 ** {1})",
    ("mod", 2): "(sign({0}) * (abs({0}) % abs({1})))",  # the sign is the dividend's
    ("cot", 1): "(1 / tan({0}))",
    ("sec", 1): "(1 / cos({0}))",
    ("cosec", 1): "(1 / sin({0}))",
    ("equals", 2): "coalesce({0} == {1}, false)",
    ("char", 2): "substring({0}, {1}, 1)",
    ("prefix", 2): "substring({0}, 0, {1})",
    ("suffix", 2): "substring({0}, -{1})",
    ("date_before", 2): "coalesce(date({0}) < date({1}), false)",
    ("date_after", 2): "coalesce(date({0}) > date({1}), false)",
    ("date_diff", 2): "((date({1}) - date({0})) * 86400000)",
}
_DATE_PARTS = {
    **{
        f"DATE_UNIT_{p.upper()}": f"{p}({{0}})" for p in ("year", "day", "hour", "minute", "second")
    },
    "DATE_UNIT_MONTH": "(month({0}) - 1)",
}
_GIVE_TEXT = ("text", "lower", "upper", "trim", "replace", "concat", "substring")


class Term(NamedTuple):
    text: str
    binds: int = ATOM
    is_text: bool = False
    literal: str | None = None
    flag: tuple[str, tuple[str, str]] | None = None
    """If it is one of our flags: its name, and RapidMiner's texts for true and false."""

    values: Mapping[str, str] = {}
    """If it is a column: our text in place of RapidMiner's."""
    number: str | None = None
    """If it is a macro, and so text: how to write it where a number is wanted."""
    bare: bool = True
    """It was not written in brackets."""
    is_id: bool = False
    """Read keeps an id as text, whatever RapidMiner took it for."""

    @property
    def as_number(self) -> "Term":
        return Term(self.number) if self.number else self

    def holding(self, theirs: str) -> "Term":
        return text_term(self.values.get(theirs, theirs))

    def at(self, binds: int) -> str:
        """As the operand of a form that binds so tightly."""
        return self.text if self.binds >= binds else f"({self.text})"


def text_term(value: str) -> Term:
    return Term(json.dumps(value, ensure_ascii=False), is_text=True, literal=value)


def column_term(theirs: str, wire: Wire) -> Term:
    name = wire.column(theirs)
    if name not in wire.flags:
        return Term(
            quoted(name),
            is_text=wire.kind(name) == "text",
            values=wire.values.get(name, {}),
            is_id=wire.role(name) == "id",
        )
    # A row that could not be scored has an empty flag, and RapidMiner would not flag it.
    flagged = f"coalesce({quoted(name)}, false)"
    yes, no = (text_term(text).text for text in wire.flags[name])
    return Term(f"{yes} if {flagged} else {no}", CHOICE, True, flag=(flagged, wire.flags[name]))


def as_text(term: Term) -> Term:
    """RapidMiner writes a number with three decimals at most."""
    exact = term.is_text or term.is_id or term.binds <= ORDER or term.text.startswith("coalesce(")
    return Term(f"text({term.text})" if exact else f"text(round({term.text}, 3))", is_text=True)


def compared(left: Term, sign: str, right: Term) -> Term:
    if left.flag and sign in ("==", "!=") and right.literal in left.flag[1]:
        flagged, (yes, _) = left.flag
        holds = (right.literal == yes) == (sign == "==")
        return Term(flagged) if holds else Term(f"not {flagged}", NOT)
    if right.literal in ("true", "false") and not left.is_text:  # RapidMiner stores truth as text
        left = Term(f"text({left.text})")
    if right.literal is not None:
        right = left.holding(right.literal)
    # Ours would read a < b < c as a chain.
    return Term(f"{left.at(SUM)} {sign} {right.at(SUM)}", EQUALITY)


def translated(t: Translation, text: str, wire: Wire) -> Term:
    standard = t.settings.flag("use_standard_constants", True)  # or else e and pi are columns
    try:
        if len(text) > MOST_CHARACTERS:
            raise Unsupported(f"it is over {MOST_CHARACTERS:,} characters long.")
        constants = _CONSTANTS | (_STANDARD_CONSTANTS if standard else {})
        term = _Parser(text, wire, t, constants).whole()
        Expression(MACRO.sub("1", term.text))
    except (Unsupported, OddflowError, RecursionError) as error:
        cause = "it is nested too deeply." if isinstance(error, RecursionError) else error
        raise Unsupported(f'in the expression "{text[:60]}", {cause}') from error
    if re.search(r"\b(min|max|sum|mean)\(", term.text):
        t.differs("min, max, sum and avg skip gaps, where RapidMiner's give a gap.")
    return term


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str, wire: Wire, t: Translation, constants: Mapping[str, str]) -> None:
        self.pending: list[str] = ["", *_TOKEN.findall(text)[::-1]]
        self.wire, self.t, self.constants = wire, t, constants

    def whole(self) -> Term:
        term = self.term()
        self.expect("")
        return term

    def term(self, binds: int = CHOICE) -> Term:
        left = self.operand()
        while (found := _OPERATORS.get(self.pending[-1])) and found[1] >= binds:
            self.pending.pop()
            sign, own = found
            left = _combined(left, sign, own, self.term(own if own == POWER else own + 1))
        return left

    def operand(self) -> Term:
        token = self.pending.pop()
        if token == "!":
            return Term(f"not {self.term(SIGN).at(NOT)}", NOT)
        if token in ("-", "+"):
            signed = self.term(SIGN).as_number
            if token == "-" and signed.binds == POWER and signed.bare:
                self.t.differs("-x^2 is -(x^2), as in mathematics. RapidMiner squares -x.")
            return Term(f"{token}{signed.at(SIGN)}", SIGN)
        if token == "(":
            inner = self.term()
            self.expect(")")
            return inner._replace(bare=False)
        if is_number(token):
            return Term(re.sub(r"^0+(?=\d)", "", token))
        if len(token) > 1 and token[0] in '"[':
            inside = re.sub(r'\\(["\\\[\]])', r"\1", token[1:-1])
            return text_term(inside) if token[0] == '"' else column_term(inside, self.wire)
        if token.startswith("#{"):
            return Term(quoted(f"%{token[1:]}"))
        if token.startswith("%{"):
            return self.macro(token)
        if not re.match(r"\w", token):
            raise Unsupported(f'"{token}" is unexpected.' if token else "something is missing.")
        if self.pending[-1] == "(":
            return self.call(token)
        constant = self.constants.get(token)
        return Term(constant) if constant else column_term(token, self.wire)

    def macro(self, token: str) -> Term:
        """Up to RapidMiner 6.4 its value was pasted into the expression. Since then it is text."""
        variables = self.t.variables
        if not (variables.undefined(token) or is_number(variables.expanded(token))):
            return text_term(token)
        term = text_term(token)._replace(number=f"({token})")
        return term if self.t.node.compatibility >= (6, 5) else term.as_number

    def call(self, name: str) -> Term:
        self.expect("(")
        arguments = [] if self.pending[-1] == ")" else [self.term()]
        while self.pending[-1] == ",":
            self.pending.pop()
            arguments.append(self.term())
        self.expect(")")
        return _called(name, arguments)

    def expect(self, token: str) -> None:
        if (found := self.pending.pop()) != token:
            raise Unsupported(f'"{found}" is unexpected.' if found else f'"{token}" is missing.')


def _combined(left: Term, sign: str, binds: int, right: Term) -> Term:
    texts = any(side.is_text and not side.number for side in (left, right))
    if sign != "+" and not texts:
        left, right = left.as_number, right.as_number
    if binds in (EQUALITY, ORDER):
        test = compared(left, sign, right)
        if test.binds != EQUALITY or left.flag:
            return test
        # In RapidMiner a gap is unequal to everything, and neither above nor below it.
        return Term(f"coalesce({test.text}, {str(sign == '!=').lower()})")
    if sign == "%":
        return _called("mod", [left, right])
    if sign == "+" and (left.is_text or right.is_text):
        return _called("concat", [left, right])
    sides = (ATOM, SIGN) if binds == POWER else (binds, binds + 1)
    return Term(f"{left.at(sides[0])} {sign} {right.at(sides[1])}", binds)


def _called(name: str, arguments: list[Term]) -> Term:
    if sum(len(argument.text) for argument in arguments) > MOST_CHARACTERS:
        raise Unsupported(f"it grows to over {MOST_CHARACTERS:,} characters.")
    match name, arguments:
        case "if", [test, yes, no]:
            return Term(f"{yes.at(OR)} if {test.at(OR)} else {no.text}", CHOICE, yes.is_text)
        case "eval", [macro] if macro.number or re.fullmatch(rf"\({MACRO.pattern}\)", macro.text):
            return macro.as_number
        case "str", [value]:
            return as_text(value)
        case "finds", [text, Term(literal=str(pattern))]:
            return _called("matches", [text, text_term(f"(?s:.*)(?:{pattern})(?s:.*)")])
        case "date_get", [date, unit] if unit.text in _DATE_PARTS:
            return Term(_DATE_PARTS[unit.text].format(date.text))
    if formula := _FORMULAS.get((name, len(arguments))):
        filled = formula.format(*(argument.at(ATOM) for argument in arguments))
        return Term(filled, is_text=filled.startswith(_GIVE_TEXT))
    if name not in _RENAMED or not arguments:
        raise Unsupported(f"oddflow has nothing for {name}() as it is used here.")
    listed = ", ".join(argument.text for argument in arguments)
    if len(arguments) == 1 and _RENAMED[name] in ("sum", "mean", "min", "max"):
        listed += ", None"  # alone, an argument is refused as a likely mistake
    return Term(f"{_RENAMED[name]}({listed})", is_text=_RENAMED[name] in _GIVE_TEXT)
