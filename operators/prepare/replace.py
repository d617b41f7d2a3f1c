"""Replace."""

import re
from typing import Annotated, ClassVar

import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import chosen, fully_matching
from oddflow.operators.prepare.recoding import Recoded, Recoding


class Replace(Operator, key="replace"):
    """Replace the parts of text that fit a pattern, such as the " Ltd" of a vendor's name.

    Text that is left empty becomes a gap.
    """

    pattern: Annotated[str, Field(min_length=1)]
    """A regular expression. Start it with (?i) to ignore letter case."""
    replacement: Annotated[str, Field(max_length=1000)] = ""
    r"""What each match becomes. \1 stands for the pattern's first group in brackets."""
    columns: Annotated[tuple[str, ...], Columns(("text",), as_shown=True)] = ()
    """The columns to change. By default, every regular one of text."""

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        fully_matching(pl.Series([""]), self.pattern, "pattern")
        return {"exa": exa.shown(), "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Recoded:
        names = tuple(chosen(exa.shown().schema, self.columns, ["text"]))
        step = Replacing(columns=names, pattern=self.pattern, replacement=self.replacement)
        return step.outputs(exa, ctx)


class Replacing(Recoding, kind="replace"):
    title: ClassVar[str] = Replace.title

    pattern: str
    replacement: str

    def recoded(self, place: int, values: pl.Series) -> pl.Series:
        # Polars writes a group as ${1}, which a process would take for a variable.
        new = re.sub(r"\\(\d)", r"${\1}", self.replacement.replace("$", "$$"))
        return values.cast(pl.String).str.replace_all(f"(?:{self.pattern})", new).replace("", None)
