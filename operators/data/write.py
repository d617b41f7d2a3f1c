"""Write a table to a file."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Problem, SetParameters, Tally
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.engine.touch import FOLDER_MARK, Touch
from oddflow.operators.files.cells import durations
from oddflow.operators.files.parts import suffix_of
from oddflow.operators.files.writers import pieces
from oddflow.operators.files.writers.folder_writer import (
    FolderWriter,
    check_replaceable,
    writing_folder,
)
from oddflow.operators.files.writers.writing import SUFFIXES, Writer, check_suffix, writing


class Write(Operator, key="write", family="data"):
    """Write a table as CSV, TSV, JSON Lines, Parquet or xlsx, at full precision.

    The file appears only once it is whole, so a failure leaves any earlier one as it was.
    """

    path: Annotated[str, File("write", SUFFIXES)]
    """The file, whose extension chooses the format. With a final /, a folder of Parquet parts."""
    sheet: Annotated[str, Field(min_length=1)] | None = None
    """In xlsx, the sheet's name. Steps that name different sheets of one `path` share the file."""
    original_values: bool = True
    """Write a scored table in its original units, not as it was prepared for the detector."""
    spreadsheet_safe: bool = True
    """In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input, unchanged."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        check = check_replaceable if self._is_folder else check_suffix
        check(ctx.path(self.path))
        if self.sheet and suffix_of(ctx.path(self.path)) != ".xlsx":
            raise OddflowError(
                "only a workbook has sheets. End `path` in `.xlsx`, or remove `sheet`.",
                SetParameters("Remove the sheet", {"sheet": None}),
                parameter="sheet",
            )
        if self.sheet and re.search(r"[][:*?/\\]|^'|'$|.{32}", self.sheet):
            raise OddflowError(
                f'a sheet cannot be called "{self.sheet}". Give it at most 31 characters, none of '
                "`[]:*?/\\`, and no apostrophe at either end.",
                parameter="sheet",
            )
        return {"exa": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "The table to write."]) -> Out:
        with self.sink(ctx) as write:
            write(exa)
        return self.Out(exa)

    def sink(self, ctx: Context) -> AbstractContextManager[Callable[[Table], None]]:
        """Gives a function to call with each batch. The file is complete when the block ends."""
        path = ctx.path(self.path)
        opened = (
            writing_folder(path)
            if self._is_folder
            else writing(path, self.spreadsheet_safe, sheet=self.sheet)
        )
        return self._taking_tables(ctx, opened)

    @property
    def takes_pieces(self) -> bool:
        return self._is_folder or self._is_text

    def joining(self, ctx: Context) -> AbstractContextManager[Path]:
        join = pieces.joining_folder if self._is_folder else pieces.joining_text
        return join(ctx.path(self.path))

    def piece(
        self, ctx: Context, folder: Path, number: int
    ) -> AbstractContextManager[Callable[[Table], None]]:
        path = ctx.path(self.path)
        suffix = ".parquet" if self._is_folder else suffix_of(path)
        opened = pieces.writing_piece(folder, number, suffix, path, self.spreadsheet_safe)
        return self._taking_tables(ctx, opened)

    @contextmanager
    def _taking_tables(
        self, ctx: Context, opened: AbstractContextManager[Writer | FolderWriter]
    ) -> Iterator[Callable[[Table], None]]:
        convert = durations.spelled if self._is_text else durations.typed

        def write(table: Table) -> None:
            shown = table.shown(self.original_values)
            timed = (
                convert(shown[column.name], column.format)
                for column in shown.schema
                if durations.is_format(column.format) and not shown.is_prepared(column.name)
            )
            writer.write(shown.frame.with_columns(timed))

        with opened as writer:
            yield write
        if isinstance(writer, Writer) and writer.escaped:
            wording = (
                "put an apostrophe before {count} that a spreadsheet would run as a formula. "
                "Read drops it again; `spreadsheet_safe: false` omits it."
            )
            fix = SetParameters("Write text exactly as it is", {"spreadsheet_safe": False})
            tally = Tally(writer.escaped, wording, noun="text")
            ctx.report(
                Problem(
                    tally, "notice", parameter="spreadsheet_safe", fixes=(fix,), code="parameter"
                )
            )

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        """A folder is stood for by the marker that says it is complete."""
        return [
            path / FOLDER_MARK if self._is_folder else path for path in super().files(ctx, mode)
        ]

    def touches(self, ctx: Context) -> list[Touch]:
        return [replace(touch, sheet=self.sheet) for touch in super().touches(ctx)]

    @property
    def _is_text(self) -> bool:
        return not (self._is_folder or suffix_of(Path(self.path)) in (".parquet", ".xlsx"))

    @property
    def _is_folder(self) -> bool:
        return self.path.endswith(("/", "\\"))
