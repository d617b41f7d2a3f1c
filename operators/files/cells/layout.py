"""Where the table is among the first rows of a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, zip_longest
from pathlib import Path
from typing import NamedTuple

from oddflow.engine.errors import OddflowError, SetParameters, listed
from oddflow.operators.files.cells import amounts, dates, formulas, numbers
from oddflow.operators.files.cells.source import CellSource, numbered
from oddflow.operators.files.options import quoted

HEAD_ROWS = 100
"""How many rows are looked at, from `header_row` or the top."""

_MISSING = re.compile(numbers.MISSING)
_NOTE = re.compile(r"^(?:[*†‡©]|[#(\[]\d*\s|\d\)\s|\(c\)|[-=_]{3})|^\D+:(?:\s|$)")
_UNIT = re.compile(
    r"[-–—=]+|[\[(][^0-9].*[\])]|\S*[°%‰µΩ²³€$£℃]\S*|(?!(?i:n/a))[A-Za-z1]\w{0,3}/\w{1,4}"
    r"|[nmcdhkMG]?(?:m[23]?|g|s|l|L|t|A|V|W|Wh|VA|J|N|Nm|K|Pa|Hz|B|bar|mol|[Oo]hm)"
    r"|(?i:deg ?[CF]?|rpm|psi|pp[mb]|dB|sec|min|h|hrs?|days|years|pcs|ft|lbs?|mph|eur|usd|gbp)|C|F"
    r"|[0-9]{1,3}[sdn]"  # the widths and types of an RDB file
)


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Stripped of padding; blank cells are empty strings."""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One for each column of the file; those that the header leaves blank are made up."""
    unnamed: frozenset[str]
    first_line: int
    """Data starts on this line, or after it."""
    valued: Sequence[int] = ()
    """The columns that hold mostly numbers, dates or flags."""
    longest_label: int = 0
    """The most words that a first cell has among the first rows."""

    def has_values(self, row: Row) -> bool:
        """Whether a row is plainly one of the table's, so that no footer starts above it."""
        if not self.valued:
            return row.filled > 1 or len(self.names) == 1
        cells = filter(None, (row.cell(index).strip() for index in self.valued))
        return any(_is_value(cell) or _MISSING.match(cell) for cell in cells)

    def footer(self, source: CellSource, last: Sequence[Row]) -> int:
        """How many of a file's last rows are notes. A line that was cut off is not one."""
        notes = 0
        for count, row in enumerate(reversed(last), 1):
            above = last[-count - 1] if count < len(last) else row
            is_apart = not above.filled or above.line < row.line - 1
            is_short = len(row.cells) < len(self.names) or row.cell(0).endswith(":")
            if self.has_values(row) and not (is_short and is_apart and not _is_value(row.cell(0))):
                break
            if row.filled and self._is_note(row, is_apart):
                notes = count
        if lines := [row.line for row in last[len(last) - notes :] if row.filled]:
            source.notices.append(f"skipped the notes on {numbered(source.unit, lines)}.")
        return notes

    def _is_note(self, row: Row, is_apart: bool) -> bool:
        first = next(filter(None, row.cells))
        words = len(first.split())
        if len(self.names) > 1 and self.valued and re.match(r"\D+:\s", first):
            return True
        if len(self.names) == 1 or row.filled == len(self.names):
            # "broken" at the end of a column of numbers is a fault to be told of.
            return (
                words > self.longest_label + 1 and bool(self.valued) and (is_apart or ":" in first)
            )
        return bool(is_apart or _NOTE.search(first) or words > self.longest_label + 1)


class NoRows(OddflowError):
    """A file has no data. Among the parts of a table, that is no fault."""


def no_rows(file: Path) -> NoRows:
    return NoRows(f'"{file.name}": there are no data rows. Check how it was saved.')


def find_layout(source: CellSource, rows: Sequence[Row]) -> Layout:
    """Find the header, and tell `source.notices` what is passed over."""
    options = source.options
    rows = [row for row in rows if row.filled and row.line not in options.skip_rows]
    if options.header_row:
        rows = [row for row in rows if row.line >= options.header_row]
        if not rows or rows[0].line != options.header_row:
            raise source.refusal(
                source.place(options.header_row),
                "no row of the table starts here. Change `header_row`.",
                SetParameters("Find the header automatically", {"header_row": None}),
                parameter="header_row",
            )
    rows = rows[:HEAD_ROWS]
    if not rows:
        raise no_rows(source.path)
    source.check_width(max(len(row.cells) for row in rows))
    if options.header is False:
        return _named(source, Row(0, [""] * len(rows[0].cells)), rows, rows[0].line)

    rows = _without_notes(rows)
    valued = value_columns(rows)
    at = 0 if options.header_row else _header_index(rows, valued, trusted=bool(options.header))
    header, body = rows[at], rows[at + 1 :]
    if not (options.header or options.header_row) and _is_data(header, valued, body):
        raise source.refusal(
            source.place(header.line),
            f"this looks like data, not column names ({', '.join(map(quoted, header.cells[:3]))})."
            " Set `header` to false if the file has no names, or to true if these are the names."
            " If the names are further down, set `header_row`.",
            SetParameters("The file has no header", {"header": False}),
            SetParameters("These are the column names", {"header": True}),
            parameter="header",
        )
    if at:
        source.notices.append(
            f"skipped {numbered(source.unit, [row.line for row in rows[:at]])} above the header "
            f"on {source.place(header.line)}. `header_row` overrides this."
        )
        header = _with_names_from_above(header, rows[at - 1])
    if len(body) > 1 and _is_units(body[0], valued):
        source.notices.append(f"skipped the units on {source.place(body[0].line)}.")
        body = body[1:]
    return _named(source, header, body, body[0].line if body else header.line + 1)


