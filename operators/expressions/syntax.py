"""Reading an expression, and refusing whatever is not in the language."""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator
from typing import TypeGuard

from oddflow.engine.errors import OddflowError, suggest
from oddflow.operators.expressions.functions import FUNCTIONS

MOST_CHARACTERS = 20_000
MOST_NESTING = 200

_PIECES = re.compile(
    rb"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?P<name>`(?:``|[^`])+`)|\#[^\n]*|\s"""
)
_TRUTHS = {"true": True, "false": False}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UAdd, ast.USub, ast.Not),
)
_CHOICE = "Write a choice as `a if condition else b`."
_ADVICE: dict[type, str] = {
    ast.BitAnd: "Use `and`.",
    ast.BitOr: "Use `or`.",
    ast.Invert: "Use `not`.",
    ast.BitXor: "Use ** for a power.",
    ast.Attribute: "Write lower(x), not x.lower(), and put a name with a dot in backticks.",
    ast.List: "A list can only follow `in`. Put an awkward column name in backticks.",
    ast.Tuple: "Write a decimal with a point, as in 1.5.",
}
# What other languages write, and what to do here instead.
_HABITS = {
    rb"(?i)\bif\s*\([^()]*,|\?|\bthen\b": _CHOICE,
    rb"&&|\|\||!(?!=)|\b(AND|OR|NOT)\b": "Use `and`, `or` and `not`, in lower case.",
    rb"^=": "Leave out the first =.",
    rb"<>": "Use != to compare.",
    rb"(?<![=!<>])=(?!=)": "Use == to compare.",
    rb"\b0\d": 'Put a date or a code in quotes, as in "2024-03-01".',
    rb"\w +\w|\b(class|from|lambda|yield|return|pass|global)\b": (
        "Put a column name in backticks if it has spaces or signs, or is a word of Python's."
    ),
}
_OTHER_NAMES = {
    **dict.fromkeys(("isnull", "isna", "isnan", "isblank"), "missing"),
    **dict.fromkeys(("ifnull", "fillna", "nvl"), "coalesce"),
    **dict.fromkeys(("avg", "average"), "mean"),
    "int": "floor",
    "float": "number",
    "str": "text",
    "len": "length",
    "shift": "lag",
}


class ExpressionError(OddflowError):
    """A mistake that has been traced to its place in the expression."""


