"""CSV and its relatives.

Polars parses each run of lines straight into numbers. It pads short rows, trips on stray quotes
and drops leading zeros, all in silence, so a run is first screened for those. The head of the
file, and any run that fails, goes to the `csv` module, which is slow but can name the line.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from oddflow.engine.errors import OddflowError, SetParameters, counted
from oddflow.operators.files import text
from oddflow.operators.files.layout import HEAD_ROWS, Layout, Row, find_layout
from oddflow.operators.files.separator import find_separator
from oddflow.operators.files.source import POLARS_FAILURES, Block, Source, Wanted

csv.field_size_limit(max(csv.field_size_limit(), 4 * text.LONGEST_ROW))

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_TAKEN_FOR_COMPRESSED = re.compile(rb"x[\x01^\x9c\xda]|\x1f\x8b|\(\xb5")  # by Polars
_CACHE_SIZED = 1 << 18


class Delimited(Source):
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
            self, [Row(line, [cell.strip() for cell in cells]) for line, cells in rows[:top]]
        )
        self.unnamed = self._layout.unnamed
        yield self._block([row for row in rows if row.line >= self._layout.first_line], done)
        for chunk, done in chunks:
            yield self._parsed_fast(chunk, wanted, done) or self._block(
                self._rows(self._decoded(chunk)), done
            )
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
        cells = [row.cells if len(row.cells) == width else self._fitted(row) for row in rows]
        flat = pl.Series(list(chain.from_iterable(cells)), dtype=pl.String)
        columns = {name: flat.gather_every(width, index) for index, name in enumerate(names)}
        lines = pl.Series([row.line for row in rows], dtype=pl.Int64)
        return Block(pl.DataFrame(columns), lines, done)

    def _fitted(self, row: Row) -> list[str]:
        """A row of another length, if all it lacks is trailing separators."""
        names = self._layout.names
        if not any(cell.strip() for cell in row.cells):
            return [""] * len(names)
        lacking = names[len(row.cells) :]
        if lacking and self.options.header is not False and self._layout.unnamed >= set(lacking):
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

    def _parsed_fast(self, chunk: bytes, wanted: Wanted, done: float) -> Block | None:
        """The block as Polars parses it, or None if that might be wrong."""
        separator = self._separator
        has_quotes = b'"' in chunk
        if (
            self._unfinished
            or _TAKEN_FOR_COMPRESSED.match(chunk)
            or (has_quotes and not _is_regularly_quoted(chunk, separator))
        ):
            return None
        as_text = dict.fromkeys(self._layout.names, pl.String())
        typed = {name: wanted(name) or pl.String() for name in as_text}
        if pl.Int64() in typed.values() and _has_leading_zero(chunk, separator):
            typed |= {name: pl.String() for name, dtype in typed.items() if dtype == pl.Int64}
        cells = _parsed(chunk, separator, typed)
        if cells is None and typed != as_text:
            cells = _parsed(chunk, separator, dict(as_text))
        if cells is None:
            return None
        if cells.to_series(-1).has_nulls():
            within_text = _in_text(cells, separator).sum() if has_quotes else 0
            if _count(chunk, separator) - within_text != cells.height * (cells.width - 1):
                return None
        lines = pl.Series(np.arange(self._line, self._line + cells.height))
        end = self._line + cells.height
        if has_quotes and _count(chunk, "\n") > cells.height - (not chunk.endswith(b"\n")):
            breaks = _in_text(cells, "\n")
            lines += breaks.cum_sum() - breaks
            end += int(breaks.sum())
        if any(self._line <= skipped < end for skipped in self.options.skip_rows):
            return None
        self._line = end
        return Block(cells, lines, done)


def _parsed(chunk: bytes, separator: str, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    try:
        return pl.read_csv(chunk, has_header=False, separator=separator, schema=schema)
    except POLARS_FAILURES:
        return None


def _in_text(cells: pl.DataFrame, letter: str) -> pl.Series:
    """How often each row holds `letter` within its fields."""
    counts = pl.col(pl.String).str.count_matches(letter, literal=True)
    none = pl.repeat(0, cells.height, dtype=pl.Int64)
    return cells.select(pl.sum_horizontal(none, counts)).to_series()


def _is_regularly_quoted(chunk: bytes, separator: str) -> bool:
    """Whether quotes come in pairs that open at the start of a field and close at its end."""
    letters = np.frombuffer(chunk, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    is_edge = np.zeros(256, bool)
    is_edge[list(f'{separator}"\r\n'.encode())] = True
    # Clipping makes a quote at either end of the chunk its own neighbour, which is an edge.
    return bool(
        len(quotes) % 2 == 0
        and is_edge[letters.take(quotes[0::2] - 1, mode="clip")].all()
        and is_edge[letters.take(quotes[1::2] + 1, mode="clip")].all()
    )


def _has_leading_zero(chunk: bytes, separator: str) -> bool:
    """Whether any field may start with a zero and another digit."""
    if chunk[:1] == b"0" and chunk[1:2].isdigit():
        return True
    letters = np.frombuffer(chunk, np.uint8)
    for start in range(0, len(letters), _CACHE_SIZED):
        piece = letters[start : start + _CACHE_SIZED + 2]
        # Line ends, tabs, spaces and quotes all sort before "#".
        found = (piece[:-2] == ord(separator)) | (piece[:-2] < ord("#"))
        found &= piece[1:-1] == ord("0")
        found &= piece[2:] - ord("0") < 10
        if found.any():
            return True
    return False


def _count(chunk: bytes, letter: str) -> int:
    """`chunk.count(letter)`, five times as fast."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(letter)))
