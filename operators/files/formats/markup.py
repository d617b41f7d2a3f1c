"""What the XML of an xlsx workbook says beyond its values, which is all that fastexcel gives."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from defusedxml.ElementTree import fromstring

from oddflow.engine import parallel

_PIECE_BYTES = 4 << 20
_MOST_COLUMNS = 16_384
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) [^>]*hidden="(?:1|true)"[^>]*>')
_FORMULA = re.compile(
    rb'c r="([A-Z]{1,3})(\d+)"([^>]*)>\s*<(?:\w+:)?f(?:\s[^>]*)?(?:/>|>[^<]*</(?:\w+:)?f>)\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)


@dataclass(frozen=True)
class Markup:
    """Of one sheet. Rows count from 1, and columns go by their letters."""

    merged: dict[str, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    """The first and last row of each range that spans several, under its first column."""
    uncalculated: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[str] = field(default_factory=set)


def markup_of(archive: zipfile.ZipFile) -> dict[str, Markup]:
    """By the name of each sheet. Empty for other kinds of workbook."""
    members = set(archive.namelist())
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
