"""Rows of totals, which would otherwise be the most striking outliers of all."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.engine.errors import SetParameters
from oddflow.engine.points import Floats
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
_LONGEST_GROUP = 2000  # rows without a subtotal, after which none is looked for


class Totals:
    """Finds the totals of one file by their label and their arithmetic."""

    def __init__(self, source: CellSource) -> None:
        self.lines: list[int] = []
        self._source = source
        self._sums: dict[str, float] = defaultdict(float)
        self._sums_at_last_total: dict[str, float] = defaultdict(float)
        self._largest: dict[str, float] = defaultdict(float)
        self._rows = 0
        self._rows_at_last_total = 0
        self._first: tuple[int, dict[str, float]] | None = None
        """The line and numbers of the first row, which may be the sum of those to come."""
        self._ordinary_labels: set[str] = set()

    def count(self, frame: pl.DataFrame, sums: Mapping[str, float]) -> None:
        """Take note of rows that were read as data."""
        below_first = frame if self._rows else frame.slice(1)
        self._rows += frame.height
        for name, total in sums.items():
            self._sums[name] += total
        for name in islice(sums, _SUMMED_COLUMNS):
            ends = (below_first[name].min(), below_first[name].max())
            sizes = (abs(end) for end in ends if isinstance(end, int | float))
            self._largest[name] = max((self._largest[name], *sizes))

    def removed_from(self, block: Block, is_last: bool, decimals: Mapping[str, Mark]) -> Block:
        """The block without its totals. Raises if a row at the foot may or may not be one."""
        suspects = self._suspects(block.cells)
        if is_last or self._rows - self._rows_at_last_total < _LONGEST_GROUP:
            found = self._by_arithmetic(block, is_last, decimals)
            suspects = found | suspects | {row: label for row, label in found.items() if label}
        suspects = dict(sorted(suspects.items()))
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
            is_sum = label == _ANY_LABEL or (adds_up and self._rows + row > 1)
            if is_sum or (sums_up and not is_data[row - 1]):
                is_data[row], start, earlier = False, row + 1, above.copy()
                self.lines.append(block.lines[row])
                self._rows_at_last_total = self._rows + int(is_data[:row].sum())
            elif sums_up and self._rows + row > 0:
                raise self._doubt(
                    block.lines[row],
                    f"the row labelled {quoted(label)} looks like a totals row, but is not the sum "
                    "of the rows above",
                )
            else:
                self._ordinary_labels.add(label)
        self._sums_at_last_total.update(zip(names, earlier, strict=True))
        return block.where(pl.Series(is_data))

    def check_first_row(self) -> None:
        """After the last row: a long file's total may have stood on top, and been read as data."""
        if self._first and self._rows > _FEWEST_TERMS:
            line, first = self._first
            row = np.array(list(first.values()))
            sums = np.array([self._sums[name] for name in first]) - row
            if _is_telling(row, _of_many(sums, np.array([self._largest[n] for n in first]))):
                raise self._doubt(line, "this row is the sum of all the rows below it")

    def _by_arithmetic(
        self, block: Block, is_last: bool, decimals: Mapping[str, Mark]
    ) -> dict[int, str]:
        """The rows that chance would not make sums, and a last row without a label."""
        cells = block.cells
        is_bare = is_last and cells.width > 1 and cells[-1, 0] is None
        found = {cells.height - 1: ""} if is_bare else {}
        columns = [column for column in islice(cells, _SUMMED_COLUMNS) if _ends_in_number(column)]
        if not columns:
            return found
        names = [column.name for column in columns]
        values = np.column_stack([_loosely(c, decimals.get(c.name)) for c in columns])
        values = np.where(np.isfinite(values), values, 0)
        above = np.array([self._sums[name] for name in names])
        largest = np.array([self._largest[name] for name in names])
        group = above - [self._sums_at_last_total[name] for name in names]
        with np.errstate(all="ignore"):
            terms = self._rows - self._rows_at_last_total
            rows = list(_subtotals(values, group, terms, None if self.lines else largest))
            values[rows] = 0
            if is_last:
                rows += _at_foot(values, above, largest, self._rows, len(rows))
                values[rows] = 0
            is_first = not (self._rows or self.lines)
            if is_first and not is_last:
                self._first = block.lines[0], dict(zip(names, values[0], strict=True))
            elif is_first and len(values) > _FEWEST_TERMS:
                below = _of_many(values[1:].sum(axis=0), np.abs(values[1:]).max(axis=0))
                rows += [0] if _is_telling(values[0], below) else []
        return found | dict.fromkeys(rows, _ANY_LABEL)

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

    def _doubt(self, line: int, cause: str) -> Exception:
        source = self._source
        return source.refusal(
            source.place(line),
            f"{cause}. Leave it out with `skip_rows`, or set `keep_totals` if it is data.",
            source.options.fix_by_skipping(line, source.unit),
            SetParameters("Keep it as data", {"keep_totals": True}),
            parameter="skip_rows",
        )