def names_columns(comment: Row, rows: Sequence[Row]) -> bool:
    """Whether a comment above these rows is their header."""
    rows = [row for row in rows[:HEAD_ROWS] if row.filled]
    if not rows or not 1 < len(comment.cells) == len(rows[0].cells):
        return False
    valued = value_columns(rows)
    return not valued or _is_data(rows[0], valued, ())


def _without_notes(rows: Sequence[Row]) -> Sequence[Row]:
    """In a short file, the notes at the foot would outvote the table."""
    last = max((at for at, row in enumerate(rows) if any(map(_is_value, row.cells))), default=0)
    is_foot = last and all(row.filled < rows[last].filled for row in rows[last + 1 :])
    return rows[: last + 1] if is_foot else rows


def value_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers, dates or flags, judged well below any title."""
    lower = (row.cells for row in rows[len(rows) // 2 :][:20])
    columns = enumerate(zip_longest(*lower, fillvalue=""))
    return [index for index, cells in columns if _mostly_values(cells)]


def _mostly_values(cells: Sequence[str]) -> bool:
    others = list(filterfalse(_is_value, cells))
    words = sum(bool(cell) and not _MISSING.match(cell) for cell in others)
    return len(cells) - len(others) >= max(words, 1)


def _is_value(cell: str) -> bool:
    return bool(
        numbers.is_number(cell)
        or cell.lower() in ("true", "false")
        or dates.spelling(cell)
        or amounts.is_money(cell)
    )


def _header_index(rows: Sequence[Row], valued: Sequence[int], trusted: bool) -> int:
    """The first row that is as full as the table's rows, since titles and notes are not."""
    lower = rows[len(rows) // 2 :]
    full = sorted(row.filled for row in lower)[3 * len(lower) // 4]
    left = min(next(index for index, cell in enumerate(row.cells) if cell) for row in lower)

    def is_full(row: Row) -> bool:
        is_note = row.cell(left).startswith("#") or row.cell(left).endswith(":")
        # An index column is often saved without a name.
        return row.filled + (not row.cell(left)) >= full and not (is_note and row.filled < 3)

    at = next((index for index, row in enumerate(rows) if is_full(row)), 0)
    if trusted or (valued and not _is_data(rows[at], valued, ())):
        return at
    # A header with gaps is less full than the data below it.
    for index in reversed(range(at)):
        if not _is_data(rows[index], valued, ()):
            enough = full / 2 if valued else (full + 1) / 2
            return index if rows[index].filled >= enough else at
    return 0 if valued else at


def _is_data(row: Row, valued: Sequence[int], body: Sequence[Row]) -> bool:
    if not valued:
        columns = enumerate(row.cells)
        return all(any(other.cell(index) == cell for other in body) for index, cell in columns)
    if body and _counts_columns(row, valued, body[0]):
        return False
    cells = [cell for index in valued if (cell := row.cell(index))]
    if not cells:
        return list(valued) != [0]  # only an index may lack a name
    values = sum(bool(_is_value(cell) or _MISSING.match(cell)) for cell in cells)
    return 2 * values >= len(cells)


def _counts_columns(row: Row, valued: Sequence[int], below: Row) -> bool:
    """Whether the names are 0, 1, 2 as pandas gives them, or years, and plainly unlike the data."""
    numbered_at = [index for index in valued if re.fullmatch("[0-9]{1,5}", row.cell(index))]
    counts = [int(row.cell(index)) for index in numbered_at]
    if len(counts) < 2 or counts != list(range(counts[0], counts[0] + len(counts))):
        return False
    others = [row.cell(index) for index in valued if not row.cell(index).isdigit()]
    if counts[0] in range(1, 1900) or any(_is_value(c) or _MISSING.match(c) for c in others):
        return False
    return any(others) or all("." in below.cell(index) for index in numbered_at)


def _is_units(row: Row, valued: Sequence[int]) -> bool:
    """Whether a row holds only units. A cell such as "kg" in a text column could well be data."""
    others = filter(None, map(row.cell, set(range(len(row.cells))).difference(valued)))
    return (
        any(row.cell(index) for index in valued)
        and all(_UNIT.fullmatch(cell) and not _is_value(cell) for cell in row.cells if cell)
        and not any(cell[0].isalpha() for cell in others)
    )


def _with_names_from_above(header: Row, above: Row) -> Row:
    """In a header of two rows, a column outside any group is named only in the upper one."""
    if above.filled < 2 or above.line != header.line - 1:
        return header
    return Row(header.line, [cell or above.cell(index) for index, cell in enumerate(header.cells)])


def _named(source: CellSource, header: Row, body: Sequence[Row], first_line: int) -> Layout:
    given = [unicodedata.normalize("NFC", name).replace("\u00a0", " ") for name in header.cells]
    if source.escapes_formulas:
        given = [formulas.unescaped_name(name) for name in given]
    if body and all(len(row.cells) > len(given) and row.cells[-1] == "" for row in body):
        given.append("")  # every row but the header ends with a separator
    taken, seen = set(given), Counter[str]()
    names = []
    for index, name in enumerate(given):
        seen[name] += 1
        if not name or seen[name] > 1:
            name = f"{name}_{seen[name]}" if name else f"column_{index + 1}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    if renamed := [new for old, new in zip(given, names, strict=True) if old and old != new]:
        source.notices.append(f"numbered the repeated column names: {listed(renamed)}.")
    unnamed = frozenset(new for old, new in zip(given, names, strict=True) if not old)
    labels = (len(row.cell(0).split()) for row in body[: len(body) // 2 + 1])
    return Layout(names, unnamed, first_line, value_columns(body), max(labels, default=0))
