"""Readers. Their paths become variables."""

import codecs
import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import NamedTuple

from oddflow.engine.schema import UNKNOWN, Column, Kind, Role, Schema
from oddflow.processes.rapidminer.settings import fields
from oddflow.processes.rapidminer.translation import Data, Translation
from oddflow.processes.rapidminer.variables import MACRO, Unsupported
from oddflow.processes.rapidminer.wire import KIND_UNKNOWN

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("numeric", "integer", "real", "2", "3", "4"), "number"),
    **dict.fromkeys(("nominal", "text", "binominal", "polynominal", "1", "5", "6", "7"), "text"),
    **dict.fromkeys(("date_time", "date", "9", "10"), "date"),
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("", "attribute", "regular"), "regular"),
    "id": "id",
    "label": "label",
}
_SAMPLE_ROLES: dict[str, dict[str, Role]] = {
    "//Samples/data/Iris": {"id": "id", "label": "label"},
    "//Samples/data/Titanic Training": {"Survived": "label"},
    "//Samples/data/Sonar": {"class": "label"},
    "//Samples/data/Golf": {"Play": "label"},
    "//Samples/data/Ripley-Set": {"label": "label"},
    "//Samples/data/Polynomial": {"label": "label"},
}
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "a": "%p",
    "EEE": "%a",
    "EEEE": "%A",
    "Z": "%z",
    "SSS": "%3f",
}


class _Described(NamedTuple):
    """A column as the import wizard recorded it."""

    place: int
    column: Column
    selected: bool
    role: str


def retrieve(t: Translation) -> None:
    entry = t.variables.expanded(t.settings.text("repository_entry"))
    path = unbound(t, entry, entry.rpartition("/")[2], "repository entry")
    if any("model" in end.port.lower() for end in t.wanted.get("exa", ())):
        t.differs("RapidMiner's models cannot be read. Train it again here, and use Store Model.")
        t.outputs["exa"] = t.add("load_model", {"path": path})["mod"]
        return
    roles = _SAMPLE_ROLES.get(entry, {})
    if not roles:
        t.differs("a repository stores roles and a file does not. Set ids and labels in `roles`.")
    exa = t.add("read", {"path": path, "roles": dict(roles)})["exa"]
    known = UNKNOWN.with_columns(Column(name, KIND_UNKNOWN, role) for name, role in roles.items())
    t.outputs["exa"] = replace(exa, spec=known)


def read_csv(t: Translation) -> None:
    settings = t.settings
    separator = settings.word("column_separators", ";").replace("\\t", "\t").removeprefix("\\")
    single = len(separator.encode()) == 1 and separator != "s"
    if not single:
        t.differs("the separator is detected, as Read takes no pattern for it.")
    if settings.flag("use_quotes", True):
        settings.require("quotes_character", '"')
    else:
        t.differs("double quotes around a field count as quotes.")
    escape = settings.word("escape_character", "\\")
    t.differs(f"{escape} is no escape character: it stays in the text, and a quote is doubled.")
    if settings.flag("skip_comments"):
        t.differs("comment lines are left out only above the header. List others in `skip_rows`.")
    # Left to itself, Read would have to guess what the comma in 1,234 is.
    point = "." if settings.flag("grouped_digits") else None
    options = {
        "separator": separator.replace("\t", "tab").replace(" ", "space") if single else None,
        "decimal": settings.choice("decimal_character", ".", {".": point, ",": ","}),
        "encoding": _encoding(settings.word("encoding", "SYSTEM")),
    }
    _read(t, "csv_file", options, int(settings.number("starting_row", 1)))


def read_excel(t: Translation) -> None:
    settings = t.settings
    by_name = settings.word("sheet_selection") == "sheet name"
    name, number = settings.text("sheet_name"), settings.number("sheet_number", 1)
    cells = settings.word("imported_cell_range", "A1")
    start = re.match(r"[A-Z]*([0-9]{1,7})", cells)
    if cells != "A1":
        t.differs(f"the whole sheet is read, not only the cells {cells}.")
    _read(t, "excel_file", {"sheet": name if by_name else number}, int(start[1]) if start else 1)


