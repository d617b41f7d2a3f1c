"""Write a table to a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.errors import SetParameters, counted
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.files.writing import SUFFIXES, check_suffix, writing


class Write(Operator, key="write", family="data"):
    """Write a table as CSV, TSV, JSON Lines, Parquet or xlsx, at full precision.

    The file appears only once it is whole, so a failure leaves any earlier one as it was.
    """

    path: Annotated[str, File("write", SUFFIXES)]
    """The file. Its extension chooses the format, and missing folders are made."""
    original_values: bool = True
    """Write a scored table in its original units, not as it was prepared for the detector."""
    spreadsheet_safe: bool = True
    """In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, unchanged."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        check_suffix(ctx.path(self.path))
        return {"exa": exa}

    def run(self, ctx: Context, exa: Table) -> Out:
        with self.sink(ctx) as write:
            write(exa)
        return self.Out(exa)

    @contextmanager
    def sink(self, ctx: Context) -> Iterator[Callable[[Table], None]]:
        """Gives a function to call with each batch. The file is complete when the block ends."""
        with writing(ctx.path(self.path), self.spreadsheet_safe) as writer:
            yield lambda table: writer.write(table.to_polars(self.original_values))
        if writer.escaped:
            ctx.notice(
                f"put an apostrophe before {counted(writer.escaped, 'text')} that a spreadsheet "
                "would run as a formula. Read drops it again; `spreadsheet_safe: false` omits it.",
                SetParameters("Write text exactly as it is", {"spreadsheet_safe": False}),
                parameter="spreadsheet_safe",
            )
