"""JSON Lines: one object on each line, whose keys are the columns."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import listed
from oddflow.engine.frames import POLARS_FAILURES
from oddflow.operators.files.cells.source import (
    Block,
    CellSource,
    Wanted,
    first_line,
)
from oddflow.operators.files.formats import text
from oddflow.operators.files.formats.clean_csv import count_in_bytes, count_in_text

_MOST_CELLS_AT_ONCE = 25_000_000
_GLIMPSE_LINES = 100


class JsonLines(CellSource):
    has_header = False

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        self.usual_decimal = "."
        self._nested: set[str] = set()
        first = 1
        keys: set[str] = set()

        def parse(run: tuple[bytes, float]) -> tuple[bytes, float, pl.DataFrame | None]:
            return *run, self._if_regular(run[0], wanted)

        for chunk, done, cells in parallel.ahead(parse, self._chunks(), after=2):
            end = first + count_in_bytes(chunk, "\n") + (not chunk.endswith(b"\n"))
            numbers = pl.int_range(first, end, eager=True)
            skipped = {line for line in self.options.skip_rows if first <= line < end}
            if cells is None or cells.height != len(numbers) or skipped:
                lines = dict(enumerate(chunk.split(b"\n"), first))
                lines = {n: line for n, line in lines.items() if line.strip() and n not in skipped}
                cells, numbers = self._line_by_line(lines, wanted), pl.Series(list(lines))
            first = end
            keys.update(cells.columns)
            self._check_size(len(keys), cells.height)
            floats = (column.name for column in cells if column.dtype == pl.Float64)
            self.point_columns = {*self.point_columns, *floats}
            if cells.height:
                yield Block(cells, numbers, done)
        if self._nested:
            self.notices.append(
                f"kept the lists or objects in {listed(sorted(self._nested))} as text."
            )

    def _chunks(self) -> Iterator[tuple[bytes, float]]:
        return text.chunks(self)

    def _if_regular(self, chunk: bytes, wanted: Wanted) -> pl.DataFrame | None:
        """The rows, unless a line is broken. Looking for keys takes longer than parsing does.

        The first lines have shown every key if each colon in the run is in some text or comes
        before a value that was read. Nulls, and colons written as escapes, upset that count.
        """
        with suppress(*POLARS_FAILURES):
            if b"null" not in chunk and b"\\u003" not in chunk:
                cells = self._parsed(chunk, _types(chunk, _GLIMPSE_LINES), wanted)
                values = sum(column.count() for column in cells)
                if count_in_bytes(chunk, ":") == values + count_in_text(cells, ":").sum():
                    return cells
            return self._parsed(chunk, _types(chunk), wanted)
        return None

    def _line_by_line(self, lines: Mapping[int, bytes], wanted: Wanted) -> pl.DataFrame:
        if not lines:
            return pl.DataFrame()
        lines = {number: _standard(line) for number, line in lines.items()}
        chunk = b"\n".join(lines.values())
        try:
            found = _types(chunk)
        except POLARS_FAILURES:
            found = dict.fromkeys(self._keys(lines), pl.String())
        try:
            cells = self._parsed(chunk, found, wanted)
            cause = "not every line holds one object with values"
        except POLARS_FAILURES as error:
            cells, cause = pl.DataFrame(), first_line(error)
        if cells.height != len(lines):
            self._keys(lines)
            raise self.refusal(None, f"cannot read it as JSON Lines: {cause}. Save it again.")
        return cells

    def _parsed(self, chunk: bytes, found: dict[str, pl.DataType], wanted: Wanted) -> pl.DataFrame:
        self._check_size(len(found), count_in_bytes(chunk, "\n"))
        self._nested.update(name for name, dtype in found.items() if dtype.is_nested())
        schema = {
            name: dtype
            if dtype in (pl.Int64, pl.Float64) and wanted(name) != pl.String
            else pl.String
            for name, dtype in found.items()
        }
        return pl.read_ndjson(_plainly_text(chunk), schema=schema)

    def _check_size(self, keys: int, lines: int) -> None:
        self.check_width(keys)
        if keys * lines > _MOST_CELLS_AT_ONCE:
            cause = f"its lines have {keys:,} keys but share few, so they make no table."
            raise self.refusal(None, cause)

    def _keys(self, lines: Mapping[int, bytes]) -> list[str]:
        """The keys as Python finds them, which is slow but can name a broken line."""
        keys: dict[str, object] = {}
        for number, line in lines.items():
            try:
                row = json.loads(line.decode())
                json.dumps(row, allow_nan=False, ensure_ascii=False).encode()
            except UnicodeDecodeError as error:
                raise text.undecodable(self) from error
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise self.refusal(
                    self.place(number),
                    "this is not one valid JSON object. Correct the line, or leave it out with "
                    "`skip_rows`.",
                    self.options.fix_by_skipping(number, self.unit),
                    parameter="skip_rows",
                )
            keys |= row
        return list(keys)


def constant(word: str) -> str | None:
    """Python writes NaN and Infinity, which JSON lacks."""
    return None if word == "NaN" else word


def _standard(line: bytes) -> bytes:
    if b"NaN" in line or b"Infinity" in line:
        with suppress(ValueError, RecursionError):  # a broken line is named later
            return json.dumps(json.loads(line.decode(), parse_constant=constant)).encode()
    return line


def _types(chunk: bytes, lines: int | None = None) -> dict[str, pl.DataType]:
    """Each key's type, in the first `lines` or in all."""
    return dict(pl.scan_ndjson(_plainly_text(chunk), infer_schema_length=lines).collect_schema())


def _plainly_text(chunk: bytes) -> bytes:
    """A space keeps Polars from taking the first bytes for a compressed stream."""
    return chunk if chunk.startswith(b"{") else b" " + chunk
