"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from oddflow.engine import parallel
from oddflow.operators.files.cells.source import Block, CellSource, Wanted
from oddflow.operators.files.formats import text
from oddflow.operators.files.options import Kind

_BLOCK_CELLS = 200_000
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*(\{|[a-z]+)(.*)$""", re.I | re.M
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("numeric", "real", "integer"), "number"),
    **dict.fromkeys(("{", "string"), "text"),
}


class Arff(CellSource):
    unit = "row"
    longest_row = text.LONGEST_WHOLE

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        import arff

        types: list[str] = []

        def as_text(attribute: re.Match[str]) -> str:
            """The library knows no dates, and cuts the fractions off what is called an integer."""
            name, kind, rest = attribute.groups()
            types.append(kind.lower())
            is_known = kind.lower() in (*_KINDS, "date") and kind != "{"
            return f"@attribute {name} {'string' if is_known else kind + rest}"

        try:
            found = arff.loads(
                _ATTRIBUTE.sub(as_text, text.whole(self)), return_type=arff.DENSE_GEN
            )
            names = [name for name, _ in found["attributes"]]
            self.check_width(len(names))
            self.kinds = {n: _KINDS[t] for n, t in zip(names, types, strict=True) if t in _KINDS}
            self.point_columns = names
            rows = list(found["data"])
        except (arff.ArffException, ValueError, IndexError) as error:
            fault = re.sub(r",? at line -1", "", str(error))[:200].rstrip(".")
            raise self.refusal(None, f"cannot read it as ARFF: {fault}. Correct it.") from error
        start, remaining = 0, iter(rows)
        while some := list(islice(remaining, max(_BLOCK_CELLS // len(names), 1))):
            parallel.checkpoint()
            lines = pl.int_range(start + 1, start + len(some) + 1, eager=True)
            start += len(some)
            cells = pl.DataFrame(some, dict.fromkeys(names, pl.String), orient="row")
            yield Block(cells, lines, start / len(rows)).where(
                ~lines.is_in([*self.options.skip_rows])
            )
