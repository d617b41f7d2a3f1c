"""Rows of totals, which would otherwise be the most striking outliers of all."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.engine.errors import SetParameters
from oddflow.operators.files.cells import numbers
from oddflow.operators.files.cells.source import Block, CellSource
from oddflow.operators.files.options import Mark, quoted

_WORDS = (
    "(?:grand |sub[- ]?)?total(?:s|e|es)?|totaal|sum|summe|summa|suma|somme|zwischensumme"
    "|gesamt(?:summe|ergebnis)?|razem|итого|всего|合计|总计|合計|average|avg|mean|mittelwert"
)
_MENTIONS_TOTAL = rf"(?i)^(?:{_WORDS})(?:$|[ :(])| total:?$"
_SAYS_TOTAL = re.compile(rf"(?:{_WORDS})(?:\s*:| \(.*\))?", re.IGNORECASE)
_LABEL_COLUMNS = 3
_ROUNDING = 1e-4


class Totals:
    """Finds the totals of one file by their label and their arithmetic."""

    def __init__(self, source: CellSource) -> None:
        self.lines: list[int] = []
        self._source = source
        self._sums: dict[str, float] = defaultdict(float)
        self._sums_at_last_total: dict[str, float] = defaultdict(float)
        self._rows = 0
        self._ordinary_labels: set[str] = set()

    def count(self, sums: Mapping[str, float], rows: int) -> None:
        """Take note of rows that were read as data."""
        self._rows += rows
        for name, total in sums.items():
            self._sums[name] += total

    def removed_from(self, block: Block, is_last: bool, decimals: Mapping[str, Mark]) -> Block:
        """The block without its totals. Raises if a row at the foot may or may not be one."""
        suspects = self._suspects(block.cells, is_last)
        if not suspects:
            return block
        names = block.cells.columns
        values = np.column_stack(
            [_loosely(cells, decimals.get(cells.name)) for cells in block.cells]
        )
        above = np.array([self._sums[name] for name in names])
        earlier = np.array([self._sums_at_last_total[name] for name in names])
        is_data = np.ones(len(values), bool)
        start = 0
        for order, (row, label) in enumerate(suspects.items()):
            with np.errstate(all="ignore"):
                above += np.nansum(values[start:row], axis=0)
                adds_up = _adds_up(values[row], above) or _adds_up(values[row], above - earlier)
            start = row
            if label in self._ordinary_labels:
                continue
            at_foot = is_last and len(values) - row == len(suspects) - order
            sums_up = at_foot and _SAYS_TOTAL.fullmatch(label) and not np.isnan(values).all()
            if (adds_up and self._rows + row > 1) or (sums_up and not is_data[row - 1]):
                is_data[row], start, earlier = False, row + 1, above.copy()
                self.lines.append(block.lines[row])
            elif sums_up and self._rows + row > 0:
                raise self._doubt(block.lines[row], label)
            else:
                self._ordinary_labels.add(label)
        self._sums_at_last_total.update(zip(names, earlier, strict=True))
        return block.where(pl.Series(is_data))

    def _suspects(self, cells: pl.DataFrame, is_last: bool) -> dict[int, str]:
        """The rows labelled like a total, and a last row that lacks its label, in order."""
        suspects = {}
        if is_last and cells.width > 1 and cells[-1, 0] is None:
            suspects[cells.height - 1] = ""
        for column in islice(cells, _LABEL_COLUMNS):
            if column.dtype == pl.String:
                rows = column.str.contains(_MENTIONS_TOTAL).arg_true()
                labelled = zip(rows, column.gather(rows), strict=True)
                suspects |= {
                    row: text for row, text in labelled if text not in self._ordinary_labels
                }
        return dict(sorted(suspects.items()))

    def _doubt(self, line: int, label: str) -> Exception:
        source = self._source
        return source.refusal(
            source.place(line),
            f"the row labelled {quoted(label)} looks like a totals row, but is not the sum of the "
            "rows above. Leave it out with `skip_rows`, or set `keep_totals` if it is data.",
            source.options.fix_by_skipping(line, source.unit),
            SetParameters("Keep it as data", {"keep_totals": True}),
            parameter="skip_rows",
        )


def _loosely(cells: pl.Series, decimal: Mark | None) -> NDArray[np.float64]:
    """The numbers among the cells, and NaN for the rest."""
    if cells.dtype == pl.String:
        cells = numbers.plain(cells, decimal or numbers.decimal_mark(cells)[0] or ".")
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _adds_up(row: NDArray[np.float64], sums: NDArray[np.float64]) -> bool:
    """Whether at least half of the row's numbers are the sums of their columns."""
    telling = np.isfinite(row) & (row != 0)
    agreeing = np.abs(row - sums)[telling] <= _ROUNDING * np.abs(row[telling])
    return bool(agreeing.any() and 2 * agreeing.sum() >= telling.sum())
