"""CSV and its relatives.

Runs of clean lines go to Polars. The head of the file, and any run that is not clean, goes to the
`csv` module, which is slow but can name the line at fault.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, SetParameters, counted
from oddflow.operators.files.cells.layout import HEAD_ROWS, Layout, Row, find_layout, names_columns
from oddflow.operators.files.cells.source import LONGEST_ROW, Block, CellSource, Wanted, numbered
from oddflow.operators.files.formats import text
from oddflow.operators.files.formats.clean_csv import Parsed, parse_if_clean
from oddflow.operators.files.formats.separator import GAP, Alignment, find_separator
from oddflow.operators.files.parts import table_name

if TYPE_CHECKING:
    from _csv import Reader

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_ROW))

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# One such line may be a header, such as "# of items", and #1001 is an order.
_COMMENT = re.compile(r"#(?![0-9,;]|[A-Fa-f0-9]{6}|[A-Z]+-?[0-9]|N/A|[A-Z/0]+[!?])|% |//")
_COMMENTS = re.compile(rf"(?:(?:{_COMMENT.pattern}|[;!*] (?!.*;)).*\n(?:\r?\n)*){{2,}}")
_RULER = re.compile(r"[-=+ ]*[-=]{3}[-=+ ]*")
_MOST_TRAILING = 32


class Delimited(CellSource):
    escapes_formulas = True

    _separator: str
    _layout: Layout
    _line = 1
    """The number of the first line not yet parsed."""
    _unfinished = ""
    """The start of a row whose quoted text runs on into the next lines."""
    _held: Sequence[Row] = ()
    """The last rows so far, if they could be a footer or a line that was cut off."""
    _fewest: int
    """The fields of the shortest row that the file's habits explain."""
    _splits_on_gaps = False
    _alignment: Alignment | None = None

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        self._comments: list[int] = []
        chunks = text.chunks(self)
        rows, done = self._head(chunks)
        top = (self.options.header_row or 0) + 2 * HEAD_ROWS
        self._layout = find_layout(self, list(map(_stripped, rows[:top])))
        self.unnamed = self._layout.unnamed
        self._refuse_quoted_lines(rows[:top])
        rows = [row for row in rows if row.line >= self._layout.first_line]
        self._fewest = self._habitual_width(rows)
        may_pad = self._fewest < len(self._layout.names)
        yield self._block(self._without_end(rows), done)

        def parse(run: tuple[bytes, float, bool]) -> tuple[bytes, float, Parsed | None]:
            chunk, done, is_doubtful = run
            if is_doubtful or self._splits_on_gaps:
                return chunk, done, None
            types = {name: wanted(name) or pl.String() for name in self._layout.names}
            return chunk, done, parse_if_clean(chunk, self._separator, types, may_pad)

        # A mere look at the file stops after one more run, so only then is work done ahead.
        for chunk, done, parsed in parallel.ahead(parse, self._with_ends_apart(chunks), after=1):
            if block := self._numbered(parsed, done):
                if self._held:
                    yield self._block(self._held, done)
                self._held = ()
            yield block or self._block(self._without_end(self._rows(self._decoded(chunk))), done)
        if self._unfinished:
            raise self._bad_quote(self._line)
        yield self._block(self._last_rows(), 1, is_end=len(self._held) < 2)
        if self._comments:
            self.notices.append(f"skipped the comments on {numbered(self.unit, self._comments)}.")

    def _head(self, chunks: Iterator[tuple[bytes, float]]) -> tuple[list[Row], float]:
        """The first rows, below any run of comments. One of those may be the header."""
        chunk, done = next(chunks)
        head, comments = self._decoded(chunk), []
        while not self.options.header_row and (found := _COMMENTS.match(head)):
            if head.count("\n", found.end()) < HEAD_ROWS and (more := next(chunks, None)):
                head, done = head + self._decoded(more[0]), more[1]
                if len(head) < LONGEST_ROW:
                    continue
            elif found.end() < len(head):
                comments, head = list(io.StringIO(found[0], newline="")), head[found.end() :]
            break
        self._line += len(comments)
        rows = self._rows(self._find_separator(head))
        if len(rows) < HEAD_ROWS and self._unfinished:
            rows += self._rest_of_row(chunks)
        self._comments = [line for line, comment in enumerate(comments, 1) if comment.strip()]
        if comments and self.options.header is not False:
            below = list(map(_stripped, rows[:HEAD_ROWS]))
            bare = (Row(n, self._split(comments[n - 1].lstrip("#%/ "))) for n in self._comments)
            # Of two such lines, the second gives the units.
            headers = [row for row in list(bare)[-2:] if names_columns(row, below)]
            if headers and headers[-1].line == self._comments[-1]:
                self._comments.remove(headers[0].line)
                rows.insert(0, headers[0])
        return rows, done

    def _habitual_width(self, rows: Sequence[Row]) -> int:
        """Some programs leave out a row's empty last fields. A lone short row is a fault."""
        width = len(self._layout.names)
        needed = width - sum(
            1 for _ in takewhile(self.unnamed.__contains__, self._layout.names[::-1])
        )
        widths = [
            len(r.cells) for r in rows[:-1] if self._layout.has_values(r) and not self._is_note(r)
        ]
        short = [fields for fields in widths if fields < needed]
        # Between spaces, an empty field in the middle of a row would not show either.
        if (
            len(short) < max(2, len(widths) // 100)
            or self._separator == " "
            or self._splits_on_gaps
        ):
            return width
        self.notices.append(
            "some rows have fewer fields than the header, so their last columns were read as blank."
        )
        return min(short)

    def _is_sound(self, row: Row) -> bool:
        return len(row.cells) == len(self._layout.names) and self._layout.has_values(row)

    def _with_ends_apart(
        self, chunks: Iterator[tuple[bytes, float]]
    ) -> Iterator[tuple[bytes, float, bool]]:
        """The runs of lines. Last lines that may be the file's footer come apart, marked so."""
        for chunk, done in chunks:
            last = chunk[chunk.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
            if self._is_sound(Row(0, self._split(last))):
                yield chunk, done, False
                continue
            start = len(chunk)
            for _ in range(HEAD_ROWS):
                start = chunk.rfind(b"\n", 0, max(start - 1, 0)) + 1
            if start:
                yield chunk[:start], done, False
            yield chunk[start:], done, True

    def _without_end(self, rows: list[Row]) -> list[Row]:
        """Hold back the last rows, from where they stop being plainly the table's."""
        rows = [*self._held, *rows]
        doubtful = takewhile(lambda row: not self._is_sound(row), reversed(rows[-HEAD_ROWS:]))
        end = len(rows) - len(list(doubtful))
        self._held = rows[end:]
        return rows[:end]

    def _last_rows(self) -> Sequence[Row]:
        notes = self._layout.footer(self, list(map(_stripped, self._held)))
        rows = self._held[: len(self._held) - notes]
        last = next((row for row in reversed(rows) if not _is_blank(row)), None)
        if last and len(last.cells) < self._fewest < len(self._layout.names):
            raise self.refusal(
                self.place(last.line),
                f"the last row has {counted(len(last.cells), 'field')}, fewer than is usual in "
                "this file, so it seems cut off. Correct it, or leave it out with `skip_rows`.",
                self.options.fix_by_skipping(last.line, self.unit),
                parameter="skip_rows",
            )
        return rows

    def _find_separator(self, head: str) -> str:
        """Settle the separator, and give back the head without any line that announces it."""
        announced = _SEP_LINE.match(head)
        if announced:
            head = head[announced.end() :]
        is_tsv = ".tsv" in table_name(self.path).lower() and "\t" in head
        self._separator = (
            self.options.separator
            or (announced[1] if announced and announced[1].isascii() else None)
            or ("\t" if is_tsv else find_separator(head))
        )
        # Where commas divide the fields, the convention is the English one.
        self.usual_decimal = "." if self._separator in (",", " ", GAP) else None
        if self._separator in (" ", GAP):
            self._alignment = Alignment.of(head)
        if self._separator == GAP:
            self._separator, self._splits_on_gaps = "\t", True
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
        reader = self._reader(lines, '" ' in chunk)
        rows = []
        try:
            for cells in reader:
                if self._alignment and len(cells) < self._alignment.width:
                    cells = self._alignment.cells(lines[self._line - first]) or cells
                rows.append(Row(self._line, cells))
                self._line = first + reader.line_num
        except csv.Error as error:
            self._unfinished = "".join(lines[self._line - first :])
            if "end of data" not in str(error) or len(self._unfinished) > LONGEST_ROW:
                raise self._bad_quote(self._line) from error
        return rows

    def _reader(self, lines: Iterable[str], pads_quotes: bool) -> "Reader":
        if self._splits_on_gaps:
            lines = (re.sub(rf"{GAP}+", "\t", line.strip()) + "\n" for line in lines)
        elif self._separator == " ":
            lines = (line.rstrip(" \r\n") + "\n" for line in lines)
        elif pads_quotes:
            padding = re.compile(rf'(?<!")" +(?={re.escape(self._separator)}|\r?$)')
            lines = (padding.sub('"', line) for line in lines)
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)

    def _split(self, line: str) -> list[str]:
        try:
            return next(self._reader([line], pads_quotes=True))
        except csv.Error:
            return []

    def _block(self, rows: Sequence[Row], done: float, is_end: bool = False) -> Block:
        names = self._layout.names
        width = len(names)
        empty = {row.line for row in rows if len(row.cells) != width and _is_blank(row)}
        skipped = sorted(empty.difference(self.options.skip_rows))
        self.skip_empty(skipped)
        if width == 1:  # as a spreadsheet saves a blank cell
            self.valueless_count += 0 if is_end else len(skipped)
        comments = [row.line for row in rows if self._is_note(row)]
        self._comments += comments
        left_out = empty.union(comments)
        rows = [row for row in rows if row.line not in left_out]
        cells = [row.cells if len(row.cells) == width else self._fitted(row) for row in rows]
        flat = list(chain.from_iterable(cells))
        columns = [pl.Series(name, flat[at::width], pl.String) for at, name in enumerate(names)]
        lines = pl.Series([row.line for row in rows], dtype=pl.Int64)
        return Block(pl.DataFrame(columns), lines, done)

    def _is_note(self, row: Row) -> bool:
        """A comment or a ruled line. A row of data may start with # too."""
        first = row.cell(0)
        if not (_COMMENT.match(first) or (row.filled == 1 and _RULER.fullmatch(first))):
            return False
        is_prose, has_values = first.startswith(("# ", "##")), self._layout.has_values(row)
        if len(row.cells) == len(self._layout.names):
            return is_prose and not has_values
        return is_prose or not has_values

    def _fitted(self, row: Row) -> list[str]:
        """A row of another length, if all it lacks is trailing separators, or that is a habit."""
        names = self._layout.names
        lacking = names[len(row.cells) :]
        has_names = self.options.header is not False
        is_bare = (
            has_names and len(lacking) <= _MOST_TRAILING and self._layout.unnamed >= {*lacking}
        )
        if lacking and (is_bare or self._fewest < len(names)):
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


def _stripped(row: Row) -> Row:
    return Row(row.line, list(map(str.strip, row.cells)))


def _is_blank(row: Row) -> bool:
    return not "".join(row.cells).strip().strip("\x1a")  # with which DOS ended a file
