"""Which files a path stands for, and which format each is in."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO, Any, Literal, TypeVar
from urllib.parse import unquote

from oddflow.engine.errors import OddflowError, closest, listed

File = TypeVar("File", bound=PurePath)
Format = Literal["delimited", "json_lines", "json", "arff", "excel", "parquet"]

_COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_SELDOM_TABLES = (".log", ".asc", ".prn", ".psv")
_TEXT: dict[str, Format] = {
    **dict.fromkeys(_SELDOM_TABLES, "delimited"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".data"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson"), "json_lines"),
    ".json": "json",
    ".arff": "arff",
}
_FORMATS: dict[str, Format] = {
    **_TEXT,
    **{suffix + packing: name for suffix, name in _TEXT.items() for packing in _COMPRESSED},
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
FORMATS = (*_FORMATS, ".zip")
"""The endings of the files that can be read."""
ZIP_FAILURES = (zipfile.BadZipFile, RuntimeError, zlib.error, lzma.LZMAError, EOFError, OSError)
_PASSED_OVER = (".", "_", "~$")  # hidden files, markers such as _SUCCESS, and Excel's lock files
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def suffix_of(path: PurePath) -> str:
    """Such as ".csv" or ".csv.gz", in lower case."""
    is_packed = path.suffix.lower() in _COMPRESSED
    return "".join(path.suffixes[-2:] if is_packed else [path.suffix]).lower()


def format_of(path: Path) -> Format:
    suffix = suffix_of(PurePath(table_name(path)))
    if suffix in ("", *_COMPRESSED) or (suffix == ".xls" and _is_plain_text(path)):
        return "delimited"
    if suffix not in _FORMATS:
        raise OddflowError(
            f'"{path.name}": cannot read "{suffix}" files. Save it as CSV, TSV, JSON, ARFF, '
            "Parquet or a workbook; if it is delimited text, rename it to .csv.",
            parameter="path",
        )
    return _FORMATS[suffix]


def _is_plain_text(path: Path) -> bool:
    """Many a web site's "export to Excel" is delimited text by that name."""
    with suppress(*ZIP_FAILURES), path.open("rb") as file, unpacked(path, file) as stream:
        start = stream.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
        return bool(start) and not start.startswith((b"\xd0\xcf", b"PK", b"<", b"\t"))
    return False


def table_name(path: Path) -> str:
    """The name of the file, or of the one table in it if it is a zip."""
    if suffix_of(path) != ".zip":
        return path.name
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePath(name): name for name in archive.namelist() if name[-1:] != "/"}
    except ZIP_FAILURES as error:
        cause = f'"{path.name}": cannot read it as a zip: {error}. Check or replace it.'
        raise OddflowError(cause, parameter="path") from error
    tables = [m for m in members if suffix_of(m) in _FORMATS and _is_visible(m.parts)]
    tables = _without(tables, ".txt", ".json", *_SELDOM_TABLES)
    if len(tables) != 1:
        found = f"several tables: {listed(tables)}" if tables else "no table file"
        raise OddflowError(
            f'"{path.name}" holds {found}. Unpack it, and read the file or folder that you want.',
            parameter="path",
        )
    return members[tables[0]]


@contextmanager
def unpacked(path: Path, file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The bytes of the table in an open file, out of any zip or other packing."""
    with ExitStack() as opened:
        name = table_name(path)
        if suffix_of(path) == ".zip":
            file = opened.enter_context(opened.enter_context(zipfile.ZipFile(file)).open(name))
        if unpack := _COMPRESSED.get(PurePath(name).suffix.lower()):
            file = opened.enter_context(unpack(file))
        yield file


def find_parts(path: Path) -> tuple[list[Path], list[Path]]:
    """The files of a table in natural order, and what else a folder holds."""
    try:
        if path.is_file():
            return [path], []
        found = _entries(path) if path.is_dir() else _matches(path)
        parts = [entry for entry in found if entry.is_file() and suffix_of(entry) in FORMATS]
        parts = _without(parts, ".json", ".zip", *_SELDOM_TABLES)
        if not parts:
            raise _nothing_at(path)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OddflowError(f'cannot read "{path}": {cause}.', parameter="path") from error
    parts.sort(key=_natural)
    if other := next((part for part in parts if format_of(part) != format_of(parts[0])), None):
        raise OddflowError(
            f'"{path}" holds files of several formats: {listed([parts[0].name, other.name])}. '
            f'Give `path` a pattern such as "*{suffix_of(parts[0])}".',
            parameter="path",
        )
    return parts, sorted(set(found) - set(parts))


def partitions(path: Path, part: Path) -> dict[str, str | None]:
    """The values in the names of folders such as year=2024, between `path` and one of its parts."""
    root = next(folder for folder in (path, *path.parents) if part.is_relative_to(folder))
    pairs = (folder.partition("=") for folder in part.relative_to(root).parts[:-1])
    return {
        unquote(key): None if value in ("", _NO_VALUE) else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _without(files: list[File], *suffixes: str) -> list[File]:
    """Beside other tables, files of these kinds are notes and archives."""
    return [file for file in files if suffix_of(file) not in suffixes] or files


def _is_visible(steps: Iterable[str]) -> bool:
    return not any(step.startswith(_PASSED_OVER) for step in steps)


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, and what its partitions do."""
    entries = []
    for entry in folder.iterdir():
        if _is_visible([entry.name]):
            entries += _entries(entry) if "=" in entry.name and entry.is_dir() else [entry]
    return entries


def _matches(pattern: Path) -> list[Path]:
    """Only * and ? are wild, and only below the folders that exist: names may hold brackets."""
    root = next((parent for parent in pattern.parents if parent.is_dir()), None)
    if root is None:
        return []
    wild = str(pattern.relative_to(root)).replace("[", "[[]")
    names = glob.glob(wild, root_dir=root, recursive=True)  # noqa: PTH207 - Path's differs by version
    return [root / name for name in names if _is_visible(PurePath(name).parts)]


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    pieces = re.split("([0-9]+)", str(path).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(path)


def _nothing_at(path: Path) -> OddflowError:
    if path.is_dir():
        cause = (
            f'the folder "{path}" holds no table files. For files in folders within it, '
            "give `path` a pattern such as `folder/**/*.parquet`."
        )
    elif path.exists():
        cause = f'"{path}" is not an ordinary file. Save the data to a file first.'
    elif re.search("[*?]", str(path)):
        cause = f'no table file matches "{path}". Check `path`.'
    else:
        near = closest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else None  # noqa: PTH208
        advice = f'Did you mean "{near}"?' if near else "Check `path`."
        cause = f'there is no file "{path}". {advice}'
    return OddflowError(cause, parameter="path")