class Expression:
    """A tree of allowed nodes. Each `ast.Name` in it holds a column's name as the user wrote it."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ExpressionError(f"it is over {MOST_CHARACTERS:,} characters long. Split it up.")
        self._source = text.strip().encode(errors="replace")
        self.names: list[ast.Name] = []
        self.calls: list[ast.Call] = []
        self.tree = self._parse()
        pending = [(self.tree, 1)]
        while pending:
            node, depth = pending.pop()
            if depth > MOST_NESTING:
                raise ExpressionError(
                    f"it is nested over {MOST_NESTING} deep. Split it up, or use sum(a, b, ...)."
                )
            pending += [(child, depth + 1) for child in self._children(node)][::-1]

    @property
    def has_windows(self) -> bool:
        return any(FUNCTIONS[called(call)].window for call in self.calls)

    @property
    def group_calls(self) -> list[ast.Call]:
        return [call for call in self.calls if FUNCTIONS[called(call)].by_group]

    @property
    def row_wise(self) -> bool:
        return not (self.has_windows or self.group_calls)

    @property
    def look_back(self) -> int | None:
        """The most earlier rows that a row's value can depend on; None if it looks ahead."""
        windows = [call.args[1:] for call in self.calls if FUNCTIONS[called(call)].window]
        rows = [ast.literal_eval(given[0]) if given else 1 for given in windows]
        return sum(rows) if min(rows, default=0) >= 0 else None

    def error(self, node: ast.expr, message: str) -> ExpressionError:
        piece = self._written(node)
        piece = piece if len(piece) <= 40 else f"{piece[:37]}..."
        place = len(self._source[: node.col_offset].decode()) + 1
        return ExpressionError(f"at character {place}, {piece}: {message}")

    def _written(self, node: ast.expr) -> str:
        return self._source[node.col_offset : node.end_col_offset].decode()

    def _parse(self) -> ast.expr:
        def masked(piece: re.Match[bytes]) -> bytes:
            # Of the same length, so that the tree's positions hold in what the user wrote.
            return piece["text"] or (b"_" if piece["name"] else b" ") * len(piece[0])

        source = _PIECES.sub(masked, self._source)
        try:
            with warnings.catch_warnings(action="ignore"):  # such as of "\d" in a pattern
                return ast.parse(source.decode(), mode="eval").body
        except SyntaxError as error:
            place = f"at character {error.offset}" if error.offset else "at the end"
            raise ExpressionError(f"{place}: this cannot be read. {_advice(source)}") from error
        except (RecursionError, MemoryError) as error:
            raise ExpressionError(f"it is nested over {MOST_NESTING} deep. Split it up.") from error

    def _children(self, node: ast.expr) -> Iterator[ast.expr]:
        """The values that `node` is made from. Raises if it is not in the language."""
        match node:
            case ast.Constant(value=bool() | int() | float() | str() | None):
                pass
            case ast.Name():
                written = self._written(node)
                node.id = written[1:-1].replace("``", "`") if written[0] == "`" else written
                if self.truth(node) is None:
                    self.names.append(node)
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if not isinstance(op, _OPERATORS):
                raise self._refusal(node, op)
            case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.IfExp():
                yield from (c for c in ast.iter_child_nodes(node) if isinstance(c, ast.expr))
            case ast.Compare():
                yield node.left
                for test, right in zip(node.ops, node.comparators, strict=True):
                    is_member = (
                        isinstance(test, ast.In | ast.NotIn) and right is node.comparators[-1]
                    )
                    listed = is_member and isinstance(right, ast.List | ast.Tuple | ast.Set)
                    if is_member and is_text(right):
                        # ("north") is no list, and would also hold "nor" and "".
                        raise self.error(right, 'a list goes in square brackets: `["a", "b"]`.')
                    yield from getattr(right, "elts", []) if listed else [right]
            case ast.Call(func=ast.Name(), keywords=[]):
                self._check_call(node)
                self.calls.append(node)
                yield from node.args
            case ast.Call(func=ast.Name()):
                raise self.error(node, "arguments go by position, without names.")
            case ast.Call():
                raise self._refusal(node, node.func)
            case _:
                raise self._refusal(node, node)

    def truth(self, node: ast.Name) -> bool | None:
        """The value of a bare true or false."""
        return _TRUTHS.get(self._written(node))

    def _check_call(self, call: ast.Call) -> None:
        name = called(call)
        if name not in FUNCTIONS:
            advice = (
                _CHOICE if name == "if" else suggest(_OTHER_NAMES.get(name, name), FUNCTIONS, "`")
            )
            raise self.error(call.func, f"there is no such function. {advice}")
        if not FUNCTIONS[name].takes_as_many_as(len(call.args)):
            raise self.error(call, f"write it as {name}({FUNCTIONS[name].signature}).")
        if FUNCTIONS[name].across and len(call.args) == 1:
            raise self.error(
                call,
                f"{name}() works across the values of one row, as in {name}(a, b), and not down a "
                f"column. For that, use group_{name}(...), Aggregate or a rolling window.",
            )

    def _refusal(self, node: ast.expr, culprit: ast.AST) -> ExpressionError:
        advice = _ADVICE.get(type(culprit), "Use columns, numbers, text, operators and functions.")
        return self.error(node, f"this is not allowed in an expression. {advice}")


def called(call: ast.Call) -> str:
    assert isinstance(call.func, ast.Name)
    return call.func.id.lower()


def is_text(node: ast.AST) -> TypeGuard[ast.Constant]:
    """Whether `node` is text in quotes."""
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def quoted(name: str) -> str:
    """A column's name as an expression must spell it."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and name not in _TRUTHS
    return name if plain else f"`{name.replace('`', '``')}`"


def _advice(source: bytes) -> str:
    found = (advice for habit, advice in _HABITS.items() if re.search(habit, source))
    return next(found, "Check the brackets, quotes and operators.")
