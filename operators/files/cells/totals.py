"""Rows of totals, which would otherwise be the most striking outliers of all."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.engine.errors import SetParameters
from oddflow.operators.files.cells import amounts, numbers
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
_ANY_LABEL = "\0"
_FOOT_ROWS = 3
_SUMMED_COLUMNS = 12
# 1, 1, 1, 3 adds up by chance. It takes several digits, or many terms, to show a total.
_FEWEST_TERMS = 3
_TELLING_DIGITS = 3
_LONG_TABLE = 10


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
        suspects = self._suspects(block.cells)
        if is_last:
            suspects = dict(sorted((self._at_foot(block.cells, decimals) | suspects).items()))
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
                adds_up |= label == _ANY_LABEL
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

    def _at_foot(self, cells: pl.DataFrame, decimals: Mapping[str, Mark]) -> dict[int, str]:
        """A last row without a label, and one near the end that chance would not make a sum."""
        found = {cells.height - 1: ""} if cells.width > 1 and cells[-1, 0] is None else {}
        columns = [column for column in islice(cells, _SUMMED_COLUMNS) if _ends_in_number(column)]
        if not columns:
            return found
        values = np.column_stack([_loosely(c, decimals.get(c.name)) for c in columns])
        for row in range(max(cells.height - _FOOT_ROWS, 0), cells.height):
            with np.errstate(all="ignore"):
                sums = np.nansum(values[:row], axis=0) + [self._sums[c.name] for c in columns]
                terms = np.count_nonzero(np.nan_to_num(values[:row]), axis=0) + self._rows
                is_sum = _agree(values[row], sums) & (terms >= _FEWEST_TERMS)
            digits = sum(len(f"{abs(v):.6g}".replace(".", "").strip("0")) for v in sums[is_sum])
            is_most = 2 * is_sum.sum() >= np.count_nonzero(np.nan_to_num(values[row]))
            is_long = self._rows + row >= _LONG_TABLE and (terms[is_sum] >= _LONG_TABLE).any()
            if (is_most or is_sum.sum() > 1) and (digits >= _TELLING_DIGITS or is_long):
                found[row] = _ANY_LABEL
        return found

    def _suspects(self, cells: pl.DataFrame) -> dict[int, str]:
        """The rows labelled like a total, in order."""
        suspects: dict[int, str] = {}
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
        first = numbers.present(cells).tail(_LONG_TABLE)
        if not numbers.castable(first) and (trim := amounts.trim_of(first, None, True)):
            cells = trim.off(cells)[1]
        cells = numbers.plain(cells, decimal or numbers.decimal_mark(cells)[0] or ".")
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _adds_up(row: NDArray[np.float64], sums: NDArray[np.float64]) -> bool:
    """Whether at least half of the row's numbers are the sums of their columns."""
    telling = np.isfinite(row) & (row != 0)
    agreeing = _agree(row, sums)
    return bool(agreeing.any() and 2 * agreeing.sum() >= telling.sum())


def _agree(row: NDArray[np.float64], sums: NDArray[np.float64]) -> NDArray[np.bool_]:
    is_close = np.abs(row - sums) <= _ROUNDING * np.abs(row)
    return np.logical_and(np.isfinite(row) & (row != 0), is_close)


def _ends_in_number(cells: pl.Series) -> bool:
    last = cells.tail(_FOOT_ROWS).drop_nulls()
    return cells.dtype.is_numeric() or any(
        numbers.is_number(c) or amounts.is_money(c) for c in last
    )
