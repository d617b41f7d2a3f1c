"""JSON Lines: one object on each line, whose keys are the columns."""

import json
from collections.abc import Iterator, Mapping

import polars as pl

from oddflow.operators.files import text
from oddflow.operators.files.source import POLARS_FAILURES, Block, Source, Wanted, first_line

_MOST_CELLS_AT_ONCE = 25_000_000


class JsonLines(Source):
    has_header = False

    _seen: frozenset[str] = frozenset()

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        self.usual_decimal = "."
        first, skipped = 1, set(self.options.skip_rows)
        for chunk, done in text.chunks(self):
            lines = {
                number: line
                for number, line in enumerate(chunk.split(b"\n"), first)
                if line.strip() and number not in skipped
            }
            first += chunk.count(b"\n")
            if lines:
                yield Block(self._cells(lines, wanted), pl.Series(list(lines)), done)

    def _cells(self, lines: Mapping[int, bytes], wanted: Wanted) -> pl.DataFrame:
        # The space keeps Polars from taking the first bytes for a compressed stream.
        chunk = b" " + b"\n".join(lines.values())
        try:
            found = dict(pl.scan_ndjson(chunk, infer_schema_length=None).collect_schema())
        except POLARS_FAILURES:
            found = dict.fromkeys(self._keys(lines), pl.String())
        self._seen = self._seen.union(found)
        self.check_width(len(self._seen))
        if len(self._seen) * len(lines) > _MOST_CELLS_AT_ONCE:
            cause = f"its lines have {len(self._seen):,} keys but share few, so they make no table."
            raise self.refusal(self.place(min(lines)), cause)
        schema = {
            name: dtype
            if dtype in (pl.Int64, pl.Float64) and wanted(name) != pl.String
            else pl.String
            for name, dtype in found.items()
        }
        try:
            cells = pl.read_ndjson(chunk, schema=schema)
            cause = "not every line holds one object with values"
        except POLARS_FAILURES as error:
            cells, cause = pl.DataFrame(), first_line(error)
        if cells.height != len(lines):
            self._keys(lines)
            raise self.refusal(None, f"cannot read it as JSON Lines: {cause}. Save it again.")
        return cells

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
                    "this is not one valid JSON object (which has null, never NaN). Correct the "
                    "line, or leave it out with `skip_rows`.",
                    self.options.fix_by_skipping(number, self.unit),
                    parameter="skip_rows",
                )
            keys |= row
        return list(keys)
