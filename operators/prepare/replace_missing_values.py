"""Replace Missing Values."""

import math
from typing import Annotated, ClassVar, Literal, NamedTuple

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import Tally, named
from oddflow.engine.frames import kind_of
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, When
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import CONTENTS, Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text, chosen, gaps_emptied
from oddflow.operators.maths.statistics.scaling import quantiles, summarise
from oddflow.operators.prepare.column_wise import ColumnWise, blocks, numbers

Filler = bool | float | str

_KINDS: tuple[Kind, ...] = ("number", "boolean", "text", "date")
_LAST_RESORTS: dict[Kind, Filler] = {"number": 0.0, "boolean": False, "text": "missing"}


class ReplaceMissingValues(Operator, key="replace_missing_values"):
    """Fill the gaps, so that every row gets a score. NaN and infinite values are gaps too.

    A filler is learned for every column, so new rows can have gaps where training had none.
    """

    method: Literal["median", "mean", "minimum", "maximum", "value"] = "median"
    """What fills a column of numbers. Text and true-or-false columns take their most frequent
    value, unless the method is `value`."""
    value: Annotated[str | float | bool, When(method="value")] = 0
    """What to fill the gaps with."""
    keep_whole: Annotated[bool, When(method=("median", "mean"))] = False
    """In a column of whole numbers, round the filler to a whole number. Halves go up."""
    fill_dates: Annotated[bool, When(method=("minimum", "maximum"))] = False
    """Fill columns of dates too, with their earliest or latest."""
    columns: Annotated[tuple[str, ...], Columns(_KINDS)] = ()
    """The columns to fill. By default, every regular one that can take the filler."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table with its gaps filled."]
        mod: Annotated[PreparationModel, "Fills new rows with the same values."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        for name in self._names(exa):
            if exa[name].kind == "date" and not self._suits("date"):
                ctx.error(
                    f'column "{name}" holds dates. Fill it by `minimum` or `maximum`, with '
                    "`fill_dates`.",
                    parameter="columns",
                )
            elif not self._suits(exa[name].kind):
                ctx.error(
                    f'column "{name}" holds {CONTENTS[exa[name].kind]}, and cannot take '
                    f'"{self.value}". Change `value`, or fill it in another step.',
                    parameter="value",
                )
        return {"exa": exa, "mod": ModelSpec(PreparationModel)}

    def run(
        self, ctx: Context, exa: Annotated[Table, "The rows to learn the fillers from."]
    ) -> Out:
        names = self._names(exa.schema)
        learned = parallel.each(lambda name: self._learn(exa[name]), names)
        fillers = dict(zip(names, learned, strict=True))
        if empty := [name for name, filler in fillers.items() if filler is None]:
            which = named("column", empty, "has", "have")
            ctx.notice(f'{which} no values: filled with 0, false or "missing".')
        filled = Filling(
            columns=tuple(names),
            fillers=tuple(
                _LAST_RESORTS[exa.schema[name].kind] if filler is None else filler
                for name, filler in fillers.items()
            ),
        ).apply(exa, ctx)
        return self.Out(filled, PreparationModel.of(filled))

    def _names(self, schema: Schema) -> list[str]:
        return chosen(schema, self.columns, [kind for kind in _KINDS if self._suits(kind)])

    def _suits(self, kind: Kind) -> bool:
        if kind == "date":
            return self.fill_dates and self.method in ("minimum", "maximum")
        return self.method != "value" or self._value_as(kind) is not None

    def _value_as(self, kind: Kind) -> Filler | None:
        text: str = as_text(pl.Series([self.value])).item()
        if kind == "boolean":
            return {"true": True, "1": True, "false": False, "0": False}.get(text.lower())
        if kind == "text":
            return text
        number: float | None = pl.Series([text]).cast(pl.Float64, strict=False).item()
        return number if number is not None and math.isfinite(number) else None

    def _learn(self, values: pl.Series) -> Filler | None:
        kind = kind_of(values.dtype)
        if self.method == "value":
            return self._value_as(kind)
        if kind == "date":
            ends = values.drop_nulls().sort(descending=self.method == "maximum").head(1)
            return next(iter(ends.cast(pl.Datetime("us")).dt.epoch().cast(pl.Float64)), "")
        if kind != "number":
            known = values.drop_nulls()
            commonest = (known.cast(pl.String) if kind == "text" else known).mode().sort()
            return next(iter(commonest), None)
        if gaps_emptied(values).null_count() == len(values):
            return None
        filler = self._statistic(values)
        whole = self.keep_whole and values.dtype.is_integer()
        return float(math.floor(filler + 0.5)) if whole else filler

    def _statistic(self, values: pl.Series) -> float:
        if self.method == "median":
            return quantiles(numbers(values.drop_nulls()), [0.5])[0]
        summary = summarise(blocks(values.drop_nulls()))
        return {"mean": summary.mean, "minimum": summary.low, "maximum": summary.high}[self.method]


class Filling(ColumnWise, kind="replace_missing_values"):
    title: ClassVar[str] = ReplaceMissingValues.title
    changes_units: ClassVar[bool] = False

    fillers: Annotated[tuple[Filler, ...], Shape("d")]

    def transform(self, table: Table, ctx: Context) -> Table:
        columns = parallel.each(lambda name: gaps_emptied(table[name]), self.columns)
        if gaps := {column.name: column.null_count() for column in columns if column.has_nulls()}:
            filled = sum(gaps.values())
            wording = "{count} in {names}: filled."
            ctx.count("filled", Tally(filled, wording, names=tuple(gaps), noun="gap"))
        pairs = zip(columns, self.fillers, strict=True)
        return table.with_columns(parallel.each(lambda pair: _filled(*pair), pairs))


def _filled(values: pl.Series, filler: Filler) -> pl.Series:
    """The type of the result does not depend on there being a gap, so all batches agree."""
    if values.dtype.is_temporal():  # in microseconds; empty text if training had no date
        moment = pl.Series([int(filler) if filler != "" else None], dtype=pl.Datetime("us"))
        return values.fill_null(pl.lit(moment.cast(values.dtype)).first())
    if isinstance(filler, str):
        return values.cast(pl.String).fill_null(filler)
    if isinstance(filler, bool) and values.dtype == pl.Boolean:
        return values.fill_null(filler)
    if values.dtype.is_integer() and float(filler).is_integer() and abs(filler) < 2**63:
        return values.fill_null(int(filler))
    return values.cast(pl.Float64).fill_null(float(filler))