def _subtotals(values: Floats, group: Floats, terms: int, largest: Floats | None) -> Iterator[int]:
    """The rows that add up those since the last such row.

    `group` sums `terms` earlier rows. Their `largest` is None once the file has shown a subtotal,
    after which a group may well have one row.
    """
    start = 0
    while len(window := values[start : start + max(_LONGEST_GROUP - terms, 0)]):
        sums = group + np.cumsum(window, axis=0) - window
        if largest is not None:
            sums = _of_many(sums, np.maximum.accumulate(np.abs(np.vstack([largest, window[:-1]]))))
        likely = np.flatnonzero(_agree(window, sums).sum(axis=1) > 1)
        # In a ledger, a payment may well equal the invoices before it: one column proves nothing.
        proved = (int(at) for at in likely if _is_telling(window[at], sums[at], columns=2))
        if (at := next(proved, None)) is None:
            return
        yield start + at
        start, group, terms, largest = start + at + 1, np.zeros_like(group), 0, None


def _at_foot(
    values: Floats, above: Floats, largest: Floats, earlier_rows: int, left_out: int
) -> Iterator[int]:
    """A row near the end that is the sum of all before it, and the mean that follows one."""
    for row in range(max(len(values) - _FOOT_ROWS, 0), len(values)):
        terms = np.count_nonzero(values[:row], axis=0) + earlier_rows
        sums = np.where(terms >= _FEWEST_TERMS, values[:row].sum(axis=0) + above, np.nan)
        sums = _of_many(sums, np.maximum(largest, np.abs(values[:row]).max(axis=0, initial=0)))
        is_long = (terms[_agree(values[row], sums)] >= _LONG_TABLE).any()
        is_total = _is_telling(values[row], sums, digits=0 if is_long else _TELLING_DIGITS)
        means = sums / max(earlier_rows + row - left_out, 1)
        follows_total = left_out and not values[row - 1].any()
        if is_total or (follows_total and _is_telling(values[row], means)):
            values[row], left_out = 0, left_out + 1
            yield row


def _of_many(sums: Floats, largest: Floats) -> Floats:
    """NaN for a sum that is all one term: a wild value that occurs twice is no total."""
    return np.where(_agree(np.abs(sums), largest), np.nan, sums)


def _is_telling(row: Floats, sums: Floats, columns: int = 1, digits: int = _TELLING_DIGITS) -> bool:
    """Whether a row agrees with sums in at least so many different columns, of so many digits."""
    is_sum = _agree(row, sums)
    agreed = np.unique(np.abs(sums[is_sum]))
    shown = sum(len(f"{value:.6g}".replace(".", "").strip("0")) for value in agreed)
    is_most = 2 * is_sum.sum() >= np.count_nonzero(row) or is_sum.sum() > 1
    return bool(is_most and len(agreed) >= columns and shown >= digits * columns)


def _loosely(cells: pl.Series, decimal: Mark | None) -> Floats:
    """The numbers among the cells, and NaN for the rest."""
    if cells.dtype == pl.String:
        first = numbers.present(cells).tail(_LONG_TABLE)
        if not numbers.castable(first) and (trim := amounts.trim_of(first, None, True)):
            cells = trim.off(cells)[1]
        cells = numbers.plain(cells, decimal or numbers.decimal_mark(cells)[0] or ".")
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _adds_up(row: Floats, sums: Floats) -> bool:
    """Whether at least half of the row's numbers are the sums of their columns."""
    telling = np.isfinite(row) & (row != 0)
    agreeing = _agree(row, sums)
    return bool(agreeing.any() and 2 * agreeing.sum() >= telling.sum())


def _agree(row: Floats, sums: Floats) -> NDArray[np.bool_]:
    is_close: NDArray[np.bool_] = np.abs(row - sums) <= _ROUNDING * np.abs(row)
    is_close &= np.isfinite(row) & (row != 0)
    return is_close


def _ends_in_number(cells: pl.Series) -> bool:
    last = cells.tail(_FOOT_ROWS).drop_nulls()
    return cells.dtype.is_numeric() or any(
        numbers.is_number(c) or amounts.is_money(c) for c in last
    )