def _read(t: Translation, key: str, options: Data, first_row: int) -> None:
    settings = t.settings
    described = _described(settings.pairs("data_set_meta_data_information"))
    header, lines = _header(t, first_row)
    theirs = {f"column_{d.place + 1}": d.column.name for d in described}
    named = {d.column.name if header else f"column_{d.place + 1}": d for d in described}
    used = {name: d.column for name, d in named.items() if d.selected}
    dates = [name for name, column in used.items() if column.kind == "date"]
    written = t.variables.expanded(settings.text(key))
    if "file" in t.inputs and not t.inputs["file"].source:  # it comes from Loop Files
        t.take("file")
        written = t.variables.bind("each file", "file")
    parameters = {
        "path": written if t.variables.is_bound(written) else _source(t, written),
        "roles": {name: c.role for name, c in used.items() if c.role != "regular"},
        "types": {name: c.kind for name, c in used.items() if c.kind in ("text", "date")},
        "date_format": _date_format(settings.word("date_format")) if dates else None,
        **options,
        **lines,
    }
    if "%y" in (parameters["date_format"] or ""):
        t.differs("two-digit years run from 1970 to 2069, not from 80 years ago.")
    exa = t.add("read", parameters)["exa"]
    if not described:
        t.outputs["exa"] = exa if header else exa.spelling(r"^att(\d+)$", r"column_\1")
        return
    if unselected := [name for name in named if name not in used]:
        exa = t.add("select_attributes", {"drop": unselected}, "columns", exa=exa)["exa"]
    if header:
        t.differs("columns are found by the names in the header, not by their place.")
    else:
        names = {name: theirs[name] for name in used}
        exa = t.add("rename", {"names": names}, "names", exa=exa)["exa"]
    whole = [d.place for d in described] == list(range(len(described)))
    typed = all(column.kind != KIND_UNKNOWN for column in used.values())
    roles = {d.role: d.column.name for d in described if d.selected and d.role not in _ROLES}
    t.outputs["exa"] = replace(exa, spec=Schema(tuple(used.values()), whole and typed), roles=roles)


def _header(t: Translation, first_row: int) -> tuple[bool, Data]:
    """Whether a row names the columns, and Read's parameters for that."""
    settings = t.settings
    annotations = settings.pairs("annotations")
    marked = {
        int(row) + first_row: kind for row, kind in annotations if re.fullmatch("[0-9]{1,7}", row)
    }
    row = next((row for row, kind in marked.items() if kind == "Name"), None)
    if "use_header_row" in settings or "header_row" in settings:
        settings.ignore("first_row_as_names", "header_row")
        if settings.flag("use_header_row", True):
            row = int(settings.number("header_row", 1))
            marked |= dict.fromkeys(range(row + 1, min(first_row, row + 1000)), "")
    elif settings.flag("first_row_as_names", True):
        row = row or first_row
    start = row or first_row
    return row is not None, {
        "header": row is not None,
        "header_row": start if start > 1 else None,
        "skip_rows": sorted(other for other in marked if other > (row or 0)),
    }


def _described(entries: list[tuple[str, str]]) -> list[_Described]:
    described = []
    for place, entry in entries:
        parts = fields(entry)
        if len(parts) < 4 or not re.fullmatch("[0-9]{1,7}", place):
            raise Unsupported(f'its description of a column, "{entry}", makes no sense.')
        *name, selected, kind, role = parts
        column = Column(".".join(name), _KINDS.get(kind, KIND_UNKNOWN), _ROLES.get(role, "ignore"))
        described.append(_Described(int(place), column, selected != "false", role))
    return sorted(described, key=lambda d: d.place)


def _encoding(theirs: str) -> str | None:
    try:
        return None if theirs == "SYSTEM" else codecs.lookup(theirs.removeprefix("x-")).name
    except (LookupError, ValueError) as error:
        raise Unsupported(f'oddflow does not know the encoding "{theirs}".') from error


def _date_format(java: str) -> str | None:
    def ours(part: re.Match[str]) -> str:
        if part[1] is None and part[0] not in _DATE_FIELDS:
            raise Unsupported(f'oddflow has nothing for "{part[0]}" in the date format "{java}".')
        return part[1] if part[1] is not None else _DATE_FIELDS[part[0]]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", ours, java) or None


def _source(t: Translation, written: str) -> str:
    path = PureWindowsPath(written)  # which understands both kinds of slash
    relative = written and not path.anchor and "://" not in written
    try:
        is_there = relative and (t.surroundings.folder / path.as_posix()).is_file()
    except OSError:
        is_there = False
    if is_there:
        return t.variables.for_file(written, path.stem, path.as_posix())
    return unbound(t, written, path.stem, "file")


def unbound(t: Translation, origin: str, name: str, what: str) -> str:
    path = t.variables.for_file(origin or t.name, MACRO.sub("", name), None)
    was = f'what was the {what} "{origin}"' if origin else "the data"
    t.needs(f"{t.variables.written(path)[1:]}: a file for {was}")
    return path
