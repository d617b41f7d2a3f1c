"""Write a table to a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.errors import SetParameters, counted
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.engine.touch import FOLDER_MARK
from oddflow.operators.files.writers.folder_writer import check_replaceable, writing_folder
from oddflow.operators.files.writers.writing import SUFFIXES, Writer, check_suffix, writing


class Write(Operator, key="write", family="data"):
    """Write a table as CSV, TSV, JSON Lines, Parquet or xlsx, at full precision.

    The file appears only once it is whole, so a failure leaves any earlier one as it was.
    """

    path: Annotated[str, File("write", SUFFIXES)]
    """The file, whose extension chooses the format. With a final /, a folder of Parquet parts."""
    original_values: bool = True
    """Write a scored table in its original units, not as it was prepared for the detector."""
    spreadsheet_safe: bool = True
    """In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, unchanged."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        check = check_replaceable if self._is_folder else check_suffix
        check(ctx.path(self.path))
        return {"exa": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "The table to write."]) -> Out:
        with self.sink(ctx) as write:
            write(exa)
        return self.Out(exa)

    @contextmanager
    def sink(self, ctx: Context) -> Iterator[Callable[[Table], None]]:
        """Gives a function to call with each batch. The file is complete when the block ends."""
        path = ctx.path(self.path)
        opened = writing_folder(path) if self._is_folder else writing(path, self.spreadsheet_safe)
        with opened as writer:
            yield lambda table: writer.write(table.to_polars(self.original_values))
        if isinstance(writer, Writer) and writer.escaped:
            ctx.notice(
                f"put an apostrophe before {counted(writer.escaped, 'text')} that a spreadsheet "
                "would run as a formula. Read drops it again; `spreadsheet_safe: false` omits it.",
                SetParameters("Write text exactly as it is", {"spreadsheet_safe": False}),
                parameter="spreadsheet_safe",
            )

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        """A folder is stood for by the marker that says it is complete."""
        return [
            path / FOLDER_MARK if self._is_folder else path for path in super().files(ctx, mode)
        ]

    @property
    def _is_folder(self) -> bool:
        return self.path.endswith(("/", "\\"))
