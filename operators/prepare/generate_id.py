"""Generate ID."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table


class GenerateId(Operator, key="generate_id", title="Generate ID"):
    """Number the rows in a new first column, which has the id role."""

    name: Annotated[str, Field(min_length=1)] = "id"
    """The column's name. If that is taken, it gains a number, as in id_2."""
    start: Annotated[int, Field(ge=0, le=10**15)] = 1
    """The first row's number."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The numbered rows."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        name = exa.unused_name(self.name)
        return {"exa": exa.with_columns([Column(name, "number", "id")]).select([name, *exa.names])}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        name = exa.free_name(self.name, ctx)
        ids = pl.Series(name, np.arange(self.start, self.start + len(exa)))
        numbered = exa.with_columns([ids]).with_roles({name: "id"})
        return self.Out(numbered.select([name, *exa.columns]))
