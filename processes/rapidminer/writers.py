"""Writers. Their paths become variables."""

import re
from dataclasses import replace
from itertools import count
from pathlib import PureWindowsPath

from oddflow.engine.schema import Schema
from oddflow.processes.rapidminer.translation import Translation
from oddflow.processes.rapidminer.wire import Wire


def write_csv(t: Translation) -> None:
    is_tsv = t.settings.word("column_separator", ";") in ("\t", "\\t")
    if not is_tsv and t.settings.word("column_separator", ";") != ",":
        t.differs("fields are separated by commas.")
    _write(t, t.take("exa"), "csv_file", ".tsv" if is_tsv else ".csv")


def write_excel(t: Translation) -> None:
    _write(t, t.take("exa"), "excel_file", ".xlsx")


def store(t: Translation) -> None:
    given = t.take("exa")
    _write(
        t, given, "repository_entry", ".parquet" if isinstance(given.spec, Schema) else ".oddmodel"
    )


def _write(t: Translation, given: Wire, key: str, suffix: str) -> None:
    """Always into a folder of its own, so that a stranger's process overwrites nothing."""
    written = t.variables.expanded(t.settings.text(key))
    stem = re.sub(r"[^\w -]+", "_", PureWindowsPath(written).stem[:60]).strip("_ ") or "result"
    taken = {str(value).casefold() for value in t.variables.values.values()}
    names = (f"out/{stem}{f'_{n}' if n > 1 else ''}{suffix}" for n in count(1))
    file = next(name for name in names if name.casefold() not in taken)
    path = t.variables.for_file(f"to {file}", f"{stem}_file", file)
    t.differs(f'it writes "{file}", not "{written}".')
    op, port = ("store_model", "mod") if suffix == ".oddmodel" else ("write", "exa")
    t.outputs["exa"] = replace(t.add(op, {"path": path}, **{port: given})[port], spec=given.spec)
