"""CSV and its relatives.

Runs of clean lines go to Polars. The head of the file, and any run that is not clean, goes to the
`csv` module, which is slow but can name the line at fault.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, SetParameters, counted
from oddflow.operators.files.cells.layout import HEAD_ROWS, Layout, Row, find_layout
from oddflow.operators.files.cells.source import Block, CellSource, Wanted
from oddflow.operators.files.formats import text
from oddflow.operators.files.formats.clean_csv import Parsed, parse_if_clean
from oddflow.operators.files.formats.separator import find_separator

csv.field_size_limit(max(csv.field_size_limit(), 4 * text.LONGEST_ROW))

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_MOST_TRAILING = 32


class Delimited(CellSource):
    escapes_formulas = True

    _separator: str
    _layout: Layout
    _line = 1
    """The number of the first line not yet parsed."""
    _unfinished = ""
    """The start of a row whose quoted text runs on into the next lines."""

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        chunks = text.chunks(self)
        head, done = next(chunks)
        rows = self._rows(self._find_separator(self._decoded(head)))
        if len(rows) < HEAD_ROWS and self._unfinished:
            rows += self._rest_of_row(chunks)
        top = (self.options.header_row or 0) + 2 * HEAD_ROWS
        self._layout = find_layout(
            self, [Row(line, list(map(str.strip, cells))) for line, cells in rows[:top]]
        )
        self.unnamed = self._layout.unnamed
        self._refuse_quoted_lines(rows[:top])
        yield self._block([row for row in rows if row.line >= self._layout.first_line], done)

        def parse(run: tuple[bytes, float]) -> tuple[bytes, float, Parsed | None]:
            types = {name: wanted(name) or pl.String() for name in self._layout.names}
            return *run, parse_if_clean(run[0], self._separator, types)

        # A mere look at the file stops after one more run, so only then is work done ahead.
        for chunk, done, parsed in parallel.ahead(parse, chunks, after=1):
            block = self._numbered(parsed, done)
            yield block or self._block(self._rows(self._decoded(chunk)), done)
        if self._unfinished:
            raise self._bad_quote(self._line)

    def _find_separator(self, head: str) -> str:
        """Settle the separator, and give back the head without any line that announces it."""
        announced = _SEP_LINE.match(head)
        if announced:
            head = head[announced.end() :]
        is_tsv = ".tsv" in self.path.name.lower() and "\t" in head
        self._separator = (
            self.options.separator
            or (announced[1] if announced and announced[1].isascii() else None)
            or ("\t" if is_tsv else find_separator(head))
        )
        # Where commas divide the fields, the convention is the English one.
        self.usual_decimal = "." if self._separator in ", " else None
        return head

    def _refuse_quoted_lines(self, rows: Sequence[Row]) -> None:
        """A spreadsheet that opened a CSV into one column saves each whole line in quotes."""
        if len(self._layout.names) > 1 or self.options.separator:
            return
        below = [row.cells[0] for row in rows if row.line >= self._layout.first_line and row.cells]
        for mark in ",;\t":
            marks = self._layout.names[0].count(mark)
            if marks and below and all(cell.count(mark) >= marks for cell in below):
                raise self.refusal(
                    self.place(self._layout.first_line),
                    "each whole line is in quotes, so the file has one column. Split it with Text "
                    "to Columns and save it again, or set `separator` if one column is right.",
                    SetParameters("Read it as one column", {"separator": self._separator}),
                    parameter="separator",
                )

    def _decoded(self, chunk: bytes) -> str:
        try:
            return chunk.decode()
        except UnicodeDecodeError as error:
            raise text.undecodable(self) from error

    def _rest_of_row(self, chunks: Iterator[tuple[bytes, float]]) -> list[Row]:
        for chunk, _ in chunks:
            if rows := self._rows(self._decoded(chunk)):
                return rows
        raise self._bad_quote(self._line)

    def _rows(self, chunk: str) -> list[Row]:
        """Split with the `csv` module, keeping back a last row that is still inside its quotes."""
        lines = list(io.StringIO(self._unfinished + chunk, newline=""))
        first, self._unfinished = self._line, ""
        for skipped in self.options.skip_rows:
            if first <= skipped < first + len(lines):
                lines[skipped - first] = "\n"
        for above in range(min((self.options.header_row or 0) - first, len(lines))):
            lines[above] = "\n"
        unpadded = lines
        if '" ' in chunk and self._separator != " ":
            padding = re.compile(rf'(?<!")" +(?={re.escape(self._separator)}|\r?$)')
            unpadded = [padding.sub('"', line) for line in lines]
        reader = csv.reader(unpadded, delimiter=self._separator, skipinitialspace=True, strict=True)
        rows = []
        try:
            for cells in reader:
                rows.append(Row(self._line, cells))
                self._line = first + reader.line_num
        except csv.Error as error:
            self._unfinished = "".join(lines[self._line - first :])
            if "end of data" not in str(error) or len(self._unfinished) > text.LONGEST_ROW:
                raise self._bad_quote(self._line) from error
        return rows

    def _block(self, rows: Sequence[Row], done: float) -> Block:
        names = self._layout.names
        width = len(names)
        empty = {row.line for row in rows if len(row.cells) != width and _is_blank(row)}
        self.skip_empty(sorted(empty.difference(self.options.skip_rows)))
        rows = [row for row in rows if row.line not in empty]
        cells = [row.cells if len(row.cells) == width else self._fitted(row) for row in rows]
        flat = list(chain.from_iterable(cells))
        columns = [pl.Series(name, flat[at::width], pl.String) for at, name in enumerate(names)]
        lines = pl.Series([row.line for row in rows], dtype=pl.Int64)
        return Block(pl.DataFrame(columns), lines, done)

    def _fitted(self, row: Row) -> list[str]:
        """A row of another length, if all it lacks is trailing separators."""
        names = self._layout.names
        lacking = names[len(row.cells) :]
        has_names = self.options.header is not False
        if has_names and 0 < len(lacking) <= _MOST_TRAILING and self._layout.unnamed >= {*lacking}:
            return row.cells + [""] * len(lacking)
        fixes = [self.options.fix_by_skipping(row.line, self.unit)]
        if row.line <= HEAD_ROWS and len(row.cells) > len(names):
            fixes.append(SetParameters(f"Line {row.line} is the header", {"header_row": row.line}))
        raise self.refusal(
            self.place(row.line),
            f"the row has {counted(len(row.cells), 'field')}, but the table has "
            f"{counted(len(names), 'column')}. Correct the line, or leave it out with `skip_rows`. "
            "If many lines are like it, check `separator` and `header_row`.",
            *fixes,
            parameter="skip_rows",
        )

    def _bad_quote(self, line: int) -> OddflowError:
        return self.refusal(
            self.place(line),
            "a field opens with a quote that is not closed at its end. Correct the line, or leave "
            "it out with `skip_rows`.",
            self.options.fix_by_skipping(line, self.unit),
            parameter="skip_rows",
        )

    def _numbered(self, parsed: Parsed | None, done: float) -> Block | None:
        """The rows with their lines, unless they begin inside quotes or hold one to leave out."""
        if parsed is None or self._unfinished:
            return None
        cells, breaks = parsed
        lines = pl.Series(np.arange(self._line, self._line + cells.height))
        end = self._line + cells.height
        if breaks is not None:
            lines += breaks.cum_sum() - breaks
            end += int(breaks.sum())
        if any(self._line <= skipped < end for skipped in self.options.skip_rows):
            return None
        self._line = end
        return Block(cells, lines, done)


def _is_blank(row: Row) -> bool:
    return not "".join(row.cells).strip()
