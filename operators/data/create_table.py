"""Create Table."""

from typing import Annotated, NamedTuple

import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Multiline
from oddflow.engine.ports import Specs
from oddflow.engine.table import Table


class CreateTable(Operator, key="create_table", family="data"):
    """Type a small table into the process, such as each site's limit for Join."""

    text: Annotated[str, Multiline()]
    """The names of the columns on the first line, and a row on each line after it."""
    separator: Annotated[str, Field(pattern=r"^[\t -~]$")] = ","
    """The character between values."""
    all_text: bool = False
    """Keep every value as text, so that 007 stays as it is written."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table."]

    def plan(self, ctx: Context) -> Specs:
        return {"exa": self.run(ctx).exa.schema}

    def run(self, ctx: Context) -> Out:
        try:
            frame = pl.read_csv(
                self.text.strip("\n").encode(),
                separator=self.separator,
                infer_schema_length=0 if self.all_text else None,
                try_parse_dates=not self.all_text,
            )
            return self.Out(Table(frame.rename(str.strip)))
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            message = f"`text` is no table: {cause}. Give each line as many values as the first."
            raise OddflowError(message, parameter="text") from error
