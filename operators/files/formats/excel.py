"""The table in a workbook."""

from collections.abc import Iterable, Iterator

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import SetParameters, counted, listed, named, suggest
from oddflow.operators.files.cells.layout import HEAD_ROWS, Row, find_layout, no_rows, value_columns
from oddflow.operators.files.cells.numbers import LONG_INTEGER
from oddflow.operators.files.cells.source import Block, CellSource, Wanted, numbered
from oddflow.operators.files.formats.markup import Markup
from oddflow.operators.files.formats.workbook import Sheet, sheets_of
from oddflow.operators.files.options import Kind, matches

_FIRST_BLOCK = 2000
_BLOCK = 100_000
_RECALCULATE = "Recalculate and save the workbook in a spreadsheet program."


class Excel(CellSource):
    unit = "row"

    _letters: dict[str, str]
    _declared: dict[str, Kind]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        sheet = self._sheet()
        layout = find_layout(self, _head(sheet, self.options.header_row or 1))
        sheet = sheet.filled_from(layout.first_line)
        self.unnamed = layout.unnamed
        self._letters = dict(zip(layout.names, sheet.cells.columns, strict=True))
        self._declared = self.options.declared_kinds(self._letters)
        if sheet.errors:
            self.notices.append(
                f"{counted(len(sheet.errors), 'cell')} with a spreadsheet error, which among "
                f"numbers is read as missing: {listed(sheet.errors)}."
            )
        cells = pl.DataFrame({name: self._column(sheet, name) for name in layout.names})
        lines = pl.int_range(1, cells.height + 1, eager=True)
        is_data = (lines >= layout.first_line) & ~lines.is_in(list(self.options.skip_rows))
        cells, lines = cells.filter(is_data), lines.filter(is_data)
        last = zip(lines.tail(HEAD_ROWS), cells.tail(HEAD_ROWS).rows(), strict=True)
        rows = cells.height - layout.footer(self, [_row(line, row) for line, row in last])
        cells, lines = cells.head(rows), lines.head(rows)
        self.kinds = {n: "number" for n, at in self._letters.items() if at in sheet.durations}
        self._tell_of(sheet.markup, lines)
        if sheet.markup.uncalculated and not any(column.count() for column in cells):
            raise self.refusal(None, f"its formulas were never calculated. {_RECALCULATE}")
        start, size = 0, _FIRST_BLOCK
        while start < cells.height:
            parallel.checkpoint()
            done = min((start + size) / cells.height, 1)
            yield Block(cells.slice(start, size), lines.slice(start, size), done)
            start, size = start + size, _BLOCK

    def place(self, line: int, column: str | None = None) -> str:
        if column is None or column not in self._letters:
            return super().place(line, column)
        return f'cell {self._letters[column]}{line}, column "{column}"'

    def _tell_of(self, markup: Markup, lines: pl.Series) -> None:
        """What the rows that were read look like in a spreadsheet program, where that differs."""
        read = set(lines) if markup != Markup() else set()
        names = {letter: name for name, letter in self._letters.items()}
        formulas = markup.uncalculated.items()
        if blank := [f"{letter}{row}" for letter, rows in formulas for row in rows]:
            self.notices.append(
                f"{counted(len(blank), 'formula')} never calculated, so read as blank: "
                f"{listed(blank, 5)}. {_RECALCULATE}"
            )
        spans = [(at, span) for at in names for span in markup.merged.get(at, ())]
        if merged := [f"{at}{first}:{at}{last}" for at, (first, last) in spans if first in read]:
            self.notices.append(
                f"repeated merged cells in each of their rows: {listed(merged, 5)}."
            )
        if hidden := [row for row in markup.hidden_rows if row in read]:
            self.notices.append(f"read the hidden {numbered(self.unit, hidden)} too.")
        if columns := [name for letter, name in names.items() if letter in markup.hidden_columns]:
            self.notices.append(f"read the hidden {named('column', columns)} too.")

    def _column(self, sheet: Sheet, name: str) -> pl.Series:
        """Cells spelled so that a stored number is read as just that, never as a code."""
        cells, is_number = sheet.cells[self._letters[name]], sheet.is_number[self._letters[name]]
        if self._declared.get(name) != "text":
            is_long = is_number & cells.str.contains(LONG_INTEGER)
            cells = (cells + ".0").zip_with(is_long, cells) if is_long.any() else cells
        if not (is_number & cells.str.contains(".", literal=True)).any():
            return cells
        if self.options.decimal == ",":
            is_stored = is_number & ~cells.str.contains(",", literal=True)
            return cells.str.replace(".", ",", literal=True).zip_with(is_stored, cells)
        self.point_columns = {*self.point_columns, name}
        return cells

    def _sheet(self) -> Sheet:
        sheets = {sheet.name: sheet for sheet in sheets_of(self.path)}
        chosen = self.options.sheet
        if chosen is not None:
            if name := matches([str(chosen)], sheets).get(str(chosen)):
                return sheets[name]
            if isinstance(chosen, int) and 1 <= chosen <= len(sheets):
                return list(sheets.values())[chosen - 1]
            cause = f'there is no `sheet` "{chosen}". {suggest(str(chosen), sheets)}'
            raise self.refusal(None, cause, *_choices(list(sheets)), parameter="sheet")
        filled = [name for name, sheet in sheets.items() if sheet.visible and _head(sheet)]
        tables = [name for name in filled if _holds_table(sheets[name])] or filled
        if not tables:
            raise no_rows(self.path)
        if len(tables) > 1:
            cause = f"several sheets hold a table: {listed(tables)}. Set `sheet` to one of them."
            raise self.refusal(None, cause, *_choices(tables), parameter="sheet")
        if others := [name for name in sheets if name != tables[0] and sheets[name].cells.height]:
            self.notices.append(
                f'read the sheet "{tables[0]}", not {listed(others)}. `sheet` overrides this.'
            )
        return sheets[tables[0]]


def _head(sheet: Sheet, first: int = 1) -> list[Row]:
    """The first rows that hold anything, from row `first` down."""
    if sheet.cells.is_empty():
        return []
    rows = (
        sheet.cells.with_row_index("line", 1)
        .slice(first - 1)
        .filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
        .head(HEAD_ROWS)
    )
    found = (_row(line, cells) for line, *cells in rows.rows())
    return [row for row in found if row.filled]


def _row(line: int, cells: Iterable[str | None]) -> Row:
    return Row(line, [(cell or "").strip() for cell in cells])


def _holds_table(sheet: Sheet) -> bool:
    """Notes are a column or two of prose; a table has a column of values, or is wider."""
    rows = _head(sheet)
    return len(rows) > 1 and (bool(value_columns(rows)) or sum(row.filled > 2 for row in rows) > 1)


def _choices(names: list[str]) -> list[SetParameters]:
    return [SetParameters(f'Read the sheet "{name}"', {"sheet": name}) for name in names[:8]]
