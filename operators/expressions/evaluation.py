"""Carrying out an expression, one whole column at a time.

Checking is the same work on a table with no rows, so a plan and a run cannot disagree.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, suggest
from oddflow.engine.frames import STAND_INS, common_dtype, kind_of
from oddflow.engine.points import Bools
from oddflow.engine.schema import NUMERIC, Schema
from oddflow.engine.table import Table
from oddflow.operators.expressions.functions import FUNCTIONS, Function
from oddflow.operators.expressions.groups import GroupStatistic, group_names
from oddflow.operators.expressions.syntax import (
    Expression,
    ExpressionError,
    called,
    is_text,
    quoted,
)
from oddflow.operators.expressions.windows import Timeline
from oddflow.operators.files.cells.dates import spelling, to_dates

_ARITHMETIC: dict[type, Callable[[Any, Any], pl.Series]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[[Any, Any], pl.Series]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_KIND_NAMES = {"number": "a number", "boolean": "true or false", "text": "text", "date": "a date"}
_NOT_COLUMNS = {
    **dict.fromkeys(("null", "nan", "na", "none"), "A gap is None, as in: x is None."),
    **dict.fromkeys(("true", "false"), "Write true and false in lower case."),
}
_FROM_DATE = "Take a part of it, such as hour(...), or subtract another date."
_WRITTEN_TEXT = ("PATTERN", "OLD", "NEW")
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?$"
_DAY = 86_400e6  # in microseconds


class Inputs(NamedTuple):
    """The exact names of the columns that an expression reads."""

    named: tuple[str, ...]
    regular: tuple[str, ...]
    """What a function with no arguments, such as mean(), stands for."""


def inputs_of(expression: Expression, schema: Schema) -> Inputs | None:
    """None if only the run can tell."""
    _refuse_names_in_quotes(expression, schema)
    found = [schema.find(node.id) for node in expression.names]
    bare = [FUNCTIONS[called(call)] for call in expression.calls if not call.args]
    bare = [function for function in bare if not function.by_group]
    if not schema.complete and (bare or None in found):
        return None
    if None in found:
        node = expression.names[found.index(None)]
        advice = _NOT_COLUMNS.get(node.id.lower()) or suggest(node.id, map(quoted, schema.names))
        raise expression.error(node, f"there is no such column. {advice}")
    regular = (
        column.name
        for column in schema.with_role("regular")
        if any(column.kind in NUMERIC or not function.numeric for function in bare)
    )
    return Inputs(tuple(dict.fromkeys(column.name for column in found if column)), tuple(regular))


def _refuse_names_in_quotes(expression: Expression, schema: Schema) -> None:
    """As SQL would have it, "site" == "north" tests a column. Here it would be false throughout."""
    for node in ast.walk(expression.tree):
        match node:
            case ast.Compare(left=first) | ast.BinOp(left=first) | ast.Call(args=[first, *_]):
                column = schema.find(str(first.value)) if is_text(first) else None
                if column and set(expression.names).isdisjoint(ast.walk(node)):
                    raise expression.error(
                        first, f"in quotes, this is text. The column is {quoted(column.name)}."
                    )


def without_rows(schema: Schema) -> Table:
    """A table to check expressions on."""
    return Table({column.name: pl.Series(dtype=STAND_INS[column.kind]) for column in schema})


@dataclass(frozen=True)
class Evaluation:
    """NaN never survives a step of it: it turns missing, and so compares as nothing."""

    expression: Expression
    table: Table
    inputs: Inputs
    per: Sequence[str] = ()
    """A window holds only rows that agree in these columns."""
    order_by: Sequence[str] = ()
    """A window follows these columns, or else the table's order."""
    date_format: str | None = None
    statistics: dict[ast.Call, GroupStatistic] = field(default_factory=dict)
    """Those that are not given are learned from the table, and left here."""
    unseen: list[Bools] = field(default_factory=list)
    """For each statistic that was looked up, the rows of groups that it does not know."""

    def result(self) -> pl.Series:
        values = self._value(self.expression.tree)
        return values.cast(pl.Float64) if values.dtype == pl.Null else values

    def condition(self) -> pl.Series:
        return self._as("boolean", self.expression.tree)

    def _value(self, node: ast.expr) -> pl.Series:
        parallel.checkpoint()
        try:
            return _tidy(self._compute(node))
        except ExpressionError:
            raise
        except (OddflowError, pl.exceptions.PolarsError) as error:
            raise self.expression.error(node, str(error).partition("\n")[0]) from error

    def _compute(self, node: ast.expr) -> pl.Series | pl.Expr:
        match node:
            case ast.Constant(value=value):
                return self._constant(value)
            case ast.Name(id=name):
                if (truth := self.expression.truth(node)) is not None:
                    return self._constant(truth)
                return self._column(self.table.schema.select(self.inputs.named).require(name).name)
            case ast.UnaryOp(op=ast.Not()):
                return ~self._as("boolean", node.operand)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() as whole)):
                return self._constant(-whole)
            case ast.UnaryOp():
                sign = -1 if isinstance(node.op, ast.USub) else 1
                return self._as("number", node.operand) * sign
            case ast.BoolOp():
                both = operator.and_ if isinstance(node.op, ast.And) else operator.or_
                return reduce(both, (self._as("boolean", value) for value in node.values))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp():
                test = self._as("boolean", node.test)
                body, otherwise = self._alike(self._value(node.body), self._value(node.orelse))
                return pl.when(test).then(body).when(~test).then(otherwise)
        assert isinstance(node, ast.Call)
        function = FUNCTIONS[called(node)]
        return self._by_group(node) if function.by_group else self._call(function, node.args)

    def _column(self, name: str) -> pl.Series:
        """Only a written None has no type: an empty column counts as numbers."""
        values = self.table[name]
        return values.cast(pl.Float64) if values.dtype == pl.Null else values

    def _constant(self, value: Any) -> pl.Series:
        if type(value) is int and not -(2**63) <= value < 2**64:
            value = float(value) if abs(value) < 1e308 else math.inf * (1 if value > 0 else -1)
        return pl.Series([value]).new_from_index(0, len(self.table))

    def _arithmetic(self, node: ast.BinOp) -> pl.Series:
        left, right = self._value(node.left), self._value(node.right)
        kinds = {kind_of(left.dtype), kind_of(right.dtype)}
        if kinds == {"text"} and isinstance(node.op, ast.Add):
            return left + right
        if "date" in kinds and isinstance(node.op, ast.Sub):
            left, right = self._alike(left, right)
            return (left - right).dt.total_microseconds() / _DAY
        # In floating point, so that whole numbers cannot wrap around.
        left, right = self._as("number", node.left, left), self._as("number", node.right, right)
        return _ARITHMETIC[type(node.op)](left, right)

    def _comparison(self, node: ast.Compare) -> pl.Series:
        """As in Python, a < b < c means a < b and b < c."""
        left, holds = self._value(node.left), self._constant(True)
        for op, other in zip(node.ops, node.comparators, strict=True):
            if isinstance(other, ast.List | ast.Tuple | ast.Set):
                equal = (self._compared(ast.Eq(), left, self._value(item)) for item in other.elts)
                found = reduce(operator.or_, equal, self._constant(False))
                return holds & (found if isinstance(op, ast.In) else ~found)
            right = self._value(other)
            left, holds = right, holds & self._compared(op, left, right)
        return holds

    def _compared(self, op: ast.cmpop, left: pl.Series, right: pl.Series) -> pl.Series:
        negated = isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn)
        if isinstance(op, ast.In | ast.NotIn):
            if not left.dtype == right.dtype == pl.String:
                raise OddflowError("`in` takes a list, such as [1, 2], or looks for text in text.")
            return _tidy(FUNCTIONS["contains"].compute(right, left)) ^ negated
        if right.dtype == pl.Null and isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            return left.is_null() ^ negated
        if type(op) not in _COMPARISONS:
            raise OddflowError("`is` only goes with None. Use == to compare values.")
        if not isinstance(op, ast.Eq | ast.NotEq) and _spells_dates(left) and _spells_dates(right):
            left, right = self._dates(left), self._dates(right)  # "31/01" comes before "01/02"
        elif {left.dtype, right.dtype} == {pl.Float32, pl.Float64}:
            left, right = left.cast(pl.Float32), right.cast(pl.Float32)  # so that 0.1 is 0.1
        return _COMPARISONS[type(op)](*self._alike(left, right))

    def _call(self, function: Function, nodes: Sequence[ast.expr]) -> pl.Series | pl.Expr:
        arguments: list[Any] = [
            self._written(wanted, node) if wanted.isupper() else self._as(wanted, node)
            for wanted, node in zip(function.arguments(len(nodes)), nodes, strict=True)
        ] or self._regular(function.numeric)
        if function.signature == "alike...":
            arguments = self._alike(*arguments)
        if not function.window:
            return function.compute(*arguments)
        values, *given = arguments
        # A rolling window counts the row itself.
        reach = (given[0] if given else 1) - function.signature.endswith("ROWS")
        return self._timeline.along(lambda x: _tidy(function.compute(x, *given)), values, reach)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self.table, self.per, self.order_by)

    def _by_group(self, call: ast.Call) -> pl.Series:
        function = FUNCTIONS[called(call)]
        keys = call.args[1:] if function.numeric else call.args
        groups = group_names([self._value(key) for key in keys], len(self.table))
        if call not in self.statistics:
            values = self._as("number", call.args[0]) if function.numeric else self._constant(1)
            self.statistics[call] = GroupStatistic.learn(function.compute, values, groups)
        values, unseen = self.statistics[call].look_up(groups)
        self.unseen.append(unseen)
        return values

    def _regular(self, numeric: bool) -> list[pl.Series]:
        columns = [self._column(name) for name in self.inputs.regular]
        if numeric:
            columns = [c.cast(pl.Float64) for c in columns if kind_of(c.dtype) in NUMERIC]
        if not columns:
            raise OddflowError("there is no regular column for it to take. Name some columns.")
        return list(map(_tidy, columns))

    def _written(self, wanted: str, node: ast.expr) -> Any:
        """An argument that is the same for every row."""
        text = wanted in _WRITTEN_TEXT
        try:
            value = ast.literal_eval(node)
        except (ValueError, OverflowError):
            value = None
        if (type(value) is str) if text else (type(value) is int and abs(value) < 2**31):
            return value
        what = "text in quotes" if text else "a whole number"
        raise self.expression.error(node, f"{wanted} must be written out, as {what}.")

    def _as(self, wanted: str, node: ast.expr, values: pl.Series | None = None) -> pl.Series:
        """The value of `node`, which must be of the `wanted` kind."""
        values = self._value(node) if values is None else values
        kind = kind_of(values.dtype)
        if wanted in ("value", "alike"):
            return values
        if wanted == "number" and kind in NUMERIC:
            return values.cast(pl.Float64)
        if wanted == "date" and kind == "text":
            return self._dates(values)
        if wanted == kind:
            return values
        if values.dtype == pl.Null:
            return values.cast(next(t for k, t in STAND_INS.items() if k == wanted))
        way_out = {
            "number": "Convert it with number(...)." if kind == "text" else _FROM_DATE,
            "text": "Convert it with text(...).",
            "boolean": "Compare it with something.",
        }.get(wanted, "Use a column of dates.")
        raise self.expression.error(
            node, f"this is {_described(values)}, not {_KIND_NAMES[wanted]}. {way_out}"
        )

    def _alike(self, *columns: pl.Series) -> list[pl.Series]:
        """`columns` in one type, so that they compare."""
        typed = [column for column in columns if column.dtype != pl.Null] or list(columns)
        kinds = {kind_of(column.dtype) for column in typed}
        if "date" in kinds and kinds <= {"date", "text"}:
            return self._as_dates(columns)
        if len(kinds) > 1 and not kinds <= set(NUMERIC):
            raise OddflowError(
                f"this mixes {' with '.join(dict.fromkeys(map(_described, typed)))}. Convert one "
                "with number(...) or text(...)."
            )
        # Whole numbers stay whole, as long ids have more digits than a float holds.
        shared = common_dtype(column.dtype for column in typed)
        return [column.cast(shared) for column in columns]

    def _dates(self, text: pl.Series) -> pl.Series:
        """2024-03-01 is a date even where `date_format` has the others start with the day."""
        iso = not (self.date_format or "%Y").startswith("%Y") and text.str.contains(_ISO_DATE).all()
        return to_dates(text, None if iso else self.date_format)

    def _as_dates(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        """A time without a zone is taken to be in the zone of the others."""
        dates = [self._dates(c) if c.dtype == pl.String else c for c in columns]
        if len({column.dtype for column in dates}) == 1:
            return dates
        zone = next(filter(None, (getattr(c.dtype, "time_zone", None) for c in dates)), None)
        return [
            column.cast(pl.Datetime("us", zone))
            if getattr(column.dtype, "time_zone", None)
            else column.cast(pl.Datetime("us")).dt.replace_time_zone(zone)
            for column in dates
        ]


def _tidy(values: pl.Series | pl.Expr) -> pl.Series:
    values = pl.select(values).to_series() if isinstance(values, pl.Expr) else values
    kind = kind_of(values.dtype)
    if kind == "other":
        raise OddflowError("an expression takes only numbers, text, dates and true or false.")
    if values.dtype.is_float() and values.is_nan().any():
        return values.fill_nan(None)
    return values.cast(pl.String) if kind == "text" else values


def _spells_dates(values: pl.Series) -> bool:
    first = values.drop_nulls().first() if values.dtype == pl.String else None
    return isinstance(first, str) and any(spelling(first.strip(), o) for o in ("day", "month"))


def _described(values: pl.Series) -> str:
    return _KIND_NAMES[kind_of(values.dtype)]
