"""What a workbook says beyond its values, which is all that fastexcel gives."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from defusedxml.ElementTree import fromstring, iterparse

from oddflow.engine import parallel

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_PIECE_BYTES = 4 << 20
_MOST_COLUMNS = 16_384
_MOST_ROWS = 1 << 20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) [^>]*hidden="(?:1|true)"[^>]*>')
_FORMULA = re.compile(
    rb'c r="([A-Z]{1,3})(\d+)"([^>]*)>\s*<(?:\w+:)?f(?:\s[^>]*)?(?:/>|>[^<]*</(?:\w+:)?f>)\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_MARKUP = re.compile(rb'rows-spanned="(?!1")|visibility="(?:collapse|filter)')


@dataclass(frozen=True)
class Markup:
    """Of one sheet. Rows count from 1, and columns go by their letters."""

    merged: dict[str, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    """The first and last row of each range that spans several, under its first column."""
    uncalculated: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[str] = field(default_factory=set)


def markup_of(archive: zipfile.ZipFile) -> dict[str, Markup]:
    """By the name of each sheet. Empty for xlsb, as no library gives it."""
    members = set(archive.namelist())
    if "content.xml" in members:
        return _of_ods(archive)
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= members:
        return {}
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    # Programs that write formulas without calculating them ask for that to be done on loading.
    is_pending = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link, "")
        member = target[1:] if target.startswith("/") else f"xl/{target}"
        if member in members:
            with archive.open(member) as xml:
                found[sheet.get("name", "")] = _scanned(xml, is_pending)
    return found


def markup_of_xls(workbook: bytes) -> dict[str, Markup]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=workbook, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception:  # of any kind. The reader of the values is laxer, and has the last word.
        return {}
    found: dict[str, Markup] = {}
    for sheet in book.sheets():
        markup = found[sheet.name] = Markup()
        for top, below, left, _ in sheet.merged_cells:
            if below - top > 1:
                markup.merged[column_letters(left)].append((top + 1, below))
        markup.hidden_rows.extend(at + 1 for at, row in sheet.rowinfo_map.items() if row.hidden)
        hidden = (at for at, column in sheet.colinfo_map.items() if column.hidden)
        markup.hidden_columns.update(map(column_letters, hidden))
    return found


def _of_ods(archive: zipfile.ZipFile) -> dict[str, Markup]:
    with archive.open("content.xml") as xml:
        if not any(map(_ODS_MARKUP.search, _whole_rows(xml))):
            return {}
    found, markup, rows, columns = {}, Markup(), 0, 0
    with archive.open("content.xml") as xml:
        for _, element in iterparse(xml):
            is_hidden = element.get(f"{_ODS}visibility", "visible") != "visible"
            if element.tag == f"{_ODS}table-column":
                first, columns = columns, columns + _count(element, "columns-repeated")
                span = range(first, min(columns, _MOST_COLUMNS) * is_hidden)
                markup.hidden_columns.update(map(column_letters, span))
            elif element.tag == f"{_ODS}table-row":
                parallel.checkpoint()
                first, rows, place = rows + 1, rows + _count(element, "rows-repeated"), 0
                markup.hidden_rows.extend(range(first, (min(rows, _MOST_ROWS) + 1) * is_hidden))
                for cell in element:
                    if (height := _count(cell, "rows-spanned")) > 1:
                        markup.merged[column_letters(place)].append((first, first + height - 1))
                    place += _count(cell, "columns-repeated")
                element.clear()
            elif element.tag == f"{_ODS}table":
                found[element.get(f"{_ODS}name", "")] = markup
                markup, rows, columns = Markup(), 0, 0
    return found


def _count(element: "Element", what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))


def column_letters(index: int) -> str:
    rest, last = divmod(index, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def _scanned(xml: IO[bytes], is_pending: bool) -> Markup:
    """Parsing a sheet as XML takes ten times as long as reading its values, so it is searched."""
    markup, zeros = Markup(), []
    for piece in _whole_rows(xml):
        if b"mergeCell" in piece:
            for letter, first, last in _MERGED.findall(piece):
                if int(first) < int(last):
                    markup.merged[letter.decode()].append((int(first), int(last)))
        for tag in _HIDDEN.finditer(piece) if b'hidden="' in piece else ():
            place = {key: int(n) for key, n in re.findall(rb' (r|min|max)="(\d+)"', tag[0])}
            if b"r" in place:
                markup.hidden_rows.append(place[b"r"])
            span = range(place.get(b"min", 1) - 1, min(place.get(b"max", 0), _MOST_COLUMNS))
            markup.hidden_columns.update(map(column_letters, span))
        for letter, row, kind, value in _FORMULA.findall(piece) if _has_formulas(piece) else ():
            if value == b"0":
                zeros.append((letter.decode(), int(row)))
            elif value:
                is_pending = False
            elif b't="str"' not in kind:  # whose result may well be ""
                markup.uncalculated[letter.decode()].append(int(row))
    for letter, row in zeros if is_pending else ():
        markup.uncalculated[letter].append(row)
    return markup


def _has_formulas(piece: bytes) -> bool:
    return b"<f" in piece or b":f>" in piece


def _whole_rows(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while more := xml.read(_PIECE_BYTES):
        parallel.checkpoint()
        rows, end, after = more.rpartition(b"row>")
        if end:
            yield rest + rows + end
        rest = after if end else rest + after
    yield rest
