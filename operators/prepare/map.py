"""Map."""

from dataclasses import replace
from typing import Annotated, ClassVar

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.frames import kind_of
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Kind, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text, chosen
from oddflow.operators.prepare.recoding import Recoded, Recoding


class Map(Operator, key="map"):
    """Swap whole values for others, such as "N" for "north" or -999 for a gap.

    Empty text stands for a gap, on either side. A column of numbers stays one if all the new
    values are numbers, and otherwise becomes text.
    """

    values: dict[str, str] = {}
    """Each old value and its new one."""
    otherwise: str | None = None
    """What every other value becomes. By default it stays. A gap stays unless `values` has it."""
    columns: Annotated[tuple[str, ...], Columns(("text", "number", "boolean"), as_shown=True)] = ()
    """The columns to change. By default, every regular one of text."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        shown, mapping = exa.shown(), self._mapping(())
        changed = (shown[name] for name in chosen(shown, self.columns, ["text"]))
        result = shown.with_columns(replace(c, kind=mapping.kind_for(c.kind)) for c in changed)
        return {"exa": result, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Recoded:
        names = chosen(exa.shown().schema, self.columns, ["text"])
        return self._mapping(tuple(names)).outputs(exa, ctx)

    def _mapping(self, columns: tuple[str, ...]) -> "ValueMap":
        return ValueMap(columns=columns, values=self.values, otherwise=self.otherwise)


class ValueMap(Recoding, kind="map"):
    title: ClassVar[str] = Map.title

    values: dict[str, str]
    otherwise: str | None

    def kind_for(self, old: Kind) -> Kind:
        new = pl.Series([*filter(None, (*self.values.values(), self.otherwise))], dtype=pl.String)
        numeric = old == "number" and not new.cast(pl.Float64, strict=False).has_nulls()
        return "number" if numeric else "text"

    def recoded(self, place: int, values: pl.Series) -> pl.Series:
        kind, old = kind_of(values.dtype), pl.Series(list(self.values), dtype=pl.String)
        if kind == "number":  # so that 7.0 finds 7
            old = as_text(old.cast(pl.Float64, strict=False)).fill_null(old)
        swaps = {"": ""} | dict(zip(old, self.values.values(), strict=True))
        text = as_text(values).fill_null("")
        new = text.replace_strict(swaps, default=text if self.otherwise is None else self.otherwise)
        new = new.cast(pl.String).replace("", None)
        return new.cast(pl.Float64) if self.kind_for(kind) == "number" else new
